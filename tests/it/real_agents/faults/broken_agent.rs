//! Copilot CLI fails for good if it stalls for over 5 s just as it opens an approval. Stopping it can cause that.

use super::{
    act::Act,
    enable_transports,
    fault_run::{AgentSlot, FaultRun},
};
use crate::real_agents::{
    control::chat_until_bridged,
    harness::{device::DEVICES_CONFIG, *},
};

/// Starts Copilot so that it stalls at that moment, which a signal hits only by chance.
///
/// Copilot reads the event several times, in no fixed order. Only the `hostEffect` call has the time limit, so the
/// stall begins there, and lasts until Copilot has logged that the time is up.
const STALLING_ENTRY_POINT: &str = r#"
const { readFileSync } = process.getBuiltinModule("node:fs");
const parse = JSON.parse;
JSON.parse = (text, reviver) => {
  const message = parse(text, reviver);
  const call = message?.method === "clientSession/hostEffect" ? message.params : null;
  if (call?.params?.event?.type === "permission.requested") {
    JSON.parse = parse;
    const log = `${process.env.HOME}/.copilot/session-state/${call.sessionId}/events.jsonl`;
    while (!readFileSync(log, "utf8").includes("session event delivery failed")) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
    }
  }
  return message;
};
const { env } = process;
const unpacked = `${env.COPILOT_PKG_CACHE_HOME}/pkg/linux-${process.arch}/${env.COPILOT_CLI_BINARY_VERSION}`;
env.COPILOT_CLI_RESOLVED_DIST_DIR = unpacked;
delete env.COPILOT_CLI_DIST_DIR;
import(`${unpacked}/index.js`);
"#;

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_copilot_that_has_broken_down_is_not_working_and_gets_no_more_prompts() {
    let fixture = AgentFixture::new();
    fixture.configure(DEVICES_CONFIG);
    let transports = enable_transports(&fixture);
    // An ordinary start comes first, because it unpacks the files that the entry point loads.
    let mut run = FaultRun::new(&fixture, &transports, &[AgentKind::Copilot]);
    write(fixture.home.join("stalling/index.js"), STALLING_ENTRY_POINT);
    let command = "COPILOT_CLI_DIST_DIR=~/stalling copilot --allow-tool='extension-permission-access(user:spyglass)'";
    let agent = fixture.start_with(AgentKind::Copilot, command);
    let id = chat_until_bridged(&fixture, &agent);
    run.slots[0] = AgentSlot::of(&fixture, agent, id.clone());

    let pause = fixture.pause_model();
    run.perform(0, |row, tag| Act::prompt(row, tag, &format!("run: echo {tag} >>ran"), "idle"));
    fixture.row(&id, json!({ "status": "working" }));
    let queued = run.perform(0, |row, tag| Act::prompt(row, tag, &format!("say: {tag}"), "queue"));
    drop(pause);

    let control = json!({ "via": "none", "actions": [], "reason": "agent_broken" });
    let row = fixture.row(&id, json!({ "status": "idle", "turn": null, "requests": [], "control": control }));
    assert!(
        includes(&row, &json!({ "last_turn": { "outcome": "failed" }, "notes": [{ "kind": "agent_broken" }] })),
        "{row}"
    );
    fixture.fails(&["send", &id, "say: Refused"], 7, "state_conflict", "agent_broken");
    assert_eq!(transports.receipt(&queued).unwrap()["state"], "queued");

    // The bridge learns of the error while the terminal is still stalled, where a paste would seem to be dropped.
    run.slots[0].agent.shows("session event delivery failed");
    // If a later Copilot takes this prompt, the bridge must stop calling it broken.
    run.slots[0].agent.submit("say: Typed");
    run.slots[0].agent.shows("Submission failed");

    run.drain();
    assert_ne!(run.slots[0].id, id);
    let violations = run.violations();
    assert!(violations.is_empty(), "{violations:?}");
}
