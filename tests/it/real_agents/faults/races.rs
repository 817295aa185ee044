//! Deterministic reproductions of races that seeded runs have found.

use rustix::process::Signal;

use super::{act::Act, enable_transports, fault_run::FaultRun, injection::signal};
use crate::real_agents::harness::{device::DEVICES_CONFIG, *};

on_each_agent!(a_steering_prompt_is_applied_before_the_turn_takes_it_up);

/// Runs `race` with one idle agent. No rule may be broken by the end.
fn with_an_agent(kind: AgentKind, race: impl FnOnce(&mut FaultRun)) {
    let fixture = AgentFixture::new();
    fixture.configure(DEVICES_CONFIG);
    let transports = enable_transports(&fixture);
    let mut run = FaultRun::new(&fixture, &transports, &[kind]);
    race(&mut run);
    run.drain();
    let violations = run.violations();
    assert!(violations.is_empty(), "{violations:?}");
}

fn start_long_step(run: &mut FaultRun) {
    run.perform(0, |row, tag| Act::prompt(row, tag, &format!("slow: 600 {tag}"), "idle"));
}

/// Returns the row once its agent is waiting for the model.
fn wait_for_long_step(run: &FaultRun) -> Value {
    eventually(|| run.fixture.slow_replies() > 0);
    until(|| run.row(0), |row| row["turn"].is_object())
}

fn during_a_long_step(kind: AgentKind, race: impl FnOnce(&mut FaultRun, &Value)) {
    with_an_agent(kind, |run| {
        start_long_step(run);
        let row = wait_for_long_step(run);
        race(run, &row);
    });
}

fn a_steering_prompt_is_applied_before_the_turn_takes_it_up(kind: AgentKind) {
    during_a_long_step(kind, |run, row| {
        run.perform(0, |_, tag| Act::prompt(row, tag, &format!("say: {tag}"), "steer"));
        assert!(run.history.acts[1].was_ever("applied"), "{:?}", run.history);
        run.perform(0, |_, tag| Act::interrupt(row, tag));
    });
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn of_two_prompts_that_wait_in_a_hung_bridge_only_one_is_applied() {
    with_an_agent(AgentKind::Copilot, |run| {
        let bridge = run.bridge_processes(0);
        signal(&bridge, Signal::STOP);
        start_long_step(run);
        start_long_step(run);
        signal(&bridge, Signal::CONT);
        let state = |act: &Act| run.transports.receipt(&act.tag).unwrap()["state"].take();
        let states = || run.history.acts.iter().map(state).collect::<Vec<_>>();
        let settled = until(states, |states| !states.contains(&json!("unconfirmed")));
        assert!(settled == ["applied", "dropped"] || settled == ["dropped", "applied"], "{settled:?}");
        let row = wait_for_long_step(run);
        run.perform(0, |_, tag| Act::interrupt(&row, tag));
    });
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn of_two_interrupts_that_wait_in_a_hung_bridge_only_one_is_applied() {
    during_a_long_step(AgentKind::Copilot, |run, row| {
        let bridge = run.bridge_processes(0);
        signal(&bridge, Signal::STOP);
        for _ in 0..2 {
            run.perform(0, |_, tag| Act::interrupt(row, tag));
        }
        signal(&bridge, Signal::CONT);
    });
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn prompts_that_wait_behind_a_hung_bridge_never_go_once_their_device_is_revoked() {
    during_a_long_step(AgentKind::Copilot, |run, row| {
        let transports = run.transports;
        let device = transports.device();
        let bridge = run.bridge_processes(0);
        signal(&bridge, Signal::STOP);
        let tags: [String; 4] = std::array::from_fn(|_| run.next_tag());
        let mut acts = tags.clone().map(|tag| Act::prompt(row, &tag, &format!("say: {tag}"), "steer"));
        std::thread::scope(|scope| {
            for act in &mut acts {
                scope.spawn(move || {
                    let reply = transports.send_act(device, act, None);
                    act.replies.push(reply);
                });
            }
            eventually(|| tags.iter().any(|tag| transports.receipt(tag).is_some()));
            run.revoke_device();
            signal(&bridge, Signal::CONT);
        });
        let went = acts.iter().filter(|act| act.was_ever("applied") || act.was_ever("unconfirmed")).count();
        assert!(went < acts.len(), "revoking waited until every prompt had gone: {acts:?}");
        run.history.acts.extend(acts);
        run.perform(0, |_, tag| Act::interrupt(row, tag));
    });
}
