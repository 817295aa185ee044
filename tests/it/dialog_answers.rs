//! Answering screen dialogs and pressing keys. The test draws recorded screens in the agent's place.

use crate::support::*;

const PANE: &str = "w1:p1";

pub fn recording(name: &str) -> String {
    std::fs::read_to_string(fixture(&format!("screens/dialogs/{name}.txt"))).unwrap()
}

/// A lab whose one agent has the terminal and shows that screen.
pub fn lab_showing(agent: &str, status: &str, screen: &str) -> (Lab, Process) {
    let lab = Lab::new([FakePane { screen: screen.to_owned(), ..FakePane::agent(PANE, agent, status, None) }]);
    let process = lab.agent_process();
    lab.herdr.state().update(PANE, |pane| pane.foreground = vec![process.pid()]);
    (lab, process)
}

pub fn draw(lab: &Lab, screen: &str) {
    screen.clone_into(&mut lab.herdr.state().pane(PANE).unwrap().screen);
}

pub fn keys_pressed(lab: &Lab) -> Vec<String> {
    lab.herdr_requests("pane.send_keys").iter().map(|params| params["keys"][0].as_str().unwrap().to_owned()).collect()
}

/// Draws each screen after one more key has been pressed.
pub fn draw_after_each_key(lab: &Lab, screens: &[&str]) {
    for (screen, count) in screens.iter().zip(1..) {
        eventually(|| keys_pressed(lab).len() >= count);
        draw(lab, screen);
    }
}

/// Codex's question about hooks, with the pointer on that row.
pub fn hooks_dialog(row: usize) -> String {
    recording("codex-hook-trust").replace("› 1.", "  1.").replace(&format!("  {row}."), &format!("› {row}."))
}

/// Runs a command while the screens are drawn, and returns what it prints.
fn run_while_drawing(lab: &Lab, args: &[&str], screens: &[&str]) -> Value {
    let command = lab.spawn(&[args, &["--json"]].concat());
    draw_after_each_key(lab, screens);
    command.json()
}

fn refusal(reason: &str) -> Value {
    json!({ "error": { "details": { "reason": reason } } })
}

fn open_dialog(lab: &Lab) -> String {
    let row = lab.row(PANE, json!({ "requests": [{ "kind": "dialog" }] }));
    row["requests"][0]["id"].as_str().unwrap().to_owned()
}

fn digest(lab: &Lab) -> String {
    lab.ok(&["screen", PANE])["digest"].as_str().unwrap().to_owned()
}

#[test]
fn enter_follows_the_pointer_and_a_repeat_presses_nothing() {
    let (lab, _agent) = lab_showing("codex", "idle", &hooks_dialog(1));
    let request = open_dialog(&lab);
    let answer = ["answer", PANE, "3", "--request", &request, "--command-id", "once"];
    let screens = [&hooks_dialog(2), &hooks_dialog(3), &recording("codex-list-answer")];
    let receipt = run_while_drawing(&lab, &answer, &screens.map(String::as_str))["result"].take();
    assert_includes(&receipt, json!({ "state": "applied", "via": "keys" }));
    assert_eq!(lab.ok(&answer), receipt);
    lab.fails(&["answer", PANE, "1", "--request", &request], 7, "state_conflict", "request_gone");
    assert_eq!(keys_pressed(&lab), ["down", "down", "enter"]);
}

#[test]
fn enter_is_not_pressed_after_the_terminal_has_done_something_else() {
    let other_words = hooks_dialog(3).replace("1 hook", "2 hook");
    let other_row = hooks_dialog(3).replace("hooks won't run", "hooks will run");
    for (screen, reason) in [
        (hooks_dialog(1), "pointer_moved"),
        (other_words, "request_gone"),
        (other_row, "request_gone"),
        (recording("codex-list-answer"), "request_gone"),
    ] {
        let (lab, _agent) = lab_showing("codex", "idle", &hooks_dialog(2));
        let request = open_dialog(&lab);
        assert_includes(
            &run_while_drawing(&lab, &["answer", PANE, "3", "--request", &request], &[&screen]),
            refusal(reason),
        );
        assert_eq!(keys_pressed(&lab), ["down"], "{screen}");
    }
}

