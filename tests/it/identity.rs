//! Each row has the right conversation, owner and status.

use crate::support::*;

#[test]
fn every_recorded_scenario_reads_through_the_binary_and_no_file_changes() {
    let scenarios = files_in(&fixture("transcripts")).into_keys().filter(|path| path.ends_with("expected.json"));
    let mut count = 0;
    for expected in scenarios {
        let scenario = expected
            .parent()
            .unwrap()
            .strip_prefix(fixture("transcripts"))
            .unwrap()
            .to_str()
            .unwrap()
            .replace('\\', "/");
        let lab = Lab::new([]);
        let id = lab.open_scenario("w1:p1", &scenario, "idle");
        let homes =
            || [".copilot", ".claude", ".codex", ".pi", ".omp", ".local"].map(|home| files_in(&lab.home.join(home)));
        let before = homes();
        let expected = read_json(expected);
        let page = lab.ok(&["logs", &id]);
        let of_kind = |kind: &str| {
            json!(page["entries"].as_array().unwrap().iter().filter(|entry| entry["kind"] == kind).collect::<Vec<_>>())
        };
        assert_includes(&of_kind("message"), expected["messages"].clone());
        assert_includes(
            &of_kind("tool_call"),
            expected["tool_calls"].as_array().unwrap().iter().map(|tool| json!({ "tool": tool })).collect(),
        );
        assert!(page["complete"] == true && homes() == before, "{scenario}");
        count += 1;
    }
    assert!(count >= 83);
}

#[test]
fn the_recorded_lifecycle_gives_the_right_rows_at_every_step() {
    const A: &str = "14b6d564-3829-4106-8dbc-4f11ed903f99";
    const B: &str = "cb0e9696-6d29-4d91-875a-d4df6bfa0fd6";
    let row = |id, status, source, pane, on_screen| json!({ "native_session_id": id, "status": status, "identity_source": source, "locations": [{ "pane_id": pane, "on_screen": on_screen }] });
    let a = |status| row(A, status, "provider", "w1:p1", true);
    let ended = |id| json!({ "native_session_id": id, "status": "ended" });
    // No transcripts were recorded, so the one off screen has no status.
    let after_new = |pane| json!([row(A, "unknown", "provider", pane, false), row(B, "idle", "provider", pane, true)]);
    let lab = Lab::new([]);
    let mut agents = std::collections::BTreeMap::new();
    for step in read_json(fixture("herdr/copilot-lifecycle.json")).as_array().unwrap() {
        let name = step["step"].as_str().unwrap();
        let expected = match name {
            "empty" | "shell" => json!([]),
            "copilot-started-no-prompt" | "first-turn-done" | "second-turn-done" | "approved" => json!([a("idle")]),
            "working" | "background-shell-running" => json!([a("working")]),
            "approval-pending" => json!([a("blocked")]),
            "after-new" | "after-new-first-turn" => after_new("w1:p1"),
            "moved-to-new-workspace" | "tagged" => after_new("w2:p1"),
            "restarted-at-once" => json!([row(A, "unknown", "herdr", "w2:p1", true), ended(B)]),
            "restarted-after-12s" => json!([row(A, "idle", "herdr", "w2:p1", true), ended(B)]),
            "restarted-first-turn" => json!([row(A, "idle", "provider", "w2:p1", true), ended(B)]),
            _ => json!([ended(A), ended(B)]),
        };
        // The recorded processes are long dead, so a live one stands in for each.
        let mut processes = step["pane.process_info"].clone();
        let foreground =
            processes.pointer_mut("/result/process_info/foreground_processes").and_then(Value::as_array_mut);
        let recorded: Vec<u64> =
            foreground.iter().flat_map(|list| list.iter()).map(|process| process["pid"].as_u64().unwrap()).collect();
        agents.retain(|pid, _| recorded.contains(pid));
        for (process, pid) in foreground.into_iter().flatten().zip(recorded) {
            process["pid"] = agents.entry(pid).or_insert_with(|| lab.agent_process()).pid().into();
        }
        for (id, lock) in step["copilot_locks"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|lock| lock.as_str()?.strip_suffix(".lock")?.split_once("/inuse."))
        {
            lab.lock(id, agents[&lock.parse().unwrap()].pid());
        }
        match name {
            "first-turn-done" => lab.set_title(A, "hello there"),
            "after-new-first-turn" => lab.set_title(B, "second conversation"),
            _ => {}
        }
        lab.herdr.state().recorded_replies =
            [("session.snapshot".into(), step["session.snapshot"].clone()), ("pane.process_info".into(), processes)]
                .into();
        for event in step["events"].as_array().unwrap() {
            lab.herdr.state().emit(event["event"].as_str().unwrap(), event["data"].clone());
        }
        let sorted = || {
            let mut rows = lab.rows();
            rows.sort_by_key(|row| row["native_session_id"].to_string());
            (name, json!(rows))
        };
        until(sorted, |(_, rows)| includes(rows, &expected));
    }
}

