//! Several environments in one list, never mixed.

use crate::support::*;

fn lab_named(id: &str) -> Lab {
    let lab = Lab::new([FakePane {
        screen: format!("{id} screen"),
        ..FakePane::agent("w1:p1", "copilot", "idle", Some("same"))
    }]);
    lab.configure(&settings(id, ""));
    lab
}

fn settings(id: &str, more: &str) -> String {
    format!("[environment]\nid = \"{id}\"\nlabel = \"same host\"\n{more}")
}

fn rpc_command(far: &Lab) -> Value {
    json!([binary(), "--home", far.state, "--no-start", "rpc"])
}

fn peer(name: &str, command: &Value) -> String {
    format!("[[peers]]\nname = \"{name}\"\ncommand = {command}\n")
}

/// Two running sidecars with the same label, path, pane and native id. Returns their rows' ids too.
fn near_and_far() -> (Lab, Lab, [String; 2]) {
    let near = lab_named("near");
    let far = lab_named("far");
    near.configure(&settings("near", &peer("box", &rpc_command(&far))));
    let ids = [&far, &near]
        .map(|lab| lab.ok(&["ls", "--environment", "local"])["conversations"][0]["id"].as_str().unwrap().to_owned());
    near.row(&ids[0], json!({ "environment_id": "far", "status": "idle" }));
    let [far_id, near_id] = ids;
    (near, far, [near_id, far_id])
}

#[track_caller]
fn expect_problem(lab: &Lab, name: &str, kind: &str) -> Value {
    let state = || {
        lab.ok(&["ls"])["environments"].as_array().unwrap().iter().find(|state| state["peer"] == name).unwrap().clone()
    };
    until(state, |state| state["problem"]["kind"] == kind)
}

#[test]
fn an_act_means_our_own_pane_although_a_peer_has_one_of_that_name() {
    let (near, far, [near_id, far_id]) = near_and_far();
    for target in ["w1:p1", "same", "unmanaged/default/w1_p1"] {
        assert_eq!(near.ok(&["focus", target])["conversation_id"], near_id);
        assert_ne!(near.envelope(&["interrupt", target]).1["error"]["code"], "ambiguous_target");
    }
    assert_eq!(near.unconfirmed(&["send", "w1:p1", "hi"])["conversation_id"], near_id);
    near.fails(&["send", &far_id, "hi"], 7, "state_conflict", "other_environment");
    assert_eq!(far.herdr_requests("pane.send_input"), [Value::Null; 0]);
}

#[test]
fn one_native_id_in_two_environments_is_two_conversations_each_read_from_its_own_home() {
    let (near, far, [near_id, far_id]) = near_and_far();
    far.prompt("same", "only far");
    near.fails(&["logs", &near_id], 1, "transcript_unavailable", "not_found");
    near.prompt("same", "only near");
    assert_eq!([near.messages(&near_id), near.messages(&far_id)], [["only near"], ["only far"]]);
    assert_eq!(near.ok(&["screen", &far_id])["text"], "far screen");
    assert_includes(
        &near.ok(&["search", "only"])["matches"],
        json!([{ "conversation_id": near_id }, { "conversation_id": far_id }]),
    );
    assert_includes(&near.ok(&["ls", "--environment", "box"])["conversations"], json!([{ "id": far_id }]));
    assert!(near.text(&["ls"]).contains("ENVIRONMENT"));
    for target in ["same", "unmanaged/default/w1_p1"] {
        let error = near.fails(&["show", target], 6, "ambiguous_target", "several_match");
        assert_includes(
            &error["details"]["candidates"],
            json!([{ "environment_id": "near" }, { "environment_id": "far" }]),
        );
    }
    assert_eq!(near.http().bearer(&far.token()).get("/v1/environment").status, 401);
}

