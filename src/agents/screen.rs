//! Finding an agent's input box, or the dialog in its place, on its screen.

use unicode_width::UnicodeWidthChar;

use crate::{
    dialog_parser::{self, Dialog},
    model::text::{ScreenPiece, screen_pieces, without_spaces},
    observation::CommandNote,
};

/// Agents begin their input box, and mark the chosen row of a menu, with one of these.
pub const MARKERS: [char; 2] = dialog_parser::POINTERS;
/// This takes the marker's place while the box holds a shell command.
pub const SHELL_MARKER: char = '!';

pub struct ScreenRules {
    pub find_input_box: fn(&[Line]) -> Option<InputBox>,
    /// Whether a menu takes the keys, although the foot of the screen does not say so.
    pub shows_overlay: fn(&[Line]) -> bool,
    /// Whether the agent would still lose a prompt, although herdr already calls it idle.
    pub is_starting: fn(&[Line]) -> bool,
    /// `!` begins a shell command only when it is pressed as a key, and not when it is pasted.
    pub needs_shell_key: bool,
    /// Reads a screen that has no input box.
    pub find_dialog: fn(&[Line]) -> Option<Dialog>,
    /// The agent has dialogs of which neither herdr, its files nor its bridge know.
    pub has_unreported_dialogs: bool,
    pub stash: Option<Stash>,
    /// Its bridge cannot carry an image, but a path that is pasted alone into its input box becomes one.
    pub takes_pasted_images: bool,
    /// Reads what the dialog of an approval says about its command, where the agent reports that nowhere else.
    pub find_command_note: Option<NoteFinder>,
}

pub type NoteFinder = fn(&[Line]) -> Option<CommandNote>;

/// How an agent sets a draft aside, to put it back by itself once the next prompt has been submitted.
pub struct Stash {
    /// herdr's name for the key. With an empty input box, it brings the draft back.
    pub key: &'static str,
    /// The line above the input box has this while a draft is set aside. A second draft would replace that one.
    pub marker: &'static str,
}

impl ScreenRules {
    /// For an agent that draws its input box between two horizontal rules, with one of `MARKERS` at its start.
    pub const RULED_BOX: Self = Self {
        find_input_box: find_ruled_box,
        shows_overlay: |_| false,
        is_starting: |_| false,
        needs_shell_key: false,
        find_dialog: |lines| dialog_parser::read_pointed_list(&shown_text(lines)),
        has_unreported_dialogs: false,
        stash: None,
        takes_pasted_images: false,
        find_command_note: None,
    };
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
    /// One for each column.
    styles: Vec<Style>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Style {
    /// The codes that chose the colour. `None` is the terminal's own background.
    pub background: Option<[u16; 4]>,
    foreground: Option<[u16; 4]>,
    is_inverse: bool,
    pub is_bold: bool,
    is_dim: bool,
}

impl Line {
    pub fn style_at(&self, column: usize) -> Style {
        self.styles.get(column).copied().unwrap_or_default()
    }

    /// The column in which `text` first begins.
    pub fn column_of(&self, text: &str) -> Option<usize> {
        Some(self.shown.split_once(text)?.0.chars().filter_map(UnicodeWidthChar::width).sum())
    }

    /// The part of the line from one column to another, filled up with spaces.
    pub fn columns(&self, first: usize, last: usize) -> String {
        let mut column = 0;
        let mut part = String::new();
        for c in self.shown.chars().chain(std::iter::repeat(' ')) {
            if column > last {
                break;
            }
            if column >= first {
                part.push(c);
            }
            column += c.width().unwrap_or(0);
        }
        part
    }
}

impl Style {
    /// Keeps only what marks a chosen row: the background, and inverse colours.
    pub fn highlight_only(self) -> Self {
        Self { background: self.background, is_inverse: self.is_inverse, ..Self::default() }
    }

    fn apply(&mut self, codes: &[Vec<u16>]) {
        // herdr uses colons only for the shape of an underline, whose number must not be read as a code.
        let mut codes = codes.iter().filter(|parts| parts.len() == 1).map(|parts| parts[0]);
        while let Some(code) = codes.next() {
            match code {
                0 => *self = Self::default(),
                1 => self.is_bold = true,
                2 => self.is_dim = true,
                7 | 27 => self.is_inverse = code == 7,
                22 => *self = Self { is_bold: false, is_dim: false, ..*self },
                38 | 48 | 58 => {
                    let count = if codes.next() == Some(2) { 3 } else { 1 };
                    let mut colour = [code, 0, 0, 0];
                    for part in &mut colour[1..=count] {
                        *part = codes.next().unwrap_or_default();
                    }
                    match code {
                        38 => self.foreground = Some(colour),
                        48 => self.background = Some(colour),
                        _ => {}
                    }
                }
                30..=37 | 90..=97 => self.foreground = Some([code, 0, 0, 0]),
                39 => self.foreground = None,
                40..=47 | 100..=107 => self.background = Some([code, 0, 0, 0]),
                49 => self.background = None,
                _ => {}
            }
        }
    }
}

pub fn lines(ansi_screen: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut line = Line::default();
    let mut style = Style::default();
    for piece in screen_pieces(ansi_screen) {
        match piece {
            ScreenPiece::Style(codes) => style.apply(&codes),
            ScreenPiece::Text(text) => {
                for c in text.chars() {
                    if c == '\n' {
                        lines.push(std::mem::take(&mut line));
                        continue;
                    }
                    line.shown.push(c);
                    line.styles.extend(std::iter::repeat_n(style, c.width().unwrap_or(0)));
                    if !style.is_dim {
                        line.typed.push(c);
                    }
                }
            }
        }
    }
    lines.push(line);
    lines
}

/// Returns `None` while the agent's input box is in sight, whatever the conversation above it looks like.
pub fn read_dialog(rules: Option<&ScreenRules>, ansi_screen: &str) -> Option<Dialog> {
    let lines = lines(ansi_screen);
    match rules {
        Some(rules) if (rules.find_input_box)(&lines).is_some() => None,
        Some(rules) => (rules.find_dialog)(&lines),
        None => dialog_parser::read_raw(&shown_text(&lines)),
    }
}

fn shown_text(lines: &[Line]) -> Vec<&str> {
    lines.iter().map(|line| line.shown.trim_end()).collect()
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
