//! Moving the files of version 0.2 into the database.
//!
//! Their content and their digests are written in one transaction, and the files are removed only afterwards. So a
//! crash at any point loses nothing, and a file that it leaves behind is not imported twice.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};

use super::{
    act_record::{ActDetails, ActRecord, QueueEntry, StoredPrompt},
    actor::{Actor, ActorOrigin},
    agent_record::AgentRecord,
    change_set::{AuditEntry, ChangeSet},
    database::Database,
    schema,
    uptime::Uptime,
};
use crate::{
    agents::is_own_command,
    model::{AuditLine, Call, DeviceId, Error, PromptMark, Receipt, ReceiptState, Result, RunParams, text::digest},
    platform::{HealthRegistry, files},
};

const COMMANDS_FILE: &str = "commands.jsonl";
/// Oldest first.
const AUDIT_FILES: [&str; 2] = ["audit.old.jsonl", "audit.jsonl"];
const AGENTS_FOLDER: &str = "managed";
const FORMAT: u64 = 1;

struct OldFile {
    path: PathBuf,
    text: String,
}

#[derive(Deserialize)]
struct OldHeader {
    format: u64,
}

#[derive(Deserialize)]
struct OldRecord {
    receipt: Receipt,
    digest: String,
    line: AuditLine,
    object: ActDetails,
}

#[derive(Deserialize)]
struct OldAgentFile<T> {
    agent: T,
}

/// The fields of an old agent's record that now belong to the record of its `run`.
#[derive(Deserialize)]
struct OldRun {
    order: OldRunRequest,
    prompt: Option<String>,
}

#[derive(Deserialize)]
struct OldRunRequest {
    digest: String,
    device_id: Option<DeviceId>,
}

struct Importer<'a> {
    database: &'a Database,
    health: &'a HealthRegistry,
    now: Uptime,
    files_to_remove: Vec<PathBuf>,
}

/// Each record is written as soon as it is read, since memory that held a day of them would never be released.
pub fn import(database: &Database, state_dir: &Path, now: Uptime, health: &HealthRegistry) -> Result<()> {
    let mut importer = Importer { database, health, now, files_to_remove: Vec::new() };
    database.in_transaction(|| {
        importer.import_commands(state_dir.join(COMMANDS_FILE))?;
        importer.import_agents(&state_dir.join(AGENTS_FOLDER))?;
        AUDIT_FILES.iter().try_for_each(|name| importer.import_audit(state_dir.join(name)))
    })?;
    for path in importer.files_to_remove {
        files::remove(&path).map_err(|error| Error::file("remove", &path, error))?;
    }
    Ok(())
}

