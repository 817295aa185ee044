//! A managed agent starts as it would in a terminal. These tests need real herdr.

use super::{approval_modes::choose_less_strict_mode_in_settings, harness::*};

on_each_agent!(on_real_herdr_ask_overrides_the_users_mode_and_inherit_keeps_it);

fn on_real_herdr_ask_overrides_the_users_mode_and_inherit_keeps_it(kind: AgentKind) {
    let fixture = ManagedFixture::new("");
    // Codex's sandbox allows writing in the project and in the temporary folder, so its command writes elsewhere.
    let outside = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let folder = if kind == AgentKind::Codex { outside.path().to_owned() } else { fixture.project() };
    if kind == AgentKind::Claude {
        write(fixture.home.join(".claude/settings.json"), r#"{"permissions":{"defaultMode":"acceptEdits"}}"#);
    } else {
        choose_less_strict_mode_in_settings(&fixture, kind);
    }
    let touch = |name: &str| {
        let command = format!("touch {}", folder.join(name).display());
        match kind {
            AgentKind::Codex => format!("tool: exec_command {}", json!({ "cmd": command })),
            _ => format!("run: {command}"),
        }
    };

    let id = fixture.launch(&["-a", kind.name(), "--permissions", "inherit", "-p", &touch("inherited")]);
    fixture.row(&id, json!({ "status": "idle", "last_message": "Done." }));
    assert!(folder.join("inherited").exists());
    fixture.ok(&["kill", &id]);
    assert_eq!(fixture.ok(&["ls", "--all"])["conversations"][0]["availability"], "live");

    let id = fixture.launch(&["-a", kind.name(), "-p", &touch("asked")]);
    let stopped = match kind {
        AgentKind::Codex => json!({ "status": "idle", "last_message": "Done." }),
        _ => json!({ "status": "blocked", "requests": [{ "kind": "approval" }] }),
    };
    fixture.row(&id, stopped);
    assert!(!folder.join("asked").exists());
}

on_each_agent!(on_real_herdr_a_new_repository_stops_at_its_trust_dialog_and_the_first_prompt_goes_first);

fn on_real_herdr_a_new_repository_stops_at_its_trust_dialog_and_the_first_prompt_goes_first(kind: AgentKind) {
    let fixture = ManagedFixture::new("");
    let folder = fixture.untrusted_repository();
    let ask = ["ask", "-a", kind.name(), "--name", "wary", "--cwd", folder.to_str().unwrap(), "say: first"];
    fixture.fails(&ask, 4, "blocked", "blocked");
    // A prompt can be queued once the row has a pane.
    until(|| fixture.envelope(&["send", "wary", "say: second", "--queue"]), |(code, _)| *code == 0);

    fixture.trust_folder("wary");
    let row = fixture.row("wary", json!({ "last_message": "second" }));
    let messages = fixture.messages(row["id"].as_str().unwrap());
    assert!(messages.len() == 4 && messages[0].ends_with("say: first"), "{messages:?}");
}

#[test]
#[ignore = "needs real herdr"]
fn on_real_herdr_wait_says_why_an_agent_did_not_start() {
    let fixture = ManagedFixture::new("[[managed.profiles]]\nname = 'demo'\nagent = 'nobody'\ncwd = '~/demo'");
    let params = json!({ "command_id": "a", "profile": "demo", "name": "one", "text": "hello" });
    let request = json!({ "id": 1, "method": "agent.run", "params": params });
    fixture.run_with_input(&["control", "rpc"], format!("{request}\n").as_bytes());
    let error = fixture.fails(&["wait", "one", "--timeout", "40s"], 5, "ended", "ended").to_string();
    assert!(error.contains("one has failed: nobody: it is not on PATH") && !error.contains("last screen"), "{error}");
    let shown = String::from_utf8(fixture.run(&["show", "one"]).stdout).unwrap();
    assert!(shown.contains("ended (failed)") && !shown.contains("last known"), "{shown}");
}
