//! Recognising a prompt of ours in a transcript, without keeping its text.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{Attachment, Entry, split_attachments, text::digest};

/// A word joiner, which has no width. Where an agent would take a prompt that begins with `/` for a command, its bridge
/// puts this in front, and its reader takes it off again.
pub const SLASH_ESCAPE: char = '\u{2060}';
/// A transcript clips long entries, so only this much is compared.
const COMPARED_CHARS: usize = 8000;
/// An agent may put a paste of 20 KB or more in a file, and record only the file's name.
const FILED_FROM_BYTES: usize = 16 << 10;

/// Some agents wrap a long paste in this tag.
static PASTE_TAG: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("</?pasted_content[^>]*>").ok());

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PromptMark {
    digest: String,
    may_be_filed: bool,
    is_command: bool,
}

impl PromptMark {
    /// For a text that goes to the model, whatever it begins with.
    pub fn of(text: &str) -> Self {
        Self::with_attachments(text, &[])
    }

    /// For a text to which the lines that name these attachments have yet to be added.
    pub fn with_attachments(text: &str, attachments: &[Attachment]) -> Self {
        let (own_text, named) = split_attachments(text);
        Self {
            digest: digest(comparable_text(&own_text, &[&named, attachments].concat()).as_bytes()),
            may_be_filed: text.len() >= FILED_FROM_BYTES,
            is_command: false,
        }
    }

    /// For a text that is typed as a command, and so may leave no prompt in the transcript.
    pub fn of_command(text: &str) -> Self {
        Self { is_command: true, ..Self::of(text) }
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn is_command(&self) -> bool {
        self.is_command
    }

    pub fn fits(&self, entry: &Entry) -> bool {
        if !entry.is_prompt() {
            return false;
        }
        let comparable_text = comparable_text(&entry.text, &entry.attachments);
        digest(comparable_text.as_bytes()) == self.digest || (self.may_be_filed && comparable_text.is_empty())
    }
}

/// Agents trim and rewrap what is typed, so white space does not count. Nor does an image that we did not name.
fn comparable_text(text: &str, attachments: &[Attachment]) -> String {
    let bare = PASTE_TAG.as_ref().map_or(text.into(), |tag| tag.replace_all(text, ""));
    let unnamed = Attachment::unnamed_image();
    let labels: String =
        attachments.iter().filter(|attachment| **attachment != unnamed).map(Attachment::label).collect();
    bare.chars()
        .chain(labels.chars())
        .filter(|c| !c.is_whitespace() && *c != SLASH_ESCAPE)
        .take(COMPARED_CHARS)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{EntryKind, Role};

    #[test]
    fn a_mark_is_a_command_only_if_it_was_made_as_one() {
        assert!(!PromptMark::of("/tmp is full").is_command());
        assert!(PromptMark::of_command("exit").is_command());
    }

    #[test]
    fn a_prompt_with_an_attachment_is_known_only_with_that_attachment() {
        let named = |name: &str| Attachment { name: name.to_owned(), image: true };
        let mark = PromptMark::with_attachments("Look", &[named("a.png")]);
        let entry = Entry { kind: EntryKind::Message, role: Role::User, text: "Look".into(), ..Entry::default() };
        let fits = |attachments| mark.fits(&Entry { attachments, ..entry.clone() });
        assert!(fits(vec![named("a.png")]));
        assert!(!fits(vec![named("b.png")]));
        assert!(!fits(Vec::new()));
    }

    #[test]
    fn a_prompt_is_known_however_the_agent_wraps_it_and_no_other_passes_for_it() {
        let long = "word ".repeat(5000);
        for (sent, recorded, is_same) in [
            ("say: q1 ", "say: q1", true),
            ("\u{2060}/tmp is full", "/tmp is full", true),
            ("say: q1", "say: q10", false),
            ("say: q1", "my draftsay: q1", false),
            ("a\nb", "\n\n<pasted_content id=\"e5\">\na\nb\n</pasted_content>", true),
            (&long, "<pasted_content file=\"paste.txt\" size=\"25 KB\" />", true),
            ("short", "<pasted_content file=\"paste.txt\" size=\"25 KB\" />", false),
        ] {
            let entry = Entry { kind: EntryKind::Message, role: Role::User, text: recorded.into(), ..Entry::default() };
            assert_eq!(PromptMark::of(sent).fits(&entry), is_same, "{recorded}");
        }
    }
}
