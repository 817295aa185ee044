//! What a conversation's transcript says about its changes: which files it edited, and when it began.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::Api;
use crate::{
    model::{Conversation, ConversationKey, MAX_PAGE_ENTRIES, Problem, Time},
    providers::{PageRequest, Providers},
    transcript::{cursor::START_CURSOR, edited_paths::edited_paths},
    vcs::resolve_links,
};

const TIME_LIMIT: Duration = Duration::from_secs(1);
/// The first few entries may be notices that have no time.
const FIRST_ENTRIES: usize = 10;

#[derive(Default)]
pub struct OwnEdits {
    /// Absolute, with no link in them.
    pub paths: HashSet<PathBuf>,
    pub gap: Option<Problem>,
}

impl Api {
    pub(super) async fn own_edits(&self, row: &Conversation) -> OwnEdits {
        let folder = PathBuf::from(row.cwd.clone().unwrap_or_default());
        let Some(key) = row.key() else { return unknown() };
        let read = self.read_files(move |providers| Ok(read_edits(providers, &key, &folder))).await;
        read.unwrap_or_else(|_| unknown())
    }

    pub(super) async fn began_at(&self, row: &Conversation) -> Option<Time> {
        let key = row.key()?;
        let request = PageRequest { limit: FIRST_ENTRIES, before: None, after: Some(START_CURSOR.to_owned()) };
        let page = self.read_files(move |providers| providers.page(&key, &request)).await.ok()?;
        page.entries.iter().find_map(|entry| entry.at)
    }
}

fn unknown() -> OwnEdits {
    let gap = Problem::new("edits_unknown", "there is no transcript to tell which files this conversation edited");
    OwnEdits { paths: HashSet::new(), gap: Some(gap) }
}

/// Reads from the newest entry back, for as long as there is time.
fn read_edits(providers: &Providers, key: &ConversationKey, folder: &Path) -> OwnEdits {
    let deadline = Instant::now() + TIME_LIMIT;
    let mut named = HashSet::new();
    let mut request = PageRequest { limit: MAX_PAGE_ENTRIES as usize, before: None, after: None };
    let is_complete = loop {
        let page = match providers.page(key, &request) {
            Ok(page) => page,
            Err(_) if request.before.is_none() => return unknown(),
            Err(_) => break false,
        };
        named.extend(edited_paths(&page));
        request.before = page.before;
        if request.before.is_none() || Instant::now() > deadline {
            break request.before.is_none();
        }
    };
    let message = "the older part of the transcript was not read, so the files that it edited are not marked";
    let gap = (!is_complete).then(|| Problem::new("edits_incomplete", message));
    OwnEdits { paths: named.iter().filter_map(|path| resolve_links(&folder.join(path))).collect(), gap }
}
