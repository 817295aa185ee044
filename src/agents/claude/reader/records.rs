//! Claude Code's records as a tree of entries.

use std::io;

use super::{
    content::{UserInput, interrupted_turn},
    recorded_change, state,
};
use crate::{
    agents::claude::calls,
    model::{Outcome, Role},
    transcript::{
        digest::Digest,
        entries::{COMPACTED_NOTICE, EntrySink},
        log::{
            LogFormat, RecordContext, Visibility,
            tree::{BranchState, ParentRef, RecordKind, TreeLink},
        },
        record::JsonRecord,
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

pub struct ClaudeFormat {
    /// The log is a subagent's own, in which every record has `isSidechain` set.
    pub is_subagent: bool,
}

impl LogFormat for ClaudeFormat {
    type State = BranchState;

    const ID_FIELD: &str = "uuid";
    const TITLE_MARKER: Option<&str> = Some(r#""customTitle""#);
    const PROMPT_MARKER: Option<&str> = Some(r#""human""#);

    fn recognizes(&self, record: &JsonRecord) -> bool {
        let kind = record.str("type");
        KNOWN_TYPES.contains(&&*kind) || kind.starts_with("api-request")
    }

    fn visibility(
        &self,
        record: &JsonRecord,
        branch: &mut BranchState,
        context: &mut RecordContext,
    ) -> io::Result<Visibility> {
        match parse_link(record) {
            Some(found) => branch.advance(&found, parse_link, context),
            None if record.flag("isSidechain") || branch.is_undone() => Ok(Visibility::Hidden),
            None => Ok(Visibility::OffBranch),
        }
    }

    fn add_entries(&self, record: &JsonRecord, _: &mut RecordContext, sink: &mut EntrySink) -> io::Result<()> {
        match &*record.str("type") {
            "user" => user_entries(record, sink),
            "assistant" => assistant_entries(record, sink),
            "attachment" => sink.prompt(&UserInput::steering_prompt(record).unwrap_or_default(), true),
            "system" if record.str("subtype") == "compact_boundary" => sink.notice(COMPACTED_NOTICE),
            "system" if interrupted_turn(record).is_some() => sink.interrupted(),
            _ => {}
        }
        Ok(())
    }

    fn update_digest(&self, record: &JsonRecord, id: &str, digest: &mut Digest) {
        if self.is_subagent || !record.flag("isSidechain") {
            state::update_digest(record, id, digest);
        }
    }

    fn is_start_missing(&self, branch: &BranchState) -> bool {
        branch.is_start_missing()
    }
}

fn parse_link<'a>(record: &JsonRecord<'a>) -> Option<TreeLink<'a>> {
    let id = if record.flag("isSidechain") { return None } else { record.text("uuid")? };
    let kind = match &*record.str("type") {
        "user" => match UserInput::from_user_record(record) {
            UserInput::Prompt(_) | UserInput::Command(_) | UserInput::Shell(_) => RecordKind::Prompt,
            UserInput::ToolResults | UserInput::Interruption => RecordKind::Reply,
            UserInput::Injected => RecordKind::Bookkeeping,
        },
        "assistant" => RecordKind::Reply,
        "system" if record.str("subtype") == "compact_boundary" => RecordKind::Compaction,
        _ => RecordKind::Bookkeeping,
    };
    let parent = match ParentRef::from_field(record, "parentUuid") {
        ParentRef::Root if record.has("logicalParentUuid") => ParentRef::from_field(record, "logicalParentUuid"),
        ParentRef::Root if kind == RecordKind::Compaction => ParentRef::Previous,
        parent => parent,
    };
    Some(TreeLink { id, parent, kind })
}

fn user_entries(record: &JsonRecord, sink: &mut EntrySink) {
    match UserInput::from_user_record(record) {
        UserInput::Prompt(text) => sink.prompt(&text, false),
        UserInput::Command(line) => sink.notice(&line),
        UserInput::Shell(command) => sink.shell_escape(&command),
        UserInput::Interruption => sink.interrupted(),
        UserInput::Injected => {}
        // Text beside a tool result is context that came with it.
        UserInput::ToolResults => {
            let blocks = record.child("message").items("content");
            let results: Vec<_> = blocks.filter(|block| block.str("type") == "tool_result").collect();
            for result in &results {
                let text = result.content("content");
                let is_unfinished = result.flag("is_error") || state::was_cut_short(record);
                let outcome = if is_unfinished { unfinished_outcome(record, &text) } else { Outcome::Completed };
                sink.tool_result("", &result.str("tool_use_id"), &text, outcome);
            }
            // Among several results, nothing says to which the change belongs.
            if results.len() == 1 {
                recorded_change::add(&record.child("toolUseResult"), sink);
            }
        }
    }
}

fn unfinished_outcome(record: &JsonRecord, text: &str) -> Outcome {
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

fn assistant_entries(record: &JsonRecord, sink: &mut EntrySink) {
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
                let details = calls::describe(&block.str("name"), block.raw("input").unwrap_or_default());
                sink.described_call(&block.str("id"), details);
            }
            _ => {}
        }
    }
}
