//! An ACP client watches real agents write their answers.

use super::{
    control::{apply, fixture_with_control, start_bridged},
    harness::*,
};
use crate::support::{acp::AcpClient, live::LiveWatcher};

mod chunks_come_while_the_model_writes_and_add_up_to_the_transcript {
    on_each_agent!(@one watch_three_turns, copilot, Copilot);
    on_each_agent!(@one watch_three_turns, claude, Claude);
    on_each_agent!(@one watch_three_turns, codex, Codex);
    on_each_agent!(@one watch_three_turns, pi, Pi);
}

pub fn start(fixture: &AgentFixture, kind: AgentKind) -> (Agent<'_>, String) {
    if kind != AgentKind::Pi {
        return start_bridged(fixture, kind);
    }
    let agent = fixture.start(kind);
    let row = agent.row(json!({ "status": "idle", "control": { "via": "bridge" } }));
    (agent, row["id"].as_str().unwrap().to_owned())
}

/// Returns once the bridge listens for answers, which it does while the watcher lives. Only a word shows that it does.
pub fn make_bridge_listen(fixture: &AgentFixture, id: &str) -> LiveWatcher {
    let mut watcher = fixture.watch_answers(id);
    let mut words = 1;
    fixture.hold_answers_after(words);
    apply(fixture, &["send", id, &format!("stream:{}", " w".repeat(5000))]);
    std::thread::scope(|scope| {
        let watching = scope.spawn(|| watcher.wait_for(|_| true));
        eventually(|| {
            words += 1;
            fixture.hold_answers_after(words);
            watching.is_finished()
        });
    });
    fixture.row(id, json!({ "status": "working" }));
    apply(fixture, &["interrupt", id]);
    watcher.wait_for_end();
    fixture.row(id, json!({ "status": "idle", "last_turn": { "outcome": "interrupted" } }));
    watcher
}

/// The harness does not know Pi's input box.
fn submit_in_terminal(agent: &Agent, kind: AgentKind, text: &str) {
    if kind != AgentKind::Pi {
        return agent.submit(text);
    }
    agent.paste_until(text, |screen| screen.contains(text));
    let before = agent.screen();
    agent.press_until("enter", |screen| screen != before);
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
    // Codex does not give the start of an answer that began before its bridge listened.
    let can_join_midway = kind != AgentKind::Codex;
    let watcher = (!can_join_midway).then(|| make_bridge_listen(&fixture, &id));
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
    client.wait_for_text("Red green blue");
    client.cancel();
    assert_eq!(client.reply(turn)["result"]["stopReason"], "cancelled");
    client.wait_for_text("white\n\n");
    assert_eq!(answer_text(&client), "Red green blue white\n\n");
    fixture.row(&id, json!({ "status": "idle" }));
    if !fixture.messages(&id).pop().unwrap().starts_with("Red") {
        client.wait_for_text("**Cut off:**");
    }
    client.received.clear();

    drop(watcher);
    submit_in_terminal(&agent, kind, "stream: North south east west up down left right.");
    client.wait_for_text("North south");
    fixture.ok(&["stop"]);
    client.wait_for_text("**Offline:**");
    fixture.hold_answers_after(7);
    fixture.row(&id, json!({ "status": "working", "control": { "via": "bridge" } }));
    if can_join_midway {
        client.wait_for_text("down");
    }
    fixture.release_answers();
    client.wait_for_text("right.");
    assert_eq!(client.updates("user_message_chunk").len(), 1);
    assert_equals_last_message(&fixture, &id, &mut client);
}
