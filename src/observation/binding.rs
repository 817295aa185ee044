//! Which conversation a pane shows, for agents whose pane process is only a client, so that herdr's id is unreliable.

use std::path::PathBuf;

use crate::model::{ConversationKey, TerminalId};

/// A herdr session's name, and a terminal in it.
pub type TerminalKey = (String, TerminalId);

/// What the agent's own state says of one pane. It takes the place of herdr's id.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PaneBinding {
    /// The pane's conversations, each with whether it is on screen. Empty if none can be named.
    pub conversations: Vec<(ConversationKey, Option<bool>)>,
    /// The name in the pane's title when the binding was made. The binding is out of date once the title has another.
    pub title_name: Option<String>,
}

/// A thread (a conversation that an agent's server may run) that exactly one pane shows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShownThread {
    pub is_managed: bool,
    pub key: ConversationKey,
    /// The terminal's process.
    pub agent_pid: u32,
    /// The socket of the server that runs it. `None` if the terminal does.
    pub server: Option<PathBuf>,
}

/// What a terminal's title says, for the agents whose titles we can take apart.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ParsedTitle {
    /// The conversation's name, perhaps cut short. `None` if it has none yet.
    pub name: Option<String>,
    /// The agent marks its title while a dialog is open.
    pub is_blocked: bool,
}

impl ParsedTitle {
    /// Whether this is how the title would show a conversation of that name.
    pub fn matches_name(&self, name: Option<&str>) -> bool {
        let (Some(shown), Some(name)) = (&self.name, name) else { return self.name.is_none() && name.is_none() };
        // Our own copy of a long name is cut too.
        non_space_chars(shown).eq(non_space_chars(name)) || is_cut_from(shown, name) || is_cut_from(name, shown)
    }
}

/// Spaces are ignored, because an agent may change them in its title.
fn non_space_chars(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|letter| !letter.is_whitespace())
}

fn is_cut_from(short: &str, whole: &str) -> bool {
    let Some(start) = short.strip_suffix("...").or(short.strip_suffix('…')) else { return false };
    non_space_chars(start).eq(non_space_chars(whole).take(non_space_chars(start).count()))
}
