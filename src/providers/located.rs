//! Remembering where each transcript was found, since a search can mean listing every session of an agent.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use super::{home::modified, provider::Provider};
use crate::{
    model::{Key, Reason},
    platform::locked,
};

/// A newer file for the same conversation, in another folder, is noticed within this time.
const MAX_AGE: Duration = Duration::from_secs(5);
/// Modification times are coarse, so a folder that changed this recently could change again and keep its time.
const SETTLING_TIME: Duration = Duration::from_secs(2);
/// A slower search that keeps finding nothing is not repeated for `MISS_BACKOFF_FACTOR` times its duration.
const CHEAP_SEARCH: Duration = Duration::from_millis(5);
const MISS_DUTY: u32 = 50;

/// The reader for the home that has a conversation, and its transcript there.
#[derive(Clone)]
pub struct Found {
    pub provider: Arc<dyn Provider>,
    pub path: Result<PathBuf, Reason>,
}

#[derive(Clone)]
struct Memo {
    found: Found,
    /// When the file's folder last changed.
    folder_time: Option<SystemTime>,
    missing_since: Option<Instant>,
    trusted_until: Instant,
}

#[derive(Default)]
pub struct Located(Mutex<BTreeMap<Key, Memo>>);

fn folder_time(path: &Path) -> Option<SystemTime> {
    modified(path.parent()?)
}

impl Located {
    /// The last search's result, unless it has expired or the transcript's folder has changed since.
    pub fn recall(&self, key: &Key) -> Option<Found> {
        let cached = locked(&self.0).get(key).filter(|cached| Instant::now() < cached.trusted_until)?.clone();
        match &cached.found.path {
            Ok(path) if folder_time(path) != cached.folder_time => None,
            _ => Some(cached.found),
        }
    }

    pub fn note(&self, key: &Key, found: &Found, took: Duration) {
        let now = Instant::now();
        let folder_time = found.path.as_deref().ok().and_then(folder_time);
        let mut cache = locked(&self.0);
        let missing_since =
            found.path.is_err().then(|| cache.get(key).and_then(|cached| cached.missing_since).unwrap_or(now));
        let valid_for = match (missing_since, folder_time) {
            (Some(since), _) if took > CHEAP_SEARCH && now - since > SETTLING_TIME => MAX_AGE.min(took * MISS_DUTY),
            (None, Some(changed)) if changed.elapsed().is_ok_and(|age| age > SETTLING_TIME) => MAX_AGE,
            _ => Duration::ZERO,
        };
        let cached = Memo { found: found.clone(), folder_time, missing_since, trusted_until: now + valid_for };
        cache.insert(key.clone(), cached);
    }

    /// Forgets the conversations that nobody has asked about lately.
    pub fn forget_unused(&self, now: Instant) {
        locked(&self.0).retain(|_, cached| now < cached.trusted_until + MAX_AGE);
    }
}
