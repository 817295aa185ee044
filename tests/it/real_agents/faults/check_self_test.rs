//! Tests of the checker itself. They tamper with the logs or the history, and expect it to find each violation.

use std::fs;

use super::{
    act::Act,
    agent_logs::{AgentLogs, RAN_FILE},
    check::{History, Rule, check},
    fault_run::FaultRun,
    store::Backup,
    transports::Transport,
};
use crate::real_agents::{
    control::wait_for_request,
    harness::{device::DEVICES_CONFIG, *},
};

on_each_agent!(the_check_finds_a_tampered_log_and_a_forgotten_act);

/// The tags of a few acts that went well.
struct Tags {
    approved: String,
    denied: String,
    denial: String,
    queued: String,
}

fn the_check_finds_a_tampered_log_and_a_forgotten_act(kind: AgentKind) {
    let fixture = AgentFixture::new();
    fixture.configure(DEVICES_CONFIG);
    let transports = super::enable_transports(&fixture);
    fixture.ok(&["stop"]);
    let before_any_act = Backup::take(&fixture.state);
    fixture.ok(&["start"]);
    let mut run = FaultRun::new(&fixture, &transports, &[kind]);
    let Tags { approved, denied, denial, queued } = perform_valid_acts(&mut run);
    assert_eq!(violations_found(&mut run), []);

    let log = AgentLogs::read(&fixture).of(&run.slots[0].session).unwrap().path.clone();
    let other_log = log.ancestors().find(|folder| !folder.to_string_lossy().contains(&run.slots[0].session));
    let other_log = other_log.unwrap().join("stranger.jsonl");
    let ran = fixture.project().join(RAN_FILE);
    let text = fs::read_to_string(&log).unwrap();
    let lines =
        |is_kept: &dyn Fn(&str) -> bool| text.split_inclusive('\n').filter(|it| is_kept(it)).collect::<String>();
    // The sidecar is stopped, so that it never reads the tampered logs.
    fixture.ok(&["stop"]);
    for (path, content, rule, tag) in [
        (&log, text.clone() + &lines(&|line| line.contains(&queued)), Rule::AppliedTwice, &queued),
        (&ran, format!("{approved}\n{approved}\n"), Rule::AppliedTwice, &approved),
        (&other_log, lines(&|line| line.contains(&queued)), Rule::OtherObject, &queued),
        (&ran, format!("{approved}\n{denied}\n"), Rule::OtherObject, &denied),
        (&ran, format!("{approved}\n{denied}\n"), Rule::FalseReceipt, &denial),
        (&log, lines(&|line| !line.contains(&approved)), Rule::FalseReceipt, &approved),
        (&log, lines(&|line| !line.contains(&queued)), Rule::QueuedLost, &queued),
    ] {
        let original = fs::read(path).unwrap_or_default();
        write(path, content);
        let violations = check(&run.history, &AgentLogs::read(&fixture));
        assert!(violations.iter().any(|it| it.rule == rule && it.tag == *tag), "{rule:?} of {tag}: {violations:?}");
        write(path, original);
    }

    before_any_act.restore();
    fixture.row(&run.slots[0].id, json!({ "status": "idle", "control": { "via": "bridge" } }));
    let retried = run.history.acts.iter_mut().find(|act| act.tag == queued).unwrap();
    retried.replies.push(transports.send_act(Transport::Cli, retried, None));
    until(|| violations_found(&mut run), |found| found.contains(&(Rule::AppliedTwice, queued.clone())));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn the_check_finds_an_act_that_outlives_its_device() {
    let fixture = AgentFixture::new();
    fixture.configure(DEVICES_CONFIG);
    let transports = super::enable_transports(&fixture);
    let mut run = FaultRun::new(&fixture, &transports, &[AgentKind::Claude]);
    let device = transports.device();
    let sent = run.perform_through(device, 0, |row, tag| Act::prompt(row, tag, &format!("ask: {tag}?"), "idle"));
    wait_for_request(&fixture, &run.slots[0].id, json!({}));
    let queued = run.perform_through(device, 0, |row, tag| Act::prompt(row, tag, &format!("say: {tag}"), "queue"));
    run.revoke_device();
    let late = run.perform_through(device, 0, |row, tag| Act::prompt(row, tag, &format!("say: {tag}"), "queue"));
    run.drain();
    assert_eq!(violations_found(&mut run), []);
    assert_includes(&transports.receipt(&queued).unwrap(), json!({ "state": "dropped", "reason": "device_revoked" }));
    assert_eq!(transports.receipt(&late), None);

    let assert_found = |rule: Rule, tag: &str, tamper: &dyn Fn(&mut History, &mut AgentLogs)| {
        let mut history = run.history.clone();
        let mut records = AgentLogs::read(&fixture);
        tamper(&mut history, &mut records);
        let violations = check(&history, &records);
        assert!(violations.iter().any(|it| it.rule == rule && it.tag == tag), "{rule:?} of {tag}: {violations:?}");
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

fn violations_found(run: &mut FaultRun) -> Vec<(Rule, String)> {
    run.violations().into_iter().map(|violation| (violation.rule, violation.tag)).collect()
}

fn perform_valid_acts(run: &mut FaultRun) -> Tags {
    let id = run.slots[0].id.clone();
    let ask_to_run = |run: &mut FaultRun| {
        let tag = run.perform(0, |row, tag| Act::prompt(row, tag, &format!("run: echo {tag} >>{RAN_FILE}"), "queue"));
        wait_for_request(run.fixture, &id, json!({ "text": format!("echo {tag} >>{RAN_FILE}") }));
        tag
    };
    let approved = run.perform(0, |row, tag| Act::prompt(row, tag, &format!("run: echo {tag} >>{RAN_FILE}"), "idle"));
    wait_for_request(run.fixture, &id, json!({}));
    let queued = run.perform(0, |row, tag| Act::prompt(row, tag, &format!("say: {tag}"), "queue"));
    run.perform(0, |row, tag| Act::response(row, tag, true));
    let denied = ask_to_run(run);
    let denial = run.perform(0, |row, tag| Act::response(row, tag, false));
    ask_to_run(run);
    run.perform(0, Act::interrupt);
    run.drain();
    Tags { approved, denied, denial, queued }
}
