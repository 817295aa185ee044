//! Wrapping lines here, not in the widget, because scrolling from the end needs their number.

use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::cli::{ansi, request::GUTTER};

/// Marks the rest of a verbatim line.
const CONTINUATION_MARK: &str = "  ↪ ";

/// `text` may have colours. A verbatim line is broken at the edge, so that none of its spaces is lost there.
pub fn wrap(text: &str, width: usize) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for source in ansi::to_lines(text) {
        let plain = source.to_string();
        let is_verbatim = plain.starts_with(GUTTER);
        let indent = match &plain {
            _ if is_verbatim => CONTINUATION_MARK,
            plain if plain.starts_with(' ') => "  ",
            _ => "",
        };
        let room = width.saturating_sub(indent.width()).max(2);
        let mut line = Line::default();
        let mut used = 0;
        for span in &source.spans {
            for piece in split_for_wrapping(&span.content, if is_verbatim { 0 } else { room }) {
                let needed = if is_verbatim { piece.width() } else { piece.trim_end().width() };
                if used + needed > room + indent.width() {
                    lines.push(std::mem::take(&mut line));
                    line.push_span(Span::styled(indent, ratatui::style::Style::new().dim()));
                    used = indent.width();
                }
                line.push_span(Span::styled(piece.to_owned(), span.style));
                used += piece.width();
            }
        }
        lines.push(line);
    }
    lines
}

/// Splits text into words, and splits a word that is wider than `widest` into characters.
fn split_for_wrapping(text: &str, widest: usize) -> impl Iterator<Item = &str> {
    let split = move |word| if str::width(word) > widest { word.graphemes(true).collect() } else { vec![word] };
    text.split_inclusive(' ').flat_map(split)
}
