//! Installing and removing the agents' bridges, and the record of which the user has asked for.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::additions::Additions;
use crate::{
    agents::acting::{
        self,
        install::{InstallTarget, Installer},
    },
    managed::find_program,
    model::{Code, Error, Integration, Result},
    platform::{
        Dirs, Vars, instance,
        state_file::{self, StateFile},
    },
};

const FILE: &str = "bridges.json";

/// The agents that can have a bridge.
pub fn providers() -> Vec<&'static str> {
    acting::ALL.iter().filter(|agent| agent.installer.is_supported()).map(|agent| agent.name).collect()
}

fn installer(provider: &str) -> Result<&'static dyn Installer> {
    let found = acting::find(provider).map(|agent| agent.installer).filter(|installer| installer.is_supported());
    let message = || format!("there is no bridge for `{provider}`; there are: {}", providers().join(", "));
    found.ok_or_else(|| Code::InvalidRequest.because("unknown_provider", message()))
}

pub fn how_to_load(provider: &str) -> Option<&'static str> {
    installer(provider).ok().map(Installer::how_to_load)
}

pub fn is_on_path(vars: &Vars, agent: &str) -> bool {
    find_program(agent, &vars.text("PATH").unwrap_or_default()).is_some()
}

pub fn runs_in_agent(provider: &str) -> bool {
    installer(provider).is_ok_and(Installer::runs_in_agent)
}

/// The folders that these agents may have made for our bridge.
pub fn plugin_data(integrations: &[Integration], dirs: &Dirs) -> Vec<PathBuf> {
    let folders_of = |found: &Integration| {
        let target = InstallTarget { dirs, home: found.home.as_ref()?.as_ref(), moved_config: None };
        Some(installer(&found.provider).ok()?.plugin_data(&target))
    };
    integrations.iter().filter_map(folders_of).flatten().collect()
}

/// The bridge of one agent in one of its homes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Bridge {
    pub provider: String,
    pub home: PathBuf,
    /// This is kept, because the bridge may be updated or removed from a shell with other variables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    moved_config: Option<PathBuf>,
}

impl Bridge {
    /// The bridges of the named agents, or else of each agent that has been used here or is installed.
    pub fn wanted(named: &[String], integrations: &[Integration], dirs: &Dirs, vars: &Vars) -> Result<Vec<Self>> {
        for provider in named {
            installer(provider)?;
        }
        let is_used = |provider: &str| integrations.iter().any(|found| found.provider == provider && found.home_exists);
        let is_wanted = |found: &&Integration| {
            if named.is_empty() {
                found.home_exists || (!is_used(&found.provider) && is_on_path(vars, &found.provider))
            } else {
                named.contains(&found.provider)
            }
        };
        let bridge = |found: &Integration| {
            let moved_config = installer(&found.provider).ok()?.moved_config(dirs, vars);
            Some(Self { provider: found.provider.clone(), home: found.home.as_ref()?.into(), moved_config })
        };
        Ok(integrations.iter().filter(is_wanted).filter_map(bridge).collect())
    }

    fn target<'a>(&'a self, dirs: &'a Dirs) -> InstallTarget<'a> {
        InstallTarget { dirs, home: &self.home, moved_config: self.moved_config.as_deref() }
    }

    pub fn changes(&self, dirs: &Dirs) -> Result<Vec<String>> {
        installer(&self.provider)?.changes(&self.target(dirs))
    }
}

/// What became of a change to several bridges. One that fails does not keep the others from being changed.
#[derive(Default)]
pub struct Changed {
    pub done: Vec<Bridge>,
    failures: Vec<(Bridge, Error)>,
}

impl Changed {
    fn note(&mut self, bridge: Bridge, outcome: Result<()>) {
        match outcome {
            Ok(()) => self.done.push(bridge),
            Err(error) => self.failures.push((bridge, error)),
        }
    }

    /// One error for all that failed. `done_key` names the detail that lists the others.
    pub fn error(&self, done_key: &str) -> Option<Error> {
        let (_, first) = self.failures.first()?;
        let messages: Vec<_> =
            self.failures.iter().map(|(bridge, error)| format!("{}: {}", bridge.provider, error.message)).collect();
        Some(Error { message: messages.join(". "), ..first.clone() }.with(done_key, &self.done))
    }
}