#[test]
fn no_key_reaches_the_shell_under_a_dialog_that_the_agent_has_left() {
    let (lab, _agent) = lab_showing("codex", "idle", &hooks_dialog(1));
    let request = open_dialog(&lab);
    let answering = lab.spawn(&["answer", PANE, "2", "--request", &request, "--json"]);
    eventually(|| !keys_pressed(&lab).is_empty());
    lab.herdr.state().update(PANE, |pane| {
        pane.foreground = vec![std::process::id()];
        pane.screen = hooks_dialog(2);
    });
    assert_includes(&answering.json(), refusal("not_in_foreground"));
    assert_eq!(keys_pressed(&lab), ["down"]);
}

#[cfg(unix)]
#[test]
fn no_key_waits_for_a_suspended_agent_that_still_has_the_terminal() {
    use rustix::process::{Pid, Signal, WaitOptions, waitpid};
    let (lab, agent) = lab_showing("codex", "idle", &hooks_dialog(2));
    let request = open_dialog(&lab);
    agent.signal(Signal::STOP);
    waitpid(Pid::from_raw(agent.pid().cast_signed()), WaitOptions::UNTRACED).unwrap();
    assert_includes(&lab.envelope(&["answer", PANE, "2", "--request", &request]).1, refusal("not_in_foreground"));
    assert_eq!(keys_pressed(&lab), [""; 0]);
}

#[test]
fn an_exit_after_a_yes_leaves_it_unconfirmed() {
    let (lab, _agent) = lab_showing("codex", "idle", &hooks_dialog(2));
    let answering = lab.spawn(&["answer", PANE, "2", "--request", &open_dialog(&lab), "--json"]);
    eventually(|| keys_pressed(&lab) == ["enter"]);
    lab.herdr.state().update(PANE, |pane| pane.foreground.clear());
    let receipt = answering.json()["result"].take();
    assert_eq!(receipt["state"], "unconfirmed");
    assert!(receipt["note"].as_str().unwrap().contains("has exited"), "{receipt}");
}

#[test]
fn a_dialog_that_closes_at_another_row_leaves_the_answer_unconfirmed() {
    let (lab, _agent) = lab_showing("codex", "idle", &hooks_dialog(2));
    let answering = lab.spawn(&["answer", PANE, "2", "--request", &open_dialog(&lab), "--json"]);
    draw_after_each_key(&lab, &[&hooks_dialog(3)]);
    // The sidecar's watcher reads the screen too, but only an answer asks for the foreground that often.
    let earlier = lab.herdr_requests("pane.process_info").len();
    eventually(|| lab.herdr_requests("pane.process_info").len() > earlier + 5);
    draw(&lab, &recording("codex-list-answer"));
    let receipt = answering.json()["result"].take();
    assert_eq!(receipt["state"], "unconfirmed");
    assert!(receipt["note"].as_str().unwrap().contains("another row"), "{receipt}");
}

#[test]
fn a_key_that_shows_in_the_input_box_leaves_the_answer_unconfirmed() {
    for (typed, state) in [("", "applied"), ("s", "unconfirmed")] {
        let (lab, _agent) = lab_showing("claude", "blocked", &recording("claude-model"));
        let input_box = format!("──────\n❯ {typed}\n──────\n");
        let reply = run_while_drawing(&lab, &["answer", PANE, "1", "--request", &open_dialog(&lab)], &[&input_box]);
        assert_eq!(reply["result"]["state"], state);
        assert_eq!(keys_pressed(&lab), ["s"]);
    }
}

#[test]
fn a_dialog_that_stays_open_leaves_the_answer_unconfirmed_and_becomes_a_new_request() {
    let (lab, _agent) = lab_showing("codex", "idle", &hooks_dialog(1));
    let request = open_dialog(&lab);
    lab.unconfirmed(&["deny", PANE, "--request", &request]);
    until(|| open_dialog(&lab), |id| *id != request);
    assert_eq!(keys_pressed(&lab), ["esc"]);
}

