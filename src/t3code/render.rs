//! The folder's Markdown. It must read well as source and rendered, on a narrow screen.
//!
//! Rendered Markdown fetches images and icons, so outside text only ever goes through [`prose`], [`code`] or [`fenced`].

use std::{collections::BTreeMap, fmt::Write, sync::Arc};

use serde_json::json;

use super::folder::SUBFOLDER;
use crate::model::{
    Availability, Conversation, Entry, EntryKind, EnvironmentState, Error, Gap, GapKind, Listing, Role, Screen, Status,
    Time, TranscriptPage, fingerprint,
    text::{inert, inert_line, json_line, one_line, slug},
    word,
};

/// t3code stops reading at 1 MiB. These leave room for what making text inert adds.
const MAX_INDEX_BYTES: usize = 900 << 10;
const MAX_TRANSCRIPT_BYTES: usize = 200 << 10;
const MAX_MESSAGE_BYTES: usize = 16 << 10;
const MAX_TOOL_BYTES: usize = 1200;
const MAX_SCREEN_BYTES: usize = 64 << 10;
const MAX_ENDED_IN_INDEX: usize = 50;
const MAX_NAME_CHARS: usize = 100;
const MAX_TITLE_CHARS: usize = 80;
const MAX_PREVIEW_CHARS: usize = 120;
/// Fits a phone.
const RULE: &str = "────────────────────";
const LONGEST_PADDING: usize = 8;

/// How long a file can be believed.
#[derive(Clone, Copy)]
pub struct Validity {
    pub written: Time,
    /// `None` once the sidecar has stopped.
    pub until: Option<Time>,
}

impl Validity {
    fn banner(self) -> String {
        let written = self.written.for_people();
        match self.until {
            Some(until) => format!(
                "> **Current until {}.**\n>\n> Past that? Refresh. If the time stays, the host is offline and statuses are unknown.\n> Written {written}.\n",
                until.for_people()
            ),
            None => {
                format!(
                    "> **Offline: not current.**\n>\n> spyglass stopped at {written}.\n> Every status is unknown.\n"
                )
            }
        }
    }
}

