//! Imitates how herdr detects a terminal's agent, status and session id, including herdr's blind spots.

use std::{fs, path::Path};

use super::{AgentKind, terminal::Terminal};
use crate::support::{FakePane, Value, json, read_json, write};

/// The folder in which the agents' hooks save their input, in a file for each pane.
const REPORTS: &str = ".session-starts";

/// Does the job of `herdr integration install`. Like herdr's hook, this one finds its pane by a variable.
pub fn install_session_hooks(home: &Path) {
    let reports = home.join(REPORTS);
    fs::create_dir(&reports).unwrap();
    let command = format!(r#"cd '{}' && cat >"$$" && mv "$$" "$HERDR_PANE_ID""#, reports.display());

    let hooks = json!({ "SessionStart": [{ "type": "command", "bash": command }] });
    write(home.join(".copilot/settings.json"), json!({ "hooks": hooks }).to_string());

    let hooks = json!({ "SessionStart": [{ "hooks": [{ "type": "command", "command": command }] }] });
    write(home.join(".codex/hooks.json"), json!({ "hooks": hooks }).to_string());
    let mut settings = read_json(home.join(".claude/settings.json"));
    settings["hooks"] = hooks;
    write(home.join(".claude/settings.json"), settings.to_string());
}

pub fn argv(pid: u32) -> Vec<String> {
    let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    line.split_terminator('\0').map(str::to_owned).collect()
}

/// Updates every field of the pane but its status.
pub fn observe(pane: &mut FakePane, terminal: &Terminal, home: &Path) {
    pane.screen = terminal.text();
    pane.title = terminal.title();
    pane.foreground = terminal.foreground();
    let agent = pane.foreground.iter().find_map(|pid| agent_in(*pid));
    if pane.agent.is_some() && pane.agent.as_deref() != agent {
        pane.session = None;
    }
    pane.agent = agent.map(str::to_owned);

    let path = home.join(REPORTS).join(&pane.id);
    let taken = path.with_extension("taken");
    if fs::rename(&path, &taken).is_ok()
        && let Some(agent) = agent
    {
        apply_session_report(pane, agent, &read_json(taken));
    }
}

/// The agent is the program, or the script that Node was given.
fn agent_in(pid: u32) -> Option<&'static str> {
    let argv = argv(pid);
    let is_run = |name: &&str| argv.iter().take(2).any(|word| Path::new(word).ends_with(name));
    AgentKind::ALL
        .into_iter()
        .chain([AgentKind::OpenCode, AgentKind::Pi, AgentKind::OhMyPi])
        .map(AgentKind::name)
        .find(is_run)
}

fn apply_session_report(pane: &mut FakePane, agent: &str, report: &Value) {
    let replaces = match agent {
        // herdr keeps Copilot's first id, which therefore goes stale after `/new`.
        "copilot" => false,
        "claude" => report["source"] != "startup",
        _ => true,
    };
    // Codex also starts a session without a transcript, to make up a title.
    let is_kept = agent != "codex" || report["transcript_path"].is_string();
    if is_kept && (replaces || pane.session.is_none()) {
        pane.session = report["session_id"].as_str().map(|id| (agent.to_owned(), id.to_owned()));
    }
}

/// Reads the pane's status from its screen and title.
pub fn status(pane: &FakePane) -> &'static str {
    let screen = pane.screen.to_lowercase();
    let shows = |hints: &[&str]| hints.iter().any(|hint| screen.contains(hint));
    let title = pane.title.as_deref().unwrap_or_default();
    let spins = title.contains(|glyph| matches!(glyph, '⠁'..='⣿' | '◐'..='◓'));
    let offers_escape = shows(&["esc to cancel", "esc cancel"]);
    let has_dialog =
        offers_escape && shows(&["enter to select", "enter to confirm", "enter to submit", "enter accept"]);
    match pane.agent.as_deref() {
        None => "unknown",
        Some("copilot") if has_dialog => "blocked",
        Some("copilot") if offers_escape || shows(&["esc interrupt", "esc again to cancel"]) => "working",
        Some("codex") if title.contains("Action Required") => "blocked",
        Some("claude" | "codex") if spins => "working",
        Some("claude") if has_dialog || offers_escape && shows(&["do you want to"]) => "blocked",
        Some("opencode") if shows(&["permission required", "esc dismiss"]) => "blocked",
        Some("opencode") if shows(&["esc interrupt"]) => "working",
        // Nobody looks at these panes, so a finished turn stays unseen.
        Some(_) if matches!(pane.status.as_str(), "working" | "blocked" | "done") => "done",
        Some(_) => "idle",
    }
}
