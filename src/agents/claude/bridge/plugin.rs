//! The plugin's folder. Claude Code loads it from `skills/` in its home, or from `--plugin-dir`.

use serde_json::json;

use crate::{
    bridge::script::with_socket,
    platform::{Dirs, ipc::Address},
};

/// Claude Code's transcript marks the mod's rows with this name.
pub const NAME: &str = "herdr-spyglass";
pub const HOOK_SUBCOMMAND: &str = "claude-hook";
/// After this time Claude Code ends the hook, and the dialog can only be answered in the terminal.
const HOOK_TIMEOUT_SECONDS: u32 = 7 * 24 * 3600;

/// Each file's path in the folder, and its text. The hook runs our stable binary, which must be installed.
pub fn files(dirs: &Dirs) -> Vec<(&'static str, String)> {
    let program = dirs.stable_binary();
    let socket = Address::bridge(dirs).connect_path();
    let manifest = json!({
        "name": NAME,
        "version": env!("CARGO_PKG_VERSION"),
        "description": "Lets herdr-spyglass prompt, interrupt and answer. `herdr-spyglass control disable` removes it.",
    });
    // A missing or old binary must have no effect: Claude Code shows a hook's failure, or treats it as a denial.
    let command =
        format!("{} {HOOK_SUBCOMMAND} {} 2>/dev/null || true", quoted(&program.to_string_lossy()), quoted(&socket));
    let hook = json!({ "type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS });
    let hooks = json!({
        "modules": ["./register.js"],
        "hooks": { "PermissionRequest": [{ "matcher": "*", "hooks": [hook] }] },
    });
    vec![
        ("hooks/state.js", include_str!("plugin/state.js").to_owned()),
        ("hooks/answers.js", include_str!("plugin/answers.js").to_owned()),
        ("hooks/mcp_forms.js", include_str!("plugin/mcp_forms.js").to_owned()),
        ("hooks/permissions.js", include_str!("plugin/permissions.js").to_owned()),
        ("hooks/other_hooks.js", include_str!("plugin/other_hooks.js").to_owned()),
        ("hooks/register.js", with_socket(include_str!("plugin/register.js"), dirs)),
        ("hooks/hooks.json", format!("{hooks:#}\n")),
        // The manifest is written last, since it makes the folder a plugin.
        (".claude-plugin/plugin.json", format!("{manifest:#}\n")),
    ]
}

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
