//! Finding the dialog on a screen.

use super::{
    dialog::Dialog,
    key_hints,
    layout::{has_rule_beside_sidebar, is_at_left_edge, is_rule, is_top_of_frame, join_lines, without_frame},
    list::{self, List},
    tabs::has_tabs,
};

/// If nothing marks where a dialog begins, this many lines at the foot of the screen stand for it.
const UNFRAMED_LINES: usize = 20;
const CHECK_BOXES: [&str; 6] = ["[ ]", "[x]", "[✔]", "[✓]", "☐", "☒"];

/// For an agent whose dialogs are a list with a pointer, above key hints at the foot of the screen.
pub fn read_pointed_list(lines: &[&str]) -> Option<Dialog> {
    read_list_dialog(lines).or_else(|| read_raw(lines))
}

fn read_list_dialog(lines: &[&str]) -> Option<Dialog> {
    let inner: Vec<String> = lines.iter().map(|line| without_frame(line)).collect();
    let footer = key_hints::find_footer(&inner)?;
    let frame = lines[..footer].iter().rposition(|line| is_top_of_frame(line)).map_or(0, |top| top + 1);
    let is_search_field = |line: usize| line > 0 && is_rule(lines[line - 1]) && is_rule(lines[line + 1]);
    let pointer = (frame..footer).rfind(|line| list::has_pointer(&inner[*line]) && !is_search_field(*line))?;
    if lines[pointer..].iter().any(|line| has_rule_beside_sidebar(line)) {
        return None;
    }
    let width = lines.iter().map(|line| line.chars().count()).max().unwrap_or_default();
    let list = list::read(&inner[frame..footer], pointer - frame, width)?;
    let first_row = frame + list.lines.start;
    let below = &inner[frame + list.lines.end..footer];
    if below.iter().any(|line| is_at_left_edge(line)) {
        return None;
    }
    let above = heading_lines(&inner[frame..first_row], frame > 0);
    let heading = join_lines(above);
    let top = first_row - above.len();
    let key_hints = join_lines(&inner[footer..]);
    let all_words = join_lines(&inner[top..]);
    if is_form(&list, &key_hints) || (frame > 0 && has_tabs(&all_words)) {
        return Some(Dialog { text: all_words, heading, is_certain: true, ..Dialog::default() });
    }
    let text = join_lines(&[above, &[String::new()], below].concat());
    let is_cut = heading.is_empty() || (frame == 0 && has_lost_its_top(lines, top, pointer));
    Some(Dialog { text, rows: list.rows, pointer: Some(list.pointer), is_certain: true, heading, key_hints, is_cut })
}

/// The rows of a form are fields or check boxes. Enter sends them all, and does not choose the one with the pointer.
fn is_form(list: &List, key_hints: &str) -> bool {
    let is_field = |label: &str| label.ends_with(':') || CHECK_BOXES.iter().any(|mark| label.starts_with(mark));
    list.rows.iter().any(|row| is_field(&row.label))
        || key_hints.split_whitespace().any(|word| word.eq_ignore_ascii_case("space"))
}

/// Whether a dialog with no frame in sight is taller than its pane. Its words begin on the line `top`.
fn has_lost_its_top(lines: &[&str], top: usize, pointer: usize) -> bool {
    let above = &lines[..pointer];
    match lines[pointer].chars().next() {
        // A box has lost its upper edge.
        Some('│') => true,
        // Rules divide only a dialog that has a frame.
        Some(' ') => top == 0 || above.iter().any(|line| is_rule(line)),
        // A list at the left edge never has a frame. Short of room, its dialog drops its empty lines and then its words.
        _ => !above.contains(&""),
    }
}

/// Of the lines above a list, those that belong to its dialog.
fn heading_lines(above: &[String], is_below_frame: bool) -> &[String] {
    // A dialog's words are indented, so a line at the left edge is a part of the conversation.
    let conversation = above.iter().rposition(|line| is_at_left_edge(line));
    if is_below_frame && conversation.is_none() {
        return above;
    }
    let start = conversation.map_or(0, |line| line + above[line..].iter().take_while(|line| !line.is_empty()).count());
    // A title may stand at the left edge all the same, if it is the only line between the list and what came before.
    let is_title = |line: &usize| start == line + 1 && above[start..].iter().all(String::is_empty);
    let above = &above[conversation.filter(is_title).unwrap_or(start)..];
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
