//! The steps of `setup`, each of which is safe to repeat.

use std::path::Path;

use serde::Serialize;

use super::{
    SidebarConfig,
    additions::Additions,
    bridges::{self, BridgeLedger},
    manifest, plugin,
};
use crate::{
    client::{SidecarLauncher, stable_binary},
    config::ResolvedConfig,
    herdr::program,
    model::{DeviceRole, Error, Integration, Invitation, Result},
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
    Failed,
}

#[derive(Serialize)]
pub struct SetupStep {
    pub name: &'static str,
    pub outcome: StepOutcome,
    pub detail: String,
    #[serde(skip)]
    pub error: Option<Error>,
}

impl SetupStep {
    pub(super) fn new(name: &'static str, outcome: StepOutcome, detail: impl Into<String>) -> Self {
        Self { name, outcome, detail: detail.into(), error: None }
    }
}

/// The person who runs `setup`.
pub trait SetupUser {
    /// Lists the changes, and then asks whether to make them.
    fn agrees(&self, changes: &[String], question: &str) -> bool;
    fn show_line(&self, line: &str);
    fn show_step(&self, step: &SetupStep);
}

/// The steps that flags have agreed to.
#[derive(Clone, Copy)]
pub struct Agreed {
    pub sidebar: bool,
    pub integrations: bool,
    pub bridges: bool,
    pub tunnel: bool,
    pub pairing: Option<DeviceRole>,
}

#[derive(Clone, Copy)]
pub struct SetupRunner<'a> {
    pub launcher: &'a SidecarLauncher,
    pub user: &'a dyn SetupUser,
    pub agreed: Agreed,
    /// If not, the plugin is installed unasked, and only the agreed steps follow.
    pub may_ask: bool,
    pub is_dry_run: bool,
}

#[derive(Default)]
pub struct SetupReport {
    pub steps: Vec<SetupStep>,
    pub invitation: Option<Invitation>,
}

pub(super) fn skipped(name: &'static str, detail: impl Into<String>) -> SetupStep {
    SetupStep::new(name, StepOutcome::Skipped, detail)
}

pub(super) fn failed(name: &'static str, error: Error) -> SetupStep {
    SetupStep { name, outcome: StepOutcome::Failed, detail: error.message.clone(), error: Some(error) }
}

