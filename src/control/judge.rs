//! Infers an unconfirmed act's outcome from the agent's row and transcript. It touches no clock, file or socket.

use super::controller::REPLY_TIMEOUT;
use crate::{
    model::{Action, Conversation, Decision, Entry, Outcome, PromptMark, ReceiptState, Time, TurnId, TurnOutcome},
    store::{MAX_RIVALS, Object, Record},
};

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Applied,
    Dropped { reason: &'static str, note: &'static str },
}

pub struct Evidence<'a> {
    pub row: &'a Conversation,
    /// The bridge may still reply, so the act may still be on its way.
    pub is_awaited: bool,
    /// The other acts on the same request or turn, or the later prompts with the same text.
    pub rivals: &'a [Record],
    /// For a prompt, the entries since it was sent; for an answer, the newest. `None` if they cannot be read.
    pub entries: Option<&'a [Entry]>,
}

fn not_delivered(note: &'static str) -> Verdict {
    Verdict::Dropped { reason: "not_delivered", note }
}

/// Returns `None` while the evidence is inconclusive.
pub fn judge(record: &Record, evidence: &Evidence) -> Option<Verdict> {
    if evidence.rivals.len() >= MAX_RIVALS {
        return None;
    }
    let inferred = match &record.object {
        Object::Prompt(prompt) => judge_prompt(&prompt.mark, evidence),
        Object::Turn(turn) => among_rivals(judge_interrupt(turn, record.receipt.at, evidence), evidence),
        Object::Request { id, tool_call_id, decision } => {
            let inferred = match evidence.row.requests.iter().find(|open| open.id == *id) {
                Some(open) => open.answerable.then(|| not_delivered("the request is still open")),
                None => tool_call_id.as_deref().and_then(|call| judge_answer(call, *decision, evidence.entries?)),
            };
            among_rivals(inferred, evidence)
        }
        Object::Pane => evidence.row.is_ended().then_some(Verdict::Applied),
        Object::QueuedPrompt(_) | Object::NewAgent(_) => None,
    };
    // `dropped` is final, so it must not be chosen while the agent may still reply that the act was applied.
    if evidence.is_awaited && inferred != Some(Verdict::Applied) { None } else { inferred }
}

/// The transcript shows an effect but not which act had it, so an act gets no credit if another may have caused it.
fn among_rivals(inferred: Option<Verdict>, evidence: &Evidence) -> Option<Verdict> {
    let has_competing = |state| evidence.rivals.iter().any(|other| other.receipt.state == state);
    if has_competing(ReceiptState::Applied) {
        return Some(not_delivered("another act took effect in its place"));
    }
    if inferred == Some(Verdict::Applied) && has_competing(ReceiptState::Unconfirmed) { None } else { inferred }
}

fn judge_prompt(mark: &PromptMark, evidence: &Evidence) -> Option<Verdict> {
    let copies = evidence.entries?.iter().filter(|entry| mark.fits(entry)).count();
    // Each later prompt with the same text accounts for one copy.
    let was_sent = |other: &&Record| matches!(other.receipt.state, ReceiptState::Applied | ReceiptState::Unconfirmed);
    if copies > evidence.rivals.iter().filter(was_sent).count() {
        return Some(Verdict::Applied);
    }
    // A command leaves no prompt in the transcript, even when it has run.
    let is_lost = copies == 0 && evidence.row.is_ended() && !mark.is_command();
    is_lost.then_some(Verdict::Dropped { reason: "ended", note: "the conversation ended without it" })
}

fn judge_interrupt(turn: &TurnId, sent_at: Time, evidence: &Evidence) -> Option<Verdict> {
    let row = evidence.row;
    if let Some(running) = &row.turn {
        let was_not_delivered = running.id == *turn && row.control.bridges(Action::Interrupt);
        return was_not_delivered.then(|| not_delivered("the turn is still running"));
    }
    // A later end may be another turn's.
    let is_this_turns_end = |at: Time| at >= sent_at && at.since(sent_at) <= REPLY_TIMEOUT;
    let last = row.last_turn.as_ref().filter(|last| last.ended_at.is_some_and(is_this_turns_end))?;
    (last.outcome == TurnOutcome::Interrupted).then_some(Verdict::Applied)
}

/// Infers the outcome from the tool call's result, once the request is no longer open.
fn judge_answer(call: &str, decision: Decision, entries: &[Entry]) -> Option<Verdict> {
    let call_entries = entries.iter().filter(|entry| entry.tool_call_id.as_deref() == Some(call));
    match (call_entries.filter_map(|entry| entry.outcome).rfind(|result| *result != Outcome::Running)?, decision) {
        (Outcome::Rejected, Decision::Deny) | (Outcome::Completed, Decision::Approve) => Some(Verdict::Applied),
        (Outcome::Rejected, _) | (Outcome::Completed, Decision::Deny) => {
            Some(Verdict::Dropped { reason: "request_gone", note: "the request was answered otherwise" })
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
        store::{Prompt, tests::record},
    };

    fn reason(record: &Record, evidence: &Evidence) -> Option<&'static str> {
        judge(record, evidence).map(|inferred| match inferred {
            Verdict::Applied => "applied",
            Verdict::Dropped { reason, .. } => reason,
        })
    }

    #[test]
    fn a_prompt_is_settled_only_by_a_copy_of_its_own_or_by_an_end_that_no_reply_can_follow() {
        let details = Object::Prompt(Prompt { mark: PromptMark::of("go"), ..Prompt::default() });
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
                Evidence { row, is_awaited: may_get_reply, rivals: &later[..competing], entries: Some(&entries) };
            assert_eq!(reason(&sent, &evidence), expected, "{copies} {competing} {status} {may_get_reply}");
        }
    }

    #[test]
    fn an_approval_gets_the_credit_only_if_no_other_act_could_have_had_the_effect() {
        let details =
            Object::Request { id: "r".into(), tool_call_id: Some("call".into()), decision: Decision::Approve };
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
            let evidence = Evidence { row, is_awaited: false, rivals: &competing, entries: Some(&entries) };
            assert_eq!(reason(&sent, &evidence), expected, "{outcome:?} {other:?}");
        }
    }
}
