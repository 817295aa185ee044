//! Infers an unconfirmed act's outcome from the agent's row and transcript. It touches no clock, file or socket.

use super::controller::REPLY_TIMEOUT;
use crate::{
    model::{Action, Conversation, Decision, Entry, Outcome, PromptMark, ReceiptState, Time, TurnId, TurnOutcome},
    store::{ActDetails, ActRecord, MAX_COMPETING_ACTS},
};

#[derive(Debug, PartialEq)]
pub enum InferredOutcome {
    Applied,
    Dropped { reason: &'static str, note: &'static str },
}

pub struct OutcomeEvidence<'a> {
    pub row: &'a Conversation,
    /// The bridge may still reply, so the act may still be on its way.
    pub may_get_reply: bool,
    /// The other acts on the same request or turn, or the later prompts with the same text.
    pub competing: &'a [ActRecord],
    /// For a prompt, the entries since it was sent; for an answer, the newest. `None` if they cannot be read.
    pub entries: Option<&'a [Entry]>,
}

fn not_delivered(note: &'static str) -> InferredOutcome {
    InferredOutcome::Dropped { reason: "not_delivered", note }
}

/// Returns `None` while the evidence is inconclusive.
pub fn infer_outcome(record: &ActRecord, evidence: &OutcomeEvidence) -> Option<InferredOutcome> {
    if evidence.competing.len() >= MAX_COMPETING_ACTS {
        return None;
    }
    let inferred = match &record.details {
        ActDetails::Prompt(prompt) => infer_prompt(&prompt.mark, evidence),
        ActDetails::Turn(turn) => discount_competing(infer_interrupt(turn, record.receipt.at, evidence), evidence),
        ActDetails::Request { id, tool_call_id, decision } => {
            let inferred = match evidence.row.requests.iter().find(|open| open.id == *id) {
                Some(open) => open.answerable.then(|| not_delivered("the request is still open")),
                None => tool_call_id.as_deref().and_then(|call| infer_answer(call, *decision, evidence.entries?)),
            };
            discount_competing(inferred, evidence)
        }
        ActDetails::Pane => evidence.row.is_ended().then_some(InferredOutcome::Applied),
        ActDetails::QueuedPrompt(_) | ActDetails::Unprovable | ActDetails::NewAgent(_) => None,
    };
    // `dropped` is final, so it must not be chosen while the agent may still reply that the act was applied.
    if evidence.may_get_reply && inferred != Some(InferredOutcome::Applied) { None } else { inferred }
}

/// The transcript shows an effect but not which act had it, so an act gets no credit if another may have caused it.
fn discount_competing(inferred: Option<InferredOutcome>, evidence: &OutcomeEvidence) -> Option<InferredOutcome> {
    let has_competing = |state| evidence.competing.iter().any(|other| other.receipt.state == state);
    if has_competing(ReceiptState::Applied) {
        return Some(not_delivered("another act took effect in its place"));
    }
    if inferred == Some(InferredOutcome::Applied) && has_competing(ReceiptState::Unconfirmed) { None } else { inferred }
}

fn infer_prompt(mark: &PromptMark, evidence: &OutcomeEvidence) -> Option<InferredOutcome> {
    let copies = evidence.entries?.iter().filter(|entry| mark.fits(entry)).count();
    // Each later prompt with the same text accounts for one copy.
    let was_sent =
        |other: &&ActRecord| matches!(other.receipt.state, ReceiptState::Applied | ReceiptState::Unconfirmed);
    if copies > evidence.competing.iter().filter(was_sent).count() {
        return Some(InferredOutcome::Applied);
    }
    // A command leaves no prompt in the transcript, even when it has run.
    let is_lost = copies == 0 && evidence.row.is_ended() && !mark.is_command();
    is_lost.then_some(InferredOutcome::Dropped { reason: "ended", note: "the conversation ended without it" })
}

fn infer_interrupt(turn: &TurnId, sent_at: Time, evidence: &OutcomeEvidence) -> Option<InferredOutcome> {
    let row = evidence.row;
    if let Some(running) = &row.turn {
        let was_not_delivered = running.id == *turn && row.control.is_bridged(Action::Interrupt);
        return was_not_delivered.then(|| not_delivered("the turn is still running"));
    }
    // A later end may be another turn's.
    let is_this_turns_end = |at: Time| at >= sent_at && at.since(sent_at) <= REPLY_TIMEOUT;
    let last = row.last_turn.as_ref().filter(|last| last.ended_at.is_some_and(is_this_turns_end))?;
    (last.outcome == TurnOutcome::Interrupted).then_some(InferredOutcome::Applied)
}

