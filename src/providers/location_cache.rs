//! Remembering where each transcript was found, since a search can mean listing every session of an agent.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use super::{home::modified_at, provider::Provider};
use crate::{
    model::{ConversationKey, Reason},
    platform::locked,
};

/// A newer file for the same conversation, in another folder, is noticed within this time.
const MAX_AGE: Duration = Duration::from_secs(5);
/// Modification times are coarse, so a folder that changed this recently could change again and keep its time.
const SETTLING_TIME: Duration = Duration::from_secs(2);
/// A slower search that keeps finding nothing is not repeated for `MISS_BACKOFF_FACTOR` times its duration.
const CHEAP_SEARCH_TIME: Duration = Duration::from_millis(5);
const MISS_BACKOFF_FACTOR: u32 = 50;

/// The reader for the home that has a conversation, and its transcript there.
#[derive(Clone)]
pub struct FoundTranscript {
    pub provider: Arc<dyn Provider>,
    pub path: Result<PathBuf, Reason>,
}

#[derive(Clone)]
struct CachedLocation {
    found: FoundTranscript,
    /// When the file's folder last changed.
    folder_time: Option<SystemTime>,
    missing_since: Option<Instant>,
    valid_until: Instant,
}

#[derive(Default)]
pub struct LocationCache(Mutex<BTreeMap<ConversationKey, CachedLocation>>);

fn folder_time(path: &Path) -> Option<SystemTime> {
    modified_at(path.parent()?)
}

impl LocationCache {
    /// The last search's result, unless it has expired or the transcript's folder has changed since.
    pub fn get(&self, key: &ConversationKey) -> Option<FoundTranscript> {
        let cached = locked(&self.0).get(key).filter(|cached| Instant::now() < cached.valid_until)?.clone();
        match &cached.found.path {
            Ok(path) if folder_time(path) != cached.folder_time => None,
            _ => Some(cached.found),
        }
    }

    pub fn insert(&self, key: &ConversationKey, found: &FoundTranscript, took: Duration) {
        let now = Instant::now();
        let folder_time = found.path.as_deref().ok().and_then(folder_time);
        let mut cache = locked(&self.0);
        let missing_since =
            found.path.is_err().then(|| cache.get(key).and_then(|cached| cached.missing_since).unwrap_or(now));
        let valid_for = match (missing_since, folder_time) {
            (Some(since), _) if took > CHEAP_SEARCH_TIME && now - since > SETTLING_TIME => {
                MAX_AGE.min(took * MISS_BACKOFF_FACTOR)
            }
            (None, Some(changed)) if changed.elapsed().is_ok_and(|age| age > SETTLING_TIME) => MAX_AGE,
            _ => Duration::ZERO,
        };
        let cached = CachedLocation { found: found.clone(), folder_time, missing_since, valid_until: now + valid_for };
        cache.insert(key.clone(), cached);
    }

    /// Forgets the conversations that nobody has asked about lately.
    pub fn evict_unused(&self, now: Instant) {
        locked(&self.0).retain(|_, cached| now < cached.valid_until + MAX_AGE);
    }
}
