//! herdr's own integration for an agent, which tells herdr the id of the session in each pane.

use std::path::{Path, PathBuf};

use semver::Version;
use tokio::process::Command;

use crate::{
    agents,
    client::stable_binary::is_newer,
    herdr::program,
    managed::{find_program, read_version},
    model::Result,
    platform::Vars,
};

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

/// Why this herdr's integration does not suit an agent.
pub struct Incompatibility {
    pub cause: String,
    pub fix: String,
}

impl Incompatibility {
    /// Runs the agent with `--version`, but only if herdr is too old for some version of it.
    pub async fn find(vars: &Vars, agent: &str, is_installed: bool) -> Option<Self> {
        let needs = agents::find(agent).herdr_integration_needs.as_ref()?;
        let herdr = program::version(vars).filter(|version| is_newer(needs.herdr_version, version))?;
        let cause = match agent_version(vars, agent).await {
            Some(version) if version.major < needs.from_agent_major => return None,
            Some(version) => format!("herdr {herdr}'s integration fails to load in {agent} {version}"),
            // It may well work, and nothing is about to change.
            None if is_installed => return None,
            None => format!(
                "herdr {herdr}'s integration fails to load in {agent} {} or later, and `{agent} --version` gives no version here",
                needs.from_agent_major
            ),
        };
        let removal = format!("`herdr integration uninstall {agent}` removes the error. ");
        let fix = format!(
            "{}Update herdr to {} or later, and run `herdr-spyglass setup`. {}",
            if is_installed { removal.as_str() } else { "" },
            needs.herdr_version,
            needs.alternative
        );
        Some(Self { cause, fix })
    }
}

async fn agent_version(vars: &Vars, agent: &str) -> Option<Version> {
    let program = find_program(agent, &vars.text("PATH")?)?;
    let line = read_version(Command::new(program)).await.ok()?;
    let version = line.split_whitespace().find_map(|word| Version::parse(word.trim_start_matches('v')).ok())?;
    // Preview builds of any major version call themselves 0.0.0.
    ((version.major, version.minor, version.patch) != (0, 0, 0)).then_some(version)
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
