//! Where a conversation is, in the names that a person knows from herdr.

use super::table::truncate_to_width;
use crate::model::{Conversation, text::inert_line};

const MAX_LABEL_WIDTH: usize = 20;
const MAX_DIRECTORY_CHARS: usize = 24;

/// Its workspace's label and its pane, with a mark unless that pane is known to show it.
pub fn name(row: &Conversation) -> String {
    if row.managed {
        return inert_line(&row.path, 100);
    }
    let Some(location) = row.screen_location().or(row.locations.first()) else { return "no pane".to_owned() };
    let label =
        location.workspace_label.as_deref().map(|label| truncate_to_width(&inert_line(label, 100), MAX_LABEL_WIDTH));
    let mut name = format!("{} {}", label.unwrap_or_default(), location.pane_id);
    if location.herdr_session != "default" {
        name += &format!(" in {}", location.herdr_session);
    }
    name += match location.on_screen {
        Some(true) => "",
        Some(false) => " (hidden)",
        None => " (hidden?)",
    };
    inert_line(&name, 100)
}

/// The end of its directory, which is the part that tells projects apart.
pub fn directory(row: &Conversation) -> String {
    let whole = inert_line(row.cwd.as_deref().unwrap_or_default(), 4096);
    let excess = whole.chars().count().saturating_sub(MAX_DIRECTORY_CHARS);
    if excess == 0 {
        return whole;
    }
    let end: String = whole.chars().skip(excess + 1).collect();
    format!("…{}", &end[end.find(['/', '\\']).unwrap_or(0)..])
}
