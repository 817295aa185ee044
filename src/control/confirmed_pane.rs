//! Checks, just before an act, that a pane still holds the intended conversation.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{controller::Controller, preconditions::refusal_error};
use crate::{
    access::Grant,
    herdr::{
        HerdrClient, HerdrError, ReadHint, act,
        wire::{HerdrAgent, HerdrPane, HerdrSnapshot},
    },
    model::{
        Availability, Code, CommandId, Conversation, Error, Location, Note, PaneLocation, Refusal, Result,
        ScreenFormat, Source, Time, text::slug,
    },
};

/// How long the sidecar may take to read herdr again.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(8);

/// A pane that a fresh read of herdr has shown to hold a conversation.
pub struct ConfirmedPane {
    /// The conversation as that read found it.
    pub row: Arc<Conversation>,
    pub client: HerdrClient,
    pub pane: HerdrPane,
    location: Location,
    snapshot: HerdrSnapshot,
}

pub fn herdr_error(failure: &HerdrError) -> Error {
    match failure {
        HerdrError::Refused(refused) if refused.code == "agent_blocked" => refusal_error(Refusal::blocked()),
        HerdrError::Refused(refused) => Code::StateConflict.because(slug(&refused.code), failure.to_string()),
        _ => Code::EnvironmentError.because("herdr_unreachable", failure.to_string()),
    }
}

impl Controller {
    /// Notes on the receipt that herdr did not report the outcome. The act stays unconfirmed.
    pub(super) async fn leave_unconfirmed(
        &self,
        id: &CommandId,
        failure: &HerdrError,
        possible_outcome: &str,
    ) -> Error {
        let message = format!("{failure}, so {possible_outcome}");
        let note = Some(message.clone());
        let _ = self.settle(id, |record| record.receipt.note = note).await;
        Error { message, ..herdr_error(failure) }
    }

    async fn confirm_target(&self, target: &str) -> Result<ConfirmedPane> {
        let row = self.deps.api.find_to_act(target).await?;
        self.confirm_pane(&row).await
    }

    pub async fn locate(&self, target: &str) -> Result<PaneLocation> {
        Ok(self.confirm_target(target).await?.place())
    }

    pub async fn focus(&self, target: &str) -> Result<PaneLocation> {
        let pane = self.confirm_target(target).await?;
        act::focus_pane(&self.deps.grant, &pane.client, &pane.pane.pane_id)
            .await
            .map_err(|failure| herdr_error(&failure))?;
        Ok(pane.place())
    }

    /// Makes the index read herdr and the agent's files again, and then checks the pane in a new snapshot.
    pub(super) async fn confirm_pane(&self, row: &Conversation) -> Result<ConfirmedPane> {
        let asked_at = Time::now();
        let client = self.deps.sessions.client(row.herdr_session());
        if let Some(client) = &client {
            self.deps.sessions.hint(Some(client.socket()), ReadHint::Confirm);
        }
        let is_fresh = |row: &Conversation| {
            row.observed_at >= asked_at || row.is_ended() || row.availability != Availability::Live
        };
        let timed_out = || refusal_error(Refusal::new("stale", "herdr did not confirm the pane in time"));
        let row = self.wait_for_row(row.id, Instant::now() + CONFIRM_TIMEOUT, is_fresh).await.ok_or_else(timed_out)?;
        let location = row.sole_pane().map_err(refusal_error)?.clone();
        let client = self.deps.sessions.client(&location.herdr_session).ok_or_else(timed_out)?;
        let snapshot = client.snapshot().await.map_err(|failure| herdr_error(&failure))?;
        let changed = || refusal_error(Refusal::pane_changed());
        let pane =
            snapshot.panes.iter().find(|pane| holds_conversation(pane, &row, &location)).ok_or_else(changed)?.clone();
        Ok(ConfirmedPane { row, client, pane, location, snapshot })
    }
}

/// The pane may have changed since the index read it, so it is compared with the row once more.
fn holds_conversation(pane: &HerdrPane, row: &Conversation, location: &Location) -> bool {
    let is_same_session = match (&pane.agent_session, &row.native_session_id) {
        // A session's path contains its id. An id from the agent's own files takes precedence over herdr's.
        (Some(session), Some(id)) if row.identity_source == Source::Herdr => {
            session.value == id.as_str() || (session.kind == "path" && session.value.contains(id.as_str()))
        }
        (None, Some(_)) => row.identity_source == Source::Provider,
        _ => true,
    };
    pane.pane_id == location.pane_id
        && pane.terminal_id == location.terminal_id
        && pane.provider() == Some(&row.provider)
        && is_same_session
}

impl ConfirmedPane {
    pub fn place(&self) -> PaneLocation {
        PaneLocation {
            conversation_id: self.row.id,
            path: self.row.path.clone(),
            location: self.location.clone(),
            herdr_socket: self.client.socket().to_owned(),
        }
    }

    /// The screen with its colours. An act that depends on it is refused if it cannot be read.
    pub async fn require_screen(&self) -> Result<String> {
        self.client.screen(&self.pane.pane_id, ScreenFormat::Ansi).await.map_err(|failure| {
            refusal_error(Refusal::new("screen_unreadable", format!("the pane's screen cannot be read ({failure})")))
        })
    }

    /// Whether herdr has seen the agent's status change since this pane was confirmed, and the agent is idle now.
    pub async fn has_been_busy_and_is_idle(&self) -> bool {
        let find_agent = |agents: &[HerdrAgent]| {
            agents.iter().find(|agent| agent.terminal_id == self.pane.terminal_id).cloned().unwrap_or_default()
        };
        let now = find_agent(&self.client.agents().await.unwrap_or_default());
        now.state_change_seq > find_agent(&self.snapshot.agents).state_change_seq
            && matches!(now.agent_status.as_deref(), Some("idle" | "done"))
    }

    pub fn check_can_close(&self) -> Result<()> {
        if let Some(note) = self.row.notes.iter().find(|note| note.kind == Note::BACKGROUND_JOB) {
            let explanation = format!("closing its pane would not end it. {}", note.message);
            return Err(refusal_error(Refusal::new(Note::BACKGROUND_JOB, explanation)));
        }
        if !would_close_group(&self.snapshot, &self.pane) {
            return Ok(());
        }
        let message = "this is the last pane of a worktree group's parent workspace, so herdr would close the whole \
                       group; close it in herdr";
        Err(Code::StateConflict.because("would_close_group", message))
    }

    pub async fn close(&self, grant: &Grant) -> Result<(), HerdrError> {
        act::close_pane(grant, &self.client, &self.pane.pane_id).await
    }
}

/// Closing a workspace's last pane closes the workspace, and closing a worktree group's parent closes the group.
fn would_close_group(snapshot: &HerdrSnapshot, pane: &HerdrPane) -> bool {
    let is_last = snapshot.panes.iter().filter(|other| other.workspace_id == pane.workspace_id).count() == 1;
    let worktree = snapshot
        .workspaces
        .iter()
        .find(|workspace| workspace.workspace_id == pane.workspace_id)
        .and_then(|workspace| workspace.worktree.as_ref());
    let worktrees = || snapshot.workspaces.iter().filter_map(|workspace| workspace.worktree.as_ref());
    let group_size = |key: &str| worktrees().filter(|worktree| worktree.repo_key == key).count();
    is_last && worktree.is_some_and(|worktree| !worktree.is_linked_worktree && group_size(&worktree.repo_key) > 1)
}
