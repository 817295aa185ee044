//! herdr's session id is only a hint: what makes it uncertain, what confirms it, and what is refused meanwhile.

use std::{fs, io::Write, path::PathBuf};

use crate::support::*;

fn append(path: PathBuf, record: &Value) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = fs::File::options().create(true).append(true).open(path).unwrap();
    file.write_all(format!("{record}\n").as_bytes()).unwrap();
}

/// Adds a record to a Pi session, which is made if need be.
fn append_pi_record(lab: &Lab, id: &str, mut record: Value) {
    let path = lab.home.join(format!(".pi/agent/sessions/--w--/2026-01-01T00-00-00-000Z_{id}.jsonl"));
    if !path.exists() {
        append(path.clone(), &json!({ "type": "session", "version": 3, "id": id, "cwd": "/w" }));
    }
    let count = fs::read_to_string(&path).unwrap().lines().count();
    record["id"] = json!(format!("r{count}"));
    record["parentId"] = json!((count > 1).then(|| format!("r{}", count - 1)));
    record["timestamp"] = json!(jiff::Timestamp::now());
    append(path, &record);
}

fn pi_prompt(lab: &Lab, id: &str) {
    append_pi_record(lab, id, json!({ "type": "message", "message": { "role": "user", "content": "go" } }));
}

fn pi_answer(lab: &Lab, id: &str) {
    let message = json!({ "role": "assistant", "content": [{ "type": "text", "text": "ok" }], "stopReason": "stop" });
    append_pi_record(lab, id, json!({ "type": "message", "message": message }));
}

fn append_codex_record(lab: &Lab, id: &str, kind: &str, payload: Value) {
    let path = lab.home.join(format!(".codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-{id}.jsonl"));
    append(path, &json!({ "timestamp": jiff::Timestamp::now(), "type": kind, "payload": payload }));
}

fn codex_thread(lab: &Lab, id: &str, name: &str) {
    append_codex_record(lab, id, "session_meta", json!({ "id": id, "cwd": "/w" }));
    append(lab.home.join(".codex/session_index.jsonl"), &json!({ "id": id, "thread_name": name }));
}

/// Makes a new process the foreground of the pane.
fn start_in(lab: &Lab, pane: &str) -> Process {
    let agent = lab.agent_process();
    lab.herdr.state().update(pane, |pane| pane.foreground = vec![agent.pid()]);
    agent
}

fn retitle(lab: &Lab, pane: &str, title: &str) {
    lab.herdr.state().update(pane, |pane| pane.title = Some(title.into()));
}

#[track_caller]
fn assert_refused(lab: &Lab, target: &str) {
    lab.row(target, json!({ "locations": [{ "on_screen": null }], "notes": [{ "kind": "on_screen_unknown" }] }));
    lab.fails(&["send", target, "hello"], 7, "state_conflict", "not_on_screen");
    lab.fails(&["kill", target, "--force"], 7, "state_conflict", "not_on_screen");
    assert!(lab.herdr_requests("pane.send_input").is_empty() && lab.herdr_requests("pane.close").is_empty());
    assert!(lab.text(&["doctor"]).contains("gap  identity"));
}

#[test]
fn a_new_process_puts_herdrs_id_in_doubt_until_it_writes_to_that_conversation() {
    let lab = Lab::new([FakePane::agent("w1:p1", "pi", "idle", Some("one"))]);
    pi_prompt(&lab, "one");
    pi_answer(&lab, "one");
    let first = start_in(&lab, "w1:p1");
    lab.row("one", json!({ "status": "idle", "status_source": "provider" }));
    drop(first);
    let _second = start_in(&lab, "w1:p1");
    assert_refused(&lab, "one");
    let nameless = lab.rows().into_iter().find(|row| row["native_session_id"].is_null()).unwrap();
    assert_includes(&nameless, json!({ "status": "idle", "locations": [{ "on_screen": true }] }));

    pi_prompt(&lab, "one");
    lab.row("one", json!({ "status": "working", "locations": [{ "on_screen": true }], "notes": [] }));
    assert_eq!(lab.rows().len(), 1);
}

#[test]
fn a_title_with_another_name_or_none_puts_herdrs_id_in_doubt() {
    let lab = Lab::new([FakePane::agent("w1:p1", "pi", "idle", Some("one"))]);
    append_pi_record(&lab, "one", json!({ "type": "session_info", "name": "one" }));
    for other in ["π - two - demo", "π - demo"] {
        retitle(&lab, "w1:p1", "π - one - demo");
        lab.row("one", json!({ "locations": [{ "on_screen": true }], "notes": [] }));
        retitle(&lab, "w1:p1", other);
        assert_refused(&lab, "one");
    }
}

