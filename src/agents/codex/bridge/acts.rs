//! Sends commands to the daemon, and finds out from Codex what effect each had.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    dialog::{Dialog, Form, text},
    handed::Handed,
    session::{Lasting, Session},
    state::State,
    wire::Fault,
};
use crate::{
    bridge::{
        hub::{Command, Order, Response, Word},
        steering::{self, OnInterrupt},
    },
    model::{EntryKind, Key, Obstacle, RequestId, TurnId, text::inert_line},
    providers::PageRequest,
};

/// How long to wait for a command's outcome. After that, the act is settled from the transcript.
const PATIENCE: Duration = Duration::from_secs(4);
/// The daemon announces neither a shell command's start nor a question's result, so both are polled for.
const LOOK_AGAIN: Duration = Duration::from_millis(25);
/// How many transcript entries are searched for a question's result, which follows the question closely.
const RECENT_ENTRIES: usize = 20;

/// Holds `None` if the outcome is unknown.
type Heard = Lasting<Option<Word>>;

enum Sent {
    /// The turn with this id has begun, but has not recorded the prompt yet.
    BeganTurn(String),
    Settled(Option<Word>),
}

fn refused(obstacle: Obstacle) -> Heard {
    Ok(Some(Word::Refused(obstacle)))
}

fn word_for(error: &Fault) -> Option<Word> {
    let obstacle = Obstacle::new("agent_refused", format!("Codex refused: {}", inert_line(&error.message, 300)));
    error.is_rejection().then_some(Word::Refused(obstacle))
}

impl Session {
    pub async fn obey(&mut self, (command, reply): Order) -> Lasting<()> {
        let is_active = match self.look_afresh().await {
            Ok(is_active) => is_active,
            Err(failure) => {
                let _ = reply.send(Word::Refused(Obstacle::no_bridge()));
                return Err(failure);
            }
        };
        let outcome = match command {
            Command::Prompt { text, steer } => {
                let id = Uuid::new_v4().to_string();
                match self.prompt(&id, &text, steer, is_active).await? {
                    Sent::BeganTurn(turn) => {
                        self.handed.push(Handed { id, turn, reply });
                        self.report();
                        return Ok(());
                    }
                    Sent::Settled(outcome) => outcome,
                }
            }
            Command::Interrupt { turn } => self.interrupt(&turn).await?,
            Command::Respond { request, response } => self.respond(&request, &response).await?,
        };
        tracing::debug!(?outcome, "Codex has answered");
        self.report();
        if let Some(outcome) = outcome {
            let _ = reply.send(outcome);
        }
        Ok(())
    }

    /// Asks whether the thread has a turn under way. Waiting for the reply also applies all earlier notifications.
    async fn look_afresh(&mut self) -> Lasting<bool> {
        let root = self.state.root.clone();
        let is_active = self.read(&root).await?["status"]["type"] == "active";
        if is_active && !self.state.thread().is_subscribed {
            self.subscribe(&root).await?;
        }
        Ok(is_active)
    }

    /// `turn/start` would steer a turn that is under way, so a prompt without `steer` has to be refused here.
    async fn prompt(&mut self, id: &str, text: &str, steer: bool, is_active: bool) -> Lasting<Sent> {
        if !self.state.dialogs.is_empty() {
            return Ok(Sent::Settled(Some(Word::Refused(Obstacle::blocked()))));
        }
        if is_active && !steer {
            return Ok(Sent::Settled(Some(Word::Refused(Obstacle::working()))));
        }
        let root = self.state.root.clone();
        let input = json!([{ "type": "text", "text": text }]);
        let mut params = json!({ "threadId": root, "clientUserMessageId": id, "input": input });
        if is_active && let Some(turn) = self.state.thread().turn.clone() {
            params["expectedTurnId"] = turn.as_str().into();
            return match self.call("turn/steer", params).await? {
                Ok(_) => Ok(Sent::Settled(Some(steering::accepted(OnInterrupt::Discards)))),
                // The turn has just ended.
                Err(error) if error.is_rejection() && !self.state.thread().is_active => {
                    Box::pin(self.prompt(id, text, false, false)).await
                }
                Err(error) => Ok(Sent::Settled(word_for(&error))),
            };
        }
        let turn = match self.call("turn/start", params).await? {
            Ok(mut reply) => reply["turn"].take(),
            Err(error) => return Ok(Sent::Settled(word_for(&error))),
        };
        self.state.member(&root).take_turn(&turn);
        Ok(Sent::BeganTurn(turn["id"].as_str().unwrap_or_default().to_owned()))
    }

