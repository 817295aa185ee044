//! An ACP client watches real agents write their answers.

use super::{
    control::{fixture_with_control, start_bridged},
    harness::*,
};
use crate::support::acp::AcpClient;

mod chunks_come_while_the_model_writes_and_add_up_to_the_transcript {
    on_each_agent!(@one watch_three_turns, copilot, Copilot);
    on_each_agent!(@one watch_three_turns, pi, Pi);
}

fn start(fixture: &AgentFixture, kind: AgentKind) -> (Agent<'_>, String) {
    if kind != AgentKind::Pi {
        return start_bridged(fixture, kind);
    }
    let agent = fixture.start(kind);
    agent.row(json!({ "status": "idle", "control": { "via": "bridge" } }));
    let id = agent.chat("Ready");
    (agent, id)
}

/// The agent's own text, without our notices.
fn answer_text(client: &AcpClient) -> String {
    let updates = client.updates("agent_message_chunk");
    let chunks = updates.iter().filter_map(|chunk| chunk["content"]["text"].as_str());
    chunks.filter(|chunk| !chunk.trim_start().starts_with('>')).collect()
}

#[track_caller]
fn assert_equals_last_message(fixture: &AgentFixture, id: &str, client: &mut AcpClient) {
    assert_eq!(answer_text(client), format!("{}\n\n", fixture.messages(id).pop().unwrap()), "{}", client.agent_text());
    client.received.clear();
}

fn watch_three_turns(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (agent, id) = start(&fixture, kind);
    let mut client = AcpClient::plain(fixture.spawn(&["acp", "--control"]));
    client.load(&id);
    client.received.clear();

    fixture.hold_answers_after(4);
    let turn = client.start_prompt("stream: One two three four five six.");
    client.wait_for_text("One two");
    assert!(!answer_text(&client).contains("five"));
    fixture.release_answers();
    assert_eq!(client.reply(turn)["result"]["stopReason"], "end_turn");
    assert_equals_last_message(&fixture, &id, &mut client);

    fixture.hold_answers_after(4);
    let turn = client.start_prompt("stream: Red green blue white black grey.");
    client.wait_for_text("Red green");
    client.cancel();
    assert_eq!(client.reply(turn)["result"]["stopReason"], "cancelled");
    client.wait_for_text("white\n\n");
    assert_eq!(answer_text(&client), "Red green blue white\n\n");
    fixture.row(&id, json!({ "status": "idle" }));
    if !fixture.messages(&id).pop().unwrap().starts_with("Red") {
        client.wait_for_text("**Cut off:**");
    }
    client.received.clear();

    agent.submit("stream: North south east west up down left right.");
    client.wait_for_text("North south");
    fixture.ok(&["stop"]);
    client.wait_for_text("**Offline:**");
    fixture.hold_answers_after(7);
    fixture.row(&id, json!({ "status": "working", "control": { "via": "bridge" } }));
    client.wait_for_text("down");
    fixture.release_answers();
    client.wait_for_text("right.");
    assert_eq!(client.updates("user_message_chunk").len(), 1);
    assert_equals_last_message(&fixture, &id, &mut client);
}
