use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Attachment, Question, RequestFacts, Time, none_if_unknown};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    pub markdown: Option<Vec<MarkdownNode>>,
    /// How a tool call or an approval went. On a notice: that the turn failed or was interrupted here.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "none_if_unknown")]
    pub outcome: Option<Outcome>,
    /// The change that an edit makes, as a unified diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// What a tool call asks the person.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// What else a tool call or an approval says, such as its folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facts: Option<Box<RequestFacts>>,
    /// What was attached to a prompt. Its text may then be empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// This prompt joined a turn that was under way.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub steering: bool,
    /// This entry is the agent's final answer, although it is not a message.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub concludes: bool,
}

/// Begins the text of an approval's request.
pub const APPROVAL_PREFIX: &str = "Approval requested: ";

impl Entry {
    /// The text without our prefix, which a reader could mistake for the start of a command.
    pub fn request_text(&self) -> &str {
        match self.text.strip_prefix(APPROVAL_PREFIX) {
            Some(text) if self.kind == EntryKind::Approval => text,
            _ => &self.text,
        }
    }

    /// The text of such an entry says what the agent wants to do, so it is shown verbatim and is never cut.
    pub fn is_call_or_approval(&self) -> bool {
        matches!(self.kind, EntryKind::ToolCall | EntryKind::Approval)
    }

    /// The outcome in words. They stay true of a call without a result, whether it runs, waits or was abandoned.
    pub fn outcome_label(&self) -> Option<String> {
        match (self.kind, self.outcome?) {
            (EntryKind::Approval, Outcome::Running) => Some("not answered".to_owned()),
            (EntryKind::ToolCall, Outcome::Running) => Some("not finished".to_owned()),
            (EntryKind::ToolCall | EntryKind::ToolResult, outcome) => Some(outcome.to_string()),
            _ => None,
        }
    }

    /// The text, followed by a line for each attachment.
    pub fn text_with_attachments(&self) -> String {
        Attachment::list_after(&self.text, &self.attachments)
    }

    /// What the person typed.
    pub fn is_prompt(&self) -> bool {
        self.kind == EntryKind::Message && self.role == Role::User
    }

    /// What the main agent answered.
    pub fn is_answer(&self) -> bool {
        self.kind == EntryKind::Message && self.role == Role::Assistant
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Running,
    Completed,
    Failed,
    Rejected,
    Interrupted,
}

/// A `message` is only what the person typed or the main agent answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EntryKind {
    Message,
    ToolCall,
    ToolResult,
    Approval,
    Reasoning,
    #[default]
    #[serde(other)]
    Notice,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    User,
    Assistant,
    #[default]
    #[serde(other)]
    System,
}

/// Parsed Markdown. Raw HTML and images are plain text here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum MarkdownNode {
    Text(String),
    Element {
        tag: String,
        children: Vec<MarkdownNode>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum GapKind {
    OlderEntries,
    NewerEntries,
    Damaged,
    Clipped,
    #[serde(other)]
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
    /// Groups each tool call with its approval and result. In transcript order, parallel calls would mix them up.
    pub fn grouped_by_call(&self) -> Vec<Vec<&Entry>> {
        let mut threads: Vec<Vec<&Entry>> = Vec::new();
        let mut place_of_call = std::collections::HashMap::new();
        for entry in &self.entries {
            let call = entry.tool_call_id.as_deref();
            let place = match call.and_then(|call| place_of_call.get(call)) {
                Some(&place) if entry.kind != EntryKind::ToolCall => place,
                _ => threads.len(),
            };
            if place == threads.len() {
                threads.push(Vec::new());
            }
            threads[place].push(entry);
            place_of_call.extend(call.map(|call| (call, place)));
        }
        threads
    }

    pub fn has_gap(&self, kind: GapKind) -> bool {
        self.gaps.iter().any(|gap| gap.kind == kind)
    }
}
