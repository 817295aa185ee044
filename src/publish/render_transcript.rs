//! A conversation's transcript, as Markdown.

use std::collections::BTreeMap;

use crate::model::{
    Entry, EntryKind, Error, Gap, GapKind, Role, TranscriptPage,
    markdown::{code, fenced, request_body, request_facts},
    text::slug,
};

/// t3code stops reading at 1 MiB.
const MAX_TRANSCRIPT_BYTES: usize = 200 << 10;
/// This also limits a tool call or an approval.
const MAX_MESSAGE_BYTES: usize = 16 << 10;
const MAX_OTHER_ENTRY_BYTES: usize = 1200;
const MAX_NEWEST_BYTES: usize = 4 << 10;

pub fn gap_line(error: &Error) -> String {
    format!("Gap ({}): {}\n", slug(error.reason().unwrap_or("error")), code(&error.message))
}

/// Renders a list of the gaps, and then the newest entries that fit, oldest first.
pub fn render(page: &TranscriptPage) -> String {
    let mut bytes_left = MAX_TRANSCRIPT_BYTES;
    let mut clipped = 0;
    let mut blocks = Vec::new();
    for entry in page.grouped_by_call().concat().into_iter().rev() {
        let (text, is_cut) = render_entry(entry);
        let Some(left) = bytes_left.checked_sub(text.len()) else { break };
        bytes_left = left;
        clipped += u32::from(is_cut);
        blocks.push(text);
    }
    let own_gaps = [
        (blocks.len() < page.entries.len()).then_some(Gap { kind: GapKind::OlderEntries, count: None }),
        (clipped > 0).then_some(Gap { kind: GapKind::Clipped, count: Some(clipped) }),
    ];
    let all_gaps = page.gaps.iter().chain(own_gaps.iter().flatten());
    let gaps: BTreeMap<String, String> = all_gaps.map(|gap| (gap.kind.to_string(), gap.explanation())).collect();
    let mut out = format!("From the agent's own files, oldest first.\nRead {}.\n", page.captured_at.to_readable());
    out.push_str(if gaps.is_empty() { "This is the whole history.\n" } else { "\n" });
    for (kind, explanation) in gaps {
        out += &format!("- Gap ({kind}): {explanation}\n");
    }
    out.extend(blocks.into_iter().rev());
    out
}

/// Renders the newest message, for the top of the file.
pub fn newest_message(page: &TranscriptPage) -> String {
    let Some(entry) = page.entries.iter().rfind(|entry| entry.kind == EntryKind::Message) else { return String::new() };
    let speaker = if entry.is_prompt() { "you" } else { "the agent" };
    let (body, is_cut) = fenced(&entry.text_with_attachments(), MAX_NEWEST_BYTES);
    let cut_mark = if is_cut || entry.clipped { " (its start)" } else { "" };
    format!("\n**Newest message,** from {speaker}{cut_mark}:\n\n{body}")
}

fn render_entry(entry: &Entry) -> (String, bool) {
    let tool = entry.tool.as_deref().map(|tool| format!(" {}", code(tool))).unwrap_or_default();
    let time = entry.at.map(|at| format!(" · {}", at.to_readable())).unwrap_or_default();
    let outcome = entry.outcome_label().map(|outcome| format!(" · {outcome}")).unwrap_or_default();
    let (heading, max_bytes) = match (entry.kind, entry.role) {
        (EntryKind::Message, Role::User) => (format!("### You{time}"), MAX_MESSAGE_BYTES),
        (EntryKind::Message, _) => (format!("### Agent{time}"), MAX_MESSAGE_BYTES),
        (kind, _) => (format!("*{}*{tool}{outcome}", kind.to_string().replace('_', " ")), MAX_OTHER_ENTRY_BYTES),
    };
    let (body, is_cut) = if entry.is_call_or_approval() {
        request_body(entry.request_text(), entry.diff.as_deref(), &entry.questions, MAX_MESSAGE_BYTES)
    } else {
        fenced(&entry.text_with_attachments(), max_bytes)
    };
    let body = entry.facts.as_deref().map(request_facts).unwrap_or_default() + &body;
    let is_cut = is_cut || entry.clipped;
    (format!("\n{heading}{}\n\n{}", if is_cut { " (cut short)" } else { "" }, body.trim_start()), is_cut)
}
