//! Looking at other processes, without signalling them.

use crate::model::Time;

#[cfg(windows)]
use super::windows::process_info;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Process {
    pub started: Time,
    /// Linux's start time in ticks since boot, which no change of the clock moves.
    pub start_ticks: Option<u64>,
}

/// Deeper than any real process tree; ends a walk through reused pids.
const MAX_ANCESTORS: usize = 64;

/// `None` if the process is gone or is a zombie.
pub fn find(pid: u32) -> Option<Process> {
    if pid == 0 { None } else { process_info(pid) }
}

/// Parent first.
pub fn ancestors(pid: u32) -> Vec<u32> {
    std::iter::successors(parent(pid), |pid| parent(*pid)).take_while(|pid| *pid != 0).take(MAX_ANCESTORS).collect()
}

#[cfg(windows)]
use super::windows::parent;
#[cfg(target_os = "linux")]
use linux::{parent, process_info};
#[cfg(target_os = "macos")]
use macos::{parent, process_info};

/// Whether the kernel lists `pid` as holding a lock on a file. Reads the kernel's table; the lock itself is not touched.
pub fn holds_lock(pid: u32, file_identity: u64) -> bool {
    let (pid, inode) = (pid.to_string(), format!(":{file_identity}"));
    cfg!(target_os = "linux")
        && std::fs::read_to_string("/proc/locks").unwrap_or_default().lines().any(|line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            matches!(fields[..], [_, "FLOCK", _, _, holder, file, ..] if holder == pid && file.ends_with(&inode))
        })
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::Read;

    use super::{Process, Time};

    /// The parent and the start time in ticks, of a process that is not a zombie.
    fn stat(pid: u32) -> Option<(u32, u64)> {
        let mut buffer = [0; 1024];
        let len = std::fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut buffer).ok()?;
        // The name comes first and may hold anything, brackets too.
        let after_name = memchr::memrchr(b')', &buffer[..len])? + 1;
        let mut fields = str::from_utf8(&buffer[after_name..len]).ok()?.split_whitespace();
        fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
        Some((fields.next()?.parse().ok()?, fields.nth(17)?.parse().ok()?))
    }

    pub fn parent(pid: u32) -> Option<u32> {
        Some(stat(pid)?.0)
    }

    pub fn process_info(pid: u32) -> Option<Process> {
        let (_, ticks) = stat(pid)?;
        let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
        let uptime_ms = uptime.tv_sec * 1000 + uptime.tv_nsec / 1_000_000;
        let started_ms = i64::try_from(ticks * 1000 / rustix::param::clock_ticks_per_second()).ok()?;
        Some(Process { started: Time::now().shifted(started_ms - uptime_ms), start_ticks: Some(ticks) })
    }
}

#[cfg(target_os = "macos")]
mod macos {
    use super::{Process, Time};

    fn bsd_info(pid: u32) -> Option<libc::proc_bsdinfo> {
        let mut info = std::mem::MaybeUninit::<libc::proc_bsdinfo>::zeroed();
        let size = i32::try_from(size_of::<libc::proc_bsdinfo>()).ok()?;
        // SAFETY: the buffer has the size that we pass, and all zeros is a valid `proc_bsdinfo`.
        let (written, info) = unsafe {
            (
                libc::proc_pidinfo(i32::try_from(pid).ok()?, libc::PROC_PIDTBSDINFO, 0, info.as_mut_ptr().cast(), size),
                info.assume_init(),
            )
        };
        (written == size && info.pbi_status != libc::SZOMB).then_some(info)
    }

    pub fn parent(pid: u32) -> Option<u32> {
        Some(bsd_info(pid)?.pbi_ppid)
    }

    pub fn process_info(pid: u32) -> Option<Process> {
        let info = bsd_info(pid)?;
        let millis = i64::try_from(info.pbi_start_tvsec * 1000 + info.pbi_start_tvusec / 1000).ok()?;
        Some(Process { started: Time::from_millis(millis)?, start_ticks: None })
    }
}
