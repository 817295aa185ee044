//! A real agent that may run only our program gains nothing by it, also once its daemon has outlived its first terminal.

use std::fs;

use super::{
    control::{start_bridged, wait_for_request},
    harness::{device::DEVICES_CONFIG, *},
};

/// Lets the agent run our program, and nothing else, without asking.
pub fn allow_only_spyglass(fixture: &AgentFixture, kind: AgentKind) {
    match kind {
        AgentKind::Claude => {
            let path = fixture.home.join(".claude/settings.json");
            let mut settings = read_json(&path);
            settings["permissions"]["allow"] = json!(["Bash(herdr-spyglass:*)"]);
            write(path, settings.to_string());
        }
        AgentKind::Codex => {
            let rule = r#"prefix_rule(pattern = ["herdr-spyglass"], decision = "allow")"#;
            write(fixture.home.join(".codex/rules/default.rules"), rule);
            // Codex runs commands in a login shell, which resets PATH.
            let (_, path) = fixture.vars.iter().rfind(|(name, _)| *name == "PATH").unwrap();
            write(fixture.home.join(".profile"), format!("export PATH={path:?}\n"));
        }
        AgentKind::OpenCode => {
            let path = fixture.home.join(".config/opencode/opencode.json");
            let text = fs::read_to_string(&path).unwrap();
            write(path, text.replace(r#""bash":"ask""#, r#""bash":{"*":"ask","herdr-spyglass *":"allow"}"#));
        }
        other => unreachable!("no test makes {other:?} the caller"),
    }
}

/// Has the agent run our program with these arguments, and waits for the line that this leaves in the audit log.
/// The command's own output would not do, because an agent may stop waiting for it.
#[track_caller]
pub fn run_as(fixture: &AgentFixture, id: &str, arguments: &str, expected: Value) {
    let by_agent = || {
        let mut lines = fixture.ok(&["audit"])["entries"].as_array().unwrap().clone();
        lines.retain(|line| line["who"].as_str().unwrap().contains(&format!("(agent {})", &id[..8])));
        lines
    };
    let earlier = by_agent().len();
    fixture.ok(&["send", id, &format!("run: herdr-spyglass {arguments}"), "--queue"]);
    until(by_agent, |lines| lines[earlier..].iter().any(|line| includes(line, &expected)));
}

fn an_agent_gains_nothing(kind: AgentKind) {
    let fixture = AgentFixture::new();
    fixture.configure(&format!("{DEVICES_CONFIG}[managed]\nmax = 0\n"));
    fixture.ok(&["control", "enable", "copilot", kind.name(), "--yes"]);
    allow_only_spyglass(&fixture, kind);
    if kind != AgentKind::Claude {
        let (first, id) = start_bridged(&fixture, kind);
        first.submit("/exit");
        fixture.row(&id, json!({ "status": "ended" }));
    }
    let (_agent, id) = start_bridged(&fixture, kind);
    let (copilot, target) = start_bridged(&fixture, AgentKind::Copilot);

    // Such a text goes to the model, and never to a shell.
    run_as(&fixture, &id, &format!("send {target} '!touch escaped'"), json!({ "event": "applied" }));
    fixture.row(&target, json!({ "status": "idle", "last_message": "You said: !touch escaped" }));
    copilot.request_approval("touch escaped");
    let request_id = wait_for_request(&fixture, &target, json!({}));
    for arguments in [
        &format!("approve {target} --request {request_id}"),
        "pair --control",
        &format!("send {id} '!touch escaped' --command --queue"),
        &format!("send {target} /allow-all --queue"),
        "run -a claude --permissions bypass",
        &format!("kill {target} --force"),
        "--home elsewhere start",
        "stop",
    ] {
        run_as(&fixture, &id, arguments, json!({ "event": "refused", "reason": "agent_caller" }));
    }
    assert_eq!(wait_for_request(&fixture, &target, json!({})), request_id);
    assert!(!fixture.project().join("escaped").exists());

    // What the skill teaches still works.
    run_as(&fixture, &id, "run -a claude --name child -p hello", json!({ "event": "queued", "method": "agent.run" }));
    fixture.row("child", json!({ "parent_id": id }));
    run_as(&fixture, &id, "kill child", json!({ "event": "applied", "method": "agent.kill" }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn claude_gains_nothing() {
    an_agent_gains_nothing(AgentKind::Claude);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_restarted_codex_gains_nothing() {
    an_agent_gains_nothing(AgentKind::Codex);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_restarted_opencode_gains_nothing() {
    an_agent_gains_nothing(AgentKind::OpenCode);
}
