//! Looking at other processes, without signalling them.

mod facts;
#[cfg(target_os = "linux")]
mod imitation;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(target_os = "macos", test))]
mod macos_arguments;
#[cfg(test)]
mod tests;
#[cfg(windows)]
mod windows;

use std::{collections::BTreeMap, path::Path};

pub use facts::Process;
use facts::ProcessFacts;

#[cfg(target_os = "linux")]
const FACTS: &dyn ProcessFacts = imitation::facts_of(super::FACTS_OF);
#[cfg(target_os = "macos")]
const FACTS: &dyn ProcessFacts = &macos::Macos;
#[cfg(windows)]
const FACTS: &dyn ProcessFacts = &windows::Windows;

/// This is deeper than any real process tree. It ends a walk that loops because of reused pids.
const MAX_ANCESTORS: usize = 64;

/// Every process that may be this user's. Empty if they cannot be listed.
pub fn all_pids() -> Vec<u32> {
    FACTS.all_pids()
}

/// `None` if the process is gone or is a zombie.
pub fn find(pid: u32) -> Option<Process> {
    FACTS.find(pid)
}

/// Returns the process's ancestors, parent first.
pub fn ancestors(pid: u32) -> Vec<u32> {
    let parents = std::iter::successors(FACTS.parent(pid), |pid| FACTS.parent(*pid));
    parents.take_while(|pid| *pid != 0).take(MAX_ANCESTORS).collect()
}

/// Returns an empty list if the command line cannot be read.
pub fn command_line(pid: u32) -> Vec<String> {
    FACTS.command_line(pid)
}

/// The name and the value of each variable with which a process was started. Empty if they cannot be read.
pub fn environment(pid: u32) -> Vec<(String, String)> {
    let split = |pair: &String| pair.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
    FACTS.environment(pid).iter().filter_map(split).collect()
}

/// One variable with which a process was started: empty if it was not set, and `None` if we cannot tell.
pub fn variable(pid: u32, name: &str) -> Option<String> {
    let pairs = environment(pid);
    let value = pairs.iter().find(|(found, _)| found == name).map(|(_, value)| value.clone());
    (!pairs.is_empty()).then(|| value.unwrap_or_default())
}

/// The identities of the files that a process has open. Windows does not tell.
pub fn open_files(pid: u32) -> Vec<u64> {
    FACTS.open_files(pid)
}

/// The processes that have a file open. This looks at every process, so it is slow. Windows does not tell.
pub fn openers(path: &Path) -> Vec<u32> {
    FACTS.openers(path)
}

/// The IPv4 ports on which a process listens. Windows does not tell.
pub fn listening_ports(pid: u32) -> Vec<u16> {
    FACTS.listening_ports(pid)
}

/// Whether `pid` holds a lock on the file. This does not touch the lock itself. Only Linux tells.
pub fn holds_lock(pid: u32, file_identity: u64) -> bool {
    FACTS.holds_lock(pid, file_identity)
}

/// The pid that holds each exclusive `flock`, by the file's identity. Only Linux tells.
pub fn lock_holders() -> BTreeMap<u64, u32> {
    FACTS.lock_holders()
}

/// The processes whose working directory is in this folder. Only Linux tells; elsewhere the list is empty.
pub fn working_in(folder: &Path) -> Vec<u32> {
    let works_there =
        |pid: &u32| std::fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd.starts_with(folder));
    if cfg!(target_os = "linux") { all_pids().into_iter().filter(works_there).collect() } else { Vec::new() }
}
