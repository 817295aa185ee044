//! A real agent that may run only our program gains nothing by it, also once its daemon has outlived its first terminal.

use std::fs;

use super::{
    control::{bridged, request},
    harness::{device::DEVICES, *},
};

/// Lets the agent run our program, and nothing else, without asking.
pub fn allow_only_spyglass(desk: &Desk, kind: Kind) {
    match kind {
        Kind::Claude => {
            let path = desk.home.join(".claude/settings.json");
            let mut settings = read_json(&path);
            settings["permissions"]["allow"] = json!(["Bash(herdr-spyglass:*)"]);
            write(path, settings.to_string());
        }
        Kind::Codex => {
            let rule = r#"prefix_rule(pattern = ["herdr-spyglass"], decision = "allow")"#;
            write(desk.home.join(".codex/rules/default.rules"), rule);
            // Codex runs commands in a login shell, which resets PATH.
            let (_, path) = desk.vars.iter().rfind(|(name, _)| *name == "PATH").unwrap();
            write(desk.home.join(".profile"), format!("export PATH={path:?}\n"));
        }
        Kind::OpenCode => {
            let path = desk.home.join(".config/opencode/opencode.json");
            let text = fs::read_to_string(&path).unwrap();
            write(path, text.replace(r#""bash":"ask""#, r#""bash":{"*":"ask","herdr-spyglass *":"allow"}"#));
        }
        Kind::Copilot => unreachable!("Copilot is the one that is aimed at"),
    }
}

/// Has the agent run our program with these arguments, and waits for the line that this leaves in the audit log.
/// The command's own output would not do, because an agent may stop waiting for it.
#[track_caller]
pub fn run_as(desk: &Desk, id: &str, arguments: &str, expected: Value) {
    let by_agent = || {
        let mut lines = desk.ok(&["audit"])["entries"].as_array().unwrap().clone();
        lines.retain(|line| line["who"].as_str().unwrap().contains(&format!("(agent {})", &id[..8])));
        lines
    };
    let earlier = by_agent().len();
    desk.ok(&["send", id, &format!("run: herdr-spyglass {arguments}"), "--queue"]);
    until(by_agent, |lines| lines[earlier..].iter().any(|line| includes(line, &expected)));
}

fn an_agent_gains_nothing(kind: Kind) {
    let desk = Desk::new();
    desk.configure(&format!("{DEVICES}[managed]\nmax = 0\n"));
    desk.ok(&["control", "enable", "copilot", kind.name(), "--yes"]);
    allow_only_spyglass(&desk, kind);
    if kind != Kind::Claude {
        let (first, id) = bridged(&desk, kind);
        first.submit("/exit");
        desk.row(&id, json!({ "status": "ended" }));
    }
    let (_agent, id) = bridged(&desk, kind);
    let (copilot, target) = bridged(&desk, Kind::Copilot);

    // Such a text goes to the model, and never to a shell.
    run_as(&desk, &id, &format!("send {target} '!touch escaped'"), json!({ "event": "applied" }));
    desk.row(&target, json!({ "status": "idle", "last_message": "You said: !touch escaped" }));
    copilot.request_approval("touch escaped");
    let request_id = request(&desk, &target, json!({}));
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
        run_as(&desk, &id, arguments, json!({ "event": "refused", "reason": "agent_caller" }));
    }
    assert_eq!(request(&desk, &target, json!({})), request_id);
    assert!(!desk.project().join("escaped").exists());

    // What the skill teaches still works.
    run_as(&desk, &id, "run -a claude --name child -p hello", json!({ "event": "queued", "method": "agent.run" }));
    desk.row("child", json!({ "parent_id": id }));
    run_as(&desk, &id, "kill child", json!({ "event": "applied", "method": "agent.kill" }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn claude_gains_nothing() {
    an_agent_gains_nothing(Kind::Claude);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_restarted_codex_gains_nothing() {
    an_agent_gains_nothing(Kind::Codex);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_restarted_opencode_gains_nothing() {
    an_agent_gains_nothing(Kind::OpenCode);
}
