//! Which rows of a dialog may be chosen from afar, and with which key. It goes by the dialog's words alone.

use super::dialog::{Dialog, DialogRow};

const SKIPS_APPROVALS: &str = "turns approvals off";
const MAY_BE_IN_USE: &str = "may open a conversation that is in use";
const SAVES_SETTING: &str = "saves a rule or a setting";
const IS_AMBIGUOUS: &str = "has the same words as another row";

/// A row is not offered if its label has one of these, for the reason beside them.
const WITHHELD_LABELS: [(&[&str], &str); 3] = [
    (&["resume anyway"], MAY_BE_IN_USE),
    (&["ask again", "ask me again", "always", "remember", "as default", "as my default"], SAVES_SETTING),
    (APPROVALS_OFF, SKIPS_APPROVALS),
];
const APPROVALS_OFF: &[&str] = &[
    "auto mode",
    "auto-accept",
    "auto-approve",
    "accept edits",
    "allow all",
    "all permissions",
    "approve for me",
    "autopilot",
    "bypass",
    "full access",
    "yolo",
];
/// Under a title that has one of these, only a row that declines is offered.
const WITHHELD_TITLES: [(&[&str], &str); 3] = [
    (&["auto mode", "bypass", "enable autopilot", "full access"], SKIPS_APPROVALS),
    (&["resume a previous", "resume session"], MAY_BE_IN_USE),
    (&["theme", "color mode", "settings", "update model permissions", "permission mode"], SAVES_SETTING),
];
const DECLINING_WORDS: [&str; 5] = ["no", "cancel", "go back", "back", "continue without"];

/// A question of trust has one of these in its title. The agent cannot go on unless it is answered.
const TRUST_TITLES: [&str; 5] =
    ["trust", "folder access", "hooks need review", "elevated permissions", "new mcp server"];
/// A row of such a question is saved if its label has one of these.
const SAVED_TRUST_LABELS: [&str; 4] = ["trust", "remember", "always", "use this"];

/// With one of these among the key hints, Enter saves the row as a default.
const SAVING_HINTS: [&str; 4] = ["enter to save", "enter save", "enter default", "enter to set as default"];
/// With one of these, `s` chooses the row and saves nothing.
const SESSION_HINTS: [&str; 2] = ["s to use this session", "· s session"];

/// How a row is chosen once the pointer is on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowChoice {
    /// herdr's name for the key.
    pub key: &'static str,
    /// What a person should know about the choice, and the row does not say.
    pub note: Option<&'static str>,
}

impl Dialog {
    /// The error says why the row is not offered, in words that follow "it".
    pub fn choice_of(&self, row: &DialogRow) -> Result<RowChoice, &'static str> {
        let with_enter = |note| Ok(RowChoice { key: "enter", note });
        if self.rows.iter().filter(|other| other.label == row.label).count() > 1 {
            return Err(IS_AMBIGUOUS);
        }
        let title = self.heading.lines().next().unwrap_or_default();
        let declines = is_declining(&row.label);
        if has_any(title, &TRUST_TITLES) && !has_any(&row.label, APPROVALS_OFF) {
            let is_saved = !declines && has_any(&row.label, &SAVED_TRUST_LABELS);
            return with_enter(is_saved.then_some("The agent saves this choice."));
        }
        let by_title = reason_for(title, &WITHHELD_TITLES).filter(|_| !declines);
        if let Some(reason) = reason_for(&row.label, &WITHHELD_LABELS).or(by_title) {
            return Err(reason);
        }
        if has_any(&self.key_hints, &SESSION_HINTS) {
            return Ok(RowChoice { key: "s", note: Some("From here it is for this session only.") });
        }
        if has_any(&self.key_hints, &SAVING_HINTS) {
            return Err(SAVES_SETTING);
        }
        with_enter(None)
    }

    /// The rows that may be chosen from afar.
    pub fn offered_rows(&self) -> impl Iterator<Item = (&DialogRow, RowChoice)> {
        self.rows.iter().filter_map(|row| Some((row, self.choice_of(row).ok()?)))
    }
}

fn has_any(text: &str, phrases: &[&str]) -> bool {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

fn reason_for(text: &str, table: &[(&[&str], &'static str)]) -> Option<&'static str> {
    table.iter().find(|(phrases, _)| has_any(text, phrases)).map(|(_, reason)| *reason)
}

fn is_declining(label: &str) -> bool {
    let label = label.to_lowercase();
    let mut rests = DECLINING_WORDS.iter().filter_map(|words| label.strip_prefix(words));
    rests.any(|rest| !rest.starts_with(char::is_alphanumeric))
}