#[test]
fn a_peers_events_pass_through_and_nothing_acts_on_it() {
    let (near, far, [_, far_id]) = near_and_far();
    let mut wait = near.spawn(&["wait", &far_id, "--until", "blocked"]);
    near.fails(&["send", &far_id, "hi"], 7, "state_conflict", "other_environment");
    near.fails(&["kill", &far_id, "--force"], 7, "state_conflict", "other_environment");
    far.herdr.state().set_status("w1:p1", "blocked");
    assert_eq!(wait.exit_code(), Some(0));
    assert!(
        [&near, &far]
            .iter()
            .all(|lab| lab.herdr_requests("pane.send_input").is_empty() && lab.herdr_requests("pane.close").is_empty())
    );
}

#[test]
fn a_peer_is_added_renamed_and_removed_by_editing_the_config() {
    let near = lab_named("near");
    let far = lab_named("far");
    far.ok(&["start"]);
    let mut events = near.http().events();
    for name in ["box", "renamed"] {
        near.configure(&settings("near", &peer(name, &rpc_command(&far))));
        events.find(|event| event["environments"][1]["peer"] == name && event["conversations"].is_array());
        let live = json!([{ "environment_id": "far", "status": "idle" }]);
        until(|| near.ok(&["ls", "--environment", name]), |listing| includes(&listing["conversations"], &live));
    }
    near.configure(&settings("near", ""));
    let only_near = json!({ "environments": [{ "id": "near" }], "conversations": [{ "environment_id": "near" }] });
    events.find(|event| includes(event, &only_near));
    assert_includes(&near.ok(&["ls", "--all"]), only_near);
}

#[cfg(unix)]
#[test]
fn an_edit_leaves_an_unchanged_peer_connected_and_a_new_command_replaces_the_old_one() {
    let near = lab_named("near").with("SOME_TOKEN", "withheld");
    let far = lab_named("far");
    let far_id = far.rows()[0]["id"].as_str().unwrap().to_owned();
    near.ok(&["start"]);
    let script = near.script("reach", "echo started >> \"$HOME/starts\"; exec \"$@\"");
    let counted = peer("box", &json!([script, binary(), "--home", far.state, "--no-start", "rpc"]));
    near.configure(&settings("near", &counted));
    near.row(&far_id, json!({ "status": "idle" }));

    near.configure(&settings("near", &format!("{counted}share = true\n{}", peer("broken", &json!(["/no/such"])))));
    until(|| near.text(&["status"]), |status| status.contains("if it needs a secret variable"));
    near.row(&far_id, json!({ "status": "idle" }));
    assert_eq!(std::fs::read_to_string(near.home.join("starts")).unwrap(), "started\n");

    near.configure(&settings("near", &peer("box", &json!(["/no/such"]))));
    near.row(&far_id, json!({ "availability": "offline", "status": "unknown" }));
}

#[test]
fn a_stopped_peers_rows_stay_offline_across_our_restart_and_then_return() {
    let (near, far, [near_id, far_id]) = near_and_far();
    far.ok(&["stop"]);
    let offline = json!({ "availability": "offline", "status": "unknown", "last_known_status": "idle" });
    near.row(&far_id, offline.clone());
    near.fails(&["logs", &far_id], 1, "transcript_unavailable", "offline");
    assert_includes(&near.ok(&["search", "x"]), json!({ "complete": false, "gaps": [{ "kind": "offline" }] }));
    near.ok(&["stop"]);
    near.row(&far_id, offline);
    near.row(&near_id, json!({ "status": "idle" }));
    far.ok(&["start"]);
    near.row(&far_id, json!({ "status": "idle" }));
}

#[test]
fn a_peer_that_has_become_another_environment_is_refused() {
    let (near, far, [_, far_id]) = near_and_far();
    far.ok(&["stop"]);
    std::fs::remove_dir_all(&far.state).unwrap();
    far.configure(&settings("other", ""));
    far.ok(&["start"]);
    expect_problem(&near, "box", "different_environment");
    assert_includes(
        &json!(near.rows()),
        json!([{ "environment_id": "near" }, { "id": far_id, "availability": "offline" }]),
    );
}

