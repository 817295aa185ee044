//! Following herdr: rows appear, move and end as the panes do, and what cannot be seen is never idle or ended.

use crate::support::*;

fn agent(pane: &str, status: &str, id: &str) -> FakePane {
    FakePane::agent(pane, "copilot", status, Some(id))
}

#[test]
fn a_conversation_is_listed_under_its_native_id_with_both_views() {
    let lab = Lab::new([]);
    let id = lab.open_scenario("w1:p1", "copilot/approval-pending", "blocked");
    lab.herdr.state().pane("w1:p1").unwrap().screen = "\x1b[1mRun it?\x1b[0m\x1b]0;title\x07".into();
    assert_includes(
        &json!(lab.rows()),
        json!([{
            "path": "unmanaged/default/w1_p1", "provider": "copilot", "native_session_id": id, "identity_source": "herdr",
            "origin": "herdr", "managed": false, "title": "Create notes.txt for me.", "git_branch": "main", "model": "mock-model",
            "last_message": "I will create the file.", "status": "blocked", "status_source": "herdr", "status_confirmed": false,
            "availability": "live", "owner": { "kind": "herdr_pane", "confirmed": false },
            "locations": [{ "herdr_session": "default", "workspace_label": "demo", "pane_id": "w1:p1", "on_screen": true }],
            "views": { "terminal": { "available": true }, "transcript": { "available": true } },
        }]),
    );
    assert_includes(&lab.ok(&["screen", &id]), json!({ "view": "terminal", "text": "Run it?", "complete": false }));
    assert_eq!(lab.ok(&["screen", &id, "--format", "ansi"])["text"], "\x1b[1mRun it?\x1b[0m");
    assert_eq!(lab.messages(&id), ["Create notes.txt for me.", "I will create the file."]);
}

#[test]
fn the_sidecar_may_start_before_herdr_and_finds_later_sessions() {
    let mut lab = Lab::without_herdr();
    assert!(lab.text(&["ls"]).contains("default on") && lab.text(&["ls"]).contains("is offline"));
    lab.herdr.state().open(agent("w1:p1", "done", "a"));
    lab.herdr.start().unwrap();
    lab.row("unmanaged/default/w1_p1", json!({ "status": "idle", "herdr_status": "done" }));
    let _work = lab.session("Work-2", [agent("w1:p1", "novel", "b")]);
    lab.row("unmanaged/work_2/w1_p1", json!({ "status": "unknown", "herdr_status": "novel", "availability": "live" }));
}

#[test]
fn the_config_can_name_sessions_and_a_variable_adds_a_socket() {
    let lab = Lab::new([agent("w1:p1", "idle", "unwanted")]);
    let _work = lab.session("work", [agent("w1:p1", "idle", "named")]);
    let mut elsewhere = FakeHerdr::new(&lab.home.join("elsewhere.sock"));
    elsewhere.state().open(agent("w1:p1", "idle", "added"));
    elsewhere.start().unwrap();
    lab.configure("[herdr]\nsessions = [\"work\"]");
    let lab = lab.with("HERDR_SOCKET_PATH", elsewhere.socket());
    assert_includes(&json!(lab.rows()), json!([{ "native_session_id": "added" }, { "native_session_id": "named" }]));
}

#[test]
fn replayed_events_make_no_ghost_rows() {
    let lab = Lab::new([agent("w1:p1", "idle", "real")]);
    for number in 2..22 {
        let pane = format!("w1:p{number}");
        lab.herdr.state().open(agent(&pane, "working", &format!("ghost{number}")));
        lab.herdr.state().close(&pane);
    }
    let mut events = lab.http().events();
    assert_includes(
        &events.next().unwrap(),
        json!({ "type": "snapshot", "conversations": [{ "native_session_id": "real" }] }),
    );
    assert_eq!(events.next().unwrap()["type"], "heartbeat");
    assert_eq!(
        lab.herdr_requests("events.subscribe").len(),
        1,
        "a subscription that is written to gets closed and renewed"
    );
}

#[test]
fn a_silent_status_change_shows_amid_a_stream_of_other_events() {
    let lab = Lab::new([]);
    lab.ok(&["start"]);
    lab.herdr.state().open(agent("w1:p1", "idle", "a"));
    lab.row("unmanaged/default/w1_p1", json!({ "status": "idle" }));
    lab.herdr.state().set_status("w1:p1", "working");
    eventually(|| {
        for kind in ["tab_closed", "pane_moved", "novel_event"] {
            lab.herdr.state().emit(kind, json!({}));
        }
        lab.rows()[0]["status"] == "working"
    });
}

