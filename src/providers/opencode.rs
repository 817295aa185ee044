//! OpenCode: one SQLite database, whose rows change in place. It holds credentials too, in tables that we never name.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{
    Connection, OpenFlags, OptionalExtension, Row, config::DbConfig, limits::Limit, params, types::ValueRef,
};

use super::{
    Provider, Setup,
    digest::Digest,
    entries::{COMPACTED, INTERRUPTED, Sink},
    history::{History, Place, Step, Validity},
    home::Home,
    record::{Record, lossy},
    short_hash,
};
use crate::{
    model::{Entry, Reason, Role, Time, text::json_line},
    platform,
};

/// A larger row is not loaded, and counts as damage.
const MAX_ROW_BYTES: i32 = 8 << 20;
/// SQLite's smallest page.
const MIN_DATABASE_BYTES: u64 = 512;
/// A prompt can be queued behind an answer that is still changing, so a cursor watches this many messages.
const WATCHED_MESSAGES: usize = 4;

pub fn reader(setup: &Setup) -> Box<dyn Provider> {
    let home = setup.home(setup.vars.path("XDG_DATA_HOME").map(|data| data.join("opencode")), ".local/share/opencode");
    let named = setup.vars.text("OPENCODE_DB").filter(|_| setup.places.home.is_none());
    let database = setup.places.store.clone().unwrap_or_else(|| home.join(named.as_deref().unwrap_or("opencode.db")));
    let folder = Home::new(database.parent().unwrap_or(home.path()).to_owned(), setup.kind);
    let settings = setup.user_home.join(".config").join("opencode");
    Box::new(OpenCode { home, folder, database, settings })
}

struct OpenCode {
    home: Home,
    /// The database's own, which need not be in the home.
    folder: Home,
    database: PathBuf,
    settings: PathBuf,
}

fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Opens the database so that no file changes or appears. A plain read-only open would create or rewrite the side files.
fn connect(database: &Path) -> rusqlite::Result<Connection> {
    let is_file = |suffix| fs::symlink_metadata(beside(database, suffix)).is_ok_and(|found| found.is_file());
    let (options, is_private) = match (is_file("-wal"), is_file("-shm")) {
        // Nobody has it open, and every row is in the main file.
        (false, _) => ("immutable=1".to_owned(), false),
        (true, true) => ("readonly_shm=1".to_owned(), false),
        // Nobody has it open, but rows wait in the log: index them in our own memory.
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
    // One transaction, so that a page sees one state.
    connection.execute_batch("PRAGMA cache_size = -512; BEGIN")?;
    Ok(connection)
}

fn sql<T>(outcome: rusqlite::Result<T>) -> io::Result<T> {
    outcome.map_err(io::Error::other)
}

fn text_in(row: &Row, column: impl rusqlite::RowIndex) -> String {
    match row.get_ref(column) {
        Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => lossy(bytes).into_owned(),
        _ => String::new(),
    }
}

/// Selects every column, because older databases lack some.
fn session<T>(connection: &Connection, id: &str, read: impl FnOnce(&Row) -> T) -> io::Result<T> {
    let found = connection.query_row("SELECT * FROM session WHERE id = ?1", [id], |row| Ok(read(row))).optional();
    sql(found)?.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "the database has no such session"))
}

impl Provider for OpenCode {
    fn home(&self) -> &Home {
        &self.home
    }

    fn herdr_integration(&self) -> PathBuf {
        self.settings.join("plugins").join("herdr-agent-state.js")
    }

    fn resume_command(&self, id: &str) -> String {
        format!("opencode --session {id}")
    }

    fn locate(&self, _id: &str) -> Result<PathBuf, Reason> {
        let path = self.folder.file(&self.database)?;
        // SQLite deletes the side files of an empty database, even when it is opened read-only.
        match fs::metadata(&path).is_ok_and(|found| found.len() >= MIN_DATABASE_BYTES) {
            true => Ok(path),
            false => Err(Reason::Unreadable),
        }
    }

