//! The background loop, which sends queued prompts and settles unconfirmed acts from the agents' transcripts.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use tokio::{task::JoinSet, time::Instant};
use uuid::Uuid;

use super::{
    controller::{Controller, REPLY_TIMEOUT},
    infer_outcome::{InferredOutcome, OutcomeEvidence, infer_outcome},
};
use crate::{
    access::Caller,
    model::{Conversation, Entry, GapKind, Listing, MAX_PAGE_ENTRIES, Result, Time, TranscriptPage, TranscriptParams},
    platform::locked,
    store::{ActDetails, ActRecord, Transaction},
};

/// A queue is retried this often even if its row has not changed, since a draft or a menu may have gone.
const QUEUE_RETRY_INTERVAL: Duration = Duration::from_secs(2);
/// A queue whose prompts are all held or not yet due may wait for days, and each check reads its transcript.
const WAITING_QUEUE_INTERVAL: Duration = Duration::from_secs(15);
/// An act that has been unconfirmed for this long probably stays so, and is then checked only this often.
const RECENT_ACT_AGE: Duration = Duration::from_secs(60);
const SETTLE_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Only this many of a conversation's unconfirmed acts are checked, since each costs a read of its transcript.
const MAX_ACTS_PER_CHECK: u32 = 32;

/// When the loop last checked a conversation, and its row at that time.
struct LastCheck {
    row: Option<Arc<Conversation>>,
    at: Instant,
}

impl LastCheck {
    fn now(row: Option<&Arc<Conversation>>) -> Self {
        Self { row: row.cloned(), at: Instant::now() }
    }

    fn has_changed(&self, row: Option<&Arc<Conversation>>) -> bool {
        match (&self.row, row) {
            (Some(seen), Some(row)) => seen.differs_from(row),
            (seen, row) => seen.is_some() != row.is_some(),
        }
    }
}

impl Controller {
    /// Each conversation gets tasks of its own, so that a slow one delays only itself.
    pub async fn run_background_loop(self: Arc<Self>) {
        self.publish_intents().await;
        let mut index = self.deps.index.clone();
        let mut queue_checks = HashMap::new();
        let mut settle_checks = HashMap::new();
        let mut sending = JoinSet::new();
        let mut settling = JoinSet::new();
        let mut being_settled = HashSet::new();
        loop {
            index.changed().await;
            while sending.try_join_next().is_some() {}
            while let Some(done) = settling.try_join_next() {
                // A task has panicked. Returning stops the sidecar, and the next one recovers from the store.
                let Ok(id) = done else { return };
                being_settled.remove(&id);
            }
            let view = index.view();
            if !view.is_loaded {
                continue;
            }
            self.advance_queues(&view.listing, &mut queue_checks, &mut sending);
            for (row, only_recent) in self.due_for_settling(&view.listing, &mut settle_checks) {
                if being_settled.insert(row.id) {
                    let controller = self.clone();
                    settling.spawn(async move { controller.settle_unconfirmed(&row, only_recent).await });
                }
            }
        }
    }

    fn advance_queues(
        self: &Arc<Self>,
        listing: &Listing,
        checks: &mut HashMap<Uuid, LastCheck>,
        tasks: &mut JoinSet<()>,
    ) {
        let cache = self.deps.store.cache();
        let ids: HashSet<Uuid> = cache.queued_prompts.values().map(|record| record.receipt.conversation_id).collect();
        checks.retain(|id, _| ids.contains(id));
        // The wall clock is read on each round, because a timer would stop while the machine sleeps.
        let now = Time::now();
        let ready = cache.queued_prompts.values().filter(|it| it.queue_entry().is_some_and(|entry| entry.may_go(now)));
        let ready_ids: HashSet<Uuid> = ready.map(|record| record.receipt.conversation_id).collect();
        for id in ids {
            let row = listing.get(id);
            let interval = if ready_ids.contains(&id) { QUEUE_RETRY_INTERVAL } else { WAITING_QUEUE_INTERVAL };
            let can_wait = |last: &LastCheck| !last.has_changed(row) && last.at.elapsed() < interval;
            if checks.get(&id).is_some_and(can_wait) {
                continue;
            }
            let Some(prompt_lock) = self.prompt_locks.try_lock(id, row.map(Arc::as_ref)) else { continue };
            checks.insert(id, LastCheck::now(row));
            let controller = self.clone();
            tasks.spawn(async move {
                controller.advance_queue(id).await;
                drop(prompt_lock);
            });
        }
    }

