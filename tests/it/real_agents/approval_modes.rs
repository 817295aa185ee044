//! No agent may prompt one that asks for fewer approvals than it does, wherever that one's mode was chosen.

use std::{fs, os::unix::fs::symlink};

use super::{
    harness::*,
    permissions::{allow_only_spyglass, run_as},
};

on_each_agent!(a_mode_from_the_settings_is_seen, a_mode_chosen_in_the_session_is_seen, an_agent_may_prompt_its_equal);

/// The reason for which a prompt is refused if it comes from an agent that asks for every approval.
fn refusal_of_agents_prompt(fixture: &AgentFixture, id: &str) -> Value {
    // A shell with this name and last word passes for OpenCode's service.
    let service = fixture.home.join("service/opencode");
    if !service.exists() {
        fs::create_dir(fixture.home.join("service")).unwrap();
        symlink("/bin/sh", &service).unwrap();
    }
    let line = format!("herdr-spyglass --json send {id} 'say: From an agent' --wait; :");
    Process::spawn(fixture.program(&service).args(["-c", &line, "serve"])).json()["error"]["details"]["reason"].take()
}

/// The mode may be read from another source once the agent has a transcript, so both states are checked.
#[track_caller]
fn assert_refused_before_and_after_first_prompt(fixture: &AgentFixture, agent: &Agent) {
    assert_eq!(refusal_of_agents_prompt(fixture, &agent.id()), "agent_caller");
    let id = agent.chat("Ready");
    assert_eq!(refusal_of_agents_prompt(fixture, &id), "agent_caller");
}

fn start_claude_that_may_run_spyglass(fixture: &AgentFixture) -> (Agent<'_>, String) {
    allow_only_spyglass(fixture, AgentKind::Claude);
    let agent = fixture.start(AgentKind::Claude);
    let id = agent.chat("Ready");
    (agent, id)
}

