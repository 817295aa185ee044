//! A scratch home to read from, and each agent's records in their smallest form.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

pub(super) use serde_json::{Value, json};
use tempfile::TempDir;

pub(super) use crate::{
    agents::{
        fuzz::{self, ID, write},
        readers,
    },
    model::{
        Code, ConversationKey, Entry, EntryKind, EnvironmentKind, GapKind, Outcome, Reason, RequestKind, Result,
        Status, TranscriptPage, TurnOutcome, WaitKind, WaitingFor,
    },
    observation::{Activity, FileFacts, PaneHomeHint, WatchList},
    platform::{Vars, process},
    providers::{PageRequest, ProviderPaths, Providers, SearchQuery, StopReason, scanner::FileScanner},
    transcript::{cursor::START_CURSOR, search::SearchHit},
};

pub const LOG_AGENTS: [&str; 4] = ["copilot", "claude", "codex", "pi"];
pub const TREE_AGENTS: [&str; 2] = ["claude", "pi"];

/// One conversation in a scratch user's home.
pub struct TestSession {
    pub key: ConversationKey,
    pub providers: Arc<Providers>,
    pub user_home: TempDir,
    _scratch: TempDir,
}

impl TestSession {
    pub fn without_files(agent: &str) -> Self {
        let user_home = TempDir::new().unwrap();
        let scratch = TempDir::new().unwrap();
        let providers = Providers::new(
            readers(),
            &Vars::default(),
            user_home.path(),
            EnvironmentKind::Linux,
            &BTreeMap::new(),
            scratch.path(),
        );
        Self { key: ConversationKey::new(agent, ID), providers: providers.into(), user_home, _scratch: scratch }
    }

    pub fn with_log(agent: &str, bytes: impl AsRef<[u8]>) -> Self {
        let session = Self::without_files(agent);
        write(&session.path(), bytes.as_ref());
        session
    }

    /// A copy of a recording, named as `agent/scenario`.
    pub fn recorded(name: &str) -> Self {
        let about = read_json(&fixtures().join(name).join("session.json"));
        let mut session = Self::without_files(about["provider"].as_str().unwrap());
        session.key.native_id = about["native_session_id"].as_str().unwrap().into();
        let source = fixtures().join(name).join("home");
        for path in paths_under(&source).into_iter().filter(|path| path.is_file()) {
            write(&session.home().join(path.strip_prefix(&source).unwrap()), &fs::read(&path).unwrap());
        }
        session
    }

    fn provider(&self) -> Arc<dyn crate::providers::provider::Provider> {
        self.providers.get(&self.key.provider).unwrap()
    }

    pub fn home(&self) -> PathBuf {
        self.provider().home().path().to_owned()
    }

    /// Where the transcript is, or would be.
    pub fn path(&self) -> PathBuf {
        self.provider().locate(&self.key.native_id).unwrap_or_else(|_| {
            self.user_home.path().join(fuzz::LOGS.iter().find(|(agent, _)| *agent == self.key.provider).unwrap().1)
        })
    }

    pub fn append(&self, bytes: impl AsRef<[u8]>) {
        fs::File::options().append(true).open(self.path()).unwrap().write_all(bytes.as_ref()).unwrap();
    }

    /// Cuts the log after the first line that has `marker`, and returns the lines that it removed.
    pub fn cut_after(&self, marker: &str) -> String {
        let mut log = fs::read_to_string(self.path()).unwrap();
        let start = log.find(marker).unwrap();
        let rest = log.split_off(start + log[start..].find('\n').unwrap() + 1);
        fs::write(self.path(), log).unwrap();
        rest
    }

    pub fn newest(&self, limit: usize) -> Result<TranscriptPage> {
        self.providers.page(&self.key, &PageRequest { limit, ..PageRequest::default() })
    }

    pub fn before(&self, cursor: &str, limit: usize) -> Result<TranscriptPage> {
        self.providers.page(&self.key, &PageRequest { limit, before: Some(cursor.to_owned()), after: None })
    }

    pub fn after(&self, cursor: &str, limit: usize) -> Result<TranscriptPage> {
        self.providers.page(&self.key, &PageRequest { limit, before: None, after: Some(cursor.to_owned()) })
    }

    #[track_caller]
    pub fn whole_page(&self) -> TranscriptPage {
        self.newest(1000).unwrap()
    }

    #[track_caller]
    pub fn messages(&self) -> Vec<String> {
        texts(&self.whole_page(), EntryKind::Message)
    }

    /// Why there is no transcript.
    #[track_caller]
    pub fn refusal(&self) -> String {
        self.newest(10).unwrap_err().reason().unwrap().to_owned()
    }

    pub fn search(&self, words: &str, limit: usize) -> (Vec<SearchHit>, Option<StopReason>) {
        let deadline = Instant::now() + Duration::from_secs(3600);
        self.providers.search(&self.key, &SearchQuery::new(words).unwrap(), limit, deadline).unwrap()
    }

    pub fn scanner(&self) -> FileScanner {
        FileScanner::new(self.providers.clone())
    }

    pub fn questions(&self) -> WatchList {
        WatchList { open: [self.key.clone()].into(), ..WatchList::default() }
    }

    pub fn facts_from(&self, scanner: &mut FileScanner) -> FileFacts {
        scanner.scan(&self.questions()).facts.remove(&self.key).unwrap()
    }

