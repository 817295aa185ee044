//! Parameters and results of the methods.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::{
    Code, Conversation, Environment, EnvironmentState, Error, HerdrSession, Integration, Problem, Result, Status, Time,
};

pub const DEFAULT_PAGE_ENTRIES: u32 = 100;
pub const MAX_PAGE_ENTRIES: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Environment,
    List,
    Get,
    Terminal,
    Transcript,
    Search,
    Subscribe,
}

impl Method {
    pub const ALL: [Self; 7] =
        [Self::Environment, Self::List, Self::Get, Self::Terminal, Self::Transcript, Self::Search, Self::Subscribe];

    pub fn request(self, id: u64, params: impl Serialize) -> serde_json::Value {
        serde_json::json!({ "id": id, "method": self.name(), "params": params })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Environment => "environment.get",
            Self::List => "conversation.list",
            Self::Get => "conversation.get",
            Self::Terminal => "terminal.read",
            Self::Transcript => "transcript.read",
            Self::Search => "conversation.search",
            Self::Subscribe => "events.subscribe",
        }
    }
}

/// One line from the local socket or `rpc`.
#[derive(Debug, Deserialize)]
pub struct Reply {
    #[serde(default)]
    pub id: serde_json::Value,
    result: Option<Box<RawValue>>,
    error: Option<Error>,
}

impl Reply {
    pub fn outcome<T: DeserializeOwned>(self) -> Result<T> {
        let bad_reply = |cause: String| {
            Code::ServerError.because("bad_reply", format!("the sidecar's reply cannot be understood: {cause}"))
        };
        match (self.result, self.error) {
            (_, Some(error)) => Err(error),
            (Some(result), None) => serde_json::from_str(result.get()).map_err(|error| bad_reply(error.to_string())),
            (None, None) => Err(bad_reply("it has neither a result nor an error".to_owned())),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoParams {}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EnvironmentInfo {
    pub environment: Environment,
    pub herdr_sessions: Vec<HerdrSession>,
    pub integrations: Vec<Integration>,
    /// What is wrong with the sidecar itself now, such as a full disk.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListParams {
    /// Include ended conversations.
    pub all: Option<bool>,
    pub provider: Option<String>,
    pub status: Option<Status>,
    /// An environment's id, a peer's name, or this environment's label or `local`.
    pub environment: Option<String>,
    pub herdr_session: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    /// What needs the user comes first.
    pub conversations: Vec<Arc<Conversation>>,
    /// The sidecar's own comes first.
    pub environments: Vec<EnvironmentState>,
    /// The number of the last event that this listing includes.
    pub seq: u64,
}

impl Listing {
    pub fn environment_of(&self, conversation: &Conversation) -> Option<&EnvironmentState> {
        self.environments.iter().find(|state| state.environment.id == conversation.environment_id)
    }

    pub fn get(&self, id: Uuid) -> Option<&Arc<Conversation>> {
        let rows = || self.conversations.iter();
        rows().find(|row| row.id == id).or_else(|| rows().find(|row| row.aliases.contains(&id.to_string())))
    }

    pub fn sort(&mut self) {
        // Open rows keep their places, so that a list does not jump under the reader's finger.
        let recency = |row: &Conversation| row.is_ended().then_some(std::cmp::Reverse(row.status_changed_at));
        self.conversations
            .sort_by(|a, b| (a.urgency(), recency(a), &a.path, a.id).cmp(&(b.urgency(), recency(b), &b.path, b.id)));
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetParams {
    /// An id, an unambiguous id prefix, a path or a native session id.
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Found {
    pub conversation: Arc<Conversation>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TerminalParams {
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    /// `ansi` keeps colours and no other escape sequence. Default `text`.
    pub format: Option<ScreenFormat>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScreenFormat {
    #[default]
    Text,
    Ansi,
}

/// What a pane shows now.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Screen {
    /// Always `terminal`.
    pub view: String,
    pub text: String,
    pub format: ScreenFormat,
    pub captured_at: Time,
    /// Always false: a screen is not a history.
    pub complete: bool,
    pub pane_id: String,
    /// Null if the pane may be showing another of its process's conversations.
    pub on_screen: Option<bool>,
}

impl Screen {
    pub fn label(&self) -> &'static str {
        match self.on_screen {
            Some(_) => "the visible screen only, not the history",
            None => "the pane's visible screen, which may show another conversation",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TranscriptParams {
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    /// Default 100.
    #[schemars(range(min = 1, max = MAX_PAGE_ENTRIES))]
    pub limit: Option<u32>,
    /// The newest entries older than this cursor.
    #[schemars(length(max = 2048))]
    pub before: Option<String>,
    /// The oldest entries newer than this cursor.
    #[schemars(length(max = 2048))]
    pub after: Option<String>,
    /// Add each answer's parsed Markdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub markdown: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchParams {
    /// Plain text, matched in any case.
    #[schemars(length(min = 1, max = 256))]
    pub q: String,
    /// Default 100.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// An environment's id, a peer's name, or this environment's label or `local`.
    pub environment: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Matches {
    pub matches: Vec<Match>,
    /// False if the search stopped early or could not look everywhere.
    pub complete: bool,
    /// Why not: `time_limit`, `match_limit`, `unreadable` or `offline`.
    pub gaps: Vec<Problem>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Match {
    pub conversation_id: Uuid,
    pub snippet: String,
    /// As `after`, the page starts with the match; as `before`, it ends with it. Null if only the title matched.
    pub cursor: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubscribeParams {
    /// An environment's id, a peer's name, or this environment's label or `local`.
    pub environment: Option<String>,
    /// Whether snapshots include ended conversations. Default true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all: Option<bool>,
}
