//! The steps of `setup`, each of which is safe to repeat.

use std::path::Path;

use serde::Serialize;

use super::{
    SidebarConfig,
    bridges::{self, BridgeLedger},
    manifest, plugin,
};
use crate::{
    client::{SidecarLauncher, stable_binary},
    config::ResolvedConfig,
    herdr::program,
    model::{Error, Result},
    platform,
};

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StepOutcome {
    Done,
    Unchanged,
    Planned,
    Skipped,
}

#[derive(Serialize)]
pub struct SetupStep {
    pub name: &'static str,
    pub outcome: StepOutcome,
    pub detail: String,
}

pub struct SetupRunner<'a> {
    pub launcher: &'a SidecarLauncher,
    pub is_dry_run: bool,
    /// Whether the user agrees to an edit of herdr's config at this path.
    pub may_edit: &'a dyn Fn(&Path) -> bool,
}

fn skipped(name: &'static str, detail: impl Into<String>) -> SetupStep {
    SetupStep { name, outcome: StepOutcome::Skipped, detail: detail.into() }
}

impl SetupRunner<'_> {
    pub async fn run(&self) -> Result<Vec<SetupStep>> {
        ResolvedConfig::load(self.launcher.vars.clone())?.load_pin()?;
        let mut steps = vec![self.install_binary()?];
        if let Some(link) = platform::command_link_path(&self.launcher.dirs.home) {
            steps.push(self.link_command(&link)?);
        }
        // These steps may fail without herdr, and the sidecar is still useful: it can be a peer, or wait for herdr.
        steps.push(self.register_plugin().unwrap_or_else(|error| skipped("plugin", error.message)));
        steps.push(self.add_sidebar_row().unwrap_or_else(|error| skipped("sidebar", error.message)));
        if !self.is_dry_run && self.launcher.may_start {
            let (report, has_started) = self.launcher.sidecar().await?;
            let outcome = if has_started { StepOutcome::Done } else { StepOutcome::Unchanged };
            steps.push(SetupStep { name: "sidecar", outcome, detail: format!("running at {}", report.http) });
        }
        Ok(steps)
    }

    fn run_step(
        &self,
        name: &'static str,
        is_done: bool,
        detail: String,
        apply: impl FnOnce() -> Result<()>,
    ) -> Result<SetupStep> {
        let outcome = if is_done {
            StepOutcome::Unchanged
        } else if self.is_dry_run {
            StepOutcome::Planned
        } else {
            apply()?;
            StepOutcome::Done
        };
        Ok(SetupStep { name, outcome, detail })
    }

    fn install_binary(&self) -> Result<SetupStep> {
        let dirs = &self.launcher.dirs;
        let detail = format!("a stable copy at {}", dirs.stable_binary().display());
        self.run_step("binary", stable_binary::is_installed(dirs), detail, || stable_binary::install(dirs).map(drop))
    }

    fn link_command(&self, link: &Path) -> Result<SetupStep> {
        let stable = self.launcher.dirs.stable_binary();
        let is_ours = link.read_link().is_ok_and(|target| target == stable);
        if !is_ours && link.symlink_metadata().is_ok() {
            return Ok(skipped("command", format!("{} exists already, and is left as it is", link.display())));
        }
        self.run_step("command", is_ours, format!("a link to it at {}", link.display()), || {
            link.parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| platform::create_symlink(&stable, link))
                .map_err(|error| Error::file("create", link, error))
        })
    }

    fn register_plugin(&self) -> Result<SetupStep> {
        let registration = plugin::registration(&self.launcher.vars)?;
        let own_root = manifest::root(&self.launcher.dirs);
        let from = |root: &Path| format!("registered with herdr from {}", root.display());
        if let Some(found) = &registration {
            if !found.enabled {
                return Ok(skipped("plugin", "registered but disabled; `herdr plugin enable spyglass` enables it"));
            }
            let root = &found.plugin_root;
            if root.join(manifest::FILE).exists() && root.canonicalize().ok() != own_root.canonicalize().ok() {
                return Ok(SetupStep { name: "plugin", outcome: StepOutcome::Unchanged, detail: from(root) });
            }
        }
        let is_done = registration.is_some() && manifest::is_current(self.launcher);
        self.run_step("plugin", is_done, from(&own_root), || plugin::register(self.launcher))
    }

    /// Only tells the user about control and changes nothing, so `run` does not include it.
    pub fn offer_control(&self) -> Result<SetupStep> {
        let ledger = BridgeLedger::open(&self.launcher.dirs)?;
        let enabled: Vec<_> = bridges::providers().into_iter().filter(|provider| ledger.has(provider)).collect();
        if enabled.is_empty() {
            return Ok(skipped("control", "`herdr-spyglass control enable` lets you answer and interrupt agents"));
        }
        Ok(SetupStep {
            name: "control",
            outcome: StepOutcome::Unchanged,
            detail: format!("enabled for {}", enabled.join(", ")),
        })
    }

    fn add_sidebar_row(&self) -> Result<SetupStep> {
        let vars = &self.launcher.vars;
        let sidebar = SidebarConfig::open(self.launcher)?;
        let path = sidebar.path.display().to_string();
        let has_tag = sidebar.has_tag();
        if !(has_tag || self.is_dry_run || (self.may_edit)(&sidebar.path)) {
            return Ok(skipped("sidebar", format!("`herdr-spyglass setup --yes` adds a row for the tags to {path}")));
        }
        let mut backup = None;
        let mut step = self.run_step("sidebar", has_tag, format!("a row for the tags in {path}"), || {
            backup = sidebar.add_tag(program::version(vars).as_deref())?;
            // This fails if herdr is not running, which is harmless: herdr reads its config when it starts.
            let _ = program::run(vars, &["server", "reload-config"]);
            Ok(())
        })?;
        if let Some(backup) = backup {
            step.detail += &format!("; the old file is {}", backup.display());
        }
        Ok(step)
    }
}
