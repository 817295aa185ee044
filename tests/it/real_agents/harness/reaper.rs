//! The ancestor of every process in a fixture, which kills them all at the end.
//!
//! Agents start daemons that leave their session and their parent. The reaper is a Linux subreaper, so they stay its
//! descendants, and it needs no names to find them. It kills them when its input closes, even if the test is killed.

use std::{
    fs,
    io::Write,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use rustix::process::{getpid, set_child_subreaper};

use crate::support::Lab;

/// The reaper adopts the children of a killed child, and kills them in the next round. Bash is sure to reap them
/// only while it waits for `sleep`.
const SCRIPT: &str = r#"
while read -r line; do eval "$line"; done
while children=$(</proc/$$/task/$$/children); [[ $children ]]; do kill -KILL $children 2>/dev/null; sleep 0.01; done
"#;

pub struct ProcessReaper(Child);

pub struct Descendant {
    pub pid: u32,
    pub group: u32,
    pub session: u32,
}

impl ProcessReaper {
    pub fn start(lab: &Lab) -> Self {
        let mut command = lab.program("bash");
        // The reaper has its own process group, so that it outlives a Ctrl-C.
        command.args(["-c", SCRIPT]).stdin(Stdio::piped()).process_group(0);
        adopt_orphans(&mut command);
        Self(command.spawn().unwrap())
    }

    /// Runs one line of bash, which must not block.
    pub fn run(&self, line: &str) {
        self.0.stdin.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// Parents come before their children.
    pub fn descendants(&self) -> Vec<Descendant> {
        let mut found = Vec::new();
        collect_descendants(self.0.id(), &mut found);
        found
    }
}

impl Drop for ProcessReaper {
    fn drop(&mut self) {
        // `wait` first closes the script's input, which starts the killing.
        let _ = self.0.wait();
    }
}

fn adopt_orphans(command: &mut Command) {
    // SAFETY: two system calls, with no allocation or lock.
    unsafe {
        command.pre_exec(|| Ok(set_child_subreaper(Some(getpid()))?));
    }
}

fn collect_descendants(parent: u32, found: &mut Vec<Descendant>) {
    for thread in fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten() {
        let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        for child in children.split_whitespace().filter_map(describe) {
            let pid = child.pid;
            found.push(child);
            collect_descendants(pid, found);
        }
    }
}

/// Returns `None` if the process has ended.
fn describe(pid: &str) -> Option<Descendant> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let [state, _parent, group, session, ..] = fields[..] else { return None };
    if state == "Z" {
        return None;
    }
    Some(Descendant { pid: pid.parse().ok()?, group: group.parse().ok()?, session: session.parse().ok()? })
}
