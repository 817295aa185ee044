//! Entry points for a fuzzer. Each panics if a reader breaks a promise.

#![allow(clippy::expect_used, reason = "a panic is how a fuzz target reports")]

use std::{collections::BTreeMap, fs, path::Path};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use super::registry::readers;
use crate::{
    model::{Code, ConversationKey, Entry, EnvironmentKind, Result},
    platform::Vars,
    providers::Providers,
    transcript::{cursor::START_CURSOR, page::PageRequest, record::utf8_lossy},
};

pub(super) const ID: &str = "s1";
/// Where each agent that keeps a log has the session [`ID`], below the user's home.
pub(super) const LOGS: [(&str, &str); 4] = [
    ("copilot", ".copilot/session-state/s1/events.jsonl"),
    ("claude", ".claude/projects/-demo/s1.jsonl"),
    ("codex", ".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-s1.jsonl"),
    ("pi", ".pi/agent/sessions/--demo--/2026-01-02T03-04-05-000Z_s1.jsonl"),
];

/// Every log reader finds a prompt here, and passes over the other agents' lines.
const TRANSCRIPT: &str = r#"{"type":"user.message","id":"a","data":{"content":"one"}}
{"type":"user","uuid":"b","parentUuid":null,"message":{"content":"two"}}
{"type":"event_msg","payload":{"type":"user_message","message":"three"}}
{"type":"message","id":"d","parentId":null,"message":{"role":"user","content":"four"}}
"#;

/// Reads the bytes as each agent's log: the pages must agree, whatever their size and direction.
pub fn transcript(bytes: &[u8]) {
    with_logs(bytes, |providers, key| {
        let Ok(whole) = backwards(providers, key, 1000) else { return };
        assert_eq!(backwards(providers, key, 1).expect("older pages"), whole, "{key:?}");
        assert_eq!(forwards(providers, key, 2).expect("newer pages"), whole, "{key:?}");
    });
}

/// Uses the bytes as a cursor, and as the contents of one: it must be refused or give part of the transcript.
pub fn cursor(bytes: &[u8]) {
    with_logs(TRANSCRIPT.as_bytes(), |providers, key| {
        let whole = backwards(providers, key, 1000).expect("the fixed transcript");
        for cursor in [utf8_lossy(bytes).into_owned(), URL_SAFE_NO_PAD.encode(bytes)] {
            for (before, after) in [(Some(cursor.clone()), None), (None, Some(cursor))] {
                match providers.page(key, &PageRequest { limit: 10, before, after }) {
                    Ok(page) => assert!(page.entries.iter().all(|entry| whole.contains(entry)), "{page:?}"),
                    Err(error) => assert!(matches!(error.code, Code::InvalidRequest | Code::CursorExpired), "{error}"),
                }
            }
        }
    });
}

fn with_logs(bytes: &[u8], check: impl Fn(&Providers, &ConversationKey)) {
    let home = tempfile::tempdir().expect("a scratch directory");
    let providers =
        Providers::new(readers(), &Vars::default(), home.path(), EnvironmentKind::Linux, &BTreeMap::new(), home.path());
    for (provider, path) in LOGS {
        write(&home.path().join(path), bytes);
        check(&providers, &ConversationKey::new(provider, ID));
    }
}

pub(super) fn write(path: &Path, bytes: &[u8]) {
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, bytes)).expect("a scratch file");
}

/// Every entry, read from the newest page back.
pub(super) fn backwards(providers: &Providers, key: &ConversationKey, limit: usize) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut before = None;
    loop {
        let page = providers.page(key, &PageRequest { limit, before, after: None })?;
        assert!(page.entries.len() <= limit);
        entries.splice(..0, page.entries);
        before = page.before;
        if before.is_none() {
            return Ok(entries);
        }
    }
}

/// Every entry, read from the origin on.
pub(super) fn forwards(providers: &Providers, key: &ConversationKey, limit: usize) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut after = START_CURSOR.to_owned();
    loop {
        let page = providers.page(key, &PageRequest { limit, before: None, after: Some(after) })?;
        assert!(page.entries.len() <= limit);
        if page.entries.is_empty() {
            return Ok(entries);
        }
        entries.extend(page.entries);
        after = page.after;
    }
}