#[test]
fn the_command_line_names_a_resumed_conversation_and_outranks_an_earlier_processs_id() {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", None)]);
    let resume = |id: &str| {
        let agent = lab.agent_process();
        lab.herdr.state().update("w1:p1", |pane| {
            pane.foreground = vec![agent.pid()];
            pane.argv = vec!["copilot".into(), format!("--resume={id}")];
        });
        agent
    };
    lab.prompt("first", "one");
    lab.prompt("second", "two");
    let agent = resume("first");
    lab.row("first", json!({ "status": "idle", "locations": [{ "on_screen": true }] }));
    lab.herdr.state().update("w1:p1", |pane| pane.session = Some(("copilot".into(), "first".into())));
    lab.wait_for_snapshots(2);
    drop(agent);
    let _agent = resume("second");
    lab.row("second", json!({ "status": "idle", "locations": [{ "on_screen": true }] }));
    lab.row("first", json!({ "status": "ended" }));
}

#[test]
fn a_name_on_the_command_line_is_not_taken_for_an_id() {
    let argv = vec!["copilot".into(), "--resume=plums".into()];
    let lab = Lab::new([FakePane { argv, ..FakePane::agent("w1:p1", "copilot", "idle", None) }]);
    let _agent = start_in(&lab, "w1:p1");
    lab.rows();
    lab.wait_for_snapshots(2);
    assert_includes(&json!(lab.rows()), json!([{ "native_session_id": null }]));
}

#[test]
fn a_running_agent_keeps_its_row_when_herdr_loses_it_and_its_id() {
    let lab = Lab::new([FakePane::agent("w1:p1", "pi", "idle", Some("one"))]);
    pi_prompt(&lab, "one");
    pi_answer(&lab, "one");
    let _agent = start_in(&lab, "w1:p1");
    lab.row("one", json!({ "status_source": "provider" }));
    lab.herdr.state().update("w1:p1", |pane| {
        pane.agent = None;
        pane.session = None;
    });
    lab.row("one", json!({ "status": "unknown", "resume_command": null, "notes": [{ "kind": "out_of_sight" }] }));
    lab.herdr.state().update("w1:p1", |pane| pane.agent = Some("pi".into()));
    lab.row("one", json!({ "status": "idle", "locations": [{ "on_screen": true }], "notes": [] }));
    assert_eq!(lab.rows().len(), 1);
}

#[cfg(unix)]
#[test]
fn a_suspended_agent_says_so_and_ends_only_with_its_process() {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "working", None)]);
    lab.prompt("one", "go");
    let agent = lab.spawn_owner("w1:p1", "one");
    lab.row("one", json!({ "status": "working", "status_source": "provider" }));
    agent.signal(rustix::process::Signal::STOP);
    lab.herdr.state().update("w1:p1", |pane| pane.agent = None);
    let place = json!([{ "pane_id": "w1:p1", "on_screen": false }]);
    let suspended = json!([{ "kind": "suspended" }]);
    lab.row(
        "one",
        json!({ "status": "unknown", "owner": { "kind": "herdr_pane" }, "locations": place, "notes": suspended }),
    );
    assert!(lab.text(&["ls"]).contains("suspended"));
    drop(agent);
    lab.row("one", json!({ "status": "ended", "notes": [] }));
}

#[test]
fn a_cleared_conversation_says_that_its_agent_has_moved_on_and_an_empty_one_cannot_be_resumed() {
    let lab = Lab::new([FakePane::agent("w1:p1", "claude", "idle", None)]);
    let agent = start_in(&lab, "w1:p1");
    for id in ["before", "after"] {
        let record = json!({ "sessionId": id, "status": "idle" });
        lab.write_claude_pid_file(agent.pid(), &record);
        lab.row(id, json!({ "status": "idle" }));
    }
    let note = json!({ "kind": "moved_on", "conversation_id": lab.row("after", json!({}))["id"] });
    lab.row("before", json!({ "status": "ended", "notes": [note], "resume_command": null }));
    let shown = lab.text(&["show", "before"]);
    assert!(!shown.contains("process has gone") && !shown.contains("no longer has it"), "{shown}");
}

