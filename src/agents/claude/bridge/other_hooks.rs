//! Decides whether our hook would delay another `PermissionRequest` hook's decision. See `plugin/other_hooks.js`.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::platform::files;

/// Before each dialog, the mod sets this variable to the hooks that would wait for ours.
const OTHER_HOOKS_VARIABLE: &str = "SPYGLASS_OTHER_HOOKS";
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
struct MatcherGroup {
    matcher: String,
    hooks: Vec<ConfiguredHook>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfiguredHook {
    /// An async hook runs in the background, and decides nothing.
    #[serde(rename = "async")]
    is_async: bool,
}

impl MatcherGroup {
    fn may_decide(&self, tool: &str) -> bool {
        self.matches(tool) && self.hooks.iter().any(|hook| !hook.is_async)
    }

    /// A matcher is a list of names, or else a regular expression. A pattern that we cannot parse counts as a match.
    fn matches(&self, tool: &str) -> bool {
        let is_list_char = |letter: char| letter.is_ascii_alphanumeric() || "_-|, ".contains(letter);
        match self.matcher.as_str() {
            "" | "*" => true,
            list if list.chars().all(is_list_char) => list.split(['|', ',']).any(|name| name.trim() == tool),
            pattern => Regex::new(pattern).ok().is_none_or(|pattern| pattern.is_match(tool)),
        }
    }
}

/// This must run in the hook's process, whose environment it reads. `home` is Claude Code's home directory.
pub fn would_wait(home: &Path, tool: &str) -> bool {
    let from_mod = std::env::var(OTHER_HOOKS_VARIABLE).ok().and_then(|text| serde_json::from_str(&text).ok());
    let groups: Vec<MatcherGroup> = from_mod.unwrap_or_else(|| groups_in_settings(home));
    groups.iter().any(|group| group.may_decide(tool))
}

/// Without the mod we cannot tell whether Claude Code waits for all hooks. Under a policy that forbids mods it
/// probably does, so every configured hook counts.
fn groups_in_settings(home: &Path) -> Vec<MatcherGroup> {
    let mut paths = vec![home.join("settings.json")];
    if let Some(project) = std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from) {
        paths.extend(["settings.json", "settings.local.json"].map(|name| project.join(".claude").join(name)));
    }
    let groups_in = |path: &PathBuf| {
        let settings: Value = serde_json::from_str(&files::read_text(path, MAX_SETTINGS_BYTES).ok()?).ok()?;
        Vec::<MatcherGroup>::deserialize(&settings["hooks"]["PermissionRequest"]).ok()
    };
    paths.iter().filter_map(groups_in).flatten().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_hook_that_matches_the_tool_and_is_waited_for_may_decide() {
        for (group, expected) in [
            (json!({ "hooks": [{}] }), true),
            (json!({ "matcher": "*", "hooks": [{ "async": true }, {}] }), true),
            (json!({ "matcher": "*", "hooks": [{ "async": true }] }), false),
            (json!({ "matcher": "Edit|Bash", "hooks": [{}] }), true),
            (json!({ "matcher": "Bas", "hooks": [{}] }), false),
            (json!({ "matcher": "^Ba.*", "hooks": [{}] }), true),
            (json!({ "matcher": "mcp__.*", "hooks": [{}] }), false),
            (json!({ "matcher": "^(?!Edit)", "hooks": [{}] }), true),
        ] {
            assert_eq!(MatcherGroup::deserialize(&group).unwrap().may_decide("Bash"), expected, "{group}");
        }
    }
}
