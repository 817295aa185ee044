//! herdr's own integration for an agent, which tells herdr the id of the session in each pane.

use std::path::{Path, PathBuf};

use crate::{agents, herdr::program, model::Result, platform::Vars};

/// herdr puts its script in one of these, or else directly in the agent's folder.
const SCRIPT_FOLDERS: [&str; 3] = ["hooks", "plugins", "extensions"];

pub struct HerdrIntegration {
    pub agent: String,
    /// An outdated one counts too. herdr itself offers to update it.
    pub is_installed: bool,
    pub script: PathBuf,
}

impl HerdrIntegration {
    /// Every integration that this herdr has.
    pub fn list(vars: &Vars) -> Result<Vec<Self>> {
        Ok(program::run(vars, &["integration", "status"])?.lines().filter_map(Self::parse).collect())
    }

    /// A line is `AGENT: not installed (PATH)`, or `AGENT: STATE (VERSION) (PATH)`.
    fn parse(line: &str) -> Option<Self> {
        let (agent, rest) = line.trim_end().strip_suffix(')')?.split_once(": ")?;
        let missing = rest.strip_prefix("not installed (");
        let script = missing.or_else(|| Some(rest.split_once(") (")?.1))?;
        Some(Self { agent: agent.to_owned(), is_installed: missing.is_none(), script: script.into() })
    }

    /// The agent's folder of settings. herdr refuses to install unless it exists.
    pub fn folder(&self) -> &Path {
        let parent = self.script.parent().unwrap_or(&self.script);
        let is_subfolder = SCRIPT_FOLDERS.iter().any(|name| parent.ends_with(name));
        parent.parent().filter(|_| is_subfolder).unwrap_or(parent)
    }

    /// The agent's own settings files that herdr edits.
    pub fn edited_files(&self) -> Vec<PathBuf> {
        agents::find(&self.agent).herdr_integration_edits.iter().map(|name| self.folder().join(name)).collect()
    }
}

pub fn install(vars: &Vars, agent: &str) -> Result<()> {
    program::run(vars, &["integration", "install", agent]).map(drop)
}

/// This is safe to repeat.
pub fn uninstall(vars: &Vars, agent: &str) -> Result<()> {
    program::run(vars, &["integration", "uninstall", agent]).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_of_herdrs_list_is_read_whatever_the_path_holds() {
        for (line, is_installed, folder) in [
            ("a: not installed (/h (1) (2)/.a/hooks/s.sh)", false, "/h (1) (2)/.a"),
            ("a: current (v3) (/h (1) (2)/.a/s.sh)\r", true, "/h (1) (2)/.a"),
            ("a: outdated (legacy < v3) (/h/.a/plugins/s.js)", true, "/h/.a"),
        ] {
            let found = HerdrIntegration::parse(line).unwrap();
            assert_eq!((found.is_installed, found.folder()), (is_installed, Path::new(folder)), "{line}");
        }
        assert!(HerdrIntegration::parse("note: something else").is_none());
    }
}
