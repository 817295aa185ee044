//! Finding what there is to remove. Nothing here changes anything.

use std::path::Path;

use super::{managed_session, own_files, step::Step, worktrees};
use crate::{
    client::{SidecarClient, SidecarLauncher},
    config::ResolvedConfig,
    herdr::program,
    install::{
        SidebarConfig,
        additions::{Addition, Additions},
        bridges::{self, BridgeLedger},
        manifest, plugin,
    },
    managed::find_program,
    model::{Conversation, Integration, ListParams, Phase, Result, Via},
    platform::{self, Dirs, blocking, instance},
    publish::PublishedFolder,
};

#[derive(Default)]
pub struct Plan {
    pub(super) steps: Vec<Step>,
    /// The managed agents that would or might be cut off in the middle of a turn.
    pub busy_agents: Vec<String>,
    /// What stays, a sentence each.
    pub notes: Vec<String>,
}

/// Returns `None` if no sidecar answers.
async fn live_rows(dirs: &Dirs) -> Option<Vec<Conversation>> {
    let own = ListParams { environment: Some("local".to_owned()), ..ListParams::default() };
    let mut client = SidecarClient::for_read_socket(dirs);
    let reply = tokio::time::timeout(managed_session::TIMEOUT, client.call(own)).await.ok()?.ok()?;
    Some(reply.conversations.into_iter().map(|row| Conversation::clone(&row)).collect())
}

/// Whether the plugin that is registered from `root` runs with another state directory than ours.
fn belongs_to_another_home(launcher: &SidecarLauncher, root: &Path) -> bool {
    let is_same = |a: &Path, b: &Path| a == b || a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b));
    let has_binary = |state: &Path| Dirs { state: state.to_owned(), ..launcher.dirs.clone() }.stable_binary().exists();
    if is_same(root, &manifest::root(&launcher.dirs)) {
        return false;
    }
    // `setup` writes its manifest into a state directory. A checkout's manifest runs with the usual one.
    let usual = Dirs::usual(&launcher.vars).ok().map(|dirs| dirs.state);
    let mut states = root.parent().into_iter().chain(usual.as_deref());
    states.any(|state| has_binary(state) && !is_same(state, &launcher.dirs.state))
}

