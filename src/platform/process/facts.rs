//! What an operating system can say about a process.

use std::{collections::BTreeMap, path::Path};

use crate::model::Time;

/// A live process. Its start time tells it from a later process with the same pid.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Process {
    /// Rounded down to a second on Windows.
    pub started: Time,
    /// Linux's start time in ticks since boot, which no change of the clock moves.
    pub start_ticks: Option<u64>,
    /// Suspended, as by Ctrl-Z.
    pub is_stopped: bool,
}

/// Each system answers what it can. An answer is empty if the system does not tell, or if the process is gone.
/// The functions of the same names in the parent module say what each answer means.
pub trait ProcessFacts {
    fn all_pids(&self) -> Vec<u32>;

    fn find(&self, pid: u32) -> Option<Process>;

    fn parent(&self, pid: u32) -> Option<u32>;

    fn command_line(&self, pid: u32) -> Vec<String>;

    /// Each item is `NAME=value`.
    fn environment(&self, pid: u32) -> Vec<String>;

    fn open_files(&self, _pid: u32) -> Vec<u64> {
        Vec::new()
    }

    fn openers(&self, _path: &Path) -> Vec<u32> {
        Vec::new()
    }

    fn listening_ports(&self, _pid: u32) -> Vec<u16> {
        Vec::new()
    }

    fn holds_lock(&self, _pid: u32, _file_identity: u64) -> bool {
        false
    }

    fn lock_holders(&self) -> BTreeMap<u64, u32> {
        BTreeMap::new()
    }
}