#[test]
fn an_agent_without_an_id_has_a_hint_and_a_screen_and_nothing_is_guessed() {
    let lab = Lab::new([FakePane { screen: "hello".into(), ..FakePane::agent("w1:p1", "copilot", "idle", None) }]);
    let id = lab.install_scenario("copilot/chat-idle");
    let _other = lab.install_scenario("copilot/compact");
    let provisional = lab.row(
        "unmanaged/default/w1_p1",
        json!({ "native_session_id": null, "identity_source": "none", "notes": [{ "kind": "no_native_id" }] }),
    );
    let target = provisional["id"].as_str().unwrap();
    let error = lab.fails(&["logs", target], 1, "transcript_unavailable", "no_native_id");
    assert!(error["message"].as_str().unwrap().contains("integration for copilot; `herdr-spyglass doctor`"));
    assert_eq!(lab.ok(&["screen", target])["text"], "hello");

    let mut events = lab.http().events();
    lab.herdr.state().pane("w1:p1").unwrap().session = Some(("copilot".into(), id.clone()));
    let named = lab.row(target, json!({ "native_session_id": id, "path": provisional["path"], "notes": [] }));
    assert_includes(
        &events.find(|event| event["type"] == "removed").unwrap(),
        json!({ "conversation_id": target, "replaced_by": named["id"] }),
    );
    assert_eq!(lab.rows().len(), 1);
}

#[test]
fn a_late_id_of_a_known_conversation_keeps_its_path_and_both_names_resolve() {
    let lab = Lab::new([
        FakePane::agent("w1:p1", "copilot", "idle", Some("native")),
        FakePane::agent("w1:p2", "copilot", "idle", None),
    ]);
    let provisional = lab.row("unmanaged/default/w1_p2", json!({}));
    lab.herdr.state().close("w1:p1");
    lab.row("native", json!({ "status": "ended" }));
    lab.herdr.state().update("w1:p2", |pane| pane.session = Some(("copilot".into(), "native".into())));
    lab.row(
        "unmanaged/default/w1_p2",
        json!({ "native_session_id": "native", "path": "unmanaged/default/w1_p1", "status": "idle" }),
    );
    lab.ok(&["stop"]);
    lab.row(&provisional["id"].as_str().unwrap()[..8], json!({ "native_session_id": "native" }));
    assert_eq!(lab.rows().len(), 1);
}

#[test]
fn another_agents_session_on_a_pane_is_stated_and_not_used() {
    let lab = Lab::new([]);
    let codex = lab.install_scenario("codex/chat");
    lab.herdr
        .state()
        .open(FakePane { session: Some(("codex".into(), codex)), ..FakePane::agent("w1:p1", "claude", "idle", None) });
    let expected = json!([{ "provider": "claude", "native_session_id": null, "notes": [{ "kind": "session_mismatch" }, { "kind": "no_native_id" }] }]);
    assert_includes(&json!(lab.rows()), expected);
}

