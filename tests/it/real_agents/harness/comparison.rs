//! Compares a request with the agent's own dialog, so that a fact that we drop fails a test.

use super::{Agent, agent::Screen};
use crate::support::*;

impl Agent<'_> {
    /// Waits for the first request of this pane's row that includes `expected`.
    #[track_caller]
    pub fn request(&self, expected: Value) -> Value {
        let find =
            |row: &Value| row["requests"].as_array().unwrap().iter().find(|one| includes(one, &expected)).cloned();
        find(&until(|| self.row(json!({})), |row| find(row).is_some())).unwrap()
    }

    /// Asserts that `requests` prints every word of the open dialog, which runs from the last line that has `start`
    /// to the foot of the screen.
    ///
    /// `fixed_phrases` are the dialog's buttons and key hints. Only their words are excused.
    #[track_caller]
    pub fn assert_shows_dialog(&self, start: &str, fixed_phrases: &[&str]) {
        self.shows(start);
        // An agent may draw a dialog in several steps. Only the words are compared, because a spinner never stops.
        let previous = std::cell::RefCell::new(Vec::new());
        self.screen_until(|screen| previous.replace(words(screen)) == words(screen));
        let screen = self.screen();
        let printed = self.fixture.text(&["requests", &self.id()]);
        // The first line has the conversation's title, which is the prompt that asked for this very call.
        let (_, shown) = printed.split_once('\n').unwrap();
        let missing = missing_words(&screen, start, shown, fixed_phrases);
        assert!(missing.is_empty(), "we drop {missing:?}\nours:\n{shown}\nthe agent's:{:?}", Screen(screen.clone()));
    }
}

fn missing_words(screen: &str, start: &str, shown: &str, fixed_phrases: &[&str]) -> Vec<String> {
    let dialog = &screen[screen.rfind(start).unwrap()..];
    let known = words(&format!("{} {}", without_row_numbers(shown), fixed_phrases.join(" ")));
    words(&without_row_numbers(dialog)).into_iter().filter(|word| !known.contains(word)).collect()
}

/// Both sides number their options and the lines of a diff, each in its own way.
fn without_row_numbers(text: &str) -> String {
    let row_number = regex::Regex::new(r"(?m)^[^\w\n]*[0-9]{1,2}\b( +[0-9]{1,2}\b)?").unwrap();
    row_number.replace_all(text, "").into_owned()
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

#[test]
fn a_dropped_number_is_found_unless_it_numbers_a_row() {
    let screen = "Port\n❯ 1. Keep 30 days\n 12 +added";
    assert_eq!(missing_words(screen, "Port", "Port: Keep days, added", &[]), ["30"]);
}

#[test]
fn a_dropped_description_is_found() {
    let screen = "An older answer\nWhich migration?\n❯ 1. Fast\n     Drops the table\nEnter to select";
    let missing = |shown| missing_words(screen, "Which", shown, &["Enter to select"]);
    assert_eq!(missing("Which migration? Fast"), ["drops", "the", "table"]);
    assert_eq!(missing("Which migration? Fast: Drops the table"), [""; 0]);
}