#[test]
fn peers_of_peers_are_not_followed() {
    let (middle, _far, _) = near_and_far();
    let front = lab_named("front");
    front.configure(&settings("front", &peer("middle", &rpc_command(&middle))));
    front.row(middle.rows()[0]["id"].as_str().unwrap(), json!({}));
    let mut environments: Vec<_> =
        until(|| front.rows(), |rows| rows.len() > 1).iter().map(|row| row["environment_id"].to_string()).collect();
    environments.sort();
    assert_eq!(environments, ["\"front\"", "\"near\""]);
}

#[cfg(unix)]
#[test]
fn each_kind_of_bad_peer_gets_a_named_state_and_harms_no_other_row() {
    let near = lab_named("near");
    let far = lab_named("far");
    far.ok(&["start"]);
    let shell = |script: &str| json!([near.script(&format!("s{}", script.len()), script)]);
    let rpc = format!("exec {} --home {} --no-start rpc", binary().display(), far.state.display());
    let bad = [
        ("hangs", shell("exec cat 3>&1 >/dev/null"), "not_answering"),
        ("babbles", shell("exec yes garbage"), "bad_reply"),
        ("refuses", shell("echo 'Permission denied' >&2; exit 255"), "unreachable"),
        ("absent", json!(["/no/such/program"]), "command_failed"),
        ("mirror", rpc_command(&near), "same_environment"),
    ];
    let peers: String = bad.iter().map(|(name, command, _)| peer(name, command)).collect();
    near.configure(&settings(
        "near",
        &(peers + &peer("greets", &shell(&format!("printf 'Welcome!\\n\\377\\nLast login: '; {rpc}")))),
    ));
    for (name, _, kind) in bad {
        assert_eq!(expect_problem(&near, name, kind)["availability"], "offline");
    }
    assert!(
        expect_problem(&near, "refuses", "unreachable")["problem"]["message"].to_string().contains("Permission denied")
    );
    assert_includes(&json!(near.rows()), json!([{ "status": "idle" }, { "status": "idle" }]));
}

#[cfg(unix)]
#[test]
fn a_frozen_peer_goes_stale_by_our_own_clock() {
    let near = lab_named("near");
    let far = lab_named("far");
    let sidecar = far.serve();
    near.configure(&settings("near", &peer("box", &rpc_command(&far))));
    let far_id = far.rows()[0]["id"].as_str().unwrap().to_owned();
    near.row(&far_id, json!({ "status": "idle" }));
    sidecar.signal(rustix::process::Signal::STOP);
    near.row(&far_id, json!({ "status": "unknown", "availability": "stale" }));
    sidecar.signal(rustix::process::Signal::CONT);
    near.row(&far_id, json!({ "status": "idle" }));
}

