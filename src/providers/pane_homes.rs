//! Finding the places that only an agent's own pane knows of.

use std::{collections::BTreeSet, path::Path};

use super::{provider::Provider, registry::Providers};
use crate::{
    model::{ConversationKey, Reason},
    observation::PaneHomeHint,
    platform::process,
};

/// The pids whose variables have been read. A pid is forgotten when it leaves the foreground, since it can be reused.
#[derive(Default)]
pub struct PaneHomes(BTreeSet<u32>);

impl PaneHomes {
    pub fn discover(&mut self, providers: &Providers, agents: &[PaneHomeHint]) {
        let asked = std::mem::take(&mut self.0);
        for agent in agents {
            let Some(reader) = providers.get(&agent.provider) else { continue };
            if let Some(path) = &agent.reported_path {
                add_reported_folder(providers, &*reader, &agent.provider, path);
            }
            let variable = reader.home_variable();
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

/// Some agents can keep a session anywhere, and report where. Any program in a pane can report a path, so the file
/// must say itself that it is that session.
fn add_reported_folder(providers: &Providers, reader: &dyn Provider, provider: &str, reported: &str) {
    let path = Path::new(reported);
    if path.is_absolute()
        && let Some(id) = providers.id_in_path(provider, reported)
        && providers.locate(&ConversationKey::new(provider, &id)) == Err(Reason::NotFound)
        && let Some(folder) = path.parent()
        && providers.home_at(folder).resolve_file(path).is_ok_and(|real| reader.is_session_file(&real, &id))
    {
        providers.add_store(provider, folder);
    }
}
