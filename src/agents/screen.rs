//! Finding an agent's input box on its screen.

use crate::model::text::{ScreenPiece, screen_pieces};

/// Agents begin their input box, and mark the chosen row of a menu, with one of these.
pub const MARKERS: [char; 2] = ['❯', '›'];
/// This takes the marker's place while the box holds a shell command.
pub const SHELL_MARKER: char = '!';

pub struct ScreenRules {
    pub find_input_box: fn(&[Line]) -> Option<InputBox>,
    /// Whether a menu takes the keys, although the foot of the screen does not say so.
    pub shows_overlay: fn(&[Line]) -> bool,
    /// `!` begins a shell command only when it is pressed as a key, and not when it is pasted.
    pub needs_shell_key: bool,
}

impl ScreenRules {
    /// For an agent that draws its input box between two horizontal rules, with one of `MARKERS` at its start.
    pub const RULED_BOX: Self =
        Self { find_input_box: find_ruled_box, shows_overlay: |_| false, needs_shell_key: false };
}

pub struct InputBox {
    /// The number of the line on which its frame begins.
    pub top: usize,
    /// The number of the line on which its frame ends.
    pub bottom: usize,
    /// What is typed in it, without white space.
    pub typed: String,
}

/// One line of a screen: all of it, and the part that is not a dimmed suggestion.
#[derive(Default)]
pub struct Line {
    pub shown: String,
    typed: String,
}

pub fn lines(ansi_screen: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut line = Line::default();
    let mut is_dim = false;
    for piece in screen_pieces(ansi_screen) {
        match piece {
            ScreenPiece::Style(codes) => is_dim = is_dim_after(is_dim, &codes),
            ScreenPiece::Text(text) => {
                for c in text.chars() {
                    if c == '\n' {
                        lines.push(std::mem::take(&mut line));
                        continue;
                    }
                    line.shown.push(c);
                    if !is_dim {
                        line.typed.push(c);
                    }
                }
            }
        }
    }
    lines.push(line);
    lines
}

/// herdr writes each attribute in a sequence of its own, so only the first code counts.
fn is_dim_after(was_dim: bool, codes: &[Vec<u16>]) -> bool {
    match codes.first().and_then(|code| code.first()) {
        None | Some(0 | 22) => false,
        Some(2) => true,
        Some(_) => was_dim,
    }
}

pub fn without_spaces(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace()).collect()
}

fn is_rule(line: &Line) -> bool {
    line.shown.starts_with("───")
}

fn find_ruled_box(lines: &[Line]) -> Option<InputBox> {
    let bottom = lines.iter().rposition(is_rule)?;
    let top = lines[..bottom].iter().rposition(is_rule)?;
    let inside = &lines[top + 1..bottom];
    let marker = inside.first()?.shown.chars().next()?;
    if !MARKERS.contains(&marker) && marker != SHELL_MARKER {
        return None;
    }
    let typed: String = inside.iter().map(|line| without_spaces(&line.typed)).collect();
    Some(InputBox { top, bottom, typed: typed.strip_prefix(MARKERS).unwrap_or(&typed).to_owned() })
}
