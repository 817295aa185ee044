//! Aligned columns that fit the terminal, wide characters too.

use clap::builder::styling::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::output::{DIM, Output};
use crate::model::text::inert_line;

const GAP: &str = "  ";
/// The last column is cut to fit, but other columns are dropped before it gets narrower than this.
const MIN_LAST_WIDTH: usize = 20;

pub struct Column {
    pub heading: &'static str,
    /// On a narrow screen the column with the highest value is dropped first. A column with 0 is never dropped.
    pub drop_priority: u8,
}

/// `text` in at most `width` cells, with an ellipsis if it was cut.
pub fn truncate_to_width(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 1;
    let fits = |grapheme: &&str| {
        used += grapheme.width();
        used <= width
    };
    text.graphemes(true).take_while(fits).chain((width > 0).then_some("…")).collect()
}

pub fn render(output: Output, columns: &[Column], rows: Vec<Vec<(Style, String)>>, width: Option<usize>) -> String {
    let headings = columns.iter().map(|column| (DIM, column.heading.to_owned())).collect();
    let clean =
        |row: Vec<(Style, String)>| row.into_iter().map(|(style, text)| (style, inert_line(&text, 400))).collect();
    let rows: Vec<Vec<(Style, String)>> = std::iter::once(headings).chain(rows).map(clean).collect();
    let widest = |at: usize| rows.iter().map(|row| row[at].1.width()).max().unwrap_or(0);
    let mut shown: Vec<VisibleColumn> =
        (0..columns.len()).map(|at| VisibleColumn { index: at, width: widest(at) }).collect();
    if let Some(width) = width {
        fit_columns(&mut shown, columns, width);
    }
    let mut table = String::new();
    for row in &rows {
        let mut line = String::new();
        for VisibleColumn { index: at, width } in &shown {
            let (style, text) = &row[*at];
            let text = truncate_to_width(text, *width);
            line += &output.paint(*style, &text);
            line += &" ".repeat(width.saturating_sub(text.width()));
            line += GAP;
        }
        table += line.trim_end();
        table.push('\n');
    }
    table
}

/// A column that is printed.
struct VisibleColumn {
    index: usize,
    width: usize,
}

fn fit_columns(shown: &mut Vec<VisibleColumn>, columns: &[Column], width: usize) {
    while let Some((last, others)) = shown.split_last_mut() {
        let room = width.saturating_sub(others.iter().map(|column| column.width + GAP.len()).sum());
        let rank = |place: &usize| columns[others[*place].index].drop_priority;
        match (0..others.len()).filter(|place| rank(place) > 0).max_by_key(rank) {
            Some(dropped) if room < last.width.min(MIN_LAST_WIDTH) => shown.remove(dropped),
            _ => {
                last.width = last.width.min(room);
                return;
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(width: Option<usize>) -> String {
        let columns = [("ID", 0), ("PATH", 1), ("TITLE", 0)]
            .map(|(heading, expendable)| Column { heading, drop_priority: expendable });
        let rows = [["a", "世界", "日本語のとても長いタイトルです 👩‍👩‍👧"], ["bb", "path", "\x1b[2Jx\ny"]]
            .map(|row| row.map(|text| (DIM, text.to_owned())).into());
        render(Output { json: false, colour: false }, &columns, rows.into(), width)
    }

    #[test]
    fn wide_characters_align_and_columns_give_way() {
        assert_eq!(table(None), "ID  PATH  TITLE\na   世界  日本語のとても長いタイトルです 👩‍👩‍👧\nbb  path  ␛[2Jx y\n");
        assert_eq!(table(Some(30)).lines().nth(1), Some("a   世界  日本語のとても長い…"));
        assert_eq!(table(Some(14)).lines().nth(1), Some("a   日本語の…"));
    }
}
