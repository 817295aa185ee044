//! What goes on between acts: sending queued prompts, and settling unconfirmed acts from the agents' records.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{task::JoinSet, time::Instant};
use uuid::Uuid;

use super::{
    controller::{Controller, WORD_PATIENCE},
    journal::{Object, Record},
};
use crate::{
    access::Caller,
    model::{
        Action, CommandId, Conversation, Decision, Outcome, Reason, ReceiptState, Time, TranscriptParams, TurnId,
        TurnOutcome,
    },
    platform::locked,
};

/// A row that has not changed is looked at again this often, for a draft that has gone or a wait that is over.
const LOOK_AGAIN: Duration = Duration::from_secs(2);

/// An act that has been unconfirmed for this long probably stays so, and is looked into only this often.
const OLD_DOUBT: Duration = Duration::from_secs(60);

enum Verdict {
    Applied,
    Dropped(&'static str, &'static str),
}

impl Controller {
    pub async fn keep(self: Arc<Self>) {
        self.publish_intents().await;
        let mut index = self.parts.index.clone();
        let mut looks: HashMap<Uuid, (Option<Arc<Conversation>>, Instant)> = HashMap::new();
        // A task for each conversation, so that a slow one delays only itself.
        let mut tasks = JoinSet::new();
        loop {
            index.changed().await;
            while tasks.try_join_next().is_some() {}
            let view = index.view();
            if !view.is_loaded {
                continue;
            }
            let open = self.journal.conversations(is_open);
            looks.retain(|id, _| open.contains(id));
            let pressing = self.journal.conversations(is_pressing);
            for id in open {
                let row = view.listing.get(id).cloned();
                let is_same = |seen: &Option<Arc<Conversation>>| match (seen, &row) {
                    (Some(seen), Some(row)) => !seen.differs_from(row),
                    (seen, row) => seen.is_none() && row.is_none(),
                };
                let can_wait = |(seen, at): &(Option<Arc<Conversation>>, Instant)| {
                    if pressing.contains(&id) {
                        is_same(seen) && at.elapsed() < LOOK_AGAIN
                    } else {
                        at.elapsed() < OLD_DOUBT
                    }
                };
                if looks.get(&id).is_some_and(can_wait) {
                    continue;
                }
                let Some(lock) = self.rows.try_lock(id, row.as_deref()) else { continue };
                looks.insert(id, (row.clone(), Instant::now()));
                let controller = self.clone();
                tasks.spawn(async move {
                    controller.tend(id, row).await;
                    drop(lock);
                });
            }
        }
    }

    async fn tend(self: &Arc<Self>, id: Uuid, row: Option<Arc<Conversation>>) {
        for record in self.journal.select(|record| is_open(record) && record.receipt.conversation_id == id) {
            let command_id = &record.receipt.command_id;
            let change = match self.judge(&record, row.as_deref()).await {
                Some(verdict) => move |record: &mut Record| match verdict {
                    Verdict::Applied => record.apply(None),
                    Verdict::Dropped(reason, note) => record.drop_because(reason, note),
                },
                None => continue,
            };
            let _ = self.amend(command_id, change).await;
            self.publish_intents().await;
        }
        if let Ok(row) = self.row(id).await {
            self.advance_queue(row).await;
        }
    }

    /// `None` while the agent's record does not say.
    async fn judge(&self, record: &Record, row: Option<&Conversation>) -> Option<Verdict> {
        if record.receipt.state == ReceiptState::Queued {
            let ended = Verdict::Dropped("ended", "the conversation ended while it was queued");
            return row.is_none_or(Conversation::is_ended).then_some(ended);
        }
        let row = row?;
        // Something that is still there proves nothing while the command may yet be on its way.
        let is_overdue = !locked(&self.awaited).contains(&record.receipt.command_id)
            && Time::now().since(record.receipt.at) > WORD_PATIENCE;
        let verdict = match &record.object {
            Object::Prompt(_) => self.judge_prompt(record, row).await,
            Object::QueuedPrompt(prompt) => self.judge_cancel(prompt),
            Object::Turn(turn) => judge_interrupt(record, turn, row, is_overdue),
            Object::Request { id, tool_call_id, decision } => match row.requests.iter().find(|open| open.id == *id) {
                Some(open) => (is_overdue && open.answerable)
                    .then_some(Verdict::Dropped("not_delivered", "the request is still open")),
                None => self.judge_response(row, tool_call_id.as_deref()?, *decision).await,
            },
            Object::Pane => row.is_ended().then_some(Verdict::Applied),
        };
        self.among_rivals(record, verdict)
    }

