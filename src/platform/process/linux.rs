//! Process information from `/proc`, which also gives start times in ticks and the table of file locks.

use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::facts::{Process, ProcessFacts};
use crate::model::Time;

pub struct Linux;

struct Stat {
    parent: u32,
    start_ticks: u64,
    is_stopped: bool,
}

fn stat(pid: u32) -> Option<Stat> {
    let mut buffer = [0; 1024];
    let len = fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut buffer).ok()?;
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

fn read_nul_separated(pid: u32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}

fn all_pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn descriptors(pid: u32) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

fn open_regular_files(pid: u32) -> impl Iterator<Item = Metadata> {
    descriptors(pid).filter_map(|descriptor| fs::metadata(descriptor).ok()).filter(Metadata::is_file)
}

impl ProcessFacts for Linux {
    fn all_pids(&self) -> Vec<u32> {
        all_pids().collect()
    }

    fn find(&self, pid: u32) -> Option<Process> {
        let Stat { start_ticks: ticks, is_stopped, .. } = stat(pid)?;
        let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
        let uptime_ms = uptime.tv_sec * 1000 + uptime.tv_nsec / 1_000_000;
        let started_ms = i64::try_from(ticks * 1000 / rustix::param::clock_ticks_per_second()).ok()?;
        Some(Process { started: Time::now().shifted(started_ms - uptime_ms), start_ticks: Some(ticks), is_stopped })
    }

    fn parent(&self, pid: u32) -> Option<u32> {
        Some(stat(pid)?.parent)
    }

    fn command_line(&self, pid: u32) -> Vec<String> {
        read_nul_separated(pid, "cmdline")
    }

    fn environment(&self, pid: u32) -> Vec<String> {
        read_nul_separated(pid, "environ")
    }

    fn open_files(&self, pid: u32) -> Vec<u64> {
        open_regular_files(pid).map(|file| file.ino()).collect()
    }

    fn openers(&self, path: &Path) -> Vec<u32> {
        let Ok(wanted) = fs::metadata(path) else { return Vec::new() };
        let is_wanted = |file: Metadata| file.dev() == wanted.dev() && file.ino() == wanted.ino();
        all_pids().filter(|pid| open_regular_files(*pid).any(is_wanted)).collect()
    }

    fn listening_ports(&self, pid: u32) -> Vec<u16> {
        const LISTENING: &str = "0A";
        let open: Vec<_> = descriptors(pid).filter_map(|descriptor| fs::read_link(descriptor).ok()).collect();
        let is_open = |inode: &str| open.contains(&format!("socket:[{inode}]").into());
        let port = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, address, _, LISTENING, _, _, _, _, _, inode, ..] if is_open(inode) => {
                u16::from_str_radix(address.split_once(':')?.1, 16).ok()
            }
            _ => None,
        };
        fs::read_to_string(format!("/proc/{pid}/net/tcp")).unwrap_or_default().lines().filter_map(port).collect()
    }

    fn holds_lock(&self, pid: u32, file_identity: u64) -> bool {
        let pid = pid.to_string();
        let inode = format!(":{file_identity}");
        fs::read_to_string("/proc/locks").unwrap_or_default().lines().any(|line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            matches!(fields[..], [_, "FLOCK", _, _, holder, file, ..] if holder == pid && file.ends_with(&inode))
        })
    }

    fn lock_holders(&self) -> BTreeMap<u64, u32> {
        let holder = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "FLOCK", _, "WRITE", pid, file, ..] => {
                Some((file.rsplit(':').next()?.parse().ok()?, pid.parse().ok()?))
            }
            _ => None,
        };
        fs::read_to_string("/proc/locks").unwrap_or_default().lines().filter_map(holder).collect()
    }
}
