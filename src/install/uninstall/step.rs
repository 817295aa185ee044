//! One thing that `uninstall` removes.

use std::path::{Path, PathBuf};

use super::{managed_session, own_files, worktrees};
use crate::{
    agents::acting,
    client::{SidecarLauncher, launch, stable_binary},
    herdr::program,
    install::{
        SidebarConfig,
        additions::{Addition, Additions},
        bridges::BridgeLedger,
        herdr_integration::{self, HerdrIntegration},
        plugin, t3code_link, tailscale,
    },
    model::{Conversation, Error, Result},
    platform::{Dirs, blocking, files},
};

pub enum Step {
    ManagedAgents(Vec<Conversation>),
    Plugin {
        root: PathBuf,
    },
    /// The plugin, when herdr's program is gone.
    PluginEntry,
    Sidecar,
    Session {
        folder: PathBuf,
    },
    /// The worktrees that hold no work.
    Worktrees(Vec<PathBuf>),
    /// The files that nobody has changed since we did.
    UnchangedFiles(Vec<PathBuf>),
    Bridge {
        provider: String,
    },
    HerdrIntegration {
        agent: String,
    },
    Sidebar {
        config: PathBuf,
    },
    T3code,
    Tunnel {
        port: u16,
    },
    /// The folders that the agents have made for our plugin.
    PluginData(Vec<PathBuf>),
    /// A part that cannot be examined. Running it fails, so that it is not passed over in silence.
    Unreadable {
        name: &'static str,
        error: Error,
    },
    Command {
        link: PathBuf,
    },
    Binary,
    EmptyFolders,
    State,
}

fn list(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
}

impl Step {
    /// The stable binary may be the user's only copy, and the state says what is left to remove.
    pub fn removes_what_a_repeat_needs(&self) -> bool {
        matches!(self, Self::Command { .. } | Self::Binary | Self::EmptyFolders | Self::State)
    }

    /// The step's name, and what it does.
    pub fn describe(&self, dirs: &Dirs) -> (&'static str, String) {
        match self {
            Self::ManagedAgents(rows) => {
                let paths: Vec<_> = rows.iter().map(|row| row.path.to_string()).collect();
                ("agents", format!("close the managed agents {}", paths.join(", ")))
            }
            Self::Plugin { root } => ("plugin", format!("remove herdr's plugin, registered from {}", root.display())),
            Self::PluginEntry => {
                let registry = plugin::registry_file(dirs);
                ("plugin", format!("remove our entry from {}, since herdr was not found", registry.display()))
            }
            Self::Sidecar => ("sidecar", "stop it, which takes the tags off herdr's panes".to_owned()),
            Self::Session { folder } => {
                ("session", format!("stop our herdr session with all its panes, and delete {}", folder.display()))
            }
            Self::Worktrees(paths) => ("worktrees", format!("remove these, which hold no work: {}", list(paths))),
            Self::UnchangedFiles(paths) => ("files", format!("restore, or delete if we created it: {}", list(paths))),
            Self::Bridge { provider } => ("bridge", format!("remove the bridge of {provider}")),
            Self::HerdrIntegration { agent } => {
                ("integration", format!("remove herdr's integration for {agent}, which `setup` installed"))
            }
            Self::Sidebar { config } => ("sidebar", format!("remove the row for the tags from {}", config.display())),
            Self::T3code => ("t3code", "unlink it, and remove the provider and the published files".to_owned()),
            Self::Tunnel { port } => ("tunnel", format!("turn off `tailscale serve` for port {port}")),
            Self::PluginData(folders) => ("data", format!("remove {}", list(folders))),
            Self::Unreadable { name, error } => (name, format!("cannot be examined: {}", error.message)),
            Self::Command { link } => ("command", format!("remove the link {}", link.display())),
            Self::Binary => ("binary", format!("remove {}", dirs.stable_binary().display())),
            Self::EmptyFolders => ("folders", "remove our sockets, and the empty folders that we made".to_owned()),
            Self::State => {
                let mut folders = vec![dirs.state.clone(), dirs.config.clone()];
                folders.dedup();
                ("state", format!("delete the ids, history, paired devices and config in {}", list(&folders)))
            }
        }
    }

    pub async fn run(&self, launcher: &SidecarLauncher) -> Result<()> {
        let SidecarLauncher { dirs, vars, .. } = launcher;
        match self {
            Self::ManagedAgents(rows) => managed_session::close_agents(launcher, rows).await,
            Self::Plugin { .. } => plugin::unregister(vars),
            Self::PluginEntry => plugin::unregister_in_file(dirs),
            Self::Sidecar => launch::stop(dirs).await.map(drop),
            Self::Session { folder } => managed_session::remove(vars, folder).await,
            Self::Worktrees(paths) => {
                let (dirs, paths) = (dirs.clone(), paths.clone());
                blocking(move || worktrees::remove(&dirs, &paths)).await?
            }
            Self::UnchangedFiles(paths) => undo_edits(dirs, paths),
            Self::Bridge { provider } => {
                let changed = BridgeLedger::open(dirs)?.disable(std::slice::from_ref(provider))?;
                changed.error("removed").map_or(Ok(()), Err)
            }
            Self::HerdrIntegration { agent } => remove_integration(launcher, agent),
            Self::Sidebar { .. } => {
                SidebarConfig::open(launcher)?.remove_tag()?;
                program::reload_config(vars);
                Ok(())
            }
            Self::T3code => t3code_link::unlink(launcher).await.map(drop),
            Self::Tunnel { port } => {
                tailscale::stop_serving(*port).await?;
                Additions::open(dirs)?.forget(&Addition::Tunnel { port: *port })
            }
            Self::PluginData(folders) => folders.iter().try_for_each(|folder| own_files::remove_plugin_data(folder)),
            Self::Unreadable { error, .. } => Err(error.clone()),
            Self::Command { link } => files::remove(link).map_err(|error| Error::file("remove", link, error)),
            Self::Binary => stable_binary::remove(dirs),
            Self::EmptyFolders => own_files::tidy(dirs),
            Self::State => own_files::purge(launcher),
        }
    }
}

fn remove_integration(launcher: &SidecarLauncher, agent: &str) -> Result<()> {
    let additions = Additions::open(&launcher.dirs)?;
    herdr_integration::uninstall(&launcher.vars, agent)?;
    let integration = HerdrIntegration::list(&launcher.vars)?.into_iter().find(|found| found.agent == agent);
    if let Some((integration, acting)) = integration.zip(acting::find(agent)) {
        let edits = additions.edits()?;
        let earlier_text = |path: &Path| {
            let target = path.canonicalize().ok()?;
            edits.iter().rfind(|edit| edit.path == path || edit.path == target)?.earlier_text()
        };
        acting.installer.remove_integration_remains(integration.folder(), &earlier_text)?;
    }
    additions.forget(&Addition::HerdrIntegration { agent: agent.to_owned() })
}

/// The earlier bytes may hold an older addition of ours, so the steps that remove our parts still run afterwards.
fn undo_edits(dirs: &Dirs, paths: &[PathBuf]) -> Result<()> {
    let edits = Additions::open(dirs)?.edits()?;
    let outcomes: Vec<_> = edits.iter().filter(|edit| paths.contains(&edit.path)).map(|edit| edit.undo()).collect();
    outcomes.into_iter().collect()
}