#[test]
fn an_open_call_is_a_request_only_while_the_process_that_made_it_shows_a_dialog() {
    let lab = Lab::new([FakePane::agent("w1:p1", "codex", "idle", Some("one"))]);
    let agent = start_in(&lab, "w1:p1");
    append_codex_record(&lab, "one", "event_msg", json!({ "type": "task_started", "turn_id": "t1" }));
    let arguments = json!({ "cmd": "touch x" }).to_string();
    let call = json!({ "type": "function_call", "name": "exec_command", "call_id": "c1", "arguments": arguments });
    append_codex_record(&lab, "one", "response_item", call);
    lab.row("one", json!({ "status": "working", "turn": { "id": "t1" }, "waiting_for": null, "requests": [] }));
    retitle(&lab, "w1:p1", "[ ! ] Action Required | demo");
    let waiting = json!({ "kind": "approval", "command": "touch x" });
    lab.row("one", json!({ "status": "blocked", "waiting_for": waiting, "requests": [{ "text": "touch x" }] }));

    lab.ok(&["stop"]);
    drop(agent);
    // Outside Linux a process's start is known to the second.
    let written = jiff::Timestamp::now().as_second();
    eventually(|| jiff::Timestamp::now().as_second() > written);
    let _restarted = start_in(&lab, "w1:p1");
    lab.row("one", json!({ "status": "blocked", "provider_status": null, "waiting_for": null, "turn": null }));
}

#[test]
fn an_ended_turn_is_idle_when_herdr_does_not_know() {
    let lab = Lab::new([]);
    let id = lab.open_scenario("w1:p1", "codex/chat", "unknown");
    lab.row(&id, json!({ "status": "unknown" }));
    let _agent = start_in(&lab, "w1:p1");
    lab.row(&id, json!({ "status": "idle", "status_source": "provider" }));
}

#[test]
fn codexs_titles_outrank_an_id_that_its_daemon_gave_to_the_wrong_pane() {
    let lab = Lab::new([
        FakePane::agent("w1:p1", "codex", "idle", Some("b")),
        FakePane::agent("w2:p1", "codex", "idle", None),
    ]);
    write(lab.home.join(".codex/app-server-daemon/daemon.pid"), json!({ "pid": std::process::id() }).to_string());
    for (pane, id, name) in [("w1:p1", "a", "Apples"), ("w2:p1", "b", "Beans")] {
        codex_thread(&lab, id, name);
        retitle(&lab, pane, &format!("{name} | demo"));
    }
    lab.row(
        "a",
        json!({ "locations": [{ "pane_id": "w1:p1", "on_screen": true }], "owner": { "kind": "herdr_pane" } }),
    );
    lab.row("b", json!({ "locations": [{ "pane_id": "w2:p1", "on_screen": true }] }));
    lab.ok(&["kill", "b", "--force"]);
    assert_includes(&json!(lab.herdr_requests("pane.close")), json!([{ "pane_id": "w2:p1" }]));

    codex_thread(&lab, "c", "Apples");
    retitle(&lab, "w1:p1", "[ . ] Action Required | Apples | demo");
    let rows = until(
        || lab.ok(&["ls"])["conversations"].take(),
        |rows| includes(rows, &json!([{ "native_session_id": null }])),
    );
    assert_includes(&rows[0], json!({ "title": "Apples", "status": "blocked" }));
    assert!(rows[0]["notes"][0]["message"].as_str().unwrap().contains("/rename"));
}

#[test]
fn doctor_knows_a_hook_that_codex_does_not_trust_and_its_daemon() {
    let lab = Lab::new([]);
    let home = lab.home.join(".codex");
    let script = if cfg!(windows) { "herdr-agent-state.ps1" } else { "herdr-agent-state.sh" };
    write(home.join(script), "");
    write(
        home.join("hooks.json"),
        json!({ "hooks": { "SessionStart": [{}, { "hooks": [{ "command": script }] }] } }).to_string(),
    );
    let check =
        || lab.ok(&["doctor"])["checks"].as_array().unwrap().iter().find(|it| it["name"] == "codex").unwrap().clone();
    let trust = |group: u8| {
        let entry = format!("[hooks.state.\"/x/hooks.json:session_start:{group}:0\"]\ntrusted_hash = \"sha256:0\"\n");
        write(home.join("config.toml"), entry);
    };
    trust(0);
    assert!(check()["fix"].as_str().unwrap().contains("Hooks need review"));
    trust(1);
    write(home.join("app-server-daemon/daemon.pid"), json!({ "pid": std::process::id() }).to_string());
    assert!(check()["ok"] == true && check()["detail"].as_str().unwrap().contains("--no-daemon"));
}
