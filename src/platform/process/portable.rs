//! Process information on macOS and Windows, from a cached listing of all processes.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    sync::Mutex,
    time::{Duration, Instant},
};

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::identity::Process;
use crate::{model::Time, platform::locked};

/// Windows can only list all processes at once, so one listing serves a whole burst of queries.
const CACHE_TTL: Duration = Duration::from_millis(100);

static TABLE: Mutex<Option<(System, Instant)>> = Mutex::new(None);

fn with_table<T>(read: impl FnOnce(&System) -> Option<T>) -> Option<T> {
    let mut table = locked(&TABLE);
    if table.as_ref().is_none_or(|(_, listed_at)| listed_at.elapsed() > CACHE_TTL) {
        let mut system = System::new().inspect_err(|error| tracing::warn!("cannot list processes: {error}")).ok()?;
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing());
        *table = Some((system, Instant::now()));
    }
    let (system, _) = table.as_ref()?;
    read(system)
}

fn live_process(system: &System, pid: Pid) -> Option<&sysinfo::Process> {
    system.process(pid).filter(|process| pid.as_u32() != 0 && process.status() != ProcessStatus::Zombie)
}

/// `None` if the process is gone or is a zombie.
pub fn find(pid: u32) -> Option<Process> {
    let describe = |process: &sysinfo::Process| (process.start_time(), process.status());
    let (seconds, status) = with_table(|system| live_process(system, Pid::from_u32(pid)).map(describe))?;
    // The start time is 0 for a process that we may not inspect. Such a process is not one of this user's agents.
    let started = Time::from_millis(i64::try_from(seconds).ok().filter(|seconds| *seconds > 0)? * 1000)?;
    Some(Process { started, start_ticks: None, is_stopped: status == ProcessStatus::Stop })
}

pub fn parent(pid: u32) -> Option<u32> {
    // A caller that has just connected may be younger than the listing, and we ask about it only once.
    locked(&TABLE).take_if(|(system, _)| system.process(Pid::from_u32(pid)).is_none());
    with_table(|system| {
        let child = live_process(system, Pid::from_u32(pid))?;
        let parent = live_process(system, child.parent()?)?;
        // Windows keeps a dead parent's pid, which a younger process may have taken since.
        (parent.start_time() <= child.start_time()).then(|| parent.pid().as_u32())
    })
}

/// The cached listing leaves out command lines and environments, since reading them for every process is slow.
fn strings(pid: u32, wanted: ProcessRefreshKind, pick: fn(&sysinfo::Process) -> &[OsString]) -> Option<Vec<String>> {
    let pid = Pid::from_u32(pid);
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
    Some(pick(system.process(pid)?).iter().map(|text| text.to_string_lossy().into_owned()).collect())
}

/// Returns an empty list if the command line cannot be read.
pub fn command_line(pid: u32) -> Vec<String> {
    strings(pid, ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always), sysinfo::Process::cmd).unwrap_or_default()
}

/// The `NAME=value` pairs with which a process was started. Empty if they cannot be read.
pub fn environment(pid: u32) -> Vec<String> {
    let wanted = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    strings(pid, wanted, sysinfo::Process::environ).unwrap_or_default()
}

/// Only Linux reports which process holds a lock.
pub fn holds_lock(_pid: u32, _file_identity: u64) -> bool {
    false
}

pub fn lock_holders() -> BTreeMap<u64, u32> {
    BTreeMap::new()
}

/// Only Linux reports a process's ports without the help of another program.
pub fn listening_ports(_pid: u32) -> Vec<u16> {
    Vec::new()
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_process_younger_than_the_listing_has_its_parent() {
        let own_pid = std::process::id();
        find(own_pid).unwrap();
        let reads_stdin = if cfg!(windows) { "cmd" } else { "cat" };
        let mut child = Command::new(reads_stdin).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        // However long that start took, the listing counts as fresh.
        locked(&TABLE).as_mut().unwrap().1 = Instant::now();
        let found = parent(child.id());
        child.wait().unwrap();
        assert_eq!(found, Some(own_pid));
    }
}
