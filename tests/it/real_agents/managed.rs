//! Managed agents. The fake herdr cannot host a session of our own, so all of these need real herdr.

use std::fs;

use super::harness::*;

fn answer_of(ask: std::process::Child) -> String {
    let output = ask.wait_with_output().unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}

on_each_agent!(on_real_herdr_an_agent_is_run_prompted_and_killed);

fn on_real_herdr_an_agent_is_run_prompted_and_killed(kind: AgentKind) {
    let fixture = ManagedFixture::new("start_timeout = '25s'");
    let id = fixture.launch(&["-a", kind.name(), "--path", "team/one", "-p", "say: private words"]);
    fixture.ok(&["wait", &id, "--timeout", "40s"]);
    assert_eq!(fixture.text(&["logs", &id, "--last-response"]), "private words\n");
    let expected = json!({ "path": "team/one", "managed": true, "phase": "running", "last_message": "private words" });
    let row = fixture.row(&id, expected);
    assert_eq!(row["control"]["via"], "bridge");
    assert_eq!(fixture.rows().len(), 1);
    fixture.row(&id, json!({ "status": "idle" }));
    assert_eq!(fixture.text(&["send", "team/one", "say: again", "--print"]), "again\n");
    for (path, (bytes, _)) in files_in(fixture.socket().parent().unwrap()) {
        assert!(!String::from_utf8_lossy(&bytes).contains("ANTHROPIC_AUTH_TOKEN"), "{path:?}");
    }
    fixture.ok(&["kill", "team/*"]);
    fixture.row(&id, json!({ "status": "ended", "phase": "ended", "exit_reason": "killed" }));
    fixture.assert_nothing_is_left();
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_thirty_asks_under_a_cap_survive_two_crashes() {
    let fixture = ManagedFixture::new("max = 3");
    fixture.ok(&["start"]);
    let children: Vec<_> =
        (0..30).map(|number| fixture.ask(AgentKind::ALL[number % 3], &format!("say: answer {number}"))).collect();
    for ended in 1..=30 {
        let has_progressed = |rows: &Vec<Value>| {
            let count = |phases: &[&str]| rows.iter().filter(|row| phases.iter().any(|it| row["phase"] == *it)).count();
            assert!(count(&["starting", "running"]) <= 3, "{rows:?}");
            count(&["ended", "lost"]) >= ended
        };
        let rows = || fixture.ok(&["ls", "--all"])["conversations"].as_array().unwrap().clone();
        until(rows, has_progressed);
        if ended % 12 == 0 {
            fixture.kill_sidecar();
        }
    }
    let answers: Vec<String> = children.into_iter().map(answer_of).collect();
    assert_eq!(answers, (0..30).map(|number| format!("answer {number}\n")).collect::<Vec<_>>());
    for row in fixture.ok(&["ls", "--all"])["conversations"].as_array().unwrap() {
        assert_eq!(row["exit_reason"], "completed");
        assert_eq!(fixture.messages(row["id"].as_str().unwrap()).len(), 2, "{row}");
    }
    fixture.assert_nothing_is_left();
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_a_parent_lends_its_only_slot_to_its_child() {
    let fixture = ManagedFixture::new("max = 1");
    let command = "run: herdr-spyglass ask -a claude --name child 'say: from the child' > child.txt";
    let id = fixture.launch(&["--path", "team/lead", "--permissions", "bypass", "--gc", "immediate", "-p", command]);
    let parent = fixture.row(&id, json!({ "exit_reason": "completed" }));
    fixture.row("team/child", json!({ "parent_id": parent["id"], "exit_reason": "completed" }));
    assert_eq!(fs::read_to_string(fixture.project().join("child.txt")).unwrap(), "from the child\n");
    assert!(fixture.text(&["ls", "--all"]).contains("↳ team/child"));
    fixture.assert_nothing_is_left();
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_an_idle_agent_is_parked_and_reaped_and_a_vanished_one_is_lost() {
    let fixture = ManagedFixture::new("agent = 'claude'\npark_after = '1s'\nreap_after = '4s'");
    let id = fixture.launch(&["-p", "say: one"]);
    fixture.row(&id, json!({ "phase": "parked" }));
    until(|| fixture.ok(&["show", &id]).to_string(), |row| row.contains(r#""workspace_label":"idle""#));
    fixture.ok(&["send", &id, "slow: 2"]);
    fixture.row(&id, json!({ "phase": "running" }));
    fixture.row(&id, json!({ "status": "ended", "exit_reason": "reaped" }));
    assert_eq!(fixture.messages(&id).len(), 4);

    let id = fixture.launch(&["--gc", "never"]);
    let row = fixture.row(&id, json!({ "phase": "running" }));
    let orphan = real::call(&fixture.socket(), "workspace.create", json!({}))["root_pane"]["pane_id"].take();
    real::call(&fixture.socket(), "pane.close", json!({ "pane_id": row["locations"][0]["pane_id"] }));
    fixture.row(&id, json!({ "phase": "lost", "exit_reason": "lost" }));
    assert_eq!(fixture.ok(&["status"])["managed"], json!({ "queued": 0, "running": 0, "orphans": [orphan] }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_a_trust_dialog_blocks_and_a_stuck_start_fails() {
    let fixture = ManagedFixture::new("start_timeout = '20s'");
    let untrusted = fixture.home.join("strange");
    fs::create_dir(&untrusted).unwrap();
    let cwd = untrusted.to_str().unwrap();
    fixture.fails(&["ask", "--name", "wary", "--cwd", cwd, "say: trusted"], 4, "blocked", "blocked");
    // `sleep` is no agent, so it is never ready.
    let error = fixture.fails(&["ask", "-a", "sleep", "--cwd", cwd, "hello", "--", "600"], 5, "ended", "failed");
    assert!(error.to_string().contains("was not ready within 20s"), "{error}");
    fixture.row("wary", json!({ "status": "blocked", "phase": "starting" }));
    let [pane] = &fixture.panes()[..] else { panic!("{:?}", fixture.panes()) };
    real::call(&fixture.socket(), "pane.send_keys", json!({ "pane_id": pane["pane_id"], "keys": ["enter"] }));
    fixture.row("wary", json!({ "last_message": "trusted", "exit_reason": "completed" }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_the_fan_out_example_gathers_every_answer() {
    let fixture = ManagedFixture::new("max = 2");
    let mut example = fixture.program("sh");
    example.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/fan-out.sh")).args(["a.rs", "b.rs", "c.rs"]);
    let output = example.current_dir(fixture.project()).output().unwrap();
    let expected = ["a", "b", "c"].map(|file| format!("## {file}.rs\nYou said: Review {file}.rs\n")).concat();
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{output:?}");
}

on_each_agent!(on_real_herdr_an_ask_that_needs_approval_stays_open_and_new_takes_over_a_path);

fn on_real_herdr_an_ask_that_needs_approval_stays_open_and_new_takes_over_a_path(kind: AgentKind) {
    let fixture = ManagedFixture::new("");
    fixture.ok(&["control", "enable", "--yes"]);
    let project = fixture.project();
    let ask = ["ask", "-a", kind.name(), "--name", "asker", "--cwd", project.to_str().unwrap(), "run: touch notes.txt"];
    fixture.fails(&ask, 4, "blocked", "blocked");
    let row = until(|| fixture.row("asker", json!({})), |row| row["requests"][0]["answerable"] == true);
    fixture.ok(&["approve", "asker", "--request", row["requests"][0]["id"].as_str().unwrap()]);
    fixture.row("asker", json!({ "exit_reason": "completed", "last_message": "Done." }));

    let id = fixture.launch(&["-a", kind.name(), "--name", "asker", "-p", "say: first"]);
    let first = fixture.row(&id, json!({ "status": "idle", "last_message": "first" }));
    fixture.ok(&["send", "asker", if kind == AgentKind::Copilot { "/new" } else { "/clear" }]);
    let is_next = |row: &Value| row["id"] != first["id"] && row["phase"] == "running" && row["status"] == "idle";
    until(|| fixture.row("asker", json!({ "managed": true })), is_next);
    fixture.ok(&["kill", "asker"]);
    fixture.assert_nothing_is_left();
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_a_draft_keeps_an_agent_and_a_restart_of_herdr_starts_none_twice() {
    let fixture = ManagedFixture::new("agent = 'claude'\nmax = 1");
    let id = fixture.launch(&["--gc", "immediate", "-p", "slow: 3"]);
    let queued = fixture.launch(&["--gc", "immediate", "-p", "say: second"]);
    let pane = fixture.row(&id, json!({ "status": "working" }))["locations"][0]["pane_id"].take();
    real::call(&fixture.socket(), "pane.send_text", json!({ "pane_id": pane, "text": "a draft" }));
    fixture.assert_is_kept(&id, json!({ "status": "idle", "phase": "running" }));

    // herdr resumes the agent without the draft, so the sidecar may then close it.
    real::request(&fixture.socket(), "server.stop", json!({}));
    fixture.row(&id, json!({ "exit_reason": "completed" }));
    fixture.row(&queued, json!({ "exit_reason": "completed", "last_message": "second" }));
    assert_eq!(fixture.messages(&id).len(), 2);
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_an_agent_is_resumed_although_the_login_shell_drops_its_folder_and_is_lost_if_that_fails() {
    let fixture = ManagedFixture::new("agent = 'claude'");
    let profile = fixture.home.join(".profile");
    write(&profile, format!("{}\nPATH=/usr/bin:/bin\n", fs::read_to_string(&profile).unwrap()));
    let id = fixture.launch(&["--gc", "never", "-p", "say: hello"]);
    let first = fixture.row(&id, json!({ "status": "idle", "last_message": "hello" }));
    real::request(&fixture.socket(), "server.stop", json!({}));
    let is_resumed = |row: &Value| row["locations"][0]["terminal_id"] != first["locations"][0]["terminal_id"];
    until(|| fixture.row(&id, json!({ "status": "idle" })), is_resumed);

    write(fixture.home.join(".bashrc"), "PATH=/usr/bin:/bin\n");
    write(&profile, "export SHELL=/bin/bash\n");
    fixture.configure("[managed]\nstart_timeout = '3s'");
    real::request(&fixture.socket(), "server.stop", json!({}));
    fixture.row(&id, json!({ "status": "ended", "exit_reason": "lost" }));
    assert_eq!(fixture.ok(&["status"])["managed"]["running"], 0);
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_a_profile_gets_the_environment_of_a_slow_login_shell() {
    let fixture = ManagedFixture::new("[[managed.profiles]]\nname = 'demo'\nagent = 'claude'\ncwd = '~/demo'");
    let profile = fixture.home.join(".profile");
    write(&profile, format!("sleep 3\n{}", fs::read_to_string(&profile).unwrap()));
    let params = json!({ "command_id": "a", "profile": "demo", "name": "one", "text": "say: signed in" });
    let request = json!({ "id": 1, "method": "agent.run", "params": params });
    fixture.run_with_input(&["control", "rpc"], format!("{request}\n").as_bytes());
    fixture.row("one", json!({ "status": "idle", "last_message": "signed in" }));
    assert_eq!(fixture.panes().len(), 1);
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_background_work_keeps_an_agent_until_it_is_over() {
    let fixture = ManagedFixture::new("agent = 'claude'");
    let call = json!({ "command": "until [ -e done ]; do sleep 0.1; done; touch over", "run_in_background": true });
    let id = fixture.launch(&["--gc", "immediate", "-p", &format!("tool: Bash {call}")]);
    let row = until(|| fixture.row(&id, json!({})), |row| row["requests"][0]["answerable"] == true);
    fixture.ok(&["approve", &id, "--request", row["requests"][0]["id"].as_str().unwrap()]);
    fixture.assert_is_kept(&id, json!({ "phase": "running", "turn": null, "background_work": true }));
    write(fixture.project().join("done"), "");
    fixture.row(&id, json!({ "exit_reason": "completed" }));
    assert!(fixture.project().join("over").exists());
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_an_acp_client_runs_a_profile_and_sees_its_answer() {
    let fixture = ManagedFixture::new("[[managed.profiles]]\nname = 'demo'\nagent = 'copilot'\ncwd = '~/demo'");
    let mut client = acp::AcpClient::plain(fixture.spawn(&["acp", "--control"]));
    client.create(&fixture.home);
    assert!(client.prompt("/run other say: No").contains("Nothing was done"));
    let said = client.prompt("/run demo say: From a profile");
    assert!(said.contains("\nFrom a profile\n"), "{said}");
}
