//! Times acts on real agents in real herdr, and compares them with herdr's own commands and with a peer.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
};

use jiff::Timestamp;

use crate::{
    harness::{
        device::{DEVICES_CONFIG, Phone},
        *,
    },
    measure::{median, millis, pause, percentile},
    measured_server::{MeasuredServer, STATUS_POLL_INTERVAL},
};

const REQUESTS: usize = 15;
const TURNS: usize = 10;
const WORK_MS: f64 = 1000.0;
/// The prompt runs a command, because herdr takes a Copilot that only waits for its model for idle, and gives up.
const SLOW_PROMPT: &str = "run: sleep 1";
const COPILOT: &str = "copilot --allow-tool='extension-permission-access(user:spyglass)' --allow-tool='shell(sleep)'";
const CLAUDE: &str = "claude --allowedTools='Bash(sleep:*)'";

pub fn run() {
    assert!(std::env::var_os("HERDR_BIN").is_some(), "this part needs HERDR_BIN, and copilot and claude on PATH");
    for kind in [AgentKind::Copilot, AgentKind::Claude] {
        let fixture = AgentFixture::new();
        fixture.configure(DEVICES_CONFIG);
        fixture.ok(&["setup"]);
        let phone = fixture.pair("Phone", &["--control"]);
        let (agent, id) = start_bridged(&fixture, kind);
        let subject = MeasuredAgent { log: log_of(&fixture, &id), fixture: &fixture, agent, id };
        println!("\n| Work on a real {} | Median (ms) | 95th percentile (ms) |\n|---|---|---|", kind.name());
        subject.requests_at_a_device(&phone);
        subject.requests_through_herdr();
        subject.turns();
    }
}

/// Starts an agent with its bridge and completes one turn. Returns the agent and the id of its conversation.
pub fn start_bridged(fixture: &AgentFixture, kind: AgentKind) -> (Agent<'_>, String) {
    fixture.ok(&["control", "enable", kind.name(), "--yes"]);
    let agent = fixture.start_with(kind, if kind == AgentKind::Copilot { COPILOT } else { CLAUDE });
    let id = agent.chat("Ready");
    fixture.row(&id, json!({ "control": { "via": "bridge" } }));
    (agent, id)
}

fn log_of(fixture: &AgentFixture, id: &str) -> PathBuf {
    let row = fixture.row(id, json!({}));
    let native_id = row["native_session_id"].as_str().unwrap();
    if row["provider"] == "copilot" {
        return fixture.copilot_dir(native_id).join("events.jsonl");
    }
    let project = std::fs::read_dir(fixture.home.join(".claude/projects")).unwrap().next().unwrap().unwrap();
    project.path().join(format!("{native_id}.jsonl"))
}

pub fn print(work: &str, samples: &[f64]) {
    if !samples.is_empty() {
        println!("| {work} | {:.1} | {:.1} |", median(samples.iter().copied()), percentile(samples, 95));
    }
}

pub fn between(earlier: Timestamp, later: Timestamp) -> f64 {
    later.duration_since(earlier).as_secs_f64() * 1000.0
}

fn time_in(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

/// Reads until a line contains `text`. Returns the time of its arrival and the line.
pub fn next_with(stream: &mut impl BufRead, text: &str) -> (Timestamp, String) {
    let line = stream.lines().map(Result::unwrap).find(|line| line.contains(text)).unwrap();
    (Timestamp::now(), line)
}

/// An event whose time the agent's own log records.
#[derive(Clone, Copy)]
enum LogEvent {
    /// Claude Code records the call, and not the request.
    Raised,
    /// Claude Code records the call's result, and not the answer.
    Answered,
    TurnOver,
}

struct MeasuredAgent<'fixture> {
    fixture: &'fixture AgentFixture,
    agent: Agent<'fixture>,
    id: String,
    log: PathBuf,
}

