//! Opens a file below a folder without following a symbolic link in any part of its path.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    path::{Component, Path},
};

pub enum Opened {
    File(File),
    /// A symbolic link, with the text of its target.
    Link(Vec<u8>),
    /// A folder, FIFO, socket or device. It has not been opened.
    Other,
}

/// The folders on the way, and the last name. A path that could leave the folder is not found.
fn split(relative: &Path) -> io::Result<(Vec<&OsStr>, &OsStr)> {
    let name = |part| if let Component::Normal(name) = part { Some(name) } else { None };
    let mut names: Vec<&OsStr> = relative.components().map(name).collect::<Option<_>>().unwrap_or_default();
    let last = names.pop().ok_or(io::ErrorKind::NotFound)?;
    Ok((names, last))
}

/// Each folder is opened from the one before it, so a link that is swapped in meanwhile is not followed either.
#[cfg(unix)]
pub fn open(root: &Path, relative: &Path) -> io::Result<Opened> {
    use rustix::fs::{AtFlags, FileType, Mode, OFlags, openat, readlinkat, statat};

    let (folders, name) = split(relative)?;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let mut folder = rustix::fs::open(root, flags | OFlags::DIRECTORY, Mode::empty())?;
    for next in folders {
        folder = openat(&folder, next, flags | OFlags::DIRECTORY, Mode::empty())?;
    }
    Ok(match FileType::from_raw_mode(statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode) {
        FileType::Symlink => Opened::Link(readlinkat(&folder, name, Vec::new())?.into_bytes()),
        FileType::RegularFile => {
            let file = File::from(openat(&folder, name, flags, Mode::empty())?);
            if file.metadata()?.is_file() { Opened::File(file) } else { Opened::Other }
        }
        _ => Opened::Other,
    })
}

/// A junction counts as a link.
#[cfg(windows)]
pub fn open(root: &Path, relative: &Path) -> io::Result<Opened> {
    let (folders, name) = split(relative)?;
    let mut path = root.to_owned();
    for next in folders {
        path.push(next);
        if !path.symlink_metadata()?.is_dir() {
            return Err(io::ErrorKind::NotFound.into());
        }
    }
    path.push(name);
    let kind = path.symlink_metadata()?.file_type();
    if kind.is_symlink() {
        return Ok(Opened::Link(path.read_link()?.to_string_lossy().replace('\\', "/").into_bytes()));
    }
    Ok(if kind.is_file() { Opened::File(super::files::open_regular(&path)?) } else { Opened::Other })
}

#[cfg(all(test, unix))]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn no_link_is_followed_and_no_path_leaves_the_folder() {
        let top = tempfile::tempdir().unwrap();
        let root = top.path().join("root");
        fs::create_dir_all(root.join("real")).unwrap();
        fs::write(root.join("real/file"), "").unwrap();
        fs::write(top.path().join("outside"), "").unwrap();
        symlink("real", root.join("folder")).unwrap();
        symlink("../outside", root.join("link")).unwrap();
        let opened = |path: &str| open(&root, path.as_ref());
        assert!(matches!(opened("real/file"), Ok(Opened::File(_))));
        assert!(matches!(opened("real"), Ok(Opened::Other)));
        assert!(matches!(opened("link"), Ok(Opened::Link(target)) if target == b"../outside"));
        for path in ["folder/file", "../outside", "", top.path().join("outside").to_str().unwrap()] {
            assert!(opened(path).is_err(), "{path}");
        }
    }
}
