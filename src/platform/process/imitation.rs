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
        System::Macos => &LikeMacos,
        System::Windows => &LikeWindows,
    }
}

struct LikeMacos;

impl ProcessFacts for LikeMacos {
    fn find(&self, pid: u32) -> Option<Process> {
        Some(Process { start_ticks: None, ..Linux.find(pid)? })
    }

    fn parent(&self, pid: u32) -> Option<u32> {
        Linux.parent(pid)
    }

    fn command_line(&self, pid: u32) -> Vec<String> {
        Linux.command_line(pid)
    }

    /// macOS hides the variables of the programs that come with it, such as its shells.
    fn environment(&self, pid: u32) -> Vec<String> {
        let program = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        let comes_with_system = program.starts_with("/bin") || program.starts_with("/usr/bin");
        if comes_with_system { Vec::new() } else { Linux.environment(pid) }
    }

    fn open_files(&self, pid: u32) -> Vec<u64> {
        Linux.open_files(pid)
    }

    fn openers(&self, path: &Path) -> Vec<u32> {
        Linux.openers(path)
    }

    fn listening_ports(&self, pid: u32) -> Vec<u16> {
        Linux.listening_ports(pid)
    }
}

struct LikeWindows;

impl ProcessFacts for LikeWindows {
    fn find(&self, pid: u32) -> Option<Process> {
        let whole_seconds = Linux.find(pid)?.started.millis() / 1000;
        Some(Process { started: Time::from_millis(whole_seconds * 1000)?, ..Process::default() })
    }

    fn parent(&self, pid: u32) -> Option<u32> {
        Linux.parent(pid)
    }

    fn command_line(&self, pid: u32) -> Vec<String> {
        Linux.command_line(pid)
    }

    fn environment(&self, pid: u32) -> Vec<String> {
        Linux.environment(pid)
    }
}
