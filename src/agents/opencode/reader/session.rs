//! One session in a database: its row, which tables hold it, and how much of it is undone.

use std::{io, path::Path};

use rusqlite::{Connection, OptionalExtension, Row, params};
use tracing::debug;

use super::{
    database::{MAX_DATA_BYTES, column_text, connect, has_table},
    message::{MessageBound, MessageKey, MessageRow, ParsedMessage},
    v1, v2,
};
use crate::{
    model::{Entry, Time},
    transcript::record::JsonRecord,
};

/// How version 1 begins the title of a session that it has not named yet. A time follows.
const UNNAMED_PREFIX: &str = "New session - ";

pub struct DatabaseSession {
    pub row: SessionRow,
    connection: Connection,
    id: String,
    version: SchemaVersion,
    /// `/undo` hides this message and all after it; with `row.undone_part`, its earlier parts stay.
    undone_from: Option<MessageKey>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum SchemaVersion {
    One,
    Two,
}

pub struct SessionRow {
    pub title: Option<String>,
    pub directory: Option<String>,
    pub model: Option<String>,
    /// Version 2 sets this while it runs the session, so that it can resume after its own restart.
    is_claimed: bool,
    undone_message: Option<String>,
    undone_part: Option<String>,
}

impl SessionRow {
    fn read(row: &Row) -> Self {
        let column = |name| Some(column_text(row, name)).filter(|text| !text.is_empty());
        let field = |name, keys| JsonRecord::parse(&column_text(row, name))?.first_text(keys);
        Self {
            title: column("title").filter(|title| !title.starts_with(UNNAMED_PREFIX)),
            directory: column("directory"),
            model: field("model", &["id", "modelID"]),
            is_claimed: row.get::<_, i64>("time_suspended").is_ok(),
            undone_message: field("revert", &["messageID"]),
            undone_part: field("revert", &["partID"]),
        }
    }
}

impl DatabaseSession {
    pub fn open(database: &Path, id: &str) -> io::Result<Self> {
        let found = connect(database).and_then(|connection| Self::find(connection, id)).map_err(io::Error::other)?;
        found.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "the database has no such session"))
    }

    /// An upgrade copies each session to the new tables, and leaves the old ones frozen.
    fn find(connection: Connection, id: &str) -> rusqlite::Result<Option<Self>> {
        for (version, table) in [(SchemaVersion::Two, "session_v2"), (SchemaVersion::One, "session")] {
            if !has_table(&connection, table)? {
                continue;
            }
            // The query names no columns, because older databases lack some.
            let query = format!("SELECT * FROM {table} WHERE id = ?1");
            if let Some(row) = connection.query_row(&query, [id], |row| Ok(SessionRow::read(row))).optional()? {
                debug!(id, ?version, "found a session's tables");
                let mut session = Self { row, connection, id: id.to_owned(), version, undone_from: None };
                session.undone_from = session.first_undone()?;
                return Ok(Some(session));
            }
        }
        Ok(None)
    }

    fn first_undone(&self) -> rusqlite::Result<Option<MessageKey>> {
        let Some(id) = &self.row.undone_message else { return Ok(None) };
        let query = match self.version {
            SchemaVersion::One => "SELECT time_created FROM message WHERE id = ?1",
            SchemaVersion::Two => "SELECT seq FROM session_message WHERE id = ?1",
        };
        self.connection.query_row(query, [id], |row| Ok((row.get(0)?, id.clone()))).optional()
    }

    pub fn is_version_2(&self) -> bool {
        self.version == SchemaVersion::Two
    }

    /// Whether the session's row says that nothing runs it, whatever its messages suggest.
    pub fn is_unclaimed(&self) -> bool {
        self.is_version_2() && !self.row.is_claimed
    }

    /// Where the live messages end.
    pub fn newest_bound(&self) -> MessageBound {
        match self.undone_from.clone() {
            Some(undone) if self.row.undone_part.is_some() => MessageBound::inclusive(undone),
            Some(undone) => MessageBound::exclusive(undone),
            None => MessageBound::exclusive((i64::MAX, String::new())),
        }
    }

    pub fn first_prompt(&self) -> io::Result<Option<String>> {
        let query = match self.version {
            SchemaVersion::One => v1::FIRST_PROMPT_SQL,
            SchemaVersion::Two => v2::FIRST_PROMPT_SQL,
        };
        let first =
            self.connection.query_row(query, [&self.id], |row| Ok((row.get(0)?, column_text(row, 1)))).optional();
        let Some(key) = first.map_err(io::Error::other)? else { return Ok(None) };
        let entries = self.message(&MessageBound::inclusive(key))?.unwrap_or_default().sink.entries;
        Ok(entries.into_iter().find(Entry::is_prompt).map(|entry| entry.text))
    }

    pub fn message(&self, bound: &MessageBound) -> io::Result<Option<ParsedMessage>> {
        self.read_message(bound).map_err(io::Error::other)
    }

    fn read_message(&self, bound: &MessageBound) -> rusqlite::Result<Option<ParsedMessage>> {
        let Some(row) = self.read_row(bound)? else { return Ok(None) };
        let mut message = ParsedMessage::new(&row);
        let Some(fields) = JsonRecord::parse(&row.data) else {
            debug!(id = row.id(), "a message is damaged or too large");
            return Ok(Some(message.into_damaged()));
        };
        let previous = |key: &MessageKey| self.read_row(&MessageBound::exclusive(key.clone()));
        match self.version {
            SchemaVersion::One => {
                let is_cut = self.undone_from.as_ref() == Some(&row.key);
                let undone_part = if is_cut { self.row.undone_part.as_deref() } else { None };
                v1::read(&self.connection, &fields, undone_part, previous, &mut message)?;
            }
            SchemaVersion::Two => v2::read(&self.connection, &row.kind, &fields, previous, &mut message)?,
        }
        Ok(Some(message))
    }

    pub fn read_row(&self, bound: &MessageBound) -> rusqlite::Result<Option<MessageRow>> {
        let query = match self.version {
            SchemaVersion::One => v1::MESSAGE_SQL,
            SchemaVersion::Two => v2::MESSAGE_SQL,
        };
        let (position, id) = &bound.key;
        let values = params![self.id, position, id, bound.is_included, MAX_DATA_BYTES, bound.skips_steps];
        let read = |row: &Row| {
            let key = (row.get(0)?, column_text(row, 1));
            Ok(MessageRow {
                key,
                at: Time::from_millis(row.get(2)?),
                kind: column_text(row, 3),
                data: column_text(row, 4),
            })
        };
        self.connection.prepare_cached(query)?.query_row(values, read).optional()
    }
}
