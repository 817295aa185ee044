//! The threads that are loaded. Each has a lock in `thread-writer-locks/`, held by the daemon or by its own terminal.

use std::{collections::BTreeMap, path::Path, time::Duration};

use crate::{
    model::Time,
    platform::{
        files::{self, FileStamp},
        process,
    },
    providers::{home::Home, provider::is_valid_id},
};

pub const LOCKS_FOLDER: &str = "thread-writer-locks";
/// The file that a killed writer leaves is rechecked only this often, because the kernel's lock table is slow to read.
const RECHECK_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ThreadWriter {
    pub pid: u32,
    /// When the process loaded the thread.
    pub since: Time,
}

struct WriterLock {
    stamp: FileStamp,
    writer: Option<ThreadWriter>,
    checked_at: Time,
}

#[derive(Default)]
pub struct WriterLocks(BTreeMap<String, WriterLock>);

impl WriterLocks {
    pub fn writer_of(&self, id: &str) -> Option<ThreadWriter> {
        self.0.get(id)?.writer
    }

    pub fn all(&self) -> impl Iterator<Item = (&String, ThreadWriter)> {
        self.0.iter().filter_map(|(id, lock)| Some((id, lock.writer?)))
    }

    /// Whether the thread's writer was killed, which leaves the file behind. Only Linux says who holds a lock.
    pub fn has_died(&self, id: &str) -> bool {
        cfg!(target_os = "linux") && self.has_file(id) && self.writer_of(id).is_none()
    }

    /// Whether the thread has a lock file, held or not.
    pub fn has_file(&self, id: &str) -> bool {
        self.0.contains_key(id)
    }

    pub fn refresh(&mut self, home: &Home) {
        let mut before = std::mem::take(&mut self.0);
        let mut table = None;
        for name in home.names_in(&home.join(LOCKS_FOLDER)) {
            let Some(id) = name.strip_suffix(".lock").filter(|id| is_valid_id(id)) else { continue };
            let Some(stamp) = stamp_of(&home.join(LOCKS_FOLDER).join(&name)) else { continue };
            let is_new = stamp.modified.elapsed().is_ok_and(|age| age < RECHECK_INTERVAL);
            let lock = match before.remove(id).filter(|lock| lock.stamp == stamp) {
                Some(lock) if lock.writer.is_some_and(|writer| process::find(writer.pid).is_some()) => lock,
                Some(lock)
                    if lock.writer.is_none() && Time::now().since(lock.checked_at) < RECHECK_INTERVAL && !is_new =>
                {
                    lock
                }
                earlier => {
                    let pid = table.get_or_insert_with(process::lock_holders).get(&stamp.identity).copied();
                    // A leftover file keeps its old time when it is locked again, so the last check's time is used.
                    let since = earlier.map_or(stamp.modified.into(), |lock| lock.checked_at);
                    let writer =
                        pid.and_then(|pid| Some(ThreadWriter { pid, since: since.max(process::find(pid)?.started) }));
                    WriterLock { stamp, writer, checked_at: Time::now() }
                }
            };
            self.0.insert(id.to_owned(), lock);
        }
    }
}

fn stamp_of(path: &Path) -> Option<FileStamp> {
    FileStamp::of(&files::open_regular(path).ok()?).ok()
}
