//! Looking at the screen before a prompt is sent, because a bridge would take the prompt behind an open dialog.

use std::{sync::Arc, time::Duration};

use super::{controller::Controller, preconditions::refusal_error};
use crate::{
    dialogs::{DialogCheck, DialogWatcher},
    model::{Conversation, Refusal, Result, Time},
};

/// A dialog that follows a turn, such as the offer to carry out a plan, is drawn just after that turn has ended.
const DRAW_DELAY: Duration = Duration::from_millis(300);

impl Controller {
    /// Refuses if the screen shows a dialog. Otherwise returns the row, which then has no dialog that has just closed.
    pub(super) async fn check_for_dialog(&self, row: Arc<Conversation>) -> Result<Arc<Conversation>> {
        if row.refusal().is_some() || !DialogWatcher::needs_check(&row) {
            return Ok(row);
        }
        if let Some(ended_at) = row.last_turn.as_ref().and_then(|turn| turn.ended_at) {
            tokio::time::sleep(DRAW_DELAY.saturating_sub(Time::now().since(ended_at))).await;
        }
        match self.deps.dialogs.check(&row).await {
            DialogCheck::NoDialog => self.row(row.id).await,
            DialogCheck::Dialog => Err(refusal_error(Refusal::blocked())),
            DialogCheck::Unreadable => {
                let explanation = "the pane's screen cannot be read, and the agent may have a dialog open";
                Err(refusal_error(Refusal::new("screen_unreadable", explanation)))
            }
        }
    }
}
