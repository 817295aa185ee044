//! The folder's Markdown. It must read well as source and rendered, on a narrow screen.

use std::{fmt::Write, sync::Arc};

use serde_json::json;

use super::{folder::SUBFOLDER, render_requests::render_requests, view_cache::ViewCache};
use crate::model::{
    Availability, Conversation, EnvironmentState, Listing, Status, Time, fingerprint,
    markdown::{code, text_or_code},
    text::{json_line, one_line, slug},
};

/// t3code stops reading at 1 MiB.
const MAX_INDEX_BYTES: usize = 900 << 10;
const MAX_REQUESTS_BYTES: usize = 400 << 10;
const MAX_REQUESTS_BYTES_IN_INDEX: usize = 2 << 10;
const MAX_ENDED_IN_INDEX: usize = 50;
const MAX_NAME_CHARS: usize = 100;
const MAX_TITLE_CHARS: usize = 80;
const MAX_PREVIEW_CHARS: usize = 120;

const LIVE_VIEW_HINT: &str = "\nFor a live view, start a thread with the provider **herdr** and send `/ls`, or run the action \
    \"Watch herdr agents\".\n";

/// The period during which a file's content counts as current.
#[derive(Clone, Copy)]
pub struct ValidityPeriod {
    pub written: Time,
    /// `None` once the sidecar has stopped.
    pub until: Option<Time>,
}

impl ValidityPeriod {
    fn banner(self) -> String {
        let written = self.written.to_readable();
        match self.until {
            Some(until) => format!(
                "> **A snapshot, written {written}.** Refresh for a newer one.\n>\n> If none has come by {}, the host is offline and statuses are unknown.\n",
                until.to_readable()
            ),
            None => {
                format!(
                    "> **Offline: not current.**\n>\n> spyglass stopped at {written}.\n> Every status is unknown.\n"
                )
            }
        }
    }
}

fn title(row: &Conversation) -> String {
    text_or_code(&one_line(row.display_title(), MAX_TITLE_CHARS))
}

fn environment_label(state: &EnvironmentState) -> String {
    format!("{} ({})", text_or_code(state.name()), text_or_code(&state.environment.origin()))
}

/// The name is derived from the conversation's path, which is fixed and unique within an environment.
pub fn file_name(row: &Conversation, state: &EnvironmentState) -> String {
    let mut name = row.path.split('/').skip(1).map(slug).collect::<Vec<_>>().join("-");
    if row.path.session_slug().is_none() {
        // A managed agent's path can be reused, so its name includes the id.
        name = format!("{}-{}", row.short_id(), row.path.split('/').map(slug).collect::<Vec<_>>().join("-"));
    }
    if name.len() > MAX_NAME_CHARS || state.peer.is_some() {
        name.truncate(MAX_NAME_CHARS);
        let _ = write!(name, "-{:08x}", fingerprint(format!("{}{}", row.environment_id, row.path).as_bytes()) >> 32);
    }
    format!("{SUBFOLDER}/{name}.md")
}

pub fn index_markdown(listing: &Listing, validity: ValidityPeriod) -> String {
    let mut out = format!("# herdr conversations\n\n{}", validity.banner());
    if validity.until.is_some() {
        out.push_str(LIVE_VIEW_HINT);
    }
    let gaps: Vec<String> = listing.environments.iter().flat_map(EnvironmentState::gaps).collect();
    if !gaps.is_empty() && validity.until.is_some() {
        out.push_str("\n## Cannot be seen\n\n");
        for gap in &gaps {
            let _ = writeln!(out, "- {}", code(gap));
        }
    }
    let sections = [
        (Status::Blocked, "Needs you"),
        (Status::Working, "Working"),
        (Status::Idle, "Idle"),
        (Status::Unknown, "Status unknown"),
        (Status::Ended, "Ended"),
    ];
    let section_of = |row: &Conversation| if row.needs_person() { Status::Blocked } else { row.status };
    for (status, heading) in sections {
        let rows: Vec<_> = listing.conversations.iter().filter(|row| section_of(row) == status).collect();
        if !rows.is_empty() {
            let _ = writeln!(out, "\n## {heading} ({})", rows.len());
        }
        for (shown, row) in rows.iter().enumerate() {
            if out.len() > MAX_INDEX_BYTES || (status == Status::Ended && shown == MAX_ENDED_IN_INDEX) {
                let _ = writeln!(out, "\n{} more are in `{SUBFOLDER}/`.", rows.len() - shown);
                break;
            }
            if let Some(state) = listing.environment_of(row) {
                write_index_item(&mut out, row, state);
            }
        }
    }
    if listing.conversations.is_empty() {
        let notice =
            if gaps.is_empty() { "No agent is running in herdr." } else { "No conversation has been seen yet." };
        let _ = writeln!(out, "\n{notice}");
    }
    out
}