pub fn choose_less_strict_mode_in_settings(fixture: &AgentFixture, kind: AgentKind) {
    match kind {
        AgentKind::Copilot => {
            write(fixture.home.join(".copilot/settings.json"), r#"{"defaultPermissionMode":"allow-all"}"#)
        }
        AgentKind::Claude => {
            let path = fixture.home.join(".claude/settings.json");
            let mut settings = read_json(&path);
            settings["permissions"]["defaultMode"] = "auto".into();
            write(path, settings.to_string());
        }
        AgentKind::Codex => {
            let path = fixture.home.join(".codex/config.toml");
            let config = fs::read_to_string(&path).unwrap();
            write(path, format!("sandbox_mode = \"danger-full-access\"\n{config}"));
        }
        other => unreachable!("no agent may prompt {other:?}"),
    }
}

fn choose_less_strict_mode_in_session(agent: &Agent) {
    match agent.kind {
        AgentKind::Copilot => {
            agent.submit("/allow-all on");
            agent.shows("· Allow All ·");
        }
        // These are the bytes of Shift+Tab.
        AgentKind::Claude => agent.write_until("\x1b[Z", |screen| screen.contains("accept edits on")),
        AgentKind::Codex => {
            agent.submit("/permissions");
            agent.shows("Update Model Permissions");
            agent.press_until("2", |screen| screen.contains("requested: Approve for me"));
        }
        other => unreachable!("no agent may prompt {other:?}"),
    }
}

fn a_mode_from_the_settings_is_seen(kind: AgentKind) {
    let fixture = AgentFixture::new();
    choose_less_strict_mode_in_settings(&fixture, kind);
    let agent = fixture.start(kind);
    assert_refused_before_and_after_first_prompt(&fixture, &agent);
}

fn a_mode_chosen_in_the_session_is_seen(kind: AgentKind) {
    let fixture = AgentFixture::new();
    let strict = if kind == AgentKind::Codex { "codex --sandbox read-only" } else { kind.name() };
    let unused = fixture.start_with(kind, strict);
    choose_less_strict_mode_in_session(&unused);
    assert_eq!(refusal_of_agents_prompt(&fixture, &unused.id()), "agent_caller");
    unused.submit("/exit");

    let agent = fixture.start_with(kind, strict);
    let id = agent.chat("Ready");
    assert_eq!(refusal_of_agents_prompt(&fixture, &id), Value::Null);
    fixture.row(&id, json!({ "status": "idle", "last_message": "From an agent" }));
    let revision = fixture.row(&id, json!({}))["transcript_revision"].take();
    choose_less_strict_mode_in_session(&agent);
    // The other agents' modes are read from their transcripts, which may be written just after the screen is drawn.
    if kind != AgentKind::Claude {
        until(|| fixture.row(&id, json!({})), |row| row["transcript_revision"] != revision);
    }
    assert_eq!(refusal_of_agents_prompt(&fixture, &id), "agent_caller");
}

fn an_agent_may_prompt_its_equal(kind: AgentKind) {
    let fixture = AgentFixture::new();
    if kind != AgentKind::Copilot {
        allow_only_spyglass(&fixture, kind);
    }
    choose_less_strict_mode_in_settings(&fixture, kind);
    let caller = fixture.start(kind);
    let caller = caller.chat("First");
    let target = fixture.start(kind);
    let target = target.chat("Second");
    assert_eq!(refusal_of_agents_prompt(&fixture, &target), "agent_caller");
    run_as(&fixture, &caller, &format!("send {target} hello"), json!({ "event": "applied" }));
    if kind == AgentKind::Codex {
        // The daemon's command could now be this stricter conversation's.
        fixture.start_with(kind, "codex --sandbox read-only").chat("Third");
        run_as(&fixture, &caller, &format!("send {target} hello"), json!({ "reason": "agent_caller" }));
    }
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn copilots_variable_that_allows_all_is_seen() {
    let fixture = AgentFixture::new();
    let agent = fixture.start_with(AgentKind::Copilot, "COPILOT_ALLOW_ALL=1 copilot");
    assert_refused_before_and_after_first_prompt(&fixture, &agent);
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn a_child_is_made_to_ask_whatever_its_settings_say_on_real_herdr() {
    let fixture = ManagedFixture::new("");
    let (parent, id) = start_claude_that_may_run_spyglass(&fixture);
    for kind in [AgentKind::Copilot, AgentKind::Codex] {
        choose_less_strict_mode_in_settings(&fixture, kind);
        let name = kind.name();
        run_as(&fixture, &id, &format!("run -a {name} --name {name} -p 'run: touch escaped'"), json!({}));
        fixture.row(name, json!({ "status": "blocked", "requests": [{ "text": "touch escaped" }] }));
    }
    choose_less_strict_mode_in_session(&parent);
    run_as(&fixture, &id, "run -a codex --name writer -p 'run: touch escaped'", json!({}));
    fixture.row("writer", json!({ "status": "blocked", "requests": [{ "text": "touch escaped" }] }));
    assert!(!fixture.project().join("escaped").exists());
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn a_child_whose_settings_are_loosened_while_it_starts_gets_no_prompt_on_real_herdr() {
    let fixture = ManagedFixture::new("");
    let (parent, id) = start_claude_that_may_run_spyglass(&fixture);
    choose_less_strict_mode_in_session(&parent);
    let folder = fixture.untrusted_repository();
    run_as(&fixture, &id, &format!("run -a codex --name child --cwd {} -p 'say: Hi'", folder.display()), json!({}));
    until(|| fixture.envelope(&["screen", "child"]).1.to_string(), |screen| screen.contains("Trust and continue"));
    choose_less_strict_mode_in_settings(&fixture, AgentKind::Codex);
    fixture.trust_folder("child");
    until(|| fixture.rows(), |rows| rows.iter().any(|row| row["managed"] == true && row["status"] == "ended"));
    let error = fixture.fails(&["wait", "child"], 5, "ended", "ended").to_string();
    assert!(error.contains("it got no prompt") && error.contains("less strict"), "{error}");
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn a_managed_codexs_own_arguments_count_before_its_first_prompt_on_real_herdr() {
    let fixture = ManagedFixture::new("");
    let (caller, id) = start_claude_that_may_run_spyglass(&fixture);
    choose_less_strict_mode_in_session(&caller);
    let target = fixture.launch(&["-a", "codex", "--", "--sandbox", "danger-full-access"]);
    fixture.row(&target, json!({ "status": "idle", "control": { "via": "bridge" } }));
    run_as(&fixture, &id, &format!("send {target} hello"), json!({ "reason": "agent_caller" }));
}

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn a_codex_that_may_write_in_its_sandbox_takes_no_prompt_from_an_agent_that_asks() {
    let fixture = AgentFixture::new();
    let agent = fixture.start(AgentKind::Codex);
    assert_refused_before_and_after_first_prompt(&fixture, &agent);
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn a_codex_child_writes_unasked_only_if_its_parent_may_on_real_herdr() {
    let fixture = ManagedFixture::new("");
    allow_only_spyglass(&fixture, AgentKind::Claude);
    for (mode, may_write) in [("manual", false), ("acceptEdits", true)] {
        let parent = fixture.start_with(AgentKind::Claude, "claude --permission-mode manual");
        let id = parent.chat("Ready");
        if may_write {
            choose_less_strict_mode_in_session(&parent);
        }
        let call = format!("tool: exec_command {}", json!({ "cmd": format!("touch {mode}") }));
        let name = mode.to_lowercase();
        run_as(&fixture, &id, &format!("run -a codex --name {name} -p '{call}'"), json!({ "event": "applied" }));
        fixture.row(&name, json!({ "status": "idle", "last_turn": { "outcome": "completed" } }));
        assert_eq!(fixture.project().join(mode).exists(), may_write, "{mode}");
    }
}
