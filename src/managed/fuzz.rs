//! An entry point for a fuzzer: what must hold whatever is in `managed/`.

#![allow(clippy::expect_used, reason = "a panic is how a fuzz target reports")]

use std::collections::HashSet;

use super::{
    journal::Journal,
    naming,
    plan::{Pane, Sight, State, plan},
    recipe::Recipe,
};
use crate::{config::ManagedSettings, model::Time};

/// Each line is one agent's record, launch file or path. Whatever loads is planned for, with one step at most.
pub fn journal(bytes: &[u8]) {
    let state = tempfile::tempdir().expect("a scratch directory");
    let journal = Journal::new(state.path());
    std::fs::create_dir(&journal.folder).expect("a scratch directory");
    for (number, line) in String::from_utf8_lossy(bytes).lines().take(4).enumerate() {
        std::fs::write(journal.folder.join(format!("{number}.json")), line).expect("a scratch file");
        let _ = serde_json::from_str::<Recipe>(line);
        assert!(!naming::resolve(line, None, "abcde").is_ok_and(|path| path.contains(['.', '\\'])));
    }
    let Ok(agents) = journal.load() else { return };
    let sight = Sight { pane: Pane::Present, rests_since: Some(Time::default()), ..Sight::default() };
    let sights = agents.iter().map(|agent| (agent.id, sight.clone())).collect();
    for agent in &agents {
        let _ = (agent.receipt(), agent.label());
    }
    let agents = agents.into_iter().map(|agent| (agent.number, agent)).collect();
    let steps = plan(&State { settings: &ManagedSettings::default(), agents: &agents, sights: &sights }, Time::now());
    assert_eq!(steps.iter().map(|(number, _)| number).collect::<HashSet<_>>().len(), steps.len());
}