impl Importer<'_> {
    /// `None` if the file does not exist, or has been imported before.
    fn read_new_file(&mut self, path: PathBuf) -> Result<Option<OldFile>> {
        let bytes = match files::open_regular(&path).and_then(|_| fs::read(&path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| Error::file("read", &path, error))?,
        };
        self.files_to_remove.push(path.clone());
        if !self.database.begin_import(&digest(&bytes))? {
            return Ok(None);
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        Ok(Some(OldFile { path, text }))
    }

    fn report_skipped_line(&self, file: &OldFile, number: usize) {
        let message = format!("line {number} of {} was incomplete or damaged, and is left out", file.path.display());
        self.health.report_transient("damaged_file", message);
    }

    fn import_commands(&mut self, path: PathBuf) -> Result<()> {
        let Some(file) = self.read_new_file(path)? else { return Ok(()) };
        for (number, line) in numbered_lines(&file) {
            // A crash could cut a line short. Its act was not sent, since the whole line had to be on disk first.
            if serde_json::from_str::<serde::de::IgnoredAny>(line).is_err_and(|error| error.is_eof()) {
                self.report_skipped_line(&file, number);
                continue;
            }
            let OldRecord { receipt, digest, line, object } = parse(&file, line)?;
            let actor = actor(line.who.clone(), line.device_id.clone());
            // A later line about an act replaces the earlier ones.
            self.add_record(ActRecord {
                receipt,
                digest,
                actor,
                audit_line: line,
                details: object,
                sent_at: self.now,
            })?;
        }
        Ok(())
    }

    fn add_record(&self, record: ActRecord) -> Result<()> {
        self.database.write_in_transaction(&ChangeSet::of_record(record), self.now)
    }

    fn import_agents(&mut self, folder: &Path) -> Result<()> {
        let entries = match fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>),
        };
        let entries = entries.map_err(|error| Error::file("read", folder, error))?;
        // After going back to 0.2 and upgrading again, the database has agents of its own.
        let first_number = self.database.agents()?.iter().map(|agent| agent.number.saturating_add(1)).max();
        for path in entries.iter().map(fs::DirEntry::path).filter(|path| path.extension() == Some("json".as_ref())) {
            let Some(file) = self.read_new_file(path)? else { continue };
            let OldAgentFile::<AgentRecord> { mut agent } = parse(&file, &file.text)?;
            let OldAgentFile { agent: run } = parse(&file, &file.text)?;
            agent.number = agent.number.saturating_add(first_number.unwrap_or_default());
            self.add_record(self.record_of_run(&agent, run)?)?;
            self.database.write_in_transaction(&ChangeSet { agents: vec![agent], ..ChangeSet::default() }, self.now)?;
        }
        Ok(())
    }

    /// In 0.2 a run had no record of its own, and its first prompt was a second act under the same id.
    fn record_of_run(&self, agent: &AgentRecord, run: OldRun) -> Result<ActRecord> {
        let request = &agent.request;
        let who = run.order.device_id.as_ref().map_or("local".to_owned(), |id| format!("device {id}"));
        let actor = actor(who, run.order.device_id.clone());
        let command_id = request.command_id.clone();
        let line = AuditLine { command_id, conversation_id: Some(agent.id), ..actor.audit_line(RunParams::NAME) };
        let digest = run.order.digest.clone();
        let (receipt, details) = match self.database.find_record(&request.command_id, self.now)? {
            Some(prompt) => (prompt.receipt, prompt.details),
            None => unprompted_run(agent, run),
        };
        let receipt = Receipt { method: RunParams::NAME.to_owned(), ..receipt };
        Ok(ActRecord { receipt, digest, actor, audit_line: line, details, sent_at: self.now })
    }

    fn import_audit(&mut self, path: PathBuf) -> Result<()> {
        let Some(file) = self.read_new_file(path)? else { return Ok(()) };
        for (number, line) in numbered_lines(&file) {
            let Ok(line) = serde_json::from_str(line) else {
                self.report_skipped_line(&file, number);
                continue;
            };
            let lines = vec![AuditEntry { section: "imported".to_owned(), limit: u32::MAX, line }];
            self.database
                .write_in_transaction(&ChangeSet { audit_entries: lines, ..ChangeSet::default() }, self.now)?;
        }
        Ok(())
    }
}

/// The lines that are not blank, each with its number.
fn numbered_lines(file: &OldFile) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(file.text.lines()).filter(|(_, line)| !line.trim().is_empty())
}

fn parse<T: DeserializeOwned>(file: &OldFile, json: &str) -> Result<T> {
    let damaged = |error| schema::damaged(&file.path, crate::model::text::inert_line(&format!("{error}"), 200));
    if serde_json::from_str::<OldHeader>(json).map_err(damaged)?.format > FORMAT {
        return Err(schema::newer_format(&file.path));
    }
    serde_json::from_str(json).map_err(damaged)
}

/// The old files do not say whether a local caller was an agent.
fn actor(who: String, device_id: Option<DeviceId>) -> Actor {
    Actor { who, origin: device_id.map_or(ActorOrigin::Person, ActorOrigin::Device), client: None }
}

fn unprompted_run(agent: &AgentRecord, run: OldRun) -> (Receipt, ActDetails) {
    let request = &agent.request;
    let mut receipt = Receipt {
        command_id: request.command_id.clone(),
        conversation_id: agent.id,
        path: request.path.clone(),
        at: request.at,
        ..Receipt::default()
    };
    if agent.is_unstarted() {
        receipt.state = ReceiptState::Queued;
        let prompt = |text: String| {
            let is_command = is_own_command(&request.provider, &text);
            let mark = if is_command { PromptMark::of_command(&text) } else { PromptMark::of(&text) };
            StoredPrompt { mark, queue_entry: Some(QueueEntry { text, ..QueueEntry::default() }), turn: None }
        };
        return (receipt, ActDetails::NewAgent(run.prompt.map(prompt)));
    }
    // 0.2 removed the prompt from the agent's record once it had been sent.
    if run.prompt.is_none() && agent.terminal.is_some() && agent.failure.is_none() {
        receipt.state = ReceiptState::Applied;
    } else {
        receipt.state = ReceiptState::Dropped;
        receipt.reason = agent.exit_reason.map(|reason| reason.to_string());
        receipt.note = Some(agent.never_ready_note());
    }
    (receipt, ActDetails::NewAgent(None))
}
