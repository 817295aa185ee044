//! What all acts share: the store, the locks, and the rows that they are aimed at.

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
/// How long an act waits for its row to show it, so that the caller's next look agrees with the receipt.
pub const ROW_TIMEOUT: Duration = Duration::from_secs(1);

/// What the controller is wired to.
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
    /// One lock for each `command_id`, so that a retry waits for the first try.
    pub(super) commands: Locks,
    /// Held while a prompt is sent. No other kind of act takes it, so none waits behind a prompt.
    pub(super) prompting: RowLocks,
    pub(super) acts: ActLocks,
    /// For each conversation, the token that its waiting prompts hold and an interrupt cancels.
    pub(super) interruptions: SharedByName<CancellationToken>,
    /// The acts whose reply may still come from a bridge.
    pub(super) awaited: Mutex<HashSet<CommandId>>,
    /// The idle conversations to which a prompt is on its way.
    pub(super) delivering: Mutex<HashSet<Uuid>>,
    pub(super) started: Instant,
}

impl Controller {
    pub fn new(parts: Parts) -> Arc<Self> {
        Arc::new(Self {
            parts,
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

    /// The one conversation that a target means. The attempt's audit lines name it from now on.
    pub async fn find(&self, attempt: &mut Attempt, target: &str) -> Result<Arc<Conversation>> {
        let row = self.parts.api.find_to_act(target).await?;
        attempt.line.conversation_id = Some(row.id);
        Ok(row)
    }

    pub(super) async fn row(&self, id: Uuid) -> Result<Arc<Conversation>> {
        let gone = || refusal(Obstacle::new("ended", "the conversation has ended"));
        self.parts.index.listing().await.get(id).cloned().ok_or_else(gone)
    }

    /// `None` if the row is not so by the deadline.
    pub async fn row_when(
        &self,
        id: Uuid,
        deadline: Instant,
        is_so: impl Fn(&Conversation) -> bool,
    ) -> Option<Arc<Conversation>> {
        let mut index = self.parts.index.clone();
        loop {
            if let Some(row) = index.view().listing.get(id).filter(|row| is_so(row)) {
                return Some(row.clone());
            }
            timeout_at(deadline, index.changed()).await.ok()?;
        }
    }

    /// Tells the index what is queued, and which turns are ours.
    pub(super) async fn publish_intents(&self) {
        // The place in the channel is taken first, so that an older state cannot arrive after a newer one.
        if let Ok(place) = self.parts.observations.reserve().await {
            place.send(Observation::Intents(self.intents()));
        }
    }

    fn intents(&self) -> BTreeMap<Uuid, Intent> {
        let listing = self.parts.index.view().listing.clone();
        let row_id = |id: Uuid| listing.get(id).map_or(id, |row| row.id);
        let mut intents: BTreeMap<Uuid, Intent> = BTreeMap::new();
        let mut summary = self.parts.store.summary();
        summary.own_turns.retain(|id, _| listing.get(*id).is_some_and(|row| !row.is_ended()));
        for (id, turn) in &summary.own_turns {
            let own_turn = &mut intents.entry(row_id(*id)).or_default().our_turn;
            // A turn under a provisional id is older than one under the row's own.
            if own_turn.is_none() || row_id(*id) == *id {
                *own_turn = Some(turn.clone());
            }
        }
        for record in summary.queue(|_| true) {
            let shown = record.waiting().map(|waiting| waiting.describe(record.id()));
            intents.entry(row_id(record.receipt.conversation_id)).or_default().queued_prompts.extend(shown);
        }
        for id in locked(&self.delivering).iter() {
            intents.entry(*id).or_default().is_delivering = true;
        }
        intents
    }
}
