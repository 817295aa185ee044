//! Agents that we start, and look after for their whole life.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{CommandId, Conversation, PaneId, Receipt, WorktreeChoice, act::COMMAND_ID};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    Queued,
    Starting,
    Running,
    Parked,
    Lost,
    Ended,
}

impl Phase {
    pub fn is_unstarted(self) -> bool {
        matches!(self, Self::Queued | Self::Starting)
    }

    pub fn is_over(self) -> bool {
        matches!(self, Self::Lost | Self::Ended)
    }
}

/// When a managed agent is closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Gc {
    /// The agent is parked once it has been idle for a while, and closed later.
    #[default]
    Auto,
    /// The agent is closed as soon as its answer can be read.
    Immediate,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ExitReason {
    Completed,
    Reaped,
    Killed,
    Timeout,
    Canceled,
    Failed,
    Lost,
}

/// With `inherit`, the user's own setting for that agent applies, even one that skips approvals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Permissions {
    #[default]
    Ask,
    Inherit,
    Bypass,
}

/// Queues a managed agent. Give a `profile`, or else `like` or `cwd` and any of the fields after them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunParams {
    #[schemars(regex(pattern = COMMAND_ID))]
    pub command_id: CommandId,
    /// Its first prompt.
    pub text: Option<String>,
    /// One segment of a path: ASCII letters, digits, `_`, `-` and `{rand}`.
    pub name: Option<String>,
    pub profile: Option<String>,
    /// A listed conversation, in whose folder the agent starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub like: Option<String>,
    /// Starts it in a new git worktree of its folder's repository. The default is the profile's choice, or else `false`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<WorktreeChoice>,
    /// An absolute path.
    pub cwd: Option<PathBuf>,
    /// herdr's name for the agent, which is also its command.
    pub agent: Option<String>,
    /// In place of `name`. Relative to the caller's scope, unless it starts with `/`.
    pub path: Option<String>,
    pub model: Option<String>,
    pub gc: Option<Gc>,
    /// Counted from the agent's start. Time in which it waits for a person, or the machine sleeps, does not count.
    pub timeout_ms: Option<u64>,
    /// The default is `permissions` under `[managed]`. An agent's child gets `ask`.
    pub permissions: Option<Permissions>,
    /// For the agent's own command line.
    pub args: Option<Vec<String>>,
    /// The agent's environment variables. The default is the login shell's. An agent's child always gets its parent's.
    pub env: Option<BTreeMap<String, String>>,
}

impl RunParams {
    /// Whether it names a profile, and sets nothing but `text`, `name` and `worktree`.
    pub fn is_profile_only(&self) -> bool {
        let Self { command_id, text, name, profile, worktree, .. } = self.clone();
        profile.is_some() && *self == Self { command_id, text, name, profile, worktree, ..Self::default() }
    }

    /// Whether it has `like`, and sets nothing but `agent`, `model`, `text`, `name` and `worktree`.
    pub fn is_like_only(&self) -> bool {
        let Self { command_id, text, name, like, agent, model, worktree, .. } = self.clone();
        like.is_some() && *self == Self { command_id, text, name, like, agent, model, worktree, ..Self::default() }
    }
}

/// The receipt of `agent.run`. It is `queued` until the first prompt is sent, and is then that prompt's receipt.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunReceipt {
    #[serde(flatten)]
    pub receipt: Receipt,
    /// Its `id` keeps resolving after the agent's native session id has replaced it.
    pub conversation: Arc<Conversation>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProfilesParams {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Profiles {
    pub profiles: Vec<Profile>,
    /// The agents that herdr knows and that are installed. `agent` under `[managed]` comes first, if it is one.
    #[serde(default)]
    pub agents: Vec<String>,
    /// The folders of this environment's conversations, ended ones too. The 100 that were used last, newest first.
    #[serde(default)]
    pub folders: Vec<ListedFolder>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListedFolder {
    pub cwd: String,
    /// A conversation in it, to give to `agent.run`.
    pub like: Uuid,
}

/// A way to start an agent, from `[[managed.profiles]]`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    pub name: String,
    pub agent: String,
    pub cwd: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Absent if `permissions` under `[managed]` applies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions: Option<Permissions>,
    /// Each of its agents gets a git worktree of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub worktree: bool,
    /// These may hold a secret, so they are not listed.
    #[serde(skip)]
    pub args: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ManagedCountsParams {}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ManagedCounts {
    pub queued: usize,
    /// This includes agents that are starting or parked.
    pub running: usize,
    /// The panes of our herdr session that we have no record of.
    pub orphans: Vec<PaneId>,
}
