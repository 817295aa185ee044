//! The messages that the mod and the hook exchange with the sidecar. Later versions may only add to them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    bridge::{connection::PROTOCOL_VERSION, registry::AgentReply},
    model::{Action, NativeId, Refusal, Time, TurnId, WorkKind, none_if_unknown, text::inert_line},
};

/// Claude Code starts a hook through a shell, and perhaps a wrapper of the user's.
pub const MAX_HOOK_DEPTH: usize = 4;
/// The range begins with the first version that has mods.
const SUPPORTED_VERSIONS: &str = ">=2.1.287, <3";
const NEEDS_INPUT: &str =
    "Claude Code was stopped in its terminal, and runs no command of ours until its next prompt; send one first";

pub fn is_supported_version(version: &str) -> bool {
    let release = version.split('-').next().unwrap_or_default();
    let wanted = semver::VersionReq::parse(SUPPORTED_VERSIONS);
    semver::Version::parse(release).is_ok_and(|version| wanted.is_ok_and(|wanted| wanted.matches(&version)))
}

/// The mod's whole state.
#[derive(Deserialize)]
pub struct ModSnapshot {
    pub bridge: u32,
    pub session: NativeId,
    #[serde(flatten)]
    pub state: ModState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ModState {
    pub version: String,
    pub transcript: PathBuf,
    /// This changes each time the mod is loaded. `sequence` orders the snapshots of one instance.
    pub instance: String,
    pub sequence: u64,
    pub status: String,
    pub turn: Option<TurnId>,
    /// The last turn, until the next begins.
    pub ended: Option<EndedTurn>,
    pub has_agents: bool,
    #[serde(deserialize_with = "none_if_unknown")]
    pub activity: Option<WorkKind>,
    /// After Esc or Ctrl-C, Claude Code takes no prompt from a mod until one has been typed.
    pub is_stopped: bool,
    /// The main agent's tool calls that needed permission and have no result yet, oldest first.
    #[serde(rename = "asks")]
    pub permission_calls: Vec<PermissionCall>,
    /// The forms of MCP servers whose dialog is open, oldest first.
    pub forms: Vec<McpForm>,
    /// The replies to the last few commands.
    #[serde(rename = "words")]
    pub replies: Vec<ModReply>,
    /// The id of the newest command that the mod has received. An older mod does not send it.
    #[serde(rename = "last_order")]
    pub last_command_id: Option<String>,
    /// The last few steering prompts that the mod has submitted.
    pub steering: Vec<SubmittedPrompt>,
    /// The acts on the conversation that this version of the mod can carry out. An older mod names none.
    pub actions: Vec<Action>,
    pub model: Option<String>,
    /// The permission mode, as Claude Code's settings spell it.
    pub mode: Option<String>,
    /// In plan mode, the mode that was in force before it, if the mod saw the change.
    pub mode_before_plan: Option<String>,
    pub settable_modes: Vec<String>,
    /// How many rules allow something until Claude Code exits.
    pub session_rules: Option<usize>,
    /// What `$.session.usage()` gives. It is read later, so that a change in its form does not cost the whole state.
    pub usage: Value,
    /// The name under which the mod sends answers, which is empty while it sends none. An older mod has none to send.
    pub stream_token: Option<String>,
}

/// What has been added to the answer that Claude Code is writing.
#[derive(Deserialize)]
pub struct AnswerUpdate {
    pub session: NativeId,
    pub stream_token: String,
    pub sequence: u64,
    pub id: String,
    /// The text is all of the answer so far.
    pub is_start: bool,
    pub text: String,
    pub end: Option<AnswerEnd>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnswerEnd {
    Finished,
    Interrupted,
}

#[derive(Deserialize)]
pub struct SubmittedPrompt {
    #[serde(rename = "order")]
    pub command_id: String,
    /// In milliseconds since 1970.
    pub at: i64,
}

#[derive(Clone, Deserialize)]
pub struct EndedTurn {
    /// The transcript's ids for the turn's newest prompt and for its last row.
    pub prompt: String,
    pub last_row: String,
    pub aborted: bool,
    /// In milliseconds since 1970.
    pub at: i64,
}

#[derive(Default, Deserialize)]
pub struct PermissionCall {
    pub id: String,
    pub tool: String,
    /// This is null if it is large. The call's hook then finds its id in the transcript.
    pub input: Value,
    /// Why Claude Code asks.
    pub reason: Option<String>,
    /// The rule in the user's settings that makes it ask.
    pub rule: Option<String>,
    /// What an MCP tool or a skill says that it does.
    pub description: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct McpForm {
    pub id: String,
    pub server: String,
    pub message: String,
    /// The address to open, if the server asks for that in place of a form.
    pub url: Option<String>,
    /// This is JSON in a string, so that the fields keep their order.
    pub schema: String,
    pub clipped: bool,
    /// In milliseconds since 1970.
    pub at: i64,
}

#[derive(Deserialize)]
pub struct ModReply {
    #[serde(rename = "order")]
    pub command_id: String,
    #[serde(rename = "word")]
    outcome: String,
}

impl ModSnapshot {
    /// Returns why the snapshot cannot be trusted, if the mod or Claude Code is an unsupported version.
    pub fn refusal(&self) -> Option<Refusal> {
        if self.bridge > PROTOCOL_VERSION {
            return Some(Refusal::new("bridge_too_new", "this agent's bridge is newer than the sidecar; upgrade"));
        }
        let version = inert_line(&self.state.version, 40);
        let explanation = format!("Claude Code {version} cannot be controlled; the bridge knows {SUPPORTED_VERSIONS}");
        (!is_supported_version(&self.state.version)).then(|| Refusal::new("unsupported_version", explanation))
    }
}

impl ModReply {
    /// Returns `None` if the mod did not know the outcome.
    pub fn to_reply(&self) -> Option<AgentReply> {
        let refusal = match self.outcome.as_str() {
            "applied" => return Some(AgentReply::Applied { note: None }),
            "command_survives" => return Some(AgentReply::command_survives()),
            "stopped" => Refusal::stopped_in_terminal(),
            "working" => Refusal::working(),
            "blocked" => Refusal::blocked(),
            "not_on_screen" => Refusal::not_on_screen(),
            "turn_over" => Refusal::turn_over(),
            "turn_unknown" => Refusal::new("no_bridge", "this turn began before the bridge was loaded"),
            "dropped" => Refusal::new("prompt_refused", "a hook or a limit of Claude Code refused the prompt"),
            "needs_input" => Refusal::new("stopped_in_terminal", NEEDS_INPUT),
            "not_compacted" => Refusal::new("agent_refused", "Claude Code did not compact; its terminal says why"),
            "not_cleared" => Refusal::new("agent_refused", "Claude Code did not begin a new conversation"),
            "mode_unchanged" => Refusal::new("agent_refused", "Claude Code did not change its mode"),
            "mode_unreachable" => Refusal::new("not_supported", "only Claude Code's terminal can set that mode now"),
            "unknown_call" => Refusal::new("no_bridge", "this agent's bridge is too old for that; /reload-plugins"),
            _ => return None,
        };
        Some(AgentReply::Refused(refusal))
    }
}

/// The line that a hook sends after its hello. The hook sends it again whenever it learns more.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HookRequest {
    /// The sidecar trusts this only if the process is among the hook's nearest ancestors.
    pub agent_pid: u32,
    pub transcript: PathBuf,
    pub tool: String,
    pub input: Value,
    pub asked_at: Time,
    /// The id of the tool call, which Claude Code does not give to a hook.
    pub call: Option<String>,
    pub cwd: Option<String>,
    /// The MCP server whose tool is called.
    pub server: Option<String>,
    /// What the dialog offers to remember, in Claude Code's own format.
    pub suggestions: Option<Vec<Value>>,
    pub change: Option<FileChange>,
    /// How often `change` has become another since the dialog opened.
    #[serde(default)]
    pub revision: u32,
    /// Where the path of the call leads, if that is through a symbolic link.
    pub link_warning: Option<String>,
}

/// What an edit would do to the file that is on disk.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileChange {
    pub title: Option<String>,
    pub diff: Option<String>,
    pub warnings: Vec<String>,
}

/// A line to the hook.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToHook {
    /// The id of the hook's tool call, as the mod has reported it.
    Call(String),
    /// The decision, in Claude Code's own format.
    Decision(Value),
}
