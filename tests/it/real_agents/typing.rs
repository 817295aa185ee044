//! `send` to real agents that have no bridge.

use super::harness::*;

on_each_agent!(
    prompts_sent_back_to_back_each_get_their_own_answer,
    a_draft_is_left_alone,
    a_slash_command_stays_a_command,
    two_sends_at_once_never_become_one_prompt,
    awkward_prompts_are_submitted_whole,
    a_failed_or_cancelled_turn_is_no_answer,
);

fn prompts_sent_back_to_back_each_get_their_own_answer(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    agent.row(json!({ "status": "idle" }));
    for round in 0..8 {
        let result = fixture.ok(&["send", &agent.pane, &format!("say: Answer {round}"), "--print"]);
        assert_includes(
            &result,
            json!({ "response": format!("Answer {round}"), "via": "keys", "outcome": "completed" }),
        );
    }
}

fn a_draft_is_left_alone(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    let id = agent.chat("One");
    agent.type_text("my draft, do not");
    fixture.fails(&["send", &id, "delete the build"], 7, "state_conflict", "draft_present");
    assert!(!agent.screen().contains("delete"));
}

fn a_slash_command_stays_a_command(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    let id = agent.chat("One");
    fixture.ok(&["send", &id, "/compact"]);
    until(|| fixture.text(&["logs", &id]).to_lowercase(), |logs| logs.contains("compacted"));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_prompt_that_copilot_takes_back_gets_no_earlier_answer_and_is_not_glued_to_the_next() {
    let fixture = AgentFixture::new();
    let agent = fixture.start(AgentKind::Copilot);
    let id = agent.chat("One");
    let waiter = fixture.spawn(&["send", &id, "slow: 600", "--print", "--json"]);
    until(|| fixture.messages(&id), |messages| messages.len() == 3);
    agent.shows("edit prompt");
    agent.press_until("esc", |screen| !screen.contains("esc esc"));
    agent.press(&["esc"]);
    assert_eq!(waiter.json()["error"]["details"]["reason"], "turn_interrupted");
    // Copilot may put the prompt back in its box, before we look or while we type.
    let next = fixture.envelope(&["send", &id, "say: Two", "--print"]).1;
    let is_refused = ["draft_present", "not_submitted"].iter().any(|it| next["error"]["details"]["reason"] == *it);
    assert!(next["result"]["response"] == "Two" || is_refused, "{next}");
}

fn two_sends_at_once_never_become_one_prompt(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let id = fixture.start(kind).chat("Zero");
    let senders =
        ["One", "Two"].map(|word| (word, fixture.spawn(&["send", &id, &format!("say: {word}"), "--print", "--json"])));
    let mut answered = 0;
    for (word, sender) in senders {
        let envelope = sender.json();
        let is_answered = envelope["result"]["response"] == word;
        assert!(is_answered || envelope["error"]["details"]["reason"] == "working", "{envelope}");
        answered += usize::from(is_answered);
    }
    assert!(answered > 0);
    assert_eq!(fixture.messages(&id).len(), 2 + 2 * answered);
}

fn awkward_prompts_are_submitted_whole(kind: AgentKind) {
    let fixture = AgentFixture::new();
    write(fixture.project().join("README.md"), "Hello\n");
    let id = fixture.start(kind).chat("One");
    let tall = format!("say: Tall{}", "\nlínea 日本語 número".repeat(120));
    let huge = format!("say: Huge\n{}", "word ".repeat(8000));
    for text in ["Please review @README.md", "A path ends in \\", &tall, &huge] {
        assert_includes(
            &fixture.ok(&["send", &id, text, "--wait"]),
            json!({ "state": "applied", "outcome": "completed" }),
        );
    }
    assert_eq!(fixture.messages(&id).len(), 10);
}

fn a_failed_or_cancelled_turn_is_no_answer(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    let id = agent.chat("One");
    let error = fixture.fails(&["send", &id, "fail: 400", "--print"], 1, "transcript_unavailable", "turn_failed");
    assert!(error["message"].as_str().unwrap().contains("400"), "{error}");
    let waiter = fixture.spawn(&["send", &id, "slow: 600", "--print", "--json"]);
    until(|| fixture.messages(&id), |messages| messages.last().unwrap() == "slow: 600");
    agent.interrupt();
    assert_eq!(waiter.json()["error"]["details"]["reason"], "turn_interrupted");
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and a real herdr in HERDR_BIN"]
fn five_agents_on_real_herdr_give_two_hundred_right_answers() {
    let fixture = AgentFixture::new();
    let agents = [AgentKind::Copilot, AgentKind::Copilot, AgentKind::Claude, AgentKind::Codex, AgentKind::Codex]
        .map(|kind| fixture.start(kind));
    for agent in &agents {
        agent.row(json!({ "status": "idle" }));
    }
    std::thread::scope(|scope| {
        for agent in &agents {
            let send = |round| {
                let answer = format!("Answer {round} in {}", agent.pane);
                (
                    fixture.command(&["send", &agent.pane, &format!("say: {answer}"), "--print", "--timeout", "2m"]),
                    answer,
                )
            };
            let sends: Vec<_> = (0..40).map(send).collect();
            scope.spawn(move || {
                for (mut command, answer) in sends {
                    let output = command.output().unwrap();
                    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), answer, "{output:?}");
                }
            });
        }
    });
}
