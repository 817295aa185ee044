//! Parameters and results of the methods that read.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    ChangedImage, ChangedImageParams, Changes, ChangesParams, Conversation, EntryKind, Environment, Event, FileDiff,
    FileDiffParams, HerdrSession, Integration, Listing, LiveEvent, LiveParams, LiveUnsubscribeParams, PaneId, Problem,
    Role, Status, Time, TranscriptPage, Unsubscribed, call::table,
};

pub const DEFAULT_PAGE_ENTRIES: u32 = 100;
pub const MAX_PAGE_ENTRIES: u32 = 1000;

table! {
    /// The read channel's methods. None changes anything, and none ever will.
    Read {
        "conversation.list" => List(ListParams) -> Listing,
        "conversation.get" => Get(GetParams) -> GetResult,
        "conversation.search" => Search(SearchParams) -> Matches,
        "environment.get" => Environment(EnvironmentParams) -> EnvironmentInfo,
        "terminal.read" => Terminal(TerminalParams) -> Screen,
        "transcript.read" => Transcript(TranscriptParams) -> TranscriptPage,
        "changes.list" => Changes(ChangesParams) -> Changes,
        "changes.diff" => FileDiff(FileDiffParams) -> FileDiff,
        "changes.image" => ChangedImage(ChangedImageParams) -> ChangedImage,
        "events.subscribe" => Subscribe(SubscribeParams) -> Event,
        "live.subscribe" => Live(LiveParams) -> LiveEvent,
        "live.unsubscribe" => Unsubscribe(LiveUnsubscribeParams) -> Unsubscribed,
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EnvironmentParams {}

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
    /// For reading in pages: only rows with a greater id. With this or `limit`, rows are in the order of their ids.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Uuid>,
    /// At most this many rows. A shorter page is the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub limit: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetParams {
    /// An id, an unambiguous id prefix, a path or a native session id.
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GetResult {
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
    pub pane_id: PaneId,
    /// Null if the pane may be showing another of its process's conversations.
    pub on_screen: Option<bool>,
    /// Names this screen for `keys.send`. It is the same in both formats, and a clock or spinner does not change it.
    #[serde(default)]
    pub digest: String,
    /// Whether `keys.send` would press a key at this screen, for a caller who may act.
    #[serde(default)]
    pub takes_keys: bool,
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
    /// Only this agent's conversations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// Only conversations that have this status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Matches {
    pub matches: Vec<Match>,
    /// False if the search stopped early or could not look everywhere.
    pub complete: bool,
    /// Why the search is incomplete: `time_limit`, `match_limit`, `unreadable` or `offline`.
    pub gaps: Vec<Problem>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Match {
    pub conversation_id: Uuid,
    pub snippet: String,
    /// As `after`, the page starts with the match; as `before`, it ends with it. Null if only the title matched.
    pub cursor: Option<String>,
    /// This, `role` and `at` are those of the entry that matched.
    #[serde(default)]
    pub kind: Option<EntryKind>,
    #[serde(default)]
    pub role: Option<Role>,
    #[serde(default)]
    pub at: Option<Time>,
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
