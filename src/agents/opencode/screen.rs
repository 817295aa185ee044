//! What OpenCode's screen looks like.

use unicode_width::UnicodeWidthChar;

use super::screen_dialog::{find_dialog, is_menu_title};
use crate::{
    agents::screen::{InputBox, Line, SHELL_MARKER, ScreenRules},
    model::text::without_spaces,
};

pub const RULES: ScreenRules = ScreenRules {
    find_input_box,
    shows_overlay,
    is_starting,
    needs_shell_key: true,
    find_dialog,
    has_unreported_dialogs: true,
    stash: None,
    takes_pasted_images: false,
    find_command_note: None,
};

/// What OpenCode's empty box shows before a quoted example, without white space. It is grey, and not dimmed.
const PLACEHOLDERS: &[&str] = &["Askanything…\"", "Askanything...\"", "Runacommand…\"", "Runacommand...\""];

/// The box has a bar at its left and an edge below, and a sidebar may stand beside it. Its last line names the mode.
fn find_input_box(lines: &[Line]) -> Option<InputBox> {
    if shows_overlay(lines) {
        return None;
    }
    let bottom = lines.iter().rposition(|line| line.shown.contains("╹▀"))?;
    let (margin, edge) = lines[bottom].shown.split_once('╹')?;
    let left = margin.chars().filter_map(UnicodeWidthChar::width).sum();
    let right = left + edge.chars().take_while(|c| *c == '▀').count();
    // The rows of a list of completions have the bar too, but only one space after it.
    let inside = |line: &Line| line.columns(left, right).strip_prefix("┃  ").map(without_spaces);
    let upwards: Vec<String> = lines[..bottom].iter().rev().map_while(inside).collect();
    let (mode, text_lines) = upwards.split_first()?;
    let mut typed: String = text_lines.iter().rev().map(String::as_str).collect();
    if PLACEHOLDERS.iter().any(|start| typed.starts_with(start)) && typed.ends_with('"') {
        typed.clear();
    }
    if mode == "Shell" {
        typed.insert(0, SHELL_MARKER);
    }
    Some(InputBox { top: bottom - upwards.len(), bottom, typed })
}

/// While its service starts, OpenCode draws no box and drops keys. It then draws the box before it has its model.
/// A box that we do not recognize does not count as starting, since such an agent would never get its prompt.
fn is_starting(lines: &[Line]) -> bool {
    match find_input_box(lines) {
        Some(found) => lines[found.bottom - 1].shown.trim() == "┃",
        None => !lines.iter().any(|line| line.shown.contains('┃')),
    }
}

/// OpenCode draws a menu over the screen, and leaves its box in sight.
fn shows_overlay(lines: &[Line]) -> bool {
    lines.iter().any(is_menu_title)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::screen::lines;

    #[test]
    fn it_is_starting_until_its_box_names_the_mode() {
        let with_mode = |mode| format!("  ┃\n  ┃  Ask anything… \"Fix\"\n  ┃\n  ┃  {mode:30}\n  ╹{}\n", "▀".repeat(40));
        for screen in ["", "Starting background server...", &with_mode("")] {
            assert!(is_starting(&lines(screen)), "{screen}");
        }
        assert!(!is_starting(&lines(&with_mode("Build · scripted"))));
        assert!(!is_starting(&lines("  ┃  A box with no edge")));
    }
}
