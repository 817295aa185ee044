//! A simulated user of a paired phone, who keeps the agents busy with prompts and approvals.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use crate::support::{device::Phone, *};

/// A request stays open for two of these pauses, which is long enough to cause a push notification.
const PAUSE: Duration = Duration::from_secs(8);
const TAPS_FOR_A_REAL_AGENT: usize = 3;
const TAPS_FOR_A_RUN: usize = 40;

pub struct PhoneUser {
    phone: Phone,
    fake: Vec<String>,
    real: Vec<String>,
    /// Counts by two keys: the kind of agent with the method, and the receipt's state or the reason for a refusal.
    outcomes: Mutex<BTreeMap<(String, String), usize>>,
}

impl PhoneUser {
    pub fn new(phone: Phone, fake: Vec<String>, real: Vec<String>) -> Self {
        Self { phone, fake, real, outcomes: Mutex::default() }
    }

    pub fn tap_until(&self, is_over: &AtomicBool) {
        for tap in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
            self.prompt_and_approve("made-up", &self.fake[tap % self.fake.len()]);
            if !self.real.is_empty() && tap % TAPS_FOR_A_REAL_AGENT == 0 {
                self.prompt_and_approve("real", &self.real[tap / TAPS_FOR_A_REAL_AGENT % self.real.len()]);
            }
            if !self.real.is_empty() && tap % TAPS_FOR_A_RUN == 0 {
                self.act("real", "agent.run", json!({ "profile": "demo", "text": "say: hello" }));
            }
            std::thread::sleep(PAUSE);
        }
    }

    /// Queues a prompt that needs an approval, and gives the approval that the previous prompt waits for.
    fn prompt_and_approve(&self, agent_kind: &str, target: &str) {
        let row = &self.phone.http.get(&format!("/v1/conversations/{target}")).json()["conversation"];
        if row["queued_prompts"] == json!([]) {
            self.act(
                agent_kind,
                "prompt.send",
                json!({ "target": target, "text": "run: touch notes", "when": "queue" }),
            );
        }
        if let Some(request) = row["requests"][0]["id"].as_str() {
            self.act(
                agent_kind,
                "request.respond",
                json!({ "target": target, "request_id": request, "decision": "approve" }),
            );
        }
    }

    fn act(&self, agent_kind: &str, method: &str, mut params: Value) {
        params["command_id"] = uuid::Uuid::new_v4().to_string().into();
        let reply = self.phone.try_act(method, params).json();
        let outcome = reply["state"].as_str().or(reply["error"]["details"]["reason"].as_str()).unwrap().to_owned();
        *self.outcomes.lock().unwrap().entry((format!("{agent_kind} {method}"), outcome)).or_default() += 1;
    }

    pub fn acts(&self) -> usize {
        self.outcomes.lock().unwrap().values().sum()
    }

    pub fn summary(&self) -> String {
        let outcomes = self.outcomes.lock().unwrap();
        outcomes.iter().map(|((act, outcome), count)| format!("{act}, {outcome}: {count}\n")).collect()
    }
}
