//! What a bridge script says of its agent's model and mode, and of the acts on a whole conversation that it has.

use serde::Deserialize;

use crate::model::{Action, Choice, Choices, text::inert_line};

const MAX_CHOICES: usize = 1000;
const MAX_TEXT_CHARS: usize = 256;
/// Every script has the other actions, so it lists only these.
const OPTIONAL_ACTIONS: [Action; 5] =
    [Action::Compact, Action::Clear, Action::Model, Action::Mode, Action::AttachImage];

/// A script that was loaded before an upgrade sends none of this, and so is offered none of these actions.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ScriptSettings {
    actions: Vec<Action>,
    #[serde(flatten)]
    choices: Choices,
    pub skips_approvals: bool,
}

impl ScriptSettings {
    pub fn actions(&self) -> impl Iterator<Item = Action> {
        OPTIONAL_ACTIONS.into_iter().filter(|action| self.actions.contains(action))
    }

    /// The names come from a provider or a repository's files, and are shown in terminals.
    pub fn choices(&self) -> Choices {
        let line = |text: &Option<String>| text.as_deref().map(|text| inert_line(text, MAX_TEXT_CHARS));
        let list = |choices: &[Choice]| {
            // A name is sent back to the agent as it is, so one that cannot be shown as it is gets left out.
            let plain = choices.iter().filter(|choice| inert_line(&choice.name, MAX_TEXT_CHARS) == choice.name);
            let shown = plain.map(|choice| Choice { description: line(&choice.description), ..choice.clone() });
            shown.take(MAX_CHOICES).collect()
        };
        let Choices { model, mode, models, modes } = &self.choices;
        Choices { model: line(model), mode: line(mode), models: list(models), modes: list(modes) }
    }
}
