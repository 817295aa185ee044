//! Finding the dialog on a screen.

use super::{
    dialog::Dialog,
    key_hints,
    layout::{has_rule_beside_sidebar, is_at_left_edge, is_rule, is_top_of_frame, join_lines, without_frame},
    list::{self, List},
};

/// If nothing marks where a dialog begins, this many lines at the foot of the screen stand for it.
const UNFRAMED_LINES: usize = 20;

/// For an agent whose dialogs are a list with a pointer, above key hints at the foot of the screen.
pub fn read_pointed_list(lines: &[&str]) -> Option<Dialog> {
    read_list_dialog(lines).or_else(|| read_raw(lines))
}

fn read_list_dialog(lines: &[&str]) -> Option<Dialog> {
    let inner: Vec<String> = lines.iter().map(|line| without_frame(line)).collect();
    let footer = key_hints::find_footer(&inner)?;
    let frame = lines[..footer].iter().rposition(|line| is_top_of_frame(line)).map_or(0, |top| top + 1);
    let pointer = frame + inner[frame..footer].iter().rposition(|line| list::has_pointer(line))?;
    let is_search_field = pointer > 0 && is_rule(lines[pointer - 1]) && is_rule(lines[pointer + 1]);
    if is_search_field || lines[pointer..].iter().any(|line| has_rule_beside_sidebar(line)) {
        return None;
    }
    let width = lines.iter().map(|line| line.chars().count()).max().unwrap_or_default();
    let List { rows, pointer, lines: span } = list::read(&inner[frame..footer], pointer - frame, width)?;
    let below = &inner[frame + span.end..footer];
    if below.iter().any(|line| is_at_left_edge(line)) {
        return None;
    }
    let above = heading_lines(&inner[frame..frame + span.start], frame > 0);
    let heading = join_lines(above);
    // The rows of a form are its fields, which are no choices.
    if rows.iter().any(|row| row.label.ends_with(':')) {
        let text = join_lines(&inner[frame + span.start - above.len()..]);
        return Some(Dialog { text, heading, is_certain: true, ..Dialog::default() });
    }
    let text = join_lines(&[above, &[String::new()], below].concat());
    Some(Dialog { text, rows, pointer: Some(pointer), is_certain: true, heading })
}

/// Of the lines above a list, those that belong to its dialog.
fn heading_lines(above: &[String], is_below_frame: bool) -> &[String] {
    // A dialog's words are indented, so a line at the left edge is a part of the conversation.
    let conversation = above.iter().rposition(|line| is_at_left_edge(line));
    if is_below_frame && conversation.is_none() {
        return above;
    }
    let start = conversation.map_or(0, |line| line + above[line..].iter().take_while(|line| !line.is_empty()).count());
    let above = &above[start..];
    // Without a frame, two empty lines divide the dialog from what came before.
    let end = above.iter().rposition(|line| !line.is_empty()).unwrap_or_default();
    let gap = above[..end].windows(2).rposition(|pair| pair.iter().all(String::is_empty));
    &above[gap.unwrap_or_default()..]
}

/// The words in the last frame, or else at the foot of the screen.
pub fn read_raw(lines: &[&str]) -> Option<Dialog> {
    let inner: Vec<String> = lines.iter().map(|line| without_frame(line)).collect();
    let end = inner.iter().rposition(|line| !line.is_empty())?;
    let is_inside = |top: &usize| !inner[*top..].iter().any(|line| is_at_left_edge(line));
    let frame = lines[..end].iter().rposition(|line| is_top_of_frame(line)).filter(is_inside);
    Dialog::raw(&inner[frame.unwrap_or((end + 1).saturating_sub(UNFRAMED_LINES))..], false)
}
