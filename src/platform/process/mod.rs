//! Looking at other processes, without signalling them.

mod identity;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;

pub use identity::Process;
#[cfg(target_os = "linux")]
use linux as os;
pub use os::{command_line, environment, find, holds_lock, listening_ports, lock_holders};
#[cfg(not(target_os = "linux"))]
use portable as os;

/// This is deeper than any real process tree. It ends a walk that loops because of reused pids.
const MAX_ANCESTORS: usize = 64;

/// One variable with which a process was started: empty if it was not set, and `None` if we cannot tell. Linux only.
pub fn variable(pid: u32, name: &str) -> Option<String> {
    let all = std::fs::read(format!("/proc/{pid}/environ")).ok()?;
    if all.is_empty() || !cfg!(target_os = "linux") {
        return None;
    }
    let value = all.split(|byte| *byte == 0).find_map(|pair| pair.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    String::from_utf8(value.unwrap_or_default().to_vec()).ok()
}

/// Returns the process's ancestors, parent first.
pub fn ancestors(pid: u32) -> Vec<u32> {
    let parents = std::iter::successors(os::parent(pid), |pid| os::parent(*pid));
    parents.take_while(|pid| *pid != 0).take(MAX_ANCESTORS).collect()
}
