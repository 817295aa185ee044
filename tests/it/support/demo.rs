//! Runs the `demo` command, for tests that need agents with bridges, or managed ones, but no real agent.

use super::{Lab, Process, Value, assert_includes, json, until};

/// A running demo, and a lab whose commands reach it.
pub struct Demo {
    pub lab: Lab,
    pub process: Process,
    /// The result that the demo printed at its start.
    pub printed: Value,
}

impl Demo {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    pub fn start_with(flags: &[&str]) -> Self {
        let mut lab = Lab::without_herdr();
        let process = lab.spawn(&[&["demo", "--json"], flags].concat());
        let started = process.json();
        assert_includes(&started, json!({ "ok": true, "result": { "demo": true } }));
        lab.state = started["result"]["home"].as_str().unwrap().into();
        lab.vars.push(("SPYGLASS_HOME", (&lab.state).into()));
        Self { lab, process, printed: started["result"].clone() }
    }

    /// Waits until the agent's one request can be answered. Returns its id and the request.
    #[track_caller]
    pub fn request(&self, target: &str) -> (String, Value) {
        let mut row = self.lab.row(target, json!({ "status": "blocked", "requests": [{ "answerable": true }] }));
        let request = row["requests"][0].take();
        (request["id"].as_str().unwrap().to_owned(), request)
    }

    /// Waits until an entry of the transcript has this text. There is no transcript until the agent has started.
    #[track_caller]
    pub fn transcript_has(&self, target: &str, text: &str) {
        until(|| self.lab.envelope(&["logs", target]).1, |reply| reply["result"]["entries"].to_string().contains(text));
    }

    pub fn run_profile(&self, name: &str, text: &str) {
        let params = json!({ "command_id": name, "profile": "api", "name": name, "text": text });
        let request = json!({ "id": 1, "method": "agent.run", "params": params });
        let output = self.lab.run_with_input(&["control", "rpc"], format!("{request}\n").as_bytes());
        assert_includes(&serde_json::from_slice(&output.stdout).unwrap(), json!({ "result": { "command_id": name } }));
    }
}

impl Drop for Demo {
    /// Stops the demo cleanly, because a killed demo leaves its temporary home behind.
    fn drop(&mut self) {
        let _ = self.lab.command(&["stop"]).output();
        if !std::thread::panicking() {
            self.process.exit_code();
        }
    }
}