/// Outside text within a line. Brackets are safe here: a code span binds tighter than a link.
fn code(text: &str) -> String {
    let text = inert_line(text, 200);
    let ticks = "`".repeat(longest_backtick_run(&text) + 1);
    let pad = if text.contains('`') || text.is_empty() { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// Outside text after a label of ours: as it is if no Markdown dialect finds markup or an address in it, else as code.
fn prose(text: &str) -> String {
    let line = one_line(text, 200);
    let is_plain = |word: &str| {
        let inner = word.trim_end_matches(['.', ':', ',', ';', '?', '!', ')', '"', '…']);
        !inner.to_lowercase().ends_with("www") && inner.chars().all(|c| c.is_alphanumeric() || "-,'’\"(%".contains(c))
    };
    if line.starts_with(char::is_alphanumeric) && line.split(' ').all(is_plain) { line } else { code(text) }
}

fn title(row: &Conversation) -> String {
    prose(&one_line(row.display_title(), MAX_TITLE_CHARS))
}

fn place(state: &EnvironmentState) -> String {
    format!("{} ({})", prose(state.name()), prose(&state.environment.origin()))
}

/// Outside text as a block, and whether it was cut.
fn fenced(text: &str, max_bytes: usize) -> (String, bool) {
    let text = inert(text.trim_end());
    let kept = &text[..text.floor_char_boundary(max_bytes)];
    let (fence, is_cut) = ("`".repeat(longest_backtick_run(kept).max(2) + 1), kept.len() < text.len());
    (format!("{fence}text\n{kept}\n{fence}\n"), is_cut)
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Follows from the path, which is fixed and unique within an environment.
pub fn file_name(row: &Conversation, state: &EnvironmentState) -> String {
    let mut name = row.path.split('/').skip(1).map(slug).collect::<Vec<_>>().join("-");
    if name.len() > MAX_NAME_CHARS || state.peer.is_some() {
        name.truncate(MAX_NAME_CHARS);
        let _ = write!(name, "-{:08x}", fingerprint(format!("{}{}", row.environment_id, row.path).as_bytes()) >> 32);
    }
    format!("{SUBFOLDER}/{name}.md")
}

fn waiting(row: &Conversation) -> Option<String> {
    let waiting = row.waiting_for.as_ref()?;
    let parts = [
        waiting.tool.as_deref().map(|tool| format!(" ({})", prose(tool))),
        waiting.command.as_deref().map(|command| format!(": {}", code(command))),
        waiting.question.as_deref().map(|question| format!(": {}", prose(question))),
    ];
    Some(word(waiting.kind) + &parts.into_iter().flatten().collect::<String>())
}

pub fn index_markdown(listing: &Listing, validity: Validity) -> String {
    let mut out = format!("# herdr conversations\n\n{}", validity.banner());
    let gaps: Vec<String> = listing.environments.iter().flat_map(EnvironmentState::gaps).collect();
    if !gaps.is_empty() && validity.until.is_some() {
        out.push_str("\n## Cannot be seen\n\n");
        gaps.iter().for_each(|gap| _ = writeln!(out, "- {}", code(gap)));
    }
    let sections = [
        (Status::Blocked, "Needs you"),
        (Status::Working, "Working"),
        (Status::Idle, "Idle"),
        (Status::Unknown, "Status unknown"),
        (Status::Ended, "Ended"),
    ];
    for (status, heading) in sections {
        let rows: Vec<_> = listing.conversations.iter().filter(|row| row.status == status).collect();
        if !rows.is_empty() {
            let _ = writeln!(out, "\n## {heading} ({})", rows.len());
        }
        for (shown, row) in rows.iter().enumerate() {
            if out.len() > MAX_INDEX_BYTES || (status == Status::Ended && shown == MAX_ENDED_IN_INDEX) {
                let _ = writeln!(out, "\n{} more are in `{SUBFOLDER}/`.", rows.len() - shown);
                break;
            }
            listing.environment_of(row).into_iter().for_each(|state| index_item(&mut out, row, state));
        }
    }
    if listing.conversations.is_empty() {
        out.push_str(if gaps.is_empty() {
            "\nNo agent is running in herdr.\n"
        } else {
            "\nNo conversation has been seen yet.\n"
        });
    }
    out
}

fn index_item(out: &mut String, row: &Conversation, state: &EnvironmentState) {
    let _ = writeln!(out, "\n**{}**\n", title(row));
    let mut line =
        |label: &str, value: Option<String>| value.into_iter().for_each(|value| _ = writeln!(out, "- {label} {value}"));
    line("Waits for", waiting(row));
    line(
        "Status",
        (row.status == Status::Unknown)
            .then(|| format!("{}, last known {}", row.status_label(), word(row.last_known_status))),
    );
    line(
        "Last message:",
        row.last_message.as_deref().filter(|_| !row.is_ended()).map(|text| prose(&one_line(text, MAX_PREVIEW_CHARS))),
    );
    let directory = row.cwd.as_deref().map(|cwd| format!(" in {}", code(cwd))).unwrap_or_default();
    line(&slug(&row.provider), Some(format!("{}{directory} on {}", row.short_id(), place(state))));
    // t3code shows the file's name in place of a link's text, so that text must carry no fact.
    line("Read", Some(format!("[the conversation]({})", file_name(row, state))));
}

/// Ended rows that do not fit are left out, oldest first, and counted.
pub fn index_json(listing: &Listing, validity: Validity) -> String {
    let mut room = MAX_INDEX_BYTES;
    let with_file = |row: &Arc<Conversation>| {
        let mut line = json_line(row);
        line.pop();
        let _ =
            write!(line, r#","file":{}}}"#, json_line(&listing.environment_of(row).map(|state| file_name(row, state))));
        room = room.checked_sub(line.len() + 2)?;
        Some(line)
    };
    let rows: Vec<String> = listing.conversations.iter().map_while(with_file).collect();
    let mut head = json_line(&json!({
        "generated_at": validity.written,
        "stale_after": validity.until.unwrap_or(validity.written),
        "seq": listing.seq,
        "environments": listing.environments,
        "omitted": listing.conversations.len() - rows.len(),
    }));
    head.pop();
    format!("{head},\"conversations\":[\n{}\n]}}\n", rows.join(",\n"))
}

pub fn project_actions(top_command: &str) -> String {
    format!("{:#}\n", json!({ "scripts": [{ "name": "Watch herdr agents", "command": top_command }] }))
}

pub fn conversation(
    row: &Conversation,
    state: &EnvironmentState,
    validity: Validity,
    terminal: &str,
    transcript: &str,
) -> String {
    let banner = match row.is_ended() {
        true => format!(
            "> **Ended.** Seen gone at {}.\n> This file is final unless it is resumed.\n",
            row.status_changed_at.for_people()
        ),
        false => validity.banner(),
    };
    let mut out = format!("# {}\n\n{banner}\nBack to [the list](../index.md)\n\n", title(row));
    let mut fact = |label: &str, value: Option<String>| {
        value.into_iter().for_each(|value| _ = writeln!(out, "- **{label}:** {value}"))
    };
    fact("Status", Some(row.status_label()));
    fact("Waits for", waiting(row));
    fact(
        "Last known",
        (row.availability != Availability::Live && !row.is_ended()).then(|| word(row.last_known_status)),
    );
    fact("Source", row.status_basis().map(str::to_owned));
    fact(
        "herdr says",
        row.herdr_status.as_deref().filter(|said| row.provider_status.is_some() && *said != word(row.status)).map(code),
    );
    fact("Background work", row.background_work.then(|| "still running".to_owned()));
    fact("Observed", Some(row.observed_at.for_people()));
    fact("Last message", row.last_message.as_deref().map(prose));
    let model = row.model.as_deref().map(|model| format!(" ({})", prose(model)));
    fact("Agent", Some(prose(&row.provider) + &model.unwrap_or_default()));
    fact("Origin", Some(format!("herdr on {}", place(state))));
    fact("Owner", Some(row.owner.explanation()));
    for location in &row.locations {
        fact("Pane", Some(format!("{} in session {}", code(&location.pane_id), code(&location.herdr_session))));
    }
    fact("Directory", row.cwd.as_deref().map(code));
    fact("Branch", row.git_branch.as_deref().map(code));
    fact("Id", Some(code(&row.id.to_string())));
    fact("Native id", row.native_session_id.as_deref().map(code));
    fact("Resume with", row.resume_command.as_deref().map(code));
    row.notes.iter().for_each(|note| fact("Note", Some(code(&note.message))));
    format!("{out}\n## Terminal view\n\n{terminal}\n## Transcript\n\n{transcript}")
}

pub fn unavailable(error: &Error) -> String {
    format!("Gap ({}): {}\n", slug(error.reason().unwrap_or("error")), code(&error.message))
}

/// t3code wraps long lines, which turns a full-width frame or scroll bar into a page of debris.
fn without_frame(line: &str) -> String {
    let is_edge = |c: char| c.is_whitespace() || "│┃║".contains(c);
    let line = line.trim_end_matches(is_edge);
    let text = line.trim_start_matches(is_edge);
    if text.chars().count() > RULE.chars().count() && text.chars().all(|c| ('─'..='▟').contains(&c)) {
        return RULE.to_owned();
    }
    let mut out = " ".repeat(line.chars().count() - text.chars().count());
    for run in text.chars().collect::<Vec<_>>().chunk_by(char::eq) {
        let is_padding = run.len() > LONGEST_PADDING && matches!(run, [' ' | '─' | '━', ..]);
        out.extend(run.iter().take(if is_padding { 3 } else { run.len() }));
    }
    out
}

pub fn terminal(screen: &Screen) -> String {
    let mut lines: Vec<String> = screen.text.lines().map(without_frame).collect();
    lines.dedup_by(|a, b| a == b && (a.is_empty() || a == RULE));
    let (block, is_cut) = fenced(&lines.join("\n"), MAX_SCREEN_BYTES);
    format!(
        "This is {}.\nFrames and padding are trimmed.\nCaptured {}{}.\n\n{block}",
        screen.label(),
        screen.captured_at.for_people(),
        if is_cut { "; cut short" } else { "" }
    )
}

/// The newest entries that fit, oldest first, under every gap.
pub fn transcript(page: &TranscriptPage) -> String {
    let (mut room, mut clipped) = (MAX_TRANSCRIPT_BYTES, 0);
    let fit = |entry: &Entry| {
        let (text, is_cut) = transcript_entry(entry);
        room = room.checked_sub(text.len())?;
        clipped += u32::from(is_cut);
        Some(text)
    };
    let blocks: Vec<String> = page.entries.iter().rev().map_while(fit).collect();
    let own = [
        (blocks.len() < page.entries.len()).then_some(Gap { kind: GapKind::OlderEntries, count: None }),
        (clipped > 0).then_some(Gap { kind: GapKind::Clipped, count: Some(clipped) }),
    ];
    let gaps: BTreeMap<String, String> =
        page.gaps.iter().chain(own.iter().flatten()).map(|gap| (word(gap.kind), gap.explanation())).collect();
    let mut out = format!("From the agent's own files, oldest first.\nRead {}.\n", page.captured_at.for_people());
    out.push_str(if gaps.is_empty() { "This is the whole history.\n" } else { "\n" });
    gaps.iter().for_each(|(kind, explanation)| _ = writeln!(out, "- Gap ({kind}): {explanation}"));
    out.extend(blocks.into_iter().rev());
    out
}

fn transcript_entry(entry: &Entry) -> (String, bool) {
    let tool = entry.tool.as_deref().map(|tool| format!(" {}", code(tool))).unwrap_or_default();
    let time = entry.at.map(|at| format!(" · {}", at.for_people())).unwrap_or_default();
    let (heading, max_bytes) = match (entry.kind, entry.role) {
        (EntryKind::Message, Role::User) => (format!("### You{time}"), MAX_MESSAGE_BYTES),
        (EntryKind::Message, _) => (format!("### Agent{time}"), MAX_MESSAGE_BYTES),
        (kind, _) => (format!("*{}*{tool}", word(kind).replace('_', " ")), MAX_TOOL_BYTES),
    };
    let (block, is_cut) = fenced(&entry.text, max_bytes);
    let is_cut = is_cut || entry.clipped;
    (format!("\n{heading}{}\n\n{block}", if is_cut { " (cut short)" } else { "" }), is_cut)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    #[test]
    fn a_sentence_stays_prose_and_an_address_becomes_code() {
        assert_eq!(
            prose("Why (on Tuesdays) doesn't it\nwork? Fix: 世界."),
            "Why (on Tuesdays) doesn't it work? Fix: 世界."
        );
        // Some renderers make links of bare addresses, which pulldown-cmark cannot show.
        for address in ["see www.example.org", "see (WWW.", "a@example.org", "http://host", "mailto:a", "example.org"] {
            assert_eq!(prose(address), format!("`{address}`"));
        }
    }

    #[test]
    fn a_frame_goes_and_its_text_stays() {
        let wide = "─".repeat(90);
        assert_eq!(without_frame(&format!("│ ╭{wide}╮ │")), RULE);
        assert_eq!(without_frame(&format!("│ ❯ 1. Yes{}04:52 ┃", " ".repeat(60))), "  ❯ 1. Yes   04:52");
        assert_eq!(without_frame("    a | b │ 0000000000000"), "    a | b │ 0000000000000");
    }

    proptest! {
        #[test]
        fn no_line_of_outside_text_becomes_markup(text in "a?[-a1 .:!()\"*_`<>#&;|~$\\[\\]\\\\\n]{0,8}") {
            let line = format!("x {}", prose(&text));
            let is_text = |event| matches!(
                event,
                Event::Text(_) | Event::Code(_) | Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph)
            );
            prop_assert!(Parser::new_ext(&line, Options::all()).all(is_text), "{line}");
        }
    }
}