    /// The rows whose unconfirmed acts are due for a check, each with whether to check only its recent acts.
    fn due_for_settling(
        &self,
        listing: &Listing,
        checks: &mut HashMap<Uuid, LastCheck>,
    ) -> Vec<(Arc<Conversation>, bool)> {
        let now = self.store().now();
        let cache = self.deps.store.cache();
        checks.retain(|id, _| cache.unconfirmed.contains_key(id));
        let mut due = Vec::new();
        for (id, newest) in &cache.unconfirmed {
            let is_recent = now.since(*newest) < RECENT_ACT_AGE;
            let last = checks.get(id);
            let interval = if is_recent { SETTLE_POLL_INTERVAL } else { RECENT_ACT_AGE };
            if last.is_some_and(|last| last.at.elapsed() < interval) {
                continue;
            }
            let row = listing.get(*id);
            if is_recent || last.is_none_or(|last| last.has_changed(row)) {
                due.extend(row.map(|row| (row.clone(), is_recent && last.is_some())));
            }
            checks.insert(*id, LastCheck::now(row));
        }
        due
    }

    /// Returns the row's id.
    async fn settle_unconfirmed(&self, row: &Conversation, only_recent: bool) -> Uuid {
        let store = self.store();
        let ids: Vec<Uuid> = store.cache().unconfirmed.keys().copied().filter(|id| row.has_id(*id)).collect();
        for id in ids {
            let records = store.transact(move |transaction| transaction.unconfirmed(id, MAX_ACTS_PER_CHECK)).await;
            for record in records.unwrap_or_default() {
                let age = store.now().since(record.sent_at);
                // A younger act is still waiting for its own reply.
                if age > REPLY_TIMEOUT && (age < RECENT_ACT_AGE || !only_recent) {
                    let _ = self.try_settle(&record).await;
                }
            }
        }
        row.id
    }

    async fn try_settle(&self, record: &ActRecord) -> Result<()> {
        let may_get_reply = locked(&self.awaiting_reply).contains(record.id());
        // The row is read first, so that the transcript is at least as new as the row.
        let row = self.row(record.receipt.conversation_id).await?;
        let entries = match &record.details {
            ActDetails::Prompt(prompt) if !prompt.mark.is_command() => self.entries_since(record).await,
            ActDetails::Request { .. } => self.read_transcript(row.id, None, None).await.map(|page| page.entries),
            _ => None,
        };
        let competing = self.competing_acts(record, row.id).await?;
        let evidence = OutcomeEvidence { row: &row, may_get_reply, competing: &competing, entries: entries.as_deref() };
        let Some(outcome) = infer_outcome(record, &evidence) else { return Ok(()) };
        let sent_at = record.sent_at;
        let change = move |record: &mut ActRecord| match outcome {
            // The prompt has gone back to the queue meanwhile, so the outcome is that of an earlier attempt.
            _ if record.sent_at != sent_at || record.is_queued() => {}
            InferredOutcome::Applied => record.mark_applied(None),
            InferredOutcome::Dropped { reason, note } => record.mark_dropped(reason, note),
        };
        self.settle(record.id(), change).await.map(drop)
    }

    /// The row's id may have changed since the act, so later acts are looked up under both ids.
    async fn competing_acts(&self, record: &ActRecord, row_id: Uuid) -> Result<Vec<ActRecord>> {
        let mut record = record.clone();
        let read = move |transaction: &mut Transaction| {
            let mut competing = transaction.competing_acts(&record)?;
            if record.receipt.conversation_id != row_id {
                record.receipt.conversation_id = row_id;
                competing.extend(transaction.competing_acts(&record)?);
            }
            Ok(competing)
        };
        self.store().transact(read).await
    }

    pub(super) async fn read_transcript(
        &self,
        id: Uuid,
        limit: Option<u32>,
        after: Option<String>,
    ) -> Option<TranscriptPage> {
        let params = TranscriptParams { target: id.to_string(), limit, after, ..TranscriptParams::default() };
        self.deps.api.transcript(Caller::LOCAL_USER, params).await.ok()
    }

    /// Up to a page of the entries since a prompt was sent, or `None` if we cannot tell which those are.
    pub(super) async fn entries_since(&self, record: &ActRecord) -> Option<Vec<Entry>> {
        let receipt = &record.receipt;
        let read = |after| self.read_transcript(receipt.conversation_id, Some(MAX_PAGE_ENTRIES), after);
        if receipt.after.is_some()
            && let Some(page) = read(receipt.after.clone()).await
        {
            return Some(page.entries);
        }
        let page = read(None).await?;
        let has_older = page.has_gap(GapKind::OlderEntries);
        let (later, earlier): (Vec<_>, Vec<_>) = page.entries.into_iter().partition(|entry| receipt.precedes(entry));
        // If the clock has been changed, a copy that seems to be earlier may be ours.
        let has_copy = |entries: &[Entry]| {
            entries.iter().any(|entry| record.prompt().is_some_and(|prompt| prompt.mark.fits(entry)))
        };
        let is_certain = (!has_older || !earlier.is_empty()) && (has_copy(&later) || !has_copy(&earlier));
        is_certain.then_some(later)
    }
}
