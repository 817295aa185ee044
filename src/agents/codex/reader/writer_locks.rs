//! The threads that are loaded. Each has a lock in `thread-writer-locks/`, held by the daemon or by its own terminal.

use std::{collections::BTreeMap, path::Path, time::Duration};

use super::lock_holders::{LockHolders, still_holds};
use crate::{
    model::Time,
    platform::{
        FACTS_OF, System,
        files::{self, FileStamp},
        process,
    },
    providers::{home::Home, provider::is_valid_id},
};

pub const LOCKS_FOLDER: &str = "thread-writer-locks";
/// The file that a killed writer leaves is rechecked only this often, because finding a lock's holder is slow.
const RECHECK_INTERVAL: Duration = Duration::from_secs(2);
/// On macOS every process is asked about such a file only this often, because that is slower still.
const SEARCH_INTERVAL: Duration = Duration::from_secs(30);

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
    /// When every process was last asked, and not only the likely ones.
    searched_at: Time,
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

    /// Whether the thread's writer was killed, which leaves the file behind. Windows does not say who holds a lock.
    pub fn has_died(&self, id: &str) -> bool {
        FACTS_OF != System::Windows && self.has_file(id) && self.writer_of(id).is_none()
    }

    /// Whether the thread has a lock file, held or not.
    pub fn has_file(&self, id: &str) -> bool {
        self.0.contains_key(id)
    }

    /// `likely_pids` are the processes that are asked first, on a system that has no table of locks.
    pub fn refresh(&mut self, home: &Home, likely_pids: &[u32]) {
        let mut before = std::mem::take(&mut self.0);
        let mut holders = LockHolders::new(likely_pids);
        for name in home.names_in(&home.join(LOCKS_FOLDER)) {
            let Some(id) = name.strip_suffix(".lock").filter(|id| is_valid_id(id)) else { continue };
            let path = home.join(LOCKS_FOLDER).join(&name);
            let Some(stamp) = stamp_of(&path) else { continue };
            let earlier = before.remove(id).filter(|lock| lock.stamp == stamp);
            self.0.insert(id.to_owned(), check_lock(&path, stamp, earlier, &mut holders));
        }
    }
}

/// `earlier` is the result of the last check of the same file.
fn check_lock(path: &Path, stamp: FileStamp, earlier: Option<WriterLock>, holders: &mut LockHolders) -> WriterLock {
    let is_new = stamp.modified.elapsed().is_ok_and(|age| age < RECHECK_INTERVAL);
    let is_due = |lock: &WriterLock| is_new || Time::now().since(lock.checked_at) >= RECHECK_INTERVAL;
    // A leftover file keeps its old time when it is locked again, so the last check's time is used.
    let since = earlier.as_ref().map_or(stamp.modified.into(), |lock| lock.checked_at);
    let now = Time::now();
    let recent_search = match earlier {
        None => None,
        Some(lock) => match lock.writer {
            None if is_due(&lock) => Some(lock.searched_at).filter(|at| now.since(*at) < SEARCH_INTERVAL),
            None => return lock,
            Some(writer) if process::find(writer.pid).is_none() => None,
            Some(_) if !is_due(&lock) => return lock,
            Some(writer) if still_holds(writer.pid, stamp.identity) => return WriterLock { checked_at: now, ..lock },
            Some(_) => None,
        },
    };
    let pid = match recent_search {
        Some(_) => holders.find(stamp.identity),
        None => holders.find_anywhere(path, stamp.identity),
    };
    let writer = pid.and_then(|pid| Some(ThreadWriter { pid, since: since.max(process::find(pid)?.started) }));
    WriterLock { stamp, writer, checked_at: now, searched_at: recent_search.unwrap_or(now) }
}

fn stamp_of(path: &Path) -> Option<FileStamp> {
    FileStamp::of(&files::open_regular(path).ok()?).ok()
}

#[cfg(all(test, unix))]
mod tests {
    use std::{
        fs::File,
        process::{Command, Stdio},
    };

    use super::*;

    #[test]
    fn a_lock_has_its_holder_whether_or_not_that_is_a_likely_process() {
        if FACTS_OF == System::Windows {
            return;
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        let stamp = stamp_of(file.path()).unwrap();
        file.as_file().lock().unwrap();
        for likely_pids in [vec![std::process::id()], Vec::new()] {
            let lock = check_lock(file.path(), stamp, None, &mut LockHolders::new(&likely_pids));
            assert_eq!(lock.writer.map(|writer| writer.pid), Some(std::process::id()));
        }
    }

    #[test]
    fn an_unlikely_process_that_takes_over_a_leftover_lock_is_found_by_the_next_search() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let stamp = stamp_of(file.path()).unwrap();
        file.as_file().lock().unwrap();
        let is_found_after_search_at = |searched_at| {
            let leftover = WriterLock { stamp, writer: None, checked_at: Time::default(), searched_at };
            check_lock(file.path(), stamp, Some(leftover), &mut LockHolders::new(&[])).writer.is_some()
        };
        assert_eq!(is_found_after_search_at(Time::now()), FACTS_OF == System::Linux);
        assert_eq!(is_found_after_search_at(Time::default()), FACTS_OF != System::Windows);
    }

    #[test]
    fn a_process_that_only_tested_a_lock_does_not_stay_its_holder() {
        if FACTS_OF != System::Macos {
            return;
        }
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("thread.lock");
        let held = File::create(&path).unwrap();
        let stamp = FileStamp::of(&held).unwrap();
        let mut tester = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let writer = Some(ThreadWriter { pid: tester.id(), since: Time::default() });
        let earlier = WriterLock { stamp, writer, checked_at: Time::default(), searched_at: Time::default() };
        let lock = check_lock(&path, stamp, Some(earlier), &mut LockHolders::new(&[std::process::id()]));
        tester.wait().unwrap();
        assert_eq!(lock.writer.map(|writer| writer.pid), Some(std::process::id()));
    }
}
