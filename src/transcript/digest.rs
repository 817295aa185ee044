//! A running summary of a conversation, kept up to date by reading only what was appended.

use std::ops::Range;

use super::turn::TurnState;
use crate::model::{Time, Usage, split_attachments, text::one_line};

const MAX_PROMPT_CHARS: usize = 500;

#[derive(Clone, Default)]
pub struct Digest {
    pub title: Option<String>,
    /// A title that the person chose, which a generated one does not replace.
    pub chosen_title: Option<String>,
    pub first_prompt: Option<String>,
    pub cwd: Option<String>,
    pub git_branch: Option<String>,
    pub model: Option<String>,
    pub turn: TurnState,
    /// The newest figures of the main agent, with any limits that have reset since.
    pub usage: Usage,
    /// A service that outlives the pane writes this conversation.
    pub has_shared_writer: bool,
    /// The id of the newest record, for an agent that appends copies of old ones.
    pub newest_id: Option<String>,
    /// The time of the newest record, for an agent whose status runs ahead of its log.
    pub written_at: Option<Time>,
    /// The log shows that a prompt or command was submitted, and has no record of it yet.
    pub has_unrecorded_input: bool,
    /// Part of the log was not read, so background work may have started unseen.
    pub has_skipped: bool,
    /// The skipped bytes that have yet to be searched for a title, which may be newer than any that was read.
    pub(super) title_search_range: Option<Range<u64>>,
    /// The start offset and the checksum of the last line that was read.
    pub(super) last_line_read: Option<(u64, String)>,
}

pub fn set_if_some(slot: &mut Option<String>, value: Option<String>) {
    if value.is_some() {
        *slot = value;
    }
}

impl Digest {
    /// Whether catching up again would look further for the title, even in an unchanged log.
    pub fn is_title_pending(&self) -> bool {
        self.title_search_range.is_some()
    }

    /// Returns `None` until the title search ends, since a wrong title could put the pane's identity in doubt.
    pub fn best_title(&self) -> Option<&String> {
        let best = self.chosen_title.as_ref().or(self.title.as_ref()).or(self.first_prompt.as_ref());
        if self.is_title_pending() { None } else { best }
    }

    /// Keeps the first prompt, as the title of last resort.
    pub fn note_prompt(&mut self, text: &str) {
        if self.first_prompt.is_none() && !self.has_skipped && !text.trim().is_empty() {
            let (text, attachments) = split_attachments(text);
            let name = attachments.first().filter(|_| text.is_empty()).map(|attachment| attachment.name.as_str());
            self.first_prompt = Some(one_line(name.unwrap_or(&text), MAX_PROMPT_CHARS));
        }
    }
}
