//! Deleting our own files. A folder that `--home` names may hold other things too, so there they are deleted by name.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::de::IgnoredAny;

use crate::{
    agents,
    client::SidecarLauncher,
    config::{ManagedSettings, ResolvedConfig},
    install::{
        additions::{self, Addition, Additions},
        manifest,
    },
    model::{Error, PLUGIN_ID, Result},
    platform::{
        Dirs, SOCKETS_ARE_FILES, files,
        instance::{self, CREATED_FILE, LOCK_FILE, RESTART_LOCK_FILE, RUNTIME_FILE},
        ipc::Address,
        state_file::{self, StateFile},
    },
};

/// The files that are ours at the top of a `--home` folder, but for those in [`MARKS`].
const STATE_FILES: &[&str] = &[
    "environment.json",
    "snapshot.json",
    "recent.json",
    "state.db",
    "state.db-journal",
    "state.db.new",
    "devices.json",
    "push-key.json",
    "published.json",
    "token",
    "last-valid-config.toml",
    RESTART_LOCK_FILE,
    "spyglass.log",
    "spyglass.log.old",
    "commands.jsonl",
    "audit.jsonl",
    "audit.old.jsonl",
];
/// The names of damaged files that were set aside, and of files that a crash left half written, begin with these.
const STATE_FILE_PREFIXES: &[&str] = &["snapshot.json.", "recent.json.", files::TEMPORARY_PREFIX];
/// These hold one state file for each device, session or worktree.
const RECORD_FOLDERS: &[&str] = &["devices", "push", "acp", "worktrees"];
/// Each of these shows that a folder is a state directory. They are deleted last, so that a purge can be repeated.
const MARKS: &[&str] = &["bridges.json", additions::FILE, CREATED_FILE, LOCK_FILE];

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn has_name(path: &Path, accepts: impl Fn(&str) -> bool) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(accepts)
}

fn is_state_file(path: &Path) -> bool {
    #[derive(serde::Deserialize)]
    struct AnyContent {
        #[serde(rename = "format")]
        _format: IgnoredAny,
    }
    matches!(state_file::load::<AnyContent>(path), Ok(StateFile::Found(_)))
}

/// A folder that has the name of one of our files is someone else's.
fn remove(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        files::remove(path).map_err(|error| Error::file("remove", path, error))?;
    }
    Ok(())
}

/// Returns whether the folder is gone.
fn remove_if_empty(folder: &Path) -> bool {
    let _ = fs::remove_dir(folder);
    !folder.exists()
}

pub fn is_state_directory(folder: &Path) -> bool {
    folder.join(LOCK_FILE).exists() || MARKS.iter().any(|name| is_state_file(&folder.join(name)))
}

/// herdr makes these folders for the plugin, even if the sidecar never runs.
pub fn has_usual_folders(launcher: &SidecarLauncher) -> bool {
    is_usual_home(launcher) && (launcher.dirs.state.exists() || launcher.dirs.config.exists())
}

fn is_usual_home(launcher: &SidecarLauncher) -> bool {
    Dirs::usual(&launcher.vars).is_ok_and(|usual| usual.state == launcher.dirs.state)
}

/// The state directory that herdr makes for the plugin is ours alone, but for its folders: one of them may be the published one.
fn owns_every_file(launcher: &SidecarLauncher) -> bool {
    let Dirs { state, config, .. } = &launcher.dirs;
    // A variable or a link can lead to any folder.
    let is_herdrs = state.ends_with(Path::new("plugins").join(PLUGIN_ID)) && !state.is_symlink();
    is_usual_home(launcher) && is_herdrs && state != config
}

/// The agent has made the two folders above for it too, if they hold nothing else.
pub fn remove_plugin_data(folder: &Path) -> Result<()> {
    fs::remove_dir_all(folder).map_err(|error| Error::file("remove", folder, error))?;
    let _ = folder.ancestors().skip(1).take(2).try_for_each(fs::remove_dir);
    Ok(())
}

/// Removes what is of no use without the installation, and leaves the state that a later `setup` goes on with.
pub fn tidy(dirs: &Dirs) -> Result<()> {
    if instance::is_locked(dirs) {
        let cause = "a command has started the sidecar again; close that command and try again";
        return Err(Error::file("clean up", &dirs.state, cause));
    }
    // A sidecar that has crashed leaves this file and its sockets behind.
    remove(&dirs.state.join(RUNTIME_FILE))?;
    remove_sockets(dirs)?;
    remove_launch_files(&dirs.state.join("managed"))?;
    remove(&manifest::root(dirs).join(manifest::FILE))?;
    remove_if_empty(&manifest::root(dirs));
    remove_if_empty(&ManagedSettings::default().worktree_root(&dirs.home));
    let additions = Additions::open(dirs)?;
    additions.edits()?.iter().try_for_each(|edit| edit.remove_if_emptied())?;
    additions.forget_edits()?;
    for path in recorded_folders(&additions)? {
        if remove_if_empty(&path) {
            additions.forget(&Addition::Folder { path })?;
        }
    }
    Ok(())
}

