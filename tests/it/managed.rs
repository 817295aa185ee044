//! The queue of managed agents. With `max = 0` none leaves it, so no herdr session of our own is needed.

use crate::support::*;

/// A lab in which no agent leaves the queue. The agent is our own program, because every system has that.
fn paused_lab() -> Lab {
    let lab = Lab::new([]).with("PATH", std::path::absolute(binary()).unwrap().parent().unwrap());
    lab.configure("[managed]\nmax = 0\nagent = 'herdr-spyglass'\n[[managed.profiles]]\nname = 'api'\ncwd = '~'");
    lab
}

#[test]
fn the_queue_keeps_its_order_and_ids_across_a_crash() {
    let lab = paused_lab().with("SOME_TOKEN", "a secret");
    let sidecar = lab.serve();
    let first = ["run", "--path", "team/a", "-p", "hello", "--command-id", "one"];
    let run = lab.ok(&first);
    let queued = json!({ "managed": true, "phase": "queued", "status": "unknown", "queue_position": 1, "gc": "auto" });
    assert_includes(&run, json!({ "state": "queued", "conversation": queued }));
    lab.ok(&["run", "--path", "team/b"]);
    drop(sidecar);

    assert_eq!(lab.ok(&first)["conversation"]["id"], run["conversation"]["id"]);
    lab.fails(&["run", "--command-id", "one"], 1, "invalid_request", "command_id_reused");
    lab.fails(&["run", "--path", "team/a"], 7, "state_conflict", "path_in_use");
    lab.row("team/b", json!({ "queue_position": 2 }));
    assert_eq!(lab.ok(&["status"])["managed"], json!({ "queued": 2, "running": 0, "orphans": [] }));

    lab.ok(&["kill", "team/a"]);
    lab.row("team/a", json!({ "status": "ended", "exit_reason": "canceled" }));
    lab.row("team/b", json!({ "queue_position": 1 }));
    assert_eq!(lab.ok(&first)["state"], "dropped");
    let again = lab.ok(&["run", "--path", "team/a"]);
    lab.row("team/a", json!({ "id": again["conversation"]["id"], "queue_position": 2 }));

    assert_eq!(lab.ok(&["kill", "team/*"])["killed"].as_array().unwrap().len(), 2);
    let has_secret = |(bytes, _): &(Vec<u8>, _)| String::from_utf8_lossy(bytes).contains("a secret");
    eventually(|| !files_in(&lab.home).values().any(has_secret));
}

#[test]
fn the_launcher_starts_a_queued_agent_with_its_arguments_and_only_once() {
    let lab = paused_lab();
    let run = lab.ok(&["run", "--", "--version"]);
    let launch = ["launch", lab.state.to_str().unwrap(), run["conversation"]["id"].as_str().unwrap()];
    // A command of another home, such as an agent's in a folder that it has filled itself, starts nothing.
    Lab::new([]).fails(&launch, 1, "forbidden", "not_our_launch");
    assert_eq!(lab.text(&launch), lab.text(&["--version"]));
    assert!(!lab.run(&launch).status.success());
}

#[test]
fn what_cannot_run_is_refused_at_once() {
    let lab = paused_lab();
    lab.fails(&["run", "-a", "nobody"], 2, "environment_error", "agent_not_found");
    lab.fails(&["run", "--cwd", "/no/such/place"], 2, "environment_error", "no_such_directory");
    lab.fails(&["run", "--path", "unmanaged/a"], 1, "invalid_request", "invalid_path");
    let _theirs = lab.session("spyglass", []);
    lab.fails(&["run"], 7, "state_conflict", "session_not_ours");
    assert_eq!(lab.rows(), Vec::<Value>::new());
}

#[test]
fn agents_nest_four_deep_and_no_deeper() {
    let mut lab = paused_lab();
    let _sidecar = lab.serve();
    let mut parent = lab.ok(&["run"])["conversation"]["id"].take();
    lab = lab.with("SPYGLASS_ID", parent.as_str().unwrap());
    for _ in 1..4 {
        let child = lab.ok(&["run", "-a", "copilot"])["conversation"].take();
        assert_eq!(child["parent_id"], parent);
        parent = child["id"].clone();
        lab = lab.with("SPYGLASS_ID", parent.as_str().unwrap());
    }
    lab.fails(&["run", "-a", "copilot"], 7, "state_conflict", "too_deep");
    assert_eq!(lab.rows().len(), 4);
}

#[test]
fn a_full_queue_refuses_a_run_until_one_leaves_it() {
    let lab = paused_lab();
    let sidecar = lab.serve();
    lab.ok(&["run", "--name", "first"]);
    drop(sidecar);
    // The queue is filled with copies of the first record, because each real `run` would wait for the disk.
    let mut database = rusqlite::Connection::open(lab.state.join("state.db")).unwrap();
    let transaction = database.transaction().unwrap();
    let first: String = transaction.query_row("SELECT record FROM agents", [], |row| row.get(0)).unwrap();
    let mut agent: Value = serde_json::from_str(&first).unwrap();
    for number in 1..1999 {
        let id = uuid::Uuid::new_v4().to_string();
        agent["id"] = json!(id);
        agent["number"] = json!(number);
        agent["order"]["command_id"] = json!(id);
        agent["order"]["path"] = json!(format!("copy_{number}"));
        transaction.execute("INSERT INTO agents VALUES (?1, ?2)", [id, agent.to_string()]).unwrap();
    }
    transaction.commit().unwrap();
    drop(database);

    let _sidecar = lab.serve();
    assert_eq!(lab.ok(&["run"])["conversation"]["queue_position"], 2000);
    lab.fails(&["run"], 7, "state_conflict", "queue_full");
    lab.ok(&["kill", "first"]);
    assert_eq!(lab.ok(&["run"])["conversation"]["queue_position"], 2000);
}

#[test]
fn a_profile_runs_as_it_is_configured_and_no_other_way() {
    let lab = paused_lab();
    let call = |method: &str, params: Value| -> Value {
        let request = json!({ "id": 1, "method": method, "params": params });
        let output = lab.run_with_input(&["control", "rpc"], format!("{request}\n").as_bytes());
        serde_json::from_slice(&output.stdout).unwrap()
    };
    let listed = call("profile.list", json!({}));
    assert_eq!(listed["result"]["profiles"], json!([{ "name": "api", "agent": "herdr-spyglass", "cwd": lab.home }]));
    let widened = call("agent.run", json!({ "command_id": "a", "profile": "api", "permissions": "bypass" }));
    assert_eq!(widened["error"]["code"], "invalid_request");
    let run = call("agent.run", json!({ "command_id": "a", "profile": "api", "name": "one" }));
    assert_includes(
        &run["result"]["conversation"],
        json!({ "path": "one", "provider": "herdr-spyglass", "cwd": lab.home }),
    );
}

#[test]
fn the_skill_has_its_front_matter_and_names_only_flags_that_exist() {
    let lab = Lab::new([]);
    let skill = lab.text(&["skill"]);
    assert!(skill.starts_with("---\nname: herdr-spyglass\ndescription: "), "{skill}");
    let commands = skill.lines().flat_map(|line| line.split(" && "));
    let examples: Vec<&str> = commands.filter_map(|command| command.strip_prefix("herdr-spyglass ")).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let words: Vec<&str> = example.split_whitespace().take_while(|word| *word != "#").collect();
        let help = lab.text(&[words[0], "--help"]);
        for flag in words.iter().filter(|word| word.starts_with("--")) {
            assert!(help.contains(flag), "{example}");
        }
    }
}
