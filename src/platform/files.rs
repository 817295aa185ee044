//! Reads other programs' files without disturbing them, and writes our own files as owner-only.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::os;
pub use super::os::{create_private_dir, make_executable, make_private, read_at};

/// Tells one state of a file from another without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileStamp {
    /// This changes when the file is replaced, but not when it is appended to.
    pub identity: u64,
    pub len: u64,
    pub modified: SystemTime,
}

impl FileStamp {
    pub fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self { identity: os::file_identity(file)?, len: metadata.len(), modified: metadata.modified()? })
    }
}

/// Opens a regular file read-only. A FIFO or device is refused without blocking, and its owner can still rename or delete it.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let not_regular = || io::Error::other("not a regular file");
    // The type is checked before opening as well as after, because opening a FIFO would wake a waiting writer.
    if !fs::metadata(path)?.is_file() {
        return Err(not_regular());
    }
    let file = os::read_options().open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(not_regular()) }
}

/// Reads a whole regular file. One that is larger than `max_bytes` is an error of the kind `FileTooLarge`.
pub fn read_bytes(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_regular(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("larger than {max_bytes} bytes")));
    }
    Ok(bytes)
}

/// Reads a small text file as editors save it: UTF-8 with or without a BOM, or UTF-16 with one.
pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<String> {
    let bytes = read_bytes(path, max_bytes)?;
    let not_text = || io::Error::new(io::ErrorKind::InvalidData, "not UTF-8 or UTF-16 text; save it as UTF-8");
    decode_text(&bytes).ok_or_else(not_text)
}

/// Decodes as UTF-8, unless a BOM names another encoding.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then(|| text.into_owned())
}

/// Creates the directory that is to hold a file.
pub fn create_parent(path: &Path) -> io::Result<()> {
    let Some(directory) = path.parent().filter(|directory| !directory.is_dir()) else { return Ok(()) };
    create_private_dir(directory)?;
    sync_parent(directory)
}

/// The folder and each one above it, as far as they do not exist.
pub fn missing_folders(folder: &Path) -> Vec<PathBuf> {
    folder.ancestors().take_while(|path| path.symlink_metadata().is_err()).map(PathBuf::from).collect()
}

/// What a replaced file must survive.
#[derive(Clone, Copy, PartialEq)]
pub enum Survive {
    /// This is enough for output that is written again anyway.
    Crash,
    PowerLoss,
}

/// Atomically replaces a file with an owner-only one, so readers never see partial content.
pub fn replace(path: &Path, bytes: &[u8], survive: Survive) -> io::Result<()> {
    replace_with(path, survive, |file| file.write_all(bytes))
}

/// Atomically replaces someone else's file, which keeps its permissions.
pub fn rewrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let permissions = fs::metadata(path).map(|metadata| metadata.permissions());
    replace(path, bytes, Survive::PowerLoss)?;
    permissions.map_or(Ok(()), |permissions| fs::set_permissions(path, permissions))
}

pub fn replace_with(path: &Path, survive: Survive, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let directory = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let temporary = directory.join(format!("{TEMPORARY_PREFIX}{}", uuid::Uuid::new_v4().simple()));
    let mut file = os::private_options().write(true).create_new(true).open(&temporary)?;
    let finish = || {
        os::make_new_file_private(&temporary)?;
        write(&mut file)?;
        if survive == Survive::PowerLoss {
            file.sync_data()?;
        }
        drop(file);
        fs::rename(&temporary, path)?;
        if survive == Survive::PowerLoss { os::sync_directory(directory) } else { Ok(()) }
    };
    finish().inspect_err(|_| drop(fs::remove_file(&temporary)))
}

pub const TEMPORARY_PREFIX: &str = ".spyglass-tmp-";

/// Removes what a crash in the middle of [`replace`] left behind.
pub fn remove_stale_temp_files(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        // A recent file may belong to a command that is still running.
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        let is_temporary = entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX);
        if is_temporary && age().is_some_and(|age| age.as_secs() >= 2) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Opens an owner-only file for appending, creating it if need be.
pub fn append_private(path: &Path) -> io::Result<File> {
    os::private_options().create(true).read(true).append(true).open(path)
}

/// Removes a file, and succeeds if it is already gone.
pub fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Removes a file so that a power cut cannot bring it back, and succeeds if it is already gone.
pub fn remove_durably(path: &Path) -> io::Result<()> {
    remove(path)?;
    sync_parent(path)
}

/// Makes the creation, renaming or removal of `path` survive a power cut, which syncing the file itself does not.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    std::path::absolute(path)?.parent().map_or(Ok(()), os::sync_directory)
}