#[test]
fn a_row_that_is_not_offered_cannot_be_chosen_in_any_way() {
    let (lab, _agent) = lab_showing("claude", "blocked", &recording("claude-subagent-approval"));
    let request = open_dialog(&lab);
    lab.row(PANE, json!({ "requests": [{ "questions": [{ "options": ["Yes", "No"] }] }] }));
    assert!(lab.text(&["requests"]).contains("Only at the terminal, since it turns approvals off"));
    for answer in ["3", "", "Yes, and don’t ask again for: make all *"] {
        lab.fails(&["answer", PANE, answer, "--request", &request], 1, "invalid_request", "wrong_answers");
    }
    lab.fails(&["keys", PANE, "3", "--screen", &digest(&lab)], 7, "state_conflict", "is_request");

    draw(&lab, &recording("claude-subagent-approval").split_once("Run a command").unwrap().1[1..]);
    lab.row(PANE, json!({ "requests": [{ "clipped": true }] }));
    lab.fails(&["answer", PANE, "1", "--request", &open_dialog(&lab)], 7, "state_conflict", "request_clipped");
    assert_eq!(keys_pressed(&lab), [""; 0]);
}

#[test]
fn a_key_is_pressed_only_at_the_screen_that_was_seen() {
    let (lab, _agent) = lab_showing("gemini", "blocked", "Delete the branch? (y/n) · 3s");
    lab.row(
        PANE,
        json!({ "requests": [{ "answerable": false }], "control": { "actions": ["prompt", "attach_file", "keys"] } }),
    );
    let seen = digest(&lab);
    assert_eq!(lab.ok(&["screen", PANE, "--format", "ansi"])["digest"], seen);
    lab.fails(&["keys", PANE, "ctrl+c", "--screen", &seen], 1, "invalid_request", "unknown_key");
    draw(&lab, "Delete the repository? (y/n) · 3s");
    lab.fails(&["keys", PANE, "y", "--screen", &seen], 7, "state_conflict", "screen_changed");

    draw(&lab, "Delete the branch? (y/n) · 9s");
    let receipt = run_while_drawing(&lab, &["keys", PANE, "y", "--screen", &seen], &["Deleted."])["result"].take();
    assert_includes(&receipt, json!({ "state": "applied", "via": "keys" }));
    assert_eq!(keys_pressed(&lab), ["y"]);
}

#[test]
fn a_panel_of_settings_can_be_browsed_but_not_changed() {
    let (lab, _agent) = lab_showing("claude", "blocked", &recording("claude-sandbox-settings"));
    lab.row(PANE, json!({ "requests": [{ "kind": "dialog", "answerable": false }] }));
    for key in ["enter", "space", "1"] {
        lab.fails(&["keys", PANE, key, "--screen", &digest(&lab)], 7, "state_conflict", "not_offered");
    }
    run_while_drawing(&lab, &["keys", PANE, "right", "--screen", &digest(&lab)], &["Overrides"]);
    assert_eq!(keys_pressed(&lab), ["right"]);
}

#[test]
fn no_key_is_pressed_at_an_input_box() {
    for (agent, screen) in [("codex", recording("codex-list-answer")), ("gemini", "> !rm -r half-typed".to_owned())] {
        let (lab, _agent) = lab_showing(agent, "idle", &screen);
        assert_eq!(lab.ok(&["screen", PANE])["takes_keys"], false);
        lab.fails(&["keys", PANE, "enter", "--screen", &digest(&lab)], 7, "state_conflict", "no_dialog");
        assert_eq!(keys_pressed(&lab), [""; 0]);
    }
}

#[test]
fn keys_at_an_approval_without_a_bridge_choose_only_what_an_answer_could() {
    let approval = recording("copilot-autopilot");
    let lab = Lab::new([FakePane { screen: approval, ..FakePane::agent(PANE, "copilot", "blocked", Some("native")) }]);
    lab.prompt("native", "earlier");
    let _owner = lab.spawn_owner(PANE, "native");
    lab.ask_to_run("native", "call", "touch x");
    lab.row("native", json!({ "requests": [{ "kind": "approval", "answerable": false }] }));
    for key in ["enter", "1"] {
        lab.fails(&["keys", PANE, key, "--screen", &digest(&lab)], 7, "state_conflict", "not_offered");
    }
    let moved = recording("copilot-autopilot").replace("❯ 1.", "  1.").replace("  3.", "❯ 3.");
    draw(&lab, &moved);
    let reply = run_while_drawing(&lab, &["keys", PANE, "enter", "--screen", &digest(&lab)], &[""]);
    assert_eq!(reply["result"]["state"], "applied");
    assert_eq!(keys_pressed(&lab), ["enter"]);
}
