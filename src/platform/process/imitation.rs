//! Linux's facts, cut down to what another system gives, so that tests on Linux show whether those are enough.

use std::path::Path;

use super::{
    facts::{Process, ProcessFacts},
    linux::Linux,
};
use crate::{model::Time, platform::System};

pub const fn facts_of(system: System) -> &'static dyn ProcessFacts {
    match system {
        System::Linux => &Linux,
        System::Macos => &Imitation::Macos,
        System::Windows => &Imitation::Windows,
    }
}

enum Imitation {
    Macos,
    Windows,
}

fn comes_with_the_system(pid: u32) -> bool {
    let program = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
    program.starts_with("/bin") || program.starts_with("/usr/bin")
}

/// Neither system says who holds a lock.
impl ProcessFacts for Imitation {
    fn all_pids(&self) -> Vec<u32> {
        Linux.all_pids()
    }

    fn find(&self, pid: u32) -> Option<Process> {
        let process = Linux.find(pid)?;
        match self {
            Self::Macos => Some(Process { start_ticks: None, ..process }),
            Self::Windows => {
                let started = Time::from_millis(process.started.millis() / 1000 * 1000)?;
                Some(Process { started, ..Process::default() })
            }
        }
    }

    fn parent(&self, pid: u32) -> Option<u32> {
        Linux.parent(pid)
    }

    fn command_line(&self, pid: u32) -> Vec<String> {
        Linux.command_line(pid)
    }

    fn environment(&self, pid: u32) -> Vec<String> {
        match self {
            // macOS hides the variables of its own programs, such as its shells.
            Self::Macos if comes_with_the_system(pid) => Vec::new(),
            Self::Macos | Self::Windows => Linux.environment(pid),
        }
    }

    fn open_files(&self, pid: u32) -> Vec<u64> {
        match self {
            Self::Macos => Linux.open_files(pid),
            Self::Windows => Vec::new(),
        }
    }

    fn openers(&self, path: &Path) -> Vec<u32> {
        match self {
            Self::Macos => Linux.openers(path),
            Self::Windows => Vec::new(),
        }
    }

    fn listening_ports(&self, pid: u32) -> Vec<u16> {
        match self {
            Self::Macos => Linux.listening_ports(pid),
            Self::Windows => Vec::new(),
        }
    }
}
