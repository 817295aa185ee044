//! What `resume` refuses, and what it queues. The managed session is a fake that opens no pane.

use std::sync::Arc;

use crate::support::*;

const PAUSED: &str = "[managed]\nmax = 0";
const OPENS_PANE: &str = "layout.apply";

/// Adds a Copilot conversation in `~/project` whose agent has exited. Returns its native id and its row.
/// The id is random, because every process on the machine is searched for it.
pub fn add_ended_conversation(lab: &Lab) -> (String, Value) {
    let native = uuid::Uuid::new_v4().to_string();
    let folder = lab.home.join("project");
    std::fs::create_dir_all(&folder).unwrap();
    write(lab.copilot_dir(&native).join("workspace.yaml"), format!("name: Billing\ncwd: {}\n", json!(folder)));
    lab.prompt(&native, "Hello");
    lab.answer(&native, "Hello again");
    lab.herdr.state().open(FakePane::shell("w8:p1"));
    lab.herdr.state().open(FakePane::agent("w9:p1", "copilot", "idle", Some(&native)));
    lab.row(
        &native,
        json!({ "status": "idle", "control": { "actions": ["prompt", "attach_file"] }, "last_message": "Hello again" }),
    );
    lab.herdr.state().close("w9:p1");
    let row = lab.row(&native, json!({ "status": "ended", "control": { "actions": ["resume"] } }));
    (native, row)
}

fn lab_with(settings: &str) -> (Lab, Process) {
    let lab = Lab::new([]);
    lab.configure(settings);
    let sidecar = lab.serve();
    (lab, sidecar)
}

#[track_caller]
fn assert_not_resumed(lab: &Lab, target: &str, reason: &str) {
    lab.fails(&["resume", target], 7, "state_conflict", reason);
    assert_eq!(lab.ok(&["status"])["managed"]["queued"], 0);
}

#[test]
fn many_resumes_at_once_queue_one_agent_in_the_same_row_which_survives_a_crash() {
    let (lab, sidecar) = lab_with(PAUSED);
    let (native, ended) = add_ended_conversation(&lab);
    let start_tap = |number: usize| {
        lab.spawn(&["--json", "resume", &native, "-p", "Go on", "--command-id", &format!("tap-{number}")])
    };
    let tap = |number: usize| start_tap(number).json();
    let taps: Vec<Process> = (0..4).map(start_tap).collect();
    let replies: Vec<Value> = taps.iter().map(Process::json).collect();
    let refused = replies.iter().filter(|reply| reply["error"]["details"]["reason"] == "already_resuming");
    assert_eq!(refused.count(), 3, "{replies:#?}");
    let winner = replies.iter().position(|reply| reply["ok"] == true).unwrap();
    let queued = json!({ "id": ended["id"], "status": "unknown", "phase": "queued", "control": { "actions": [] } });
    assert_includes(&replies[winner]["result"], json!({ "state": "queued", "conversation": queued }));

    drop(sidecar);
    let _sidecar = lab.serve();
    assert_eq!(tap(winner)["result"]["state"], "queued");
    assert_eq!(tap(9)["error"]["details"]["reason"], "already_resuming");
    lab.row(ended["path"].as_str().unwrap(), queued.clone());
    assert_eq!((lab.rows().len(), &lab.ok(&["status"])["managed"]["queued"]), (1, &json!(1)));

    lab.ok(&["kill", &native]);
    let canceled = json!({ "status": "ended", "exit_reason": "canceled", "control": { "actions": ["resume"] } });
    let path = lab.row(&native, canceled)["path"].take();
    assert_eq!(tap(winner)["ok"], false);
    assert_eq!(lab.ok(&["resume", &native])["conversation"]["path"], path);
    lab.row(&native, queued);
    assert_eq!(lab.rows().len(), 1);
}

#[test]
fn a_conversation_that_is_open_or_has_lost_its_folder_or_transcript_is_not_resumed() {
    let (lab, _sidecar) = lab_with(PAUSED);
    let open = lab.open_scenario("w1:p1", "copilot/chat-idle", "idle");
    let (native, _) = add_ended_conversation(&lab);
    assert_not_resumed(&lab, &open, "not_ended");

    std::fs::remove_dir(lab.home.join("project")).unwrap();
    lab.fails(&["resume", &native], 2, "environment_error", "no_such_directory");
    std::fs::remove_dir_all(lab.copilot_dir(&native)).unwrap();
    assert_not_resumed(&lab, &native, "no_transcript");
    lab.row(&native, json!({ "status": "ended", "control": { "actions": [] } }));
}

