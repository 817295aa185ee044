//! `keys.send`: pressing one key at a screen that is not offered as a request.

use std::{sync::Arc, time::Duration};

use super::{
    attempt::Attempt,
    controller::Controller,
    guarded_pane::GuardedPane,
    locks::ActKind,
    pipeline::ActHandler,
    preconditions::{self, invalid_request, refusal_error},
};
use crate::{
    access::Operation,
    agents::{key_rules, screen_digest},
    model::{Conversation, KeysParams, Receipt, Refusal, Result, Via},
    store::{ActDetails, Actor},
};

const NAMED_KEYS: [&str; 10] = ["up", "down", "left", "right", "enter", "esc", "tab", "space", "y", "n"];
const CHANGE_TIMEOUT: Duration = Duration::from_millis(1500);

impl ActHandler for KeysParams {
    type Target = Arc<Conversation>;

    fn attempt(&self, actor: Actor) -> Attempt {
        Attempt::new(actor, self, &self.command_id)
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        let is_digit = matches!(self.key.as_bytes(), [b'0'..=b'9']);
        if !is_digit && !NAMED_KEYS.contains(&self.key.as_str()) {
            return Err(invalid_request("unknown_key", format!("give a digit, or one of: {}", NAMED_KEYS.join(", "))));
        }
        Ok((controller.find_target(attempt, &self.target).await?, Operation::Respond))
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, row: Self::Target) -> Result<Receipt> {
        let _respond_lock = controller.act_locks.lock(ActKind::Respond, &row).await;
        let row = controller.row(row.id).await?;
        if row.is_contested() {
            preconditions::check_can_act(&row)?;
        }
        let location = row.sole_pane().map_err(refusal_error)?;
        let pane = controller.guard_pane(location, &row.provider).await?;
        let record = attempt.new_record(&row, Via::Keys, ActDetails::Unprovable, controller.store().now());
        controller.record_simple_intent(attempt, record).await?;
        let id = attempt.command_id();
        // The screen is checked after the write to disk, so that nothing slow comes between the check and the key.
        if let Err(error) = self.check_screen(controller, &row, &pane).await {
            return Err(controller.settle_as_dropped(id, error).await);
        }
        controller.press_deciding_key(attempt, &pane, &self.key).await?;
        let has_changed = |screen: &str| screen_digest(&pane.pane_id, screen) != self.screen;
        let effect = pane.wait_for_change(CHANGE_TIMEOUT, has_changed).await;
        controller.settle_key(attempt, effect.doubt(self.key == "esc")).await
    }
}

impl KeysParams {
    async fn check_screen(&self, controller: &Controller, row: &Conversation, pane: &GuardedPane) -> Result<()> {
        let screen = pane.require_screen().await?;
        if screen_digest(&pane.pane_id, &screen) != self.screen {
            let explanation = "the screen is no longer the one that you saw; look again";
            return Err(refusal_error(Refusal::new("screen_changed", explanation)));
        }
        let listing = controller.deps.index.view().listing.clone();
        let row = listing.get(row.id).map_or(row, Arc::as_ref);
        key_rules::check_key(row, &screen, &self.key).map_err(refusal_error)
    }
}
