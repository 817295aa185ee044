//! The program of 0.1.0 beside this one: as its client, as its peer, and as what it replaces.

use std::process::Command;

use crate::support::{demo::Demo, *};

const THIS_VERSION: &str = env!("CARGO_PKG_VERSION");

fn old_command(lab: &Lab, args: &[&str]) -> Command {
    let mut command = lab.program(std::env::var_os("SPYGLASS_0_1_BIN").expect("SPYGLASS_0_1_BIN"));
    command.args(args);
    command
}

/// The result of one of the old program's commands.
#[track_caller]
fn old(lab: &Lab, args: &[&str]) -> Value {
    let output = old_command(lab, &[&["--json"], args].concat()).output().unwrap();
    assert!(output.status.success(), "{args:?}: {output:?}");
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["result"].take()
}

fn ids(listing: &Value) -> Vec<String> {
    let rows = listing["conversations"].as_array().unwrap();
    let mut ids: Vec<String> = rows.iter().map(|row| row["id"].as_str().unwrap().to_owned()).collect();
    ids.sort();
    ids
}

/// A new sidecar with requests of each kind, a queued prompt, and managed agents that have ended, run and are queued.
fn busy() -> Demo {
    let demo = Demo::start();
    for name in ["ended", "asking", "second", "third", "queued"] {
        demo.run_profile(name, if name == "asking" { "edit" } else { "Hello" });
    }
    demo.transcript_has("asking", "src/cart.js");
    demo.lab.row("ended", json!({ "last_turn": { "outcome": "completed" } }));
    demo.lab.ok(&["kill", "ended"]);
    demo.lab.row("third", json!({ "last_turn": { "outcome": "completed" } }));
    demo.lab.row("queued", json!({ "phase": "queued" }));
    demo.request("asking");
    demo.lab.ok(&["send", "asking", "Later", "--queue"]);
    demo
}

fn chatting() -> Lab {
    let panes = [("w1:p1", "first"), ("w2:p1", "second")];
    let lab = Lab::new(panes.map(|(pane, id)| Pane::agent(pane, "copilot", "idle", Some(id))));
    for (_, id) in panes {
        lab.prompt(id, "hello");
        lab.answer(id, "hello to you");
    }
    lab
}

#[test]
#[ignore = "needs the program of 0.1.0 in SPYGLASS_0_1_BIN"]
fn its_commands_read_all_that_a_new_sidecar_has() {
    let demo = busy();
    let lab = &demo.lab;
    let listing = old(lab, &["ls", "--all"]);
    assert_eq!(ids(&listing), ids(&lab.ok(&["ls", "--all"])));
    for row in listing["conversations"].as_array().unwrap() {
        let id = row["id"].as_str().unwrap();
        assert_eq!(old(lab, &["show", id])["conversation"]["path"], row["path"]);
        if row["views"]["transcript"]["available"] == true {
            old(lab, &["logs", id]);
        }
    }
    for (target, status) in [("asking", "blocked"), ("queued", "unknown"), ("ended", "ended")] {
        assert_eq!(old(lab, &["show", target])["conversation"]["status"], status);
    }
    assert_eq!(messages_in(&old(lab, &["logs", "asking"])), lab.messages("asking"));
    assert!(old(lab, &["screen", "asking"])["text"].as_str().unwrap().contains("Waiting for your answer"));
    assert!(old(lab, &["logs", "third", "--last-response"])["text"].as_str().unwrap().contains("I am made up"));
    assert_ne!(old(lab, &["search", "rounded before the sum"])["matches"], json!([]));
    assert_includes(&old(lab, &["wait", "third"]), json!({ "targets": [{ "status": "idle" }] }));
    assert_includes(&old(lab, &["status"]), json!({ "running": true, "version": THIS_VERSION }));
    assert_eq!(old(lab, &["token"])["token"], lab.token());

    let mut rpc = Process::spawn(&mut old_command(lab, &["rpc"]));
    rpc.say(json!({ "id": 1, "method": "conversation.get", "params": { "target": "queued" } }));
    assert_eq!(rpc.json()["result"]["conversation"]["phase"], "queued");
}

