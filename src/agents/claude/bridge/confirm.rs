//! Confirms outcomes from Claude Code's transcript, which is written a moment after the events.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use tokio::sync::watch;

use super::tool_calls::{FileTail, LOOKBACK_BYTES, ToolCallOutcome, ToolCallTracker};
use crate::{
    bridge::registry::AgentReply,
    model::{Refusal, Time},
    transcript::record::JsonRecord,
};

const TRANSCRIPT_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// This matches the time for which an act waits for the agent's reply.
const DECISION_TIMEOUT: Duration = Duration::from_secs(5);
/// The wait needs a limit, because a conversation that keeps no transcript never shows the row.
const LAST_ROW_TIMEOUT: Duration = Duration::from_secs(3);
/// Claude Code queues a prompt within milliseconds, so a later record than this belongs to another prompt.
const ENQUEUE_TIMEOUT: Duration = Duration::from_secs(5);
/// The mod reports a new rule within milliseconds of the approval.
const GRANT_TIMEOUT: Duration = Duration::from_secs(2);

/// A decision that has been sent to a hook, but that the transcript has not confirmed yet.
pub struct PendingDecision {
    pub transcript: PathBuf,
    pub call: String,
    pub allows: bool,
    /// The decision carries no answers and no change of mode, so the call's start is its whole effect.
    pub is_plain_approval: bool,
    pub sent_at: Time,
}

impl PendingDecision {
    /// Claude Code silently ignores a hook's decision if the user answered in the terminal first.
    pub async fn confirm(self) -> Option<AgentReply> {
        let mut calls = ToolCallTracker::new(&self.transcript, LOOKBACK_BYTES);
        poll_until(DECISION_TIMEOUT, move || {
            calls.catch_up();
            self.judge(&calls.outcome(&self.call))
        })
        .await
    }

    fn judge(&self, outcome: &ToolCallOutcome) -> Option<AgentReply> {
        let is_ours = match (outcome.hook_allowed, outcome.started_at) {
            (Some(allowed), _) => allowed == self.allows,
            _ if outcome.settled_otherwise => false,
            (None, Some(_)) if !self.allows => false,
            // Either the terminal was first or the clock has been changed. The call's result will say which.
            (None, Some(started)) if started < self.sent_at => return None,
            // The hook's decision is recorded only once the call has finished.
            (None, Some(_)) if self.is_plain_approval && !outcome.has_result => true,
            (None, _) => return None,
        };
        tracing::debug!(call = self.call, is_ours, ?outcome, "Claude Code has recorded a decision");
        Some(if is_ours { AgentReply::Applied { note: None } } else { AgentReply::Refused(Refusal::request_gone()) })
    }
}

/// A rule that has been sent with an approval. The transcript does not record it, but the mod counts the rules.
pub struct PendingGrant {
    count_before: Option<usize>,
    count: watch::Receiver<Option<usize>>,
}

impl PendingGrant {
    pub fn new(count: watch::Receiver<Option<usize>>) -> Self {
        let count_before = *count.borrow();
        Self { count_before, count }
    }

    /// Returns the reply for an approval that has been applied.
    pub async fn confirm(mut self) -> AgentReply {
        let has_grown = self.count.wait_for(|count| *count > self.count_before);
        let is_kept = self.count_before.is_some()
            && tokio::time::timeout(GRANT_TIMEOUT, has_grown).await.is_ok_and(|count| count.is_ok());
        let note = "the call was approved, but Claude Code has not shown that it keeps the rule, so it may ask again";
        AgentReply::Applied { note: (!is_kept).then(|| note.to_owned()) }
    }
}

