//! A digest that names what a screen shows, so that a key meant for one screen is not pressed at another.

use std::{fmt::Write, sync::LazyLock};

use regex::Regex;
use unicode_width::UnicodeWidthChar;

use super::screen::{Line, lines};
use crate::model::text::digest;

/// A time of day such as `07:06`, or a duration such as `1m 12s`.
const TIME: &str = r"([0-9]{1,2}(:[0-9]{2}){1,2}|([0-9]+[hm] )*[0-9]+(\.[0-9])?(ms|s))(?-u:\b)";
/// A time counts as a clock only where it stands apart, because in `sleep 5s` or `-p 22:22` it is part of a command.
#[expect(clippy::expect_used, reason = "the pattern is fixed, and the tests use it")]
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(^|[(\[]|[·•,] |  | in | for ){TIME}|{TIME} ago")).expect("the pattern is valid")
});
/// These turn or blink at the left edge. Further right they can mark the chosen row.
const EDGE_SPINNERS: [char; 14] = ['·', '✢', '✳', '✶', '✻', '✽', '*', '●', '⏺', '•', '◦', '◐', '◑', '◒'];

/// Colours count, because some agents mark their pointer with nothing else. A clock or a spinner does not.
pub fn screen_digest(pane_id: &str, ansi_screen: &str) -> String {
    let described: Vec<String> = lines(ansi_screen).iter().map(describe).collect();
    let whole = digest(format!("{pane_id}\n{}", described.join("\n").trim_end()).as_bytes());
    whole[..16].to_owned()
}

fn describe(line: &Line) -> String {
    let clocks: Vec<_> = CLOCK.find_iter(&line.shown).map(|clock| clock.range()).collect();
    let mut described = String::new();
    let mut column = 0;
    let mut last_style = None;
    for (offset, c) in line.shown.char_indices() {
        let is_spinner = ('⠀'..='⣿').contains(&c) || (column == 0 && EDGE_SPINNERS.contains(&c));
        let is_clock = clocks.iter().any(|clock| clock.contains(&offset));
        if !is_spinner && !is_clock && !c.is_whitespace() {
            let style = line.style_at(column);
            // A clock moves the words after it as it grows, and the colour of their letters is often animated.
            let style = if clocks.is_empty() { style } else { style.highlight_only() };
            // Every read of a screen has a digest, so a style is written out only where it changes.
            if last_style.replace(style) != Some(style) {
                let _ = write!(described, "\x1b{style:?}");
            }
            described.push(c);
            if clocks.is_empty() {
                let _ = write!(described, "{column} ");
            }
        }
        column += c.width().unwrap_or(0);
    }
    described
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_same(one: &str, other: &str) -> bool {
        screen_digest("w1:p1", one) == screen_digest("w1:p1", other)
    }

    #[test]
    fn a_clock_or_a_spinner_does_not_change_it() {
        assert!(is_same("✻ \x1b[31mWorking\x1b[0m (59s)\nAllow?", "✶ \x1b[33mWorking\x1b[0m (1m 0s)\nAllow?"));
        assert!(is_same("  ⠋ Waiting · 07:06\n● Bash(ls)\n", "  ⠙ Waiting · 07:07\n  Bash(ls)\n\n"));
    }

    #[test]
    fn words_numbers_pointers_and_panes_do() {
        assert!(!is_same("kill 12", "kill 13"));
        assert!(!is_same("sleep 5s", "sleep 9s"));
        assert!(!is_same("run -p 22:22", "run -p 23:23"));
        assert!(!is_same("\x1b[7mOne 3s ago\x1b[0m\nTwo 9s ago", "One 3s ago\n\x1b[7mTwo 9s ago"));
        assert!(!is_same("rm -r a/ b", "rm -r a /b"));
        assert!(!is_same("│ ● Yes\n│   No", "│   Yes\n│ ● No"));
        for style in ["7", "44", "36", "38;5;12", "1"] {
            assert!(!is_same(&format!("\x1b[{style}mYes\x1b[0m No"), &format!("Yes \x1b[{style}mNo")), "{style}");
        }
        assert_ne!(screen_digest("w1:p1", "Allow?"), screen_digest("w2:p1", "Allow?"));
    }
}
