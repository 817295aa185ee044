//! The three verbs that act, and when they refuse to.

use crate::support::*;

fn lab(status: &str) -> Lab {
    let lab = Lab::new([
        Pane::agent("w1:p1", "copilot", status, Some("native")),
        Pane::agent("w2:p1", "copilot", "idle", Some("bystander")),
    ]);
    lab.ok(&["start"]);
    lab
}

#[track_caller]
fn assert_refused(lab: &Lab, args: &[&str], reason: &str) {
    lab.fails(args, 7, "state_conflict", reason);
    assert_eq!([lab.requests("agent.prompt"), lab.requests("pane.close")].concat(), [] as [Value; 0]);
}

#[test]
fn send_delivers_an_argument_or_stdin_to_an_idle_agent() {
    let lab = lab("idle");
    assert_eq!(lab.ok(&["send", "native", "$(date) `x`"])["turn"], "external");
    assert!(lab.run_with_input(&["send", "native", "-"], "\u{feff}one\r\n\ttwo\r\n".as_bytes()).status.success());
    assert_eq!(
        lab.requests("agent.prompt"),
        ["$(date) `x`", "one\n\ttwo"].map(|text| json!({ "target": "w1:p1", "text": text }))
    );
}

#[test]
fn send_refuses_text_that_could_end_the_paste() {
    let lab = lab("idle");
    for (text, reason) in [
        ("a\x1b[201~b", "control_character"),
        ("a\rb", "control_character"),
        ("a\u{9b}b", "control_character"),
        (" ", "empty_text"),
    ] {
        lab.fails(&["send", "native", text], 1, "invalid_request", reason);
    }
    assert!(lab.requests("agent.prompt").is_empty());
}

#[test]
fn send_judges_by_a_fresh_read_and_force_allows_working_alone() {
    let lab = lab("idle");
    for (status, force, reason) in [
        ("blocked", &["--force"][..], "blocked"),
        ("unknown", &["--force"], "status_unknown"),
        ("working", &[], "working"),
    ] {
        lab.herdr.world().set_status("w1:p1", status);
        assert_refused(&lab, &[&["send", "native", "hi"], force].concat(), reason);
    }
    lab.ok(&["send", "native", "hi", "--force"]);
}

#[test]
fn send_believes_the_agents_own_files_when_herdr_says_idle() {
    for (scenario, is_contested, reason) in [
        ("approval-pending", false, "blocked"),
        ("background-running", false, "background_work"),
        ("chat-idle", true, "contested"),
    ] {
        let lab = Lab::new([]);
        let id = lab.show("w1:p1", &format!("copilot/{scenario}"), "idle");
        let (_agent, other) = (lab.hold("w1:p1", &id), lab.agent_process());
        if is_contested {
            lab.lock(&id, other.pid());
        }
        assert_refused(&lab, &["send", &id, "hi"], reason);
    }
}

#[test]
fn nothing_is_done_unless_exactly_one_live_pane_shows_the_conversation() {
    for verb in [&["send", "native", "hi"][..], &["kill", "native", "--force"]] {
        let mut lab = lab("idle");
        lab.herdr.world().panes.push(Pane::agent("w1:p2", "copilot", "idle", Some("native")));
        assert_refused(&lab, verb, "multiple_panes");
        lab.herdr.world().panes.pop();

        let agent = lab.hold("w1:p1", "native");
        lab.lock("newer", agent.pid());
        lab.name("newer", "newer");
        lab.herdr.world().pane("w1:p1").unwrap().title = Some("newer - GitHub Copilot".into());
        assert_refused(&lab, verb, "not_on_screen");
        lab.herdr.stop();
        lab.row("native", json!({ "availability": "offline" }));
        assert_refused(&lab, verb, "offline");
    }
}

#[test]
fn a_pane_that_has_just_changed_hands_is_left_alone() {
    let lab = lab("idle");
    lab.herdr.world().panes[0] = Pane::agent("w1:p1", "copilot", "idle", Some("successor"));
    assert_refused(&lab, &["kill", "native", "--force"], "ended");
}