impl MeasuredAgent<'_> {
    fn newest(&self, event: LogEvent) -> Timestamp {
        let mark = match (self.agent.kind, event) {
            (AgentKind::Copilot, LogEvent::Raised) => r#""type":"permission.requested""#,
            (AgentKind::Copilot, LogEvent::Answered) => r#""type":"permission.completed""#,
            (AgentKind::Copilot, LogEvent::TurnOver) => r#""type":"assistant.turn_end""#,
            (_, LogEvent::Raised) => r#""type":"tool_use""#,
            (_, LogEvent::Answered) => r#""type":"tool_result""#,
            (_, LogEvent::TurnOver) => r#""subtype":"turn_duration""#,
        };
        let text = std::fs::read_to_string(&self.log).unwrap();
        let record: Value = serde_json::from_str(text.lines().rfind(|line| line.contains(mark)).unwrap()).unwrap();
        time_in(&record["timestamp"])
    }

    fn wait_until_idle(&self) {
        self.fixture.row(&self.id, json!({ "status": "idle", "last_message": "Done." }));
        until(|| self.agent.herdr_pane(), |pane| pane["agent_status"] == "idle" || pane["agent_status"] == "done");
    }

    /// Prompts for a quick tool that needs an approval, without waiting.
    fn provoke_request(&self, name: &str) -> Process {
        let prompt = if self.agent.kind == AgentKind::Copilot {
            format!("run: touch {name}")
        } else {
            let outside_the_project = self.fixture.home.join(name);
            write(&outside_the_project, name);
            format!("tool: Read {}", json!({ "file_path": outside_the_project }))
        };
        self.fixture.spawn(&["send", &self.id, &prompt])
    }

    fn requests_at_a_device(&self, phone: &Phone) {
        let mut raised = Vec::new();
        let mut relayed = Vec::new();
        let mut confirmed = Vec::new();
        let mut answered = Vec::new();
        for round in 0..REQUESTS {
            let mut stream = phone.http.open("GET", "/v1/events").2;
            let _send = self.provoke_request(&format!("device{round}"));
            let (received_at, line) = next_with(&mut stream, r#""answerable":true"#);
            let event: Value = serde_json::from_str(line.trim_start_matches("data: ")).unwrap();
            let request = &event["conversation"]["requests"][0];
            pause(round);
            let answer = json!({
                "command_id": round.to_string(), "target": self.id, "request_id": request["id"], "decision": "approve",
            });
            let sent_at = Timestamp::now();
            let reply = phone.try_act("request.respond", answer);
            confirmed.push(between(sent_at, Timestamp::now()));
            assert_includes(&reply.json(), json!({ "state": "applied" }));
            self.wait_until_idle();
            raised.push(between(self.newest(LogEvent::Raised), received_at));
            relayed.push(between(time_in(&request["asked_at"]), received_at));
            answered.push(between(sent_at, self.newest(LogEvent::Answered)));
        }
        print("A request, until a paired device has it", &raised);
        print("The same, from when its bridge is told", &relayed);
        print("An answer, from the device's POST until the agent records it", &answered);
        print("The same, until the device is told that the agent has it", &confirmed);
    }

    fn herdrs_statuses(&self) -> BufReader<UnixStream> {
        let subscription = json!({ "type": "pane.agent_status_changed", "pane_id": self.agent.pane });
        let request =
            json!({ "id": "bench", "method": "events.subscribe", "params": { "subscriptions": [subscription] } });
        let mut stream = UnixStream::connect(self.fixture.herdr.socket()).unwrap();
        stream.write_all(format!("{request}\n").as_bytes()).unwrap();
        stream.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
        let mut stream = BufReader::new(stream);
        next_with(&mut stream, "subscription_started");
        stream
    }

    fn requests_through_herdr(&self) {
        let peer = MeasuredServer::peer(self.fixture);
        let _peers_process = peer.as_ref().map(|peer| peer.start(self.fixture, 1));
        let pane = &self.agent.pane;
        let [mut on_screen, mut at_herdr, mut at_peer, mut answered]: [Vec<f64>; 4] = Default::default();
        for round in 0..REQUESTS {
            // Without this wait, the peer's `blocked` could be left over from the last round.
            if let Some(peer) = &peer {
                peer.poll_while(pane, "blocked");
            }
            let mut statuses = self.herdrs_statuses();
            let _send = self.provoke_request(&format!("terminal{round}"));
            let (shown_at, herdr_at, peer_at) = std::thread::scope(|scope| {
                let herdr = scope.spawn(|| next_with(&mut statuses, r#""agent_status":"blocked""#).0);
                let peer = scope.spawn(|| {
                    peer.as_ref()?.poll_until(pane, "blocked");
                    Some(Timestamp::now())
                });
                while !herdr.is_finished() && !self.agent.screen().contains("1. Yes") {
                    std::thread::sleep(STATUS_POLL_INTERVAL);
                }
                (Timestamp::now(), herdr.join().unwrap(), peer.join().unwrap())
            });
            pause(round);
            let sent_at = Timestamp::now();
            self.agent.press(&["enter"]);
            self.wait_until_idle();
            let raised_at = self.newest(LogEvent::Raised);
            on_screen.push(between(raised_at, shown_at));
            at_herdr.push(between(raised_at, herdr_at));
            at_peer.extend(peer_at.map(|at| between(raised_at, at)));
            answered.push(between(sent_at, self.newest(LogEvent::Answered)));
        }
        print("A request, until the agent's own screen shows it", &on_screen);
        print("A request, until herdr's status event says `blocked`", &at_herdr);
        print("A request, until the peer says `blocked`", &at_peer);
        print("An answer, from Enter sent through herdr until the agent records it", &answered);
    }

    fn turns(&self) {
        let mut ours = Vec::new();
        let mut own_share = Vec::new();
        let mut written = Vec::new();
        let mut herdrs = Vec::new();
        for round in 0..TURNS {
            pause(round);
            let mut result = Value::Null;
            ours.push(millis(|| result = self.fixture.ok(&["send", &self.id, SLOW_PROMPT, "--wait"])) - WORK_MS);
            let written_at = self.log.metadata().unwrap().modified().unwrap().try_into().unwrap();
            self.wait_until_idle();
            let sent_at = time_in(&result["at"]);
            own_share.push(between(sent_at, self.newest(LogEvent::TurnOver)) - WORK_MS);
            written.push(between(sent_at, written_at) - WORK_MS);
        }
        print("What `send --wait` adds to a turn", &ours);
        print("The agent's own share of that, until its record of the turn's end", &own_share);
        print("The same, until it has written that to its log", &written);
        for round in 0..TURNS {
            pause(round);
            let command = ["agent", "prompt", &self.agent.pane, SLOW_PROMPT, "--wait"];
            herdrs.push(millis(|| self.fixture.herdr_command(&command)) - WORK_MS);
            self.wait_until_idle();
        }
        print("What `herdr agent prompt --wait` adds", &herdrs);
    }
}
