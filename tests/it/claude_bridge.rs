//! Claude Code's bridge, with this test in the place of the mod.

use std::{
    io::{Read, Write},
    os::unix::net::UnixStream,
};

use crate::support::*;

/// Sends one HTTP request to the bridge's socket. Returns the status and the body of the reply.
fn exchange(lab: &Lab, method_and_path: &str, body: &str) -> (u16, Value) {
    let hooks = read_json(lab.home.join(".claude/skills/herdr-spyglass/hooks/hooks.json"));
    let command = hooks["hooks"]["PermissionRequest"][0]["hooks"][0]["command"].as_str().unwrap();
    let mut stream = UnixStream::connect(command.split('\'').nth(3).unwrap()).unwrap();
    let head = format!(
        "{method_and_path} HTTP/1.1\r\nHost: bridge\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    // A body that is too long is refused before it has all been sent.
    let _ = stream.write_all((head + body).as_bytes());
    let mut reply = String::new();
    let _ = stream.read_to_string(&mut reply);
    (reply[9..12].parse().unwrap(), serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap())
}

/// A lab with a pane in which the process `pid` holds the conversation `talk`.
fn enabled_lab(pid: impl FnOnce(&Lab) -> u32) -> Lab {
    let lab = Lab::new([]);
    lab.ok(&["control", "enable", "claude", "--yes"]);
    let pid = pid(&lab);
    lab.write_claude_pid_file(pid, &json!({ "sessionId": "talk", "status": "idle" }));
    lab.herdr.state().open(FakePane { foreground: vec![pid], ..FakePane::agent("w1:p1", "claude", "idle", None) });
    lab.row("talk", json!({ "status": "idle", "control": { "via": "keys" } }));
    lab
}

/// This test's process plays the agent, so a command that plays the person must not be its descendant.
fn spawn_as_person(lab: &Lab, args: &[&str]) -> Process {
    let after_the_shell_has_exited = r#"exec 3<&0; (read line <&3; exec "$0" "$@") &"#;
    let mut shell = lab.program("/bin/sh");
    let mut process = Process::spawn(shell.args(["-c", after_the_shell_has_exited]).arg(binary()).args(args));
    assert_eq!(process.exit_code(), Some(0));
    process.write_line("");
    process
}

fn state(version: &str) -> Value {
    json!({ "bridge": 1, "version": version, "session": "talk", "status": "busy", "turn": "turn" })
}

/// Repeats the report until the row includes `expected`, because the sidecar soon forgets a silent mod.
#[track_caller]
fn report_until(lab: &Lab, state: &Value, expected: &Value) {
    let report = || {
        assert_eq!(exchange(lab, "POST /claude/report", &state.to_string()).0, 200);
        lab.row("talk", json!({}))
    };
    until(report, |row| includes(row, expected));
}

#[test]
fn a_version_that_is_not_understood_falls_back_to_typing() {
    let lab = enabled_lab(|_| std::process::id());
    report_until(&lab, &state("2.1.358"), &json!({ "status": "working", "control": { "via": "bridge" } }));
    let without_bridge = |reason| json!({ "status": "idle", "control": { "via": "keys", "reason": reason } });
    report_until(&lab, &state("3.0.0"), &without_bridge("unsupported_version"));
    report_until(&lab, &json!({ "bridge": 99, "session": "talk" }), &without_bridge("bridge_too_new"));
}

#[test]
fn a_mod_is_offered_only_the_acts_that_it_names_and_never_a_change_of_model() {
    let lab = enabled_lab(|_| std::process::id());
    let mut state = state("2.1.358");
    let offering = |actions: &[&str]| {
        let optional = ["compact", "clear", "model", "mode"];
        let row = lab.row("talk", json!({}));
        let listed = row["control"]["actions"].as_array().unwrap();
        let offered: Vec<_> = optional.into_iter().filter(|action| listed.contains(&json!(action))).collect();
        assert_eq!(offered, actions);
    };
    report_until(&lab, &state, &json!({ "control": { "via": "bridge" }, "mode": null }));
    offering(&[]);
    state["actions"] = json!(["compact", "model", "mode", "of_a_later_version"]);
    state["mode"] = "bypassPermissions".into();
    report_until(&lab, &state, &json!({ "mode": "bypassPermissions", "skips_approvals": true }));
    offering(&["compact", "mode"]);
}

#[test]
fn a_command_is_sent_once_and_is_refused_if_the_mod_refuses_it() {
    let lab = enabled_lab(|_| std::process::id());
    let mut state = state("2.1.358");
    report_until(&lab, &state, &json!({ "turn": { "id": "turn" } }));
    let caller = spawn_as_person(&lab, &["interrupt", "talk", "--json"]);
    let poll = || exchange(&lab, "POST /claude/poll", &state.to_string()).1["order"].take();
    let command = until(poll, Value::is_object);
    assert_includes(&command, json!({ "call": "interrupt", "session": "talk", "turn": "turn" }));
    state["words"] = json!([{ "order": command["id"], "word": "turn_over" }]);
    report_until(&lab, &state, &json!({}));
    assert_eq!(caller.json()["error"]["details"]["reason"], "turn_over");
}

#[test]
fn an_interrupt_that_the_mod_never_got_is_dropped_at_its_next_poll() {
    let lab = enabled_lab(|_| std::process::id());
    let mut state = state("2.1.358");
    state["last_order"] = "".into();
    report_until(&lab, &state, &json!({ "turn": { "id": "turn" } }));
    let _caller = spawn_as_person(&lab, &["interrupt", "talk", "--command-id", "lost"]);
    let mut sequence = 0;
    let mut poll = || {
        sequence += 1;
        state["sequence"] = sequence.into();
        exchange(&lab, "POST /claude/poll", &state.to_string()).1["order"].take()
    };
    until(&mut poll, Value::is_object);
    poll();
    let request = json!({ "id": 1, "method": "command.get", "params": { "command_id": "lost" } }).to_string();
    let receipt = || {
        assert_eq!(exchange(&lab, "POST /claude/report", &state.to_string()).0, 200);
        let output = lab.run_with_input(&["control", "rpc"], request.as_bytes());
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["result"].take()
    };
    until(receipt, |receipt| includes(receipt, &json!({ "state": "dropped", "reason": "not_delivered" })));
}

#[test]
fn a_turn_that_ended_before_the_sidecar_started_does_not_count_as_work() {
    let lab = enabled_lab(|_| std::process::id());
    let ended = json!({ "prompt": "", "aborted": false, "at": 1000, "last_row": "not in any transcript" });
    let state = json!({ "bridge": 1, "version": "2.1.358", "session": "talk", "status": "idle", "ended": ended });
    report_until(&lab, &state, &json!({ "control": { "via": "bridge" } }));
    assert_eq!(lab.row("talk", json!({ "control": { "via": "bridge" } }))["status"], "idle");
}

#[test]
fn a_process_that_does_not_hold_the_conversation_is_not_believed() {
    let mut holder = None;
    let lab = enabled_lab(|lab| holder.insert(lab.agent_process()).pid());
    for _ in 0..3 {
        report_until(&lab, &state("2.1.358"), &json!({}));
        assert_includes(&lab.rows()[0], json!({ "status": "idle", "control": { "via": "keys" } }));
    }
}

#[test]
fn bad_http_gets_a_clear_error() {
    let lab = enabled_lab(|_| std::process::id());
    let cases = [
        ("GET /claude/poll", String::new(), 404, "unknown_method"),
        ("POST /v1/conversations", String::new(), 404, "unknown_method"),
        ("POST /claude/report", "{".to_owned(), 400, "malformed"),
        ("POST /claude/poll", json!({ "bridge": 1, "session": "x".repeat(200) }).to_string(), 400, "malformed"),
        ("POST /claude/report", " ".repeat((4 << 20) + 1), 413, "too_large"),
    ];
    for (line, body, status, reason) in cases {
        let reply = exchange(&lab, line, &body);
        assert_eq!((reply.0, reply.1["error"]["details"]["reason"].as_str()), (status, Some(reason)), "{line}");
    }
}

#[test]
fn the_hook_says_nothing_unless_it_has_a_decision() {
    let lab = Lab::new([]);
    let asking = json!({ "session_id": "talk", "transcript_path": "/a/b/c/d", "tool_name": "Bash", "tool_input": {} });
    for input in ["", "nonsense", &asking.to_string()] {
        let output = lab.run_with_input(&["claude-hook", "no-socket"], input.as_bytes());
        assert!(output.status.success() && output.stdout.is_empty() && output.stderr.is_empty());
    }
}

#[test]
fn enabling_and_disabling_leave_the_users_files_alone() {
    let lab = Lab::new([]);
    let home = lab.home.join(".claude");
    let hook = json!({ "hooks": [{ "type": "command", "command": "mine" }] });
    write(home.join("settings.json"), json!({ "hooks": { "PermissionRequest": [hook] } }).to_string());
    write(home.join("skills/mine/SKILL.md"), "mine");
    let before = files_in(&home);
    assert!(!lab.text(&["control", "enable", "claude", "--dry-run"]).contains("Warning"));
    assert_eq!(files_in(&home), before);
    lab.ok(&["control", "enable", "claude", "--yes"]);
    assert!(home.join("skills/herdr-spyglass/hooks/register.js").exists());
    lab.ok(&["control", "disable"]);
    assert_eq!(files_in(&home), before);
}
