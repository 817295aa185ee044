//! The readers of this environment, and the reads that the API makes through them.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::{Arc, PoisonError, RwLock},
    time::Instant,
};

use tracing::debug;

use super::{
    home::{Home, modified_at},
    location_cache::{FoundTranscript, LocationCache},
    provider::{Provider, RunningAgent, is_valid_id},
    setup::{ProviderPaths, ReaderSetup},
};
use crate::{
    model::{
        ApprovalMode, Conversation, ConversationKey, EnvironmentKind, Error, Integration, Reason, Result,
        TranscriptPage,
    },
    platform::Vars,
    transcript::{
        history::{History, HistoryError},
        log::Unpacker,
        page::{self, PageRequest},
        search::{self, SearchHit, SearchQuery, StopReason},
    },
};

pub type NewReader = fn(&ReaderSetup) -> Box<dyn Provider>;

/// How many homes and stores that only panes have named are read, for all agents together.
const MAX_LEARNT_PLACES: usize = 64;

/// One agent's reader for one home.
#[derive(Clone)]
struct Reader {
    name: &'static str,
    provider: Arc<dyn Provider>,
    store: Option<PathBuf>,
}

/// Every reader of this environment. All methods block.
pub struct Providers {
    constructors: Vec<(&'static str, NewReader)>,
    vars: Vars,
    user_home: PathBuf,
    kind: EnvironmentKind,
    unpacker: Unpacker,
    /// Each agent's usual home comes before its others.
    readers: RwLock<Vec<Reader>>,
    max_readers: usize,
    located: LocationCache,
}

impl Providers {
    /// Compressed transcripts are unpacked into nameless files in `scratch`.
    pub fn new(
        constructors: Vec<(&'static str, NewReader)>,
        vars: &Vars,
        user_home: &Path,
        kind: EnvironmentKind,
        places: &BTreeMap<String, ProviderPaths>,
        scratch: &Path,
    ) -> Self {
        let providers = Self {
            vars: vars.clone(),
            user_home: user_home.to_owned(),
            kind,
            unpacker: Unpacker::new(scratch),
            readers: RwLock::default(),
            max_readers: constructors.len()
                + places.values().map(|places| places.homes.len()).sum::<usize>()
                + MAX_LEARNT_PLACES,
            located: LocationCache::default(),
            constructors,
        };
        for (name, _) in &providers.constructors {
            let usual = places.get(*name).cloned().unwrap_or_default();
            providers.add(name, vars, usual.clone());
            for home in usual.homes {
                providers.add(name, vars, ProviderPaths { home: Some(home), ..ProviderPaths::default() });
            }
        }
        providers
    }

    fn add(&self, name: &str, vars: &Vars, places: ProviderPaths) {
        let Some((name, construct)) = self.constructors.iter().find(|(known, _)| *known == name) else { return };
        let store = places.store.clone();
        let setup = ReaderSetup {
            vars,
            user_home: &self.user_home,
            paths: places,
            kind: self.kind,
            unpacker: self.unpacker.clone(),
        };
        let provider: Arc<dyn Provider> = construct(&setup).into();
        let home = provider.home().path().to_owned();
        let is_known =
            |known: &Reader| known.name == *name && known.provider.home().path() == home && known.store == store;
        let mut readers = self.readers.write().unwrap_or_else(PoisonError::into_inner);
        if readers.len() < self.max_readers && !readers.iter().any(is_known) {
            debug!(name, ?home, ?store, "reading an agent's home");
            readers.push(Reader { name, provider, store });
        }
    }

    /// Also reads the home that an agent has when `variable` has this value, or if that is empty, none.
    pub(super) fn add_home(&self, name: &str, variable: &str, value: String) {
        // A relative path is relative to where the agent was started, which we must not guess.
        if value.is_empty() || Path::new(&value).is_absolute() || Path::new(&value).starts_with("~") {
            self.add(name, &self.vars.clone().with(variable, value), ProviderPaths::default());
        }
    }

    pub(super) fn add_store(&self, name: &str, store: &Path) {
        self.add(name, &self.vars, ProviderPaths { store: Some(store.to_owned()), ..ProviderPaths::default() });
    }

    pub(super) fn home_at(&self, path: &Path) -> Home {
        Home::new(path.to_owned(), self.kind)
    }

    /// Lists an agent once for each of its homes.
    pub(super) fn all(&self) -> Vec<(&'static str, Arc<dyn Provider>)> {
        let readers = self.readers.read().unwrap_or_else(PoisonError::into_inner);
        readers.iter().map(|reader| (reader.name, reader.provider.clone())).collect()
    }

    fn named(&self, name: &str) -> Vec<Arc<dyn Provider>> {
        let readers = self.readers.read().unwrap_or_else(PoisonError::into_inner);
        readers.iter().filter(|reader| reader.name == name).map(|reader| reader.provider.clone()).collect()
    }

    /// The reader for an agent's usual home.
    pub fn get(&self, name: &str) -> Option<Arc<dyn Provider>> {
        self.named(name).into_iter().next()
    }

    /// Frees what has not been used for a while.
    pub fn tidy(&self, now: Instant) {
        self.unpacker.close_unused(now);
        self.located.evict_unused(now);
    }

    /// The id that a reported path stands for. This opens nothing.
    pub fn id_in_path(&self, provider: &str, path: &str) -> Option<String> {
        let stem = path.rsplit(['/', '\\']).next()?.strip_suffix(".jsonl")?;
        Some(self.get(provider)?.id_in_file_stem(stem).to_owned())
    }

    /// The reader for the home that has this conversation.
    pub fn checked(&self, key: &ConversationKey) -> Result<Arc<dyn Provider>, Reason> {
        match &self.named(&key.provider)[..] {
            [only] if is_valid_id(&key.native_id) => Ok(only.clone()),
            _ => Ok(self.located.get(key).map_or_else(|| self.find(key), Ok)?.provider),
        }
    }

    /// A new reader for the home that has this conversation, and its transcript. Nothing remembered is relied on.
    pub fn fresh_reader(&self, key: &ConversationKey) -> Result<(Box<dyn Provider>, PathBuf), Reason> {
        let FoundTranscript { provider, path } = self.find(key)?;
        let named = self.constructors.iter().find(|(name, _)| *name == key.provider);
        let (_, construct) = named.ok_or(Reason::UnsupportedProvider)?;
        let setup = ReaderSetup {
            vars: &self.vars,
            user_home: &self.user_home,
            paths: ProviderPaths { home: Some(provider.home().path().to_owned()), ..ProviderPaths::default() },
            kind: self.kind,
            unpacker: self.unpacker.clone(),
        };
        Ok((construct(&setup), path?))
    }

    /// The conversation's transcript, without a search if the last one still holds.
    pub fn locate(&self, key: &ConversationKey) -> Result<PathBuf, Reason> {
        self.located.get(key).map_or_else(|| self.find(key), Ok)?.path
    }

    fn find(&self, key: &ConversationKey) -> Result<FoundTranscript, Reason> {
        let providers = self.named(&key.provider);
        let id = key.native_id.as_str();
        if !providers.is_empty() && !is_valid_id(id) {
            return Err(Reason::InvalidNativeId);
        }
        let began = Instant::now();
        let mut homes: Vec<FoundTranscript> =
            providers.into_iter().map(|provider| FoundTranscript { path: provider.locate(id), provider }).collect();
        if homes.len() > 1 {
            // Before its first prompt a conversation has a holder but no transcript. A copied one is in two homes.
            homes.sort_by_cached_key(|FoundTranscript { provider, path }| {
                let is_held = provider.holders(&[id]).iter().any(|(held, _)| held == id);
                let written = path.as_deref().ok().filter(|_| provider.check_exists(id).is_ok()).and_then(modified_at);
                Reverse((written.is_some(), is_held, written))
            });
        }
        let found = homes.into_iter().next().ok_or(Reason::UnsupportedProvider)?;
        self.located.insert(key, &found, began.elapsed());
        Ok(found)
    }

    pub fn open(&self, key: &ConversationKey, deadline: Option<Instant>) -> Result<Box<dyn History>, HistoryError> {
        let found = self.find(key).map_err(Error::no_transcript)?;
        let path = found.path.map_err(Error::no_transcript)?;
        Ok(found.provider.open_until(&key.native_id, &path, deadline)?)
    }

    pub fn page(&self, key: &ConversationKey, request: &PageRequest) -> Result<TranscriptPage> {
        let read = || page::read(self.open(key, None)?.as_mut(), request);
        match read() {
            Err(HistoryError::Read(cause)) => {
                debug!(?key, %cause, "reading a page again");
                Ok(read()?)
            }
            outcome => Ok(outcome?),
        }
    }

    /// The newest messages that match, and why the search stopped before the start, if it did.
    pub fn search(
        &self,
        key: &ConversationKey,
        query: &SearchQuery,
        limit: usize,
        deadline: Instant,
    ) -> Result<(Vec<SearchHit>, Option<StopReason>)> {
        match self.open(key, Some(deadline)) {
            Err(HistoryError::Read(cause)) if cause.kind() == io::ErrorKind::TimedOut => {
                Ok((Vec::new(), Some(StopReason::TimeLimit)))
            }
            history => Ok(search::run(history?.as_mut(), query, limit, deadline).map_err(HistoryError::Read)?),
        }
    }

    /// The mode that a conversation's agent is in now, if that can be told.
    pub fn approval_mode(&self, row: &Conversation, agent: &RunningAgent) -> io::Result<Option<ApprovalMode>> {
        // A remembered search may be seconds old, which is too old to decide what an agent may do.
        let Some(FoundTranscript { provider, path }) = row.key().and_then(|key| self.find(&key).ok()) else {
            return self.get(&row.provider).map_or(Ok(None), |provider| provider.approval_mode(None, agent));
        };
        match path {
            Ok(path) => provider.approval_mode(Some(&path), agent),
            Err(Reason::Unreadable) => Err(io::Error::other("its transcript cannot be read")),
            Err(_) => provider.approval_mode(None, agent),
        }
    }

    pub fn integrations(&self) -> Vec<Integration> {
        let describe = |name: &str, provider: Arc<dyn Provider>| {
            let mut integration = Integration {
                provider: name.to_owned(),
                herdr_integration: Some(provider.herdr_integration_path().is_file()),
                reader: true,
                home: Some(provider.home().path().to_string_lossy().into_owned()),
                home_exists: provider.home().path().is_dir(),
                ..Integration::default()
            };
            provider.diagnose(&mut integration);
            integration
        };
        self.constructors.iter().filter_map(|(name, _)| Some(describe(name, self.get(name)?))).collect()
    }
}