    fn confirm(&self, id: &str) -> Result<(), Reason> {
        self.open(id, &self.locate(id)?).map(drop).map_err(|error| super::reason_for(&error))
    }

    fn open(&self, id: &str, path: &Path) -> io::Result<Box<dyn History>> {
        let connection = sql(connect(path))?;
        let revert = session(&connection, id, |row| text_in(row, "revert"))?;
        let revert = Record::parse(&revert).unwrap_or_default();
        let mut messages =
            Messages { connection, session: id.to_owned(), undone_from: None, undone_part: None, next: None, cost: 0 };
        if let Some(message) = revert.first(&["messageID"]) {
            let created =
                messages
                    .connection
                    .query_row("SELECT time_created FROM message WHERE id = ?1", [&message], |row| row.get(0));
            messages.undone_from = sql(created.optional())?.map(|created| (created, message));
            messages.undone_part = revert.first(&["partID"]);
        }
        messages.seek(None)?;
        Ok(Box::new(messages))
    }

    fn digest(&self, id: &str, path: &Path, digest: &mut Digest) -> io::Result<()> {
        session(&sql(connect(path))?, id, |row| {
            let column = |name| Some(text_in(row, name)).filter(|text| !text.is_empty());
            (digest.title, digest.cwd) = (column("title"), column("directory"));
            digest.model = column("model").and_then(|model| Record::parse(&model)?.first(&["id", "modelID"]));
        })
    }

    /// Without opening a file: closing any descriptor of the database would drop the locks of a read under way.
    fn revision(&self, path: &Path) -> io::Result<String> {
        let stamp = |path: &Path| fs::metadata(path).and_then(|found| Ok((found.len(), found.modified()?)));
        Ok(format!("{:?}{:?}", stamp(path)?, stamp(&beside(path, "-wal")).ok()))
    }
}

type Order = (i64, String);

struct Messages {
    connection: Connection,
    session: String,
    /// `/undo` hides this message and all after it; with `undone_part`, its earlier parts stay.
    undone_from: Option<Order>,
    undone_part: Option<String>,
    /// The newest message that the next step may be, and whether that one itself counts.
    next: Option<(Order, bool)>,
    cost: u64,
}

fn order_of(place: &Place) -> Order {
    (place.at.cast_signed(), place.key.clone())
}

impl Messages {
    fn step_from(&mut self, (created, id): &Order, is_included: bool) -> rusqlite::Result<Option<Step>> {
        const MESSAGE: &str = "SELECT time_created, id, iif(octet_length(data) < ?5, data, '') FROM message
            WHERE session_id = ?1 AND (time_created, id) <= (?2, ?3) AND (?4 OR id != ?3) ORDER BY time_created DESC, id DESC LIMIT 1";
        const PARTS: &str =
            "SELECT id, iif(octet_length(data) < ?2, data, '') FROM part WHERE message_id = ?1 ORDER BY id";
        let read = |row: &Row| Ok((row.get::<_, i64>(0)?, text_in(row, 1), text_in(row, 2)));
        let found = self
            .connection
            .prepare_cached(MESSAGE)?
            .query_row(params![self.session, created, id, is_included, MAX_ROW_BYTES / 2], read);
        let Some((created, id, data)) = found.optional()? else { return Ok(None) };
        let message = Record::parse(&data);
        let (mut sink, mut damaged) = (Sink::default(), message.is_none());
        let last_part =
            self.undone_part.as_ref().filter(|_| self.undone_from.as_ref().is_some_and(|(_, undone)| *undone == id));
        // On a user's message `summary` is an object, and means something else.
        if let Some(message) = message.filter(|message| !message.flag("summary")) {
            let role = if message.str("role") == "user" { Role::User } else { Role::Assistant };
            let mut statement = self.connection.prepare_cached(PARTS)?;
            let mut parts = statement.query(params![id, MAX_ROW_BYTES / 2])?;
            while let Some(row) = parts.next()? {
                let (part_id, data) = (text_in(row, 0), text_in(row, 1));
                self.cost += data.len() as u64;
                sink.begin(&part_id, Time::from_millis(created));
                match Record::parse(&data) {
                    _ if last_part.is_some_and(|last| part_id >= *last) => break,
                    Some(part) => part_entries(&part, role, &mut sink),
                    None => damaged = true,
                }
            }
            sink.begin(&id, Time::from_millis(created));
            match message.child("error") {
                error if error.str("name") == "MessageAbortedError" => sink.notice(INTERRUPTED),
                error if error.has("name") => sink
                    .error(&error.child("data").first(&["message"]).unwrap_or_else(|| error.str("name").into_owned())),
                _ => {}
            }
        }
        self.cost += data.len() as u64;
        let place = Place { at: created.cast_unsigned(), key: id, state: String::new() };
        Ok(Some(Step { place, entries: sink.entries, damaged, broken_link: false }))
    }

