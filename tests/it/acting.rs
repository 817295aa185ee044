//! The commands that act on a pane (`send`, `kill` and `focus`), and when they refuse to.

use crate::support::*;

fn lab(status: &str) -> Lab {
    let lab = Lab::new([
        FakePane::agent("w1:p1", "copilot", status, Some("native")),
        FakePane::agent("w2:p1", "copilot", "idle", Some("bystander")),
    ]);
    lab.ok(&["start"]);
    lab
}

#[track_caller]
fn assert_refused(lab: &Lab, args: &[&str], reason: &str) {
    lab.fails(args, 7, "state_conflict", reason);
    assert_eq!([lab.herdr_requests("pane.send_input"), lab.herdr_requests("pane.close")].concat(), [] as [Value; 0]);
}

#[test]
fn send_delivers_an_argument_or_stdin_to_an_idle_agent() {
    let lab = lab("idle");
    // No agent writes a transcript here, so nothing confirms these prompts.
    assert_eq!(lab.unconfirmed(&["send", "native", "$(date) `x`"])["turn"], "own");
    let output = lab.run_with_input(&["send", "native", "-"], "\u{feff}one\r\n\ttwo\r\n".as_bytes());
    assert_eq!(output.status.code(), Some(8));
    assert_eq!(
        lab.herdr_requests("pane.send_input"),
        ["$(date) `x`", "one\n\ttwo"].map(|text| json!({ "pane_id": "w1:p1", "text": text }))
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
    assert!(lab.herdr_requests("pane.send_input").is_empty());
}

#[test]
fn send_judges_by_a_fresh_read_and_force_allows_working_alone() {
    let lab = lab("idle");
    for (status, force, reason) in [
        ("blocked", &["--force"][..], "blocked"),
        ("unknown", &["--force"], "status_unknown"),
        ("working", &[], "working"),
    ] {
        lab.herdr.state().set_status("w1:p1", status);
        assert_refused(&lab, &[&["send", "native", "hi"], force].concat(), reason);
    }
    lab.unconfirmed(&["send", "native", "hi", "--force"]);
}

#[test]
fn send_believes_the_agents_own_files_when_herdr_says_idle() {
    for (scenario, is_contested, reason) in [("approval-pending", false, "blocked"), ("chat-idle", true, "contested")] {
        let lab = Lab::new([]);
        let id = lab.open_scenario("w1:p1", &format!("copilot/{scenario}"), "idle");
        let _agent = lab.spawn_owner("w1:p1", &id);
        let other = lab.agent_process();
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
        lab.herdr.state().panes.push(FakePane::agent("w1:p2", "copilot", "idle", Some("native")));
        assert_refused(&lab, verb, "multiple_panes");
        lab.herdr.state().panes.pop();

        let agent = lab.spawn_owner("w1:p1", "native");
        lab.lock("newer", agent.pid());
        lab.set_title("newer", "newer");
        lab.herdr.state().pane("w1:p1").unwrap().title = Some("newer - GitHub Copilot".into());
        assert_refused(&lab, verb, "not_on_screen");
        lab.herdr.stop();
        lab.row("native", json!({ "availability": "offline" }));
        assert_refused(&lab, verb, "offline");
    }
}

#[test]
fn a_pane_that_has_just_changed_conversation_is_left_alone() {
    let lab = lab("idle");
    lab.herdr.state().panes[0] = FakePane::agent("w1:p1", "copilot", "idle", Some("successor"));
    assert_refused(&lab, &["kill", "native", "--force"], "ended");
}

#[test]
fn a_pane_that_changes_conversation_after_the_index_has_read_it_is_left_alone() {
    let lab = lab("idle");
    // Each snapshot after the one that the index is asked for shows another conversation.
    let mut changed = lab.herdr.state().snapshot();
    changed["panes"][0]["agent_session"]["value"] = "successor".into();
    until(
        || {
            lab.herdr.state().next_snapshots = [None, Some(changed.clone())].into();
            lab.envelope(&["focus", "native"]).1
        },
        |envelope| envelope["error"]["details"]["reason"] == "pane_changed",
    );
}

#[test]
fn a_pane_id_or_a_label_is_a_target_unless_it_could_mean_two() {
    let lab = lab("idle");
    assert_eq!(lab.ok(&["show", "w2:p1"])["conversation"]["native_session_id"], "bystander");
    lab.fails(&["send", "demo", "hi"], 6, "ambiguous_target", "several_match");
    lab.ok(&["focus", "w2:p1"]);
    assert_eq!(lab.herdr_requests("pane.focus"), [json!({ "pane_id": "w2:p1" })]);

    // For a read, a native id wins over a pane id, as in earlier releases. An act does not guess.
    lab.herdr.state().open(FakePane::agent("w3:p1", "aider", "idle", Some("w2:p1")));
    lab.row("w2:p1", json!({ "provider": "aider" }));
    lab.fails(&["kill", "w2:p1", "--force"], 6, "ambiguous_target", "several_match");
}

#[test]
fn send_refuses_a_draft_and_a_screen_that_cannot_be_read() {
    let lab = lab("idle");
    lab.herdr.state().pane("w1:p1").unwrap().screen =
        std::fs::read_to_string(fixture("screens/copilot-draft.ansi")).unwrap();
    assert_refused(&lab, &["send", "native", "hi"], "draft_present");
    lab.herdr
        .state()
        .recorded_replies
        .insert("pane.read".into(), json!({ "error": { "code": "busy", "message": "busy" } }));
    assert_refused(&lab, &["send", "native", "hi"], "screen_unreadable");
}

#[test]
fn steering_types_nothing_into_a_dialog_that_herdr_has_not_seen_yet() {
    let lab = lab("working");
    lab.herdr.state().pane("w1:p1").unwrap().screen = "│ Run this?\n│ ❯ 1. Yes\n│   2. No\n".into();
    assert_refused(&lab, &["send", "native", "hi", "--steer"], "menu_open");
}

#[test]
fn enter_is_withheld_if_a_dialog_opens_after_the_paste() {
    let lab = lab("idle");
    lab.herdr.state().pane("w1:p1").unwrap().screen =
        std::fs::read_to_string(fixture("screens/copilot-empty.ansi")).unwrap();
    lab.herdr.state().recorded_replies.insert("pane.send_input".into(), json!({ "result": { "type": "ok" } }));
    let sender = lab.spawn(&["send", "native", "hi", "--json"]);
    eventually(|| !lab.herdr_requests("pane.send_input").is_empty());
    lab.herdr.state().pane("w1:p1").unwrap().screen = "Run this?\n❯ 1. Yes\n  2. No\n".into();
    assert_eq!(sender.json()["error"]["details"]["reason"], "not_submitted");
    assert!(lab.herdr_requests("pane.send_keys").is_empty());
}

/// A lab with an agent whose input box the sidecar does not know.
fn unknown_agent(status: &str) -> Lab {
    let lab = Lab::new([FakePane::agent("w1:p1", "gemini", status, Some("native"))]);
    lab.ok(&["start"]);
    lab
}

#[test]
fn enter_is_withheld_beside_a_draft_in_an_unknown_input_box() {
    let lab = unknown_agent("idle");
    lab.herdr.state().pane("w1:p1").unwrap().input = "my draft".into();
    lab.fails(&["send", "native", "hi"], 7, "state_conflict", "not_submitted");
    assert!(lab.herdr_requests("pane.send_keys").is_empty());
}

#[test]
fn a_queued_prompt_is_typed_into_an_unknown_input_box() {
    let lab = unknown_agent("working");
    assert_eq!(lab.ok(&["send", "native", "hi", "--queue"])["state"], "queued");
    lab.herdr.state().set_status("w1:p1", "idle");
    eventually(|| !lab.herdr_requests("pane.send_keys").is_empty());
    assert_eq!(lab.herdr_requests("pane.send_input"), [json!({ "pane_id": "w1:p1", "text": "hi" })]);
}

#[test]
fn a_prompt_that_the_agent_would_run_is_typed_only_as_a_command() {
    let lab = lab("idle");
    for text in ["/tmp is full", "![log](x.png)", "\u{200b}!ls", "/allow-all\nsecond line", "exit"] {
        assert_refused(&lab, &["send", "native", text], "would_run");
        assert_refused(&lab, &["send", "native", text, "--queue"], "would_run");
    }
    assert_includes(&lab.ok(&["send", "native", "--command", "!ls"]), json!({ "state": "applied", "via": "keys" }));
}

#[test]
fn a_command_is_an_error_only_if_the_agent_newly_rejects_it() {
    let lab = lab("idle");
    lab.herdr.state().interceptor = Some(std::sync::Arc::new(|herdr, method, _| {
        let pane = herdr.pane("w1:p1")?;
        if method == "pane.send_keys" && pane.input == "/compcat" {
            pane.screen += "Unknown command: /compcat\n";
        }
        None
    }));
    for _ in 0..2 {
        lab.fails(&["send", "native", "--command", "/compcat"], 7, "state_conflict", "unknown_command");
    }
    assert_eq!(lab.ok(&["send", "native", "/compact"])["state"], "applied");
}

#[test]
fn send_print_gives_the_answer_to_its_own_prompt_however_the_screen_flickers() {
    let lab = lab("idle");
    lab.prompt("native", "hi");
    lab.answer("native", "the previous answer");
    let _agent = lab.spawn_owner("w1:p1", "native");
    let mut sender = lab.spawn(&["send", "native", "hi", "--print"]);
    eventually(|| !lab.herdr_requests("pane.send_keys").is_empty());
    lab.prompt("native", "hi");
    for status in ["working", "done"] {
        lab.herdr.state().set_status("w1:p1", status);
        lab.row("native", json!({ "herdr_status": status }));
    }
    assert!(sender.is_running());
    lab.answer("native", "ours");
    lab.prompt("native", "typed in the terminal");
    lab.answer("native", "theirs");
    assert_eq!(sender.line(), "ours");
}

#[test]
fn a_wait_follows_a_moved_pane_is_settled_by_done_and_fails_when_the_agent_exits() {
    let lab = lab("working");
    let mut waiter = lab.spawn(&["wait", "native", "--json"]);
    lab.herdr.state().update("w1:p1", |pane| pane.id = "w3:p1".to_owned());
    lab.row("native", json!({ "status": "working", "locations": [{ "pane_id": "w3:p1" }] }));
    assert!(waiter.is_running());
    lab.herdr.state().set_status("w3:p1", "done");
    assert_includes(&waiter.json()["result"]["targets"], json!([{ "status": "idle" }]));

    lab.herdr.state().set_status("w3:p1", "working");
    lab.row("native", json!({ "status": "working" }));
    let mut waiter = lab.spawn(&["wait", "native"]);
    lab.wait_for_snapshots(1);
    lab.herdr.state().close("w3:p1");
    assert_eq!(waiter.exit_code(), Some(5));
}

#[test]
fn wait_any_returns_whichever_newly_needs_the_user() {
    let lab = lab("working");
    lab.fails(&["wait", "--any", "--timeout", "300ms"], 3, "timeout", "timeout");
    lab.fails(&["wait", "--any", "no-such"], 6, "not_found", "no_such_conversation");
    let mut waiter = lab.spawn(&["wait", "--any", "w1*", "--json"]);
    lab.herdr.state().set_status("w2:p1", "blocked");
    let error = lab.fails(&["wait", "--any"], 4, "blocked", "blocked");
    assert_includes(&error["details"]["targets"], json!([{ "path": "unmanaged/default/w2_p1" }]));
    lab.wait_for_snapshots(1);
    assert!(waiter.is_running());
    lab.herdr.state().set_status("w1:p1", "done");
    assert_includes(
        &waiter.json()["result"]["targets"],
        json!([{ "path": "unmanaged/default/w1_p1", "status": "idle" }]),
    );
}

#[test]
fn an_ended_row_is_found_under_a_session_name_that_is_no_slug() {
    let lab = Lab::new([]);
    let herdr = lab.session("My-work", [FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    lab.row("native", json!({ "status": "idle" }));
    herdr.state().close("w1:p1");
    lab.row("native", json!({ "status": "ended" }));
    assert_eq!(lab.ok(&["ls", "--all", "--session", "My-work"])["conversations"].as_array().unwrap().len(), 1);
}

#[test]
fn send_wait_waits_for_its_own_turn() {
    let lab = lab("idle");
    lab.prompt("native", "earlier");
    lab.answer("native", "earlier answer");
    let _agent = lab.spawn_owner("w1:p1", "native");
    let mut sender = lab.spawn(&["send", "native", "hi", "--wait", "--json"]);
    eventually(|| !lab.herdr_requests("pane.send_keys").is_empty());
    lab.wait_for_snapshots(1);
    assert!(sender.is_running(), "the idle state before the turn ended the wait");
    lab.prompt("native", "hi");
    lab.answer("native", "hello");
    assert_includes(
        &sender.json()["result"],
        json!({ "turn": "own", "targets": [{ "status": "idle", "status_source": "provider" }] }),
    );
    // The transcript never shows this prompt, so it may or may not have arrived.
    lab.fails(&["send", "native", "ignored", "--wait", "--timeout", "300ms"], 8, "timeout", "timeout");
}

#[test]
fn send_wait_sees_a_turn_that_was_over_between_two_reads() {
    let lab = lab("idle");
    let sender = lab.spawn(&["send", "native", "hi", "--wait", "--json"]);
    eventually(|| !lab.herdr_requests("pane.send_keys").is_empty());
    lab.herdr.state().pane("w1:p1").unwrap().state_change_seq += 2;
    assert_includes(&sender.json(), json!({ "ok": true, "result": { "targets": [{ "status": "idle" }] } }));
}

#[test]
fn kill_needs_force_and_then_closes_that_pane_alone() {
    let lab = lab("working");
    assert_refused(&lab, &["kill", "native"], "force_required");
    lab.ok(&["kill", "native", "--force"]);
    assert_eq!(lab.herdr_requests("pane.close"), [json!({ "pane_id": "w1:p1" })]);
    lab.row("native", json!({ "status": "ended" }));
}

#[test]
fn kill_refuses_to_take_a_worktree_group_with_it() {
    let lab = lab("idle");
    let worktree = |is_linked| json!({ "repo_key": "repo", "is_linked_worktree": is_linked });
    lab.herdr.state().worktrees = [("w1".into(), worktree(false)), ("w2".into(), worktree(true))].into();
    assert_refused(&lab, &["kill", "native", "--force"], "would_close_group");
    lab.ok(&["kill", "bystander", "--force"]);
}

#[cfg(unix)]
#[test]
fn attach_control_hands_over_to_herdr() {
    let lab = lab("idle");
    let herdr = lab.script("herdr", "echo \"$* $HERDR_SOCKET_PATH\"; exit 9");
    let terminal = lab.rows()[0]["locations"][0]["terminal_id"].clone();
    let lab = lab.with("HERDR_BIN_PATH", herdr);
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
    eventually(|| !lab.herdr_requests("pane.send_keys").is_empty());
    lab.herdr.state().set_status("w1:p1", "working");
    assert_eq!(sender.json()["result"]["turn_started"], true);
    assert_includes(&lab.ok(&["send", "bystander", "/help"]), json!({ "state": "applied", "turn_started": false }));
}

#[test]
fn a_wait_for_a_command_that_begins_no_turn_succeeds() {
    let lab = lab("idle");
    assert_includes(&lab.ok(&["send", "native", "/compact", "--wait"]), json!({ "state": "applied", "outcome": null }));
}

#[test]
fn send_presses_no_enter_in_an_open_menu() {
    let lab = lab("idle");
    lab.herdr.state().pane("w1:p1").unwrap().screen = "> other session\n enter select · esc\n to cancel\n\n".into();
    assert_refused(&lab, &["send", "native", "hi"], "menu_open");
    lab.herdr.state().pane("w1:p1").unwrap().screen = "Press esc to cancel.\n---\n>\n---\n? help".into();
    lab.unconfirmed(&["send", "native", "hi"]);
}