#[cfg(unix)]
#[test]
fn a_stopped_distro_is_never_booted() {
    let near = lab_named("near");
    let far = lab_named("far");
    let boot = format!(
        "echo \"$*\" > $HOME/booted; exec {} --home {} --no-start rpc",
        binary().display(),
        far.state.display()
    );
    let wsl = near.script("wsl.exe", &format!("if [ $1 = --list ]; then cat $HOME/running; else {boot}; fi"));
    let running = |names: &str| {
        write(near.home.join("running"), names.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
    };
    running("Ubuntu-22.04\r\n");
    near.configure(&settings("near", "[[peers]]\nname = \"wsl\"\nwsl = \"Ubuntu\""));
    far.ok(&["start"]);
    assert!(near.command(&["start"]).env("PATH", wsl.parent().unwrap()).output().unwrap().status.success());
    expect_problem(&near, "wsl", "distro_stopped");
    assert!(!near.home.join("booted").exists());
    running("Debian\r\nUbuntu\r\n");
    until(|| near.rows().len(), |count| *count == 2);
    assert_eq!(
        std::fs::read_to_string(near.home.join("booted")).unwrap(),
        "-d Ubuntu --cd ~ -e .local/bin/herdr-spyglass rpc\n"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn wsl_tags_name_the_distro() {
    let lab = lab_named("wsl").with("WSL_DISTRO_NAME", "Ubuntu");
    lab.ok(&["start"]);
    eventually(|| {
        lab.herdr.state().panes[0].tokens.get("spyglass_origin").is_some_and(|origin| origin == "wsl:Ubuntu")
    });
}

#[cfg(unix)]
#[test]
fn a_newer_peers_unknown_values_spoil_no_other_field_on_the_link_or_in_the_snapshot() {
    let near = lab_named("near");
    let far = lab_named("far");
    far.prompt("same", "hello");
    far.herdr.state().open(FakePane::agent("w1:p2", "copilot", "blocked", Some("plain")));
    let id = far.row("same", json!({ "status": "idle" }))["id"].as_str().unwrap().to_owned();
    let unknown_values = [
        (r#""status":"idle""#, r#""status":"queued","novel":[1]"#),
        (r#""status_source":"herdr""#, r#""status_source":"bridge""#),
        (r#""kind":"herdr_pane""#, r#""kind":"daemon""#),
        (
            r#""transcript":{"available":false,"reason":"not_found""#,
            r#""transcript":{"available":false,"reason":"sealed""#,
        ),
        (&format!(r#""kind":{}"#, far.environment_kind()), r#""kind":"plan9""#),
        (r#""kind":"message""#, r#""kind":"hologram""#),
    ];
    let edits: String = unknown_values.iter().map(|(old, new)| format!("s/{old}/{new}/g\n")).collect();
    write(near.home.join("edits"), edits);
    let rpc = format!("{} --home {} --no-start rpc", binary().display(), far.state.display());
    let newer = near.script(
        "newer",
        &format!("{rpc} | while IFS= read -r line; do printf '%s\\n' \"$line\" | sed -f $HOME/edits; done"),
    );
    near.configure(&settings("near", &peer("box", &json!([newer]))));

    let unknown =
        json!({ "availability": "live", "status": "unknown", "status_source": "none", "owner": { "kind": "unknown" } });
    near.row(&id, unknown);
    near.row("plain", json!({ "status": "blocked", "views": { "transcript": { "reason": "unreadable" } } }));
    assert_includes(&near.ok(&["ls"])["environments"][1], json!({ "kind": null, "problem": null }));
    assert_includes(&near.ok(&["logs", &id])["entries"], json!([{ "text": "hello" }]));

    // The same values now appear in a snapshot, as they would after a downgrade.
    near.ok(&["stop"]);
    far.ok(&["stop"]);
    let mut snapshot = read_json(near.state.join("snapshot.json"));
    snapshot["novel"] = json!({});
    snapshot["peers"][0]["state"]["kind"] = "plan9".into();
    for row in ["/conversations/0", "/peers/0/rows/0"] {
        for field in ["status", "last_known_status", "identity_source", "availability", "owner/kind"] {
            *snapshot.pointer_mut(&format!("{row}/{field}")).unwrap() = "novel".into();
        }
        snapshot.pointer_mut(row).unwrap()["views"]["terminal"]["reason"] = "novel".into();
    }
    write(near.state.join("snapshot.json"), snapshot.to_string());
    assert_eq!(near.rows().len(), 3);
    assert_eq!(near.ok(&["status"])["problems"], json!([]));
}

#[test]
fn a_peers_ended_rows_all_arrive_in_pages() {
    let near = lab_named("near");
    let far = lab_named("far");
    far.add_ended_rows(120);
    far.ok(&["start"]);
    near.configure(&settings("near", &peer("box", &rpc_command(&far))));
    let ids = |lab: &Lab| {
        let rows = lab.rows().into_iter().filter(|row| row["environment_id"] == "far");
        rows.map(|row| row["id"].to_string()).collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(until(|| ids(&near), |ids| ids.len() == 121), ids(&far));
    assert_eq!(near.ok(&["ls"])["environments"][1]["problem"], Value::Null);
}
