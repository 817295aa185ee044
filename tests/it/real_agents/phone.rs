//! A paired phone controls real agents, over a connection that is cut twice in each act.

use super::{
    control::{start_bridged, wait_for_request},
    harness::{AgentFixture, AgentKind, ManagedFixture},
};
use crate::browser::phone::paired_browser::*;

/// How often the audit log says that this method was carried out for a device.
fn times_applied(fixture: &AgentFixture, method: &str) -> usize {
    let log = fixture.ok(&["audit"]);
    let is_one = |line: &&Value| line["method"] == method && line["event"] == "applied";
    log["entries"].as_array().unwrap().iter().filter(is_one).count()
}

#[test]
#[ignore = "needs the agent CLIs on PATH, Chromium and chromedriver"]
fn a_phone_is_notified_approves_answers_and_interrupts() {
    let fixture = AgentFixture::new();
    fixture.configure(DEVICES_CONFIG);
    fixture.ok(&["control", "enable", "copilot", "claude", "codex", "--yes"]);
    let browser = Browser::new(PHONE);
    let phone = PairedBrowser::pair(&browser, &fixture, CONTROL);
    let service = phone.subscribe();

    let (copilot, id) = start_bridged(&fixture, AgentKind::Copilot);
    let push = phone.in_background(|| {
        copilot.request_approval("echo once >>approved");
        service.push(1)
    });
    assert_includes(&push, json!({ "kind": "request", "request_id": wait_for_request(&fixture, &id, json!({})) }));
    phone.deliver(&push.to_string());
    until(|| phone.notifications(), |shown| shown[0][1] == push["body"]);
    phone.tap_notification();
    phone.sees("#footer .lines", "echo once >>approved");
    phone.tap_through_disconnects("#footer .approve", "request.respond", || {});
    phone.sees(".message", "Done.");
    copilot.shows("Done.");
    assert_eq!(std::fs::read_to_string(fixture.project().join("approved")).unwrap(), "once\n");
    phone.show_list();

    let (claude, id) = start_bridged(&fixture, AgentKind::Claude);
    claude.raise_question("Which colour?");
    wait_for_request(&fixture, &id, json!({ "kind": "question" }));
    phone.click("#list .questions label:nth-of-type(2)");
    phone.tap_through_disconnects("#list .submit", "request.respond", || {});
    claude.shows("Done.");
    assert!(fixture.text(&["logs", &id]).contains("=\"Blue\""));
    assert_eq!(times_applied(&fixture, "request.respond"), 2);

    let (codex, id) = start_bridged(&fixture, AgentKind::Codex);
    phone.open(&id);
    phone.press(".composer textarea", "slow: 600");
    phone.tap_through_disconnects(".send", "prompt.send", || {});
    phone.tap_through_disconnects(".stop", "turn.interrupt", || {});
    fixture.row(&id, json!({ "status": "idle", "last_turn": { "outcome": "interrupted" } }));
    codex.chat("Still here");
    assert_eq!(fixture.messages(&id).iter().filter(|message| *message == "slow: 600").count(), 1);
    assert_eq!(times_applied(&fixture, "turn.interrupt"), 1);
    assert_eq!(service.pushes().len(), 1);

    let push = phone.in_background(|| {
        codex.submit("/new");
        service.push(2)
    });
    assert_includes(
        &push,
        json!({ "kind": "request", "request_id": codex.request(json!({ "kind": "dialog" }))["id"] }),
    );
    assert!(push["body"].as_str().unwrap().contains("Where should the new conversation run?"), "{push}");
}

#[test]
#[ignore = "needs HERDR_BIN, the agent CLIs on PATH, Chromium and chromedriver"]
fn a_phone_starts_and_ends_an_agent_on_real_herdr() {
    let fixture = ManagedFixture::new("");
    let profile = format!("[[managed.profiles]]\nname = 'api'\nagent = 'claude'\ncwd = {:?}", fixture.project());
    fixture.configure(&format!("{DEVICES_CONFIG}{profile}"));
    let browser = Browser::new(PHONE);
    let phone = PairedBrowser::pair(&browser, &fixture, CONTROL);
    phone.click("[aria-label='Start an agent']");
    phone.press(".sheet textarea", "say: Started");
    phone.tap_through_disconnects(".start", "agent.run", || {});
    let rows = until(|| fixture.rows(), |rows| rows.iter().any(|row| row["last_message"] == "Started"));
    assert_eq!((rows.len(), fixture.panes().len()), (1, 1));
    let id = rows[0]["id"].as_str().unwrap();
    phone.open(id);
    phone.sees(".message.assistant", "Started");
    assert_eq!(fixture.messages(id), ["say: Started", "Started"]);

    phone.click("#tab-details");
    phone.click(".kill");
    phone.tap_through_disconnects(".confirm", "agent.kill", || {});
    fixture.row(id, json!({ "exit_reason": "killed" }));
    fixture.assert_nothing_is_left();
}
