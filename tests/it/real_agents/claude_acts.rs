//! Claude Code remembers an approval, plans, compacts and clears, and none of that changes its settings.

use super::{
    act_steps::*,
    control::{apply, fixture_with_control, start_bridged},
    harness::*,
};

const SETTINGS: &[&str] = &[
    ".claude/settings.json",
    ".claude/settings.local.json",
    "demo/.claude/settings.json",
    "demo/.claude/settings.local.json",
];

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn it_remembers_plans_compacts_and_clears_and_saves_nothing() {
    let fixture = fixture_with_control(AgentKind::Claude);
    add_npm_test(&fixture);
    let (agent, id) = start_bridged(&fixture, AgentKind::Claude);
    let settings = read_settings(&fixture, SETTINGS);

    remember(&fixture, &id, "run: npm test", json!({ "text": "npm test *", "lasts": "until this Claude Code exits" }));
    assert_runs_unasked(&fixture, &id, "run: npm test");
    assert_asks(&fixture, &id, "run: npm test; git commit -m x", json!({ "rule": { "text": "git commit *" } }));
    assert_asks(&fixture, &id, "run: touch x", json!({ "rule": null, "can_remember": false }));
    assert_eq!(npm_test_runs(&fixture), 2);
    remember(&fixture, &id, "run: npm run test && git tag a", json!({ "text": "npm run *, git tag *" }));
    assert_runs_unasked(&fixture, &id, "run: git tag b; npm run test");

    agent.type_text("half-typed");
    assert_eq!(choices(&fixture, &id, "modes"), ["default", "plan"]);
    for (mode, footer) in [("plan", "plan mode on"), ("default", "manual mode on")] {
        apply(&fixture, &["mode", &id, mode]);
        assert_includes(
            &fixture.row(&id, json!({ "mode": mode })),
            json!({ "skips_approvals": false, "status": "idle" }),
        );
        agent.shows(footer);
    }
    fixture.fails(&["mode", &id, "bypassPermissions"], 1, "invalid_request", "unknown_mode");
    fixture.fails(&["model", &id, "sonnet"], 7, "state_conflict", "not_supported");

    let paused = fixture.pause_model();
    apply(&fixture, &["compact", &id]);
    fixture.row(&id, json!({ "status": "working", "activity": "compacting" }));
    drop(paused);
    agent.shows("Compacted");
    wait_until_idle(&fixture, &id);
    let id = clear(&fixture, &id);
    fixture.fails(&["compact", &id], 7, "state_conflict", "agent_refused");
    wait_until_idle(&fixture, &id);
    assert_runs_unasked(&fixture, &id, "run: npm test");
    assert_eq!(npm_test_runs(&fixture), 5);
    agent.shows("half-typed");
    assert_eq!(read_settings(&fixture, SETTINGS), settings);
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn the_row_follows_the_model_and_mode_that_are_set_in_the_terminal() {
    let fixture = fixture_with_control(AgentKind::Claude);
    let (agent, id) = start_bridged(&fixture, AgentKind::Claude);
    let next_mode = |footer: &str| agent.press_until("shift+tab", |screen| screen.contains(footer));

    next_mode("accept edits on");
    fixture.row(&id, json!({ "mode": "acceptEdits", "skips_approvals": false }));
    next_mode("plan mode on");
    fixture.row(&id, json!({ "mode": "plan" }));
    assert_eq!(choices(&fixture, &id, "modes"), ["acceptEdits", "plan"]);
    next_mode("auto mode on");
    fixture.row(&id, json!({ "mode": "auto", "skips_approvals": true }));
    apply(&fixture, &["mode", &id, "plan"]);
    let modes = json!([{ "name": "auto", "skips_approvals": true }, { "name": "plan", "skips_approvals": false }]);
    let listed = call_control(&fixture, "conversation.choices", json!({ "target": id }));
    assert_includes(&listed, json!({ "mode": "plan", "modes": modes, "models": [] }));
    fixture.fails(&["mode", &id, "default"], 1, "invalid_request", "unknown_mode");

    agent.submit("/model sonnet");
    agent.shows("Switch model?");
    agent.confirm();
    until(|| fixture.row(&id, json!({ "status": "idle" })), |row| row["model"].to_string().contains("sonnet"));

    apply(&fixture, &["send", &id, "slow: 60"]);
    fixture.fails(&["compact", &id], 7, "state_conflict", "working");
    agent.interrupt();
    wait_until_idle(&fixture, &id);
    fixture.fails(&["clear", &id], 7, "state_conflict", "stopped_in_terminal");
}
