//! Process information on Windows, from a cached listing of all processes.

use std::{
    ffi::OsString,
    sync::Mutex,
    time::{Duration, Instant},
};

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::facts::{Process, ProcessFacts};
use crate::{model::Time, platform::locked};

/// Windows can only list all processes at once, so one listing serves a whole burst of queries.
const CACHE_TTL: Duration = Duration::from_millis(100);

static TABLE: Mutex<Option<(System, Instant)>> = Mutex::new(None);

pub struct Windows;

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

/// A process that we may not inspect has the start time 0. Such a process is not one of this user's agents.
/// Under Wine, a process that was still being created when it was listed has a time beyond the calendar.
fn start_of(system: &System, pid: Pid) -> Option<Time> {
    let seconds = i64::try_from(live_process(system, pid)?.start_time()).ok().filter(|seconds| *seconds > 0)?;
    Time::from_millis(seconds * 1000)
}

/// The cached listing leaves out command lines and environments, since reading them for every process is slow.
fn strings(pid: u32, wanted: ProcessRefreshKind, pick: fn(&sysinfo::Process) -> &[OsString]) -> Option<Vec<String>> {
    let pid = Pid::from_u32(pid);
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
    Some(pick(system.process(pid)?).iter().map(|text| text.to_string_lossy().into_owned()).collect())
}

impl ProcessFacts for Windows {
    fn all_pids(&self) -> Vec<u32> {
        with_table(|system| Some(system.processes().keys().map(|pid| pid.as_u32()).collect())).unwrap_or_default()
    }

    fn find(&self, pid: u32) -> Option<Process> {
        let started = with_table(|system| start_of(system, Pid::from_u32(pid)))?;
        Some(Process { started, ..Process::default() })
    }

    fn parent(&self, pid: u32) -> Option<u32> {
        // A caller that has just connected may have finished starting after the listing, and we ask about it only once.
        locked(&TABLE).take_if(|(system, _)| start_of(system, Pid::from_u32(pid)).is_none());
        with_table(|system| {
            let child = live_process(system, Pid::from_u32(pid))?;
            let parent = live_process(system, child.parent()?)?;
            // Windows keeps a dead parent's pid, which a younger process may have taken since.
            (parent.start_time() <= child.start_time()).then(|| parent.pid().as_u32())
        })
    }

    fn command_line(&self, pid: u32) -> Vec<String> {
        let wanted = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
        strings(pid, wanted, sysinfo::Process::cmd).unwrap_or_default()
    }

    fn environment(&self, pid: u32) -> Vec<String> {
        let wanted = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
        strings(pid, wanted, sysinfo::Process::environ).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_process_younger_than_the_listing_has_its_parent() {
        let own_pid = std::process::id();
        Windows.find(own_pid).unwrap();
        let mut child = Command::new("cmd").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        // However long that start took, the listing counts as fresh.
        locked(&TABLE).as_mut().unwrap().1 = Instant::now();
        let found = Windows.parent(child.id());
        child.wait().unwrap();
        assert_eq!(found, Some(own_pid));
    }
}
