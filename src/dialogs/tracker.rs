//! Deciding, from one pane's screens over time, which dialog it has. This reads no clock and no socket.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::Instant;

use super::{pane_state::PaneState, request};
use crate::{
    dialog_parser::Dialog,
    model::{Request, RequestId, Status, Time, TurnId, text::without_spaces},
};

/// An approval is on screen a little before its bridge reports it, and a little after it has been answered. So a
/// dialog that may be one counts only once it has stayed undescribed for this long.
const DESCRIPTION_DELAY: Duration = Duration::from_millis(1500);
/// This many characters of a request do not turn up in another dialog by chance.
const DISTINCTIVE_LENGTH: usize = 32;

/// A dialog that is on screen, and the request that stands for it.
#[derive(Clone)]
pub struct OpenDialog {
    pub request: Request,
    pub dialog: Dialog,
    pub since: Instant,
}

#[derive(Default)]
pub struct DialogTracker {
    state: PaneState,
    seen: Option<SeenDialog>,
    /// When a described request was last known to be open.
    described_at: Option<Instant>,
    /// The texts of the requests that a bridge has had open since the screen was last read.
    recent_texts: BTreeSet<String>,
    /// The dialog of one of those requests, for as long as every screen since has shown it.
    request_dialog: Option<Dialog>,
    newest_turn: Option<TurnId>,
}

struct SeenDialog {
    dialog: Dialog,
    id: RequestId,
    asked_at: Time,
    /// The label of the row that had the pointer at first.
    first_choice: Option<String>,
    since: Instant,
    is_confirmed: bool,
    /// The last screen had neither this dialog nor the input box. It may have been read while it was being drawn.
    was_missed: bool,
}

impl DialogTracker {
    pub fn state(&self) -> &PaneState {
        &self.state
    }

    pub fn record_state(&mut self, state: PaneState, now: Instant) {
        if state.described_request.is_some() || self.state.described_request.is_some() {
            self.described_at = Some(now);
        }
        self.recent_texts.extend(state.bridged_texts.iter().cloned());
        // A dialog with the same words after another turn is another dialog.
        let is_new_turn = state.turn.is_some() && state.turn != self.newest_turn;
        if is_new_turn || state.described_request.is_some() || state.provider != self.state.provider {
            self.seen = None;
        }
        self.newest_turn = state.turn.clone().or(self.newest_turn.take());
        self.state = state;
    }

    pub fn record_screen(&mut self, dialog: Option<Dialog>, now: Instant, wall: Time) {
        let recent_texts = std::mem::take(&mut self.recent_texts);
        self.request_dialog = dialog.clone().filter(|dialog| {
            let is_still_there = self.request_dialog.as_ref().is_some_and(|known| known.is_same_as(dialog));
            is_still_there || recent_texts.iter().any(|text| shows_text(&dialog.text, text))
        });
        let before = self.seen.take();
        let Some(dialog) = dialog else { return };
        self.seen = match before {
            Some(seen) if seen.dialog.is_certain && !dialog.is_certain && !seen.was_missed => {
                Some(SeenDialog { was_missed: true, ..seen })
            }
            _ if !dialog.is_certain && self.state.status != Status::Blocked => None,
            Some(seen) if seen.is_same_as(&dialog) => Some(SeenDialog { dialog, was_missed: false, ..seen }),
            // Raw words may never stop changing, and must be shown all the same.
            Some(seen) if !seen.dialog.is_certain && !dialog.is_certain => {
                Some(SeenDialog { since: seen.since, ..SeenDialog::new(dialog, now, wall) })
            }
            _ => Some(SeenDialog::new(dialog, now, wall)),
        };
        let Some(seen) = &mut self.seen else { return };
        let is_in_turn = self.state.turn.is_some() || self.state.status == Status::Working;
        let may_be_described = is_in_turn && !self.state.subagent_waits;
        let in_doubt_since = (may_be_described || !seen.dialog.is_certain).then_some(seen.since).max(self.described_at);
        seen.is_confirmed |= in_doubt_since.is_none_or(|since| now >= since + DESCRIPTION_DELAY);
    }

    /// When the dialog that is on screen was first seen.
    pub fn open_since(&self) -> Option<Instant> {
        self.seen.as_ref().map(|seen| seen.since)
    }

    /// Whether it takes another read to say if there is a dialog.
    pub fn is_in_doubt(&self) -> bool {
        self.seen.as_ref().is_some_and(|seen| !seen.is_confirmed || seen.was_missed)
    }

    /// Whatever dialog is seen next gets a new id, even if it has the same words.
    pub fn forget(&mut self) {
        self.seen = None;
    }

    /// An agent that hangs leaves a closed request on its screen. An answer to that would reach whatever comes next.
    /// A waiting subagent may really be asking the same thing, though.
    fn shows_closed_request(&self) -> bool {
        self.request_dialog.is_some() && self.state.bridge_has_no_request && !self.state.subagent_waits
    }

    pub fn dialog(&self) -> Option<OpenDialog> {
        let seen = self.seen.as_ref().filter(|seen| seen.is_confirmed && !self.shows_closed_request())?;
        let described = request::describe(&seen.dialog, seen.first_choice.as_deref());
        let request = Request { id: seen.id.clone(), asked_at: Some(seen.asked_at), ..described };
        Some(OpenDialog { request, dialog: seen.dialog.clone(), since: seen.since })
    }
}

