//! The registry of connected bridges, by conversation.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tokio::sync::{Notify, mpsc, oneshot};

use crate::{
    access::Grant,
    model::{Action, Key, Obstacle, RequestId, TurnId},
    observation::{Observation, Witness},
    platform::locked,
};

/// Acts on one conversation run one at a time, so the queue fills only if the bridge hangs.
const WAITING_COMMANDS: usize = 8;

#[derive(Clone, Debug)]
pub enum Command {
    /// Without `steer`, the agent must refuse this during a turn.
    Prompt {
        text: String,
        steer: bool,
    },
    /// Ends that turn, its dialogs and its foreground command, and no later turn.
    Interrupt {
        turn: TurnId,
    },
    Respond {
        request: RequestId,
        response: Response,
    },
}

impl Command {
    fn action(&self) -> Action {
        match self {
            Self::Prompt { .. } => Action::Prompt,
            Self::Interrupt { .. } => Action::Interrupt,
            Self::Respond { .. } => Action::Respond,
        }
    }
}

/// A response that has already been checked against the request's kind and questions.
#[derive(Clone, Debug)]
pub enum Response {
    /// Approves this request only.
    Approve,
    Deny {
        message: Option<String>,
    },
    /// One list for each question.
    Answer(Vec<Vec<String>>),
}

/// The agent's reply to a command. An adapter that cannot tell drops the sender, which leaves the act unconfirmed.
#[derive(Debug)]
pub enum Word {
    /// `note` describes any part of the command that had no effect.
    Applied { note: Option<String> },
    /// The agent certainly did nothing.
    Refused(Obstacle),
}

pub type Order = (Command, oneshot::Sender<Word>);

struct Link {
    number: u64,
    orders: mpsc::Sender<Order>,
    witness: Option<Witness>,
}

#[derive(Default)]
struct Links {
    /// A conversation has several bridges only if several processes claim it. The index decides which to believe.
    by_key: HashMap<Key, Vec<Link>>,
    last_number: u64,
    /// The conversations whose latest reports have not been sent to the index yet.
    changed: Vec<Key>,
}

#[derive(Clone, Default)]
pub struct Bridges {
    links: Arc<Mutex<Links>>,
    news: Arc<Notify>,
}

impl Bridges {
    /// The conversation has a bridge from the handle's first report until the handle is dropped.
    pub fn attach(&self, key: Key) -> Port {
        let (sender, commands) = mpsc::channel(WAITING_COMMANDS);
        let mut table = locked(&self.links);
        table.last_number += 1;
        let id = table.last_number;
        tracing::debug!(?key, "a bridge has joined");
        table.by_key.entry(key.clone()).or_default().push(Link { number: id, orders: sender, witness: None });
        Port { bridges: self.clone(), key, number: id, orders: commands }
    }

    /// Whether the bridge in the process `agent_pid` supports `action`.
    pub fn does(&self, key: &Key, agent_pid: u32, action: Action) -> bool {
        self.way_to(key, agent_pid, action).is_some()
    }

    /// An error means that nothing was sent.
    pub fn send(
        &self,
        _: &Grant,
        key: &Key,
        agent_pid: u32,
        command: Command,
    ) -> Result<oneshot::Receiver<Word>, Obstacle> {
        let commands = self.way_to(key, agent_pid, command.action()).ok_or_else(Obstacle::no_bridge)?;
        let (reply, receiver) = oneshot::channel();
        commands.try_send((command, reply)).map_err(|_| Obstacle::no_bridge())?;
        Ok(receiver)
    }

    fn way_to(&self, key: &Key, agent_pid: u32, action: Action) -> Option<mpsc::Sender<Order>> {
        let table = locked(&self.links);
        let can_act = |report: &Witness| report.agent_pid == agent_pid && report.actions.contains(&action);
        let bridge = table.by_key.get(key)?.iter().find(|bridge| bridge.witness.as_ref().is_some_and(can_act))?;
        Some(bridge.orders.clone())
    }

    /// Sends changed reports to the index. A burst of changes to one conversation is sent as one.
    pub async fn inform(self, observations: mpsc::Sender<Observation>) {
        loop {
            self.news.notified().await;
            let changed = std::mem::take(&mut locked(&self.links).changed);
            for key in changed {
                let reports = self.witnesses(&key);
                let _ = observations.send(Observation::Bridges(key, reports)).await;
            }
        }
    }

    fn witnesses(&self, key: &Key) -> Vec<Witness> {
        let table = locked(&self.links);
        table.by_key.get(key).into_iter().flatten().filter_map(|bridge| bridge.witness.clone()).collect()
    }

    fn change(&self, key: &Key, edit: impl FnOnce(&mut Vec<Link>)) {
        let mut table = locked(&self.links);
        let known = table.by_key.entry(key.clone()).or_default();
        edit(known);
        if known.is_empty() {
            table.by_key.remove(key);
        }
        if !table.changed.contains(key) {
            table.changed.push(key.clone());
        }
        self.news.notify_one();
    }
}

/// An adapter's end of one conversation's bridge.
pub struct Port {
    bridges: Bridges,
    key: Key,
    number: u64,
    pub orders: mpsc::Receiver<Order>,
}

impl Port {
    /// Replaces the previous report.
    pub fn report(&self, report: Witness) {
        self.bridges.change(&self.key, |all| {
            if let Some(bridge) = all.iter_mut().find(|bridge| bridge.number == self.number) {
                bridge.witness = Some(report);
            }
        });
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        tracing::debug!(key = ?self.key, "a bridge has left");
        self.bridges.change(&self.key, |all| all.retain(|bridge| bridge.number != self.number));
        // These commands never reached the agent, so a queued prompt among them can wait for the next bridge.
        self.orders.close();
        while let Ok((_, reply)) = self.orders.try_recv() {
            let _ = reply.send(Word::Refused(Obstacle::no_bridge()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_that_its_bridge_never_took_is_refused_and_not_left_in_doubt() {
        let bridges = Bridges::default();
        let key = Key::new("codex", "thread");
        let handle = bridges.attach(key.clone());
        handle.report(Witness { actions: vec![Action::Prompt], ..Witness::default() });
        let (reply, mut receiver) = oneshot::channel();
        let prompt = Command::Prompt { text: "go".to_owned(), steer: false };
        bridges.way_to(&key, 0, Action::Prompt).unwrap().try_send((prompt, reply)).unwrap();
        drop(handle);
        assert!(matches!(receiver.try_recv(), Ok(Word::Refused(obstacle)) if obstacle.passes()));
    }
}
