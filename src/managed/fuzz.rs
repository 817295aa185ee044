//! A fuzzer's entry point, which checks what must hold for any stored records of managed agents.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use super::{
    conversation_path,
    launch_spec::LaunchSpec,
    plan::{ObservedState, PanePresence, PlanInput, plan},
};
use crate::{config::ManagedSettings, store::AgentRecord};

/// Reads each line as an agent's record, a launch file and a path. The plan must give each agent at most one step.
pub fn check_records(bytes: &[u8]) {
    let mut agents = BTreeMap::new();
    for line in String::from_utf8_lossy(bytes).lines().take(4) {
        let _ = serde_json::from_str::<LaunchSpec>(line);
        assert!(!conversation_path::resolve(line, None, "abcde").is_ok_and(|path| path.contains(['.', '\\'])));
        let file: serde_json::Value = serde_json::from_str(line).unwrap_or_default();
        if let Ok(agent) = serde_json::from_value::<AgentRecord>(file["agent"].clone()) {
            let _ = (agent.never_ready_note(), agent.pane_label());
            agents.insert(agent.number, agent);
        }
    }
    let observation =
        ObservedState { pane: PanePresence::Present, idle_for: Some(Duration::MAX), ..ObservedState::default() };
    let observed = agents.values().map(|agent| (agent.id, observation.clone())).collect();
    let steps = plan(&PlanInput { settings: &ManagedSettings::default(), agents: &agents, observed: &observed });
    assert_eq!(steps.iter().map(|(number, _)| number).collect::<HashSet<_>>().len(), steps.len());
}
