//! Codex's records as entries, with each message once.

use std::{
    io,
    ops::ControlFlow::{Break, Continue},
};

use super::{
    async_questions::readable_prompt,
    calls::{MCP_REFUSALS, without_secrets},
    content::{RolloutItem, RolloutMessage},
    state,
};
use crate::{
    model::{Outcome, Role},
    transcript::{
        digest::Digest,
        entries::{COMPACTED_NOTICE, EntrySink},
        log::{LogFormat, RecordContext, Visibility},
        record::JsonRecord,
    },
};

/// How far apart the records of one message, or a summary and its compaction, can be.
const NEARBY_LINES: usize = 24;
/// How far apart a question and its answer can be.
const QUESTION_LINES: usize = 200;
const PLAN_TAGS: [&str; 2] = ["<proposed_plan>", "</proposed_plan>"];
const KNOWN_TYPES: &[&str] =
    &["session_meta", "event_msg", "response_item", "turn_context", "compacted", "function_call"];

pub struct CodexFormat {
    pub prompts_are_events: bool,
    pub is_start_missing: bool,
}

fn has_plan_tag(message: &RolloutMessage) -> bool {
    message.role == Role::Assistant && message.text.contains(PLAN_TAGS[0])
}

impl CodexFormat {
    /// Only the first of a message's two records is shown, so that a client following the log never gets it twice.
    fn shown_message(&self, item: &RolloutItem, context: &mut RecordContext) -> io::Result<Option<RolloutMessage>> {
        let Some(mut current) = item.message(self.prompts_are_events) else { return Ok(None) };
        let mut unpaired_copies = 0;
        let mut follows_plan = false;
        context.scan_older(NEARBY_LINES, |older| {
            let older = RolloutItem::from_record(older);
            match older.message(self.prompts_are_events) {
                Some(other) if other.role != current.role => return Break(()),
                Some(other) if has_plan_tag(&other) != has_plan_tag(&current) => {}
                Some(other) if other.is_plan => follows_plan = true,
                Some(other) if other.text.contains(current.text.trim()) || current.text.contains(other.text.trim()) => {
                    unpaired_copies += if other.is_event == current.is_event { -1 } else { 1 };
                }
                _ if older.is_boundary() => return Break(()),
                _ => {}
            }
            Continue(())
        })?;
        if unpaired_copies > 0 {
            return Ok(None);
        }
        let is_shown = match current.role {
            Role::Assistant if !current.is_event => !is_compaction_summary(context)?,
            Role::Assistant if !has_plan_tag(&current) => {
                !is_piece_of_plan(context)?.unwrap_or(current.is_plan || follows_plan)
            }
            _ => true,
        };
        if has_plan_tag(&current) && !current.is_event {
            current.text = current.text.replace(PLAN_TAGS[0], "").replace(PLAN_TAGS[1], "").trim().to_owned();
        }
        Ok(is_shown.then_some(current))
    }

    /// Whether the turn had begun its work before this prompt. Older rollouts do not mark turns reliably.
    fn is_steering(&self, context: &mut RecordContext) -> io::Result<bool> {
        let find_work = |older: &JsonRecord| {
            let older = RolloutItem::from_record(older);
            if older.is_turn_start_or_end() {
                Break(false)
            } else if older.is_tool_output() || older.message(true).is_some_and(|message| message.is_event) {
                Break(true)
            } else {
                Continue(())
            }
        };
        Ok(self.prompts_are_events && context.scan_older(NEARBY_LINES, find_work)? == Some(true))
    }
}

/// Whether a later response item repeats this event's text together with a plan, or `None` if it is too soon to say.
fn is_piece_of_plan(context: &mut RecordContext) -> io::Result<Option<bool>> {
    context.scan_newer(NEARBY_LINES, |newer| {
        let newer = RolloutItem::from_record(newer);
        match newer.message(false) {
            Some(message) if !message.is_event || message.role == Role::User => Break(has_plan_tag(&message)),
            _ if newer.is_boundary() => Break(false),
            _ => Continue(()),
        }
    })
}

/// Whether an answer that has no event is the summary for a compaction.
fn is_compaction_summary(context: &mut RecordContext) -> io::Result<bool> {
    let find_compaction = |newer: &JsonRecord| {
        let newer = RolloutItem::from_record(newer);
        let is_compaction = newer.kind().0 == "compacted";
        if is_compaction || newer.message(false).is_some() || newer.is_boundary() {
            Break(is_compaction)
        } else {
            Continue(())
        }
    };
    if let Some(is_compaction) = context.scan_newer(NEARBY_LINES, find_compaction)? {
        return Ok(is_compaction);
    }
    // No later record decides it yet. But `/compact` has a turn of its own, with no prompt in it.
    let find_bare_turn = |older: &JsonRecord| match RolloutItem::from_record(older).kind().1 {
        "task_started" => Break(true),
        "token_count" | "reasoning" => Continue(()),
        _ => Break(false),
    };
    Ok(context.scan_older(NEARBY_LINES, find_bare_turn)? == Some(true))
}

