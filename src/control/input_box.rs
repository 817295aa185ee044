//! What an agent's screen says about typing into it.

use unicode_width::UnicodeWidthChar;

use crate::model::text::{Piece, screen_pieces};

/// The agents that draw their input box between two rules, with one of `MARKERS` at its start.
const AGENTS_WITH_RULED_BOX: &[&str] = &["copilot", "claude", "codex"];
const MARKERS: [char; 2] = ['❯', '›'];
/// Takes the marker's place while the box holds a shell command.
const SHELL_MARKER: char = '!';
/// In lower case, how the label begins that agents show in place of a long paste.
const PASTE_LABELS: &[&str] = &["[paste", "[savedpastedcontent"];
/// What OpenCode's empty box shows before a quoted example, without white space. It is grey, and not dimmed.
const OPENCODE_PLACEHOLDERS: &[&str] = &["Askanything…\"", "Askanything...\"", "Runacommand…\"", "Runacommand...\""];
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
        let shown = if whole.starts_with(SHELL_MARKER) { self.0.strip_prefix(SHELL_MARKER) } else { Some(&*self.0) };
        let is_label = is_tall(text) && shown.is_some_and(is_paste_label);
        // After a command the box may suggest its arguments, as in `/compact [focus instructions]`.
        let is_hinted =
            whole.starts_with('/') && self.0.strip_prefix(&whole).is_some_and(|rest| rest.starts_with(['[', '<']));
        self.0 == whole || is_hinted || is_label || (is_tall(text) && !self.is_empty() && whole.ends_with(&self.0))
    }

    /// Whether the box holds `text`, perhaps with a completion of it.
    pub fn starts_with(&self, text: &str) -> bool {
        self.0.starts_with(&squeeze(text))
    }
}

/// Whether an agent may show less than all of it.
pub fn is_tall(text: &str) -> bool {
    text.lines().count() > 2 || text.len() > 150
}

/// `shown` has no white space.
pub fn is_paste_label(shown: &str) -> bool {
    PASTE_LABELS.iter().any(|label| shown.to_lowercase().starts_with(label)) && shown.find(']') == Some(shown.len() - 1)
}

fn squeeze(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace()).collect()
}

pub fn is_known(provider: &str) -> bool {
    AGENTS_WITH_RULED_BOX.contains(&provider) || provider == "opencode"
}