    /// A fingerprint of the entries that a reader at the cursor has seen, for each of the last few messages, newest first.
    fn seen(&mut self, place: &Place, index: usize) -> io::Result<Vec<(Place, String)>> {
        let (mut seen, mut from) = (Vec::new(), order_of(place));
        while seen.len() < WATCHED_MESSAGES
            && let Some(step) = sql(self.step_from(&from, seen.is_empty()))?
        {
            let entries: Vec<&Entry> =
                step.entries.iter().take(if seen.is_empty() { index } else { usize::MAX }).collect();
            from = order_of(&step.place);
            seen.push((step.place, short_hash(json_line(&entries).as_bytes())));
        }
        Ok(seen)
    }
}

fn part_entries(part: &Record, role: Role, sink: &mut Sink) {
    match &*part.str("type") {
        "text" if !part.flag("synthetic") && !part.flag("ignored") => sink.message(role, &part.str("text")),
        "reasoning" => sink.reasoning(&part.str("text")),
        "compaction" => sink.notice(COMPACTED),
        "tool" => {
            let (tool, call_id, state) = (part.str("tool"), part.str("callID"), part.child("state"));
            sink.tool_call(&tool, &call_id, state.raw("input").unwrap_or_default());
            if matches!(&*state.str("status"), "completed" | "error") {
                sink.tool_result(&tool, &call_id, &state.first(&["output", "error"]).unwrap_or_default());
            }
        }
        _ => {}
    }
}

impl History for Messages {
    fn seek(&mut self, place: Option<&Place>) -> io::Result<()> {
        let newest = self
            .undone_from
            .clone()
            .map_or(((i64::MAX, String::new()), true), |undone| (undone, self.undone_part.is_some()));
        self.next = Some(place.map_or(newest, |place| (order_of(place), true)));
        Ok(())
    }

    fn previous(&mut self) -> io::Result<Option<Step>> {
        let Some((from, is_included)) = self.next.take() else { return Ok(None) };
        let step = sql(self.step_from(&from, is_included))?;
        self.next = step.as_ref().map(|step| (order_of(&step.place), false));
        Ok(step)
    }

    fn seal(&mut self, place: &Place, index: usize) -> io::Result<String> {
        Ok(self.seen(place, index)?.into_iter().map(|(_, hash)| hash).collect::<Vec<_>>().join("."))
    }

    fn check(&mut self, place: &Place, index: usize, seal: &str) -> io::Result<Validity> {
        let seen = self.seen(place, index)?;
        let is_undone = self.undone_from.as_ref().is_some_and(|undone| {
            order_of(place) > *undone || (order_of(place) == *undone && self.undone_part.is_none())
        });
        if is_undone || seen.first().is_none_or(|(found, _)| found.order() != place.order()) {
            return Ok(Validity::Expired);
        }
        let changed = seen.into_iter().zip(seal.split('.')).filter(|((_, now), then)| now != then);
        Ok(changed.last().map_or(Validity::Valid, |((oldest, _), _)| Validity::Revised(oldest)))
    }

    fn cost(&self) -> u64 {
        self.cost
    }
}
