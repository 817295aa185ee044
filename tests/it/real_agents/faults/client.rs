//! A client that picks its acts by what the rows show, and tries each until it has an answer.

use std::{thread, time::Duration};

use fastrand::Rng;

use super::{
    act::{Act, ActReply},
    agent_logs::RAN_FILE,
    transports::{Transport, Transports},
};
use crate::{real_agents::harness::AgentKind, support::*};

const MAX_TRIES: usize = 40;
/// The limit on one conversation's queued prompts, so that the agents keep up.
const MAX_QUEUED: usize = 3;

pub struct Client<'a> {
    pub rng: Rng,
    pub transports: &'a Transports,
    /// The rows of the conversations to act on, as they were when the round began.
    pub rows: &'a [Value],
    /// The same rows a round earlier. Most of their requests and turns are over.
    pub old_rows: &'a [Value],
    pub may_run: bool,
    /// This is set before a revocation, so that no other caller shares the device's acts.
    pub uses_only_the_device: bool,
}

impl Client<'_> {
    pub fn perform(&mut self, tag: &str) -> Act {
        self.pause(600);
        let mut act = self.choose(tag);
        let transports = self.transports;
        let device = transports.device();
        let concurrent = self.chance(15).then(|| self.transport(device));
        let replies = thread::scope(|scope| {
            let act = &act;
            let concurrent = concurrent.map(|transport| scope.spawn(move || transports.send_act(transport, act, None)));
            let mut replies = self.retry_until_answered(act, device);
            replies.extend(concurrent.map(|concurrent| concurrent.join().unwrap()));
            replies
        });
        act.replies = replies;
        act
    }

    /// Retries until the outcome is known, and sometimes beyond that, as a real client may.
    fn retry_until_answered(&mut self, act: &Act, device: Transport) -> Vec<(Transport, ActReply)> {
        let mut replies = Vec::new();
        while replies.len() < MAX_TRIES {
            let hang_up_after = self.chance(15).then(|| Duration::from_millis(self.rng.u64(1..60)));
            let reply = self.transports.send_act(self.transport(device), act, hang_up_after);
            let is_answer = !matches!(reply, (_, ActReply::Unknown(_)));
            replies.push(reply);
            if is_answer && !self.chance(25) {
                break;
            }
            self.pause(300);
        }
        replies
    }

    fn choose(&mut self, tag: &str) -> Act {
        if self.may_run && self.chance(3) {
            let profile = self.rng.choice(AgentKind::ALL).unwrap().name();
            return Act::new(
                tag,
                "agent.run",
                json!({ "profile": profile, "name": tag, "text": format!("say: {tag}") }),
            );
        }
        let row = self.row();
        let queue = row["queued_prompts"].as_array().unwrap();
        if has_described_request(&row) && self.chance(80) {
            return Act::response(&row, tag, self.chance(65));
        }
        if !queue.is_empty() && self.chance(12) {
            let queued = &self.rng.choice(queue).unwrap()["command_id"];
            return Act::on(&row, tag, "prompt.cancel", json!({ "prompt_command_id": queued }));
        }
        let is_in_turn = row["turn"].is_object();
        if is_in_turn && self.chance(30) {
            return Act::interrupt(&row, tag);
        }
        let when = match self.rng.u8(..100) {
            ..40 if queue.len() < MAX_QUEUED => "queue",
            ..85 if is_in_turn => "steer",
            _ => "idle",
        };
        let text = match self.rng.u8(..100) {
            ..45 => format!("run: echo {tag} >>{RAN_FILE}"),
            45..60 => format!("ask: {tag}?"),
            60..85 => format!("slow: 2 {tag}"),
            _ => format!("say: {tag}"),
        };
        Act::prompt(&row, tag, &text, when)
    }

    /// Picks a row to act on. It is usually up to date, and rows with a request are preferred.
    fn row(&mut self) -> Value {
        if !self.old_rows.is_empty() && self.chance(10) {
            return self.rng.choice(self.old_rows).unwrap().clone();
        }
        let listed = self.transports.rows().unwrap_or_default();
        let mut rows: Vec<&Value> =
            self.rows.iter().map(|known| listed.iter().find(|row| row["id"] == known["id"]).unwrap_or(known)).collect();
        self.rng.shuffle(&mut rows);
        match rows.iter().find(|row| has_described_request(row)) {
            Some(&asking) if self.chance(50) => asking.clone(),
            _ => rows[0].clone(),
        }
    }

    fn transport(&mut self, device: Transport) -> Transport {
        if self.uses_only_the_device {
            return device;
        }
        self.rng.choice([Transport::Socket, Transport::Cli, device]).unwrap()
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    /// Sleeps only to spread the acts over time, not to wait for anything.
    fn pause(&mut self, max_millis: u64) {
        thread::sleep(Duration::from_millis(self.rng.u64(..max_millis)));
    }
}

/// A screen dialog does not count, because the agents' records cannot tell which act a key belongs to.
pub fn has_described_request(row: &Value) -> bool {
    let request = &row["requests"][0];
    request.is_object() && request["kind"] != "dialog"
}
