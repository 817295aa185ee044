//! Aligned columns that fit the terminal, wide characters too.

use clap::builder::styling::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::output::{DIM, Output};
use crate::model::text::inert_line;

const GAP: &str = "  ";
/// The last column is cut to fit, but other columns are dropped before it gets narrower than this.
const MIN_LAST_WIDTH: usize = 16;

pub struct Column {
    pub heading: &'static str,
    /// On a narrow screen the highest goes first; 0 never does.
    pub expendable: u8,
}

/// `text` in at most `width` cells, with an ellipsis if it was cut.
pub fn fit(text: &str, width: usize) -> String {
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
    let mut shown: Vec<(usize, usize)> =
        (0..columns.len()).map(|at| (at, rows.iter().map(|row| row[at].1.width()).max().unwrap_or(0))).collect();
    while let (Some(width), Some((last, others))) = (width, shown.split_last_mut()) {
        let room = width.saturating_sub(others.iter().map(|(_, cells)| cells + GAP.len()).sum());
        let victim = (0..others.len())
            .max_by_key(|at| columns[others[*at].0].expendable)
            .filter(|at| columns[others[*at].0].expendable > 0);
        match victim.filter(|_| room < last.1.min(MIN_LAST_WIDTH)) {
            Some(victim) => _ = shown.remove(victim),
            None => {
                last.1 = last.1.min(room);
                break;
            }
        }
    }
    let line = |row: &Vec<(Style, String)>| {
        let cell = |(at, cells): &(usize, usize)| {
            let text = fit(&row[*at].1, *cells);
            output.paint(row[*at].0, &text) + &" ".repeat(cells - text.width().min(*cells))
        };
        format!("{}\n", shown.iter().map(cell).collect::<Vec<_>>().join(GAP).trim_end())
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(width: Option<usize>) -> String {
        let columns =
            [("ID", 0), ("PATH", 1), ("TITLE", 0)].map(|(heading, expendable)| Column { heading, expendable });
        let rows = [["a", "世界", "日本語のとても長いタイトルです 👩‍👩‍👧"], ["bb", "path", "\x1b[2Jx\ny"]]
            .map(|row| row.map(|text| (DIM, text.to_owned())).into());
        render(Output { json: false, colour: false }, &columns, rows.into(), width)
    }

    #[test]
    fn wide_characters_align_and_columns_give_way() {
        assert_eq!(table(None), "ID  PATH  TITLE\na   世界  日本語のとても長いタイトルです 👩‍👩‍👧\nbb  path  ␛[2Jx y\n");
        assert_eq!(table(Some(28)).lines().nth(1), Some("a   世界  日本語のとても長…"));
        assert_eq!(table(Some(14)).lines().nth(1), Some("a   日本語の…"));
    }
}
