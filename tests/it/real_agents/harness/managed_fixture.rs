//! The fixture for managed agents, which needs real herdr.

use std::{fs, ops::Deref, path::PathBuf, process::Stdio};

use super::{AgentFixture, AgentKind};
use crate::support::*;

/// An [`AgentFixture`] that also stops the managed herdr session when it is dropped.
pub struct ManagedFixture(AgentFixture);

impl ManagedFixture {
    pub fn new(settings: &str) -> Self {
        assert!(std::env::var_os("HERDR_BIN").is_some(), "this test needs a real herdr in HERDR_BIN");
        let fixture = AgentFixture::new();
        // With herdr's hooks installed, Codex would stop at a dialog that asks whether to trust them.
        fs::remove_file(fixture.home.join(".codex/hooks.json")).unwrap();
        fixture.configure(&format!("[managed]\n{settings}"));
        Self::around(fixture)
    }

    pub fn around(fixture: AgentFixture) -> Self {
        // The managed session gets the login shell's variables, and not the sidecar's.
        let export = |(name, value): &(&str, std::ffi::OsString)| format!("export {name}={value:?}\n");
        let for_agents = fixture.vars.iter().filter(|(name, _)| !name.starts_with("HERDR_"));
        write(fixture.home.join(".profile"), for_agents.map(export).collect::<String>());
        Self(fixture)
    }

    pub fn socket(&self) -> PathBuf {
        self.herdr.socket().with_file_name("sessions").join("spyglass/herdr.sock")
    }

    pub fn panes(&self) -> Vec<Value> {
        real::call(&self.socket(), "pane.list", json!({}))["panes"].as_array().unwrap().clone()
    }

    /// Runs an agent in the project, and returns the id that it was given.
    pub fn launch(&self, args: &[&str]) -> String {
        let run = self.ok(&[&["run", "--cwd", self.project().to_str().unwrap()], args].concat());
        run["conversation"]["id"].as_str().unwrap().to_owned()
    }

    pub fn ask(&self, kind: AgentKind, text: &str) -> std::process::Child {
        let mut command = self.command(&["ask", "-a", kind.name(), text]);
        command.current_dir(self.project()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub fn untrusted_repository(&self) -> PathBuf {
        let folder = self.home.join("strange");
        assert!(self.program("git").args(["init", "-q"]).arg(&folder).status().unwrap().success());
        folder
    }

    /// Accepts the question of trust of the only managed agent, which has this name.
    pub fn trust_folder(&self, name: &str) {
        let pane = self.panes()[0]["pane_id"].take();
        let screen = || self.text(&["screen", name]);
        let press = |key: &str| real::call(&self.socket(), "pane.send_keys", json!({ "pane_id": pane, "keys": [key] }));
        // An agent can drop a key just after it has opened a dialog.
        let accept = || {
            let screen = screen();
            let pointed = screen.lines().find(|line| line.contains(['❯', '›'])).unwrap_or_default();
            if pointed.contains("No") {
                press("down");
            } else if pointed.contains("Yes") || pointed.contains("Trust") {
                press("enter");
            }
            screen
        };
        until(accept, |screen| !screen.to_lowercase().contains("trust"));
    }

    pub fn kill_sidecar(&self) {
        let pid = rustix::process::Pid::from_raw(self.ok(&["status"])["pid"].as_i64().unwrap() as i32).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    }

    /// Asserts that the row stays as expected through several tries at closing it, each of which reads herdr afresh.
    pub fn assert_is_kept(&self, id: &str, expected: Value) {
        for _ in 0..4 {
            let before = self.row(id, expected.clone())["observed_at"].take();
            until(|| self.row(id, json!({})), |row| row["observed_at"] != before);
        }
    }

    /// Waits until no pane is left and no process runs in the project, where only agents and their commands work.
    pub fn assert_nothing_is_left(&self) {
        until(|| self.panes(), Vec::is_empty);
        let in_project = |entry: &fs::DirEntry| fs::read_link(entry.path().join("cwd")).ok() == Some(self.project());
        until(|| fs::read_dir("/proc").unwrap().flatten().filter(in_project).collect::<Vec<_>>(), Vec::is_empty);
    }
}

impl Deref for ManagedFixture {
    type Target = AgentFixture;

    fn deref(&self) -> &AgentFixture {
        &self.0
    }
}

impl Drop for ManagedFixture {
    fn drop(&mut self) {
        self.run(&["stop"]);
        if std::os::unix::net::UnixStream::connect(self.socket()).is_ok() {
            real::request(&self.socket(), "server.stop", json!({}));
        }
    }
}
