//! The SQL queries and writes. They all block, so they run on the store's own thread.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, Params, Row, params};
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::{
    act_record::ActRecord,
    agent_record::AgentRecord,
    change_set::{AuditEntry, ChangeSet},
    schema,
    uptime::Uptime,
};
use crate::model::{AuditLine, CommandId, Error, Result, TurnId, Via, text::json_line};

/// How long a receipt is kept after its last change. A queued act's receipt does not expire.
const RECEIPT_RETENTION: Duration = Duration::from_hours(24);
/// At most this many acts on one subject are read. An unconfirmed act with this many competitors stays unsettled.
pub const MAX_COMPETING_ACTS: usize = 64;

pub struct Database {
    connection: Connection,
    path: PathBuf,
}

/// What the stored acts say about one conversation.
pub struct ConversationActs {
    pub id: Uuid,
    pub used_bridge: bool,
    pub newest_unconfirmed: Option<Uptime>,
}

impl Database {
    pub fn open(state_dir: &Path) -> Result<Self> {
        let path = state_dir.join(schema::FILE);
        Ok(Self { connection: schema::open(&path)?, path })
    }

    fn query<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let rows = || self.connection.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>();
        rows().map_err(|error| self.map_error(&error))
    }

    /// For a query whose one column holds JSON.
    fn query_json<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let texts = self.query(sql, params, |row| row.get::<_, String>(0))?;
        let parse = |text: &String| serde_json::from_str(text).map_err(|error| schema::damaged(&self.path, error));
        texts.iter().map(parse).collect()
    }

    pub fn last_change(&self) -> Result<Uptime> {
        let newest = self.query("SELECT coalesce(max(changed_at), 0) FROM receipts", [], |row| row.get(0))?;
        Ok(Uptime(newest.first().copied().unwrap_or_default()))
    }

    pub fn find_record(&self, id: &CommandId, now: Uptime) -> Result<Option<ActRecord>> {
        let sql = "SELECT record FROM receipts WHERE command_id = ?1 AND (changed_at >= ?2 OR state = 'queued')";
        Ok(self.query_json(sql, params![id.as_str(), now.minus(RECEIPT_RETENTION).0])?.pop())
    }

    pub fn queued(&self) -> Result<Vec<ActRecord>> {
        self.query_json("SELECT record FROM receipts WHERE state = 'queued'", [])
    }

    /// Newest first.
    pub fn unconfirmed(&self, conversation: Uuid, limit: u32) -> Result<Vec<ActRecord>> {
        let sql = "SELECT record FROM receipts WHERE state = 'unconfirmed' AND conversation_id = ?1 \
                   ORDER BY sent_at DESC LIMIT ?2";
        self.query_json(sql, params![conversation.to_string(), limit])
    }

    /// The other acts on the same subject, newest first.
    pub fn competing_acts(&self, record: &ActRecord, sent_from: Uptime) -> Result<Vec<ActRecord>> {
        let sql = "SELECT record FROM receipts WHERE conversation_id = ?1 AND subject = ?2 AND sent_at >= ?3 \
                   AND command_id != ?4 ORDER BY sent_at DESC LIMIT ?5";
        let conversation = record.receipt.conversation_id.to_string();
        let limit = MAX_COMPETING_ACTS as u32;
        self.query_json(sql, params![conversation, record.subject(), sent_from.0, record.id().as_str(), limit])
    }

    pub fn acts_by_conversation(&self) -> Result<Vec<ConversationActs>> {
        let sql = "SELECT conversation_id, max(used_bridge), max(iif(state = 'unconfirmed', sent_at, NULL)) \
                   FROM receipts GROUP BY conversation_id";
        self.query(sql, [], |row| {
            let newest_unconfirmed = row.get::<_, Option<i64>>(2)?.map(Uptime);
            Ok(ConversationActs { id: read_uuid(row)?, used_bridge: row.get(1)?, newest_unconfirmed })
        })
    }

    /// For each conversation, the newest turn that one of our prompts began.
    pub fn own_turns(&self) -> Result<Vec<(Uuid, TurnId)>> {
        let sql = "SELECT conversation_id, turn_id, max(sent_at) FROM receipts WHERE turn_id IS NOT NULL \
                   GROUP BY conversation_id";
        self.query(sql, [], |row| Ok((read_uuid(row)?, row.get::<_, String>(1)?.into())))
    }

    pub fn agents(&self) -> Result<Vec<AgentRecord>> {
        self.query_json("SELECT record FROM agents", [])
    }

    /// The newest lines, oldest first.
    pub fn audit_lines(&self, limit: u32) -> Result<Vec<AuditLine>> {
        self.query_json("SELECT line FROM (SELECT id, line FROM audit ORDER BY id DESC LIMIT ?1) ORDER BY id", [limit])
    }

    /// Records that a file with this digest is being imported. Returns false if it has been imported before.
    pub fn begin_import(&self, digest: &str) -> Result<bool> {
        let added = self.connection.execute("INSERT OR IGNORE INTO imported_files VALUES (?1)", [digest]);
        Ok(added.map_err(|error| self.map_error(&error))? > 0)
    }

    /// Whatever `work` adds reaches the disk together, or not at all.
    pub fn in_transaction(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let transaction = self.connection.unchecked_transaction().map_err(|error| self.map_error(&error))?;
        work()?;
        transaction.commit().map_err(|error| self.map_error(&error))
    }

    /// The caller must have a transaction open.
    pub fn write_in_transaction(&self, changes: &ChangeSet, now: Uptime) -> Result<()> {
        write_changes(&self.connection, changes, now).map_err(|error| self.map_error(&error))
    }

    /// Writes all of the changes in one transaction, and removes the receipts that have expired.
    pub fn write(&self, all: &[&ChangeSet], now: Uptime) -> Result<()> {
        self.in_transaction(|| {
            for changes in all {
                self.write_in_transaction(changes, now)?;
            }
            let expire = "DELETE FROM receipts WHERE changed_at < ?1 AND state != 'queued'";
            execute(&self.connection, expire, [now.minus(RECEIPT_RETENTION).0]).map_err(|error| self.map_error(&error))
        })
    }

    fn map_error(&self, error: &rusqlite::Error) -> Error {
        schema::classify_error(&self.path, error)
    }
}

