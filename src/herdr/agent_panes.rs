//! Converting a herdr snapshot into the agent panes that the index is told about.

use std::collections::HashMap;

use super::{
    process_probes::ProcessProbes,
    wire::{HerdrPane, HerdrSnapshot},
};
use crate::{
    model::Location,
    observation::{AgentPane, ReportedSession},
};

/// This goes by `panes`, because a pane that has a session but no detected agent is missing from `agents`.
pub fn agent_panes(session: &str, snapshot: &HerdrSnapshot, probes: &ProcessProbes) -> Vec<AgentPane> {
    let agents: HashMap<_, _> = snapshot.agents.iter().map(|agent| (&agent.terminal_id, agent)).collect();
    let labels: HashMap<_, _> =
        snapshot.workspaces.iter().map(|workspace| (&workspace.workspace_id, &workspace.label)).collect();
    let describe = |pane: &HerdrPane| {
        let provider = pane.provider()?;
        let agent = agents.get(&pane.terminal_id);
        let info = probes.get(pane);
        let processes = info.map(|info| &info.foreground_processes);
        let status = pane.agent_status.clone().unwrap_or_else(|| "unknown".to_owned());
        let reported = pane.agent_session.as_ref().filter(|session| !session.value.is_empty());
        let is_restored = status == "idle" && agent.is_some_and(|agent| agent.state_change_seq == Some(0));
        let argv = processes.into_iter().flatten().filter_map(|process| Some((process.pid, process.argv.clone()?)));
        Some(AgentPane {
            location: Location {
                herdr_session: session.to_owned(),
                workspace_id: pane.workspace_id.clone(),
                workspace_label: labels.get(&pane.workspace_id).and_then(|label| (*label).clone()),
                tab_id: pane.tab_id.clone(),
                pane_id: pane.pane_id.clone(),
                terminal_id: pane.terminal_id.clone(),
                on_screen: Some(true),
            },
            provider: provider.to_owned(),
            reported: reported.map(|session| ReportedSession {
                agent: session.agent.clone(),
                value: session.value.clone(),
                path: (session.kind == "path").then(|| session.value.clone()),
            }),
            unobserved: pane.agent.is_none() || is_restored,
            status,
            hook_reported: agent.is_some_and(|agent| agent.screen_detection_skipped),
            title: pane.title().map(str::to_owned),
            has_reader: false,
            parsed_title: None,
            resumed_id: None,
            quirks: Default::default(),
            cwd: pane.foreground_cwd.clone().or_else(|| pane.cwd.clone()),
            foreground: processes.map(|processes| processes.iter().map(|process| process.pid).collect()),
            argv: argv.collect(),
            shell_pid: info.and_then(|info| info.shell_pid),
        })
    };
    snapshot.panes.iter().filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pane_keeps_the_command_lines_that_herdr_gave() {
        let pane = json!({ "pane_id": "w1:p1", "terminal_id": "t1", "agent": "codex" });
        let snapshot: HerdrSnapshot = serde_json::from_value(json!({ "panes": [pane] })).unwrap();
        let processes = json!([{ "pid": 7, "argv": ["codex", "resume", "a b"] }, { "pid": 8, "argv": null }]);
        let mut probes = ProcessProbes::default();
        probes.record(
            snapshot.panes[0].clone(),
            serde_json::from_value(json!({ "foreground_processes": processes })).ok(),
        );
        let seen = agent_panes("default", &snapshot, &probes).remove(0);
        assert_eq!(seen.foreground, Some(vec![7, 8]));
        assert_eq!(json!(seen.argv), json!({ "7": ["codex", "resume", "a b"] }));
    }
}