    pub fn facts(&self) -> FileFacts {
        self.facts_from(&mut self.scanner())
    }

    /// Removes a recording's lock or pid file, since any process here may have its pid. Returns what it held.
    pub fn remove_holder_files(&self) -> Option<Value> {
        let is_claim = |path: &PathBuf| {
            let name = path.file_name().unwrap().to_string_lossy();
            (name.starts_with("inuse.") && name.ends_with(".lock"))
                || (name.ends_with(".json") && path.parent().unwrap().ends_with("sessions"))
        };
        let claims: Vec<_> = paths_under(&self.home()).into_iter().filter(is_claim).collect();
        let held = claims.first().map(|path| read_json(path));
        for path in &claims {
            fs::remove_file(path).unwrap();
        }
        held
    }

    /// Writes the lock or pid file with which `pid` would hold this conversation. `fields` are Claude's.
    pub fn write_holder_file(&self, pid: u32, mut fields: Value) -> PathBuf {
        let path = if self.key.provider == "claude" {
            fields["sessionId"] = json!(self.key.native_id);
            fields["procStart"] = json!(process::find(pid).and_then(|found| Some(found.start_ticks?.to_string())));
            self.home().join(format!("sessions/{pid}.json"))
        } else {
            fields = json!(pid);
            self.home().join(format!("session-state/{}/inuse.{pid}.lock", self.key.native_id))
        };
        write(&path, fields.to_string().as_bytes());
        path
    }

    /// Makes the test's own process the conversation's only holder.
    pub fn held(self) -> Self {
        self.write_holder_file(
            std::process::id(),
            self.remove_holder_files().filter(Value::is_object).unwrap_or(json!({})),
        );
        self
    }

    /// Every path in the user's home, with its bytes and the time of its last change.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, (u64, SystemTime)> {
        let state = |path: &Path| {
            let hash = crate::model::fingerprint(&fs::read(path).unwrap_or_default());
            (hash, path.metadata().unwrap().modified().unwrap())
        };
        paths_under(self.user_home.path()).into_iter().map(|path| (path.clone(), state(&path))).collect()
    }

    /// Uses every way of reading, and checks that no file changed or appeared.
    #[track_caller]
    pub fn assert_reading_changes_nothing(&self) {
        let before = self.snapshot();
        _ = fuzz::backwards(&self.providers, &self.key, 3);
        _ = fuzz::forwards(&self.providers, &self.key, 3);
        let deadline = Instant::now() + Duration::from_secs(3600);
        _ = self.providers.search(&self.key, &SearchQuery::new("the").unwrap(), 5, deadline);
        self.facts();
        self.providers.integrations();
        assert_eq!(self.snapshot(), before, "{:?}", self.key);
    }
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/transcripts")
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn expected(name: &str) -> Value {
    read_json(&fixtures().join(name).join("expected.json"))
}

pub fn paths_under(directory: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path());
    children.flat_map(|path| [paths_under(&path), vec![path]].concat()).collect()
}

/// The names of the recordings that start with one of the prefixes.
pub fn recordings(prefixes: &[&str]) -> Vec<String> {
    let folders = paths_under(&fixtures()).into_iter().filter(|path| path.join("expected.json").is_file());
    let names = folders.map(|path| path.strip_prefix(fixtures()).unwrap().to_string_lossy().replace('\\', "/"));
    names.filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix))).collect()
}

pub fn texts(page: &TranscriptPage, kind: EntryKind) -> Vec<String> {
    page.entries.iter().filter(|entry| entry.kind == kind).map(|entry| entry.text.clone()).collect()
}

pub fn gaps(page: &TranscriptPage) -> Vec<(GapKind, Option<u32>)> {
    page.gaps.iter().map(|gap| (gap.kind, gap.count)).collect()
}

pub fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

pub fn copilot(kind: &str, data: Value) -> Value {
    json!({"type": kind, "data": data, "timestamp": "2026-01-02T03:04:05Z"})
}

pub fn claude(kind: &str, id: &str, parent: Option<&str>, content: Value) -> Value {
    json!({"type": kind, "uuid": id, "parentUuid": parent, "message": {"role": kind, "content": content}})
}

/// The line in which `agent` records a prompt. The agents without branches ignore `parent`.
pub fn prompt(agent: &str, id: usize, parent: Option<usize>, text: &str) -> String {
    let id = format!("r{id}");
    let parent = parent.map(|parent| format!("r{parent}"));
    let mut record = match agent {
        "copilot" => json!({"type": "user.message", "id": id, "data": {"content": text}}),
        "claude" => claude("user", &id, parent.as_deref(), json!(text)),
        "codex" => json!({"type": "event_msg", "payload": {"type": "user_message", "message": text}}),
        _ => json!({"type": "message", "id": id, "parentId": parent, "message": {"role": "user", "content": text}}),
    };
    record["timestamp"] = json!("2026-01-02T03:04:05Z");
    lines([record])
}

/// One line for each text, each the child of the one before.
pub fn prompts<const N: usize>(agent: &str, texts: [&str; N]) -> [String; N] {
    std::array::from_fn(|id| prompt(agent, id, id.checked_sub(1), texts[id]))
}

pub fn numbered_prompts(agent: &str, ids: std::ops::Range<usize>, text: &str) -> String {
    ids.map(|id| prompt(agent, id, id.checked_sub(1), &format!("{id}{text}"))).collect()
}
