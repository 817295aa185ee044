//! Finding the places that only an agent's own pane knows of.

use std::{collections::BTreeSet, io::Read, path::Path};

use super::registry::Providers;
use crate::{
    model::{Key, Reason},
    observation::PaneAgent,
    platform::{files, process},
    transcript::record::{Record, lossy},
};

/// A session's header is its first or second line.
const HEADER_BYTES: u64 = 16 << 10;

/// The one variable that moves each agent's home.
fn home_variable(provider: &str) -> Option<&'static str> {
    match provider {
        "copilot" => Some("COPILOT_HOME"),
        "claude" => Some("CLAUDE_CONFIG_DIR"),
        "codex" => Some("CODEX_HOME"),
        "opencode" | "kilo" => Some("XDG_DATA_HOME"),
        "pi" | "omp" => Some("PI_CODING_AGENT_DIR"),
        _ => None,
    }
}

/// The processes that have been asked. One is forgotten when it leaves the foreground, since a pid can be used again.
#[derive(Default)]
pub struct PaneHomes(BTreeSet<u32>);

impl PaneHomes {
    pub fn discover(&mut self, providers: &Providers, agents: &[PaneAgent]) {
        let asked = std::mem::take(&mut self.0);
        for agent in agents {
            if let Some(path) = &agent.reported_path {
                adopt_folder(providers, &agent.provider, path);
            }
            let Some(variable) = home_variable(&agent.provider) else { continue };
            for pid in &agent.foreground {
                self.0.insert(*pid);
                // A pid that is not below the pane's shell belongs to another machine's or container's numbering.
                if !asked.contains(pid)
                    && agent.shell_pid.is_some_and(|shell| process::ancestors(*pid).contains(&shell))
                    && let Some(value) = process::variable(*pid, variable)
                {
                    providers.add_home(&agent.provider, variable, value);
                }
            }
        }
    }
}

/// Pi can keep a session anywhere, and reports where. Any program in a pane can report a path, so it is believed
/// only of a file that says itself that it is that session.
fn adopt_folder(providers: &Providers, provider: &str, reported: &str) {
    let path = Path::new(reported);
    if matches!(provider, "pi" | "omp")
        && path.is_absolute()
        && let Some(id) = providers.id_in_path(provider, reported)
        && providers.locate(&Key::new(provider, &id)) == Err(Reason::NotFound)
        && let Some(folder) = path.parent()
        && providers.home_at(folder).file(path).is_ok_and(|real| is_session(&real, &id))
    {
        providers.add_store(provider, folder);
    }
}

fn is_session(path: &Path, id: &str) -> bool {
    let mut start = Vec::new();
    let is_read = files::open_regular(path).and_then(|file| file.take(HEADER_BYTES).read_to_end(&mut start)).is_ok();
    let is_header = |record: Record| record.str("type") == "session" && record.str("id") == id;
    is_read && lossy(&start).lines().take(2).filter_map(Record::parse).any(is_header)
}
