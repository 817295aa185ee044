use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Availability, EnvironmentId, Time, none_if_unknown};

/// One operating system, or one WSL distro, as one user sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Environment {
    /// Pinned at the first run. Empty for a peer that has never answered.
    pub id: EnvironmentId,
    /// Null for a peer that has never answered, or is of a kind that this version does not know.
    #[serde(default, deserialize_with = "none_if_unknown")]
    pub kind: Option<EnvironmentKind>,
    /// For display only.
    pub label: String,
    pub distro: Option<String>,
    pub t3code_environment_id: Option<String>,
}

impl Environment {
    /// `linux`, `wsl:Ubuntu` and so on.
    pub fn origin(&self) -> String {
        self.kind.map_or_else(|| "unknown".to_owned(), |kind| kind.with_distro(self.distro.as_deref()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EnvironmentKind {
    Windows,
    Wsl,
    Linux,
    Macos,
}

impl EnvironmentKind {
    pub fn with_distro(self, distro: Option<&str>) -> String {
        distro.map_or_else(|| self.to_string(), |distro| format!("{}:{distro}", self))
    }
}

/// An environment and how well it can be seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EnvironmentState {
    #[serde(flatten)]
    pub environment: Environment,
    /// Its name in `[[peers]]`; null for the sidecar's own environment.
    pub peer: Option<String>,
    /// The availability of its best herdr session, or of the link to a peer if that is worse.
    pub availability: Availability,
    /// Every `live` row of this environment was observed at this time or later.
    pub observed_at: Option<Time>,
    pub problem: Option<Problem>,
    pub herdr_sessions: Vec<HerdrSession>,
}

impl EnvironmentState {
    /// The shortest name that tells environments apart in a list.
    pub fn name(&self) -> &str {
        self.peer.as_deref().unwrap_or(&self.environment.label)
    }

    /// Whether `wanted` is its id or name, or `local` for the sidecar's own. A peer's label may be the same as ours.
    pub fn matches_name(&self, wanted: &str) -> bool {
        wanted == self.name() || wanted == self.environment.id.as_str() || (wanted == "local" && self.peer.is_none())
    }

    /// A copy for comparing, since a newer observation time alone is no change.
    pub fn without_timestamps(&self) -> Self {
        let mut copy = Self { observed_at: None, ..self.clone() };
        for session in &mut copy.herdr_sessions {
            session.observed_at = None;
        }
        copy
    }

    /// One sentence for each part of this environment that cannot be seen.
    pub fn gaps(&self) -> Vec<String> {
        if let Some(problem) = &self.problem {
            return vec![format!("{} is {}: {}", self.name(), self.availability.to_string(), problem.message)];
        }
        let unseen = self.herdr_sessions.iter().filter(|session| session.availability != Availability::Live);
        unseen
            .map(|session| {
                let cause = session.problem.as_ref().map_or("not confirmed yet", |problem| &problem.message);
                format!("herdr session {} on {} is {}: {cause}", session.name, self.name(), session.availability)
            })
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HerdrSession {
    pub name: String,
    pub availability: Availability,
    pub observed_at: Option<Time>,
    pub version: Option<String>,
    pub problem: Option<Problem>,
}

/// A named reason why something cannot be seen or done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub kind: String,
    pub message: String,
}

impl Problem {
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), message: message.into() }
    }
}

/// The support for one provider: herdr's integration reports its session id, and our reader reads its files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Integration {
    pub provider: String,
    /// Whether herdr's integration is installed; null where we cannot tell.
    pub herdr_integration: Option<bool>,
    pub reader: bool,
    /// Where the reader looks.
    pub home: Option<String>,
    pub home_exists: bool,
    /// Whether the agent has been told to trust herdr's hook; null if it does not ask, or has no such hook.
    #[serde(default)]
    pub hook_trusted: Option<bool>,
    /// One daemon runs every pane's conversations, and so gives herdr their ids for the wrong panes.
    #[serde(default)]
    pub shared_daemon: bool,
}