#[test]
#[ignore = "needs the program of 0.1.0 in SPYGLASS_0_1_BIN"]
fn its_commands_act_through_a_new_sidecar_and_do_not_replace_it() {
    let lab = chatting();
    let pid = lab.ok(&["start"])["pid"].take();
    assert_includes(&old(&lab, &["start"]), json!({ "started": false, "pid": pid }));
    old(&lab, &["send", "first", "from the past"]);
    assert_includes(&lab.requests("pane.send_input").into(), json!([{ "pane_id": "w1:p1", "text": "from the past" }]));
    old(&lab, &["kill", "second", "--force"]);
    lab.row("second", json!({ "status": "ended" }));
    assert!(old_command(&lab, &["hook"]).status().unwrap().success());
    until(|| lab.ok(&["status"]), |status| status["hooks_heard"] == 1);
    assert_eq!(old(&lab, &["open"])["url"], lab.ok(&["open"])["url"]);
    old(&lab, &["doctor"]);
    assert_eq!(old(&lab, &["stop"])["stopped"], true);
    assert_eq!(lab.ok(&["status"])["running"], false);
}

#[test]
#[ignore = "needs the program of 0.1.0 in SPYGLASS_0_1_BIN"]
fn its_sidecar_follows_a_new_one_as_a_peer() {
    let demo = busy();
    let near = Lab::new([]);
    let command = json!([binary(), "--home", demo.lab.state, "--no-start", "rpc"]);
    near.configure(&format!("[[peers]]\nname = 'new'\ncommand = {command}\n"));
    assert_eq!(old(&near, &["start"])["version"], "0.1.0");
    let has_every_row = || {
        let far_rows = ids(&demo.lab.ok(&["ls", "--all", "--environment", "local"]));
        until(|| ids(&old(&near, &["ls", "--all"])), |rows| *rows == far_rows);
    };
    let sees = |target: &str, status: &str| {
        until(|| old(&near, &["show", target]), |shown| shown["conversation"]["status"] == status);
    };
    has_every_row();
    sees("queued", "unknown");
    sees("ended", "ended");
    sees("asking", "blocked");
    assert_eq!(messages_in(&old(&near, &["logs", "asking"])), demo.lab.messages("asking"));
    assert!(old(&near, &["screen", "asking"])["text"].as_str().unwrap().contains("Waiting for your answer"));

    demo.lab.ok(&["approve", "asking", "--request", &demo.request("asking").0]);
    sees("asking", "idle");
    demo.lab.ok(&["kill", "second"]);
    sees("second", "ended");
    sees("queued", "idle");
    has_every_row();
    assert_eq!(old(&near, &["status"])["version"], "0.1.0");
}

#[test]
#[ignore = "needs the program of 0.1.0 in SPYGLASS_0_1_BIN"]
fn a_new_command_replaces_its_running_sidecar_and_loses_nothing() {
    // As herdr starts it, from the stable copy.
    let lab = chatting();
    lab.herdr.world().plugin = Some(true);
    assert!(old_command(&lab, &["start"]).env("HERDR_PLUGIN_ID", "spyglass").output().unwrap().status.success());
    until(|| ids(&old(&lab, &["ls"])), |rows| rows.len() == 2);
    old(&lab, &["kill", "second", "--force"]);
    old(&lab, &["wait", "second", "--until", "ended"]);
    let before = old(&lab, &["ls", "--all"]);
    let token = old(&lab, &["token"])["token"].take();
    let follower = Process::spawn(&mut old_command(&lab, &["logs", "first", "--follow"]));
    while !follower.line().contains("hello to you") {}

    assert_eq!(ids(&lab.ok(&["--no-start", "ls", "--all"])), ids(&before));
    lab.fails(&["--no-start", "send", "first", "hi"], 2, "environment_error", "older_sidecar");

    assert_eq!(lab.rows().len(), 2);
    for row in before["conversations"].as_array().unwrap() {
        let kept = ["id", "path", "environment_id", "native_session_id", "title", "status", "resume_command"];
        lab.row(row["id"].as_str().unwrap(), kept.iter().map(|field| (*field, row[field].clone())).collect());
    }
    assert_eq!(token, lab.token());
    lab.prompt("first", "after the upgrade");
    while !follower.line().contains("after the upgrade") {}
    assert_includes(&lab.ok(&["status"]), json!({ "version": THIS_VERSION, "problems": [] }));

    // The stable copy is the new one now, whoever starts it.
    drop(follower);
    lab.ok(&["stop"]);
    assert_eq!(old(&lab, &["start"])["version"], THIS_VERSION);
}