/// Infers the outcome from the tool call's result, once the request is no longer open.
fn infer_answer(call: &str, decision: Decision, entries: &[Entry]) -> Option<InferredOutcome> {
    let call_entries = entries.iter().filter(|entry| entry.tool_call_id.as_deref() == Some(call));
    match (call_entries.filter_map(|entry| entry.outcome).rfind(|result| *result != Outcome::Running)?, decision) {
        (Outcome::Rejected, Decision::Deny) | (Outcome::Completed, Decision::Approve) => Some(InferredOutcome::Applied),
        (Outcome::Rejected, _) | (Outcome::Completed, Decision::Deny) => {
            Some(InferredOutcome::Dropped { reason: "request_gone", note: "the request was answered otherwise" })
        }
        // The transcript shows that a question was answered, but not by whom.
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{EntryKind, Request, Role, Status},
        store::{StoredPrompt, tests::record},
    };

    fn reason(record: &ActRecord, evidence: &OutcomeEvidence) -> Option<&'static str> {
        infer_outcome(record, evidence).map(|inferred| match inferred {
            InferredOutcome::Applied => "applied",
            InferredOutcome::Dropped { reason, .. } => reason,
        })
    }

    #[test]
    fn a_prompt_is_settled_only_by_a_copy_of_its_own_or_by_an_end_that_no_reply_can_follow() {
        let details = ActDetails::Prompt(StoredPrompt { mark: PromptMark::of("go"), ..StoredPrompt::default() });
        let sent = record("a", ReceiptState::Unconfirmed, details.clone());
        let later = [record("b", ReceiptState::Applied, details)];
        let copy = Entry { kind: EntryKind::Message, role: Role::User, text: "go".into(), ..Entry::default() };
        for (copies, competing, status, may_get_reply, expected) in [
            (1, 0, Status::Idle, true, Some("applied")),
            (1, 1, Status::Ended, false, None),
            (2, 1, Status::Idle, false, Some("applied")),
            (0, 0, Status::Idle, false, None),
            (0, 0, Status::Ended, false, Some("ended")),
            (0, 0, Status::Ended, true, None),
        ] {
            let row = &Conversation { status, ..Conversation::default() };
            let entries = vec![copy.clone(); copies];
            let evidence =
                OutcomeEvidence { row, may_get_reply, competing: &later[..competing], entries: Some(&entries) };
            assert_eq!(reason(&sent, &evidence), expected, "{copies} {competing} {status} {may_get_reply}");
        }
    }

    #[test]
    fn an_approval_gets_the_credit_only_if_no_other_act_could_have_had_the_effect() {
        let details =
            ActDetails::Request { id: "r".into(), tool_call_id: Some("call".into()), decision: Decision::Approve };
        let sent = record("a", ReceiptState::Unconfirmed, details.clone());
        for (outcome, other, expected) in [
            (Some(Outcome::Completed), None, Some("applied")),
            (Some(Outcome::Completed), Some(ReceiptState::Dropped), Some("applied")),
            (Some(Outcome::Completed), Some(ReceiptState::Unconfirmed), None),
            (Some(Outcome::Completed), Some(ReceiptState::Applied), Some("not_delivered")),
            (Some(Outcome::Rejected), None, Some("request_gone")),
            (None, None, Some("not_delivered")),
        ] {
            let open = Request { id: "r".into(), answerable: true, ..Request::default() };
            let requests = if outcome.is_none() { vec![open] } else { Vec::new() };
            let row = &Conversation { requests, ..Conversation::default() };
            let competing = Vec::from_iter(other.map(|state| record("b", state, details.clone())));
            let entries = [Entry { tool_call_id: Some("call".into()), outcome, ..Entry::default() }];
            let evidence =
                OutcomeEvidence { row, may_get_reply: false, competing: &competing, entries: Some(&entries) };
            assert_eq!(reason(&sent, &evidence), expected, "{outcome:?} {other:?}");
        }
    }
}
