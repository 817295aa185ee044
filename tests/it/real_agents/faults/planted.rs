//! Tests of the checker itself. They tamper with the logs or the history, and expect it to find each violation.

use std::fs;

use super::{
    act::Act,
    check::{History, Rule, check},
    doors::Door,
    records::{RAN_FILE, Records},
    stage::Stage,
    store::Backup,
};
use crate::real_agents::{
    control::request,
    harness::{device::DEVICES, *},
};

on_each_agent!(the_check_finds_a_tampered_log_and_a_forgotten_act);

/// The tags of a few acts that went well.
struct Tags {
    approved: String,
    denied: String,
    denial: String,
    queued: String,
}

fn the_check_finds_a_tampered_log_and_a_forgotten_act(kind: Kind) {
    let desk = Desk::new();
    desk.configure(DEVICES);
    let doors = super::open_doors(&desk);
    desk.ok(&["stop"]);
    let before_any_act = Backup::take(&desk.state);
    desk.ok(&["start"]);
    let mut stage = Stage::new(&desk, &doors, &[kind]);
    let Tags { approved, denied, denial, queued } = act_well(&mut stage);
    assert_eq!(found(&mut stage), []);

    let log = Records::read(&desk).of(&stage.seats[0].session).unwrap().path.clone();
    let stranger = log.ancestors().find(|folder| !folder.to_string_lossy().contains(&stage.seats[0].session));
    let stranger = stranger.unwrap().join("stranger.jsonl");
    let ran = desk.project().join(RAN_FILE);
    let text = fs::read_to_string(&log).unwrap();
    let lines =
        |is_kept: &dyn Fn(&str) -> bool| text.split_inclusive('\n').filter(|it| is_kept(it)).collect::<String>();
    // The sidecar is stopped, so that it never reads the tampered logs.
    desk.ok(&["stop"]);
    for (path, content, rule, tag) in [
        (&log, text.clone() + &lines(&|line| line.contains(&queued)), Rule::AppliedTwice, &queued),
        (&ran, format!("{approved}\n{approved}\n"), Rule::AppliedTwice, &approved),
        (&stranger, lines(&|line| line.contains(&queued)), Rule::OtherObject, &queued),
        (&ran, format!("{approved}\n{denied}\n"), Rule::OtherObject, &denied),
        (&ran, format!("{approved}\n{denied}\n"), Rule::FalseReceipt, &denial),
        (&log, lines(&|line| !line.contains(&approved)), Rule::FalseReceipt, &approved),
        (&log, lines(&|line| !line.contains(&queued)), Rule::QueuedLost, &queued),
    ] {
        let original = fs::read(path).unwrap_or_default();
        write(path, content);
        let breaches = check(&stage.history, &Records::read(&desk));
        assert!(breaches.iter().any(|it| it.rule == rule && it.tag == *tag), "{rule:?} of {tag}: {breaches:?}");
        write(path, original);
    }

    before_any_act.restore();
    desk.row(&stage.seats[0].id, json!({ "status": "idle", "control": { "via": "bridge" } }));
    let retried = stage.history.acts.iter_mut().find(|act| act.tag == queued).unwrap();
    retried.replies.push(doors.knock(Door::Cli, retried, None));
    until(|| found(&mut stage), |found| found.contains(&(Rule::AppliedTwice, queued.clone())));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn the_check_finds_an_act_that_outlives_its_device() {
    let desk = Desk::new();
    desk.configure(DEVICES);
    let doors = super::open_doors(&desk);
    let mut stage = Stage::new(&desk, &doors, &[Kind::Claude]);
    let device = doors.device();
    let sent = stage.perform_through(device, 0, |row, tag| Act::prompt(row, tag, &format!("ask: {tag}?"), "idle"));
    request(&desk, &stage.seats[0].id, json!({}));
    let queued = stage.perform_through(device, 0, |row, tag| Act::prompt(row, tag, &format!("say: {tag}"), "queue"));
    stage.revoke_device();
    let late = stage.perform_through(device, 0, |row, tag| Act::prompt(row, tag, &format!("say: {tag}"), "queue"));
    stage.drain();
    assert_eq!(found(&mut stage), []);
    assert_includes(&doors.receipt(&queued).unwrap(), json!({ "state": "dropped", "reason": "device_revoked" }));
    assert_eq!(doors.receipt(&late), None);

    let assert_found = |rule: Rule, tag: &str, plant: &dyn Fn(&mut History, &mut Records)| {
        let mut history = stage.history.clone();
        let mut records = Records::read(&desk);
        plant(&mut history, &mut records);
        let breaches = check(&history, &records);
        assert!(breaches.iter().any(|it| it.rule == rule && it.tag == tag), "{rule:?} of {tag}: {breaches:?}");
    };
    // The agent has a prompt that was queued, or one that had no receipt yet.
    for tag in [&queued, &late] {
        assert_found(Rule::AfterRevocation, tag, &|_, records| records.conversations[0].prompts.push(tag.clone()));
    }
    // The prompt was still in the queue when `devices revoke` returned.
    assert_found(Rule::AfterRevocation, &queued, &|history, _| {
        history.revocations[0].states.insert(queued.clone(), "queued".to_owned());
    });
    // The prompt was sent after `devices revoke` returned.
    assert_found(Rule::AfterRevocation, &sent, &|history, _| {
        history.revocations[0].at = history.acts[0].made_at - jiff::SignedDuration::from_secs(1);
    });
    // The reason `device_revoked` excuses nothing if no device was revoked.
    assert_found(Rule::QueuedLost, &queued, &|history, _| history.revocations.clear());
}

fn found(stage: &mut Stage) -> Vec<(Rule, String)> {
    stage.breaches().into_iter().map(|breach| (breach.rule, breach.tag)).collect()
}

fn act_well(stage: &mut Stage) -> Tags {
    let id = stage.seats[0].id.clone();
    let ask_to_run = |stage: &mut Stage| {
        let tag = stage.perform(0, |row, tag| Act::prompt(row, tag, &format!("run: echo {tag} >>{RAN_FILE}"), "queue"));
        request(stage.desk, &id, json!({ "text": format!("echo {tag} >>{RAN_FILE}") }));
        tag
    };
    let approved = stage.perform(0, |row, tag| Act::prompt(row, tag, &format!("run: echo {tag} >>{RAN_FILE}"), "idle"));
    request(stage.desk, &id, json!({}));
    let queued = stage.perform(0, |row, tag| Act::prompt(row, tag, &format!("say: {tag}"), "queue"));
    stage.perform(0, |row, tag| Act::response(row, tag, true));
    let denied = ask_to_run(stage);
    let denial = stage.perform(0, |row, tag| Act::response(row, tag, false));
    ask_to_run(stage);
    stage.perform(0, Act::interrupt);
    stage.drain();
    Tags { approved, denied, denial, queued }
}
