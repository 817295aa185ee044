//! The two things about a conversation that a client can switch.

use crate::model::{Action, Choice, Choices, Conversation};

/// Its name is also its slash command, and the id of its configuration option.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Setting {
    Model,
    Mode,
}

impl Setting {
    /// The bridge's own name for it comes first, because that is the one that its list has.
    pub fn current<'a>(self, row: &'a Conversation, choices: &'a Choices) -> Option<&'a str> {
        match self {
            Self::Model => choices.model.as_deref().or(row.model.as_deref()),
            Self::Mode => choices.mode.as_deref().or(row.mode.as_deref()),
        }
    }

    /// What a client may switch to. Only a person at the machine may turn approvals off.
    pub fn offered<'a>(self, row: &Conversation, choices: &'a Choices) -> Vec<&'a Choice> {
        let (action, listed) = match self {
            Self::Model => (Action::Model, &choices.models),
            Self::Mode => (Action::Mode, &choices.modes),
        };
        listed.iter().filter(|choice| row.control.actions.contains(&action) && !choice.skips_approvals).collect()
    }
}