#[test]
fn send_wait_waits_for_its_own_turn() {
    let lab = lab("idle");
    lab.prompt("native", "earlier");
    lab.answer("native", "earlier answer");
    let _agent = lab.hold("w1:p1", "native");
    let mut sender = lab.spawn(&["send", "native", "hi", "--wait", "--json"]);
    eventually(|| !lab.requests("agent.prompt").is_empty());
    lab.let_it_read(1);
    assert!(sender.is_running(), "the idle state before the turn ended the wait");
    lab.prompt("native", "hi");
    lab.answer("native", "hello");
    assert_includes(
        &sender.json()["result"],
        json!({ "turn": "external", "targets": [{ "status": "idle", "status_source": "provider" }] }),
    );
    lab.fails(&["send", "native", "ignored", "--wait", "--timeout", "300ms"], 3, "timeout", "timeout");
}

#[test]
fn send_wait_sees_a_turn_that_was_over_between_two_reads() {
    let lab = lab("idle");
    let mut sender = lab.spawn(&["send", "native", "hi", "--wait"]);
    eventually(|| !lab.requests("agent.prompt").is_empty());
    lab.herdr.world().pane("w1:p1").unwrap().state_change_seq += 2;
    assert_eq!(sender.exit_code(), Some(0));
}

#[test]
fn kill_needs_force_and_then_closes_that_pane_alone() {
    let lab = lab("working");
    assert_refused(&lab, &["kill", "native"], "force_required");
    lab.ok(&["kill", "native", "--force"]);
    assert_eq!(lab.requests("pane.close"), [json!({ "pane_id": "w1:p1" })]);
    lab.row("native", json!({ "status": "ended" }));
}

#[test]
fn kill_refuses_to_take_a_worktree_group_with_it() {
    let lab = lab("idle");
    let worktree = |is_linked| json!({ "repo_key": "repo", "is_linked_worktree": is_linked });
    lab.herdr.world().worktrees = [("w1".into(), worktree(false)), ("w2".into(), worktree(true))].into();
    assert_refused(&lab, &["kill", "native", "--force"], "would_close_group");
    lab.ok(&["kill", "bystander", "--force"]);
}

#[cfg(unix)]
#[test]
fn attach_control_hands_over_to_herdr() {
    let lab = lab("idle");
    let herdr = lab.script("herdr", "echo \"$* $HERDR_SOCKET_PATH\"; exit 9");
    let (terminal, lab) = (lab.rows()[0]["locations"][0]["terminal_id"].clone(), lab.with("HERDR_BIN_PATH", herdr));
    let output = lab.run(&["attach", "native", "--control"]);
    assert_eq!(
        String::from_utf8(output.stdout).unwrap().trim(),
        format!("terminal attach {} {}", terminal.as_str().unwrap(), lab.herdr.socket().display())
    );
    assert_eq!(output.status.code(), Some(9));
}

#[test]
fn send_returns_once_the_turn_has_begun_so_that_wait_sees_it() {
    let lab = lab("idle");
    let sender = lab.spawn(&["send", "native", "hi", "--json"]);
    eventually(|| !lab.requests("agent.prompt").is_empty());
    lab.herdr.world().set_status("w1:p1", "working");
    assert_eq!(sender.json()["result"]["turn_started"], true);
    assert_eq!(lab.ok(&["send", "bystander", "/help"])["turn_started"], false);
}

#[test]
fn send_presses_no_enter_in_an_open_menu() {
    let lab = lab("idle");
    lab.herdr.world().pane("w1:p1").unwrap().screen = "> other session\n enter select · esc\n to cancel\n\n".into();
    assert_refused(&lab, &["send", "native", "hi"], "menu_open");
    lab.herdr.world().pane("w1:p1").unwrap().screen = "Press esc to cancel.\n---\n>\n---\n? help".into();
    lab.ok(&["send", "native", "hi"]);
}
