//! An entry point for a fuzzer, which checks the store against arbitrary file contents.

#![allow(clippy::expect_used, reason = "a panic is how a fuzz target reports")]

use std::path::Path;

use super::{cache::StoreCache, database::Database, import_old_files::import, schema, uptime::Uptime};
use crate::{model::Result, platform::HealthRegistry};

/// Loads the bytes as the database and as each imported file. A store that opens must reopen with the same contents.
pub fn files(bytes: &[u8]) {
    let first_line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let files =
        [(schema::FILE, bytes), ("commands.jsonl", bytes), ("audit.jsonl", bytes), ("managed/a.json", first_line)];
    for (name, content) in files {
        let state = tempfile::tempdir().expect("a scratch directory");
        std::fs::create_dir(state.path().join("managed")).expect("a scratch directory");
        std::fs::write(state.path().join(name), content).expect("a scratch file");
        if let Ok(counts) = open_and_count(state.path()) {
            assert_eq!(open_and_count(state.path()).expect("a store that opened before"), counts);
        }
    }
}

fn open_and_count(state_dir: &Path) -> Result<[usize; 4]> {
    let database = Database::open(state_dir)?;
    import(&database, state_dir, Uptime::default(), &HealthRegistry::default())?;
    let agents = database.agents()?;
    let cache = StoreCache::load(&database, &agents)?;
    let shown =
        cache.queue(|_| true).iter().filter_map(|record| Some(record.queue_entry()?.describe(record.id()))).count();
    Ok([agents.len(), shown, cache.queued_runs.len(), database.audit_lines(u32::MAX)?.len()])
}
