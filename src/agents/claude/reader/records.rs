//! Claude Code's records as a tree of entries.

use std::io;

use super::{
    content::{Input, interrupted_turn},
    state,
};
use crate::{
    model::{Outcome, Role},
    transcript::{
        digest::Digest,
        entries::{COMPACTED, Sink},
        log::{
            Context, Format, Standing,
            tree::{Branch, Link, Parent, Part},
        },
        record::Record,
    },
};

const KNOWN_TYPES: &[&str] = &[
    "user",
    "assistant",
    "attachment",
    "system",
    "progress",
    "custom-title",
    "ai-title",
    "summary",
    "mode",
    "permission-mode",
    "file-history-snapshot",
    "queue-operation",
    "last-prompt",
];

pub struct Records {
    /// The log is a subagent's own, in which every record has `isSidechain` set.
    pub of_subagent: bool,
}

impl Format for Records {
    type State = Branch;

    const ID: &str = "uuid";
    const TITLE_MARK: Option<&str> = Some(r#""customTitle""#);
    const PROMPT_MARK: Option<&str> = Some(r#""human""#);

    fn knows(&self, record: &Record) -> bool {
        let kind = record.str("type");
        KNOWN_TYPES.contains(&&*kind) || kind.starts_with("api-request")
    }

    fn standing(&self, record: &Record, branch: &mut Branch, context: &mut Context) -> io::Result<Standing> {
        match link(record) {
            Some(found) => branch.step(&found, link, context),
            None if record.flag("isSidechain") || branch.is_undone() => Ok(Standing::Hidden),
            None => Ok(Standing::Beside),
        }
    }

    fn entries(&self, record: &Record, _: &mut Context, sink: &mut Sink) -> io::Result<()> {
        match &*record.str("type") {
            "user" => user_entries(record, sink),
            "assistant" => assistant_entries(record, sink),
            "attachment" => sink.prompt(&Input::steering(record).unwrap_or_default(), true),
            "system" if record.str("subtype") == "compact_boundary" => sink.notice(COMPACTED),
            "system" if interrupted_turn(record).is_some() => sink.interrupted(),
            _ => {}
        }
        Ok(())
    }

    fn absorb(&self, record: &Record, id: &str, digest: &mut Digest) {
        if self.of_subagent || !record.flag("isSidechain") {
            state::absorb(record, id, digest);
        }
    }

    fn lacks_start(&self, branch: &Branch) -> bool {
        branch.lacks_start()
    }
}

fn link<'a>(record: &Record<'a>) -> Option<Link<'a>> {
    let id = if record.flag("isSidechain") { return None } else { record.text("uuid")? };
    let kind = match &*record.str("type") {
        "user" => match Input::of_user(record) {
            Input::Prompt(_) | Input::Command(_) | Input::Shell(_) => Part::Prompt,
            Input::ToolResults | Input::Interruption => Part::Reply,
            Input::Injected => Part::Bookkeeping,
        },
        "assistant" => Part::Reply,
        "system" if record.str("subtype") == "compact_boundary" => Part::Compaction,
        _ => Part::Bookkeeping,
    };
    let parent = match Parent::in_field(record, "parentUuid") {
        Parent::Root if record.has("logicalParentUuid") => Parent::in_field(record, "logicalParentUuid"),
        Parent::Root if kind == Part::Compaction => Parent::Previous,
        parent => parent,
    };
    Some(Link { id, parent, part: kind })
}

fn user_entries(record: &Record, sink: &mut Sink) {
    match Input::of_user(record) {
        Input::Prompt(text) => sink.prompt(&text, false),
        Input::Command(line) => sink.notice(&line),
        Input::Shell(command) => sink.shell_escape(&command),
        Input::Interruption => sink.interrupted(),
        Input::Injected => {}
        // Text beside a tool result is context that came with it.
        Input::ToolResults => {
            for result in record.child("message").items("content").filter(|block| block.str("type") == "tool_result") {
                let text = result.content("content");
                let is_unfinished = result.flag("is_error") || state::was_cut_short(record);
                let outcome = if is_unfinished { why_unfinished(record, &text) } else { Outcome::Completed };
                sink.tool_result("", &result.str("tool_use_id"), &text, outcome);
            }
        }
    }
}

fn why_unfinished(record: &Record, text: &str) -> Outcome {
    let was_stopped =
        record.str("toolCallEnded") == "stopped_during_run" || record.str("toolDenialKind") == "interrupted";
    if was_stopped || state::was_cut_short(record) || text.starts_with("[Request interrupted") {
        Outcome::Interrupted
    } else if record.has("toolDenialKind") || text.starts_with("The user doesn't want to") {
        Outcome::Rejected
    } else {
        Outcome::Failed
    }
}

fn assistant_entries(record: &Record, sink: &mut Sink) {
    let message = record.child("message");
    if record.flag("isApiErrorMessage") {
        return sink.error(&message.content("content"));
    }
    if message.str("model") == "<synthetic>" {
        return;
    }
    sink.message(Role::Assistant, &message.str("content"));
    for block in message.items("content") {
        match &*block.str("type") {
            "text" => sink.message(Role::Assistant, &block.str("text")),
            "thinking" => sink.reasoning(&block.str("thinking")),
            "tool_use" | "server_tool_use" => {
                sink.tool_call(&block.str("name"), &block.str("id"), block.raw("input").unwrap_or_default());
            }
            _ => {}
        }
    }
}
