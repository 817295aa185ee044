//! Answers a dialog, and finds out whether Codex has acted on that answer.
//!
//! The first answer wins, and the daemon does not say who gave it. So ours counts once its effect is seen.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    commands::{OUTCOME_TIMEOUT, ReplyResult, refused},
    dialog::Dialog,
    dialog_kind::DialogKind,
    fields::text,
    session::{ConnectionResult, ThreadConnection},
    state::DaemonState,
};
use crate::{
    agents::codex::reader::calls::{MCP_REFUSALS, permissions_in},
    bridge::registry::{AgentReply, Response},
    model::{ConversationKey, Entry, EntryKind, Outcome, Refusal},
    providers::PageRequest,
};

/// The daemon announces neither a shell command's start nor a question's result, so both are polled for.
const OUTCOME_POLL_INTERVAL: Duration = Duration::from_millis(25);
/// A refused call of an MCP tool ends at once. One that still runs after this long has been approved.
const REFUSAL_WINDOW: Duration = Duration::from_secs(1);
/// How many transcript entries are searched for a call's result, which follows the call closely.
const RECENT_ENTRIES: usize = 20;

/// Which answer Codex has acted on.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Ours,
    Another,
    NotSeenYet,
    /// Codex keeps no record of it. The dialog was open just before our answer, and closed just after.
    Unrecorded,
}

impl Effect {
    fn ours_if(is_ours: bool) -> Self {
        if is_ours { Self::Ours } else { Self::Another }
    }
}

impl ThreadConnection {
    pub async fn answer_dialog(&mut self, dialog: &Dialog, response: &Response) -> ReplyResult {
        let turn = self.state.threads.get(&dialog.thread).and_then(|thread| thread.turn.clone());
        self.socket.send(&json!({ "id": dialog.rpc_id, "result": dialog.result_for(response) })).await?;
        let deadline = Instant::now() + OUTCOME_TIMEOUT;
        let is_closed = |state: &DaemonState| state.dialogs.iter().all(|open| open.rpc_id != dialog.rpc_id);
        if !self.wait_until(OUTCOME_TIMEOUT, is_closed).await? {
            return Ok(None);
        }
        while Instant::now() < deadline {
            let effect = self.effect_of(dialog, response).await?;
            if effect == Effect::NotSeenYet {
                self.wait_until(OUTCOME_POLL_INTERVAL, |state| ended_item(state, dialog).is_some()).await?;
                continue;
            }
            let was_interrupted = effect == Effect::Unrecorded && self.is_interrupted(dialog, turn.as_deref()).await?;
            if effect == Effect::Another || was_interrupted {
                return refused(Refusal::request_gone());
            }
            return Ok(Some(AgentReply::Applied { note: response_note(dialog, response, effect) }));
        }
        Ok(None)
    }

    /// An interrupt closes a dialog just as an answer does.
    async fn is_interrupted(&mut self, dialog: &Dialog, turn: Option<&str>) -> ConnectionResult<bool> {
        // Waiting for a reply applies all earlier notifications.
        self.read_thread(&dialog.thread).await?;
        let ended = self.state.threads.get(&dialog.thread).and_then(|thread| thread.ended_turn.as_ref());
        Ok(ended.is_some_and(|(id, status)| Some(id.as_str()) == turn && status == "interrupted"))
    }

    async fn effect_of(&mut self, dialog: &Dialog, response: &Response) -> ConnectionResult<Effect> {
        let is_denied = matches!(response, Response::Deny { .. });
        if dialog.call.id.is_empty() && matches!(dialog.kind, DialogKind::McpToolCall | DialogKind::Elicitation) {
            return Ok(Effect::Unrecorded);
        }
        let was_denied = match dialog.kind {
            DialogKind::Command | DialogKind::Edit => self.was_item_declined(dialog).await?,
            DialogKind::McpToolCall => self.was_tool_call_refused(dialog).await?,
            _ => return Ok(self.recorded_effect(dialog, response).await),
        };
        Ok(was_denied.map_or(Effect::NotSeenYet, |was_denied| Effect::ours_if(was_denied == is_denied)))
    }

