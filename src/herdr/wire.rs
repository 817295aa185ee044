//! The parts of herdr's protocol that we use. Unknown fields are ignored, so that 0.8 and 0.9 both read.

use serde::{Deserialize, de::DeserializeOwned};

use super::error::{HerdrError, HerdrRefusal};
use crate::model::{PaneId, TerminalId};

pub fn parse_reply<T: DeserializeOwned>(line: &str) -> Result<T, HerdrError> {
    #[derive(Deserialize)]
    struct ReplyEnvelope<T> {
        result: Option<T>,
        error: Option<HerdrRefusal>,
    }
    match serde_json::from_str::<ReplyEnvelope<T>>(line) {
        Ok(ReplyEnvelope { error: Some(refusal), .. }) => Err(HerdrError::Refused(refusal)),
        Ok(ReplyEnvelope { result, .. }) => {
            result.ok_or_else(|| HerdrError::BadReply("it has neither a result nor an error".to_owned()))
        }
        Err(error) => Err(HerdrError::BadReply(crate::model::text::inert_line(&error.to_string(), 200))),
    }
}

#[derive(Debug, Deserialize)]
pub struct SnapshotReply {
    pub snapshot: HerdrSnapshot,
}

#[derive(Debug, Default, Deserialize)]
pub struct HerdrSnapshot {
    pub version: Option<String>,
    pub focused_tab_id: Option<String>,
    /// This has no default, because a reply without it must not read as "no agents".
    pub panes: Vec<HerdrPane>,
    #[serde(default)]
    pub workspaces: Vec<Workspace>,
    #[serde(default)]
    pub agents: Vec<HerdrAgent>,
}

impl HerdrSnapshot {
    /// Updates one agent's status. Returns false, and changes nothing, unless the same agent is in the same place.
    pub fn patch_status(&mut self, pane: HerdrPane, agent: HerdrAgent) -> bool {
        let is_same = |known: &&mut HerdrPane| {
            known.pane_id == pane.pane_id && known.terminal_id == pane.terminal_id && known.has_same_occupant(&pane)
        };
        let known_agent = self.agents.iter_mut().find(|known| known.terminal_id == pane.terminal_id);
        let Some((known_pane, known_agent)) = self.panes.iter_mut().find(is_same).zip(known_agent) else {
            return false;
        };
        known_pane.agent_status = pane.agent_status;
        *known_agent = agent;
        true
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct HerdrPane {
    pub pane_id: PaneId,
    pub terminal_id: TerminalId,
    #[serde(default)]
    pub workspace_id: String,
    #[serde(default)]
    pub tab_id: String,
    pub label: Option<String>,
    pub agent: Option<String>,
    pub agent_status: Option<String>,
    pub agent_session: Option<AgentSession>,
    pub cwd: Option<String>,
    pub foreground_cwd: Option<String>,
    terminal_title: Option<String>,
    /// Without the spinner that some agents animate in their title.
    terminal_title_stripped: Option<String>,
}

impl HerdrPane {
    /// A pane can have a session on record and no detected agent.
    pub fn provider(&self) -> Option<&str> {
        self.agent
            .as_deref()
            .or(self.agent_session.as_ref().map(|session| session.agent.as_str()))
            .filter(|name| !name.is_empty())
    }

    pub fn title(&self) -> Option<&str> {
        self.terminal_title_stripped.as_deref().or(self.terminal_title.as_deref())
    }

    /// Whether the same agent seems to be showing the same conversation.
    pub fn has_same_occupant(&self, other: &Self) -> bool {
        self.agent == other.agent && self.agent_session == other.agent_session && self.title() == other.title()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct AgentSession {
    pub agent: String,
    pub kind: String,
    pub value: String,
}

#[derive(Debug, Deserialize)]
pub struct Workspace {
    pub workspace_id: String,
    pub label: Option<String>,
    pub worktree: Option<Worktree>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Worktree {
    pub repo_key: String,
    pub is_linked_worktree: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct HerdrAgent {
    pub terminal_id: TerminalId,
    pub agent_status: Option<String>,
    pub agent_session: Option<AgentSession>,
    /// This is 0 for a pane that was restored and has not been observed since.
    pub state_change_seq: Option<u64>,
    pub screen_detection_skipped: bool,
}

#[derive(Debug, Deserialize)]
pub struct AgentListReply {
    pub agents: Vec<HerdrAgent>,
}

/// herdr describes an agent with its pane's fields and some more.
#[derive(Debug, Deserialize)]
pub struct AgentGetReply {
    pub agent: serde_json::Value,
}

#[derive(Debug, Deserialize)]
pub struct ProcessReply {
    pub process_info: ProcessInfo,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ProcessInfo {
    pub shell_pid: Option<u32>,
    pub foreground_processes: Vec<ForegroundProcess>,
}

#[derive(Debug, Deserialize)]
pub struct ForegroundProcess {
    pub pid: u32,
    pub argv: Option<Vec<String>>,
}

#[derive(Debug, Deserialize)]
pub struct PaneReadReply {
    pub read: PaneText,
}

#[derive(Debug, Deserialize)]
pub struct PaneText {
    pub text: String,
}

#[derive(Debug, Deserialize)]
pub struct PluginsReply {
    pub plugins: Vec<Plugin>,
}

#[derive(Debug, Deserialize)]
pub struct Plugin {
    pub plugin_id: String,
    pub enabled: bool,
}

/// A line of the event stream.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct EventLine {
    pub event: String,
    pub data: EventData,
    pub error: Option<HerdrRefusal>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct EventData {
    pub pane: Option<HerdrPane>,
}
