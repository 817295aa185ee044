//! Detects pasted text on the screen of an agent whose input box we cannot recognize.

use std::ops::Range;

use super::input_box::{is_paste_label, is_tall, shows_choice, shows_menu};
use crate::model::text::clean_screen;

/// What agents draw in front of their input. `!` and `$` are left out, since they stand for a shell.
const PROMPT_MARKS: [char; 9] = ['>', '❯', '›', '»', '→', '➜', '▶', '▸', '*'];

/// Whether `text` has newly appeared with only a prompt mark or a frame beside it, and no dialog has opened.
pub fn has_appeared(screen_before: &str, screen_now: &str, text: &str) -> bool {
    let before = ScreenMatches::find(screen_before, text);
    let now = ScreenMatches::find(screen_now, text);
    let has_new_dialog =
        [shows_choice, shows_menu].iter().any(|shows| shows(&now.other_lines) && !shows(&before.other_lines));
    now.count > before.count && !has_new_dialog
}

struct ScreenMatches {
    /// How many times the text appears with nothing beside it. The conversation above the input may hold it too.
    count: usize,
    /// Only these lines are searched for a dialog, since the text itself may read like one.
    other_lines: String,
}

impl ScreenMatches {
    fn find(ansi_screen: &str, text: &str) -> Self {
        let screen = clean_screen(ansi_screen, false);
        let lines: Vec<&str> = screen.lines().collect();
        let contents: Vec<String> = lines.iter().map(|line| strip_decoration(line)).collect();
        let wanted = strip_decoration(text);
        let match_at = |start: usize| {
            let is_label = is_tall(text) && is_paste_label(&contents[start]);
            let length = if is_label { 1 } else { count_matching_lines(&contents[start..], &wanted)? };
            is_first_line_of_input(&lines[..start], lines[start]).then_some(start..start + length)
        };
        let matches: Vec<Range<usize>> = (0..lines.len()).filter_map(match_at).collect();
        let others = lines.iter().enumerate().filter(|(index, _)| !matches.iter().any(|range| range.contains(index)));
        let other_lines: Vec<&str> = others.map(|(_, line)| *line).collect();
        Self { count: matches.len(), other_lines: other_lines.join("\n") }
    }
}

/// Box-drawing characters and block elements.
fn is_frame(c: char) -> bool {
    matches!(c, '\u{2500}'..='\u{259f}')
}

fn strip_decoration(line: &str) -> String {
    line.chars().filter(|c| !c.is_whitespace() && !is_frame(*c) && !PROMPT_MARKS.contains(c)).collect()
}

/// How many of the first lines hold exactly `wanted`.
fn count_matching_lines(contents: &[String], mut wanted: &str) -> Option<usize> {
    if contents.first()?.is_empty() {
        return None;
    }
    for (index, line) in contents.iter().enumerate() {
        wanted = wanted.strip_prefix(line.as_str())?;
        if wanted.is_empty() {
            return Some(index + 1);
        }
    }
    None
}

/// Whether no draft is above `line`. A draft that ends with a line break is above the pasted text, not beside it.
fn is_first_line_of_input(above: &[&str], line: &str) -> bool {
    if line.trim_start_matches(|c: char| c.is_whitespace() || is_frame(c)).starts_with(PROMPT_MARKS) {
        return true;
    }
    let has_side_frame = line.trim_start().starts_with(is_frame);
    for line in above.iter().rev() {
        if line.contains("───") || (has_side_frame && !line.trim_start().starts_with(is_frame)) {
            return true;
        }
        if !strip_decoration(line).is_empty() {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_counts_only_where_it_stands_alone() {
        for (now, is_alone) in [
            ("Hello\n> fix the build\n? help", true),
            ("╭────╮\n│ > fix the │\n│   build │\n╰────╯", true),
            ("Hello\n─────\nfix the build\n─────", true),
            ("Hello\n\n ┃\n ┃ fix the build\n ┃\n ┃ Build", true),
            ("> my draftfix the build", false),
            ("> fix the buildmy draft", false),
            ("> my draft\n\n  fix the build", false),
            ("─────\nmy draft\nfix the build\n─────", false),
            (" ┃ my draft\n ┃\n ┃ fix the build", false),
            ("! fix the build", false),
            ("> fix the", false),
            ("> [Pasted 12 lines]", false),
            ("> fix the build\nRun this?\n❯ 1. Yes\n  2. No", false),
            ("> fix the build\nenter to confirm", false),
        ] {
            assert_eq!(has_appeared("Hello\n> ", now, "fix the build"), is_alone, "{now}");
        }
    }

    #[test]
    fn an_earlier_prompt_with_the_same_text_does_not_count() {
        let before = "> go on\nDone.\n> my draft";
        assert!(!has_appeared(before, before, "go on"));
        assert!(has_appeared("> go on\nDone.\n> ", "> go on\nDone.\n> go on", "go on"));
    }

    #[test]
    fn a_long_text_may_show_as_a_label_and_any_text_may_read_like_a_dialog() {
        assert!(has_appeared("───\n\n───", "───\n[paste #1 +3 lines]\n───", "a\nb\nc"));
        assert!(!has_appeared("───\nmine\n───", "───\nmine[paste #1 +3 lines]\n───", "a\nb\nc"));
        assert!(has_appeared("❯ ", "❯ 1. Make esc cancel", "1. Make esc cancel"));
    }
}
