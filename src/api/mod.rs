//! The read methods, independent of any transport.

mod changes;
mod dispatch;
mod live;
mod own_edits;
mod parser;
mod quota;
mod search;
mod subscription;
mod target;
mod views;

use std::sync::{Arc, LazyLock};

pub use dispatch::{ApiResponse, EventLines};
pub use parser::{MAX_REQUEST_BYTES, RequestParser};
pub use quota::{Permit, Quota, QuotaLimits};
pub use subscription::Subscription;
use tokio::sync::Semaphore;

use self::target::LookupPurpose;
use crate::{
    access::Caller,
    herdr::{ScreenReader, WatcherSet},
    index::IndexReader,
    live::LiveAnswers,
    model::{
        Code, Conversation, EnvironmentInfo, EnvironmentState, Integration, ListParams, Listing, Read, Refusal, Result,
        text::{json_line, slug},
    },
    peers::Peers,
    platform::{Dirs, HealthRegistry, blocking},
    providers::Providers,
};

/// File reads that run at once, which bounds their memory.
const MAX_RUNNING_READS: usize = 4;
/// File and screen reads that run or wait.
const READ_LIMITS: QuotaLimits = QuotaLimits { name: "reads", total: 512, per_device: 16, reserved: 2, shared: 64 };
/// Reads of changes that run at once. Each has at most four git processes at a time.
const MAX_RUNNING_CHANGE_READS: usize = 4;
const CHANGE_LIMITS: QuotaLimits =
    QuotaLimits { name: "reads of changes", total: 256, per_device: 16, reserved: 1, shared: 64 };
const SEARCH_LIMITS: QuotaLimits = QuotaLimits { name: "searches", total: 8, per_device: 4, reserved: 0, shared: 6 };
const SUBSCRIBER_LIMITS: QuotaLimits =
    QuotaLimits { name: "subscribers", total: 256, per_device: 16, reserved: 2, shared: 64 };
const LIVE_SUBSCRIBER_LIMITS: QuotaLimits = QuotaLimits { name: "live subscribers", ..SUBSCRIBER_LIMITS };

/// Parses requests for the read methods.
pub static READ_PARSER: LazyLock<RequestParser<Read>> = LazyLock::new(RequestParser::default);

pub struct Api {
    index: IndexReader,
    providers: Arc<Providers>,
    sessions: WatcherSet,
    peers: Peers,
    live_answers: LiveAnswers,
    health: HealthRegistry,
    dirs: Dirs,
    screens: ScreenReader,
    running_reads: Arc<Semaphore>,
    reads: Quota,
    running_change_reads: Semaphore,
    change_reads: Quota,
    searches: Quota,
    subscribers: Quota,
    live_subscribers: Quota,
}

impl Api {
    pub fn new(
        index: IndexReader,
        providers: Arc<Providers>,
        sessions: WatcherSet,
        peers: Peers,
        live_answers: LiveAnswers,
        health: HealthRegistry,
        dirs: Dirs,
    ) -> Arc<Self> {
        Arc::new(Self {
            index,
            providers,
            sessions,
            peers,
            live_answers,
            health,
            dirs,
            screens: ScreenReader::default(),
            running_reads: Arc::new(Semaphore::new(MAX_RUNNING_READS)),
            reads: Quota::new(READ_LIMITS),
            running_change_reads: Semaphore::new(MAX_RUNNING_CHANGE_READS),
            change_reads: Quota::new(CHANGE_LIMITS),
            searches: Quota::new(SEARCH_LIMITS),
            subscribers: Quota::new(SUBSCRIBER_LIMITS),
            live_subscribers: Quota::new(LIVE_SUBSCRIBER_LIMITS),
        })
    }

    /// Does now what would otherwise slow the first call.
    pub fn warm_up() {
        LazyLock::force(&READ_PARSER);
    }

    /// The number of the newest event. The rows do not change unless this number does.
    pub fn seq(&self) -> u64 {
        self.index.view().listing.seq
    }

    /// Whether a managed agent of any environment has exactly this path.
    pub fn has_managed_path(&self, path: &str) -> bool {
        self.index.view().listing.conversations.iter().any(|row| row.managed && *row.path == *path)
    }

    fn is_visible(&self, caller: Caller, state: &EnvironmentState, wanted: Option<&str>) -> bool {
        let is_allowed =
            caller.sees_every_peer() || state.peer.as_deref().is_none_or(|name| self.peers.is_shared(name));
        is_allowed && wanted.is_none_or(|wanted| state.matches_name(wanted))
    }

