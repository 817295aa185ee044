//! A row's context, step and tasks, as real agents record them.

use super::{
    control::{apply, fixture_with_control, start_bridged, wait_for_request},
    harness::*,
};

mod a_row_names_what_runs_until_it_ends {
    on_each_agent!(@one a_row_names_what_runs_until_it_ends, copilot, Copilot);
    on_each_agent!(@one a_row_names_what_runs_until_it_ends, claude, Claude);
    on_each_agent!(@one a_row_names_what_runs_until_it_ends, codex, Codex);
    on_each_agent!(@one a_row_names_what_runs_until_it_ends, pi, Pi);
}

fn a_row_names_what_runs_until_it_ends(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (_agent, id) = if kind == AgentKind::Pi {
        let agent = fixture.start(kind);
        let id =
            agent.row(json!({ "status": "idle", "control": { "via": "bridge" } }))["id"].as_str().unwrap().to_owned();
        (agent, id)
    } else {
        start_bridged(&fixture, kind)
    };
    run_long_command(&fixture, &id, kind);
    if kind != AgentKind::Pi {
        run_background_command(&fixture, &id, kind);
        start_subagent(&fixture, &id, kind);
    }
}

fn approve(fixture: &AgentFixture, id: &str) {
    let request = wait_for_request(fixture, id, json!({}));
    fixture.row(id, json!({ "status": "blocked", "step": null }));
    apply(fixture, &["approve", id, "--request", &request]);
}

fn run_long_command(fixture: &AgentFixture, id: &str, kind: AgentKind) {
    let command = "touch begun; until [ -e first ]; do sleep 0.1; done";
    // These two would otherwise soon move the command to the background.
    let prompt = match kind {
        AgentKind::Codex => {
            let call = json!({ "cmd": command, "yield_time_ms": 600_000, "sandbox_permissions": "require_escalated", "justification": "A test" });
            format!("tool: exec_command {call}")
        }
        AgentKind::Copilot => {
            format!("tool: bash {}", json!({ "command": command, "description": "Wait", "initial_wait": 600 }))
        }
        _ => format!("run: {command}"),
    };
    apply(fixture, &["send", id, &prompt]);
    if kind != AgentKind::Pi {
        approve(fixture, id);
    }
    fixture.row(id, json!({ "status": "working", "step": { "text": command }, "tasks": [] }));
    until(|| fixture.text(&["ls"]), |text| text.contains(command));
    write(fixture.project().join("first"), "");
    fixture.row(id, json!({ "status": "idle", "step": null, "last_message": "Done.", "usage": { "context": {} } }));
    until(|| fixture.text(&["ls"]), |text| text.contains("CONTEXT"));
}

fn run_background_command(fixture: &AgentFixture, id: &str, kind: AgentKind) {
    let command = "until [ -e second ]; do sleep 0.1; done; touch over";
    let (tool, call, name) = match kind {
        AgentKind::Codex => ("exec_command", json!({ "cmd": command, "yield_time_ms": 250 }), command),
        AgentKind::Copilot => ("bash", json!({ "command": command, "description": "Serve", "mode": "async" }), "Serve"),
        _ => ("Bash", json!({ "command": command, "description": "Serve", "run_in_background": true }), "Serve"),
    };
    apply(fixture, &["send", id, &format!("tool: {tool} {call}")]);
    if kind != AgentKind::Codex {
        approve(fixture, id);
    }
    fixture.row(id, json!({ "status": "idle", "step": null, "tasks": [{ "kind": "command", "name": name }] }));
    until(|| fixture.text(&["show", id]), |text| text.contains("background command for "));
    write(fixture.project().join("second"), "");
    fixture.row(id, json!({ "status": "idle", "background_work": false, "tasks": [] }));
}

fn start_subagent(fixture: &AgentFixture, id: &str, kind: AgentKind) {
    let (tool, call) = match kind {
        AgentKind::Codex => ("multi_agent_v1.spawn_agent", json!({ "message": "slow: 600" })),
        AgentKind::Copilot => (
            "task",
            json!({ "name": "helper", "agent_type": "general-purpose", "description": "Help", "prompt": "slow: 600" }),
        ),
        _ => ("Agent", json!({ "description": "Help", "prompt": "slow: 600", "run_in_background": true })),
    };
    // The end of the background command may have begun a turn.
    fixture.ok(&["send", id, &format!("tool: {tool} {call}"), "--queue"]);
    eventually(|| fixture.slow_replies() > 0);
    let row = fixture.row(id, json!({ "step": null, "tasks": [{ "kind": "subagent" }] }));
    let name = row["tasks"][0]["name"].as_str().unwrap();
    assert!(name.ends_with(if kind == AgentKind::Codex { ": slow: 600" } else { "Help" }), "{name}");
}
