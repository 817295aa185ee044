//! Deterministic reproductions of races that seeded runs have found.

use rustix::process::Signal;

use super::{act::Act, mischief::signal, open_doors, stage::Stage};
use crate::real_agents::harness::{device::DEVICES, *};

on_each_agent!(a_steering_prompt_is_applied_before_the_turn_takes_it_up);

/// Runs `race` with the row of an agent that is waiting for its model. No rule may be broken by the end.
fn during_a_long_step(kind: Kind, race: impl FnOnce(&mut Stage, &Value)) {
    let desk = Desk::new();
    desk.configure(DEVICES);
    let doors = open_doors(&desk);
    let mut stage = Stage::new(&desk, &doors, &[kind]);
    stage.perform(0, |row, tag| Act::prompt(row, tag, &format!("slow: 600 {tag}"), "idle"));
    eventually(|| desk.slow_replies() > 0);
    let row = until(|| stage.row(0), |row| row["turn"].is_object());
    race(&mut stage, &row);
    stage.drain();
    let breaches = stage.breaches();
    assert!(breaches.is_empty(), "{breaches:?}");
}

fn a_steering_prompt_is_applied_before_the_turn_takes_it_up(kind: Kind) {
    during_a_long_step(kind, |stage, row| {
        stage.perform(0, |_, tag| Act::prompt(row, tag, &format!("say: {tag}"), "steer"));
        assert!(stage.history.acts[1].was_ever("applied"), "{:?}", stage.history);
        stage.perform(0, |_, tag| Act::interrupt(row, tag));
    });
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn of_two_interrupts_that_wait_in_a_hung_bridge_only_one_is_applied() {
    during_a_long_step(Kind::Copilot, |stage, row| {
        let bridge = stage.bridge_processes(0);
        signal(&bridge, Signal::STOP);
        for _ in 0..2 {
            stage.perform(0, |_, tag| Act::interrupt(row, tag));
        }
        signal(&bridge, Signal::CONT);
    });
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn prompts_that_wait_behind_a_hung_bridge_never_go_once_their_device_is_revoked() {
    during_a_long_step(Kind::Copilot, |stage, row| {
        let doors = stage.doors;
        let device = doors.device();
        let bridge = stage.bridge_processes(0);
        signal(&bridge, Signal::STOP);
        let tags: [String; 4] = std::array::from_fn(|_| stage.next_tag());
        let mut acts = tags.clone().map(|tag| Act::prompt(row, &tag, &format!("say: {tag}"), "steer"));
        std::thread::scope(|scope| {
            for act in &mut acts {
                scope.spawn(move || {
                    let reply = doors.knock(device, act, None);
                    act.replies.push(reply);
                });
            }
            eventually(|| tags.iter().any(|tag| doors.receipt(tag).is_some()));
            stage.revoke_device();
            signal(&bridge, Signal::CONT);
        });
        let went = acts.iter().filter(|act| act.was_ever("applied") || act.was_ever("unconfirmed")).count();
        assert!(went < acts.len(), "revoking waited until every prompt had gone: {acts:?}");
        stage.history.acts.extend(acts);
        stage.perform(0, |_, tag| Act::interrupt(row, tag));
    });
}
