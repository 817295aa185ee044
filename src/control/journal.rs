//! The durable record of each act, which is what makes a repeated `command_id` do nothing.

use std::{
    collections::{HashMap, HashSet},
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::audit::AuditLine;
use crate::{
    model::{
        Code, CommandId, Decision, Error, PromptMark, QueuedPrompt, Receipt, ReceiptState, RequestId, Result, Time,
        TurnId,
    },
    platform::{append_log, files::Survive, locked},
};

pub const FILE: &str = "commands.jsonl";
/// How much of a queued prompt its row shows, since every event about the row repeats it.
const SHOWN_BYTES: usize = 4 << 10;
const FORMAT: u64 = 1;
const KEEP_FOR: Duration = Duration::from_secs(24 * 3600);
/// The file is rewritten, without what is outdated, once it has doubled and grown by this much.
const SLACK_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub receipt: Receipt,
    /// Of the method and its parameters.
    pub digest: String,
    /// Who did what, for the audit log's later lines about it.
    pub line: AuditLine,
    pub object: Object,
}

/// What an act is about: enough to settle it from the agent's record.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Object {
    Prompt(Prompt),
    QueuedPrompt(CommandId),
    Turn(TurnId),
    Request { id: RequestId, tool_call_id: Option<String>, decision: Decision },
    Pane,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prompt {
    pub mark: PromptMark,
    /// Only while it is queued.
    pub waiting: Option<Waiting>,
    /// The turn that it began.
    pub turn: Option<TurnId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Waiting {
    pub text: String,
    /// Its place among all queued prompts.
    pub number: u64,
    pub is_held: bool,
    /// A turn that is interrupted after this time holds it.
    pub released_at: Time,
}

impl Waiting {
    pub fn describe(&self, command_id: &CommandId) -> QueuedPrompt {
        let shown = self.text.floor_char_boundary(SHOWN_BYTES);
        QueuedPrompt {
            command_id: command_id.clone(),
            text: self.text[..shown].to_owned(),
            clipped: shown < self.text.len(),
            held: self.is_held,
        }
    }
}

impl Record {
    pub fn prompt(&self) -> Option<&Prompt> {
        if let Object::Prompt(prompt) = &self.object { Some(prompt) } else { None }
    }

    pub fn prompt_mut(&mut self) -> Option<&mut Prompt> {
        if let Object::Prompt(prompt) = &mut self.object { Some(prompt) } else { None }
    }

    pub fn waiting(&self) -> Option<&Waiting> {
        self.prompt()?.waiting.as_ref()
    }

    pub fn apply(&mut self, note: Option<String>) {
        self.receipt.state = ReceiptState::Applied;
        self.receipt.note = note;
    }

    /// What the agent has confirmed stays so.
    pub fn drop_because(&mut self, reason: &str, note: impl Into<String>) {
        if self.receipt.state == ReceiptState::Applied {
            return;
        }
        self.receipt.state = ReceiptState::Dropped;
        self.receipt.reason = Some(reason.to_owned());
        self.receipt.note = Some(note.into());
        if let Some(prompt) = self.prompt_mut() {
            prompt.waiting = None;
        }
    }

    /// Whether both are about one request, turn or queued prompt, on which only one act can take effect.
    pub fn contends_with(&self, other: &Self) -> bool {
        let is_same_object = match (&self.object, &other.object) {
            (Object::Request { id: own, .. }, Object::Request { id: others, .. }) => own == others,
            (Object::Turn(own), Object::Turn(others)) => own == others,
            (Object::QueuedPrompt(own), Object::QueuedPrompt(others)) => own == others,
            _ => false,
        };
        is_same_object
            && self.receipt.conversation_id == other.receipt.conversation_id
            && self.receipt.command_id != other.receipt.command_id
    }

    fn is_kept(&self, now: Time) -> bool {
        self.receipt.state == ReceiptState::Queued || now.since(self.receipt.at) < KEEP_FOR
    }
}

/// A record replaces any earlier one of the same command.
#[derive(Serialize, Deserialize)]
struct Line<T> {
    format: u64,
    #[serde(flatten)]
    record: T,
}

pub struct Journal {
    path: PathBuf,
    /// Shared, so that a rewrite need not copy a day's records.
    records: Mutex<HashMap<CommandId, Arc<Record>>>,
    /// Held while the file is written. Holds the size at which to rewrite it.
    rewrite_at: Mutex<u64>,
}

impl Journal {
    /// Blocks. A file that cannot be read is an error: without it an act could happen twice.
    pub fn open(state_dir: &Path) -> Result<Self> {
        let path = state_dir.join(FILE);
        let lines: Vec<Line<serde_json::Value>> =
            append_log::read(&path).map_err(|error| Error::file("read", &path, error))?;
        let mut records = HashMap::new();
        for line in lines {
            if line.format > FORMAT {
                let message = format!("{} has a newer format than this version reads; upgrade", path.display());
                return Err(Code::EnvironmentError.because("newer_format", message));
            }
            let record = Record::deserialize(line.record).map_err(|error| Error::file("read", &path, error))?;
            records.insert(record.receipt.command_id.clone(), Arc::new(record));
        }
        Ok(Self { path, records: Mutex::new(records), rewrite_at: Mutex::new(SLACK_BYTES) })
    }

    pub fn get(&self, id: &CommandId) -> Option<Record> {
        locked(&self.records).get(id).map(Arc::as_ref).filter(|record| record.is_kept(Time::now())).cloned()
    }

    pub fn select(&self, is_wanted: impl Fn(&Record) -> bool) -> Vec<Record> {
        let now = Time::now();
        let records = locked(&self.records);
        records.values().map(Arc::as_ref).filter(|record| record.is_kept(now) && is_wanted(record)).cloned().collect()
    }

    pub fn conversations(&self, is_wanted: impl Fn(&Record) -> bool) -> HashSet<Uuid> {
        let now = Time::now();
        let records = locked(&self.records);
        let wanted = records.values().filter(|record| is_wanted(record) && record.is_kept(now));
        wanted.map(|record| record.receipt.conversation_id).collect()
    }

    /// A conversation's queued prompts, oldest first.
    pub fn queue(&self, is_its: impl Fn(Uuid) -> bool) -> Vec<Record> {
        let mut queue = self.select(|record| record.waiting().is_some() && is_its(record.receipt.conversation_id));
        queue.sort_by_key(|record| record.waiting().map(|waiting| waiting.number));
        queue
    }

    pub fn next_queue_number(&self) -> u64 {
        let records = locked(&self.records);
        records
            .values()
            .filter_map(|record| record.waiting())
            .map(|waiting| waiting.number.saturating_add(1))
            .max()
            .unwrap_or_default()
    }

    /// Blocks. For what must be on disk before anything is sent: if that fails, the record stays as it was.
    pub fn promise(&self, record: Record) -> Result<()> {
        let mut rewrite_at = locked(&self.rewrite_at);
        self.write(record, Survive::PowerLoss, &mut rewrite_at).map_err(|error| Error::file("write", &self.path, error))
    }

    /// Blocks. For what has already happened: if the disk fails, a restart finds the act unconfirmed.
    ///
    /// Returns the record as it was and as it is.
    pub fn amend(&self, id: &CommandId, change: impl FnOnce(&mut Record)) -> Option<(Record, Record)> {
        let mut rewrite_at = locked(&self.rewrite_at);
        let before = self.get(id)?;
        let mut after = before.clone();
        change(&mut after);
        if let Err(error) = self.write(after.clone(), Survive::Crash, &mut rewrite_at) {
            tracing::warn!("cannot write {}: {error}", self.path.display());
            self.remember(after.clone());
            // The next write that succeeds makes up for this one.
            *rewrite_at = 0;
        }
        Some((before, after))
    }

    fn remember(&self, record: Record) {
        locked(&self.records).insert(record.receipt.command_id.clone(), Arc::new(record));
    }

    fn write(&self, record: Record, survive: Survive, rewrite_at: &mut u64) -> io::Result<()> {
        let size = append_log::append(&self.path, &Line { format: FORMAT, record: &record }, survive)?;
        let has_left_queue = record.waiting().is_none()
            && self.get(&record.receipt.command_id).is_some_and(|before| before.waiting().is_some());
        self.remember(record);
        // A prompt's text is kept only while it is queued.
        if size > *rewrite_at || has_left_queue {
            match self.rewrite() {
                Ok(size) => *rewrite_at = size * 2 + SLACK_BYTES,
                Err(error) => tracing::warn!("cannot compact {}: {error}", self.path.display()),
            }
        }
        Ok(())
    }

    fn rewrite(&self) -> io::Result<u64> {
        let now = Time::now();
        locked(&self.records).retain(|_, record| record.is_kept(now));
        let kept: Vec<_> = locked(&self.records).values().cloned().collect();
        let lines: Vec<_> = kept.iter().map(|record| Line { format: FORMAT, record: record.as_ref() }).collect();
        append_log::rewrite(&self.path, &lines)
    }
}
