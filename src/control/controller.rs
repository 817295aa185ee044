//! The state that all acts share: the store, the locks, and access to the rows.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{
    attempt::Attempt,
    authorizer::Authorizer,
    locks::{ActLocks, Locks, RowLocks, SharedByName},
    rules::refusal,
};
use crate::{
    access::Grant,
    api::Api,
    bridge::Bridges,
    herdr::Sessions,
    index::Reader,
    model::{CommandId, Conversation, Obstacle, Result},
    observation::{Intent, Observation},
    platform::locked,
    store::Store,
};

/// How long an act waits for the agent's reply.
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an act waits for its effect to show in the row, so that the caller's next read agrees with the receipt.
pub const ROW_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Parts {
    pub grant: Grant,
    pub api: Arc<Api>,
    pub index: Reader,
    pub sessions: Sessions,
    pub bridges: Bridges,
    pub observations: mpsc::Sender<Observation>,
    pub store: Store,
    pub authorizer: Authorizer,
}

pub struct Controller {
    pub(super) parts: Parts,
    /// One lock for each `command_id`, so that a retry waits for the first attempt.
    pub(super) commands: Locks,
    /// Held while a prompt is sent. No other kind of act takes it, so none waits behind a prompt.
    pub(super) prompting: RowLocks,
    pub(super) acts: ActLocks,
    /// For each conversation, the token that its waiting prompts hold and an interrupt cancels.
    pub(super) interruptions: SharedByName<CancellationToken>,
    /// The acts whose reply may still come from a bridge.
    pub(super) awaited: Mutex<HashSet<CommandId>>,
    /// The idle conversations to which a prompt is being sent.
    pub(super) delivering: Mutex<HashSet<Uuid>>,
    pub(super) started: Instant,
}

impl Controller {
    pub fn new(deps: Parts) -> Arc<Self> {
        Arc::new(Self {
            parts: deps,
            commands: Locks::default(),
            prompting: RowLocks::default(),
            acts: ActLocks::default(),
            interruptions: SharedByName::default(),
            awaited: Mutex::default(),
            delivering: Mutex::default(),
            started: Instant::now(),
        })
    }

    pub fn authorizer(&self) -> &Authorizer {
        &self.parts.authorizer
    }

    pub fn store(&self) -> &Store {
        &self.parts.store
    }

    /// Resolves a target to one conversation, and puts that conversation's id in the attempt's audit line.
    pub async fn find(&self, attempt: &mut Attempt, target: &str) -> Result<Arc<Conversation>> {
        let row = self.parts.api.find_to_act(target).await?;
        attempt.line.conversation_id = Some(row.id);
        Ok(row)
    }

    pub(super) async fn row(&self, id: Uuid) -> Result<Arc<Conversation>> {
        let gone = || refusal(Obstacle::new("ended", "the conversation has ended"));
        self.parts.index.listing().await.get(id).cloned().ok_or_else(gone)
    }

    /// Waits until the row meets a condition. Returns `None` if the deadline passes first.
    pub async fn row_when(
        &self,
        id: Uuid,
        deadline: Instant,
        condition: impl Fn(&Conversation) -> bool,
    ) -> Option<Arc<Conversation>> {
        let mut index = self.parts.index.clone();
        loop {
            if let Some(row) = index.view().listing.get(id).filter(|row| condition(row)) {
                return Some(row.clone());
            }
            timeout_at(deadline, index.changed()).await.ok()?;
        }
    }

    /// Tells the index which prompts are queued, and which turns our prompts began.
    pub(super) async fn publish_intents(&self) {
        // Room in the channel is reserved first, so that an older state cannot arrive after a newer one.
        if let Ok(permit) = self.parts.observations.reserve().await {
            permit.send(Observation::Intents(self.intents()));
        }
    }

    fn intents(&self) -> BTreeMap<Uuid, Intent> {
        let listing = self.parts.index.view().listing.clone();
        let row_id = |id: Uuid| listing.get(id).map_or(id, |row| row.id);
        let mut intents: BTreeMap<Uuid, Intent> = BTreeMap::new();
        let mut cache = self.parts.store.summary();
        cache.own_turns.retain(|id, _| listing.get(*id).is_some_and(|row| !row.is_ended()));
        for (id, turn) in &cache.own_turns {
            let own_turn = &mut intents.entry(row_id(*id)).or_default().our_turn;
            // A turn stored under the row's current id is newer than one under its earlier, provisional id.
            if own_turn.is_none() || row_id(*id) == *id {
                *own_turn = Some(turn.clone());
            }
        }
        for record in cache.queue(|_| true) {
            let shown = record.waiting().map(|entry| entry.describe(record.id()));
            intents.entry(row_id(record.receipt.conversation_id)).or_default().queued_prompts.extend(shown);
        }
        for id in locked(&self.delivering).iter() {
            intents.entry(*id).or_default().is_delivering = true;
        }
        intents
    }
}