impl SetupRunner<'_> {
    /// Fails only if no step could work. `integrations` says where each agent's files are.
    pub async fn run(&self, integrations: &[Integration]) -> Result<SetupReport> {
        ResolvedConfig::load(self.launcher.vars.clone())?.load_pin()?;
        let mut report = SetupReport::default();
        let mut add = |steps: Vec<SetupStep>| {
            for step in &steps {
                self.user.show_step(step);
            }
            report.steps.extend(steps);
        };
        add(self.offer_plugin());
        add(vec![self.add_sidebar_row().unwrap_or_else(|error| skipped("sidebar", error.message))]);
        if !self.is_dry_run && self.launcher.may_start {
            add(vec![self.start_sidecar().await.unwrap_or_else(|error| failed("sidecar", error))]);
        }
        if self.may_ask || self.agreed.integrations {
            add(self.install_integrations(integrations).await);
        }
        if self.may_ask || self.agreed.bridges {
            add(self.install_bridges(integrations).await);
        }
        let mut url = None;
        if self.may_ask || self.agreed.tunnel {
            let (step, served) = self.open_tunnel().await.unwrap_or_else(|error| (failed("tunnel", error), None));
            add(vec![step]);
            url = served;
        }
        let mut invitation = None;
        if self.may_ask || self.agreed.pairing.is_some() {
            let (step, made) = self.pair(url).await.unwrap_or_else(|error| (failed("pairing", error), None));
            add(vec![step]);
            invitation = made;
        }
        Ok(SetupReport { invitation, ..report })
    }

    /// A dry run asks nothing, and plans each step that it would have asked about.
    pub(super) fn may_change(&self, is_agreed: bool, changes: &[String], question: &str) -> bool {
        is_agreed || self.is_dry_run || (self.may_ask && self.user.agrees(changes, question))
    }

    pub(super) fn run_step(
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
        Ok(SetupStep::new(name, outcome, detail))
    }

    /// The binary, the link and the registration are of little use apart, so they share one question.
    fn offer_plugin(&self) -> Vec<SetupStep> {
        if !self.may_ask {
            return self.install_plugin();
        }
        let plan = Self { is_dry_run: true, ..*self }.install_plugin();
        let is_planned = |step: &SetupStep| step.outcome == StepOutcome::Planned;
        let describe = |step: &SetupStep| match step.name {
            "plugin" => "Registers the plugin with herdr, which then starts the sidecar whenever it starts.".to_owned(),
            _ => format!("Writes {}.", step.detail),
        };
        let changes: Vec<_> = plan.iter().filter(|step| is_planned(step)).map(describe).collect();
        if changes.is_empty() || self.may_change(false, &changes, "Install the plugin?") {
            return self.install_plugin();
        }
        let decline = |step: SetupStep| if is_planned(&step) { skipped(step.name, "not agreed to") } else { step };
        plan.into_iter().map(decline).collect()
    }

    fn install_plugin(&self) -> Vec<SetupStep> {
        let mut steps = vec![self.install_binary().unwrap_or_else(|error| failed("binary", error))];
        if let Some(link) = platform::command_link_path(&self.launcher.dirs.home) {
            steps.push(self.link_command(&link).unwrap_or_else(|error| failed("command", error)));
        }
        // This step may fail without herdr, and the sidecar is still useful: it can be a peer, or wait for herdr.
        steps.push(self.register_plugin().unwrap_or_else(|error| skipped("plugin", error.message)));
        steps
    }

    async fn start_sidecar(&self) -> Result<SetupStep> {
        let (report, has_started) = self.launcher.sidecar().await?;
        let outcome = if has_started { StepOutcome::Done } else { StepOutcome::Unchanged };
        Ok(SetupStep::new("sidecar", outcome, format!("running at {}", report.http)))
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
            let folder = link.parent().unwrap_or(link);
            Additions::open(&self.launcher.dirs)?.record_folders(folder)?;
            std::fs::create_dir_all(folder)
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
                return Ok(SetupStep::new("plugin", StepOutcome::Unchanged, from(root)));
            }
        }
        let is_done = registration.is_some() && manifest::is_current(self.launcher);
        self.run_step("plugin", is_done, from(&own_root), || plugin::register(self.launcher))
    }

    /// Only tells the user about control and changes nothing, so `run` does not include it.
    pub fn offer_control(&self) -> SetupStep {
        let ledger = match BridgeLedger::open(&self.launcher.dirs) {
            Ok(ledger) => ledger,
            Err(error) => return failed("control", error),
        };
        let enabled: Vec<_> = bridges::providers().into_iter().filter(|provider| ledger.has(provider)).collect();
        if enabled.is_empty() {
            return skipped("control", "`herdr-spyglass control enable` lets you answer and interrupt agents");
        }
        SetupStep::new("control", StepOutcome::Unchanged, format!("enabled for {}", enabled.join(", ")))
    }

    fn add_sidebar_row(&self) -> Result<SetupStep> {
        let vars = &self.launcher.vars;
        let sidebar = SidebarConfig::open(self.launcher)?;
        let path = sidebar.path.display().to_string();
        let has_tag = sidebar.has_tag();
        let change = format!("Adds a row to {path}, and keeps a backup.");
        let question = "Show each agent's origin and id in herdr's sidebar?";
        if !(has_tag || self.may_change(self.agreed.sidebar, &[change], question)) {
            return Ok(skipped("sidebar", format!("`herdr-spyglass setup --yes` adds a row for the tags to {path}")));
        }
        let mut backup = None;
        let mut step = self.run_step("sidebar", has_tag, format!("a row for the tags in {path}"), || {
            backup = sidebar.add_tag(program::version(vars).as_deref())?;
            program::reload_config(vars);
            Ok(())
        })?;
        if let Some(backup) = backup {
            step.detail += &format!("; the old file is {}", backup.display());
        }
        Ok(step)
    }
}