#[test]
fn nothing_is_resumed_while_herdr_is_away_or_an_agent_has_a_conversation_without_a_name() {
    let (mut lab, _sidecar) = lab_with(PAUSED);
    let (native, _) = add_ended_conversation(&lab);
    lab.herdr.state().open(FakePane::agent("w1:p1", "copilot", "idle", None));
    lab.row("w1:p1", json!({ "native_session_id": null }));
    assert_not_resumed(&lab, &native, "unnamed_conversation");

    lab.herdr.stop();
    lab.row(&native, json!({ "availability": "offline", "control": { "actions": [] } }));
    assert_not_resumed(&lab, &native, "offline");
}

#[test]
fn an_agent_may_not_resume_what_it_did_not_start_and_a_device_may_not_give_a_command() {
    let (lab, _sidecar) = lab_with(&format!("{PAUSED}\n{}", device::DEVICES_CONFIG));
    let (native, _) = add_ended_conversation(&lab);
    let params = |text: &str| json!({ "command_id": "a", "target": native, "text": text });
    let phone = lab.pair("Phone", &["--control"]);
    device::assert_refused(&phone.try_act("conversation.resume", params("/allow-all")), 403, "command_prompt");
    device::assert_refused(&lab.pair("Viewer", &[]).try_act("conversation.resume", params("Hi")), 403, "view_only");
    let request = json!({ "id": 1, "method": "agent.run", "params": { "command_id": "b", "like": native } });
    let run = lab.run_with_input(&["control", "rpc"], format!("{request}\n").as_bytes());
    let agent = serde_json::from_slice::<Value>(&run.stdout).unwrap()["result"]["conversation_id"].take();
    let mut as_agent = lab.command(&["--json", "resume", &native]);
    let refused = as_agent.env("SPYGLASS_ID", agent.as_str().unwrap()).output().unwrap();
    let refused: Value = serde_json::from_slice(&refused.stdout).unwrap();
    assert_eq!(refused["error"]["details"]["reason"], "agent_caller");
    assert_eq!(phone.act("conversation.resume", params("Hi"))["state"], "queued");
}

/// Starts a process that is named like Copilot, has this argument, and takes no lock.
#[cfg(unix)]
fn copilot_outside_herdr(lab: &Lab, argument: &str) -> Process {
    use std::os::unix::process::CommandExt;
    Process::spawn(lab.program("/bin/sh").arg0("copilot").args(["-c", "read line", argument]))
}

#[test]
#[cfg(unix)]
fn a_process_that_has_taken_no_lock_yet_keeps_its_conversation_from_being_resumed() {
    let (lab, _sidecar) = lab_with(PAUSED);
    let (native, _) = add_ended_conversation(&lab);
    let by_id = copilot_outside_herdr(&lab, &format!("--resume={native}"));
    assert_not_resumed(&lab, &native, "held");
    drop(by_id);

    let _newest = copilot_outside_herdr(&lab, "--continue");
    let open_sessions = lab.home.join(".copilot/open-sessions-state.json");
    write(&open_sessions, json!({ &native: { "openedAt": jiff::Timestamp::now() } }).to_string());
    assert_not_resumed(&lab, &native, "unnamed_conversation");
    // This is what a killed Copilot leaves behind.
    write(&open_sessions, json!({ &native: { "openedAt": "2020-01-01T00:00:00Z" } }).to_string());
    lab.ok(&["resume", &native]);
}

#[test]
fn a_queued_resume_is_dropped_if_a_process_has_taken_the_conversation_by_its_turn() {
    let (lab, _sidecar) = lab_with(PAUSED);
    write(lab.home.join(".config/herdr/sessions/spyglass/spyglass-owner"), lab.state.to_str().unwrap());
    let session = lab.session("spyglass", []);
    session.state().interceptor = Some(Arc::new(|_, method, _| match method {
        "workspace.create" => Some(Ok(json!({ "root_pane": { "tab_id": "w1:t1" } }))),
        OPENS_PANE => Some(Err("spawn_failed")),
        _ => None,
    }));
    let tries = || session.state().requests.iter().filter(|request| request["method"] == OPENS_PANE).count();
    let (native, _) = add_ended_conversation(&lab);
    let resume = ["resume", &native, "-p", "Go on", "--command-id", "one"];
    lab.ok(&resume);
    let holder = lab.agent_process();
    lab.lock(&native, holder.pid());
    lab.configure("[managed]\nmax = 1");
    let (_, dropped) = until(|| lab.envelope(&resume), |(code, _)| *code != 0);
    assert!(dropped.to_string().contains(&format!("process {} holds", holder.pid())), "{dropped}");
    assert_eq!(tries(), 0);

    // Without the holder the launch is tried, and its failure leaves the row ready for another resume.
    drop(holder);
    let resumable = json!({ "status": "ended", "exit_reason": "failed", "control": { "actions": ["resume"] } });
    lab.row(&native, resumable.clone());
    lab.envelope(&["resume", &native]);
    eventually(|| tries() == 1);
    lab.row(&native, resumable);
    assert_eq!((tries(), lab.rows().len()), (1, 1));
}

