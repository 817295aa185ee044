//! The sidecar's end of one mod's long poll: the mod's latest snapshot, and the commands on their way to it.

use std::{
    collections::{HashMap, VecDeque},
    future::pending,
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    sync::oneshot,
    task::JoinSet,
    time::{Instant, sleep_until},
};

use super::{
    confirm,
    wire::{ModSnapshot, ModState},
};
use crate::{
    bridge::{
        registry::{AgentReply, BridgeCommand},
        steering::{self, OnInterrupt},
    },
    model::{NativeId, Refusal, SLASH_ESCAPE, Time},
};

/// A mod that has had no poll open for this long is gone.
const MAX_POLL_GAP: Duration = Duration::from_secs(3);

struct UnsentCommand {
    id: String,
    message: Value,
    reply: oneshot::Sender<AgentReply>,
}

/// Identifies a poll by the mod's instance and the sequence number of its snapshot.
#[derive(Clone, Default)]
struct PollId {
    instance: String,
    sequence: u64,
}

struct SentCommand {
    reply: oneshot::Sender<AgentReply>,
    /// The poll whose response carried the command.
    poll: PollId,
    is_received: bool,
    /// The transcript has been or is being watched for this steering prompt.
    is_watched: bool,
}

impl SentCommand {
    /// The mod polls one at a time, and records each command before its next poll, so this test holds however long
    /// the process was suspended. A reloaded mod knows nothing of earlier commands.
    fn is_lost(&self, polled: &ModState) -> bool {
        let has_polled_again = polled.sequence > self.poll.sequence && polled.last_command_id.is_some();
        polled.instance != self.poll.instance || (has_polled_again && !self.is_received)
    }
}

#[derive(Default)]
pub struct ModConnection {
    /// `None` while there is no mod.
    snapshot: Option<ModSnapshot>,
    poll: Option<oneshot::Sender<Value>>,
    poll_id: PollId,
    /// The `stream_token` of the newest poll. A report may be newer than the poll, or older than the last switch.
    polled_stream_token: Option<String>,
    /// When the mod counts as gone. It is set only between polls.
    poll_deadline: Option<Instant>,
    unsent: VecDeque<UnsentCommand>,
    /// The commands that await a reply, by id. None is ever sent twice.
    sent: HashMap<String, SentCommand>,
    /// Each task returns a steering prompt's command id if the transcript shows that the prompt is queued.
    watches: JoinSet<Option<String>>,
}

impl ModConnection {
    pub fn snapshot(&self) -> Option<&ModSnapshot> {
        self.snapshot.as_ref()
    }

    pub fn handle_report(&mut self, snapshot: ModSnapshot) {
        self.track_commands(&snapshot.state);
        self.store_snapshot(snapshot);
    }

    /// Keeps the poll open until there is a command.
    pub fn handle_poll(&mut self, snapshot: ModSnapshot, poll: oneshot::Sender<Value>) {
        let state = &snapshot.state;
        self.track_commands(state);
        // Dropping a command's reply sender makes the act settle from the transcript.
        self.sent.retain(|_, sent| !sent.is_lost(state));
        self.poll_id = PollId { instance: state.instance.clone(), sequence: state.sequence };
        self.polled_stream_token.clone_from(&state.stream_token);
        self.store_snapshot(snapshot);
        self.poll = Some(poll);
        self.poll_deadline = None;
        self.flush();
    }

    fn track_commands(&mut self, state: &ModState) {
        for reply in &state.replies {
            if let Some((sent, outcome)) = self.sent.remove(&reply.command_id).zip(reply.to_reply()) {
                tracing::debug!(?outcome, "Claude Code has answered");
                let _ = sent.reply.send(outcome);
            }
        }
        if let Some(sent) = state.last_command_id.as_ref().and_then(|id| self.sent.get_mut(id)) {
            sent.is_received = true;
        }
        for submitted in &state.steering {
            let unwatched = self.sent.get_mut(&submitted.command_id).filter(|sent| !sent.is_watched);
            let Some((sent, at)) = unwatched.zip(Time::from_millis(submitted.at)) else { continue };
            sent.is_watched = true;
            let queued = confirm::wait_for_enqueue(state.transcript.clone(), at);
            let id = submitted.command_id.clone();
            self.watches.spawn(async move { queued.await.then_some(id) });
        }
    }

    fn store_snapshot(&mut self, snapshot: ModSnapshot) {
        let is_overtaken = |known: &ModSnapshot| {
            known.state.instance == snapshot.state.instance && known.state.sequence > snapshot.state.sequence
        };
        if !self.snapshot.as_ref().is_some_and(is_overtaken) {
            self.snapshot = Some(snapshot);
        }
        if self.poll.is_none() {
            self.poll_deadline = Some(Instant::now() + MAX_POLL_GAP);
        }
    }