fn hide_secrets(output: String, call_id: &str, context: &mut RecordContext) -> io::Result<String> {
    if !output.starts_with(r#"{"answers""#) {
        return Ok(output);
    }
    let hidden = context.scan_older(QUESTION_LINES, |older| {
        let older = RolloutItem::from_record(older);
        match older.tool_call() {
            Some((_, arguments)) if older.payload.str("call_id") == call_id => {
                Break(without_secrets(&arguments, &output))
            }
            _ => Continue(()),
        }
    })?;
    Ok(match hidden {
        Some(hidden) => hidden.unwrap_or(output),
        None => "The answer is not shown, since its question was not found and may have asked for a secret.".to_owned(),
    })
}

/// Codex tells how a call went only in the lines that it puts before the output, or in place of it.
fn outcome_of(output: &str) -> Outcome {
    if output.split_once("\nOutput:\n").is_some_and(|(_, rest)| MCP_REFUSALS.contains(&rest)) {
        return Outcome::Rejected;
    }
    let preamble = output.lines().take(6).take_while(|line| *line != "Output:");
    for line in preamble {
        let code = line.strip_prefix("Process exited with code ").or_else(|| line.strip_prefix("Exit code: "));
        if code.is_some_and(|code| code != "0") || line.starts_with("apply_patch verification failed") {
            return Outcome::Failed;
        } else if line.starts_with("aborted") {
            return Outcome::Interrupted;
        } else if line.contains("rejected by user") {
            return Outcome::Rejected;
        }
    }
    Outcome::Completed
}

impl LogFormat for CodexFormat {
    /// Older versions rewind with an event. This counts the prompts that it has yet to undo.
    type State = u64;

    // Few records have an id, and a message's two records share theirs, so ids are made from positions instead.
    const ID_FIELD: &str = "";
    const PROMPT_MARKER: Option<&str> = Some(r#""UserMessage""#);

    fn recognizes(&self, record: &JsonRecord) -> bool {
        KNOWN_TYPES.contains(&&*record.str("type"))
            || record.has("record_type")
            || record.raw("instructions").is_some()
            || RolloutItem::from_record(record).message(false).is_some()
    }

    fn visibility(
        &self,
        record: &JsonRecord,
        to_undo: &mut u64,
        context: &mut RecordContext,
    ) -> io::Result<Visibility> {
        let visibility = if *to_undo > 0 { Visibility::Hidden } else { Visibility::Live };
        if record.raw("payload").is_some_and(|payload| payload.contains("\"thread_rolled_back\"")) {
            *to_undo = to_undo.saturating_add(record.child("payload").number("num_turns").unwrap_or(0));
        } else if *to_undo > 0
            && self
                .shown_message(&RolloutItem::from_record(record), context)?
                .is_some_and(|message| message.role == Role::User)
        {
            *to_undo -= 1;
        }
        Ok(visibility)
    }

    fn add_entries(&self, record: &JsonRecord, context: &mut RecordContext, sink: &mut EntrySink) -> io::Result<()> {
        let item = RolloutItem::from_record(record);
        let payload = &item.payload;
        match self.shown_message(&item, context)? {
            Some(RolloutMessage { role: Role::User, text, .. }) => {
                sink.prompt(&readable_prompt(text), self.is_steering(context)?)
            }
            Some(message) => sink.message(message.role, &message.text),
            None => {}
        }
        if let Some((tool, arguments)) = item.tool_call() {
            sink.tool_call(&tool, &payload.str("call_id"), &arguments);
        }
        if let Some(message) = item.error() {
            sink.error(&message);
        }
        match item.kind() {
            ("compacted", _) => sink.notice(COMPACTED_NOTICE),
            ("event_msg", "turn_aborted") => sink.interrupted(),
            ("response_item", "reasoning") => sink.reasoning(&payload.content("summary")),
            ("response_item", "function_call_output" | "custom_tool_call_output") => {
                let output =
                    payload.child("output").first_text(&["content"]).unwrap_or_else(|| payload.content("output"));
                let call_id = payload.str("call_id");
                let output = hide_secrets(output, &call_id, context)?;
                sink.tool_result("", &call_id, &output, outcome_of(&output));
            }
            _ => {}
        }
        Ok(())
    }

    fn update_digest(&self, record: &JsonRecord, id: &str, digest: &mut Digest) {
        state::update_digest(record, id, digest, self.prompts_are_events);
    }

    fn is_start_missing(&self, _to_undo: &u64) -> bool {
        self.is_start_missing
    }
}