#[test]
#[cfg(unix)]
fn a_resumed_agent_gets_its_id_its_folder_and_its_own_home() {
    let lab = Lab::new([]);
    let program = lab.script("copilot", r#"echo "$1 in $PWD with ${COPILOT_HOME-no variable}""#);
    let lab = lab.with("PATH", program.parent().unwrap());
    write(lab.home.join(".profile"), format!("export PATH={:?} COPILOT_HOME=$HOME/other", program.parent().unwrap()));
    lab.configure(PAUSED);
    let _sidecar = lab.serve();
    let (native, _) = add_ended_conversation(&lab);
    let aliases = lab.ok(&["resume", &native])["conversation"]["aliases"].take();
    let agent = aliases.as_array().unwrap().last().unwrap().as_str().unwrap();
    let folder = lab.home.join("project").canonicalize().unwrap();
    let expected = format!("--resume={native} in {} with no variable\n", folder.display());
    assert_eq!(lab.text(&["launch", lab.state.to_str().unwrap(), agent]), expected);
}

#[test]
#[cfg(unix)]
fn a_child_that_its_parent_resumes_must_ask_whatever_the_default_is() {
    let lab = Lab::new([]);
    let program = lab.script("copilot", r#"echo "$* asks=$SPYGLASS_ASK""#);
    let lab = lab.with("PATH", program.parent().unwrap());
    write(lab.home.join(".profile"), format!("export PATH={:?}", program.parent().unwrap()));
    lab.configure(&format!("{PAUSED}\npermissions = 'bypass'"));
    let (native, _) = add_ended_conversation(&lab);
    let parent = lab.ok(&["run", "--permissions", "ask"])["conversation"]["id"].take();
    lab.ok(&["stop"]);
    let mut snapshot = read_json(lab.state.join("snapshot.json"));
    let mut rows = snapshot["conversations"].as_array_mut().unwrap().iter_mut();
    let child = rows.find(|row| row["native_session_id"] == *native).unwrap();
    child["managed"] = json!(true);
    child["parent_id"] = parent.clone();
    write(lab.state.join("snapshot.json"), snapshot.to_string());
    let _sidecar = lab.serve();
    lab.row(&native, json!({ "control": { "actions": ["resume"] } }));

    let resumed = lab.command(&["resume", &native]).env("SPYGLASS_ID", parent.as_str().unwrap()).output().unwrap();
    assert!(resumed.status.success(), "{resumed:?}");
    let row = lab.row(&native, json!({ "phase": "queued", "parent_id": parent }));
    let agent = row["aliases"].as_array().unwrap().last().unwrap().as_str().unwrap();
    let printed = lab.text(&["launch", lab.state.to_str().unwrap(), agent]);
    assert!(printed.ends_with(" asks=1\n") && !printed.contains("--allow-all"), "{printed}");
}

#[test]
fn nothing_is_resumed_while_any_herdr_session_keeps_restarting() {
    let (lab, _sidecar) = lab_with(PAUSED);
    let other = lab.session("other", [FakePane::agent("w1:p1", "gemini", "idle", None)]);
    let (native, _) = add_ended_conversation(&lab);
    lab.row("w1:p1", json!({ "provider": "gemini" }));
    // Every terminal is new at each read, as it is after a restart.
    other.state().interceptor = Some(Arc::new(|herdr, _, _| {
        herdr.panes[0].terminal = uuid::Uuid::new_v4().to_string();
        None
    }));
    let reads = || other.state().requests.iter().filter(|request| request["method"] == "session.snapshot").count();
    let before = reads();
    eventually(|| reads() >= before + 2);
    assert_not_resumed(&lab, &native, "herdr_restoring");
    other.state().interceptor = None;
    until(|| lab.envelope(&["resume", &native]), |(code, _)| *code == 0);
}