/// Returns once the row with this id can be read, or after a timeout.
pub async fn wait_for_row(transcript: PathBuf, row: &str) {
    let mut tail = FileTail::new(&transcript, LOOKBACK_BYTES);
    let mark = format!(r#""uuid":"{row}""#);
    poll_until(LAST_ROW_TIMEOUT, move || tail.read().ok().filter(|text| text.contains(&mark)).map(drop)).await;
}

/// Returns whether the transcript shows, within the timeout, that the mod's prompt has been queued.
pub async fn wait_for_enqueue(transcript: PathBuf, submitted_at: Time) -> bool {
    let mut tail = FileTail::new(&transcript, LOOKBACK_BYTES);
    let check = move || tail.read().ok()?.lines().any(|line| is_queue_record(line, submitted_at)).then_some(());
    poll_until(ENQUEUE_TIMEOUT, check).await.is_some()
}

/// The record of a mod's prompt has no text, unlike that of a typed prompt or of a task's notification.
fn is_queue_record(line: &str, submitted_at: Time) -> bool {
    let is_in_time = |at: Time| at >= submitted_at && at.since(submitted_at) <= ENQUEUE_TIMEOUT;
    JsonRecord::parse(line).is_some_and(|record| {
        record.str("type") == "queue-operation"
            && record.str("operation") == "enqueue"
            && !record.has("content")
            && record.time("timestamp").is_some_and(is_in_time)
    })
}

async fn poll_until<T: Send + 'static>(
    timeout: Duration,
    mut check: impl FnMut() -> Option<T> + Send + 'static,
) -> Option<T> {
    let deadline = Instant::now() + timeout;
    let polling = tokio::task::spawn_blocking(move || {
        loop {
            let found = check();
            if found.is_some() || Instant::now() >= deadline {
                return found;
            }
            std::thread::sleep(TRANSCRIPT_POLL_INTERVAL);
        }
    });
    // The second timeout covers a read that hangs.
    tokio::time::timeout(timeout * 2, polling).await.ok()?.ok()?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(allows: bool, is_plain_approval: bool, outcome: &ToolCallOutcome) -> Option<bool> {
        let at = Time::from_millis(1000).unwrap();
        let decision =
            PendingDecision { transcript: PathBuf::new(), call: String::new(), allows, is_plain_approval, sent_at: at };
        decision.judge(outcome).map(|reply| matches!(reply, AgentReply::Applied { .. }))
    }

    #[test]
    fn only_a_mods_prompt_that_was_queued_just_after_ours_was_submitted_counts() {
        let submitted_at = Time::from_millis(10_000).unwrap();
        for (fields, second, expected) in [
            (r#""operation":"enqueue""#, 10, true),
            (r#""operation":"enqueue""#, 9, false),
            (r#""operation":"enqueue""#, 50, false),
            (r#""operation":"enqueue","content":"typed""#, 10, false),
            (r#""operation":"dequeue""#, 10, false),
        ] {
            let line = format!(r#"{{"type":"queue-operation",{fields},"timestamp":"1970-01-01T00:00:{second:02}Z"}}"#);
            assert_eq!(is_queue_record(&line, submitted_at), expected, "{line}");
        }
    }

    #[tokio::test]
    async fn a_rule_that_the_mod_has_not_counted_is_named_in_a_note() {
        for (before, after, has_note) in [(Some(1), Some(2), false), (Some(1), Some(1), true), (None, Some(1), true)] {
            let (sender, count) = watch::channel(before);
            let grant = PendingGrant::new(count);
            sender.send_replace(after);
            drop(sender);
            assert!(matches!(grant.confirm().await, AgentReply::Applied { note } if note.is_some() == has_note));
        }
    }

    #[test]
    fn a_decision_is_applied_only_where_the_record_shows_it() {
        let started = |millis| ToolCallOutcome { started_at: Time::from_millis(millis), ..ToolCallOutcome::default() };
        let by_hook = |allowed| ToolCallOutcome { hook_allowed: Some(allowed), ..ToolCallOutcome::default() };
        let in_terminal = ToolCallOutcome { has_result: true, settled_otherwise: true, ..started(1001) };
        assert_eq!(judged(true, true, &ToolCallOutcome::default()), None);
        assert_eq!(judged(true, true, &started(1001)), Some(true));
        assert_eq!(judged(true, true, &started(999)), None);
        assert_eq!(judged(true, true, &in_terminal), Some(false));
        assert_eq!(judged(true, false, &started(1001)), None, "the terminal may have given another answer");
        assert_eq!(judged(true, false, &by_hook(true)), Some(true));
        assert_eq!(judged(false, false, &started(1001)), Some(false));
        assert_eq!(judged(false, false, &by_hook(false)), Some(true));
        assert_eq!(judged(false, false, &by_hook(true)), Some(false));
    }
}