impl Plan {
    /// `integrations` says where the agents' homes are.
    pub async fn find(launcher: &SidecarLauncher, integrations: &[Integration], purges: bool) -> Result<Self> {
        let dirs = &launcher.dirs;
        let mut plan = Self::default();
        let sessions = managed_session::find(launcher)?;
        let rows = live_rows(dirs).await;
        if rows.is_none() && instance::is_locked(dirs) && !sessions.is_empty() {
            plan.busy_agents.push("a managed agent may be working (the sidecar does not answer)".to_owned());
        }
        let rows = rows.unwrap_or_default();
        plan.busy_agents.extend(managed_session::busy_agents(&sessions, &rows).await);
        let (managed, others): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.managed);
        plan.add_managed_agents(managed);
        let has_herdr = !program::is_missing(&launcher.vars);
        let is_herdr_shared = plan.add_plugin(launcher, has_herdr);
        let has_state = own_files::is_state_directory(&dirs.state);
        // herdr may start the sidecar until the plugin is gone, and one that has crashed would be restarted.
        if has_state && (instance::is_locked(dirs) || instance::has_crashed(dirs) || !plan.steps.is_empty()) {
            plan.steps.push(Step::Sidecar);
        }
        plan.steps.extend(sessions.into_iter().map(|folder| Step::Session { folder }));
        let (own_dirs, staying) = (dirs.clone(), others.clone());
        let found = blocking(move || worktrees::find(&own_dirs, &staying)).await?;
        plan.steps.extend((!found.removable.is_empty()).then_some(Step::Worktrees(found.removable)));
        plan.notes.extend(found.notes);
        plan.add("record", recorded_steps(dirs));
        if !has_herdr {
            plan.leave_integrations();
        }
        plan.add("bridge", bridge_steps(dirs));
        plan.note_loaded_bridges(&others);
        if !is_herdr_shared {
            plan.add_sidebar(launcher);
        }
        plan.add_t3code(launcher);
        let mut data = bridges::plugin_data(integrations, dirs);
        data.retain(|folder| folder.is_dir() && !is_herdr_shared);
        plan.steps.extend((!data.is_empty()).then_some(Step::PluginData(data)));
        plan.add_own_files(launcher, has_state, purges);
        Ok(plan)
    }

    fn add(&mut self, name: &'static str, found: Result<Vec<Step>>) {
        self.steps.extend(found.unwrap_or_else(|error| vec![Step::Unreadable { name, error }]));
    }

    fn add_managed_agents(&mut self, mut rows: Vec<Conversation>) {
        rows.retain(|row| row.phase.is_some_and(|phase| !phase.is_over()));
        // Queued agents come first. Otherwise each agent that is closed would free a slot and start the next.
        rows.sort_by_key(|row| (row.phase != Some(Phase::Queued), row.path.clone()));
        rows.dedup_by_key(|row| row.path.clone());
        self.steps.extend((!rows.is_empty()).then_some(Step::ManagedAgents(rows)));
    }

    /// Returns whether herdr's plugin serves another home, whose sidebar row must then stay too.
    fn add_plugin(&mut self, launcher: &SidecarLauncher, has_herdr: bool) -> bool {
        let in_file = || plugin::registration_in_file(&launcher.dirs);
        let registration = if has_herdr { plugin::registration(&launcher.vars) } else { Ok(in_file()) };
        match registration {
            Ok(Some(found)) if belongs_to_another_home(launcher, &found.plugin_root) => {
                let root = found.plugin_root.display();
                self.notes.push(format!("herdr's plugin in {root} stays, because it uses another state directory."));
                return true;
            }
            Ok(Some(found)) if has_herdr => self.steps.push(Step::Plugin { root: found.plugin_root }),
            Ok(Some(_)) => self.steps.push(Step::PluginEntry),
            Err(error) if in_file().is_some() => self.add("plugin", Err(error)),
            Ok(None) | Err(_) => {}
        }
        false
    }

    /// Only herdr's program can take an integration out of settings that have been changed since.
    fn leave_integrations(&mut self) {
        self.steps.retain(|step| {
            let Step::HerdrIntegration { agent } = step else { return true };
            self.notes.push(format!("herdr was not found, so parts of its integration for {agent} may stay."));
            false
        });
    }

    fn note_loaded_bridges(&mut self, rows: &[Conversation]) {
        let with_bridge = rows.iter().filter(|row| row.control.via == Via::Bridge);
        let loaded: Vec<_> = with_bridge
            .filter(|row| bridges::runs_in_agent(&row.provider))
            .map(|row| format!("{} ({})", row.path, row.provider))
            .collect();
        if !loaded.is_empty() {
            let names = loaded.join(", ");
            self.notes.push(format!("These agents keep their loaded bridge until you restart them: {names}."));
        } else if self.steps.iter().any(|step| matches!(step, Step::Bridge { .. })) {
            self.notes.push("An agent that is running keeps a loaded bridge until you restart it.".to_owned());
        }
    }

    fn add_sidebar(&mut self, launcher: &SidecarLauncher) {
        let config = SidebarConfig::path(launcher);
        // A config that does not parse is no obstacle, unless it has our row.
        if !SidebarConfig::may_have_tag(&config) {
            return;
        }
        match SidebarConfig::open(launcher) {
            Ok(sidebar) => {
                if sidebar.has_edited_tag() {
                    let path = config.display();
                    self.notes.push(format!("A row of your own in {path} names our tags, and stays."));
                }
                self.steps.extend(sidebar.has_own_row().then_some(Step::Sidebar { config }));
            }
            Err(error) => self.add("sidebar", Err(error)),
        }
    }

    fn add_t3code(&mut self, launcher: &SidecarLauncher) {
        let has_published = PublishedFolder::load(&launcher.dirs.state).is_ok_and(|folder| folder.has_files());
        let is_linked = match ResolvedConfig::load(launcher.vars.clone()) {
            Ok(resolved) => resolved.config.t3code.publish.is_some() || resolved.config.t3code.environment_id.is_some(),
            // The step then fails, and names the fault in the config.
            Err(_) => std::fs::read_to_string(launcher.dirs.config_file()).is_ok_and(|text| text.contains("t3code")),
        };
        if is_linked || has_published {
            self.steps.push(Step::T3code);
            self.notes.push("t3code keeps its project and the threads in it; remove the project there.".to_owned());
        }
    }

    fn add_own_files(&mut self, launcher: &SidecarLauncher, has_state: bool, purges: bool) {
        let dirs = &launcher.dirs;
        let stable = dirs.stable_binary();
        let link = platform::command_link_path(&dirs.home);
        let link = link.filter(|link| link.read_link().is_ok_and(|target| target == stable));
        self.steps.extend(link.map(|link| Step::Command { link }));
        if has_state && stable.exists() {
            self.steps.push(Step::Binary);
        }
        if has_state && (purges || !self.steps.is_empty()) {
            self.steps.push(Step::EmptyFolders);
        }
        if purges && (has_state || own_files::has_usual_folders(launcher)) {
            self.steps.push(Step::State);
        } else if has_state {
            let state = dirs.state.display();
            self.notes.push(format!("The config and the state in {state} stay; `uninstall --purge` deletes them."));
        }
    }

    /// What the user still has to know or do once every step has succeeded.
    pub fn closing_notes(&self, launcher: &SidecarLauncher, program: Option<&Path>) -> Vec<String> {
        let mut notes = self.notes.clone();
        if self.steps.iter().any(|step| matches!(step, Step::State)) {
            notes.extend(own_files::describe_leftovers(&launcher.dirs));
        }
        // This process may have been started through our link, while the copy that the user installed is further on PATH.
        let on_path = || find_program("herdr-spyglass", &launcher.vars.text("PATH")?);
        let program = program.filter(|program| program.exists()).map(Path::to_owned).or_else(on_path);
        notes.extend(program.as_deref().map(how_to_remove_program));
        notes
    }
}