#[derive(Serialize, Deserialize)]
struct Installed {
    #[serde(flatten)]
    bridge: Bridge,
    earlier_settings: Value,
}

#[derive(Default, Serialize, Deserialize)]
struct Content {
    installed: Vec<Installed>,
}

pub struct BridgeLedger<'a> {
    dirs: &'a Dirs,
    content: Content,
}

impl<'a> BridgeLedger<'a> {
    pub fn open(dirs: &'a Dirs) -> Result<Self> {
        let path = dirs.state.join(FILE);
        let content = match state_file::load(&path)? {
            StateFile::Found(content) => content,
            StateFile::Absent => Content::default(),
            StateFile::Damaged(why) => {
                return Err(Error::file("read", &path, format!("{why}; remove it and enable again")));
            }
        };
        Ok(Self { dirs, content })
    }

    pub fn has(&self, provider: &str) -> bool {
        self.content.installed.iter().any(|installed| installed.bridge.provider == provider)
    }

    /// Whether the bridge is on record, and the settings that load it are in place.
    pub fn is_enabled(&self, bridge: &Bridge) -> bool {
        self.content.installed.iter().any(|installed| installed.bridge == *bridge)
            && self.missing_steps(&bridge.provider).is_empty()
    }

    /// What the user must still set by hand before the agent loads its bridge, for each of its homes.
    pub fn missing_steps(&self, provider: &str) -> Vec<String> {
        let bridges = self.content.installed.iter().map(|installed| &installed.bridge);
        let missing_step = |bridge: &Bridge| installer(provider).ok()?.missing_step(&bridge.target(self.dirs));
        bridges.filter(|bridge| bridge.provider == provider && bridge.home.is_dir()).filter_map(missing_step).collect()
    }

    fn save(&self) -> Result<()> {
        instance::create_state_dir(self.dirs)?;
        state_file::save(&self.dirs.state.join(FILE), &self.content)
    }

    /// This is safe to repeat. The user's earlier settings are saved before anything changes.
    pub fn enable(&mut self, bridges: Vec<Bridge>) -> Changed {
        let mut changed = Changed::default();
        for bridge in bridges {
            let outcome = self.enable_one(&bridge);
            changed.note(bridge, outcome);
        }
        changed
    }

    pub fn enable_one(&mut self, bridge: &Bridge) -> Result<()> {
        let installer = installer(&bridge.provider)?;
        let target = bridge.target(self.dirs);
        if self.content.installed.iter().all(|installed| installed.bridge != *bridge) {
            let earlier_settings = installer.earlier_settings(&target)?;
            self.content.installed.push(Installed { bridge: bridge.clone(), earlier_settings });
            self.save()?;
        }
        Additions::open(self.dirs)?.track(&installer.paths(&target), || {
            installer.write_files(&target)?;
            installer.enable(&target)
        })
    }

    /// Removes the bridges of the named agents, or all if none is named. One that fails stays on record.
    pub fn disable(&mut self, named: &[String]) -> Result<Changed> {
        for provider in named {
            installer(provider)?;
        }
        let is_named = |installed: &&Installed| named.is_empty() || named.contains(&installed.bridge.provider);
        let mut changed = Changed::default();
        for Installed { bridge, earlier_settings } in self.content.installed.iter().filter(is_named) {
            let target = bridge.target(self.dirs);
            let outcome =
                installer(&bridge.provider).and_then(|installer| installer.disable(&target, earlier_settings));
            changed.note(bridge.clone(), outcome);
        }
        if !changed.done.is_empty() {
            self.content.installed.retain(|installed| !changed.done.contains(&installed.bridge));
            self.save()?;
        }
        Ok(changed)
    }

    /// Brings the installed bridges up to this version.
    pub fn update(&self) -> Result<()> {
        let mut changed = Changed::default();
        for Installed { bridge, .. } in self.content.installed.iter().filter(|installed| installed.bridge.home.is_dir())
        {
            let target = bridge.target(self.dirs);
            changed
                .note(bridge.clone(), installer(&bridge.provider).and_then(|installer| installer.write_files(&target)));
        }
        changed.error("updated").map_or(Ok(()), Err)
    }
}
