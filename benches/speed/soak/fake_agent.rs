//! A fake Copilot with a bridge, which asks for one approval in each turn and uses almost no CPU.

use std::time::{Duration, Instant};

use crate::support::{bridge::FakeBridge, *};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(4);
const CALL_POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct FakeAgent {
    /// The conversation's native id.
    pub id: String,
    pane: String,
    bridge: FakeBridge,
    last_heartbeat: Instant,
}

impl FakeAgent {
    pub fn start(lab: &Lab, herdr: &FakeHerdr, number: usize) -> Self {
        let id = format!("actor{number}");
        let pane = format!("w2:p{number}");
        herdr.state().open(FakePane::agent(&pane, "copilot", "idle", Some(&id)));
        let mut agent = Self { id, pane, bridge: lab.connect_bridge(), last_heartbeat: Instant::now() };
        agent.claim_pane(lab, herdr);
        agent
    }

    /// Replaces the agent with a new process, which has a new connection.
    pub fn restart(&mut self, lab: &Lab, herdr: &FakeHerdr) {
        lab.unlock(&self.id, self.bridge.0.pid());
        self.bridge = lab.connect_bridge();
        self.claim_pane(lab, herdr);
    }

    fn claim_pane(&mut self, lab: &Lab, herdr: &FakeHerdr) {
        let pid = self.bridge.0.pid();
        lab.lock(&self.id, pid);
        herdr.state().update(&self.pane, |pane| pane.foreground = vec![pid]);
        self.bridge.hello(&self.id);
        self.bridge.state(json!({}));
    }

    fn handle_call(&mut self, lab: &Lab, call: &Value) {
        if let Some(text) = call["args"]["text"].as_str() {
            lab.prompt(&self.id, text);
            self.bridge.report_approvals(&[(&uuid::Uuid::new_v4().to_string(), "make")]);
        } else {
            lab.answer(&self.id, "Done.");
            self.bridge.state(json!({}));
        }
        self.bridge.reply(call, "applied");
    }
}

/// Lets all the agents handle the sidecar's calls for `length`.
pub fn handle_calls_for(agents: &mut [FakeAgent], lab: &Lab, length: Duration) {
    let end = Instant::now() + length;
    while Instant::now() < end {
        for agent in &mut *agents {
            if let Some(call) = agent.bridge.0.try_line() {
                agent.handle_call(lab, &call.parse().unwrap());
            }
            if agent.last_heartbeat.elapsed() > HEARTBEAT_INTERVAL {
                agent.bridge.0.write_line("");
                agent.last_heartbeat = Instant::now();
            }
        }
        std::thread::sleep(CALL_POLL_INTERVAL);
    }
}