#[test]
fn a_pane_whose_events_were_lost_is_found_anyway() {
    let lab = Lab::new([]);
    lab.ok(&["start"]);
    lab.herdr.state().panes.push(agent("w1:p1", "idle", "a"));
    lab.row("unmanaged/default/w1_p1", json!({ "status": "idle" }));
}

#[test]
fn a_changed_screen_is_delivered_although_its_revision_is_the_same() {
    let lab = Lab::new([agent("w1:p1", "idle", "conversation")]);
    let http = lab.http();
    for text in ["one", "two", "three"] {
        lab.herdr.state().pane("w1:p1").unwrap().screen = text.into();
        assert_eq!(http.ok("/v1/conversations/conversation/terminal")["text"], text);
    }
}

#[test]
fn moves_and_restarts_keep_one_row_with_its_id_and_path() {
    let mut lab = Lab::new([agent("w1:p1", "working", "native"), FakePane::agent("w1:p2", "gemini", "idle", None)]);
    let names = |lab: &Lab| {
        lab.rows()
            .iter()
            .map(|row| (row["id"].to_string(), row["path"].to_string()))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let before = names(&lab);
    lab.herdr.state().update("w1:p1", |pane| pane.id = "w2:p1".into());
    lab.herdr.state().update("w1:p2", |pane| pane.id = "w2:p2".into());
    lab.row("unmanaged/default/w1_p2", json!({ "locations": [{ "pane_id": "w2:p2" }] }));
    lab.ok(&["stop"]);
    assert_eq!(names(&lab), before);

    lab.herdr.stop();
    lab.herdr.state().panes = vec![FakePane { state_change_seq: 0, ..agent("w2:p1", "idle", "native") }];
    lab.herdr.start().unwrap();
    lab.row(
        "native",
        json!({ "availability": "live", "herdr_status": "idle", "status": "unknown", "last_known_status": "working" }),
    );
    lab.row("unmanaged/default/w1_p2", json!({ "status": "ended" }));
    assert_eq!(names(&lab), before);
}

#[test]
fn a_live_handoff_is_neither_an_end_nor_a_finished_turn() {
    let lab = Lab::new([agent("w1:p1", "working", "native")]);
    let events = lab.http().events();
    let mut wait = lab.spawn(&["wait", "native", "--json"]);
    lab.herdr.state().panes.clear();
    lab.herdr.state().generation += 1;
    lab.row("native", json!({ "availability": "stale" }));
    lab.herdr.state().open(agent("w1:p1", "idle", "native"));
    lab.row("native", json!({ "availability": "live", "herdr_status": "idle", "status": "unknown" }));
    lab.herdr.state().set_status("w1:p1", "blocked");

    let statuses =
        events.filter(|event| event["type"] == "conversation").map(|event| event["conversation"]["status"].clone());
    assert!(statuses.take_while(|status| status != "blocked").all(|status| status == "unknown"));
    assert_eq!(wait.exit_code(), Some(4));
    assert_eq!(lab.rows().len(), 1);
}

#[test]
fn a_session_without_a_detected_agent_is_unknown_and_readable() {
    let lab = Lab::new([]);
    let id = lab.install_scenario("copilot/chat-idle");
    lab.herdr.state().open(FakePane { agent: None, ..agent("w1:p1", "unknown", &id) });
    lab.row(
        &id,
        json!({ "provider": "copilot", "status": "unknown", "availability": "live", "owner": { "kind": "unknown" } }),
    );
    assert_eq!(lab.messages(&id).len(), 4);
}

#[test]
fn a_stopped_herdr_leaves_its_rows_offline_and_unknown_across_a_restart() {
    let mut lab = Lab::new([agent("w1:p2", "working", "other")]);
    let id = lab.open_scenario("w1:p1", "copilot/chat-idle", "working");
    lab.ok(&["start"]);
    lab.herdr.stop();
    let offline = json!({ "availability": "offline", "status": "unknown", "last_known_status": "working", "status_source": "none" });
    let observed_at = lab.row(&id, offline.clone())["observed_at"].clone();
    lab.fails(&["screen", &id], 1, "terminal_unavailable", "offline");
    assert_eq!(lab.messages(&id).len(), 4);
    lab.ok(&["stop"]);
    assert_eq!(lab.row(&id, offline.clone())["observed_at"], observed_at);
    assert_includes(&json!(lab.rows()), json!([offline, offline]));
}

#[test]
fn a_frozen_herdr_goes_stale_and_delays_no_other_session() {
    let lab = Lab::new([agent("w1:p1", "idle", "frozen")]);
    let work = lab.session("work", [agent("w1:p1", "idle", "well")]);
    let mut changes = lab.http().events().filter(|event| event["type"] == "conversation");
    lab.herdr.state().fault = InjectedFault::Frozen;
    // The first hook leaves a read of the frozen herdr hanging. An event that waited for that read would arrive
    // only after the read's failure.
    for status in ["blocked", "working", "idle"] {
        work.state().set_status("w1:p1", status);
        lab.text(&["hook"]);
        assert_includes(
            &changes.next().unwrap()["conversation"],
            json!({ "native_session_id": "well", "status": status }),
        );
    }
    lab.row("frozen", json!({ "availability": "stale", "status": "unknown", "last_known_status": "idle" }));
    lab.herdr.state().fault = InjectedFault::None;
    lab.row("frozen", json!({ "availability": "live", "status": "idle" }));
}

#[test]
fn a_reply_that_makes_no_sense_is_a_named_state_and_never_an_empty_list() {
    let lab = Lab::new([agent("w1:p1", "idle", "native")]);
    let oversized = format!("{{\"result\":\"{}\"}}", "x".repeat(9 << 20));
    for line in
        ["not json", r#"{"id":"x","result":{"snapshot":{}}}"#, r#"{"result":{"snapshot":{"panes":[7]}}}"#, &oversized]
    {
        lab.row("native", json!({ "status": "idle" }));
        lab.herdr.state().fault = InjectedFault::RepliesWith(line.to_owned());
        lab.row("native", json!({ "availability": "stale", "status": "unknown" }));
        assert_eq!(lab.ok(&["status"])["herdr_sessions"][0]["problem"]["kind"], "bad_reply");
        lab.herdr.state().fault = InjectedFault::None;
    }
}

#[cfg(unix)]
#[test]
fn a_marker_file_in_place_of_the_socket_is_named() {
    let lab = Lab::without_herdr();
    write(lab.herdr.socket(), "4242:1");
    lab.ok(&["start"]);
    assert_includes(
        &lab.ok(&["status"])["herdr_sessions"],
        json!([{ "availability": "offline", "problem": { "kind": "not_a_socket" } }]),
    );
}

#[test]
fn an_ended_conversation_stays_readable_and_comes_back_as_itself() {
    let lab = Lab::new([agent("w1:p9", "idle", "other")]);
    let id = lab.open_scenario("w1:p1", "copilot/chat-idle", "idle");
    let before = lab.row(&id, json!({ "resume_command": null }));
    lab.herdr.state().close("w1:p1");
    lab.row(&id, json!({ "status": "ended", "locations": [], "resume_command": format!("copilot --resume={id}") }));
    lab.fails(&["screen", &id], 1, "terminal_unavailable", "ended");
    assert_eq!((lab.messages(&id).len(), lab.ok(&["ls"])["conversations"].as_array().unwrap().len()), (4, 1));
    lab.herdr.state().open(agent("w5:p5", "idle", &id));
    lab.row(&id, json!({ "status": "idle", "id": before["id"], "path": before["path"], "resume_command": null }));
}

#[test]
fn session_names_with_one_slug_get_distinct_and_stable_paths() {
    let lab = Lab::new([]);
    let _sessions =
        [lab.session("a-b", [agent("w1:p1", "idle", "one")]), lab.session("a.b", [agent("w1:p1", "idle", "two")])];
    let rows = lab.rows();
    let suffixed = format!("unmanaged/a_b/w1_p1_{}", &rows[1]["id"].as_str().unwrap()[..6]);
    let expected =
        json!([{ "path": "unmanaged/a_b/w1_p1", "id": rows[0]["id"] }, { "path": suffixed, "id": rows[1]["id"] }]);
    lab.ok(&["stop"]);
    assert_includes(&json!(lab.rows()), expected);
}
