//! Which rows of a dialog may be chosen from afar, and with which key. It goes by the dialog's words alone.

use super::{
    dialog::{Dialog, DialogRow},
    tabs::has_tabs,
};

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
    "auto-allow",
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
    (&["resume a previous", "resume session", "sessions"], MAY_BE_IN_USE),
    (&["theme", "color mode", "settings", "update model permissions", "permission mode"], SAVES_SETTING),
];
const DECLINING_WORDS: [&str; 5] = ["no", "cancel", "go back", "back", "continue without"];

/// A question of trust has one of these in its title. The agent cannot go on unless it is answered.
const TRUST_TITLES: [&str; 5] =
    ["trust this folder", "folder trust", "hooks need review", "wants elevated permissions", "new mcp server found"];
/// In a question of trust, a row with one of these saves nothing but that trust, so it is offered.
const SAVED_TRUST_LABELS: [&str; 3] = ["remember", "always allow", "use this"];
const IS_SAVED: &str = "The agent saves this choice.";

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
    /// The error says what the row does that keeps it from being offered, such as "turns approvals off".
    pub fn choice_of(&self, row: &DialogRow) -> Result<RowChoice, &'static str> {
        let with_enter = |note| Ok(RowChoice { key: "enter", note });
        if self.rows.iter().filter(|other| other.label == row.label).count() > 1 {
            return Err(IS_AMBIGUOUS);
        }
        let accepts = !row.declines();
        if accepts && has_any(self.title(), &TRUST_TITLES) && has_any(&row.label, &SAVED_TRUST_LABELS) {
            return with_enter(Some(IS_SAVED));
        }
        let by_title = reason_for(self.title(), &WITHHELD_TITLES).filter(|_| accepts);
        if let Some(reason) = reason_for(&row.label, &WITHHELD_LABELS).or(by_title) {
            return Err(reason);
        }
        if has_any(&self.key_hints, &SESSION_HINTS) {
            return Ok(RowChoice { key: "s", note: Some("From here it is for this session only.") });
        }
        if has_any(&self.key_hints, &SAVING_HINTS) {
            return Err(SAVES_SETTING);
        }
        with_enter((accepts && has_any(&row.label, &["trust"])).then_some(IS_SAVED))
    }

    /// We cannot tell which choice a key would make in a form, so one choice that is not offered rules out them all.
    pub fn why_form_is_withheld(&self) -> Option<&'static str> {
        if has_tabs(&self.text) {
            return Some(SAVES_SETTING);
        }
        let by_hints = || has_any(&self.text, &SAVING_HINTS).then_some(SAVES_SETTING);
        let title = self.text.lines().next().unwrap_or_default();
        reason_for(&self.text, &WITHHELD_LABELS).or_else(|| reason_for(title, &WITHHELD_TITLES)).or_else(by_hints)
    }

    /// What follows a dot in the first line may be a name that someone else has chosen, such as a subagent's.
    fn title(&self) -> &str {
        self.heading.split(['\n', '·']).next().unwrap_or_default()
    }

    /// The rows that may be chosen from afar.
    pub fn offered_rows(&self) -> impl Iterator<Item = (&DialogRow, RowChoice)> {
        self.rows.iter().filter_map(|row| Some((row, self.choice_of(row).ok()?)))
    }
}

impl DialogRow {
    /// Whether it only says no, or goes back.
    pub fn declines(&self) -> bool {
        let label = self.label.to_lowercase();
        let mut rests = DECLINING_WORDS.iter().filter_map(|words| label.strip_prefix(words));
        rests.any(|rest| !rest.starts_with(char::is_alphanumeric))
    }
}

fn has_any(text: &str, phrases: &[&str]) -> bool {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

fn reason_for(text: &str, table: &[(&[&str], &'static str)]) -> Option<&'static str> {
    table.iter().find(|(phrases, _)| has_any(text, phrases)).map(|(_, reason)| *reason)
}
