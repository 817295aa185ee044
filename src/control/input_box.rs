//! What an agent's screen says about typing into it.

use crate::model::{
    is_command,
    text::{Piece, screen_pieces},
};

/// The agents that draw their input box between two rules, with one of `MARKERS` at its start.
const AGENTS_WITH_KNOWN_BOX: &[&str] = &["copilot", "claude", "codex"];
const MARKERS: [char; 2] = ['❯', '›'];
/// Takes the marker's place while the box holds a shell command.
const SHELL_MARKER: char = '!';
/// What the agents show in place of a long paste.
const PASTE_LABELS: &[&str] = &["[Paste", "[Savedpastedcontent"];
/// A hint may wrap, and have a border below it. An idle prompt is taller, so this never reaches the conversation.
const MENU_FOOT_LINES: usize = 3;

/// What is typed in an input box, without white space, since the box wraps it.
#[derive(Debug, PartialEq)]
pub struct Typed(String);

impl Typed {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the box holds `text` and nothing else. A tall text shows only its end, and a long one only a label.
    pub fn is(&self, text: &str) -> bool {
        let whole = squeeze(text);
        let is_label = PASTE_LABELS.iter().any(|label| self.0.starts_with(label))
            && self.0.find(']') == Some(self.0.len() - 1)
            && is_tall(text);
        // After a command the box may suggest its arguments, as in `/compact [focus instructions]`.
        let is_hinted =
            is_command(text) && self.0.strip_prefix(&whole).is_some_and(|rest| rest.starts_with(['[', '<']));
        self.0 == whole || is_hinted || is_label || (is_tall(text) && !self.is_empty() && whole.ends_with(&self.0))
    }
}

/// Whether an agent may show less than all of it.
fn is_tall(text: &str) -> bool {
    text.lines().count() > 2 || text.len() > 200
}

fn squeeze(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace()).collect()
}

pub fn is_known(provider: &str) -> bool {
    AGENTS_WITH_KNOWN_BOX.contains(&provider)
}

/// One line of a screen: all of it, and the part that is not a dimmed suggestion.
#[derive(Default)]
struct Line {
    shown: String,
    typed: String,
}

fn lines(ansi_screen: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut line = Line::default();
    let mut is_dim = false;
    for piece in screen_pieces(ansi_screen) {
        match piece {
            Piece::Style(codes) => is_dim = is_dim_after(is_dim, &codes),
            Piece::Text(text) => {
                for c in text.chars() {
                    if c == '\n' {
                        lines.push(std::mem::take(&mut line));
                        continue;
                    }
                    line.shown.push(c);
                    line.typed.extend((!is_dim).then_some(c));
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

fn is_rule(line: &Line) -> bool {
    line.shown.starts_with("───")
}

/// `None` if no input box is in sight.
pub fn read(provider: &str, ansi_screen: &str) -> Option<Typed> {
    if !is_known(provider) {
        return None;
    }
    let lines = lines(ansi_screen);
    let bottom = lines.iter().rposition(is_rule)?;
    let top = lines[..bottom].iter().rposition(is_rule)?;
    let inside = &lines[top + 1..bottom];
    let marker = inside.first()?.shown.chars().next()?;
    if !MARKERS.contains(&marker) && marker != SHELL_MARKER {
        return None;
    }
    let typed: String = inside.iter().map(|line| squeeze(&line.typed)).collect();
    Some(Typed(typed.strip_prefix(MARKERS).unwrap_or(&typed).to_owned()))
}

/// Whether a line is the marked one of some numbered options, as in `❯ 1. Yes`.
pub fn shows_choice(ansi_screen: &str) -> bool {
    let is_choice = |line: &Line| {
        let marked = line.shown.trim_start_matches([' ', '│']).strip_prefix(MARKERS);
        marked
            .and_then(|rest| rest.trim_start().split_once(". "))
            .is_some_and(|(number, _)| number.parse::<u8>().is_ok())
    };
    lines(ansi_screen).iter().any(is_choice)
}

/// Whether the foot of a screen offers a way out or a choice, as the agents' menus do and their idle prompts do not.
pub fn shows_menu(ansi_screen: &str) -> bool {
    let lines = lines(ansi_screen);
    let filled: Vec<&str> = lines.iter().map(|line| line.shown.trim()).filter(|line| !line.is_empty()).collect();
    let foot = filled[filled.len().saturating_sub(MENU_FOOT_LINES)..].join(" ").to_lowercase();
    let words: Vec<&str> =
        foot.split(|c: char| !c.is_alphanumeric()).filter(|word| !matches!(*word, "" | "to")).collect();
    words.windows(2).any(|pair| {
        matches!(
            pair,
            ["esc", "cancel" | "close" | "exit" | "back" | "skip" | "quit"]
                | ["enter", "confirm" | "select" | "continue"]
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn screen(agent: &str, state: &str) -> String {
        std::fs::read_to_string(format!("{}/fixtures/screens/{agent}-{state}.ansi", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
    }

    #[test]
    fn each_real_box_is_read_for_what_is_typed_in_it() {
        let tall: Vec<_> = (0..120).map(|number| format!("line {number}")).collect();
        for agent in AGENTS_WITH_KNOWN_BOX {
            let typed = |state| read(agent, &screen(agent, state)).unwrap_or_else(|| panic!("{agent} {state}"));
            assert!(typed("empty").is_empty() && typed("working").is_empty(), "{agent}");
            assert!(typed("draft").is("my draft\n\nsecond line"), "{agent}");
            assert!(!typed("draft").is("second line") && !typed("empty").is(&tall.join("\n")), "{agent}");
            assert!(typed("paste").is(&tall.join("\n")) && !typed("paste").is("short"), "{agent}");
            assert!(!shows_menu(&screen(agent, "empty")), "{agent}");
        }
    }

    #[test]
    fn a_dialog_is_a_menu_and_no_box() {
        let dialog = "  Hooks need review\n› 1. Review hooks\n  2. Trust all\n\n  enter confirm · esc skip\n";
        assert!(shows_menu(dialog));
        assert_eq!(read("codex", dialog), None);
    }
}
