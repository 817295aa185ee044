//! Acting on a pane, with the caller's own access to herdr. Only commands use this: no method, route or peer leads here.

mod rules;

use std::{path::PathBuf, process::Command};

pub use rules::{check_prompt, may_kill, may_send, sole_pane};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{
    herdr::{
        Client,
        transport::{self, Failure},
        wire::{Agent, Pane, Snapshot},
    },
    model::{Code, Conversation, Error, Location, Result, ScreenFormat, Source, Status},
    platform::{self, Vars},
};

/// A pane that a read has just shown to hold a conversation.
pub struct ConfirmedPane {
    client: Client,
    pane: Pane,
    snapshot: Snapshot,
}

fn herdr_error(failure: Failure) -> Error {
    match &failure {
        Failure::Refused(refusal) if refusal.code == "agent_blocked" => rules::blocked(),
        Failure::Refused(refusal) => {
            Code::StateConflict.because(&crate::model::text::slug(&refusal.code), failure.to_string())
        }
        _ => Code::EnvironmentError.because("herdr_unreachable", failure.to_string()),
    }
}

impl ConfirmedPane {
    /// `row` must itself be fresh: this closes the last gap between the sidecar's read and our act.
    pub async fn read(socket: PathBuf, row: &Conversation, location: &Location) -> Result<Self> {
        let client = Client::new(socket);
        let snapshot = client.snapshot().await.map_err(herdr_error)?;
        let is_same_session = |pane: &Pane| match (&pane.agent_session, &row.native_session_id) {
            // A path ends in the id. The agent's own files, if they gave the id, outrank herdr's record.
            (Some(session), Some(id)) if row.identity_source == Source::Herdr => {
                session.value == *id || (session.kind == "path" && session.value.contains(id))
            }
            (None, Some(_)) => row.identity_source == Source::Provider,
            _ => true,
        };
        let is_same = |pane: &&Pane| {
            pane.pane_id == location.pane_id
                && pane.terminal_id == location.terminal_id
                && pane.provider() == Some(&row.provider)
                && is_same_session(pane)
        };
        let changed = || {
            Code::StateConflict.because("pane_changed", "the pane no longer holds that conversation; nothing was done")
        };
        Ok(Self { pane: snapshot.panes.iter().find(is_same).ok_or_else(changed)?.clone(), client, snapshot })
    }

    /// herdr pastes the text, and sends Enter 300 ms later without looking again.
    pub async fn prompt(&self, row: &Conversation, text: &str, force: bool) -> Result<()> {
        match self.pane.agent_status.as_deref() {
            Some("blocked") => return Err(rules::blocked()),
            // The screen goes on saying so for a moment after the agent's own record shows that the turn is over.
            Some("working") if !force && row.status_source != Source::Provider => return Err(rules::working()),
            _ => {}
        }
        // Neither herdr nor the agent's files know of a menu that the person left open.
        if row.status == Status::Idle
            && self
                .client
                .screen(&self.pane.pane_id, ScreenFormat::Text)
                .await
                .is_ok_and(|screen| rules::shows_menu(&screen))
        {
            return Err(rules::menu_open());
        }
        self.act("agent.prompt", json!({ "target": self.pane.pane_id, "text": text })).await
    }

    /// Whether herdr has seen the agent leave its state since this pane was confirmed, and be idle again.
    pub async fn has_come_to_rest_again(&self) -> bool {
        let own = |agents: &[Agent]| {
            agents.iter().find(|agent| agent.terminal_id == self.pane.terminal_id).cloned().unwrap_or_default()
        };
        let now = own(&self.client.agents().await.unwrap_or_default());
        now.state_change_seq > own(&self.snapshot.agents).state_change_seq
            && matches!(now.agent_status.as_deref(), Some("idle" | "done"))
    }

    pub async fn close(&self) -> Result<()> {
        if rules::would_close_group(&self.snapshot, &self.pane) {
            let message = "this is the last pane of a worktree group's parent workspace, so herdr would close the whole group; close it in herdr";
            return Err(Code::StateConflict.because("would_close_group", message));
        }
        self.act("pane.close", json!({ "pane_id": self.pane.pane_id })).await
    }

    async fn act(&self, method: &str, params: serde_json::Value) -> Result<()> {
        transport::call::<IgnoredAny>(self.client.socket(), method, params).await.map(drop).map_err(herdr_error)
    }

    /// Hands the terminal to herdr's own attach, and returns its exit code.
    pub fn attach(&self, vars: &Vars) -> Result<u8> {
        let mut command = herdr_command(vars);
        command.args(["terminal", "attach", &self.pane.terminal_id]).env("HERDR_SOCKET_PATH", self.client.socket());
        let status = command
            .env_remove("HERDR_SESSION")
            .env_remove("HERDR_CLIENT_SOCKET_PATH")
            .status()
            .map_err(cannot_run_herdr)?;
        Ok(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
    }
}

pub fn check_attach_exists() -> Result<()> {
    let unsupported = || {
        Code::Unsupported.because(
            "no_interactive_attach",
            "herdr has no interactive attach on Windows; leave out --control to watch",
        )
    };
    platform::CAN_ATTACH.then_some(()).ok_or_else(unsupported)
}

pub fn herdr_command(vars: &Vars) -> Command {
    Command::new(vars.text("HERDR_BIN_PATH").or_else(|| vars.text("HERDR_BIN")).unwrap_or_else(|| "herdr".to_owned()))
}

pub fn cannot_run_herdr(error: std::io::Error) -> Error {
    Code::EnvironmentError
        .because("herdr_not_found", format!("cannot run herdr: {error}; put it on PATH, or set HERDR_BIN_PATH"))
}
