//! Coloured text as ratatui's lines.

use ansi_to_tui::IntoText;
use ratatui::text::Line;

/// `text` has no escape sequence but colours. The blank lines at its end are left out.
pub fn to_lines(text: &str) -> Vec<Line<'static>> {
    let mut lines = text.replace('\t', "    ").into_text().unwrap_or_default().lines;
    while lines.pop_if(|line| line.spans.iter().all(|span| span.content.trim().is_empty())).is_some() {}
    lines
}

#[cfg(test)]
mod tests {
    use ratatui::style::{Color, Modifier};

    #[test]
    fn colours_carry_over_lines_until_reset() {
        let lines = super::to_lines("\x1b[1;38;5;4;48;2;1;2;3ma\nb\x1b[0mc\n\n");
        assert_eq!(lines.len(), 2);
        let [loud, plain] = &lines[1].spans[..] else { panic!("{lines:?}") };
        assert_eq!((loud.style.fg, loud.style.bg), (Some(Color::Indexed(4)), Some(Color::Rgb(1, 2, 3))));
        assert!(loud.style.add_modifier == Modifier::BOLD && plain.style.add_modifier.is_empty());
    }
}