    pub async fn list(&self, caller: Caller, params: &ListParams) -> Result<Listing> {
        let everything = self.index.listing().await;
        let visible =
            |wanted| everything.environments.iter().filter(move |state| self.is_visible(caller, state, wanted));
        let environments: Vec<_> = visible(params.environment.as_deref()).cloned().collect();
        if environments.is_empty() {
            let names: Vec<_> = visible(None).map(EnvironmentState::name).collect();
            let message = format!("no environment has that name or id; there are: {}", names.join(", "));
            return Err(Code::NotFound.because("unknown_environment", message).with("candidates", names));
        }
        let is_in_session = |row: &Conversation, wanted: &String| {
            // An ended row has only its path, in which the session's name is a slug.
            let was_in_it = row.locations.is_empty() && row.path.session_slug() == Some(&slug(wanted));
            was_in_it || row.locations.iter().any(|location| location.herdr_session == *wanted)
        };
        let is_wanted = |row: &&Arc<Conversation>| {
            let has_status = match params.status {
                Some(status) => status == row.status,
                None => params.all == Some(true) || !row.is_ended(),
            };
            has_status
                && params.provider.as_ref().is_none_or(|provider| *provider == row.provider)
                && params.herdr_session.as_ref().is_none_or(|session| is_in_session(row, session))
                && environments.iter().any(|state| state.environment.id == row.environment_id)
        };
        let mut listing = Listing {
            conversations: everything.conversations.iter().filter(is_wanted).cloned().collect(),
            environments,
            seq: everything.seq,
        };
        if params.after.is_some() || params.limit.is_some() {
            listing.conversations.retain(|row| Some(row.id) > params.after);
            listing.conversations.sort_by_key(|row| row.id);
            listing.conversations.truncate(params.limit.map_or(usize::MAX, |limit| limit as usize));
        } else {
            listing.sort();
        }
        Ok(listing)
    }

    /// The row, and the name of the peer that it comes from.
    async fn find(&self, caller: Caller, target: &str) -> Result<(Arc<Conversation>, Option<String>)> {
        self.find_for(LookupPurpose::Read, caller, target).await
    }

    async fn find_for(
        &self,
        purpose: LookupPurpose,
        caller: Caller,
        target: &str,
    ) -> Result<(Arc<Conversation>, Option<String>)> {
        let everything = self.index.listing().await;
        let mut rows = Vec::new();
        for state in everything.environments.iter().filter(|state| self.is_visible(caller, state, None)) {
            let its_own = everything.conversations.iter().filter(|row| row.environment_id == state.environment.id);
            rows.extend(its_own.map(|row| (row, state)));
        }
        let (row, state) = target::resolve(target, &rows, purpose)?;
        Ok((row.clone(), state.peer.clone()))
    }

    /// The one conversation of this environment that a target can mean.
    pub async fn find_to_act(&self, target: &str) -> Result<Arc<Conversation>> {
        let (row, peer) = self.find_for(LookupPurpose::Act, Caller::LOCAL_USER, target).await?;
        if peer.is_some() {
            let refusal = Refusal::other_environment();
            return Err(Code::StateConflict.because(refusal.reason, refusal.explanation));
        }
        Ok(row)
    }

    async fn environment(&self, caller: Caller) -> Result<EnvironmentInfo> {
        let _permit = self.reads.acquire(caller)?;
        let mut integrations = self.read_files(|providers| Ok(providers.integrations())).await?;
        let listing = self.index.listing().await;
        let own = listing.environments.first().cloned().unwrap_or_default();
        for row in
            listing.conversations.iter().filter(|row| row.environment_id == own.environment.id && !row.is_ended())
        {
            if !integrations.iter().any(|known| known.provider == row.provider) {
                integrations.push(Integration { provider: row.provider.clone(), ..Integration::default() });
            }
        }
        Ok(EnvironmentInfo {
            environment: own.environment,
            herdr_sessions: own.herdr_sessions,
            integrations,
            problems: self.health.list(),
        })
    }

    /// Runs a blocking read. The closure holds the permit, since the read continues even if the caller disconnects.
    async fn read_files<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Providers) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.running_reads.clone().acquire_owned().await;
        let providers = self.providers.clone();
        blocking(move || {
            let _permit = permit;
            read(&providers)
        })
        .await?
    }
}

/// Reads any bytes as a request, and as the Markdown of an answer.
pub fn fuzz(bytes: &[u8]) {
    let line = String::from_utf8_lossy(bytes);
    let (id, call) = READ_PARSER.parse_line(&line);
    let error = call.err();
    assert!(!json_line(&(id, error, crate::model::markdown_tree::parse(&line))).contains(['\n', '\u{2028}']));
}