/// Whether `!` begins a shell command only when it is pressed as a key, and not when it is pasted.
pub fn needs_shell_key(provider: &str) -> bool {
    provider == "opencode"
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

struct InputBox {
    /// The number of the line on which its frame begins.
    top: usize,
    /// The number of the line on which its frame ends.
    bottom: usize,
    typed: Typed,
}

/// `None` if no input box is in sight.
pub fn read(provider: &str, ansi_screen: &str) -> Option<Typed> {
    Some(find(provider, &lines(ansi_screen))?.typed)
}

/// The lines above the input box, or none if it is not in sight.
pub fn lines_above(provider: &str, ansi_screen: &str) -> Vec<String> {
    let lines = lines(ansi_screen);
    let top = find(provider, &lines).map_or(0, |found| found.top);
    lines.into_iter().take(top).map(|line| line.shown).collect()
}

/// The lines below the input box, or none if it is not in sight.
pub fn lines_below(provider: &str, ansi_screen: &str) -> Vec<String> {
    let lines = lines(ansi_screen);
    let bottom = find(provider, &lines).map_or(lines.len(), |found| found.bottom);
    lines.into_iter().skip(bottom + 1).map(|line| line.shown).collect()
}

fn find(provider: &str, lines: &[Line]) -> Option<InputBox> {
    match provider {
        "opencode" => find_opencode_box(lines),
        _ if AGENTS_WITH_RULED_BOX.contains(&provider) => find_ruled_box(lines),
        _ => None,
    }
}

fn find_ruled_box(lines: &[Line]) -> Option<InputBox> {
    let bottom = lines.iter().rposition(is_rule)?;
    let top = lines[..bottom].iter().rposition(is_rule)?;
    let inside = &lines[top + 1..bottom];
    let marker = inside.first()?.shown.chars().next()?;
    if !MARKERS.contains(&marker) && marker != SHELL_MARKER {
        return None;
    }
    let typed: String = inside.iter().map(|line| squeeze(&line.typed)).collect();
    Some(InputBox { top, bottom, typed: Typed(typed.strip_prefix(MARKERS).unwrap_or(&typed).to_owned()) })
}

/// It has a bar at its left and an edge below, and a sidebar may stand beside it. Its last line names the mode.
fn find_opencode_box(lines: &[Line]) -> Option<InputBox> {
    if lines.iter().any(is_opencode_menu_title) {
        return None;
    }
    let bottom = lines.iter().rposition(|line| line.shown.contains("╹▀"))?;
    let (margin, edge) = lines[bottom].shown.split_once('╹')?;
    let left = margin.chars().filter_map(UnicodeWidthChar::width).sum();
    let right = left + edge.chars().take_while(|c| *c == '▀').count();
    // The rows of a list of completions have the bar too, but only one space after it.
    let inside = |line: &Line| columns(&line.shown, left, right).strip_prefix("┃  ").map(squeeze);
    let upwards: Vec<String> = lines[..bottom].iter().rev().map_while(inside).collect();
    let (mode, text_lines) = upwards.split_first()?;
    let mut typed: String = text_lines.iter().rev().map(String::as_str).collect();
    if OPENCODE_PLACEHOLDERS.iter().any(|start| typed.starts_with(start)) && typed.ends_with('"') {
        typed.clear();
    }
    if mode == "Shell" {
        typed.insert(0, SHELL_MARKER);
    }
    Some(InputBox { top: bottom - upwards.len(), bottom, typed: Typed(typed) })
}

/// The part of a line from one column to another, filled up with spaces.
fn columns(line: &str, first: usize, last: usize) -> String {
    let mut column = 0;
    let mut part = String::new();
    for c in line.chars().chain(std::iter::repeat(' ')) {
        if column > last {
            break;
        }
        part.extend((column >= first).then_some(c));
        column += c.width().unwrap_or(0);
    }
    part
}

/// OpenCode draws a menu over the screen, leaving its box in sight, with `esc` far to the right of the title.
fn is_opencode_menu_title(line: &Line) -> bool {
    let Some((title, rest)) = line.shown.split_once("          esc") else { return false };
    title.contains(char::is_alphabetic) && rest.chars().take(2).all(char::is_whitespace)
}

/// Whether a menu takes the keys, although the foot of the screen does not say so.
pub fn shows_overlay(provider: &str, ansi_screen: &str) -> bool {
    provider == "opencode" && lines(ansi_screen).iter().any(is_opencode_menu_title)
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
        for agent in ["copilot", "claude", "codex", "opencode"] {
            let typed = |state| read(agent, &screen(agent, state)).unwrap_or_else(|| panic!("{agent} {state}"));
            assert!(typed("empty").is_empty() && typed("working").is_empty(), "{agent}");
            assert!(typed("draft").is("my draft\n\nsecond line"), "{agent}");
            assert!(!typed("draft").is("second line") && !typed("empty").is(&tall.join("\n")), "{agent}");
            assert!(typed("paste").is(&tall.join("\n")) && !typed("paste").is("short"), "{agent}");
            assert!(!shows_menu(&screen(agent, "empty")), "{agent}");
        }
    }

    #[test]
    fn opencodes_box_is_told_from_what_is_drawn_in_and_around_it() {
        let typed = |state| read("opencode", &screen("opencode", state));
        assert!(typed("home").unwrap().is_empty());
        assert!(typed("shell").unwrap().is("!"));
        assert!(typed("completions").unwrap().is("/comp"));
        assert_eq!((typed("approval"), typed("menu")), (None, None));
        assert!(shows_menu(&screen("opencode", "approval")));
        assert!(shows_overlay("opencode", &screen("opencode", "menu")));
        assert!(!shows_overlay("opencode", &screen("opencode", "shell")));
        let with_sidebar = " ┃         Context\n ┃  日本   12%\n ┃\n ┃  Build\n ╹▀▀▀▀▀▀▀  ~/demo";
        assert!(read("opencode", with_sidebar).unwrap().is("日本"));
    }

    #[test]
    fn a_dialog_is_a_menu_and_no_box() {
        let dialog = "  Hooks need review\n› 1. Review hooks\n  2. Trust all\n\n  enter confirm · esc skip\n";
        assert!(shows_menu(dialog));
        assert_eq!(read("codex", dialog), None);
    }
}
