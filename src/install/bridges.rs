//! Installing and removing the agents' bridges, and the record of which the user has asked for.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    agents::acting::{
        self,
        install::{InstallTarget, Installer},
    },
    model::{Code, Error, Integration, Result},
    platform::{
        Dirs, instance,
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

/// The bridge of one agent in one of its homes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Bridge {
    pub provider: String,
    pub home: PathBuf,
}

impl Bridge {
    /// The bridges of the named agents, or else of each agent that has been used here.
    pub fn wanted(named: &[String], integrations: &[Integration]) -> Result<Vec<Self>> {
        for provider in named {
            installer(provider)?;
        }
        let is_wanted = |found: &&Integration| {
            let is_chosen = if named.is_empty() { found.home_exists } else { named.contains(&found.provider) };
            is_chosen && installer(&found.provider).is_ok()
        };
        let bridge =
            |found: &Integration| Some(Self { provider: found.provider.clone(), home: found.home.as_ref()?.into() });
        Ok(integrations.iter().filter(is_wanted).filter_map(bridge).collect())
    }

    fn target<'a>(&'a self, dirs: &'a Dirs) -> InstallTarget<'a> {
        InstallTarget { dirs, home: &self.home }
    }

    pub fn changes(&self, dirs: &Dirs) -> Result<Vec<String>> {
        installer(&self.provider)?.changes(&self.target(dirs))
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

    fn save(&self) -> Result<()> {
        instance::create_state_dir(self.dirs)?;
        state_file::save(&self.dirs.state.join(FILE), &self.content)
    }

    /// This is safe to repeat. The user's earlier settings are saved before anything changes.
    pub fn enable(&mut self, bridge: &Bridge) -> Result<()> {
        let installer = installer(&bridge.provider)?;
        let target = bridge.target(self.dirs);
        if self.content.installed.iter().all(|installed| installed.bridge != *bridge) {
            let earlier_settings = installer.earlier_settings(&target)?;
            self.content.installed.push(Installed { bridge: bridge.clone(), earlier_settings });
            self.save()?;
        }
        installer.write_files(&target)?;
        installer.enable(&target)
    }

    /// Removes the bridges of the named agents, or all if none is named, and returns them.
    pub fn disable(&mut self, named: &[String]) -> Result<Vec<Bridge>> {
        for provider in named {
            installer(provider)?;
        }
        let is_named = |installed: &Installed| named.is_empty() || named.contains(&installed.bridge.provider);
        let mut removed = Vec::new();
        while let Some(at) = self.content.installed.iter().position(is_named) {
            let Installed { bridge, earlier_settings } = self.content.installed.remove(at);
            installer(&bridge.provider)?.disable(&bridge.target(self.dirs), &earlier_settings)?;
            self.save()?;
            removed.push(bridge);
        }
        Ok(removed)
    }

    /// Brings the installed bridges up to this version.
    pub fn update(&self) -> Result<()> {
        for Installed { bridge, .. } in self.content.installed.iter().filter(|installed| installed.bridge.home.is_dir())
        {
            installer(&bridge.provider)?.write_files(&bridge.target(self.dirs))?;
        }
        Ok(())
    }
}
