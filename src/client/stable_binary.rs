//! The stable copy of the binary. herdr deletes old plugin installs, and cargo replaces its own.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use semver::Version;

use crate::{
    model::{Error, Result, VERSION},
    platform::{
        Dirs,
        files::{self, Survive},
        next_tick,
    },
};

const STAMP_FILE: &str = "version";

/// Whether version `a` is newer than `b`. False if either cannot be parsed.
pub fn is_newer(a: &str, b: &str) -> bool {
    match (Version::parse(a), Version::parse(b)) {
        (Ok(a), Ok(b)) => a.cmp_precedence(&b).is_gt(),
        _ => false,
    }
}

fn stamp_path(dirs: &Dirs) -> PathBuf {
    dirs.stable_binary().with_file_name(STAMP_FILE)
}

/// This build's version, and the size and time that tell it from another build of the same version.
fn own_stamp() -> io::Result<String> {
    let found = fs::metadata(std::env::current_exe()?)?;
    Ok(format!("{VERSION} {} {}", found.len(), crate::model::Time::from(found.modified()?)))
}

fn stable_stamp(dirs: &Dirs) -> String {
    fs::read_to_string(stamp_path(dirs)).unwrap_or_default()
}

fn stable_version(dirs: &Dirs) -> String {
    stable_stamp(dirs).split(' ').next().unwrap_or_default().to_owned()
}

/// Whether the stable copy is this build or a newer version.
pub fn is_installed(dirs: &Dirs) -> bool {
    let Ok(stable) = dirs.stable_binary().canonicalize() else { return false };
    let is_running_it = std::env::current_exe().and_then(fs::canonicalize).is_ok_and(|own| own == stable);
    is_running_it || is_newer(&stable_version(dirs), VERSION) || own_stamp().is_ok_and(|own| own == stable_stamp(dirs))
}

pub fn install(dirs: &Dirs) -> Result<PathBuf> {
    let stable = dirs.stable_binary();
    if !is_installed(dirs) {
        tracing::debug!("replacing the stable binary with this one");
        copy_self(dirs).map_err(|error| Error::file("install", &stable, error))?;
    }
    Ok(stable)
}

/// The program for a new sidecar. Another build of the same version replaces the stable copy only if it is the plugin's.
pub fn for_sidecar(dirs: &Dirs, is_plugin: bool) -> Result<PathBuf> {
    let is_other_version = dirs.stable_binary().exists() && stable_version(dirs) != VERSION;
    if is_plugin || is_other_version || is_installed(dirs) {
        return install(dirs);
    }
    std::env::current_exe().map_err(|error| Error::file("find", "this program".as_ref(), error))
}

/// Windows cannot delete a program that is running, so there the copy may stay.
pub fn remove(dirs: &Dirs) -> Result<()> {
    let stable = dirs.stable_binary();
    let is_running_it = std::env::current_exe().and_then(fs::canonicalize).ok() == stable.canonicalize().ok();
    for path in [stamp_path(dirs), stable.with_extension("old"), stable.clone()] {
        match files::remove(&path) {
            Err(_) if cfg!(windows) && is_running_it && path == stable => {}
            outcome => outcome.map_err(|error| Error::file("remove", &path, error))?,
        }
    }
    let _ = stable.parent().map(fs::remove_dir);
    Ok(())
}

/// Resolves once `uninstall` has removed the stable copy at this path. Never resolves if there is none to begin with.
pub async fn wait_until_removed(stable: &Path) {
    // The stamp is watched, because an upgrade replaces it in one step, and Windows can always delete it.
    let stamp = stable.with_file_name(STAMP_FILE);
    if !stamp.exists() {
        return std::future::pending().await;
    }
    while stamp.try_exists().unwrap_or(true) {
        next_tick().await;
    }
}

fn copy_self(dirs: &Dirs) -> io::Result<()> {
    let stable = dirs.stable_binary();
    let copy = || {
        files::replace_with(&stable, Survive::PowerLoss, |file| {
            io::copy(&mut fs::File::open(std::env::current_exe()?)?, file)?;
            files::make_executable(file)
        })
    };
    files::create_parent(&stable)?;
    if copy().is_err() {
        // Windows lets a running program be renamed, but not replaced.
        let aside = stable.with_extension("old");
        files::remove(&aside)?;
        fs::rename(&stable, &aside)?;
        if let Err(error) = copy() {
            let _ = fs::rename(&aside, &stable);
            return Err(error);
        }
    }
    files::replace(&stamp_path(dirs), own_stamp()?.as_bytes(), Survive::Crash)
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_compare_by_number() {
        assert!(super::is_newer("0.10.0", "0.9.5"));
        assert!(super::is_newer("0.9.5", "0.9.5-rc.1"));
        assert!(!super::is_newer("0.9.5+2", "0.9.5+1"));
        assert!(!super::is_newer("", "0.1.0"));
    }
}