/// A long text is known by its start, since a screen may cut it, and wrap it inside a word.
/// Of a short one only whole words count, or `ls` would be found in "models".
fn shows_text(text: &str, wanted: &str) -> bool {
    let start: String = without_spaces(wanted).chars().take(DISTINCTIVE_LENGTH).collect();
    if start.chars().count() == DISTINCTIVE_LENGTH {
        return without_spaces(text).contains(&start);
    }
    let words: Vec<_> = text.split_whitespace().collect();
    let wanted: Vec<_> = wanted.split_whitespace().collect();
    !wanted.is_empty() && words.windows(wanted.len()).any(|window| window == wanted)
}

impl SeenDialog {
    fn new(dialog: Dialog, now: Instant, wall: Time) -> Self {
        Self {
            id: request::new_dialog_id(),
            asked_at: wall,
            first_choice: dialog.pointed_row().map(|row| row.label.clone()),
            since: now,
            is_confirmed: false,
            was_missed: false,
            dialog,
        }
    }

    /// An option's number must mean the same row for as long as the request has its id.
    fn is_same_as(&self, dialog: &Dialog) -> bool {
        let offered = |dialog: &Dialog| dialog.offered_rows().map(|(row, _)| row.label.clone()).collect::<Vec<_>>();
        self.dialog.is_same_as(dialog) && offered(&self.dialog) == offered(dialog)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays one step each second, and returns what is shown after each: a dialog's number, or `-`.
    ///
    /// A step is the row's state and then the screen: a capital for a dialog, `?` for other words, `_` for the box.
    /// A described request has the words `A`. In the state `done`, a bridge says that there is none.
    /// `next` is the same, in a later turn.
    fn shown(steps: &str) -> String {
        let mut tracker = DialogTracker::default();
        let mut ids = Vec::new();
        let began = Instant::now();
        let mut shown = String::new();
        for (step, second) in steps.split(' ').zip(0..) {
            let now = began + Duration::from_secs(second);
            let (word, screen) = step.split_once(':').unwrap();
            let state = PaneState {
                described_request: (word == "described").then(|| "request".into()),
                bridged_texts: (word == "described").then(|| "A".to_owned()).into_iter().collect(),
                bridge_has_no_request: matches!(word, "done" | "next"),
                status: word.parse().unwrap_or(Status::Blocked),
                turn: match word {
                    "working" | "described" => Some("turn".into()),
                    "next" => Some("next".into()),
                    _ => None,
                },
                ..PaneState::default()
            };
            tracker.record_state(state, now);
            if word != "described" {
                let (heading, text) = (screen.to_owned(), screen.to_owned());
                let dialog = Dialog { heading, text, is_certain: screen != "?", ..Dialog::default() };
                tracker.record_screen((screen != "_").then_some(dialog), now, Time::default());
            }
            let id = tracker.dialog().map(|dialog| dialog.request.id);
            ids.extend(id.clone().filter(|id| !ids.contains(id)));
            shown += &id.map_or("-".to_owned(), |_| ids.len().to_string());
        }
        shown
    }

    #[test]
    fn each_dialog_has_one_id_for_as_long_as_it_stays() {
        assert_eq!(shown("idle:A blocked:A blocked:B blocked:_ idle:B"), "112-3");
        assert_eq!(shown("idle:A blocked:? blocked:A"), "111");
        assert_eq!(shown("idle:A working:A idle:A"), "1-2");
    }

    #[test]
    fn an_approval_is_not_shown_before_or_after_its_description() {
        assert_eq!(shown("working:A described:A working:A working:A working:_"), "-----");
        assert_eq!(shown("described:A idle:A idle:_"), "---");
        assert_eq!(shown("working:A working:A working:A"), "--1");
    }

    #[test]
    fn a_closed_request_that_stays_on_the_screen_is_no_dialog() {
        assert_eq!(shown("described:A done:A done:A done:A done:A"), "-----");
        assert_eq!(shown("described:A done:A next:A next:A next:A next:A"), "------");
        assert_eq!(shown("described:A done:B done:B done:B"), "---1");
        assert_eq!(shown("described:A done:A done:_ done:A"), "---1");
        assert_eq!(shown("described:A done:AB done:AB done:AB"), "---1");
        assert_eq!(shown("described:A done:B done:A done:A"), "---1");
        // The bridge has been lost, so the request may still be open.
        assert_eq!(shown("described:A blocked:A blocked:A blocked:A"), "---1");
    }

    #[test]
    fn a_long_request_is_known_when_it_is_wrapped_and_cut() {
        let command = "cp /srv/reports/quarterly/summary.txt /srv/archive && echo copied";
        assert!(shows_text("Run this?\n$ cp /srv/reports/quar\nterly/summary.txt /srv/ar…", command));
        assert!(!shows_text("Run this?\n$ cp /srv/reports/monthly/summary.txt /srv/ar…", command));
    }

    #[test]
    fn other_words_are_shown_only_while_the_agent_is_blocked() {
        assert_eq!(shown("idle:? idle:? idle:?"), "---");
        assert_eq!(shown("blocked:? blocked:? blocked:? idle:?"), "--1-");
    }
}