    async fn was_item_declined(&mut self, dialog: &Dialog) -> ConnectionResult<Option<bool>> {
        if let Some(item) = ended_item(&self.state, dialog) {
            return Ok(Some(item["status"] == "declined"));
        }
        let running = self.running_commands(&dialog.thread).await?;
        Ok(running.iter().any(|terminal| terminal["itemId"] == dialog.call.id.as_str()).then_some(false))
    }

    async fn was_tool_call_refused(&mut self, dialog: &Dialog) -> ConnectionResult<Option<bool>> {
        if !self.wait_until(REFUSAL_WINDOW, |state| ended_item(state, dialog).is_some()).await? {
            // Silence proves nothing unless the daemon is answering.
            self.read_thread(&dialog.thread).await?;
        }
        if let Some(item) = ended_item(&self.state, dialog) {
            return Ok(Some(MCP_REFUSALS.contains(&text(&item["error"]["message"]))));
        }
        let thread = self.state.threads.get(&dialog.thread);
        let is_running =
            thread.is_some_and(|thread| thread.turn.is_some() && thread.items.contains_key(&dialog.call.id));
        Ok(is_running.then_some(false))
    }

    /// Only the rollout file has these calls' results. It lacks the calls that a script makes through `exec`.
    async fn recorded_effect(&self, dialog: &Dialog, response: &Response) -> Effect {
        let providers = self.providers.clone();
        let key = ConversationKey::new("codex", &dialog.thread);
        let read = move || providers.page(&key, &PageRequest { limit: RECENT_ENTRIES, ..PageRequest::default() });
        let Ok(Ok(page)) = tokio::task::spawn_blocking(read).await else { return Effect::NotSeenYet };
        match page.entries.iter().rfind(|entry| entry.tool_call_id.as_ref() == Some(&dialog.call.id)) {
            Some(entry) if entry.kind == EntryKind::ToolResult => effect_in_result(dialog, response, entry),
            Some(_) => Effect::NotSeenYet,
            None => Effect::Unrecorded,
        }
    }
}

fn effect_in_result(dialog: &Dialog, response: &Response, entry: &Entry) -> Effect {
    let is_denied = matches!(response, Response::Deny { .. });
    let recorded: Value = serde_json::from_str(&entry.text).unwrap_or_default();
    let has_secret = dialog.call.details.questions.iter().any(|question| question.secret);
    match dialog.kind {
        _ if entry.outcome == Some(Outcome::Interrupted) => Effect::Another,
        DialogKind::Input => Effect::ours_if((entry.outcome == Some(Outcome::Rejected)) == is_denied),
        DialogKind::Permissions => {
            let was_denied = permissions_in(&recorded["permissions"]).is_empty();
            Effect::ours_if(recorded["scope"] == dialog.result_for(response)["scope"] && was_denied == is_denied)
        }
        // The transcript hides a secret answer.
        _ if has_secret && !is_denied && recorded.is_object() => Effect::Unrecorded,
        _ => Effect::ours_if(recorded == dialog.result_for(response)),
    }
}

/// The dialog's command, edit or call of an MCP tool, once it has ended.
fn ended_item<'a>(state: &'a DaemonState, dialog: &Dialog) -> Option<&'a Value> {
    let item = state.threads.get(&dialog.thread)?.items.get(&dialog.call.id)?;
    (item["status"] != "inProgress").then_some(item)
}

/// The receipt's note on the parts of an accepted response that have no effect in Codex, or none that we can see.
fn response_note(dialog: &Dialog, response: &Response, effect: Effect) -> Option<String> {
    let mut notes = Vec::new();
    if matches!(response, Response::Deny { message: Some(_) }) {
        notes.push("Codex takes no message with a denial, so it was not told why");
    }
    if effect == Effect::Unrecorded {
        notes.push("if someone answered in Codex's terminal at the same moment, that answer may have won");
    }
    if dialog.call.subagent {
        notes
            .push("Codex's terminal keeps a subagent's dialog open until someone there closes it, which has no effect");
    }
    (!notes.is_empty()).then(|| notes.join("; "))
}