fn how_to_remove_program(program: &Path) -> String {
    let is_from_cargo = program.ancestors().nth(2).is_some_and(|root| root.join(".crates.toml").exists());
    let how = if is_from_cargo { "`cargo uninstall herdr-spyglass` removes it" } else { "delete it yourself" };
    format!("The program is still at {}; {how}.", program.display())
}

fn recorded_steps(dirs: &Dirs) -> Result<Vec<Step>> {
    let additions = Additions::open(dirs)?;
    let mut paths: Vec<_> = additions.edits()?.into_iter().filter(|edit| edit.is_latest()).map(|it| it.path).collect();
    // A running herdr would not notice, so its registry is changed only through its own command.
    paths.retain(|path| *path != plugin::registry_file(dirs));
    paths.sort();
    paths.dedup();
    let mut steps = Vec::from_iter((!paths.is_empty()).then_some(Step::UnchangedFiles(paths)));
    steps.extend(additions.all()?.into_iter().filter_map(|addition| match addition {
        Addition::HerdrIntegration { agent } => Some(Step::HerdrIntegration { agent }),
        Addition::Tunnel { port } => Some(Step::Tunnel { port }),
        Addition::Folder { .. } => None,
    }));
    Ok(steps)
}

fn bridge_steps(dirs: &Dirs) -> Result<Vec<Step>> {
    let ledger = BridgeLedger::open(dirs)?;
    let installed = bridges::providers().into_iter().filter(|provider| ledger.has(provider));
    Ok(installed.map(|provider| Step::Bridge { provider: provider.to_owned() }).collect())
}
