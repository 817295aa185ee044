//! When it is safe to act.

use crate::{
    herdr::wire::{Pane, Snapshot},
    model::{Availability, Code, Conversation, Error, Location, OwnerKind, Result, Status, word},
};

/// herdr takes requests of up to 1 MiB, and JSON may double the text.
const MAX_PROMPT_BYTES: usize = 256 << 10;

/// A hint may wrap, and have a border below it. An idle prompt is taller, so this never reaches the conversation.
const MENU_FOOT_LINES: usize = 3;

fn conflict(reason: &str, message: &str) -> Error {
    Code::StateConflict.because(reason, format!("{message}; nothing was done"))
}

pub fn blocked() -> Error {
    conflict("blocked", "the agent has a dialog open, which Enter would answer; answer it with `attach --control`")
}

pub fn working() -> Error {
    conflict("working", "the agent is working; `wait` for it, or pass --force")
}

pub fn menu_open() -> Error {
    conflict(
        "menu_open",
        "the agent seems to have a menu open, in which Enter would choose; close it with `attach --control`",
    )
}

/// Whether the foot of a screen offers Esc as a way out, as the agents' menus do and their idle prompts do not.
pub fn shows_menu(screen: &str) -> bool {
    let mut foot: Vec<&str> =
        screen.lines().rev().filter(|line| !line.trim().is_empty()).take(MENU_FOOT_LINES).collect();
    foot.reverse();
    let foot = foot.join(" ").to_lowercase();
    let words: Vec<&str> =
        foot.split(|c: char| !c.is_alphanumeric()).filter(|word| !matches!(*word, "" | "to")).collect();
    words.windows(2).any(|pair| matches!(pair, ["esc", "cancel" | "close" | "exit" | "back"]))
}

/// Returns the text with CRLF as LF. An escape could end herdr's paste, and turn the rest into keys.
pub fn check_prompt(text: &str) -> Result<String> {
    let invalid = |reason, message: String| Err(Code::InvalidRequest.because(reason, message));
    let text = text.replace("\r\n", "\n");
    match text.chars().find(|c| c.is_control() && !matches!(c, '\n' | '\t')) {
        Some(c) => invalid(
            "control_character",
            format!("the text holds the control character U+{:04X}; only newline and tab are allowed", u32::from(c)),
        ),
        None if text.trim().is_empty() => invalid("empty_text", "the text is empty".to_owned()),
        None if text.len() > MAX_PROMPT_BYTES => invalid(
            "too_large",
            format!("the text is longer than {MAX_PROMPT_BYTES} bytes; put it in a file and name that"),
        ),
        None => Ok(text),
    }
}

/// The one live pane that is known to be showing the conversation.
pub fn sole_pane(row: &Conversation) -> Result<&Location> {
    match &row.locations[..] {
        _ if row.is_ended() => Err(conflict("ended", "the conversation has ended")),
        _ if row.availability != Availability::Live => {
            Err(conflict(&word(row.availability), "its herdr session is not answering"))
        }
        [location] if location.on_screen == Some(true) => Ok(location),
        [] | [_] => Err(conflict(
            "not_on_screen",
            "no pane is known to be showing this conversation; switch to it in the agent",
        )),
        _ => {
            Err(conflict("multiple_panes", "the conversation is open in more than one pane; close the others in herdr"))
        }
    }
}

pub fn may_send(row: &Conversation, force: bool) -> Result<()> {
    match (row.status, row.owner.kind) {
        (Status::Blocked, _) => Err(blocked()),
        (_, OwnerKind::Contested | OwnerKind::OtherProcess) => {
            Err(conflict("contested", "another process holds this conversation too; end one of them"))
        }
        (Status::Unknown | Status::Ended, _) | (_, OwnerKind::None) => {
            Err(conflict("status_unknown", "the agent's status is not known; look with `screen`"))
        }
        _ if force => Ok(()),
        _ if row.background_work => Err(conflict(
            "background_work",
            "the agent has work running in the background; `wait` for it, or pass --force",
        )),
        (Status::Working, _) => Err(working()),
        (Status::Idle, _) => Ok(()),
    }
}

pub fn may_kill(force: bool) -> Result<()> {
    force
        .then_some(())
        .ok_or_else(|| conflict("force_required", "spyglass did not start this agent; pass --force to close its pane"))
}

/// Closing a workspace's last pane closes the workspace, and closing a worktree group's parent closes the group.
pub fn would_close_group(snapshot: &Snapshot, pane: &Pane) -> bool {
    let is_last = snapshot.panes.iter().filter(|other| other.workspace_id == pane.workspace_id).count() == 1;
    let own = snapshot
        .workspaces
        .iter()
        .find(|workspace| workspace.workspace_id == pane.workspace_id)
        .and_then(|workspace| workspace.worktree.as_ref());
    let members = |key: &str| {
        snapshot
            .workspaces
            .iter()
            .filter_map(|workspace| workspace.worktree.as_ref())
            .filter(|worktree| worktree.repo_key == key)
            .count()
    };
    is_last && own.is_some_and(|worktree| !worktree.is_linked_worktree && members(&worktree.repo_key) > 1)
}
