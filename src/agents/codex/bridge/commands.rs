//! Sends commands to the daemon, and finds out from Codex what effect each had.

use std::time::Duration;

use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    fields::text,
    pending_prompt::PendingPrompt,
    session::{ConnectionResult, ThreadConnection},
    state::DaemonState,
    wire::DaemonError,
};
use crate::{
    agents::codex::reader::async_questions,
    bridge::{
        registry::{AgentReply, BridgeCommand, PendingCommand, Response},
        steering::{self, OnInterrupt},
    },
    model::{Refusal, RequestId, TurnId, text::inert_line},
    uploads::StoredUpload,
};

/// How long to wait for a command's outcome. After that, the act is settled from the transcript.
pub const OUTCOME_TIMEOUT: Duration = Duration::from_secs(4);

/// Holds `None` if the outcome is unknown.
pub type ReplyResult = ConnectionResult<Option<AgentReply>>;

enum PromptProgress {
    /// The turn with this id has begun, but has not recorded the prompt yet.
    BeganTurn(String),
    Settled(Option<AgentReply>),
}

pub fn refused(refusal: Refusal) -> ReplyResult {
    Ok(Some(AgentReply::Refused(refusal)))
}

pub fn reply_for_error(error: &DaemonError) -> Option<AgentReply> {
    let refusal = Refusal::new("agent_refused", format!("Codex refused: {}", inert_line(&error.message, 300)));
    error.is_rejection().then_some(AgentReply::Refused(refusal))
}

fn prompt_input(text: &str, attachments: &[StoredUpload]) -> Value {
    let images = attachments.iter().filter(|file| file.upload.image);
    let images = images.map(|file| json!({ "type": "localImage", "path": file.path.to_string_lossy() }));
    images.chain([json!({ "type": "text", "text": text })]).collect()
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
        let prompt_id = Uuid::new_v4().to_string();
        let progress = match command {
            BridgeCommand::Prompt { text, steer, attachments } => {
                self.prompt(&prompt_id, &prompt_input(&text, &attachments), steer, is_active).await?
            }
            BridgeCommand::Compact => PromptProgress::Settled(self.compact(is_active).await?),
            // The terminal would not show a thread that we had started.
            BridgeCommand::Clear => PromptProgress::Settled(refused(Refusal::not_supported())?),
            BridgeCommand::AllowReading(_) => PromptProgress::Settled(refused(Refusal::not_supported())?),
            BridgeCommand::SetModel(model) => PromptProgress::Settled(self.set_model(&model).await?),
            BridgeCommand::SetMode(mode) => PromptProgress::Settled(self.set_mode(&mode).await?),
            BridgeCommand::Interrupt { turn } => PromptProgress::Settled(self.interrupt(&turn).await?),
            BridgeCommand::Respond { request, response } => match self.reply_prompt(&request, &response) {
                Some(text) => {
                    let progress = self.prompt(&prompt_id, &prompt_input(&text, &[]), true, is_active).await?;
                    if matches!(progress, PromptProgress::Settled(Some(AgentReply::Applied { .. }))) {
                        self.state.hide_async_question(&request);
                    }
                    progress
                }
                None => PromptProgress::Settled(self.respond(&request, &response).await?),
            },
        };
        let outcome = match progress {
            PromptProgress::BeganTurn(turn) => {
                self.pending_prompts.push(PendingPrompt { id: prompt_id, turn, reply });
                self.report();
                return Ok(());
            }
            PromptProgress::Settled(outcome) => outcome,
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
    async fn prompt(
        &mut self,
        id: &str,
        input: &Value,
        steer: bool,
        is_active: bool,
    ) -> ConnectionResult<PromptProgress> {
        if self.state.is_blocked() {
            return Ok(PromptProgress::Settled(Some(AgentReply::Refused(Refusal::blocked()))));
        }
        if is_active && !steer {
            return Ok(PromptProgress::Settled(Some(AgentReply::Refused(Refusal::working()))));
        }
        let root = self.state.root.clone();
        let mut params = json!({ "threadId": root, "clientUserMessageId": id, "input": input });
        if is_active && let Some(turn) = self.state.root_thread().turn.clone() {
            params["expectedTurnId"] = turn.as_str().into();
            return match self.call("turn/steer", params).await? {
                Ok(_) => Ok(PromptProgress::Settled(Some(steering::accepted_reply(OnInterrupt::Discards)))),
                // The turn has just ended.
                Err(error) if error.is_rejection() && !self.state.root_thread().is_active => {
                    Box::pin(self.prompt(id, input, false, false)).await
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

    async fn respond(&mut self, id: &RequestId, response: &Response) -> ReplyResult {
        if matches!(response, Response::Approve | Response::ApproveAndRemember) {
            self.refresh_edits().await?;
        }
        let index = self.state.requests().iter().position(|open| open.id == *id && open.answerable);
        let Some(index) = index else { return refused(Refusal::request_gone()) };
        if let Some(dialog) = self.state.dialogs.get(index).cloned() {
            return self.answer_dialog(&dialog, response).await;
        }
        // Skipping a question sends nothing in Codex's terminal either.
        self.state.hide_async_question(id);
        let note = "Codex is not told that the question was skipped, and its terminal may still show it";
        Ok(Some(AgentReply::Applied { note: Some(note.to_owned()) }))
    }

    /// The prompt that gives this response, if it answers a question that does not block.
    fn reply_prompt(&self, id: &RequestId, response: &Response) -> Option<String> {
        let Response::Answer(answers) = response else { return None };
        Some(async_questions::reply_prompt(self.state.async_question(id)?, answers.first()?.first()?))
    }
}
