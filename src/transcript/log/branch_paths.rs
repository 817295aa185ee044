//! A cache of the live branch's path through each log that has branches.
//!
//! Only the newest end says which branch is live. Without this cache, each forward page would walk from there again.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
};

use crate::platform::locked;

/// How many logs can be paged forwards at once at no extra cost.
const MAX_CACHED_PATHS: usize = 8;

/// The result of a walk from the live record at offset `tip` back to offset `floor`. It is valid while `tip` is live.
pub struct BranchPath {
    pub identity: u64,
    pub tip: u64,
    pub tip_checksum: String,
    pub floor: u64,
    /// The walk's serialized state on reaching some of the lines, by their start offsets.
    pub checkpoints: BTreeMap<u64, String>,
}

/// The most recently used path comes first.
#[derive(Clone, Default)]
pub struct BranchPathCache(Arc<Mutex<VecDeque<BranchPath>>>);

impl BranchPathCache {
    pub fn take(&self, identity: u64) -> Option<BranchPath> {
        let mut paths = locked(&self.0);
        let at = paths.iter().position(|path| path.identity == identity)?;
        paths.remove(at)
    }

    pub fn insert(&self, path: BranchPath) {
        let mut paths = locked(&self.0);
        paths.push_front(path);
        paths.truncate(MAX_CACHED_PATHS);
    }
}
