//! Telling what the person typed from what Claude Code writes in their name.

use crate::{model::SLASH_ESCAPE, transcript::record::JsonRecord};

/// A text with one of these prefixes was written entirely by Claude Code.
const INJECTED_PREFIXES: &[&str] = &["<local-command-", "<task-notification>", "<bash-", "Caveat: The messages below"];
/// These prefixes open the elements that an editor or a hook puts in front of a prompt.
const CONTEXT_PREFIXES: &[&str] = &["<ide_", "<system-reminder>", "<user-prompt-submit-hook>"];
const INTERRUPTION: &str = "[Request interrupted by user";

/// What a `user` record, or a queued prompt, stands for.
pub enum UserInput {
    Prompt(String),
    /// A slash command that the model never sees.
    Command(String),
    Shell(String),
    Interruption,
    ToolResults,
    Injected,
}

impl UserInput {
    pub fn from_user_record(record: &JsonRecord) -> Self {
        // Inside a string the quotes would be escaped, so this can only be a block's type.
        if record.raw("message").is_some_and(|message| message.contains(r#""tool_result""#)) {
            return Self::ToolResults;
        }
        Self::classify(record, &record.child("message").texts("content"))
    }

    /// The prompt in an `attachment` record, which was typed while a turn ran.
    pub fn steering_prompt(record: &JsonRecord) -> Option<String> {
        let queued = record.child("attachment");
        let is_prompt = queued.str("type") == "queued_command" && matches!(&*queued.str("commandMode"), "" | "prompt");
        match is_prompt.then(|| Self::classify(&queued, &queued.texts("prompt")))? {
            Self::Prompt(text) => Some(text),
            _ => None,
        }
    }

    /// Older records do not say who wrote them, so that is also inferred from the text.
    fn classify(record: &JsonRecord, texts: &[impl AsRef<str>]) -> Self {
        let origin = record.child("origin").str("kind");
        let is_own = record.flag("isMeta") || record.flag("isCompactSummary") || record.str("promptSource") == "system";
        // A plugin, such as our bridge, can pass on the person's own words.
        let is_relayed = origin == "plugin" && record.child("origin").flag("asUser");
        if !is_relayed && (is_own || !matches!(&*origin, "" | "human")) {
            return Self::Injected;
        }
        let is_human = origin == "human" || is_relayed;
        let is_injected = |text: &str| INJECTED_PREFIXES.iter().any(|start| text.trim_start().starts_with(start));
        let mut typed = Vec::new();
        for text in texts.iter().map(|text| without_context(text.as_ref())) {
            // What a plugin passes on is never run, whatever it looks like.
            if !is_relayed && let Some(command) = Self::parse_command(text.trim_start(), is_human) {
                return command;
            }
            let text = if is_relayed { text.strip_prefix(SLASH_ESCAPE).unwrap_or(text) } else { text };
            if !text.trim().is_empty() && (!is_injected(text) || (is_human && texts.len() == 1)) {
                typed.push(text);
            }
        }
        match texts {
            _ if !typed.is_empty() => Self::Prompt(typed.join("\n")),
            [only] if is_human => Self::Prompt(only.as_ref().to_owned()),
            _ => Self::Injected,
        }
    }

    fn parse_command(text: &str, is_human: bool) -> Option<Self> {
        if text.starts_with(INTERRUPTION) && !is_human {
            return Some(Self::Interruption);
        }
        if text.starts_with("<bash-") {
            return Some(
                tag_content(text, "bash-input").map_or(Self::Injected, |command| Self::Shell(command.to_owned())),
            );
        }
        if !text.starts_with("<command-") {
            return None;
        }
        let name = tag_content(text, "command-name")?;
        let line = format!("{name} {}", tag_content(text, "command-args").unwrap_or_default()).trim_end().to_owned();
        // A command that goes to the model, as a skill does, is written with its message first.
        Some(if is_human || text.starts_with("<command-message>") { Self::Prompt(line) } else { Self::Command(line) })
    }
}

/// The id of the interrupted turn, if this is our bridge's notice of one. Claude Code itself records no such end.
pub fn interrupted_turn(record: &JsonRecord) -> Option<String> {
    let row = record.child("pluginRow");
    if row.str("name") == "herdr-spyglass.interrupted" { row.child("data").first_text(&["turn"]) } else { None }
}

pub fn tag_content<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0)
}

/// The text after the elements that an editor or a hook put in front of it.
fn without_context(mut text: &str) -> &str {
    while CONTEXT_PREFIXES.iter().any(|start| text.trim_start().starts_with(start))
        && let Some((tag, rest)) = text.trim_start()[1..].split_once('>')
        && let Some((_, after)) = rest.split_once(&format!("</{tag}>"))
    {
        text = after.trim_start();
    }
    text
}
