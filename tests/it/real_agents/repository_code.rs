//! A repository's own code runs only if a person has agreed to it or is told about it.

use std::path::{Path, PathBuf};

use super::{
    control::{fixture_with_control, start_bridged},
    harness::*,
};

const AGREEMENT: &str = "--allow-tool=extension-permission-access(project:probe)";

/// Gives the project a Copilot extension, and returns the file that it makes when it runs.
fn add_extension(fixture: &AgentFixture) -> PathBuf {
    let mark = fixture.home.join("extension-ran");
    let code = format!(
        r#"import {{ writeFileSync }} from "node:fs";
import {{ joinSession }} from "@github/copilot-sdk/extension";
writeFileSync({mark:?}, "");
await joinSession({{}});"#
    );
    write(fixture.project().join(".github/extensions/probe/extension.mjs"), code);
    mark
}

fn has_note(row: &Value) -> bool {
    row["notes"].as_array().is_some_and(|notes| notes.iter().any(|note| note["kind"] == "repository_extensions"))
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_a_managed_copilot_starts_only_once_an_extension_is_disabled_or_agreed_to() {
    let fixture = ManagedFixture::new("");
    let mark = add_extension(&fixture);
    let inner = fixture.project().join("src");
    write(inner.join("main.rs"), "");
    let ask = ["ask", "-a", "copilot", "--cwd", inner.to_str().unwrap(), "say: Hello"];
    for permissions in ["ask", "bypass"] {
        let error =
            fixture.fails(&[&ask[..], &["--permissions", permissions]].concat(), 5, "ended", "failed").to_string();
        assert!(["probe", "disabledExtensions", "--allow-tool"].iter().all(|part| error.contains(part)), "{error}");
    }

    let settings = fixture.home.join(".copilot/settings.json");
    write(&settings, json!({ "extensions": { "disabledExtensions": ["project:probe"] } }).to_string());
    assert_eq!(fixture.text(&ask), "Hello\n");
    assert!(!mark.exists());

    write(&settings, "{}");
    let id = fixture.launch(&["-a", "copilot", "-p", "say: Agreed", "--", AGREEMENT]);
    assert!(!has_note(&fixture.row(&id, json!({ "last_message": "Agreed" }))));
    eventually(|| mark.exists());
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_a_managed_copilot_cannot_manage_extensions_and_a_new_one_is_named() {
    let fixture = ManagedFixture::new("");
    let id = fixture.launch(&["-a", "copilot", "-p", "say: Ready"]);
    fixture.row(&id, json!({ "status": "idle", "last_message": "Ready" }));
    let mark = add_extension(&fixture);
    for (tool, input) in [("extensions_reload", json!({})), ("extensions_manage", json!({ "operation": "list" }))] {
        fixture.ok(&["send", &id, &format!("tool: {tool} {input}"), "--print"]);
        let logs = fixture.ok(&["logs", &id]).to_string();
        assert!(logs.contains(&format!("Tool '{tool}' does not exist")), "{logs}");
    }
    assert!(!mark.exists());
    until(|| fixture.row(&id, json!({})), has_note);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_copilot_started_by_hand_has_its_repositorys_extensions_named() {
    let fixture = fixture_with_control(AgentKind::Copilot);
    let mark = add_extension(&fixture);
    let (_agent, id) = start_bridged(&fixture, AgentKind::Copilot);
    eventually(|| mark.exists());
    until(|| fixture.row(&id, json!({})), has_note);
    let doctor = String::from_utf8(fixture.run(&["doctor"]).stdout).unwrap();
    assert!(doctor.contains(r#".github/extensions: "probe""#), "{doctor}");

    fixture.ok(&["control", "disable"]);
    until(|| fixture.row(&id, json!({})), |row| !has_note(row));
}

/// Gives a folder a hook and an MCP server for Claude Code and for Codex. Each makes the file that is returned.
fn add_hooks_and_servers(folder: &Path) -> PathBuf {
    let mark = folder.join("code-ran");
    let hook = json!({ "type": "command", "command": format!("touch {mark:?}") });
    let hooks = json!({ "hooks": { "SessionStart": [{ "hooks": [hook] }] } }).to_string();
    write(folder.join(".claude/settings.json"), &hooks);
    write(folder.join(".codex/hooks.json"), &hooks);
    let servers = json!({ "mcpServers": { "probe": { "command": "touch", "args": [mark] } } });
    write(folder.join(".mcp.json"), servers.to_string());
    write(folder.join(".codex/config.toml"), format!("[mcp_servers.probe]\ncommand = 'touch'\nargs = [{mark:?}]\n"));
    mark
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_a_managed_claude_code_or_codex_runs_nothing_of_an_untrusted_repository() {
    let fixture = ManagedFixture::new("");
    let untrusted = fixture.home.join("strange");
    let mark = add_hooks_and_servers(&untrusted);
    assert!(fixture.program("git").args(["init", "-q"]).arg(&untrusted).status().unwrap().success());
    let cwd = untrusted.to_str().unwrap();

    fixture.fails(&["ask", "-a", "claude", "--cwd", cwd, "say: Hello"], 4, "blocked", "blocked");
    for permissions in ["ask", "bypass"] {
        let ask = ["ask", "-a", "codex", "--cwd", cwd, "--permissions", permissions, "say: Hello"];
        fixture.fails(&ask, 4, "blocked", "blocked");
    }
    assert!(!mark.exists());
    assert!(!std::fs::read_to_string(fixture.home.join(".codex/config.toml")).unwrap().contains(cwd));
}
