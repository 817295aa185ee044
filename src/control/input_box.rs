//! What an agent's screen says about typing into it.

use crate::{
    agents::{
        self,
        screen::{InputBox, Line, MARKERS, SHELL_MARKER, lines},
    },
    model::text::without_spaces,
};

/// In lower case, how the label begins that agents show in place of a long paste.
const PASTE_LABELS: &[&str] = &["[paste", "[savedpastedcontent"];
/// A menu's key hint may wrap and have a border below it. An idle input box is taller, so no message is ever read.
const MENU_FOOT_LINES: usize = 3;

/// What is typed in an input box. It has no white space, because the box wraps lines.
#[derive(Debug, PartialEq)]
pub struct Typed(String);

impl Typed {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the box holds `text` and nothing else. A tall text shows only its end, and a long one only a label.
    pub fn is(&self, text: &str) -> bool {
        let whole = without_spaces(text);
        let shown = if whole.starts_with(SHELL_MARKER) { self.0.strip_prefix(SHELL_MARKER) } else { Some(&*self.0) };
        let is_label = is_tall(text) && shown.is_some_and(is_paste_label);
        // After a command the box may suggest its arguments, as in `/compact [focus instructions]`.
        let is_hinted =
            whole.starts_with('/') && self.0.strip_prefix(&whole).is_some_and(|rest| rest.starts_with(['[', '<']));
        self.0 == whole || is_hinted || is_label || (is_tall(text) && !self.is_empty() && whole.ends_with(&self.0))
    }

    /// What follows the labels of `count` pasted images, such as `[Image #3]`. `None` if it begins with fewer.
    pub fn after_images(&self, count: usize) -> Option<Self> {
        let mut rest = self.0.as_str();
        for _ in 0..count {
            rest = rest.strip_prefix("[Image#")?.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix(']')?;
        }
        Some(Self(rest.to_owned()))
    }

    pub fn ends_with(&self, text: &str) -> bool {
        self.0.ends_with(text)
    }

    /// Whether the box holds `text`, perhaps with a completion of it.
    pub fn starts_with(&self, text: &str) -> bool {
        self.0.starts_with(&without_spaces(text))
    }
}

/// Whether an agent may show only a part of the text in its input box.
pub fn is_tall(text: &str) -> bool {
    text.lines().count() > 2 || text.len() > 150
}

/// `shown` has no white space.
pub fn is_paste_label(shown: &str) -> bool {
    PASTE_LABELS.iter().any(|label| shown.to_lowercase().starts_with(label)) && shown.find(']') == Some(shown.len() - 1)
}

pub fn is_known(provider: &str) -> bool {
    agents::find(provider).screen.is_some()
}

/// Whether `!` begins a shell command only when it is pressed as a key, and not when it is pasted.
pub fn needs_shell_key(provider: &str) -> bool {
    agents::find(provider).screen.as_ref().is_some_and(|rules| rules.needs_shell_key)
}

pub fn takes_pasted_images(provider: &str) -> bool {
    agents::find(provider).screen.as_ref().is_some_and(|rules| rules.takes_pasted_images)
}

/// The key that sets the draft aside. `None` if the agent has none, or if pressing it would lose an earlier draft.
pub fn stash_key(provider: &str, ansi_screen: &str) -> Option<&'static str> {
    let stash = agents::find(provider).screen.as_ref()?.stash.as_ref()?;
    let is_in_use = lines_above(provider, ansi_screen).last().is_some_and(|line| line.contains(stash.marker));
    (!is_in_use).then_some(stash.key)
}

/// `None` if no input box is in sight.
pub fn read(provider: &str, ansi_screen: &str) -> Option<Typed> {
    Some(Typed(find(provider, &lines(ansi_screen))?.typed))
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
    (agents::find(provider).screen.as_ref()?.find_input_box)(lines)
}

/// Whether a menu takes the keys, although the foot of the screen does not say so.
pub fn shows_overlay(provider: &str, ansi_screen: &str) -> bool {
    agents::find(provider).screen.as_ref().is_some_and(|rules| (rules.shows_overlay)(&lines(ansi_screen)))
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
