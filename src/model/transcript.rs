use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// A repeated id replaces the earlier entry.
    pub id: String,
    pub kind: EntryKind,
    pub role: Role,
    pub text: String,
    pub tool: Option<String>,
    pub tool_call_id: Option<String>,
    pub at: Option<Time>,
    /// The text was cut.
    pub clipped: bool,
    /// The text of an answer as a tree, if `markdown` was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub markdown: Option<Vec<Node>>,
}

/// A `message` is only what the person typed or the main agent answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Message,
    ToolCall,
    ToolResult,
    Approval,
    Reasoning,
    Notice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Assistant,
    System,
}

/// Parsed Markdown. Raw HTML and images are plain text here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element {
        tag: String,
        children: Vec<Node>,
        /// An `http` or `https` address, on a link.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        href: Option<String>,
        /// The first number of an ordered list.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        start: Option<u64>,
    },
}

/// Why a page is not the whole history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    pub kind: GapKind,
    /// How many lines were damaged, or entries clipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GapKind {
    OlderEntries,
    NewerEntries,
    Damaged,
    Clipped,
    Missing,
}

impl Gap {
    pub fn explanation(&self) -> String {
        let count = self.count.unwrap_or(1);
        match self.kind {
            GapKind::OlderEntries => "older entries are not shown".to_owned(),
            GapKind::NewerEntries => "newer entries are not shown".to_owned(),
            GapKind::Damaged => format!("damaged records were skipped ({count})"),
            GapKind::Clipped => format!("long entries were cut ({count})"),
            GapKind::Missing => "the agent no longer has part of this history".to_owned(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TranscriptPage {
    /// Always `transcript`.
    pub view: String,
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// True only if this page is the whole history, with nothing skipped.
    pub complete: bool,
    pub gaps: Vec<Gap>,
    /// Cursor for older entries; null at the start.
    pub before: Option<String>,
    /// Cursor for newer entries.
    pub after: String,
    pub captured_at: Time,
}

impl TranscriptPage {
    pub fn has_gap(&self, kind: GapKind) -> bool {
        self.gaps.iter().any(|gap| gap.kind == kind)
    }
}
