//! The names of Codex's threads. `session_index.jsonl` gains a line for each naming, and the last one counts.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{
    platform::files::{self, FileStamp},
    providers::home::Home,
    transcript::record::JsonRecord,
};

/// This is enough for about a hundred thousand lines.
const MAX_INDEX_BYTES: u64 = 16 << 20;

/// The index as it was last read.
type NameIndex = (Option<FileStamp>, BTreeMap<String, String>);

#[derive(Default)]
pub struct ThreadNames(Mutex<NameIndex>);

impl ThreadNames {
    pub fn name_of(&self, home: &Home, id: &str) -> Option<String> {
        self.refreshed_index(home)?.1.get(id).cloned()
    }

    /// The id and name of each thread whose name is wanted.
    pub fn matching(&self, home: &Home, is_wanted: impl Fn(&str) -> bool) -> Vec<(String, String)> {
        let Some(index) = self.refreshed_index(home) else { return Vec::new() };
        index.1.iter().filter(|(_, name)| is_wanted(name)).map(|(id, name)| (id.clone(), name.clone())).collect()
    }

    fn refreshed_index(&self, home: &Home) -> Option<MutexGuard<'_, NameIndex>> {
        let path = home.resolve_file(&home.join("session_index.jsonl")).ok()?;
        let stamp = Some(FileStamp::of(&files::open_regular(&path).ok()?).ok()?);
        let mut index = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if index.0 != stamp {
            let text = read_index(&path).unwrap_or_default();
            let records = text.lines().filter_map(JsonRecord::parse);
            *index = (
                stamp,
                records.filter_map(|line| line.first_text(&["id"]).zip(line.first_text(&["thread_name"]))).collect(),
            );
        }
        Some(index)
    }
}

/// An invalid byte is replaced, so that it spoils only its own line.
fn read_index(path: &Path) -> Option<String> {
    let bytes = files::read_bytes(path, MAX_INDEX_BYTES).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
