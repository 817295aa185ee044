//! Which bridges the user has asked for, and how to take each back.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    claude::Claude,
    codex::Codex,
    copilot::Copilot,
    installer::{Installer, Site},
    opencode::OpenCode,
};
use crate::{
    model::{Code, Error, Integration, Result},
    platform::{
        Dirs, instance,
        stored::{self, Stored},
    },
};

const FILE: &str = "bridges.json";
/// Claude Code's mod dials only a Unix socket, and we dial only that of Codex's daemon.
const INSTALLERS: &[(&str, &dyn Installer)] = if cfg!(unix) {
    &[("copilot", &Copilot), ("claude", &Claude), ("codex", &Codex), ("opencode", &OpenCode)]
} else {
    &[("copilot", &Copilot)]
};

/// The agents that can have a bridge.
pub fn providers() -> Vec<&'static str> {
    INSTALLERS.iter().map(|(name, _)| *name).collect()
}

fn installer(provider: &str) -> Result<&'static dyn Installer> {
    let found = INSTALLERS.iter().find(|(name, _)| *name == provider);
    let message = || format!("there is no bridge for `{provider}`; there are: {}", providers().join(", "));
    found.map(|(_, installer)| *installer).ok_or_else(|| Code::InvalidRequest.because("unknown_provider", message()))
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
    /// For the agents that are named, or else for each one that has been used here.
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

    fn site<'a>(&'a self, dirs: &'a Dirs) -> Site<'a> {
        Site { dirs, home: &self.home }
    }

    pub fn changes(&self, dirs: &Dirs) -> Result<Vec<String>> {
        installer(&self.provider)?.changes(&self.site(dirs))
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
        let content = match stored::load(&path)? {
            Stored::Found(content) => content,
            Stored::Absent => Content::default(),
            Stored::Damaged(why) => {
                return Err(Error::file("read", &path, format!("{why}; remove it and enable again")));
            }
        };
        Ok(Self { dirs, content })
    }

    pub fn has(&self, provider: &str) -> bool {
        self.content.installed.iter().any(|installed| installed.bridge.provider == provider)
    }

    fn save(&self) -> Result<()> {
        instance::prepare_state(self.dirs)?;
        stored::save(&self.dirs.state.join(FILE), &self.content)
    }

    /// Safe to repeat. How to undo it is saved before anything changes.
    pub fn enable(&mut self, bridge: &Bridge) -> Result<()> {
        let installer = installer(&bridge.provider)?;
        let site = bridge.site(self.dirs);
        if self.content.installed.iter().all(|installed| installed.bridge != *bridge) {
            let earlier_settings = installer.earlier_settings(&site)?;
            self.content.installed.push(Installed { bridge: bridge.clone(), earlier_settings });
            self.save()?;
        }
        installer.write_files(&site)?;
        installer.enable(&site)
    }

    /// Those of the named agents, or all. Returns what was removed.
    pub fn disable(&mut self, named: &[String]) -> Result<Vec<Bridge>> {
        for provider in named {
            installer(provider)?;
        }
        let is_named = |installed: &Installed| named.is_empty() || named.contains(&installed.bridge.provider);
        let mut removed = Vec::new();
        while let Some(at) = self.content.installed.iter().position(is_named) {
            let Installed { bridge, earlier_settings } = self.content.installed.remove(at);
            installer(&bridge.provider)?.disable(&bridge.site(self.dirs), &earlier_settings)?;
            self.save()?;
            removed.push(bridge);
        }
        Ok(removed)
    }

    /// Brings the installed bridges up to this version.
    pub fn update(&self) -> Result<()> {
        for Installed { bridge, .. } in self.content.installed.iter().filter(|installed| installed.bridge.home.is_dir())
        {
            installer(&bridge.provider)?.write_files(&bridge.site(self.dirs))?;
        }
        Ok(())
    }
}
