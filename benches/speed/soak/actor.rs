//! A fake Copilot with a bridge, which asks for one approval in each turn and uses almost no CPU.

use std::time::{Duration, Instant};

use crate::support::{bridge::FakeBridge, *};

const HEARTBEAT: Duration = Duration::from_secs(4);
const LOOK_AGAIN: Duration = Duration::from_millis(200);

pub struct Actor {
    /// The conversation's native id.
    pub id: String,
    pane: String,
    bridge: FakeBridge,
    beat_at: Instant,
}

impl Actor {
    pub fn enter(lab: &Lab, herdr: &StandIn, number: usize) -> Self {
        let id = format!("actor{number}");
        let pane = format!("w2:p{number}");
        herdr.world().open(Pane::agent(&pane, "copilot", "idle", Some(&id)));
        let mut agent = Self { id, pane, bridge: lab.dial_bridge(), beat_at: Instant::now() };
        agent.take_over(lab, herdr);
        agent
    }

    /// Replaces the agent with a new process, which has a new connection.
    pub fn restart(&mut self, lab: &Lab, herdr: &StandIn) {
        lab.unlock(&self.id, self.bridge.0.pid());
        self.bridge = lab.dial_bridge();
        self.take_over(lab, herdr);
    }

    fn take_over(&mut self, lab: &Lab, herdr: &StandIn) {
        let pid = self.bridge.0.pid();
        lab.lock(&self.id, pid);
        herdr.world().update(&self.pane, |pane| pane.foreground = vec![pid]);
        self.bridge.hello(&self.id);
        self.bridge.state(json!({}));
    }

    fn obey(&mut self, lab: &Lab, call: &Value) {
        if let Some(text) = call["args"]["text"].as_str() {
            lab.prompt(&self.id, text);
            self.bridge.asks(&[(&uuid::Uuid::new_v4().to_string(), "make")]);
        } else {
            lab.answer(&self.id, "Done.");
            self.bridge.state(json!({}));
        }
        self.bridge.word(call, "applied");
    }
}

/// Lets all the agents handle the sidecar's calls for `length`.
pub fn play(agents: &mut [Actor], lab: &Lab, length: Duration) {
    let end = Instant::now() + length;
    while Instant::now() < end {
        for agent in &mut *agents {
            if let Some(call) = agent.bridge.0.line_if_any() {
                agent.obey(lab, &call.parse().unwrap());
            }
            if agent.beat_at.elapsed() > HEARTBEAT {
                agent.bridge.0.say("");
                agent.beat_at = Instant::now();
            }
        }
        std::thread::sleep(LOOK_AGAIN);
    }
}
