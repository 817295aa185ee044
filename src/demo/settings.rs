//! A made-up agent's model and mode.

use serde_json::{Value, json};

const MODELS: [(&str, &str); 2] = [("made-up", "The usual one"), ("made-up-mini", "It says the same things")];
const PLAN: &str = "plan";
const ALLOW_ALL: &str = "allow-all";
const MODES: [(&str, &str); 3] =
    [("default", "Asks before it changes anything"), (PLAN, "Only plans"), (ALLOW_ALL, "Never asks")];

#[derive(Clone)]
pub struct DemoSettings {
    pub model: String,
    pub mode: String,
}

impl Default for DemoSettings {
    fn default() -> Self {
        Self { model: MODELS[0].0.to_owned(), mode: MODES[0].0.to_owned() }
    }
}

impl DemoSettings {
    pub fn only_plans(&self) -> bool {
        self.mode == PLAN
    }

    pub fn skips_approvals(&self) -> bool {
        self.mode == ALLOW_ALL
    }

    /// The `settings` of a bridge script's state.
    pub fn report(&self) -> Value {
        let choice = |(name, description): (&str, &str)| json!({ "name": name, "description": description, "skips_approvals": name == ALLOW_ALL });
        json!({
            "actions": ["compact", "clear", "model", "mode", "attach_image"],
            "model": self.model,
            "mode": self.mode,
            "models": MODELS.map(choice),
            "modes": MODES.map(choice),
            "skips_approvals": self.skips_approvals(),
        })
    }
}
