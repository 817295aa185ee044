//! Finds the process that holds a thread's lock, without touching the lock.
//!
//! Linux has a table of locks. macOS only lists open files, which serves because Codex keeps a lock file open just as
//! long as it holds the lock, or for a moment to test it. Windows gives neither.

use std::{collections::BTreeMap, path::Path};

use crate::platform::{FACTS_OF, System, process};

/// Caches what the system says, so it is made anew for each look at the locks.
pub struct LockHolders<'a> {
    /// The daemon and the processes in Codex's panes, which include a managed Codex's server.
    likely_pids: &'a [u32],
    by_file_identity: Option<BTreeMap<u64, u32>>,
}

impl<'a> LockHolders<'a> {
    pub fn new(likely_pids: &'a [u32]) -> Self {
        Self { likely_pids, by_file_identity: None }
    }

    /// On macOS this asks only the likely processes.
    pub fn find(&mut self, file_identity: u64) -> Option<u32> {
        let files_of = |pid: &u32| process::open_files(*pid).into_iter().zip(std::iter::repeat(*pid));
        let holders = self.by_file_identity.get_or_insert_with(|| match FACTS_OF {
            // If two processes have a file open, the first in the list counts.
            System::Macos => self.likely_pids.iter().rev().flat_map(files_of).collect(),
            System::Linux | System::Windows => process::lock_holders(),
        });
        holders.get(&file_identity).copied()
    }

    /// Like [`Self::find`], but on macOS goes on to ask every process, which is slow.
    pub fn find_anywhere(&mut self, path: &Path, file_identity: u64) -> Option<u32> {
        let found = self.find(file_identity);
        if found.is_some() || FACTS_OF != System::Macos {
            return found;
        }
        // A child has its parent's files until it runs its own program.
        let openers = process::openers(path).into_iter();
        openers.filter_map(|pid| Some((process::find(pid)?.started, pid))).min().map(|(_, pid)| pid)
    }
}

/// Whether a process that was found to hold a lock still does. On macOS it may only have been testing the lock.
pub fn still_holds(pid: u32, file_identity: u64) -> bool {
    match FACTS_OF {
        System::Macos => process::open_files(pid).contains(&file_identity),
        System::Linux | System::Windows => true,
    }
}
