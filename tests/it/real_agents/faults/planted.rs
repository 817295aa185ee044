//! Faults that are planted from outside, to show that the check finds them.

use std::fs;

use super::{
    act::Act,
    check::Rule,
    doors::Door,
    records::{RAN_FILE, Records},
    stage::Stage,
};
use crate::real_agents::{
    control::request,
    harness::{device::DEVICES, *},
};

on_each_agent!(the_check_finds_a_doctored_record_and_a_lost_journal);

/// The tags of a few acts that went well.
struct Tags {
    approved: String,
    denied: String,
    denial: String,
    queued: String,
}

fn the_check_finds_a_doctored_record_and_a_lost_journal(kind: Kind) {
    let desk = Desk::new();
    desk.configure(DEVICES);
    let doors = super::open_doors(&desk);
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
    // The sidecar is left to read only what the agent wrote.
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
        let breaches = super::check::check(&stage.history, &Records::read(&desk));
        assert!(breaches.iter().any(|it| it.rule == rule && it.tag == *tag), "{rule:?} of {tag}: {breaches:?}");
        write(path, original);
    }

    fs::remove_file(desk.state.join("commands.jsonl")).unwrap();
    desk.row(&stage.seats[0].id, json!({ "status": "idle", "control": { "via": "bridge" } }));
    let retried = stage.history.acts.iter_mut().find(|act| act.tag == queued).unwrap();
    retried.replies.push(doors.knock(Door::Cli, retried, None));
    until(|| found(&mut stage), |found| found.contains(&(Rule::AppliedTwice, queued.clone())));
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
