//! Process information from `/proc`, which also gives start times in ticks and the table of file locks.

use std::{collections::BTreeMap, io::Read};

use super::identity::Process;
use crate::model::Time;

struct Stat {
    parent: u32,
    start_ticks: u64,
    is_stopped: bool,
}

fn stat(pid: u32) -> Option<Stat> {
    let mut buffer = [0; 1024];
    let len = std::fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut buffer).ok()?;
    // The process's name comes first and may contain any character, including brackets.
    let after_name = memchr::memrchr(b')', &buffer[..len])? + 1;
    let mut fields = str::from_utf8(&buffer[after_name..len]).ok()?.split_whitespace();
    let state = fields.next()?;
    if matches!(state, "Z" | "X") {
        return None;
    }
    let parent = fields.next()?.parse().ok()?;
    let start_ticks = fields.nth(17)?.parse().ok()?;
    Some(Stat { parent, start_ticks, is_stopped: state == "T" })
}

pub fn parent(pid: u32) -> Option<u32> {
    Some(stat(pid)?.parent)
}

/// `None` if the process is gone or is a zombie.
pub fn find(pid: u32) -> Option<Process> {
    let Stat { start_ticks: ticks, is_stopped, .. } = stat(pid)?;
    let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    let uptime_ms = uptime.tv_sec * 1000 + uptime.tv_nsec / 1_000_000;
    let started_ms = i64::try_from(ticks * 1000 / rustix::param::clock_ticks_per_second()).ok()?;
    Some(Process { started: Time::now().shifted(started_ms - uptime_ms), start_ticks: Some(ticks), is_stopped })
}

fn read_nul_separated(pid: u32, file: &str) -> Vec<String> {
    let bytes = std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}

/// Returns an empty list if the command line cannot be read.
pub fn command_line(pid: u32) -> Vec<String> {
    read_nul_separated(pid, "cmdline")
}

/// The `NAME=value` pairs with which a process was started. Empty if they cannot be read.
pub fn environment(pid: u32) -> Vec<String> {
    read_nul_separated(pid, "environ")
}

/// Whether `pid` holds a lock on the file. This reads the kernel's table, and does not touch the lock itself.
pub fn holds_lock(pid: u32, file_identity: u64) -> bool {
    let pid = pid.to_string();
    let inode = format!(":{file_identity}");
    std::fs::read_to_string("/proc/locks").unwrap_or_default().lines().any(|line| {
        let fields: Vec<_> = line.split_whitespace().collect();
        matches!(fields[..], [_, "FLOCK", _, _, holder, file, ..] if holder == pid && file.ends_with(&inode))
    })
}

/// The pid that holds each exclusive `flock`, by the file's identity.
pub fn lock_holders() -> BTreeMap<u64, u32> {
    let holder = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "FLOCK", _, "WRITE", pid, file, ..] => Some((file.rsplit(':').next()?.parse().ok()?, pid.parse().ok()?)),
        _ => None,
    };
    std::fs::read_to_string("/proc/locks").unwrap_or_default().lines().filter_map(holder).collect()
}

/// The IPv4 ports on which a process listens, by the kernel's tables.
pub fn listening_ports(pid: u32) -> Vec<u16> {
    const LISTENING: &str = "0A";
    let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let open: Vec<_> = descriptors.filter_map(|descriptor| std::fs::read_link(descriptor.path()).ok()).collect();
    let port = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, address, _, LISTENING, _, _, _, _, _, inode, ..] if open.contains(&format!("socket:[{inode}]").into()) => {
            u16::from_str_radix(address.split_once(':')?.1, 16).ok()
        }
        _ => None,
    };
    std::fs::read_to_string(format!("/proc/{pid}/net/tcp")).unwrap_or_default().lines().filter_map(port).collect()
}
