//! The commands and prompts of a session that shows a conversation.

use super::{
    control_client::ControlClient,
    conversation_commands,
    conversation_view::ConversationView,
    open_requests,
    pending_turn::{CancelTarget, END_NOW, EndCondition, TurnPlan},
    request_text,
    slash_commands::{SlashCommand, split_first_word},
    update_sender::{UpdateSender, report_receipt},
};
use crate::model::{Code, Decision, PromptMark, ReceiptState, Refusal, Request, Result};

pub async fn execute(
    view: &mut ConversationView,
    control: &ControlClient,
    updates: &UpdateSender,
    command: SlashCommand<'_>,
) -> Result<TurnPlan> {
    match command {
        SlashCommand::Screen => view.show_screen(updates).await?,
        SlashCommand::History => view.show_history(updates).await?,
        SlashCommand::Diff(arguments) => view.show_diff(updates, arguments).await?,
        SlashCommand::Follow => return Ok((EndCondition::IdleAfterNewTurn(view.row.last_turn.clone()), None)),
        SlashCommand::Interrupt => {
            control.check_may_act()?;
            let no_turn = || Code::StateConflict.because(Refusal::turn_over().reason, "no turn is under way");
            let turn = view.row.turn.clone().ok_or_else(no_turn)?;
            report_receipt(updates, &control.interrupt(view.id(), turn.id).await?);
            return Ok((EndCondition::Idle, None));
        }
        SlashCommand::Respond { decision, arguments } => {
            control.check_may_act()?;
            let (id, words) = split_first_word(arguments);
            let names_request = request_text::looks_like_id(id) || request_text::is_cut_id(id, &view.row);
            let (request, words) = if decision == Decision::Answer && !names_request {
                (view.requests.only_question()?.clone(), arguments)
            } else {
                (open_requests::find_by_id(&view.row, id)?.clone(), words)
            };
            return Ok((EndCondition::Idle, respond(view, control, updates, &request, decision, words).await?));
        }
        SlashCommand::Compact(arguments) => {
            return conversation_commands::compact(&view.row, control, updates, arguments).await;
        }
        SlashCommand::Switch { setting, name } => {
            return conversation_commands::switch(&view.row, control, updates, setting, name).await;
        }
        SlashCommand::Resume(text) => return conversation_commands::resume(&view.row, control, updates, text).await,
        SlashCommand::Prompt(text) => return reply_or_prompt(view, control, updates, text).await,
        // The session itself carries out `/ls` and `/clear`.
        SlashCommand::List | SlashCommand::Clear(_) | SlashCommand::Open(_) | SlashCommand::Run { .. } => {
            let message = "this thread already shows a conversation; start a new thread for another";
            return Err(Code::StateConflict.because("already_bound", message));
        }
    }
    Ok(END_NOW)
}

async fn reply_or_prompt(
    view: &mut ConversationView,
    control: &ControlClient,
    updates: &UpdateSender,
    text: &str,
) -> Result<TurnPlan> {
    // A mistyped command must not become the answer.
    let question = view.requests.question_replied_to().filter(|_| !text.trim_start().starts_with('/'));
    if let Some(question) = question.cloned() {
        let unblocked = respond(view, control, updates, &question, Decision::Answer, text.trim()).await?;
        return Ok((EndCondition::Idle, unblocked));
    }
    control.check_may_act()?;
    conversation_commands::check_needs_no_resume(&view.row)?;
    let receipt = control.send(&view.row, text).await?;
    // If other text stands between the client's own copy of the prompt and its answer, the prompt is shown again.
    if !updates.turn_text().has_text() {
        view.renderer.own_prompts.push(PromptMark::of(text));
    }
    report_receipt(updates, &receipt);
    let cancel_target = CancelTarget::of_prompt(&receipt);
    Ok((EndCondition::answered(control.check_may_act()?, receipt, text), Some(cancel_target)))
}

/// Returns the turn that the answer unblocked, unless someone else may have answered first.
pub async fn respond(
    view: &mut ConversationView,
    control: &ControlClient,
    updates: &UpdateSender,
    request: &Request,
    decision: Decision,
    words: &str,
) -> Result<Option<CancelTarget>> {
    // A client stores all that is typed in a thread.
    if decision == Decision::Answer && request.asks_for_secret() {
        let message = "a secret can only be answered in the terminal; if you typed it here, delete this thread";
        return Err(Code::Unsupported.because("secret_answer", message));
    }
    let receipt = control.respond(view.id(), request, decision, words).await?;
    if receipt.state == ReceiptState::Applied {
        view.requests.mark_answered(&request.id);
        let verb = match decision {
            Decision::Approve => "Approved",
            Decision::Deny => "Denied",
            Decision::Answer => "Answered",
        };
        updates.send_notice(&format!("**{verb}** {}", request_text::subject(request)));
    }
    report_receipt(updates, &receipt);
    let turn = view.row.turn.as_ref().map(|turn| turn.id.clone());
    Ok((receipt.state == ReceiptState::Applied && request.blocking).then_some(CancelTarget { prompt: None, turn }))
}
