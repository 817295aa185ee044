//! A herdr, real or fake, with agents in it.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::PathBuf,
};

use crate::{
    harness::ManagedFixture,
    measure::{millis, pause},
    support::{real::RealHerdr, *},
};

pub enum Backend {
    StandIn(Lab),
    RealHerdr(RealHerdr),
    /// A real herdr in which real agents can run.
    ManagedFixture(ManagedFixture),
}

pub struct Testbed {
    herdr: Backend,
    /// Each agent's pane and native id.
    pub agents: Vec<(String, String)>,
    pub is_plugin: bool,
}

impl Testbed {
    pub fn stand_in() -> Self {
        let lab = Lab::new([]);
        lab.herdr.state().forgets_requests = true;
        Self::on(Backend::StandIn(lab))
    }

    /// Uses real herdr if `HERDR_BIN` is set, and otherwise the fake herdr.
    pub fn new(agents: usize) -> Self {
        let testbed = match std::env::var_os("HERDR_BIN") {
            Some(_) => Self::on(Backend::RealHerdr(RealHerdr::start(RealHerdr::lab()))),
            None => Self::stand_in(),
        };
        testbed.with_agents(agents)
    }

    pub fn with_managed_fixture(agents: usize) -> Self {
        Self::on(Backend::ManagedFixture(ManagedFixture::new(""))).with_agents(agents)
    }

    fn on(herdr: Backend) -> Self {
        Self { herdr, agents: Vec::new(), is_plugin: false }
    }

    fn with_agents(mut self, agents: usize) -> Self {
        for number in 1..=agents {
            self.add_agent(number < agents);
        }
        self
    }

    pub fn managed_fixture(&self) -> &ManagedFixture {
        let Backend::ManagedFixture(fixture) = &self.herdr else { panic!("this testbed has no managed fixture") };
        fixture
    }

    pub fn call(&self, method: &str, params: Value) -> Value {
        real::call(self.lab().herdr.socket(), method, params)
    }

    pub fn lab(&self) -> &Lab {
        match &self.herdr {
            Backend::StandIn(lab) | Backend::RealHerdr(RealHerdr { lab, .. }) => lab,
            Backend::ManagedFixture(fixture) => fixture,
        }
    }

