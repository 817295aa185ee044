//! Opening a live SQLite database without changing any of its files.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, OpenFlags, Row, RowIndex, config::DbConfig, limits::Limit, types::ValueRef};

use crate::{platform, transcript::record::utf8_lossy};

/// Larger data is not loaded, and counts as damage.
pub const MAX_DATA_BYTES: i32 = 4 << 20;
/// This leaves room for a prompt with ten images.
const MAX_ROW_BYTES: i32 = 16 * MAX_DATA_BYTES;
/// SQLite's smallest page.
const MIN_DATABASE_BYTES: u64 = 512;

fn side_file(database: &Path, suffix: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// SQLite deletes the side files of an empty database, even when it is opened read-only.
pub fn is_safe_to_open(database: &Path) -> bool {
    fs::metadata(database).is_ok_and(|found| found.len() >= MIN_DATABASE_BYTES)
}

/// This opens no file, because closing any descriptor of the database would drop the locks of a running read.
pub fn revision(database: &Path) -> io::Result<String> {
    let stamp = |path: &Path| fs::metadata(path).and_then(|found| Ok((found.len(), found.modified()?)));
    Ok(format!("{:?}{:?}", stamp(database)?, stamp(&side_file(database, "-wal")).ok()))
}

/// Opens the database so that no file changes or appears. A plain read-only open would create or rewrite the side files.
pub fn connect(database: &Path) -> rusqlite::Result<Connection> {
    let is_file = |suffix| fs::symlink_metadata(side_file(database, suffix)).is_ok_and(|found| found.is_file());
    let (options, is_private) = match (is_file("-wal"), is_file("-shm")) {
        // No process has the database open, and every row is in the main file.
        (false, _) => ("immutable=1".to_owned(), false),
        (true, true) => ("readonly_shm=1".to_owned(), false),
        // No process has the database open, but rows remain in the write-ahead log, so we index them in our own memory.
        (true, false) => (format!("vfs={}", platform::UNLOCKED_SQLITE_VFS), true),
    };
    let path = database.to_string_lossy();
    let path = path.strip_prefix(r"\\?\").unwrap_or(&path).replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(format!("file:{path}?mode=ro&{options}"), flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES)?;
    connection.busy_timeout(Duration::ZERO)?;
    if is_private {
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    }
    // All reads share one transaction, so that a page is consistent.
    connection.execute_batch("PRAGMA cache_size = -512; BEGIN")?;
    Ok(connection)
}

pub fn has_table(connection: &Connection, name: &str) -> rusqlite::Result<bool> {
    connection.prepare_cached("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?1")?.exists([name])
}

/// Empty for a column that is null, or that an older database lacks.
pub fn column_text(row: &Row, column: impl RowIndex) -> String {
    match row.get_ref(column) {
        Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => utf8_lossy(bytes).into_owned(),
        _ => String::new(),
    }
}
