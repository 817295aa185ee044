//! Looking at the screen before a prompt is sent, because a bridge would take the prompt behind an open dialog.

use std::{sync::Arc, time::Duration};

use super::{controller::Controller, preconditions::refusal_error};
use crate::{
    dialogs::{DialogCheck, DialogWatcher},
    model::{Conversation, Refusal, Result, Status, Time},
};

/// A dialog that follows a turn, such as the offer to carry out a plan, is drawn just after that turn has ended.
const DRAW_DELAY: Duration = Duration::from_millis(300);

impl Controller {
    /// Refuses if the screen shows a dialog. Otherwise returns the row, which then has no dialog that has just closed.
    pub(super) async fn check_for_dialog(&self, mut row: Arc<Conversation>) -> Result<Arc<Conversation>> {
        while row.refusal().is_none() && DialogWatcher::needs_check(&row) {
            // The bridge reports a turn's end before the transcript has it, so `last_turn` alone would be too old.
            let active_at = row.active_at();
            tokio::time::sleep(DRAW_DELAY.saturating_sub(Time::now().since(active_at))).await;
            self.refuse_at_dialog(&row).await?;
            row = self.row(row.id).await?;
            // A turn that has ended meanwhile may be followed by a dialog of its own.
            if row.status != Status::Idle || row.active_at() == active_at {
                break;
            }
        }
        Ok(row)
    }

    async fn refuse_at_dialog(&self, row: &Conversation) -> Result<()> {
        match self.deps.dialogs.check(row).await {
            DialogCheck::NoDialog => Ok(()),
            DialogCheck::Dialog => Err(refusal_error(Refusal::blocked())),
            DialogCheck::Unreadable => {
                let explanation = "the pane's screen cannot be read, and the agent may have a dialog open";
                Err(refusal_error(Refusal::new("screen_unreadable", explanation)))
            }
        }
    }
}