#[test]
fn an_id_that_flips_and_returns_makes_exactly_two_conversations() {
    let lab = Lab::new([FakePane::agent("w1:p1", "claude", "idle", Some("first"))]);
    let first = lab.row("first", json!({}));
    for id in ["second", "first"] {
        lab.herdr.state().update("w1:p1", |pane| pane.session = Some(("claude".into(), id.into())));
        lab.row(id, json!({ "status": "idle", "identity_source": "herdr", "owner": { "confirmed": false } }));
    }
    assert_includes(
        &json!(lab.rows()),
        json!([{ "id": first["id"] }, { "native_session_id": "second", "status": "ended" }]),
    );
}

#[test]
fn after_new_each_conversation_has_its_own_row_and_the_title_says_which_is_shown() {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "working", Some("old"))]);
    let agent = lab.spawn_owner("w1:p1", "old");
    for id in ["old", "new"] {
        lab.lock(id, agent.pid());
        lab.set_title(id, &format!("{id} - one"));
        lab.prompt(id, id);
        lab.answer(id, "done");
    }
    let show = |title: &str| lab.herdr.state().update("w1:p1", |pane| pane.title = Some(title.into()));
    show("new - one - Thinking - GitHub Copilot");
    lab.row("new", json!({ "locations": [{ "on_screen": true }], "herdr_status": "working", "status": "idle", "notes": [{ "kind": "herdr_id_stale" }] }));
    lab.row("old", json!({ "locations": [{ "on_screen": false }], "herdr_status": null, "owner": { "pid": agent.pid(), "confirmed": true } }));
    lab.fails(&["screen", "old"], 1, "terminal_unavailable", "not_on_screen");
    assert_eq!([lab.messages("old"), lab.messages("new")], [["old", "done"], ["new", "done"]]);

    show("something else");
    for id in ["old", "new"] {
        lab.row(id, json!({ "locations": [{ "on_screen": null }], "herdr_status": null, "notes": [{ "kind": "on_screen_unknown" }] }));
        assert_eq!(lab.ok(&["screen", id])["on_screen"], Value::Null);
    }
    lab.unlock("new", agent.pid());
    lab.row("new", json!({ "status": "ended", "owner": { "kind": "none" } }));
    lab.row("old", json!({ "locations": [{ "on_screen": true }] }));
}

#[test]
fn a_conversation_resumed_inside_the_agent_is_on_screen_before_it_is_locked() {
    let lab = Lab::new([FakePane {
        title: Some("What does this project do? - GitHub Copilot".into()),
        ..FakePane::agent("w1:p1", "copilot", "idle", None)
    }]);
    let resumed = lab.install_scenario("copilot/chat-idle");
    let _agent = lab.spawn_owner("w1:p1", "fresh");
    lab.row(&resumed, json!({ "locations": [{ "on_screen": true }], "owner": { "confirmed": false } }));
    lab.row("fresh", json!({ "locations": [{ "on_screen": false }] }));
}

#[test]
fn a_resumed_agent_that_holds_nothing_yet_is_followed_to_another_conversation() {
    let title = Some("What does this project do? - GitHub Copilot".into());
    let lab = Lab::new([FakePane { title, ..FakePane::agent("w1:p1", "copilot", "idle", Some("restored")) }]);
    lab.set_title("restored", "The one that herdr resumed");
    lab.row(&lab.install_scenario("copilot/chat-idle"), json!({ "locations": [{ "on_screen": true }] }));
    lab.row("restored", json!({ "locations": [{ "on_screen": false }], "identity_source": "herdr" }));
}

#[test]
fn a_conversation_is_not_idle_while_its_other_pane_cannot_be_seen() {
    let lab = Lab::new([FakePane::agent("w1:p1", "codex", "idle", Some("native"))]);
    let work = lab.session("work", [FakePane::agent("w1:p1", "codex", "blocked", Some("native"))]);
    lab.row("native", json!({ "status": "blocked" }));
    work.state().fault = InjectedFault::RepliesWith("nonsense".into());
    lab.row("native", json!({ "status": "unknown", "locations": [{ "on_screen": true }, { "herdr_session": "work", "on_screen": null }] }));
}

