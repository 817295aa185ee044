//! Agents' files and processes in a lab's home.

use std::{fs, io::Write, path::PathBuf};

use super::{FakePane, Lab, Process, Value, files_in, fixture, json, read_json, write};

impl Lab {
    /// Copies a recorded scenario, such as `copilot/chat-idle`, into the agent's home. Returns its native id.
    pub fn install_scenario(&self, scenario: &str) -> String {
        let source = fixture("transcripts").join(scenario);
        let session = read_json(source.join("session.json"));
        let home = match session["provider"].as_str().unwrap() {
            name @ ("opencode" | "kilo") => self.home.join(".local/share").join(name),
            name @ ("pi" | "omp") => self.home.join(format!(".{name}/agent")),
            other => self.home.join(format!(".{other}")),
        };
        for (path, (bytes, _)) in files_in(&source.join("home")) {
            // A recorded pid could be that of some process here.
            if !path.file_name().unwrap().to_str().unwrap().starts_with("inuse.") {
                write(home.join(path.strip_prefix(source.join("home")).unwrap()), bytes);
            }
        }
        session["native_session_id"].as_str().unwrap().to_owned()
    }

    /// Installs a scenario and opens a pane in which herdr reports it.
    pub fn open_scenario(&self, pane: &str, scenario: &str, status: &str) -> String {
        let id = self.install_scenario(scenario);
        self.herdr.state().open(FakePane::agent(pane, scenario.split('/').next().unwrap(), status, Some(&id)));
        id
    }

    /// Stores this many ended conversations, each a copy of the first row. Leaves the sidecar stopped.
    pub fn add_ended_rows(&self, count: usize) {
        self.ok(&["start"]);
        self.ok(&["stop"]);
        let mut snapshot = read_json(self.state.join("snapshot.json"));
        let mut row = snapshot["conversations"][0].clone();
        row["status"] = "ended".into();
        row["locations"] = json!([]);
        for number in 0..count {
            let id = uuid::Uuid::new_v4().to_string();
            row["id"] = id.as_str().into();
            row["path"] = format!("unmanaged/default/ended_{number}").into();
            row["native_session_id"] = format!("ended-{number}").into();
            snapshot["conversations"].as_array_mut().unwrap().push(row.clone());
            snapshot["runs"][id] = json!({ "session": "default" });
        }
        write(self.state.join("snapshot.json"), snapshot.to_string());
    }

    /// Runs our event hook as herdr does after a change of status.
    pub fn hook(&self, pane: &str) {
        let event = json!({ "event": "pane_agent_status_changed", "data": { "pane_id": pane } }).to_string();
        assert!(self.command(&["hook"]).env("HERDR_PLUGIN_EVENT_JSON", event).status().unwrap().success());
    }

    /// Starts a process that does nothing, to stand in for an agent's.
    pub fn agent_process(&self) -> Process {
        self.spawn(&["demo-agent"])
    }

    /// Writes the file in which a Claude Code process names its conversation and its status.
    pub fn write_claude_pid_file(&self, pid: u32, record: &Value) {
        write(self.home.join(format!(".claude/sessions/{pid}.json")), record.to_string());
    }

    pub fn copilot_dir(&self, id: &str) -> PathBuf {
        self.home.join(".copilot/session-state").join(id)
    }

    pub fn lock(&self, id: &str, pid: u32) {
        write(self.copilot_dir(id).join(format!("inuse.{pid}.lock")), format!("{pid}\n"));
    }

    pub fn unlock(&self, id: &str, pid: u32) {
        fs::remove_file(self.copilot_dir(id).join(format!("inuse.{pid}.lock"))).unwrap();
    }

    /// Makes a new process the pane's foreground and the holder of a Copilot conversation.
    pub fn spawn_owner(&self, pane: &str, id: &str) -> Process {
        let agent = self.agent_process();
        self.lock(id, agent.pid());
        self.herdr.state().update(pane, |pane| pane.foreground = vec![agent.pid()]);
        agent
    }

    pub fn set_title(&self, id: &str, name: &str) {
        write(self.copilot_dir(id).join("workspace.yaml"), format!("id: {id}\nname: {}\n", json!(name)));
    }

    /// Appends one event to a Copilot transcript.
    pub fn append_event(&self, id: &str, kind: &str, data: Value) {
        fs::create_dir_all(self.copilot_dir(id)).unwrap();
        let event =
            json!({ "type": kind, "data": data, "id": uuid::Uuid::new_v4(), "timestamp": jiff::Timestamp::now() });
        let mut file =
            fs::File::options().create(true).append(true).open(self.copilot_dir(id).join("events.jsonl")).unwrap();
        file.write_all(format!("{event}\n").as_bytes()).unwrap();
    }

    pub fn prompt(&self, id: &str, text: &str) {
        self.append_event(id, "user.message", json!({ "content": text }));
        self.append_event(id, "assistant.turn_start", json!({}));
    }

    /// Appends the events of a shell call that waits for approval.
    pub fn ask_to_run(&self, id: &str, call: &str, command: &str) {
        let asked = json!({ "toolCallId": call, "name": "bash", "arguments": { "command": command } });
        self.append_event(id, "assistant.message", json!({ "content": "", "toolRequests": [asked] }));
        let start = json!({ "toolCallId": call, "toolName": "bash", "arguments": { "command": command } });
        self.append_event(id, "tool.execution_start", start);
        let request = json!({ "kind": "shell", "toolCallId": call, "fullCommandText": command });
        self.append_event(id, "permission.requested", json!({ "requestId": call, "permissionRequest": request }));
    }

    pub fn approve(&self, id: &str, call: &str) {
        let answer = json!({ "requestId": call, "toolCallId": call, "result": { "kind": "approved" } });
        self.append_event(id, "permission.completed", answer);
    }

    pub fn answer(&self, id: &str, text: &str) {
        self.append_event(id, "assistant.message", json!({ "content": text }));
        self.append_event(id, "assistant.turn_end", json!({}));
    }
}

#[cfg(unix)]
impl Lab {
    /// Writes an executable shell script into `bin/`.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.home.join("bin").join(name);
        write(path.with_extension("source"), format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{body}\n"));
        // Another process copies the script. If we wrote it, a child that another test forks could inherit the open
        // file, and Linux does not run a file that is open for writing.
        assert!(
            std::process::Command::new("/usr/bin/install")
                .arg(path.with_extension("source"))
                .arg(&path)
                .status()
                .unwrap()
                .success()
        );
        path
    }
}
