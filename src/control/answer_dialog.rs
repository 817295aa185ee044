//! Answering a dialog that only the screen shows: move the pointer, look again, and only then choose.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::{
    answers,
    attempt::Attempt,
    controller::{Controller, ROW_UPDATE_TIMEOUT},
    guarded_pane::{GuardedPane, KeyEffect},
    input_box,
    preconditions::refusal_error,
};
use crate::{
    agents::{self, screen::read_dialog},
    bridge::Response,
    dialog_parser::{Dialog, DialogRow},
    model::{Conversation, Error, Receipt, ReceiptState, Refusal, Request, RespondParams, Result, Via},
    store::ActDetails,
};

/// Just after they have opened a dialog, agents drop keys or put the pointer back on the first row.
const MIN_DIALOG_AGE: Duration = Duration::from_millis(400);
const MOVE_TIMEOUT: Duration = Duration::from_secs(2);
/// A person's arrow can move the pointer just before ours does, so the last look waits for ours to be drawn too.
const REST_AFTER_MOVE: Duration = Duration::from_millis(40);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(4);
/// An agent draws a character that has reached its input box within this time.
const ECHO_TIMEOUT: Duration = Duration::from_millis(150);

/// One dialog, in the pane that showed it.
struct DialogInPane<'a> {
    pane: GuardedPane,
    provider: &'a str,
    shown: Dialog,
}

impl DialogInPane<'_> {
    /// `None` unless the screen has the same dialog.
    fn find_on(&self, screen: &str) -> Option<Dialog> {
        let dialog = read_dialog(agents::find(self.provider).screen.as_ref(), screen)?;
        (dialog.is_list() && dialog.is_same_as(&self.shown)).then_some(dialog)
    }

    async fn read(&self) -> Result<Dialog> {
        let screen = self.pane.require_screen().await?;
        self.find_on(&screen).ok_or_else(|| refusal_error(Refusal::request_gone()))
    }

    /// Watches the screen after `key` was pressed to choose `wanted`, or else to close the dialog.
    async fn effect_of(&self, key: &str, wanted: Option<&DialogRow>) -> KeyEffect {
        // One screen without the dialog may have been read while it was being drawn again.
        let mut was_missing = false;
        let mut has_left_row = false;
        let is_gone = |screen: &str| {
            let dialog = self.find_on(screen);
            // A row that has been chosen may gain a check mark, and then has no offset.
            let offset = dialog.as_ref().zip(wanted).and_then(|(dialog, row)| dialog.offset_of(row));
            has_left_row |= offset.is_some_and(|offset| offset != 0);
            std::mem::replace(&mut was_missing, dialog.is_none()) && dialog.is_none()
        };
        match self.pane.wait_for_change(CLOSE_TIMEOUT, is_gone).await {
            KeyEffect::ScreenChanged if has_left_row => KeyEffect::ClosedAtOtherRow,
            KeyEffect::ScreenChanged if self.input_box_shows(key).await => KeyEffect::ReachedInputBox,
            effect => effect,
        }
    }

    /// Only a key that types a character leaves a trace in the input box.
    async fn input_box_shows(&self, key: &str) -> bool {
        let shows_key = |screen: &str| input_box::read(self.provider, screen).is_some_and(|typed| typed.ends_with(key));
        key.len() == 1 && self.pane.wait_for_change(ECHO_TIMEOUT, shows_key).await == KeyEffect::ScreenChanged
    }
}

fn pointer_moved() -> Error {
    let explanation = "arrow keys did not bring the dialog's pointer to that row; someone may be at the terminal";
    refusal_error(Refusal::new("pointer_moved", explanation))
}

impl Controller {
    pub(super) async fn answer_dialog(
        &self,
        attempt: &Attempt,
        row: &Conversation,
        request: &Request,
        params: RespondParams,
    ) -> Result<Receipt> {
        let decision = params.decision;
        let label = match answers::build_response(request, params)? {
            Response::Answer(answers) => answers.into_iter().flatten().next(),
            _ => None,
        };
        let gone = || refusal_error(Refusal::request_gone());
        let (location, open) = self.deps.dialogs.find(row, &request.id).ok_or_else(gone)?;
        let wanted =
            label.map(|label| open.dialog.rows.iter().find(|row| row.label == label).cloned().ok_or_else(gone));
        let wanted = wanted.transpose()?;
        let pane = self.guard_pane(location, &row.provider).await?;
        let dialog = DialogInPane { pane, provider: &row.provider, shown: open.dialog };
        let mut record = attempt.new_record(row, Via::Keys, ActDetails::Unprovable, self.store().now());
        record.receipt.location = Some(location.clone());
        self.record_simple_intent(attempt, record).await?;

        sleep_until(open.since + MIN_DIALOG_AGE).await;
        let key = match &wanted {
            Some(wanted) => self.move_pointer(attempt, &dialog, wanted).await,
            None => dialog.read().await.map(|_| "esc"),
        };
        let key = match key {
            Ok(key) => key,
            Err(error) => return Err(self.settle_as_dropped(attempt.command_id(), error).await),
        };
        let effect = match self.press_deciding_key(attempt, &dialog.pane, key).await {
            Ok(()) => Ok(dialog.effect_of(key, wanted.as_ref()).await),
            Err(error) => Err(error),
        };
        // The next dialog may have the same words, and an answer to this one must not reach it.
        self.deps.dialogs.forget(location);
        let receipt = self.settle_key(attempt, effect?.doubt(wanted.as_ref().is_none_or(DialogRow::declines))).await?;
        if receipt.state == ReceiptState::Applied {
            self.recent_answers.add(request.id.clone(), decision);
        }
        self.wait_for_row(row.id, Instant::now() + ROW_UPDATE_TIMEOUT, |row| !row.has_request(&request.id)).await;
        Ok(receipt)
    }

    /// Returns the key that chooses the row, just after a look has shown the pointer on it.
    async fn move_pointer(
        &self,
        attempt: &Attempt,
        dialog: &DialogInPane<'_>,
        wanted: &DialogRow,
    ) -> Result<&'static str> {
        let mut last_offset = None;
        loop {
            let now = dialog.read().await?;
            let offset = now.offset_of(wanted).filter(|_| !now.is_cut);
            let offset = offset.ok_or_else(|| refusal_error(Refusal::request_gone()))?;
            if offset == 0 {
                return Ok(now.choice_of(wanted).map_err(Refusal::row_not_offered).map_err(refusal_error)?.key);
            }
            // The pointer must come nearer with each arrow. It may have passed a heading, on which it cannot rest.
            let is_nearer = |last: isize| offset.signum() == last.signum() && offset.abs() < last.abs();
            if !last_offset.replace(offset).is_none_or(is_nearer) {
                return Err(pointer_moved());
            }
            self.press_arrow(attempt, &dialog.pane, if offset > 0 { "down" } else { "up" }).await?;
            let has_moved =
                |screen: &str| dialog.find_on(screen).is_some_and(|it| it.pointed_row() != now.pointed_row());
            dialog.pane.wait_for_change(MOVE_TIMEOUT, has_moved).await;
            if offset.abs() == 1 {
                sleep(REST_AFTER_MOVE).await;
            }
        }
    }
}
