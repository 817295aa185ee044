//! The stable copy of the binary. herdr deletes old plugin installs, and cargo replaces its own.

use std::{fs, io, path::PathBuf};

use crate::{
    model::{Error, Result, VERSION},
    platform::{
        Dirs,
        files::{self, Survive},
    },
};

/// Whether version `a` is newer than `b`.
pub fn is_newer(a: &str, b: &str) -> bool {
    let numbers = |version: &str| {
        version.split(['.', '-', '+']).map_while(|part| part.parse::<u64>().ok()).take(3).collect::<Vec<_>>()
    };
    numbers(a) > numbers(b)
}

fn stamp_path(dirs: &Dirs) -> PathBuf {
    dirs.stable_binary().with_file_name("version")
}

/// This build's version, and what tells it from another build of the same version.
fn own_stamp() -> io::Result<String> {
    let found = fs::metadata(std::env::current_exe()?)?;
    Ok(format!("{VERSION} {} {}", found.len(), crate::model::Time::from(found.modified()?)))
}

/// Whether the stable copy is this build or a newer version.
pub fn is_installed(dirs: &Dirs) -> bool {
    let (stable, stamp) = (dirs.stable_binary(), fs::read_to_string(stamp_path(dirs)).unwrap_or_default());
    let is_running_it = std::env::current_exe()
        .and_then(fs::canonicalize)
        .is_ok_and(|own| stable.canonicalize().is_ok_and(|stable| stable == own));
    let is_ahead = is_newer(stamp.split(' ').next().unwrap_or_default(), VERSION);
    stable.exists() && (is_running_it || is_ahead || own_stamp().is_ok_and(|own| own == stamp))
}

pub fn install(dirs: &Dirs) -> Result<PathBuf> {
    let stable = dirs.stable_binary();
    let copy = || {
        stable.parent().map_or(Ok(()), files::create_private_dir)?;
        let write = |file: &mut fs::File| {
            io::copy(&mut fs::File::open(std::env::current_exe()?)?, file).and_then(|_| files::make_executable(file))
        };
        files::replace_with(&stable, Survive::PowerLoss, write).or_else(|_| {
            // Windows lets a running program be renamed, but not replaced.
            let aside = stable.with_extension("old");
            files::remove(&aside).and_then(|()| fs::rename(&stable, &aside))?;
            files::replace_with(&stable, Survive::PowerLoss, write).inspect_err(|_| _ = fs::rename(&aside, &stable))
        })?;
        files::replace(&stamp_path(dirs), own_stamp()?.as_bytes(), Survive::Crash)
    };
    if !is_installed(dirs) {
        copy().map_err(|error| Error::file("install", &stable, error))?;
    }
    Ok(stable)
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_compare_by_number() {
        assert!(super::is_newer("0.10.0", "0.9.5"));
        assert!(!super::is_newer("0.9.5", "0.9.5-rc.1"));
        assert!(!super::is_newer("", "0.1.0"));
    }
}