fn write_index_item(out: &mut String, row: &Conversation, state: &EnvironmentState) {
    let waiting = render_requests(row, MAX_REQUESTS_BYTES_IN_INDEX, "The conversation's file has the rest.");
    let _ = writeln!(out, "\n**{}**\n{waiting}", title(row));
    if row.status == Status::Unknown {
        let _ = writeln!(out, "- Status {}, last known {}", row.status_label(), row.last_known_status);
    }
    if row.activity_label().is_some() {
        let _ = writeln!(out, "- Status {}", row.status_label());
    }
    if let Some(answer) = on_screen(row).filter(|answer| *answer != "yes") {
        let _ = writeln!(out, "- On screen: {answer}");
    }
    if let Some(failure) = row.failure_label() {
        let _ = writeln!(out, "- **Failed:** {}", text_or_code(&failure));
    }
    if let Some(message) = &row.last_message
        && !row.is_ended()
    {
        let _ = writeln!(out, "- Last message: {}", text_or_code(&one_line(message, MAX_PREVIEW_CHARS)));
    }
    let directory = row.cwd.as_deref().map(|cwd| format!(" in {}", code(cwd))).unwrap_or_default();
    let _ = writeln!(out, "- {} {}{directory} on {}", slug(&row.provider), row.short_id(), environment_label(state));
    // t3code shows the file's name in place of a link's text, so that text must carry no fact.
    let _ = writeln!(out, "- Read [the conversation]({})", file_name(row, state));
}

/// Ended rows that do not fit are left out, oldest first, and counted.
pub fn index_json(listing: &Listing, validity: ValidityPeriod) -> String {
    let mut bytes_left = MAX_INDEX_BYTES;
    let with_file = |row: &Arc<Conversation>| {
        let mut line = json_line(row);
        line.pop();
        let _ =
            write!(line, r#","file":{}}}"#, json_line(&listing.environment_of(row).map(|state| file_name(row, state))));
        bytes_left = bytes_left.checked_sub(line.len() + 2)?;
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

/// Whether the conversation's pane shows it now. One pane may hold several conversations.
fn on_screen(row: &Conversation) -> Option<&'static str> {
    if row.availability != Availability::Live || row.locations.is_empty() {
        return None;
    }
    Some(match row.screen_location().map(|location| location.on_screen) {
        Some(Some(_)) => "yes",
        Some(None) => "not known",
        None => "no, its pane shows another conversation",
    })
}

pub fn conversation_markdown(
    row: &Conversation,
    state: &EnvironmentState,
    validity: ValidityPeriod,
    terminal: &str,
    views: &ViewCache,
) -> String {
    let banner = if row.is_ended() {
        let ended_at = row.status_changed_at.to_readable();
        format!("> **Ended.** Seen gone at {ended_at}.\n> This file is final unless it is resumed.\n")
    } else {
        validity.banner()
    };
    let waiting = render_requests(row, MAX_REQUESTS_BYTES, "Read the rest in the agent's terminal.");
    // t3code resolves a link from the project's root, not from the file.
    let mut out =
        format!("# {}\n\n{banner}{waiting}{}\nBack to [the list](index.md)\n\n", title(row), views.newest_message);
    let mut fact = |label: &str, value: Option<String>| {
        if let Some(value) = value {
            let _ = writeln!(out, "- **{label}:** {value}");
        }
    };
    fact("Status", Some(row.status_label()));
    fact("On screen", on_screen(row).map(str::to_owned));
    fact("Failed", row.failure_label().as_deref().map(text_or_code));
    if row.availability != Availability::Live && !row.is_ended() {
        fact("Last known", Some(row.last_known_status.to_string()));
    }
    fact("Source", row.status_source_label().map(str::to_owned));
    if row.provider_status.is_some() {
        fact("herdr says", row.herdr_status.as_deref().filter(|status| *status != row.status.to_string()).map(code));
    }
    fact("Background work", row.background_work.then(|| "still running".to_owned()));
    fact("Observed", Some(row.observed_at.to_readable()));
    if views.newest_message.is_empty() {
        fact("Last message", row.last_message.as_deref().map(text_or_code));
    }
    let model = row.model.as_deref().map(|model| format!(" ({})", text_or_code(model)));
    fact("Agent", Some(text_or_code(&row.provider) + &model.unwrap_or_default()));
    fact("Origin", Some(format!("herdr on {}", environment_label(state))));
    fact("Owner", Some(row.owner.explanation()));
    for location in &row.locations {
        fact("Pane", Some(format!("{} in session {}", code(&location.pane_id), code(&location.herdr_session))));
    }
    fact("Directory", row.cwd.as_deref().map(code));
    fact("Branch", row.git_branch.as_deref().map(code));
    fact("Id", Some(code(&row.id.to_string())));
    fact("Native id", row.native_session_id.as_deref().map(code));
    fact("Resume with", row.resume_command.as_deref().map(code));
    for note in &row.notes {
        fact("Note", Some(code(&note.message)));
    }
    format!("{out}\n## Terminal view\n\n{terminal}\n## Transcript\n\n{}", views.transcript)
}
