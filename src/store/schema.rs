//! Creating the database file, checking it, and bringing its tables up to date.

use std::{io, path::Path};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::{
    model::{Code, Error, Result},
    platform::files,
};

pub const FILE: &str = "state.db";
const DAMAGED: &str = "store_damaged";

/// `user_version` counts how many of these have run. Add to the end, and never change one that has been released.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE receipts (
        command_id TEXT PRIMARY KEY,
        conversation_id TEXT NOT NULL,
        state TEXT NOT NULL,
        subject TEXT,
        used_bridge INTEGER NOT NULL,
        turn_id TEXT,
        sent_at INTEGER NOT NULL,
        changed_at INTEGER NOT NULL,
        record TEXT NOT NULL
    ) STRICT;
    CREATE INDEX receipts_by_state ON receipts (state, conversation_id, sent_at);
    CREATE INDEX receipts_by_subject ON receipts (conversation_id, subject, sent_at);
    CREATE INDEX receipts_by_age ON receipts (changed_at);
    CREATE TABLE audit (id INTEGER PRIMARY KEY, section TEXT NOT NULL, number INTEGER NOT NULL, line TEXT NOT NULL) STRICT;
    CREATE INDEX audit_by_section ON audit (section, number);
    CREATE TABLE agents (id TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;
    CREATE TABLE imported_files (digest TEXT PRIMARY KEY) STRICT;
"];

/// With a rollback journal and `secure_delete`, a prompt's text leaves the files when the prompt leaves the queue.
/// The cache is small, since an act reads only a few pages however many there are.
const SETTINGS: &str = "
    PRAGMA journal_mode = TRUNCATE;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    PRAGMA cache_size = -256;
";

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    let message = format!(
        "{} is damaged ({cause}), so acts are refused: one could happen twice. Once no client will retry an act, \
         stop the sidecar and move that file away",
        path.display()
    );
    Code::EnvironmentError.because(DAMAGED, message)
}

pub fn is_damage(error: &Error) -> bool {
    error.reason() == Some(DAMAGED)
}

pub fn newer_format(path: &Path) -> Error {
    let message = format!("{} has a newer format than this version reads; upgrade herdr-spyglass", path.display());
    Code::EnvironmentError.because("newer_format", message)
}

/// Distinguishes permanent damage from a failure that may be temporary, such as a full disk.
pub fn classify_error(path: &Path, error: &rusqlite::Error) -> Error {
    match error {
        rusqlite::Error::SqliteFailure(cause, _)
            if !matches!(cause.code, ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) =>
        {
            Error::file("use", path, error)
        }
        _ => damaged(path, error),
    }
}

pub fn open(path: &Path) -> Result<Connection> {
    if !path.try_exists().map_err(|error| Error::file("read", path, error))? {
        create(path).map_err(|error| Error::file("create", path, error))?;
    }
    let failed = |error| classify_error(path, &error);
    let mut connection = connect(path).map_err(failed)?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failed)?;
    if version == 0 {
        return Err(damaged(path, "it has no tables"));
    }
    if version as usize > MIGRATIONS.len() {
        return Err(newer_format(path));
    }
    connection.execute_batch(SETTINGS).map_err(failed)?;
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)).map_err(failed)?;
    if verdict != "ok" {
        return Err(damaged(path, crate::model::text::inert_line(&verdict, 200)));
    }
    migrate(&mut connection, version).map_err(failed)?;
    Ok(connection)
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)
}

/// The file gets its name only once it has its tables. SQLite takes an empty file for a new database, and this way
/// an empty one can only be damage.
fn create(path: &Path) -> io::Result<()> {
    let draft = path.with_extension("db.new");
    for leftover in [&draft, &path.with_extension("db-journal")] {
        files::remove(leftover)?;
    }
    files::append_private(&draft)?;
    let mut connection = connect(&draft).map_err(io::Error::other)?;
    connection.execute_batch("PRAGMA journal_mode = MEMORY").map_err(io::Error::other)?;
    migrate(&mut connection, 0).map_err(io::Error::other)?;
    drop(connection);
    std::fs::rename(&draft, path)?;
    files::sync_parent(path)
}

fn migrate(connection: &mut Connection, done: u32) -> rusqlite::Result<()> {
    for (version, statements) in (1u32..).zip(MIGRATIONS).skip(done as usize) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(statements)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    Ok(())
}