    async fn interrupt(&mut self, turn: &TurnId) -> Heard {
        let root = self.state.root.clone();
        if self.state.thread().turn.as_deref() != Some(turn.as_str()) {
            return refused(Obstacle::turn_over());
        }
        let foreground = self.state.thread().foreground.clone();
        match self.call("turn/interrupt", json!({ "threadId": root, "turnId": turn })).await? {
            Err(error) if error.is_rejection() => return refused(Obstacle::turn_over()),
            Err(_) => return Ok(None),
            Ok(_) => {}
        }
        let turn_end = |state: &State| state.thread().ended.clone().filter(|(ended, _)| ended == turn.as_str());
        self.hear_until(PATIENCE, |state| turn_end(state).is_some()).await?;
        match turn_end(&self.state) {
            Some((_, status)) if status == "interrupted" => {}
            Some(_) => return refused(Obstacle::turn_over()),
            None => return Ok(None),
        }
        // Codex would leave the turn's foreground command running.
        let mut note = None;
        for terminal in self.terminals(&root).await?.iter().filter(|run| foreground.contains(text(&run["itemId"]))) {
            let params = json!({ "threadId": root, "processId": terminal["processId"] });
            if self.call("thread/backgroundTerminals/terminate", params).await?.is_err() {
                note = Some("its command is still running in the background".to_owned());
            }
        }
        self.state.has_terminals = !self.terminals(&root).await?.is_empty();
        Ok(Some(Word::Applied { note }))
    }

    /// The first answer wins, and the daemon does not say who gave it. So ours counts only once its effect is seen.
    async fn respond(&mut self, request: &RequestId, response: &Response) -> Heard {
        let index = self.state.requests().iter().position(|open| open.id == *request && open.answerable);
        let Some(dialog) = index.map(|index| self.state.dialogs[index].clone()) else {
            return refused(Obstacle::request_gone());
        };
        let result = dialog.result_for(response);
        self.wire.send(&json!({ "id": dialog.rpc_id, "result": result })).await?;
        let deadline = Instant::now() + PATIENCE;
        let is_closed = |state: &State| state.dialogs.iter().all(|open| open.rpc_id != dialog.rpc_id);
        if !self.hear_until(PATIENCE, is_closed).await? {
            return Ok(None);
        }
        while Instant::now() < deadline {
            match self.taken_result(&dialog).await? {
                Some(used) if used == result => return Ok(Some(Word::Applied { note: note_on(&dialog, response) })),
                Some(_) => return refused(Obstacle::request_gone()),
                None => self.hear_until(LOOK_AGAIN, |state| item_status(state, &dialog).is_some()).await?,
            };
        }
        Ok(None)
    }

    /// Returns the answer that Codex has acted on, or `None` if that cannot be seen yet.
    async fn taken_result(&mut self, dialog: &Dialog) -> Lasting<Option<Value>> {
        if dialog.form == Form::Questions {
            return Ok(self.recorded_result(dialog).await);
        }
        let decision = match item_status(&self.state, dialog) {
            Some("declined") => Some("decline"),
            Some(_) => Some("accept"),
            None => {
                let running = self.terminals(&dialog.thread).await?;
                running.iter().any(|terminal| terminal["itemId"] == dialog.call.id.as_str()).then_some("accept")
            }
        };
        Ok(decision.map(|decision| json!({ "decision": decision })))
    }

    /// Only the rollout file has a question's answer. After an interrupt it holds plain text instead, which gives null.
    async fn recorded_result(&self, dialog: &Dialog) -> Option<Value> {
        let providers = self.providers.clone();
        let key = Key::new("codex", &dialog.thread);
        let read = move || providers.page(&key, &PageRequest { limit: RECENT_ENTRIES, ..PageRequest::default() });
        let entries = tokio::task::spawn_blocking(read).await.ok()?.ok()?.entries;
        let newest = entries.iter().rfind(|entry| entry.tool_call_id.as_ref() == Some(&dialog.call.id))?;
        (newest.kind == EntryKind::ToolResult).then(|| serde_json::from_str(&newest.text).unwrap_or_default())
    }
}

/// The final status of the dialog's command or edit, once it has ended.
fn item_status<'a>(state: &'a State, dialog: &Dialog) -> Option<&'a str> {
    let item = state.members.get(&dialog.thread)?.items.get(&dialog.call.id)?;
    (item.status != "inProgress").then_some(item.status.as_str())
}

/// The receipt's note on the parts of an accepted response that have no effect in Codex.
fn note_on(dialog: &Dialog, response: &Response) -> Option<String> {
    let mut notes = Vec::new();
    if matches!(response, Response::Deny { message: Some(_) }) {
        notes.push("Codex takes no message with a denial, so it was not told why");
    }
    if dialog.call.subagent {
        notes
            .push("Codex's terminal keeps a subagent's dialog open until someone there closes it, which has no effect");
    }
    (!notes.is_empty()).then(|| notes.join("; "))
}
