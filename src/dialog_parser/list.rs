//! Reading the rows of a list that has a pointer.

use std::ops::Range;

use super::{
    dialog::DialogRow,
    layout::{indent_of, is_at_left_edge},
};

/// Agents mark the chosen row of a list with one of these.
pub const POINTERS: [char; 2] = ['❯', '›'];
/// This also begins a quotation, so it is a pointer only before a row's number.
const PLAIN_POINTER: char = '>';
/// These take the pointer's column on the first or last row of a list that scrolls.
const SCROLL_ARROWS: [char; 2] = ['↑', '↓'];
/// In a picker of models, the name of a group stands in line with its rows.
const GROUP_NAME_END: &str = " models";
/// A dialog wraps its lines this many columns before the edge of the screen, or fewer.
const RIGHT_MARGIN: usize = 4;

pub struct List {
    pub rows: Vec<DialogRow>,
    /// The index of the row that has the pointer.
    pub pointer: usize,
    /// The numbers of the lines that the rows take up.
    pub lines: Range<usize>,
}

/// What a line is to the list around it.
#[derive(Clone, Copy, PartialEq)]
enum LineKind {
    Row,
    Continuation,
    Empty,
    Other,
}

pub fn has_pointer(line: &str) -> bool {
    after_pointer(line.trim_start()).is_some()
}

fn after_pointer(words: &str) -> Option<&str> {
    let after_plain = || words.strip_prefix(PLAIN_POINTER).filter(|rest| split_number(rest.trim_start()).is_some());
    words.strip_prefix(POINTERS).or_else(after_plain).filter(|rest| rest.starts_with(char::is_whitespace))
}

pub fn is_numbered(line: &str) -> bool {
    split_number(without_pointer(line).trim_start()).is_some()
}

/// Reads the list whose pointer is on the line `pointer`. `width` is that of the screen's longest line.
pub fn read(lines: &[String], pointer: usize, width: usize) -> Option<List> {
    let has_numbers = is_numbered(&lines[pointer]);
    // An input box, and a prompt in the conversation, begin like this too.
    if !has_numbers && is_at_left_edge(&lines[pointer]) {
        return None;
    }
    let lines: Vec<String> = lines.iter().map(|line| without_check_mark(without_pointer(line))).collect();
    let column = indent_of(&lines[pointer]);
    let kind_of = |line: &String| match indent_of(line) {
        _ if line.is_empty() => LineKind::Empty,
        // Numbers may be aligned at their right.
        indent if has_numbers && indent.abs_diff(column) <= 1 && is_numbered(line) => LineKind::Row,
        indent if indent > column => LineKind::Continuation,
        indent if indent == column && !has_numbers && !line.ends_with(GROUP_NAME_END) => LineKind::Row,
        _ => LineKind::Other,
    };
    let kinds: Vec<LineKind> = lines.iter().map(kind_of).collect();
    let starts = if has_numbers { numbered_rows(&lines, &kinds, pointer) } else { adjacent_rows(&kinds, pointer) };
    let end_of = |start: usize| {
        start + 1 + kinds[start + 1..].iter().take_while(|kind| **kind == LineKind::Continuation).count()
    };
    Some(List {
        rows: starts.iter().map(|start| read_row(&lines[*start..end_of(*start)], has_numbers, width)).collect(),
        pointer: starts.iter().position(|start| *start == pointer)?,
        lines: *starts.first()?..end_of(*starts.last()?),
    })
}

/// The rows around the pointer whose numbers follow each other. There may be empty lines between them.
fn numbered_rows(lines: &[String], kinds: &[LineKind], pointer: usize) -> Vec<usize> {
    let number = |line: usize| split_number(lines[line].trim_start()).map_or(0, |(number, _)| usize::from(number));
    let is_in_list = |line: &usize| kinds[*line] != LineKind::Other;
    let is_row = |line: &usize| kinds[*line] == LineKind::Row;
    let above = (0..pointer).rev().take_while(is_in_list).filter(is_row);
    let below = (pointer..lines.len()).take_while(is_in_list).filter(is_row);
    let above = above.zip((1..number(pointer)).rev());
    let below = below.zip(number(pointer)..);
    let is_in_order = |(line, expected): &(usize, usize)| number(*line) == *expected;
    let mut rows: Vec<usize> =
        above.take_while(is_in_order).chain(below.take_while(is_in_order)).map(|(line, _)| line).collect();
    rows.sort_unstable();
    rows
}

fn adjacent_rows(kinds: &[LineKind], pointer: usize) -> Vec<usize> {
    let is_in_list = |line: &usize| matches!(kinds[*line], LineKind::Row | LineKind::Continuation);
    let first = (0..pointer).rev().take_while(is_in_list).last().unwrap_or(pointer);
    (first..kinds.len()).take_while(is_in_list).filter(|line| kinds[*line] == LineKind::Row).collect()
}

/// A description stands beside its label, after a gap, or else on the lines below it. Either of them may wrap.
fn read_row(lines: &[String], has_number: bool, width: usize) -> DialogRow {
    let Some(first) = lines.first() else { return DialogRow::default() };
    let words = first.trim_start();
    let words = split_number(words).filter(|_| has_number).map_or(words, |(_, rest)| rest.trim_start());
    let (label, description) = words.split_once("  ").unwrap_or((words, ""));
    let description = description.trim_start();
    let description_column = (!description.is_empty()).then(|| first.chars().count() - description.chars().count());
    let mut row = DialogRow { label: label.to_owned(), description: description.to_owned() };
    for (previous, line) in lines.iter().zip(&lines[1..]) {
        let next_word = line.split_whitespace().next().unwrap_or_default();
        let was_full = previous.chars().count() + next_word.chars().count() + RIGHT_MARGIN >= width;
        let is_label = match description_column {
            Some(column) => indent_of(line) < column,
            None => row.description.is_empty() && was_full,
        };
        let part = if is_label { &mut row.label } else { &mut row.description };
        if !part.is_empty() {
            part.push(' ');
        }
        part.push_str(line.trim_start());
    }
    row
}

/// Puts a space in the place of a pointer, or of a scroll arrow before a number.
fn without_pointer(line: &str) -> String {
    let words = line.trim_start();
    let after_arrow = words.strip_prefix(SCROLL_ARROWS).filter(|rest| split_number(rest.trim_start()).is_some());
    let Some(rest) = after_pointer(words).or(after_arrow) else {
        return line.to_owned();
    };
    let rest = rest.trim_start();
    let indent = line.chars().count() - rest.chars().count();
    format!("{:indent$}{rest}", "")
}

/// A mark before the current setting would put its row out of line with the others.
fn without_check_mark(line: String) -> String {
    if line.trim_start().starts_with("✔ ") { line.replacen('✔', " ", 1) } else { line }
}

fn split_number(words: &str) -> Option<(u16, &str)> {
    let (number, rest) = words.split_once(". ")?;
    Some((number.parse().ok()?, rest))
}
