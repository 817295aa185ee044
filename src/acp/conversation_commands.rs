//! `/compact`, `/clear`, `/model`, `/mode` and `/resume`. Each is a named act, and never reaches the agent as text.

use uuid::Uuid;

use super::{
    control_client::ControlClient,
    pending_turn::{CancelTarget, END_NOW, EndCondition, TurnPlan},
    setting::Setting,
    update_sender::{UpdateSender, report_receipt},
};
use crate::model::{
    Action, Choices, Code, Conversation, ReceiptState, Result,
    markdown::{code, text_or_code},
};

fn check_no_arguments(command: &str, arguments: &str) -> Result<()> {
    if arguments.is_empty() {
        return Ok(());
    }
    let message = format!("{command} takes nothing after it; the agent would not be told the rest");
    Err(Code::InvalidRequest.because("wrong_arguments", message))
}

pub async fn compact(
    row: &Conversation,
    control: &ControlClient,
    updates: &UpdateSender,
    arguments: &str,
) -> Result<TurnPlan> {
    check_no_arguments("/compact", arguments)?;
    let receipt = control.compact(row.id).await?;
    if receipt.state == ReceiptState::Applied {
        updates.send_notice("**Compacting** has begun.");
    }
    report_receipt(updates, &receipt);
    Ok((EndCondition::Idle, None))
}

/// Returns the conversation that has begun, if the agent has confirmed that.
pub async fn clear(
    row: &Conversation,
    control: &ControlClient,
    updates: &UpdateSender,
    arguments: &str,
) -> Result<Option<Uuid>> {
    check_no_arguments("/clear", arguments)?;
    let receipt = control.clear(row.id).await?;
    let is_applied = receipt.state == ReceiptState::Applied;
    if is_applied {
        updates.send_notice("**Cleared:** a new conversation has begun, which knows nothing of the above.");
    }
    report_receipt(updates, &receipt);
    Ok(receipt.new_conversation_id.filter(|_| is_applied))
}

/// With no name, lists the choices.
pub async fn switch(
    row: &Conversation,
    control: &ControlClient,
    updates: &UpdateSender,
    setting: Setting,
    name: &str,
) -> Result<TurnPlan> {
    if name.is_empty() {
        let choices = if control.may_act() { control.choices(row.id).await? } else { Choices::default() };
        updates.send_notice(&list_choices(row, setting, &choices));
        return Ok(END_NOW);
    }
    let receipt = control.configure(row.id, setting, name).await?;
    if receipt.state == ReceiptState::Applied {
        updates.send_notice(&format!("**Switched** to the {setting} {}.", code(name)));
    }
    report_receipt(updates, &receipt);
    Ok(END_NOW)
}

fn list_choices(row: &Conversation, setting: Setting, choices: &Choices) -> String {
    let current = setting.current(row, choices);
    let mut out = format!("The {setting} in use is {}.\n\n", current.map_or("not known".to_owned(), code));
    let others = setting.offered(row, choices).into_iter().filter(|choice| Some(choice.name.as_str()) != current);
    let others: Vec<_> = others.collect();
    if others.is_empty() {
        return out + "No other is listed here.";
    }
    for choice in others {
        let description = choice.description.as_deref().map(|text| format!(": {}", text_or_code(text)));
        out += &format!("- {}{}\n", code(&format!("/{setting} {}", choice.name)), description.unwrap_or_default());
    }
    out
}

pub async fn resume(
    row: &Conversation,
    control: &ControlClient,
    updates: &UpdateSender,
    text: &str,
) -> Result<TurnPlan> {
    let receipt = control.resume(row.id, text).await?;
    if receipt.state != ReceiptState::Unconfirmed {
        updates.send_notice("**Resuming** it as a managed agent.");
    }
    report_receipt(updates, &receipt);
    if text.is_empty() {
        return Ok(END_NOW);
    }
    Ok((EndCondition::IdleAfterNewTurn(row.last_turn.clone()), Some(CancelTarget::of_prompt(&receipt))))
}

/// A prompt never resumes a conversation by itself, so its refusal says what does.
pub fn check_needs_no_resume(row: &Conversation) -> Result<()> {
    if !row.is_ended() || !row.control.actions.contains(&Action::Resume) {
        return Ok(());
    }
    let message = "the conversation has ended; to start it again, put /resume before your message";
    Err(Code::StateConflict.because("ended", message))
}