/// Each folder comes before the one that holds it.
fn recorded_folders(additions: &Additions) -> Result<Vec<PathBuf>> {
    let as_folder = |addition| if let Addition::Folder { path } = addition { Some(path) } else { None };
    let mut folders: Vec<_> = additions.all()?.into_iter().filter_map(as_folder).collect();
    folders.sort_by(|a, b| b.cmp(a));
    Ok(folders)
}

fn remove_sockets(dirs: &Dirs) -> Result<()> {
    if !SOCKETS_ARE_FILES {
        return Ok(());
    }
    for address in [Address::api(dirs), Address::control(dirs), Address::bridge(dirs), Address::admin(dirs)] {
        remove(address.path())?;
        // A socket whose path would be too long is in a shared folder. The state directory is never empty here.
        address.path().parent().map(remove_if_empty);
    }
    Ok(())
}

/// Without its launch file, an agent that was still queued cannot start after a later `setup`.
fn remove_launch_files(folder: &Path) -> Result<()> {
    if folder.is_symlink() {
        return Ok(());
    }
    let is_named_by_id = |name: &str| {
        let stem = name.split('.').next().unwrap_or_default();
        uuid::Uuid::parse_str(stem).is_ok() || name.ends_with(".sock") || name.starts_with(files::TEMPORARY_PREFIX)
    };
    for path in entries(folder) {
        if has_name(&path, is_named_by_id) {
            remove(&path)?;
        } else if path.is_dir() && has_name(&path, |name| agents::all().any(|agent| agent.name == name)) {
            fs::remove_dir_all(&path).map_err(|error| Error::file("remove", &path, error))?;
        }
    }
    remove_if_empty(folder);
    Ok(())
}

/// A link leads into the user's dotfiles. One that leads to the home itself is only the system's layout.
fn is_config_linked(dirs: &Dirs) -> bool {
    dirs.config_file().ancestors().take_while(|path| !dirs.home.starts_with(path)).any(Path::is_symlink)
}

/// Deletes the state and the config. [`tidy`] has run before.
pub fn purge(launcher: &SidecarLauncher) -> Result<()> {
    let dirs = &launcher.dirs;
    let mut folders = recorded_folders(&Additions::open(dirs)?)?;
    folders.extend(instance::created_folders(dirs));
    // In a folder that was given to us, a config that is not ours may have the name.
    let is_config_ours = is_usual_home(launcher) || ResolvedConfig::load(launcher.vars.clone()).is_ok();
    if is_config_ours && !is_config_linked(dirs) {
        remove(&dirs.config_file())?;
    }
    for folder in RECORD_FOLDERS.iter().map(|name| dirs.state.join(name)) {
        let is_temporary = |path: &Path| has_name(path, |name| name.starts_with(files::TEMPORARY_PREFIX));
        let is_lock = |path: &Path| has_name(path, |name| name.ends_with(".lock"));
        let is_record =
            |path: &Path| is_state_file(path) || (is_lock(path) && is_state_file(&path.with_extension("json")));
        let ours: Vec<_> = entries(&folder).filter(|path| is_record(path) || is_temporary(path)).collect();
        ours.iter().try_for_each(|path| remove(path))?;
        remove_if_empty(&folder);
    }
    let owns_every_file = owns_every_file(launcher);
    let is_ours = |name: &str| {
        let is_known = STATE_FILES.contains(&name) || STATE_FILE_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        (owns_every_file || is_known) && !MARKS.contains(&name)
    };
    entries(&dirs.state).filter(|path| has_name(path, is_ours)).try_for_each(|path| remove(&path))?;
    MARKS.iter().try_for_each(|name| remove(&dirs.state.join(name)))?;
    if let Ok(usual) = Dirs::usual(&launcher.vars) {
        // herdr makes these with the plugin: `plugins/config/spyglass` and `plugins/spyglass`.
        folders.extend(usual.config.ancestors().take(3).chain(usual.state.ancestors().take(2)).map(PathBuf::from));
    }
    folders.sort_by(|a, b| b.cmp(a));
    for folder in folders {
        remove_if_empty(&folder);
    }
    Ok(())
}

/// Names what a purge has left in our folders.
pub fn describe_leftovers(dirs: &Dirs) -> Vec<String> {
    let mut folders = vec![&dirs.state, &dirs.config];
    folders.dedup();
    let describe = |folder: &PathBuf| {
        let mut names: Vec<_> =
            entries(folder).filter_map(|path| Some(path.file_name()?.display().to_string())).collect();
        names.sort();
        let more = if names.len() > 10 { " and more" } else { "" };
        names.truncate(10);
        (!names.is_empty())
            .then(|| format!("{} stays, because it still holds {}{more}.", folder.display(), names.join(", ")))
    };
    folders.into_iter().filter_map(describe).collect()
}
