//! A screen's colours as ratatui's.

use ratatui::{
    style::{Color, Modifier, Style},
    text::{Line, Span},
};

use crate::model::text::{Piece, screen_pieces};

/// Without the blank lines at the end.
pub fn lines(screen: &str) -> Vec<Line<'static>> {
    let (mut lines, mut style) = (vec![Line::default()], Style::new());
    for piece in screen_pieces(screen) {
        match piece {
            Piece::Style(params) => style = restyle(style, params),
            Piece::Text(text) => {
                for (index, part) in text.split('\n').enumerate() {
                    lines.extend((index > 0).then(Line::default));
                    lines
                        .last_mut()
                        .into_iter()
                        .for_each(|line| line.push_span(Span::styled(part.replace('\t', "    "), style)));
                }
            }
        }
    }
    while lines.pop_if(|line| line.spans.iter().all(|span| span.content.trim().is_empty())).is_some() {}
    lines
}

fn restyle(mut style: Style, params: Vec<Vec<u16>>) -> Style {
    const MODIFIERS: [(u16, Modifier); 6] = [
        (1, Modifier::BOLD),
        (2, Modifier::DIM),
        (3, Modifier::ITALIC),
        (4, Modifier::UNDERLINED),
        (7, Modifier::REVERSED),
        (9, Modifier::CROSSED_OUT),
    ];
    let modifier =
        |code| MODIFIERS.iter().find(|(known, _)| *known == code).map_or(Modifier::empty(), |(_, modifier)| *modifier);
    let mut params = params.into_iter();
    while let Some(param) = params.next() {
        let (code, own) = param.split_first().map_or((0, &[][..]), |(code, own)| (*code, own));
        // An extended colour follows as sub-parameters, or as further parameters.
        let mut extended = || match own {
            [] => colour(&mut params.by_ref().flatten()),
            [2, _space, red, green, blue] => colour(&mut [2, *red, *green, *blue].into_iter()),
            _ => colour(&mut own.iter().copied()),
        };
        let indexed = |base: u16| Some(Color::Indexed((code - base) as u8));
        match code {
            0 => style = Style::new(),
            1..=9 => style = style.add_modifier(modifier(code)),
            22 => style = style.remove_modifier(Modifier::BOLD | Modifier::DIM),
            23..=29 => style = style.remove_modifier(modifier(code - 20)),
            30..=37 => style.fg = indexed(30),
            40..=47 => style.bg = indexed(40),
            90..=97 => style.fg = indexed(82),
            100..=107 => style.bg = indexed(92),
            38 => style.fg = extended(),
            48 => style.bg = extended(),
            58 => _ = extended(),
            39 => style.fg = None,
            49 => style.bg = None,
            _ => {}
        }
    }
    style
}

fn colour(numbers: &mut impl Iterator<Item = u16>) -> Option<Color> {
    let mut next = || u8::try_from(numbers.next()?).ok();
    match next()? {
        5 => Some(Color::Indexed(next()?)),
        2 => Some(Color::Rgb(next()?, next()?, next()?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_carry_over_lines_until_reset() {
        let lines = lines("\x1b[1;38;5;4;48:2::1:2:3ma\nb\x1b[0mc\n\n");
        let loud = Style::new().bold().fg(Color::Indexed(4)).bg(Color::Rgb(1, 2, 3));
        assert_eq!(lines.len(), 2);
        assert_eq!(lines[1].spans, [Span::styled("b", loud), Span::raw("c")]);
    }
}
