//! The method table, free of any transport. Every method only reads.

mod markdown;
mod request;
mod schema;
mod search;
mod subscription;
mod target;
mod views;

use std::sync::Arc;

pub use request::{MAX_REQUEST_BYTES, parse_request};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
pub use subscription::Subscription;
use tokio::sync::Semaphore;

use crate::{
    herdr::{Screens, Sessions},
    index::Reader,
    model::{
        Code, Conversation, EnvironmentInfo, EnvironmentState, Error, Found, GetParams, Integration, ListParams,
        Listing, Method, Result, text::json_line,
    },
    peers::Peers,
    platform::Troubles,
    providers::Providers,
};

/// File reads that run at once, which bounds their memory.
const RUNNING_READS: usize = 4;
/// File and screen reads that run or wait.
const MAX_READS: usize = 512;
const MAX_SEARCHES: usize = 4;

/// How much a caller may see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// The local socket and our token: every peer.
    Owner,
    /// t3code's credentials and the folder: only peers with `share = true`, since a pairing is for one environment.
    Shared,
}

pub enum Answer {
    /// One line of JSON.
    Result(String),
    Stream(Box<Subscription>),
}

pub struct Api {
    index: Reader,
    providers: Arc<Providers>,
    sessions: Sessions,
    peers: Peers,
    troubles: Troubles,
    screens: Screens,
    running_reads: Arc<Semaphore>,
    reads: Semaphore,
    searches: Arc<Semaphore>,
}

impl Api {
    pub fn new(
        index: Reader,
        providers: Arc<Providers>,
        sessions: Sessions,
        peers: Peers,
        troubles: Troubles,
    ) -> Arc<Self> {
        Arc::new(Self {
            index,
            providers,
            sessions,
            peers,
            troubles,
            screens: Screens::default(),
            running_reads: Arc::new(Semaphore::new(RUNNING_READS)),
            reads: Semaphore::new(MAX_READS),
            searches: Arc::new(Semaphore::new(MAX_SEARCHES)),
        })
    }

    pub async fn call(self: &Arc<Self>, scope: Scope, method: Method, params: Value) -> Result<Answer> {
        fn answer(result: impl Serialize) -> Result<Answer> {
            Ok(Answer::Result(json_line(&result)))
        }
        fn typed<T: DeserializeOwned>(params: Value) -> Result<T> {
            serde_json::from_value(params)
                .map_err(|error| Code::InvalidRequest.because("invalid_params", error.to_string()))
        }
        schema::check(method, &params)?;
        self.index.note_request();
        match method {
            Method::Environment => answer(self.environment().await?),
            Method::List => answer(self.list(scope, &typed(params)?).await?),
            Method::Get => {
                answer(Found { conversation: self.find(scope, &typed::<GetParams>(params)?.target).await?.0 })
            }
            Method::Terminal => answer(self.terminal(scope, typed(params)?).await?),
            Method::Transcript => answer(self.transcript(scope, typed(params)?).await?),
            Method::Search => answer(self.search(scope, typed(params)?).await?),
            Method::Subscribe => {
                Ok(Answer::Stream(Box::new(Subscription::start(self.clone(), scope, typed(params)?).await?)))
            }
        }
    }

    /// Does now what would otherwise slow each method's first call.
    pub fn warm_up() {
        Method::ALL.into_iter().for_each(|method| _ = schema::validator(method));
    }

    /// The number of the newest event: while it stays the same, so do the rows.
    pub fn seq(&self) -> u64 {
        self.index.view().listing.seq
    }

    fn shows(&self, scope: Scope, state: &EnvironmentState, wanted: Option<&str>) -> bool {
        let is_allowed = scope == Scope::Owner || state.peer.as_deref().is_none_or(|name| self.peers.is_shared(name));
        is_allowed && wanted.is_none_or(|wanted| state.answers_to(wanted))
    }

    pub async fn list(&self, scope: Scope, params: &ListParams) -> Result<Listing> {
        let everything = self.index.listing().await;
        let visible = |wanted| everything.environments.iter().filter(move |state| self.shows(scope, state, wanted));
        let environments: Vec<_> = visible(params.environment.as_deref()).cloned().collect();
        if environments.is_empty() {
            let names: Vec<_> = visible(None).map(EnvironmentState::name).collect();
            let message = format!("no environment has that name or id; there are: {}", names.join(", "));
            return Err(Code::NotFound.because("unknown_environment", message).with("candidates", names));
        }
        let is_in_session = |row: &Conversation, wanted: &String| {
            row.herdr_session() == wanted || row.locations.iter().any(|location| location.herdr_session == *wanted)
        };
        let is_wanted = |row: &&Arc<Conversation>| {
            params.status.map_or(params.all == Some(true) || !row.is_ended(), |status| status == row.status)
                && params.provider.as_ref().is_none_or(|provider| *provider == row.provider)
                && params.herdr_session.as_ref().is_none_or(|session| is_in_session(row, session))
                && environments.iter().any(|state| state.environment.id == row.environment_id)
        };
        let mut listing = Listing {
            conversations: everything.conversations.iter().filter(is_wanted).cloned().collect(),
            environments,
            seq: everything.seq,
        };
        listing.sort();
        Ok(listing)
    }

    /// The row, and the name of the peer that it comes from.
    async fn find(&self, scope: Scope, target: &str) -> Result<(Arc<Conversation>, Option<String>)> {
        let everything = self.index.listing().await;
        let visible: Vec<_> = everything.environments.iter().filter(|state| self.shows(scope, state, None)).collect();
        let environment =
            |row: &Conversation| visible.iter().copied().find(|state| state.environment.id == row.environment_id);
        let (row, state) = target::resolve(target, || {
            everything.conversations.iter().filter_map(|row| Some((row, environment(row)?)))
        })?;
        Ok((row.clone(), state.peer.clone()))
    }

    async fn environment(&self) -> Result<EnvironmentInfo> {
        let mut integrations = self.read_files(|providers| Ok(providers.integrations())).await?;
        let listing = self.index.listing().await;
        let own = listing.environments.first().cloned().unwrap_or_default();
        for row in
            listing.conversations.iter().filter(|row| row.environment_id == own.environment.id && !row.is_ended())
        {
            if !integrations.iter().any(|known| known.provider == row.provider) {
                integrations.push(Integration {
                    provider: row.provider.clone(),
                    herdr_integration: None,
                    reader: false,
                    home: None,
                    home_exists: false,
                });
            }
        }
        Ok(EnvironmentInfo {
            environment: own.environment,
            herdr_sessions: own.herdr_sessions,
            integrations,
            problems: self.troubles.list(),
        })
    }

    /// Runs a blocking read. Its permit goes with it, since it runs on even if the caller hangs up.
    async fn read_files<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Providers) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _place = self.reads.try_acquire().map_err(|_| Error::busy("reads", MAX_READS))?;
        let (permit, providers) = (self.running_reads.clone().acquire_owned().await, self.providers.clone());
        blocking(move || (read(&providers), permit).0).await?
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Code::ServerError.because("internal", format!("a read failed: {error}")))
}

/// Reads any bytes as a request, and as the Markdown of an answer.
pub fn fuzz(bytes: &[u8]) {
    let line = String::from_utf8_lossy(bytes);
    let (id, call) = parse_request(&line);
    let error = call.and_then(|(method, params)| schema::check(method, &params)).err();
    assert!(!json_line(&(id, error, markdown::parse(&line))).contains(['\n', '\u{2028}']));
}
