//! Claude Code's permission modes, and those that the mod can set.
//!
//! A mod can only turn plan mode on and off. Turning it off returns to the mode before it.

use super::wire::ModState;
use crate::model::{Choice, Choices};

const PLAN: &str = "plan";

/// No models are listed, because each way in which a mod can switch the model also saves it as the user's default.
pub fn choices(state: &ModState) -> Choices {
    let modes = state.settable_modes.iter().map(|name| Choice {
        name: name.clone(),
        description: description(name).map(str::to_owned),
        skips_approvals: is_skipping(name),
    });
    Choices { model: state.model.clone(), mode: state.mode.clone(), models: Vec::new(), modes: modes.collect() }
}

/// In plan mode, commands are still approved as they were in the mode before it.
pub fn skips_approvals(state: &ModState) -> bool {
    let mode = if state.mode.as_deref() == Some(PLAN) { &state.mode_before_plan } else { &state.mode };
    mode.as_deref().is_some_and(is_skipping)
}

/// A mode that we do not know must not be taken for one that asks.
fn is_skipping(mode: &str) -> bool {
    !matches!(mode, "default" | PLAN | "acceptEdits" | "dontAsk")
}

fn description(mode: &str) -> Option<&'static str> {
    Some(match mode {
        "default" => "Asks before edits and commands",
        PLAN => "Makes a plan before it changes anything",
        "acceptEdits" => "Edits files without asking",
        "dontAsk" => "Denies whatever would need approval",
        "auto" => "A model approves in your place",
        "bypassPermissions" => "Runs everything without asking",
        _ => return None,
    })
}
