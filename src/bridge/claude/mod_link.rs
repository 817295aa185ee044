//! Our end of one mod's long poll: what it last said, and the orders on their way to it.

use std::{
    collections::{HashMap, VecDeque},
    future::pending,
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until},
};

use super::wire::Snapshot;
use crate::{
    bridge::hub::{Command, Word},
    model::{NativeId, Obstacle, SLASH_ESCAPE},
};

/// A mod that has had no poll open for this long is gone.
const POLL_GAP: Duration = Duration::from_secs(3);

struct Unsent {
    id: String,
    order: Value,
    reply: oneshot::Sender<Word>,
}

#[derive(Default)]
pub struct ModLink {
    /// `None` while there is no mod.
    snapshot: Option<Snapshot>,
    poll: Option<oneshot::Sender<Value>>,
    /// Set between polls.
    gone_at: Option<Instant>,
    unsent: VecDeque<Unsent>,
    /// The orders that have gone out, each once, and have had no word.
    sent: HashMap<String, oneshot::Sender<Word>>,
}

impl ModLink {
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.snapshot.as_ref()
    }

    pub fn hear(&mut self, snapshot: Snapshot) {
        for said in &snapshot.state.words {
            if let Some((reply, word)) = self.sent.remove(&said.order).zip(said.word()) {
                tracing::debug!(?word, "Claude Code has answered");
                let _ = reply.send(word);
            }
        }
        let is_overtaken = |known: &Snapshot| {
            known.state.instance == snapshot.state.instance && known.state.sequence > snapshot.state.sequence
        };
        if !self.snapshot.as_ref().is_some_and(is_overtaken) {
            self.snapshot = Some(snapshot);
        }
        if self.poll.is_none() {
            self.gone_at = Some(Instant::now() + POLL_GAP);
        }
    }

    /// Keeps a poll open until there is an order.
    pub fn hold(&mut self, poll: oneshot::Sender<Value>) {
        self.poll = Some(poll);
        self.gone_at = None;
        self.flush();
    }

    pub fn send(&mut self, session: &NativeId, command: Command, reply: oneshot::Sender<Word>) {
        let mut order = match command {
            Command::Prompt { text, steer } if self.snapshot.is_some() => {
                json!({ "call": "prompt", "text": as_plain_text(text), "steer": steer })
            }
            Command::Interrupt { turn } if self.snapshot.is_some() => json!({ "call": "interrupt", "turn": turn }),
            _ => {
                let _ = reply.send(Word::Refused(Obstacle::no_bridge()));
                return;
            }
        };
        // Not a count: the mod remembers its words across our restart.
        let id = uuid::Uuid::new_v4().to_string();
        order["id"] = json!(id);
        order["session"] = json!(session);
        self.unsent.push_back(Unsent { id, order, reply });
        self.flush();
    }

    /// Returns when the poll has closed, or the mod has gone. Safe to cancel.
    pub async fn changed(&mut self) {
        if let Some(poll) = &mut self.poll {
            poll.closed().await;
            self.take_poll();
        } else if let Some(at) = self.gone_at {
            sleep_until(at).await;
            tracing::debug!("a mod has stopped polling");
            for unsent in std::mem::take(self).unsent {
                let _ = unsent.reply.send(Word::Refused(Obstacle::no_bridge()));
            }
        } else {
            pending().await
        }
    }

    fn take_poll(&mut self) -> Option<oneshot::Sender<Value>> {
        let poll = self.poll.take()?;
        self.gone_at = Some(Instant::now() + POLL_GAP);
        Some(poll)
    }

    fn flush(&mut self) {
        if let Some(next) = self.unsent.front()
            && let order = next.order.clone()
            && self.take_poll().is_some_and(|poll| poll.send(order).is_ok())
            && let Some(Unsent { id, reply, .. }) = self.unsent.pop_front()
        {
            self.sent.retain(|_, reply| !reply.is_closed());
            self.sent.insert(id, reply);
        }
    }
}

/// Claude Code refuses a mod's prompt that begins with `/`, even after white space or a byte order mark.
fn as_plain_text(text: String) -> String {
    let looks_like_command = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').starts_with('/');
    if looks_like_command { format!("{SLASH_ESCAPE}{text}") } else { text }
}
