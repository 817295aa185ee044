//! Sends commands to the daemon, and finds out from Codex what effect each had.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    dialog::{Dialog, DialogKind, text},
    pending_prompt::PendingPrompt,
    session::{ConnectionResult, ThreadConnection},
    state::DaemonState,
    wire::DaemonError,
};
use crate::{
    bridge::{
        registry::{AgentReply, BridgeCommand, PendingCommand, Response},
        steering::{self, OnInterrupt},
    },
    model::{ConversationKey, EntryKind, Refusal, RequestId, TurnId, text::inert_line},
    providers::PageRequest,
};

/// How long to wait for a command's outcome. After that, the act is settled from the transcript.
const OUTCOME_TIMEOUT: Duration = Duration::from_secs(4);
/// The daemon announces neither a shell command's start nor a question's result, so both are polled for.
const OUTCOME_POLL_INTERVAL: Duration = Duration::from_millis(25);
/// How many transcript entries are searched for a question's result, which follows the question closely.
const RECENT_ENTRIES: usize = 20;

/// Holds `None` if the outcome is unknown.
type ReplyResult = ConnectionResult<Option<AgentReply>>;

enum PromptProgress {
    /// The turn with this id has begun, but has not recorded the prompt yet.
    BeganTurn(String),
    Settled(Option<AgentReply>),
}

fn refused(refusal: Refusal) -> ReplyResult {
    Ok(Some(AgentReply::Refused(refusal)))
}

fn reply_for_error(error: &DaemonError) -> Option<AgentReply> {
    let refusal = Refusal::new("agent_refused", format!("Codex refused: {}", inert_line(&error.message, 300)));
    error.is_rejection().then_some(AgentReply::Refused(refusal))
}

impl ThreadConnection {
    pub async fn execute(&mut self, (command, reply): PendingCommand) -> ConnectionResult<()> {
        let is_active = match self.refresh_is_active().await {
            Ok(is_active) => is_active,
            Err(failure) => {
                let _ = reply.send(AgentReply::Refused(Refusal::no_bridge()));
                return Err(failure);
            }
        };
        let outcome = match command {
            BridgeCommand::Prompt { text, steer } => {
                let id = Uuid::new_v4().to_string();
                match self.prompt(&id, &text, steer, is_active).await? {
                    PromptProgress::BeganTurn(turn) => {
                        self.pending_prompts.push(PendingPrompt { id, turn, reply });
                        self.report();
                        return Ok(());
                    }
                    PromptProgress::Settled(outcome) => outcome,
                }
            }
            BridgeCommand::Interrupt { turn } => self.interrupt(&turn).await?,
            BridgeCommand::Respond { request, response } => self.respond(&request, &response).await?,
        };
        tracing::debug!(?outcome, "Codex has answered");
        self.report();
        if let Some(outcome) = outcome {
            let _ = reply.send(outcome);
        }
        Ok(())
    }

    /// Asks whether the thread has a turn under way. Waiting for the reply also applies all earlier notifications.
    async fn refresh_is_active(&mut self) -> ConnectionResult<bool> {
        let root = self.state.root.clone();
        let is_active = self.read_thread(&root).await?["status"]["type"] == "active";
        if is_active && !self.state.root_thread().is_subscribed {
            self.subscribe(&root).await?;
        }
        Ok(is_active)
    }

    /// `turn/start` would steer a turn that is under way, so a prompt without `steer` has to be refused here.
    async fn prompt(&mut self, id: &str, text: &str, steer: bool, is_active: bool) -> ConnectionResult<PromptProgress> {
        if !self.state.dialogs.is_empty() {
            return Ok(PromptProgress::Settled(Some(AgentReply::Refused(Refusal::blocked()))));
        }
        if is_active && !steer {
            return Ok(PromptProgress::Settled(Some(AgentReply::Refused(Refusal::working()))));
        }
        let root = self.state.root.clone();
        let input = json!([{ "type": "text", "text": text }]);
        let mut params = json!({ "threadId": root, "clientUserMessageId": id, "input": input });
        if is_active && let Some(turn) = self.state.root_thread().turn.clone() {
            params["expectedTurnId"] = turn.as_str().into();
            return match self.call("turn/steer", params).await? {
                Ok(_) => Ok(PromptProgress::Settled(Some(steering::accepted_reply(OnInterrupt::Discards)))),
                // The turn has just ended.
                Err(error) if error.is_rejection() && !self.state.root_thread().is_active => {
                    Box::pin(self.prompt(id, text, false, false)).await
                }
                Err(error) => Ok(PromptProgress::Settled(reply_for_error(&error))),
            };
        }
        let turn = match self.call("turn/start", params).await? {
            Ok(mut reply) => reply["turn"].take(),
            Err(error) => return Ok(PromptProgress::Settled(reply_for_error(&error))),
        };
        self.state.thread_mut(&root).apply_turn(&turn);
        Ok(PromptProgress::BeganTurn(turn["id"].as_str().unwrap_or_default().to_owned()))
    }

