//! The task that reads one pane's screen: after a change in its row, on demand, and while it has a dialog.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Notify, mpsc, oneshot, watch},
    time::{Instant, sleep_until},
};

use super::{
    pane_state::PaneState,
    tracker::{DialogTracker, OpenDialog},
};
use crate::{
    agents::{self, screen::NoteFinder},
    herdr::WatcherSet,
    model::{ScreenFormat, Status, Time},
    observation::{CommandNote, ScreenDialog, ScreenFindings},
};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(200);
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);
/// While a dialog may be about to be drawn, this keeps it from showing more than half a second late.
const LONGEST_WATCH_INTERVAL: Duration = Duration::from_millis(350);
/// An agent draws a dialog a little after the change that leads to it, so the screen is followed for this long.
const WATCH_AFTER_CHANGE: Duration = Duration::from_millis(1500);
/// The same for an agent that has had no turn yet, and so may still be starting.
const WATCH_AFTER_START: Duration = Duration::from_secs(10);
/// A dialog that has been open for this long is probably unattended, and is read less often.
const RECENT_DIALOG_AGE: Duration = Duration::from_secs(30);

/// Receives whether the screen could be read.
pub type ReadReply = oneshot::Sender<bool>;

pub struct PaneReader {
    pub sessions: WatcherSet,
    pub session: String,
    pub state: watch::Receiver<PaneState>,
    pub read_requests: mpsc::Receiver<ReadReply>,
    pub findings: watch::Sender<ScreenFindings>,
    pub findings_changed: Arc<Notify>,
    /// An answer needs the rows and the heading that the parser has read, which the findings do not have.
    pub open_dialog: watch::Sender<Option<OpenDialog>>,
    /// This is notified once a key has been pressed to answer that dialog, so that the next one gets a new id.
    pub answered: Arc<Notify>,
}

impl PaneReader {
    pub async fn run(mut self) {
        let mut tracker = DialogTracker::default();
        let mut waiting = Vec::new();
        tracker.record_state(self.state.borrow_and_update().clone(), Instant::now());
        // An agent that is found with a turn behind it has finished starting, so one read will do.
        let mut changed_at = tracker.state().last_turn_end.is_none().then(Instant::now);
        loop {
            let could_read = self.read(&mut tracker).await;
            let command_note = self.read_command_note(tracker.state()).await;
            let open = tracker.dialog();
            self.open_dialog.send_replace(open.clone());
            let dialog = open.map(|open| ScreenDialog { request: open.request, is_certain: open.dialog.is_certain });
            let findings = ScreenFindings { dialog, command_note };
            if self.findings.send_replace(findings.clone()) != findings {
                self.findings_changed.notify_one();
            }
            if !could_read || !tracker.is_in_doubt() {
                for reply in waiting.drain(..) {
                    let _ = ReadReply::send(reply, could_read);
                }
            }
            let interval = next_interval(&tracker, changed_at);
            tokio::select! {
                Ok(()) = self.state.changed() => changed_at = Some(Instant::now()),
                () = self.answered.notified() => {
                    tracker.forget();
                    changed_at = Some(Instant::now());
                }
                Some(reply) = self.read_requests.recv() => waiting.push(reply),
                () = sleep_until(Instant::now() + interval.unwrap_or_default()), if interval.is_some() => {}
            }
            tracker.record_state(self.state.borrow().clone(), Instant::now());
        }
    }

    /// Returns false if the screen was needed and could not be read. The tracker then keeps what it had.
    async fn read(&self, tracker: &mut DialogTracker) -> bool {
        let state = tracker.state();
        if state.described_request.is_some() {
            return true;
        }
        let Some(screen) = self.screen(state).await else { return false };
        let dialog = agents::screen::read_dialog(agents::find(&state.provider).screen.as_ref(), &screen);
        tracker.record_screen(dialog, Instant::now(), Time::now());
        true
    }

    async fn read_command_note(&self, state: &PaneState) -> Option<CommandNote> {
        let find_note = note_finder(state)?;
        find_note(&agents::screen::lines(&self.screen(state).await?))
    }

    async fn screen(&self, state: &PaneState) -> Option<String> {
        let client = self.sessions.client(&self.session).filter(|_| state.is_live)?;
        client.screen(&state.pane_id, ScreenFormat::Ansi).await.ok()
    }
}

/// Returns `None` unless a request is open whose dialog may have a note.
fn note_finder(state: &PaneState) -> Option<NoteFinder> {
    state.described_request.as_ref()?;
    agents::find(&state.provider).screen.as_ref()?.find_command_note
}

/// How long to wait for the next read. `None` if there is no reason for one.
fn next_interval(tracker: &DialogTracker, changed_at: Option<Instant>) -> Option<Duration> {
    let state = tracker.state();
    let is_fully_described = state.described_request.is_some() && note_finder(state).is_none();
    if is_fully_described || !state.is_live {
        return None;
    }
    if let Some(since) = tracker.open_since() {
        return Some(if since.elapsed() < RECENT_DIALOG_AGE { SHORTEST_INTERVAL } else { LONGEST_INTERVAL });
    }
    let watch_for = match state.status {
        Status::Working => return None,
        _ if state.last_turn_end.is_none() => WATCH_AFTER_START,
        _ => WATCH_AFTER_CHANGE,
    };
    let age = changed_at?.elapsed();
    (age < watch_for).then(|| age.clamp(SHORTEST_INTERVAL, LONGEST_WATCH_INTERVAL))
}
