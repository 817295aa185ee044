//! What `session/cancel` stops. A client also cancels when it closes a thread, so this is only work that the
//! client's own turn began or unblocked.

use super::{
    control_client::ControlClient,
    pending_turn::CancelTarget,
    update_sender::{UpdateSender, report_receipt},
};
use crate::model::{Conversation, Result, Status, TurnId};

/// Withdraws the targets' queued prompts, interrupts their turn, and says what came of it.
pub async fn stop(row: &Conversation, control: &ControlClient, updates: &UpdateSender, targets: &[CancelTarget]) {
    if let Err(error) = try_to_stop(row, control, updates, targets).await {
        updates.send_error("Not stopped", &error);
    }
}

async fn try_to_stop(
    row: &Conversation,
    control: &ControlClient,
    updates: &UpdateSender,
    targets: &[CancelTarget],
) -> Result<()> {
    // The queue is emptied first, so that no prompt of ours is left held behind the interrupted turn.
    let queued: Vec<_> = targets.iter().filter_map(|target| target.queued_prompt(row)).collect();
    let mut withdrawal = Ok(());
    for prompt in &queued {
        match control.cancel_queued(row.id, prompt.clone()).await {
            Ok(_) => updates.send_notice("**Withdrawn:** your queued prompt will not be sent."),
            Err(error) => withdrawal = Err(error),
        }
    }
    if let Some(turn) = own_turn(row, control, targets).await? {
        report_receipt(updates, &control.interrupt(row.id, turn).await?);
        return withdrawal;
    }
    withdrawal?;
    if queued.is_empty() && targets.iter().any(|target| target.prompt.is_some()) {
        updates.send_notice("**Not stopped:** no turn that this prompt began is known to be under way.");
    }
    if matches!(row.status, Status::Working | Status::Blocked) {
        let advice = if control.may_act() { " `/interrupt` stops it." } else { "" };
        updates.send_notice(&format!("**The agent's turn goes on.**{advice}"));
    }
    Ok(())
}

async fn own_turn(row: &Conversation, control: &ControlClient, targets: &[CancelTarget]) -> Result<Option<TurnId>> {
    for target in targets.iter().filter(|target| target.queued_prompt(row).is_none()) {
        let turn = match &target.prompt {
            Some(prompt) => target.turn_begun_by(&control.receipt(prompt.clone()).await?, row),
            None => target.turn.clone().filter(|id| row.turn.as_ref().is_some_and(|turn| turn.id == *id)),
        };
        if turn.is_some() {
            return Ok(turn);
        }
    }
    Ok(None)
}