    async fn interrupt(&mut self, turn: &TurnId) -> ReplyResult {
        let root = self.state.root.clone();
        if self.state.root_thread().turn.as_deref() != Some(turn.as_str()) {
            return refused(Refusal::turn_over());
        }
        let foreground = self.state.root_thread().foreground_commands.clone();
        match self.call("turn/interrupt", json!({ "threadId": root, "turnId": turn })).await? {
            Err(error) if error.is_rejection() => return refused(Refusal::turn_over()),
            Err(_) => return Ok(None),
            Ok(_) => {}
        }
        let turn_end =
            |state: &DaemonState| state.root_thread().ended_turn.clone().filter(|(ended, _)| ended == turn.as_str());
        self.wait_until(OUTCOME_TIMEOUT, |state| turn_end(state).is_some()).await?;
        match turn_end(&self.state) {
            Some((_, status)) if status == "interrupted" => {}
            Some(_) => return refused(Refusal::turn_over()),
            None => return Ok(None),
        }
        // Codex would leave the turn's foreground command running.
        let mut note = None;
        for terminal in
            self.running_commands(&root).await?.iter().filter(|run| foreground.contains(text(&run["itemId"])))
        {
            let params = json!({ "threadId": root, "processId": terminal["processId"] });
            if self.call("thread/backgroundTerminals/terminate", params).await?.is_err() {
                note = Some("its command is still running in the background".to_owned());
            }
        }
        self.state.has_terminals = !self.running_commands(&root).await?.is_empty();
        Ok(Some(AgentReply::Applied { note }))
    }

    /// The first answer wins, and the daemon does not say who gave it. So ours counts only once its effect is seen.
    async fn respond(&mut self, request: &RequestId, response: &Response) -> ReplyResult {
        let index = self.state.requests().iter().position(|open| open.id == *request && open.answerable);
        let Some(dialog) = index.map(|index| self.state.dialogs[index].clone()) else {
            return refused(Refusal::request_gone());
        };
        let result = dialog.result_for(response);
        self.socket.send(&json!({ "id": dialog.rpc_id, "result": result })).await?;
        let deadline = Instant::now() + OUTCOME_TIMEOUT;
        let is_closed = |state: &DaemonState| state.dialogs.iter().all(|open| open.rpc_id != dialog.rpc_id);
        if !self.wait_until(OUTCOME_TIMEOUT, is_closed).await? {
            return Ok(None);
        }
        while Instant::now() < deadline {
            match self.effective_result(&dialog).await? {
                Some(used) if used == result => {
                    return Ok(Some(AgentReply::Applied { note: response_note(&dialog, response) }));
                }
                Some(_) => return refused(Refusal::request_gone()),
                None => self.wait_until(OUTCOME_POLL_INTERVAL, |state| item_status(state, &dialog).is_some()).await?,
            };
        }
        Ok(None)
    }

    /// Returns the answer that Codex has acted on, or `None` if that cannot be seen yet.
    async fn effective_result(&mut self, dialog: &Dialog) -> ConnectionResult<Option<Value>> {
        if dialog.kind == DialogKind::Questions {
            return Ok(self.recorded_result(dialog).await);
        }
        let decision = match item_status(&self.state, dialog) {
            Some("declined") => Some("decline"),
            Some(_) => Some("accept"),
            None => {
                let running = self.running_commands(&dialog.thread).await?;
                running.iter().any(|terminal| terminal["itemId"] == dialog.call.id.as_str()).then_some("accept")
            }
        };
        Ok(decision.map(|decision| json!({ "decision": decision })))
    }

    /// Only the rollout file has a question's answer. After an interrupt it holds plain text instead, which gives null.
    async fn recorded_result(&self, dialog: &Dialog) -> Option<Value> {
        let providers = self.providers.clone();
        let key = ConversationKey::new("codex", &dialog.thread);
        let read = move || providers.page(&key, &PageRequest { limit: RECENT_ENTRIES, ..PageRequest::default() });
        let entries = tokio::task::spawn_blocking(read).await.ok()?.ok()?.entries;
        let newest = entries.iter().rfind(|entry| entry.tool_call_id.as_ref() == Some(&dialog.call.id))?;
        (newest.kind == EntryKind::ToolResult).then(|| serde_json::from_str(&newest.text).unwrap_or_default())
    }
}

/// The final status of the dialog's command or edit, once it has ended.
fn item_status<'a>(state: &'a DaemonState, dialog: &Dialog) -> Option<&'a str> {
    let item = state.threads.get(&dialog.thread)?.items.get(&dialog.call.id)?;
    (item.status != "inProgress").then_some(item.status.as_str())
}

/// The receipt's note on the parts of an accepted response that have no effect in Codex.
fn response_note(dialog: &Dialog, response: &Response) -> Option<String> {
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
