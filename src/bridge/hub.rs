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
        let (sender, orders) = mpsc::channel(WAITING_COMMANDS);
        let mut links = locked(&self.links);
        links.last_number += 1;
        let number = links.last_number;
        tracing::debug!(?key, "a bridge has joined");
        links.by_key.entry(key.clone()).or_default().push(Link { number, orders: sender, witness: None });
        Port { bridges: self.clone(), key, number, orders }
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
        let orders = self.way_to(key, agent_pid, command.action()).ok_or_else(Obstacle::no_bridge)?;
        let (reply, word) = oneshot::channel();
        orders.try_send((command, reply)).map_err(|_| Obstacle::no_bridge())?;
        Ok(word)
    }

    fn way_to(&self, key: &Key, agent_pid: u32, action: Action) -> Option<mpsc::Sender<Order>> {
        let links = locked(&self.links);
        let is_it = |witness: &Witness| witness.agent_pid == agent_pid && witness.actions.contains(&action);
        let link = links.by_key.get(key)?.iter().find(|link| link.witness.as_ref().is_some_and(is_it))?;
        Some(link.orders.clone())
    }

    /// Sends changed reports to the index. A burst of changes to one conversation is sent as one.
    pub async fn inform(self, observations: mpsc::Sender<Observation>) {
        loop {
            self.news.notified().await;
            let changed = std::mem::take(&mut locked(&self.links).changed);
            for key in changed {
                let witnesses = self.witnesses(&key);
                let _ = observations.send(Observation::Bridges(key, witnesses)).await;
            }
        }
    }

    fn witnesses(&self, key: &Key) -> Vec<Witness> {
        let links = locked(&self.links);
        links.by_key.get(key).into_iter().flatten().filter_map(|link| link.witness.clone()).collect()
    }

    fn change(&self, key: &Key, change: impl FnOnce(&mut Vec<Link>)) {
        let mut links = locked(&self.links);
        let known = links.by_key.entry(key.clone()).or_default();
        change(known);
        if known.is_empty() {
            links.by_key.remove(key);
        }
        if !links.changed.contains(key) {
            links.changed.push(key.clone());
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
    pub fn report(&self, witness: Witness) {
        self.bridges.change(&self.key, |links| {
            if let Some(link) = links.iter_mut().find(|link| link.number == self.number) {
                link.witness = Some(witness);
            }
        });
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        tracing::debug!(key = ?self.key, "a bridge has left");
        self.bridges.change(&self.key, |links| links.retain(|link| link.number != self.number));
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
        let port = bridges.attach(key.clone());
        port.report(Witness { actions: vec![Action::Prompt], ..Witness::default() });
        let (reply, mut word) = oneshot::channel();
        let prompt = Command::Prompt { text: "go".to_owned(), steer: false };
        bridges.way_to(&key, 0, Action::Prompt).unwrap().try_send((prompt, reply)).unwrap();
        drop(port);
        assert!(matches!(word.try_recv(), Ok(Word::Refused(obstacle)) if obstacle.passes()));
    }
}
