//! What OpenCode's dialogs look like. They mark their pointer with a colour alone.

use crate::{
    agents::screen::Line,
    dialog_parser::{Dialog, DialogRow, has_key_hint},
};

/// A menu has `esc` far to the right of its title.
const TITLE_END: &str = "          esc";

pub fn is_menu_title(line: &Line) -> bool {
    let Some((title, rest)) = line.shown.split_once(TITLE_END) else { return false };
    title.contains(char::is_alphabetic) && rest.chars().take(2).all(char::is_whitespace)
}

pub fn find_dialog(lines: &[Line]) -> Option<Dialog> {
    match lines.iter().position(is_menu_title) {
        Some(title) => read_menu(&lines[title..]),
        None => read_panel(lines),
    }
}

/// A menu is drawn over the conversation, and only its background says where it ends. `lines` begin with its title.
fn read_menu(lines: &[Line]) -> Option<Dialog> {
    let title = lines.first()?;
    let esc = title.column_of(TITLE_END)? + TITLE_END.len() - 1;
    let background = title.style_at(esc).background;
    let is_inside = |line: &Line, column: usize| line.style_at(column).background == background;
    let left = (0..=esc).rev().take_while(|column| is_inside(title, *column)).last()?;
    let heading = title.columns(left, esc.saturating_sub("esc".len())).trim().to_owned();
    let inside = lines[1..].iter().take_while(|line| is_inside(line, left));
    let words = |line: &Line| line.columns(left, esc + 1).trim_end().to_owned();
    let has_pointer = |line: &Line| !is_inside(line, esc);
    let mut dialog = Dialog { text: heading.clone(), heading, is_certain: true, ..Dialog::default() };
    // A menu without a pointer is shown by its title alone, because an API key may be typed in it.
    if !inside.clone().any(has_pointer) {
        return Some(dialog);
    }
    // The search field comes first. The names of groups are bold.
    for line in inside.filter(|line| !words(line).is_empty()).skip_while(|line| words(line).trim() == "Search") {
        let words = words(line);
        let row = words.trim_start_matches([' ', '●']);
        let is_bold = line.style_at(left + words.chars().count() - row.chars().count()).is_bold;
        if has_pointer(line) {
            dialog.pointer = Some(dialog.rows.len());
        } else if is_bold {
            continue;
        }
        let (label, description) = row.split_once("  ").unwrap_or((row, ""));
        dialog.rows.push(DialogRow { label: label.to_owned(), description: description.trim_start().to_owned() });
    }
    Some(dialog)
}

/// An approval or a question takes the place of the input box, and has the same bar at its left.
fn read_panel(lines: &[Line]) -> Option<Dialog> {
    let upwards = lines.iter().rev().map(|line| line.shown.trim()).skip_while(|line| line.is_empty());
    let mut panel: Vec<String> = upwards.map_while(|line| Some(line.strip_prefix('┃')?.to_owned())).collect();
    let has_footer = panel.iter().find(|line| !line.is_empty()).is_some_and(|line| has_key_hint(line));
    panel.reverse();
    Dialog::raw(&panel, has_footer)
}
