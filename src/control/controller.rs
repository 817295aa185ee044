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
    locks::{ActLocks, NamedLocks, PromptLocks, WeakMap},
    preconditions::refusal_error,
    recent_answers::RecentAnswers,
    recent_steering::RecentSteering,
};
use crate::{
    access::Grant,
    api::Api,
    bridge::Bridges,
    dialogs::DialogWatcher,
    herdr::WatcherSet,
    index::IndexReader,
    model::{CommandId, Conversation, Refusal, Result},
    observation::{Observation, OwnPrompts},
    platform::locked,
    store::Store,
    uploads::UploadStore,
};

/// How long an act waits for the agent's reply.
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an act waits for its effect to show in the row, so that the caller's next read agrees with the receipt.
pub const ROW_UPDATE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct ControllerDeps {
    pub grant: Grant,
    pub api: Arc<Api>,
    pub index: IndexReader,
    pub sessions: WatcherSet,
    pub bridges: Bridges,
    pub dialogs: Arc<DialogWatcher>,
    pub observations: mpsc::Sender<Observation>,
    pub store: Store,
    pub uploads: Arc<UploadStore>,
    pub authorizer: Authorizer,
}

pub struct Controller {
    pub(super) deps: ControllerDeps,
    /// One lock for each `command_id`, so that a retry waits for the first attempt.
    pub(super) command_locks: NamedLocks,
    /// Held while a prompt is sent, or a conversation is compacted, cleared or configured. No other act waits for it.
    pub(super) prompt_locks: PromptLocks,
    pub(super) act_locks: ActLocks,
    /// One lock for each owner of uploads.
    pub(super) upload_locks: NamedLocks,
    pub(super) recent_answers: RecentAnswers,
    /// For each conversation, the token that its waiting prompts hold and an interrupt cancels.
    pub(super) interrupt_tokens: WeakMap<CancellationToken>,
    /// The acts whose reply may still come from a bridge.
    pub(super) awaiting_reply: Mutex<HashSet<CommandId>>,
    /// The idle conversations to which a prompt is being sent.
    pub(super) delivering: Mutex<HashSet<Uuid>>,
    pub(super) recent_steering: RecentSteering,
    pub(super) started_at: Instant,
}

impl Controller {
    pub fn new(deps: ControllerDeps) -> Arc<Self> {
        Arc::new(Self {
            deps,
            command_locks: NamedLocks::default(),
            prompt_locks: PromptLocks::default(),
            act_locks: ActLocks::default(),
            upload_locks: NamedLocks::default(),
            recent_answers: RecentAnswers::default(),
            interrupt_tokens: WeakMap::default(),
            awaiting_reply: Mutex::default(),
            delivering: Mutex::default(),
            recent_steering: RecentSteering::default(),
            started_at: Instant::now(),
        })
    }

    pub fn authorizer(&self) -> &Authorizer {
        &self.deps.authorizer
    }

    pub fn store(&self) -> &Store {
        &self.deps.store
    }

    /// Resolves a target to one conversation, and puts that conversation's id in the attempt's audit line.
    pub async fn find_target(&self, attempt: &mut Attempt, target: &str) -> Result<Arc<Conversation>> {
        let row = self.deps.api.find_to_act(target).await?;
        attempt.audit_line.conversation_id = Some(row.id);
        Ok(row)
    }

    pub(super) async fn row(&self, id: Uuid) -> Result<Arc<Conversation>> {
        let gone = || refusal_error(Refusal::new("ended", "the conversation has ended"));
        self.deps.index.listing().await.get(id).cloned().ok_or_else(gone)
    }

    /// Waits until the row meets a condition. Returns `None` if the deadline passes first.
    pub async fn wait_for_row(
        &self,
        id: Uuid,
        deadline: Instant,
        condition: impl Fn(&Conversation) -> bool,
    ) -> Option<Arc<Conversation>> {
        let mut index = self.deps.index.clone();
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
        if let Ok(permit) = self.deps.observations.reserve().await {
            permit.send(Observation::OwnPrompts(self.intents()));
        }
    }

    fn intents(&self) -> BTreeMap<Uuid, OwnPrompts> {
        let listing = self.deps.index.view().listing.clone();
        let row_id = |id: Uuid| listing.get(id).map_or(id, |row| row.id);
        let mut intents: BTreeMap<Uuid, OwnPrompts> = BTreeMap::new();
        let mut cache = self.deps.store.cache();
        cache.own_turns.retain(|id, _| listing.get(*id).is_some_and(|row| !row.is_ended()));
        for (id, turn) in &cache.own_turns {
            let own_turn = &mut intents.entry(row_id(*id)).or_default().our_turn;
            // A turn stored under the row's current id is newer than one under its earlier, provisional id.
            if own_turn.is_none() || row_id(*id) == *id {
                *own_turn = Some(turn.clone());
            }
        }
        for record in cache.queue(|_| true) {
            let shown = record.queue_entry().map(|entry| entry.describe(record.id()));
            intents.entry(row_id(record.receipt.conversation_id)).or_default().queued_prompts.extend(shown);
        }
        for id in locked(&self.delivering).iter() {
            intents.entry(*id).or_default().is_delivering = true;
        }
        intents
    }
}