fn read_uuid(row: &Row) -> rusqlite::Result<Uuid> {
    let not_uuid = |error| rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, Box::new(error));
    row.get::<_, String>(0)?.parse::<Uuid>().map_err(not_uuid)
}

fn execute(connection: &Connection, sql: &str, params: impl Params) -> rusqlite::Result<()> {
    connection.prepare_cached(sql)?.execute(params).map(drop)
}

fn write_changes(connection: &Connection, changes: &ChangeSet, now: Uptime) -> rusqlite::Result<()> {
    for record in changes.records.values() {
        write_record(connection, record, now)?;
    }
    for agent in &changes.agents {
        execute(connection, "REPLACE INTO agents VALUES (?1, ?2)", [agent.id.to_string(), json_line(agent)])?;
    }
    for id in &changes.deleted_agents {
        execute(connection, "DELETE FROM agents WHERE id = ?1", [id.to_string()])?;
    }
    for entry in &changes.audit_entries {
        write_audit_entry(connection, entry)?;
    }
    Ok(())
}

fn write_record(connection: &Connection, record: &ActRecord, now: Uptime) -> rusqlite::Result<()> {
    let receipt = &record.receipt;
    let turn_id = record.prompt().and_then(|prompt| prompt.turn.as_deref());
    let columns = params![
        receipt.command_id.as_str(),
        receipt.conversation_id.to_string(),
        receipt.state.to_string(),
        record.subject(),
        receipt.via == Via::Bridge,
        turn_id,
        record.sent_at.0,
        now.0,
        json_line(record),
    ];
    execute(connection, "REPLACE INTO receipts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)", columns)
}

/// A new line evicts only older lines of its own section, so nobody can erase the log of what someone else did.
fn write_audit_entry(
    connection: &Connection,
    AuditEntry { section, limit, line }: &AuditEntry,
) -> rusqlite::Result<()> {
    let next = "SELECT coalesce(max(number), 0) + 1 FROM audit WHERE section = ?1";
    let number: i64 = connection.prepare_cached(next)?.query_row([section], |row| row.get(0))?;
    let insert = "INSERT INTO audit (section, number, line) VALUES (?1, ?2, ?3)";
    execute(connection, insert, params![section, number, json_line(line)])?;
    let trim = "DELETE FROM audit WHERE section = ?1 AND number <= ?2";
    execute(connection, trim, params![section, number - i64::from(*limit)])
}