#[test]
fn the_shallowest_holder_below_the_foreground_is_the_panes_agent() {
    // This process is the parent of the agents, as a launcher is.
    let lab = Lab::new([FakePane {
        foreground: vec![std::process::id()],
        ..FakePane::agent("w1:p1", "claude", "idle", Some("stale"))
    }]);
    let child = lab.agent_process();
    let announce = |pid: u32, id| lab.write_claude_pid_file(pid, &json!({ "sessionId": id, "status": "busy" }));
    announce(child.pid(), "child");
    lab.row("child", json!({ "identity_source": "provider", "status": "working", "owner": { "kind": "herdr_pane", "pid": child.pid() } }));
    announce(std::process::id(), "parent");
    lab.row("parent", json!({ "locations": [{ "on_screen": true }] }));
    lab.row("child", json!({ "locations": [] }));
    assert_eq!(lab.rows().len(), 2);
}

#[test]
fn the_owner_follows_the_locks_and_a_killed_agent_is_not_blocked_for_ever() {
    let lab = Lab::new([FakePane::agent("w1:p9", "gemini", "idle", None)]);
    let id = lab.open_scenario("w1:p1", "copilot/approval-pending", "idle");
    let agent = lab.spawn_owner("w1:p1", &id);
    let outsider = lab.agent_process();
    let waiting = json!({ "kind": "approval", "tool": "bash", "command": "touch notes.txt && echo created" });
    lab.row(&id, json!({ "status": "blocked", "status_source": "provider", "status_confirmed": true, "herdr_status": "idle", "waiting_for": waiting }));
    lab.lock(&id, outsider.pid());
    lab.row(&id, json!({ "owner": { "kind": "contested", "confirmed": true } }));
    drop(agent);
    lab.herdr.state().close("w1:p1");
    lab.row(&id, json!({ "owner": { "kind": "other_process", "pid": outsider.pid() }, "status": "blocked", "locations": [], "resume_command": null }));
    drop(outsider);
    lab.row(&id, json!({ "owner": { "kind": "none", "pid": null }, "status": "ended", "waiting_for": null }));
    assert_eq!(files_in(&lab.copilot_dir(&id)).len(), 4, "dead processes' locks are left alone");
}

#[test]
fn the_agents_record_outranks_every_status_of_herdrs_but_blocked() {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    lab.prompt("native", "go");
    lab.row("native", json!({ "status": "idle", "status_source": "herdr", "status_confirmed": false }));
    let _agent = lab.spawn_owner("w1:p1", "native");
    lab.row("native", json!({ "status": "working", "status_source": "provider", "herdr_status": "idle" }));
    lab.herdr.state().set_status("w1:p1", "blocked");
    lab.row("native", json!({ "status": "blocked", "status_source": "herdr", "provider_status": "working" }));
}

#[test]
fn an_agent_with_background_work_is_idle_and_a_plain_wait_goes_on() {
    let lab = Lab::new([]);
    let id = lab.open_scenario("w1:p1", "copilot/background-running", "idle");
    let _agent = lab.spawn_owner("w1:p1", &id);
    lab.row(&id, json!({ "status": "idle", "background_work": true }));
    assert!(lab.text(&["ls"]).contains("idle (background work)"));
    let output = lab.run(&["wait", &id, "--timeout", "1s"]);
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&output.stderr).contains("still runs in the background"), "{output:?}");
    lab.ok(&["wait", &id, "--until", "idle"]);
    lab.append_event(&id, "system.notification", json!({ "kind": { "type": "shell_completed", "shellId": "0" } }));
    lab.row(&id, json!({ "status": "idle", "background_work": false }));
}

