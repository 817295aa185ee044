//! A digest that names what a screen shows, so that a key meant for one screen is not pressed at another.

use std::{fmt::Write, sync::LazyLock};

use regex::Regex;
use unicode_width::UnicodeWidthChar;

use super::screen::{Line, lines};
use crate::model::text::digest;

/// A time of day such as `07:06`, or a duration such as `1m 12s`.
#[expect(clippy::expect_used, reason = "the pattern is fixed, and the tests use it")]
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u:\b)([0-9]{1,2}(:[0-9]{2}){1,2}|([0-9]+[hm] )*[0-9]+(\.[0-9])?(ms|s))(?-u:\b)";
    Regex::new(pattern).expect("the pattern is valid")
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
    // The colours of a line with a clock are often animated too.
    let has_clock = CLOCK.is_match(&line.shown);
    let mut described = String::new();
    let mut column = 0;
    for c in CLOCK.replace_all(&line.shown, "").chars() {
        let is_spinner = ('⠀'..='⣿').contains(&c) || (column == 0 && EDGE_SPINNERS.contains(&c));
        if !is_spinner && !c.is_whitespace() {
            described.push(c);
            if !has_clock {
                let _ = write!(described, "{column}{:?}", line.style_at(column));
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
        assert!(is_same("  ⠋ Waiting 07:06\n● Bash(ls)\n", "  ⠙ Waiting 07:07\n  Bash(ls)\n\n"));
    }

    #[test]
    fn words_numbers_pointers_and_panes_do() {
        assert!(!is_same("kill 12", "kill 13"));
        assert!(!is_same("rm -r a/ b", "rm -r a /b"));
        assert!(!is_same("│ ● Yes\n│   No", "│   Yes\n│ ● No"));
        for style in ["7", "44", "36", "38;5;12", "1"] {
            assert!(!is_same(&format!("\x1b[{style}mYes\x1b[0m No"), &format!("Yes \x1b[{style}mNo")), "{style}");
        }
        assert_ne!(screen_digest("w1:p1", "Allow?"), screen_digest("w2:p1", "Allow?"));
    }
}