    /// The agent's record shows an effect, but not which of several acts had it.
    fn among_rivals(&self, record: &Record, verdict: Option<Verdict>) -> Option<Verdict> {
        let rivals = self.journal.select(|other| other.contends_with(record));
        let has_rival = |state| rivals.iter().any(|rival| rival.receipt.state == state);
        if has_rival(ReceiptState::Applied) {
            return Some(Verdict::Dropped("not_delivered", "another act took effect in its place"));
        }
        verdict.filter(|verdict| matches!(verdict, Verdict::Dropped(..)) || !has_rival(ReceiptState::Unconfirmed))
    }

    async fn judge_prompt(&self, record: &Record, row: &Conversation) -> Option<Verdict> {
        if row.views.transcript.reason == Some(Reason::UnsupportedProvider) {
            return None;
        }
        let mark = &record.prompt()?.mark;
        let is_rival = |other: &Record| {
            other.receipt.command_id != record.receipt.command_id
                && row.has_id(other.receipt.conversation_id)
                && other.receipt.at >= record.receipt.at
                && matches!(other.receipt.state, ReceiptState::Applied | ReceiptState::Unconfirmed)
                && other.prompt().is_some_and(|prompt| prompt.mark == *mark)
        };
        // A later prompt with the same text accounts for one copy.
        let copies = self.copies_of(record).await?;
        if copies > self.journal.select(is_rival).len() {
            return Some(Verdict::Applied);
        }
        // A command leaves no prompt in the transcript, even when it has run.
        let is_lost = copies == 0 && row.is_ended() && !mark.is_command();
        is_lost.then_some(Verdict::Dropped("ended", "the conversation ended without it"))
    }

    fn judge_cancel(&self, prompt: &CommandId) -> Option<Verdict> {
        let receipt = self.receipt(prompt).ok()?;
        if receipt.reason.as_deref() == Some("canceled") {
            return Some(Verdict::Applied);
        }
        Some(Verdict::Dropped("not_delivered", "the prompt was not taken from the queue"))
    }

    /// For a request that has gone.
    async fn judge_response(&self, row: &Conversation, call: &str, decision: Decision) -> Option<Verdict> {
        let newest = TranscriptParams { target: row.id.to_string(), ..TranscriptParams::default() };
        let entries = self.parts.api.transcript(Caller::LOCAL_USER, newest).await.ok()?.entries;
        let about_it = entries.iter().filter(|entry| entry.tool_call_id.as_deref() == Some(call));
        match (about_it.filter_map(|entry| entry.outcome).rfind(|outcome| *outcome != Outcome::Running)?, decision) {
            (Outcome::Rejected, Decision::Deny) | (Outcome::Completed, Decision::Approve) => Some(Verdict::Applied),
            (Outcome::Rejected, _) | (Outcome::Completed, Decision::Deny) => {
                Some(Verdict::Dropped("request_gone", "the request was answered otherwise"))
            }
            // The record shows that a question was answered, but not by whom.
            _ => None,
        }
    }
}

fn is_open(record: &Record) -> bool {
    matches!(record.receipt.state, ReceiptState::Queued | ReceiptState::Unconfirmed)
}

fn is_pressing(record: &Record) -> bool {
    record.waiting().is_some() || (is_open(record) && Time::now().since(record.receipt.at) < OLD_DOUBT)
}

fn judge_interrupt(record: &Record, turn: &TurnId, row: &Conversation, is_overdue: bool) -> Option<Verdict> {
    if let Some(running) = &row.turn {
        let never_came = Verdict::Dropped("not_delivered", "the turn is still running");
        return (running.id == *turn && is_overdue && row.control.bridges(Action::Interrupt)).then_some(never_came);
    }
    // A later end may be another turn's.
    let is_its_end = |at: Time| at >= record.receipt.at && at.since(record.receipt.at) <= WORD_PATIENCE;
    let last = row.last_turn.as_ref().filter(|last| last.ended_at.is_some_and(is_its_end))?;
    (last.outcome == TurnOutcome::Interrupted).then_some(Verdict::Applied)
}