#[test]
fn one_conversation_in_two_panes_is_one_row() {
    let lab = Lab::new(["w1:p1", "w1:p2"].map(|pane| FakePane::agent(pane, "codex", "idle", Some("native"))));
    assert_includes(&json!(lab.rows()), json!([{ "locations": [{ "pane_id": "w1:p1" }, { "pane_id": "w1:p2" }] }]));
}

#[test]
fn an_agent_without_a_reader_is_listed_with_its_gap_unless_left_out() {
    let lab = Lab::new([
        FakePane::agent("w1:p1", "gemini", "idle", Some("native")),
        FakePane::agent("w1:p2", "amp", "idle", None),
    ]);
    let gap =
        json!({ "views": { "terminal": { "available": true }, "transcript": { "reason": "unsupported_provider" } } });
    assert_includes(&json!(lab.rows()), json!([gap, gap]));
    lab.ok(&["stop"]);
    lab.configure("[herdr]\nproviders = \"supported\"");
    assert_eq!(lab.rows(), [] as [Value; 0]);
}

#[test]
fn a_hostile_id_or_path_opens_nothing() {
    let lab = Lab::new([
        FakePane::agent("w1:p1", "copilot", "idle", Some("../../x")),
        FakePane::agent("w1:p2", "pi", "idle", Some("/tmp/1_secret.jsonl")),
    ]);
    lab.prompt("../../x", "secret");
    lab.fails(&["logs", "unmanaged/default/w1_p1"], 1, "transcript_unavailable", "invalid_native_id");
    lab.fails(&["logs", "unmanaged/default/w1_p2"], 1, "transcript_unavailable", "not_found");
}

#[test]
fn a_moved_home_and_a_reported_path_are_honoured() {
    let lab = Lab::new([]);
    let id = lab.install_scenario("pi/branch");
    std::fs::rename(lab.home.join(".pi/agent"), lab.home.join("moved")).unwrap();
    lab.configure("[providers.pi]\nhome = \"~/moved\"");
    let file = files_in(&lab.home.join("moved")).into_keys().next().unwrap();
    lab.herdr.state().open(FakePane::agent("w1:p1", "pi", "idle", file.to_str()));
    assert_eq!(lab.messages(&id).len(), 4);
}

#[test]
fn search_finds_messages_and_titles_and_its_cursor_opens_there() {
    let lab = Lab::new([FakePane {
        title: Some("Plums to sort".into()),
        ..FakePane::agent("w1:p3", "gemini", "idle", None)
    }]);
    let id = lab.open_scenario("w1:p1", "claude/rewind", "idle");
    lab.open_scenario("w1:p2", "opencode/chat", "idle");
    let http = lab.http();
    let found = lab.ok(&["search", "PLUMS"]);
    let snippets = ["Plums are fine.", "Replacement question about plums.", "Plums to sort"]
        .map(|snippet| json!({ "snippet": snippet }));
    assert_includes(&found, json!({ "complete": true, "matches": snippets }));
    for direction in ["before", "after"] {
        let page = http.ok(&format!(
            "/v1/conversations/{id}/transcript?limit=1&{direction}={}",
            found["matches"][1]["cursor"].as_str().unwrap()
        ));
        assert_eq!(messages_in(&page), ["Replacement question about plums."]);
    }
    assert_includes(&lab.ok(&["search", "pears"]), json!({ "complete": true, "matches": [] }));
    assert_includes(
        &lab.ok(&["search", "plums", "--limit", "1"]),
        json!({ "complete": false, "gaps": [{ "kind": "match_limit" }] }),
    );
    assert_includes(&found["matches"], json!([{ "role": "assistant" }, { "role": "user" }, { "role": null }]));
    assert!(found["matches"][0]["at"].is_string());
    let narrowed = http.ok("/v1/search?q=plums&limit=1&provider=gemini");
    assert_includes(&narrowed, json!({ "complete": true, "matches": [{ "snippet": "Plums to sort" }] }));
    assert_includes(&http.ok("/v1/search?q=plums&status=working"), json!({ "complete": true, "matches": [] }));
}