    pub fn name(&self) -> &'static str {
        if matches!(self.herdr, Backend::StandIn(_)) { "the fake herdr" } else { "real herdr" }
    }

    /// Returns `None` for the fake herdr, which runs inside this process, so that its CPU use cannot be measured.
    pub fn herdr_pid(&self) -> Option<u32> {
        if let Backend::RealHerdr(real) = &self.herdr { Some(real.server.pid()) } else { None }
    }

    /// Real herdr takes reported statuses only for a pane without a session id, so the last agent has none.
    pub fn add_agent(&mut self, has_id: bool) {
        let id = uuid::Uuid::new_v4().to_string();
        let pane = match &self.herdr {
            Backend::StandIn(lab) => {
                let pane = format!("w{}:p1", self.agents.len());
                lab.herdr.state().panes.push(FakePane::agent(&pane, "claude", "idle", has_id.then_some(&id)));
                pane
            }
            Backend::RealHerdr(_) | Backend::ManagedFixture(_) => {
                let pane = self.call("workspace.create", json!({ "cwd": self.lab().home }))["root_pane"]["pane_id"]
                    .as_str()
                    .unwrap()
                    .to_owned();
                self.set_status(&pane, "idle");
                if has_id {
                    self.call(
                        "pane.report_agent_session",
                        json!({ "pane_id": pane, "source": "herdr:claude", "agent": "claude", "agent_session_id": id }),
                    );
                }
                pane
            }
        };
        self.agents.push((pane, id));
        self.grow_transcript(self.agents.len() - 1, 100_000);
    }

    pub fn set_plugin(&mut self, is_plugin: bool) {
        self.is_plugin = is_plugin;
        match &self.herdr {
            Backend::StandIn(lab) => lab.herdr.state().plugin = is_plugin.then_some(true),
            _ if is_plugin => drop(self.lab().ok(&["setup", "--no-start"])),
            _ => real::run(self.lab(), &["plugin", "unlink", "spyglass"]),
        }
    }

    pub fn set_status(&self, pane: &str, status: &str) {
        match &self.herdr {
            Backend::RealHerdr(_) | Backend::ManagedFixture(_) => {
                self.call(
                    "pane.report_agent",
                    json!({ "pane_id": pane, "source": "bench", "agent": "claude", "state": status }),
                );
            }
            Backend::StandIn(lab) => {
                lab.herdr.state().set_status(pane, status);
                if self.is_plugin {
                    lab.hook(pane);
                }
            }
        }
    }

    /// Milliseconds from each change of one agent's status until `seen` returns.
    pub fn time_changes(&self, rounds: usize, mut seen: impl FnMut(&str, &str)) -> Vec<f64> {
        let (pane, _) = self.agents.last().unwrap();
        let time = |(round, status): (usize, &str)| {
            pause(round);
            let reporting = millis(|| self.set_status(pane, status));
            let rest = millis(|| seen(pane, status));
            // herdr sometimes sleeps for 100 ms before it reads our report, and the status has not changed until then.
            if reporting > 90.0 { rest } else { reporting + rest }
        };
        let samples = ["working", "blocked"].into_iter().cycle().take(rounds).enumerate().map(time).collect();
        self.set_status(pane, "idle");
        samples
    }

    pub fn transcript(&self, agent: usize) -> PathBuf {
        self.lab().home.join(format!(".claude/projects/-demo/{}.jsonl", self.agents[agent].1))
    }

    /// Appends turns in Claude Code's format, each with a tool call, until the file has `bytes`. At least one line is added.
    pub fn grow_transcript(&self, agent: usize, bytes: u64) {
        let path = self.transcript(agent);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let file = File::options().create(true).append(true).open(&path).unwrap();
        let mut len = file.metadata().unwrap().len();
        let mut file = BufWriter::new(file);
        let counter = path.with_extension("count");
        let mut number: u128 = std::fs::read_to_string(&counter).map_or(0, |text| text.parse().unwrap());
        let words = |count| "the quick brown fox jumps over the lazy dog\n".repeat(count);
        let prompt = words(4);
        let answer = words(20);
        let output = words(120);
        loop {
            let call = format!("toolu_{}", number / 4);
            let (role, content) = match number % 4 {
                0 => ("user", json!(prompt)),
                1 => (
                    "assistant",
                    json!([{ "type": "tool_use", "id": call, "name": "Bash", "input": { "command": "cargo test" } }]),
                ),
                2 => ("user", json!([{ "type": "tool_result", "tool_use_id": call, "content": output }])),
                _ => ("assistant", json!([{ "type": "text", "text": answer }])),
            };
            let parent = number.checked_sub(1).map(uuid::Uuid::from_u128);
            let own = uuid::Uuid::from_u128(number);
            let record = json!({
                "parentUuid": parent, "isSidechain": false, "type": role, "uuid": own, "timestamp": "2026-12-25T03:09:06.933Z",
                "message": { "role": role, "model": "mock-model", "content": content }, "cwd": "/demo", "gitBranch": "main",
            });
            let line = format!("{record}\n");
            file.write_all(line.as_bytes()).unwrap();
            len += line.len() as u64;
            number += 1;
            if len >= bytes {
                break;
            }
        }
        file.flush().unwrap();
        if bytes > 1 << 20 {
            // Without this, the kernel would be flushing the file during the measurements.
            file.get_ref().sync_all().unwrap();
        }
        write(counter, number.to_string());
    }
}

/// Reads an event stream until a pane has a status. It skips the schema check, which would be timed too.
pub fn until_event(stream: &mut impl std::io::BufRead, pane: &str, status: &str) {
    let pane = format!("\"pane_id\":\"{pane}\"");
    let status = format!("\"status\":\"{status}\"");
    let mut line = String::new();
    while !(line.starts_with("data: {\"type\":\"conversation\"") && line.contains(&pane) && line.contains(&status)) {
        line.clear();
        assert!(stream.read_line(&mut line).unwrap() > 0, "the stream ended");
    }
}
