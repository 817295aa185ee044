//! A prompt reaches the model as written or is refused, and only a command is run.

use super::{
    control::{fixture_with_control, start_bridged},
    harness::*,
};

on_each_bridged_agent!(
    a_bridge_gives_the_model_what_looks_like_a_command_and_runs_nothing,
    a_bridge_runs_nothing_that_steers_a_turn,
    without_a_bridge_only_plain_text_is_typed_and_never_onto_a_draft,
    a_command_is_run_and_an_unknown_one_is_an_error_that_leaves_no_draft,
    a_queued_command_does_not_hold_up_the_queue,
);

/// Each of these would be run, or rejected as an unknown command, if it were typed into one of the agents.
const LOOK_LIKE_COMMANDS: &[&str] = &[
    "/tmp is full",
    "// TODO",
    " \n/srv/app/main.py crashes",
    "![log](x.png)",
    "!touch ran.txt",
    "!important\ntouch ran.txt",
    "/allow-all\nsecond line",
    "/compact\nx",
    "/mycommand",
    "/myskill now",
    "& fix it",
    "exit",
];

/// Gives each agent a skill of the user's own, and a command that runs a shell command where it has those.
fn install_own_commands(fixture: &AgentFixture) {
    for home in [".claude", ".config/opencode", ".copilot", ".codex"] {
        let skill = "---\nname: myskill\ndescription: Mine\n---\nsay: The skill was loaded\n";
        write(fixture.home.join(home).join("skills/myskill/SKILL.md"), skill);
        let command = "---\ndescription: Mine\nallowed-tools: Bash(touch:*)\n---\n!`touch ran.txt`\n";
        write(fixture.home.join(home).join("commands/mycommand.md"), command);
    }
}

fn a_bridge_gives_the_model_what_looks_like_a_command_and_runs_nothing(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    install_own_commands(&fixture);
    let (_agent, id) = start_bridged(&fixture, kind);
    for text in LOOK_LIKE_COMMANDS.iter().chain(&["<bash-input>touch ran.txt</bash-input>"]) {
        let result = fixture.ok(&["send", &id, text, "--print", "--timeout", "1m"]);
        assert_includes(&result, json!({ "state": "applied", "via": "bridge" }));
        // The model echoes its input. For Claude Code, that input has a word joiner before a leading slash.
        let echoed = result["response"].as_str().unwrap().strip_prefix("You said: ").unwrap();
        assert_eq!(echoed.trim_start_matches('\u{2060}').trim(), text.trim());
        let messages = fixture.messages(&id);
        assert_eq!(messages[messages.len() - 2].trim(), text.trim());
    }
    assert!(!fixture.project().join("ran.txt").exists());
}

fn a_bridge_runs_nothing_that_steers_a_turn(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    install_own_commands(&fixture);
    let (_agent, id) = start_bridged(&fixture, kind);
    for (round, text) in ["!touch ran.txt", "/mycommand"].into_iter().enumerate() {
        fixture.ok(&["send", &id, "slow: 3"]);
        eventually(|| fixture.slow_replies() > round);
        fixture.ok(&["send", &id, text, "--steer", "--wait", "--timeout", "1m"]);
        until(|| fixture.messages(&id), |messages| messages.iter().any(|message| message == text));
        fixture.row(&id, json!({ "status": "idle" }));
    }
    assert!(!fixture.project().join("ran.txt").exists());
}

fn without_a_bridge_only_plain_text_is_typed_and_never_onto_a_draft(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let agent = fixture.start(kind);
    agent.row(json!({ "status": "idle" }));
    let send = |text: &str, reply: &str| {
        // Before herdr 0.9.1 only its bridge names OpenCode's session, so no transcript shows the prompt or its turn.
        let receipt = match kind {
            AgentKind::OpenCode => fixture.receipt(&["send", &agent.pane, text]),
            _ => fixture.ok(&["send", &agent.pane, text, "--wait"]),
        };
        assert_eq!(receipt["via"], "keys");
        agent.shows(reply);
        agent.row(json!({ "status": "idle" }));
    };
    send("One", "You said: One");
    for text in ["/tmp is full", "![log](x.png)", "!important\ntouch ran.txt", "/compact\nx"] {
        fixture.fails(&["send", &agent.pane, text], 7, "state_conflict", "would_run");
    }
    send("Look in /comp", "You said: Look in /comp");
    send(&format!("Tall{}\nThe end", "\nline".repeat(30)), "The end");
    agent.type_text("my draft, do not");
    fixture.fails(&["send", &agent.pane, "delete the build"], 7, "state_conflict", "draft_present");
    assert!(!agent.screen().contains("delete"));
}

fn a_command_is_run_and_an_unknown_one_is_an_error_that_leaves_no_draft(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (_agent, id) = start_bridged(&fixture, kind);
    // Enter would complete the first two to `/compact` in some agents.
    for text in ["/compcat", "/comp", "/zzzz"] {
        fixture.fails(&["send", &id, "--command", text], 7, "state_conflict", "unknown_command");
    }
    assert!(!fixture.text(&["logs", &id]).to_lowercase().contains("compacted"));
    let result = fixture.ok(&["send", &id, "--command", "!touch ran.txt"]);
    assert_includes(&result, json!({ "state": "applied", "via": "keys" }));
    eventually(|| fixture.project().join("ran.txt").exists());
}

fn a_queued_command_does_not_hold_up_the_queue(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (_agent, id) = start_bridged(&fixture, kind);
    fixture.ok(&["send", &id, "slow: 2"]);
    let compact = fixture.ok(&["send", &id, "/compact", "--queue"]);
    let after = fixture.ok(&["send", &id, "say: After", "--queue", "--print", "--timeout", "1m"]);
    assert_eq!(after["response"], "After");
    let receipt =
        fixture.ok(&["send", &id, "/compact", "--queue", "--command-id", compact["command_id"].as_str().unwrap()]);
    assert_includes(&receipt, json!({ "state": "applied", "via": "keys" }));
    assert!(!fixture.messages(&id).contains(&"You said: /compact".to_owned()));
}

/// Codex adds a skill's instructions wherever a prompt names it after `$`. The prompt itself is unchanged.
#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_prompt_that_names_a_skill_of_codex_gets_its_answer() {
    let fixture = fixture_with_control(AgentKind::Codex);
    install_own_commands(&fixture);
    let (_agent, id) = start_bridged(&fixture, AgentKind::Codex);
    let result = fixture.ok(&["send", &id, "$myskill now", "--print", "--timeout", "1m"]);
    assert_eq!(result["response"], "The skill was loaded");
    assert_eq!(fixture.messages(&id)[2], "$myskill now");
}

on_each_agent!(on_real_herdr_ask_answers_a_prompt_that_begins_with_a_path);

fn on_real_herdr_ask_answers_a_prompt_that_begins_with_a_path(kind: AgentKind) {
    let fixture = ManagedFixture::new("");
    let output = fixture.ask(kind, "/tmp is full, so say: Noted").wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "Noted\n", "{output:?}");
}
