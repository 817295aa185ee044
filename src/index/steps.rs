//! Puts the step and the tasks that an agent's record shows on its row, as far as the other sources agree.

use super::{row::LocalRow, status::StatusDecision};
use crate::{
    model::{Conversation, Status, Time},
    observation::FileFacts,
};

/// A row is sent whole with each change, so it names only this many tasks.
const MAX_TASKS: usize = 16;

/// `row` still has the conversation as it was last published.
pub fn apply(
    row: &mut LocalRow,
    next: &mut Conversation,
    facts: Option<&FileFacts>,
    decision: &StatusDecision,
    now: Time,
) {
    let before = &row.conversation;
    let has_only_subagents_asked = !before.requests.is_empty() && before.requests.iter().all(|asked| asked.subagent);
    if before.status == Status::Blocked && next.status == Status::Working && !has_only_subagents_asked {
        row.unblocked_at = Some(now);
    }
    // A time in the future was noted before the clock was set back.
    row.unblocked_at.take_if(|at| *at > now);
    next.step = None;
    next.tasks.clear();
    let Some((record, facts)) = decision.record.zip(facts) else { return };
    if matches!(next.status, Status::Ended | Status::Unknown) {
        return;
    }
    let work = &facts.work;
    if next.status == Status::Working && record.status == Status::Working {
        next.step.clone_from(&work.step);
    }
    if let Some(step) = next.step.as_mut().filter(|_| !work.is_step_start_exact) {
        step.started_at = step.started_at.max(row.unblocked_at);
    }
    if next.status != Status::Idle {
        next.tasks.extend_from_slice(&work.foreground_tasks);
    }
    // A record can miss the end of a task. Some bridges look for background work only once the turn is over.
    let has_bridge_seen_none = decision.bridge_status.is_some()
        && !decision.has_background_work
        && (record.background_work || next.status == Status::Idle);
    if !has_bridge_seen_none {
        next.tasks.extend_from_slice(&work.background_tasks);
    }
    next.tasks.sort_by_key(|task| task.started_at);
    next.tasks.truncate(MAX_TASKS);
}
