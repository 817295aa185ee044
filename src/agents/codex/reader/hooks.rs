//! Whether Codex runs herdr's hook, which it does only once the user has trusted it.

use serde_json::Value;

use crate::{platform::HERDR_HOOK_SCRIPT, providers::home::Home};

/// The config has an entry for each hook that was reviewed, named after its place in `hooks.json`. Whether the hook has
/// changed since is not checked.
pub fn is_herdr_hook_trusted(home: &Home) -> bool {
    let read = |name: &str| home.read_small(&home.join(name)).unwrap_or_default();
    let hooks: Value = serde_json::from_str(&read("hooks.json")).unwrap_or_default();
    let config: Value = toml::from_str(&read("config.toml")).unwrap_or_default();
    let mut groups = hooks["hooks"]["SessionStart"].as_array().into_iter().flatten();
    let Some(group) = groups.position(|group| group.to_string().contains(HERDR_HOOK_SCRIPT)) else { return false };
    let place = format!("hooks.json:session_start:{group}:");
    let mut reviewed = config["hooks"]["state"].as_object().into_iter().flatten();
    reviewed
        .any(|(name, state)| name.contains(&place) && state["trusted_hash"].is_string() && state["enabled"] != false)
}
