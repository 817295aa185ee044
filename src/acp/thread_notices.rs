//! What a thread says about itself.

use super::{
    control_client::ControlClient, conversation_list, conversation_picker, slash_commands, t3code_quirks::ClientQuirks,
};
use crate::model::{
    Conversation, Time,
    markdown::code,
    text::{one_line, slug},
};

const READ_ONLY_NOTICE: &str = "This connection is read-only.";
const MAX_NAME_CHARS: usize = 30;

/// It has no status, because it stays in the thread after that has changed.
pub fn heading(row: &Conversation) -> String {
    format!("`{}` {}", row.short_id(), conversation_list::name(row))
}

/// The model and the mode, as far as they are known. It is empty if there is nothing to say.
pub fn model_and_mode(row: &Conversation) -> String {
    let parts = [
        row.model.as_deref().map(|model| format!("Model {}", code(model))),
        row.mode.as_deref().map(|mode| format!("Mode {}", code(mode))),
        row.skips_approvals.then(|| "**Skips approvals:** it runs commands without asking".to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// What a newly opened thread offers. It follows the history, where it is in sight.
pub fn advice(row: &Conversation, control: &ControlClient, quirks: ClientQuirks) -> String {
    let mut out = String::from("`/screen` shows the terminal, and `/follow` watches a turn. ");
    out += if control.may_act() { "`/interrupt` stops one." } else { READ_ONLY_NOTICE };
    if quirks.shows_only_agent_text() {
        let commands = slash_commands::command_names(&row.control.actions);
        if control.may_act() && !commands.is_empty() {
            out += &format!(" It also takes {}.", commands.join(", "));
        }
        out += " After t3code restarts, or 30 minutes after your last message, updates stop until you send `/follow`.";
    }
    // t3code takes no title from us.
    if control.is_t3code {
        let topic = row.title.as_deref().or(conversation_picker::workspace(row)).unwrap_or(row.display_title());
        let name = format!("{}: {}", slug(&row.provider), one_line(topic, MAX_NAME_CHARS));
        out += &format!(" You could rename this thread to {}.", code(&name));
    }
    out
}

/// The time is given because these may stay the thread's last words after its client has ended our process again.
pub fn resumed(may_miss_entries: bool) -> String {
    let advice = if may_miss_entries { " `/history` shows what it has missed." } else { "" };
    format!("**Live again** as of {}. t3code had paused this thread.{advice}", Time::now().to_readable())
}

pub fn list_advice(is_bound: bool, may_act: bool) -> String {
    let choosing =
        if is_bound { "To open one, send its `/open` in a new thread." } else { "Send a number to open one." };
    if may_act { choosing.to_owned() } else { format!("{choosing} {READ_ONLY_NOTICE}") }
}