    pub fn send(&mut self, session: &NativeId, command: BridgeCommand, reply: oneshot::Sender<AgentReply>) {
        if self.snapshot.is_none() {
            let _ = reply.send(AgentReply::Refused(Refusal::no_bridge()));
            return;
        }
        let mut message = match command {
            BridgeCommand::Prompt { text, steer, attachments } => {
                let files: Vec<_> = attachments.iter().map(|file| file.path.to_string_lossy()).collect();
                json!({ "call": "prompt", "text": as_plain_text(text), "steer": steer, "files": files })
            }
            BridgeCommand::AllowReading(paths) => {
                let files: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                json!({ "call": "allow_reading", "files": files })
            }
            BridgeCommand::Interrupt { turn } => json!({ "call": "interrupt", "turn": turn }),
            BridgeCommand::Compact => json!({ "call": "compact" }),
            BridgeCommand::Clear => json!({ "call": "clear" }),
            BridgeCommand::SetMode(mode) => json!({ "call": "mode", "mode": mode }),
            BridgeCommand::SetModel(_) | BridgeCommand::Respond { .. } => {
                let _ = reply.send(AgentReply::Refused(Refusal::not_supported()));
                return;
            }
        };
        // A counter would repeat ids after the sidecar restarts, while the mod still remembers its earlier replies.
        let id = uuid::Uuid::new_v4().to_string();
        message["id"] = json!(id);
        message["session"] = json!(session);
        self.unsent.push_back(UnsentCommand { id, message, reply });
        self.flush();
    }

    /// Tells the mod under which name to send answers, unless it knows already or is too old to send any.
    pub fn set_stream_token(&mut self, token: &str) {
        if self.polled_stream_token.as_ref().is_some_and(|polled| polled != token)
            && let Some(poll) = self.take_poll()
        {
            let _ = poll.send(json!({ "stream_token": token }));
        }
    }

    /// Returns when the poll has closed, the mod has gone, or a watch has ended. It is safe to cancel.
    pub async fn changed(&mut self) {
        tokio::select! {
            () = closed(&mut self.poll) => drop(self.take_poll()),
            () = sleep_until(self.poll_deadline.unwrap_or_else(Instant::now)), if self.poll_deadline.is_some() => {
                tracing::debug!("a mod has stopped polling");
                for unsent in std::mem::take(self).unsent {
                    let _ = unsent.reply.send(AgentReply::Refused(Refusal::no_bridge()));
                }
            }
            Some(watch) = self.watches.join_next() => {
                if let Some(sent) = watch.ok().flatten().and_then(|id| self.sent.remove(&id)) {
                    let _ = sent.reply.send(steering::accepted_reply(OnInterrupt::MayDiscard));
                }
            }
        }
    }

    fn take_poll(&mut self) -> Option<oneshot::Sender<Value>> {
        let poll = self.poll.take()?;
        self.poll_deadline = Some(Instant::now() + MAX_POLL_GAP);
        Some(poll)
    }

    fn flush(&mut self) {
        if let Some(next) = self.unsent.front()
            && let message = json!({ "order": next.message })
            && self.take_poll().is_some_and(|poll| poll.send(message).is_ok())
            && let Some(UnsentCommand { id, reply, .. }) = self.unsent.pop_front()
        {
            self.sent.retain(|_, sent| !sent.reply.is_closed());
            self.sent
                .insert(id, SentCommand { reply, poll: self.poll_id.clone(), is_received: false, is_watched: false });
        }
    }
}

async fn closed(poll: &mut Option<oneshot::Sender<Value>>) {
    match poll {
        Some(poll) => poll.closed().await,
        None => pending().await,
    }
}

/// Claude Code refuses a mod's prompt that begins with `/`, even after white space or a byte order mark.
fn as_plain_text(text: String) -> String {
    let looks_like_command = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').starts_with('/');
    if looks_like_command { format!("{SLASH_ESCAPE}{text}") } else { text }
}

#[cfg(test)]
mod tests {
    use oneshot::error::TryRecvError;

    use super::*;

    fn snapshot(instance: &str, sequence: u64, last_command_id: Option<&str>) -> ModSnapshot {
        let last_command_id = last_command_id.map(str::to_owned);
        let state = ModState { instance: instance.to_owned(), sequence, last_command_id, ..ModState::default() };
        ModSnapshot { bridge: 1, session: "talk".into(), state }
    }

    /// Sends a command with poll 5, calls `next` with the command's id, and returns whether the reply was given up.
    fn is_given_up(next: impl FnOnce(&mut ModConnection, &str)) -> bool {
        let mut link = ModConnection::default();
        let (poll, mut message) = oneshot::channel();
        link.handle_poll(snapshot("first", 5, Some("")), poll);
        let (reply, mut receiver) = oneshot::channel();
        link.send(&"talk".into(), BridgeCommand::Interrupt { turn: "turn".into() }, reply);
        next(&mut link, message.try_recv().unwrap()["order"]["id"].as_str().unwrap());
        receiver.try_recv().unwrap_err() == TryRecvError::Closed
    }

    #[test]
    fn a_command_is_given_up_only_once_a_later_poll_shows_that_the_mod_does_not_have_it() {
        let poll = |link: &mut ModConnection, snapshot| link.handle_poll(snapshot, oneshot::channel().0);
        assert!(is_given_up(|link, _| poll(link, snapshot("first", 6, Some("")))));
        assert!(is_given_up(|link, _| poll(link, snapshot("reloaded", 1, Some("")))));
        assert!(!is_given_up(|link, id| poll(link, snapshot("first", 6, Some(id)))));
        assert!(!is_given_up(|link, _| poll(link, snapshot("first", 4, Some("")))), "that poll is older");
        assert!(!is_given_up(|link, _| poll(link, snapshot("first", 6, None))), "that mod does not say");
        assert!(
            !is_given_up(|link, _| link.handle_report(snapshot("first", 6, Some("")))),
            "the poll may yet bring it"
        );
        assert!(!is_given_up(|link, id| {
            poll(link, snapshot("first", 6, Some(id)));
            poll(link, snapshot("first", 7, Some("another")));
        }));
    }
}
