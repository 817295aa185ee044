//! A stand-in for Copilot and its extension, for behaviour that a test cannot get from the real ones on demand.

use herdr_spyglass::internals::own_socket;

use super::{Lab, Process, Value, assert_includes, json};

pub struct FakeBridge(pub Process);

impl Lab {
    /// Starts a process whose child relays its stdin and stdout to the bridge socket. The sidecar must be running.
    pub fn connect_bridge(&self) -> FakeBridge {
        FakeBridge(Process::spawn(self.command(&["demo-agent"]).arg(own_socket(&self.state, "bridge"))))
    }

    /// Makes a new process the holder of an idle Copilot conversation in `pane`, with a bridge.
    pub fn bridge(&self, pane: &str, id: &str) -> FakeBridge {
        let mut bridge = self.connect_bridge();
        self.lock(id, bridge.0.pid());
        self.herdr.state().update(pane, |pane| pane.foreground = vec![bridge.0.pid()]);
        bridge.hello(id);
        bridge.state(json!({}));
        self.row(id, json!({ "control": { "via": "bridge" }, "owner": { "pid": bridge.0.pid() } }));
        bridge
    }

    /// Like [`Self::bridge`], with an empty input box, and a bridge that has every act on a whole conversation.
    pub fn bridge_with_settings(&self, pane: &str, id: &str) -> FakeBridge {
        self.herdr.state().update(pane, |pane| {
            pane.screen = "──────────\n❯ \n──────────\n".to_owned();
            pane.session = Some(("copilot".to_owned(), id.to_owned()));
        });
        let mut bridge = self.bridge(pane, id);
        bridge.state(settings("small", "default"));
        self.row(id, json!({ "mode": "default", "status": "idle" }));
        bridge
    }

    /// Takes a `clear` as Copilot does: the bridge ends, and the pane has the conversation `id` with another bridge.
    #[track_caller]
    pub fn play_clear(&self, mut bridge: FakeBridge, pane: &str, id: &str) -> FakeBridge {
        let call = bridge.next_call();
        assert_eq!(call["call"], "clear");
        bridge.reply(&call, "unsure");
        self.append_event(id, "session.start", json!({}));
        drop(bridge);
        self.bridge_with_settings(pane, id)
    }
}

/// The state of an idle agent with the models `small` and `large`, and the modes `default`, `plan` and `reckless`.
/// The last skips approvals.
pub fn settings(model: &str, mode: &str) -> Value {
    json!({ "settings": {
        "actions": ["compact", "clear", "model", "mode"],
        "model": model,
        "mode": mode,
        "models": [{ "name": "small" }, { "name": "large", "description": "Slow and careful" }],
        "modes": [{ "name": "default" }, { "name": "plan" }, { "name": "reckless", "skips_approvals": true }],
        "skips_approvals": mode == "reckless",
    } })
}

impl FakeBridge {
    /// Sends heartbeats between its lines, for a test that may outlast the sidecar's timeout for a silent bridge.
    #[cfg(unix)]
    pub fn with_heartbeats(mut self) -> Self {
        use std::{
            io::{BufRead, BufReader, Write},
            sync::mpsc::{self, RecvTimeoutError},
        };
        let (reader, writer) = std::io::pipe().unwrap();
        let mut relay = self.0.child.stdin.replace(std::os::fd::OwnedFd::from(writer).into()).unwrap();
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        std::thread::spawn(move || -> std::io::Result<()> {
            loop {
                match lines.recv_timeout(std::time::Duration::from_secs(2)) {
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                    line => writeln!(relay, "{}", line.unwrap_or_default())?,
                }
            }
        });
        self
    }

    pub fn hello(&mut self, session: &str) {
        self.0.write_line(json!({ "bridge": 1, "provider": "copilot", "session": session }));
    }

    pub fn state(&mut self, state: Value) {
        self.0.write_line(json!({ "state": state }));
    }

    /// Reports a turn `t1` that waits for these approvals, each an id and a command.
    pub fn report_approvals(&mut self, approvals: &[(&str, &str)]) {
        let request = |(id, command): &(&str, &str)| {
            let permission = json!({ "kind": "shell", "fullCommandText": command, "toolCallId": format!("call-{id}") });
            json!({ "type": "permission.requested", "data": { "requestId": id, "permissionRequest": permission } })
        };
        self.state(json!({ "turn": "t1", "requests": approvals.iter().map(request).collect::<Vec<_>>() }));
    }

    /// Reports an approval of `npm test`, for which Copilot offers to remember that command.
    pub fn report_approval_with_rule(&mut self, id: &str) {
        let permission = json!({ "kind": "shell", "fullCommandText": "npm test", "toolCallId": format!("call-{id}") });
        let prompt = json!({ "kind": "commands", "commandIdentifiers": ["npm test"], "canOfferSessionApproval": true });
        let data = json!({ "requestId": id, "permissionRequest": permission, "promptRequest": prompt });
        self.state(json!({ "turn": "t1", "requests": [{ "type": "permission.requested", "data": data }] }));
    }

    /// The next call that the sidecar makes. A client that watches the conversation causes lines that are no calls.
    #[track_caller]
    pub fn next_call(&self) -> Value {
        loop {
            let line = self.0.json();
            if line.get("stream").is_none() {
                return line;
            }
        }
    }

    /// Asserts that the sidecar's next line switches streaming on or off, and says nothing else.
    #[track_caller]
    pub fn expect_switch(&self, is_on: bool) {
        assert_eq!(self.0.json(), json!({ "stream": is_on }));
    }

    /// Sends a `start`, `delta` or `end` of an answer.
    pub fn live(&mut self, event: Value) {
        self.0.write_line(json!({ "live": event }));
    }

    pub fn reply(&mut self, call: &Value, outcome: &str) {
        self.0.write_line(json!({ "id": call["id"], "word": outcome }));
    }

    /// Takes the next call, moves to `state` and confirms it.
    #[track_caller]
    pub fn apply(&mut self, state: Value) -> Value {
        let call = self.next_call();
        self.state(state);
        self.reply(&call, "applied");
        call
    }

    /// Asserts that the bridge has been sent nothing, by causing an interrupt and checking that it is the next call.
    #[track_caller]
    pub fn assert_nothing_was_sent(&mut self, lab: &Lab) {
        self.state(json!({ "turn": "probe" }));
        lab.row("native", json!({ "turn": { "id": "probe" } }));
        let _interrupter = lab.spawn(&["interrupt", "native"]);
        assert_includes(&self.apply(json!({})), json!({ "call": "interrupt", "args": { "turn": "probe" } }));
    }
}
