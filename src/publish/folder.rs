//! Writing the published folder. It may hold other people's files too, so a manifest outside it lists ours.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    model::{Error, Result},
    platform::{
        files::{self, Survive},
        state_file::{self, StateFile},
    },
};

pub const INDEX_MARKDOWN: &str = "index.md";
pub const SUBFOLDER: &str = "conversations";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Manifest {
    directory: PathBuf,
    /// Each file that we wrote, with a fingerprint if its content is final.
    files: BTreeMap<String, Option<u64>>,
}

pub struct OutputFile {
    /// The path relative to the folder, with `/` as its separator.
    pub name: String,
    pub content: String,
    /// If this is set, the file need not be written again until the fingerprint changes.
    pub fingerprint: Option<u64>,
}

impl OutputFile {
    /// A file whose content is not final.
    pub fn new(name: &str, content: String) -> Self {
        Self { name: name.to_owned(), content, fingerprint: None }
    }
}

pub struct PublishedFolder {
    manifest_path: PathBuf,
    manifest: Manifest,
    is_saved: bool,
}

impl PublishedFolder {
    pub fn load(state_dir: &Path) -> Result<Self> {
        let manifest_path = state_dir.join("published.json");
        let manifest = match state_file::load(&manifest_path)? {
            StateFile::Found(manifest) => manifest,
            StateFile::Absent | StateFile::Damaged(_) => Manifest::default(),
        };
        Ok(Self { manifest_path, manifest, is_saved: true })
    }

    /// Whether someone else's file stands where our index would go.
    pub fn has_foreign_index(state_dir: &Path, directory: &Path) -> bool {
        let is_ours =
            |folder: Self| folder.manifest.directory == directory && folder.manifest.files.contains_key(INDEX_MARKDOWN);
        fs::symlink_metadata(directory.join(INDEX_MARKDOWN)).is_ok() && !Self::load(state_dir).is_ok_and(is_ours)
    }

    pub fn has_files(&self) -> bool {
        !self.manifest.files.is_empty()
    }

    /// Removes what we wrote to any other directory.
    pub fn move_to(&mut self, directory: &Path) -> Result<()> {
        if self.manifest.directory != directory {
            self.remove_all()?;
            self.manifest.directory = directory.to_owned();
        }
        Ok(())
    }

    pub fn remove_all(&mut self) -> Result<()> {
        if !self.manifest.files.is_empty() {
            self.retain(|_| false)?;
            // These calls fail, as they should, if the directories hold anything else.
            let _ = fs::remove_dir(self.manifest.directory.join(SUBFOLDER));
            let _ = fs::remove_dir(&self.manifest.directory);
        }
        Ok(())
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) -> Result<()> {
        let to_remove: Vec<String> = self.manifest.files.keys().filter(|name| !keep(name)).cloned().collect();
        let is_symlinked = !to_remove.is_empty() && self.manifest.directory.join(SUBFOLDER).is_symlink();
        for name in to_remove {
            let path = self.manifest.directory.join(&name);
            if !(is_symlinked && name.starts_with(SUBFOLDER)) {
                files::remove(&path).map_err(|error| Error::file("remove", &path, error))?;
            }
            self.manifest.files.remove(&name);
            self.is_saved = false;
        }
        self.save_manifest()
    }

    pub fn fingerprint_of(&self, name: &str) -> Option<u64> {
        *self.manifest.files.get(name)?
    }

    /// Drops deleted files from the manifest, and returns whether there were any. There can be thousands of final
    /// files, so they are checked only with `thoroughly`, or if a file that is not final is missing.
    pub fn forget_deleted(&mut self, thoroughly: bool) -> bool {
        let Manifest { directory, files } = &mut self.manifest;
        let before = files.len();
        let exists = |name: &String| directory.join(name).is_file();
        if thoroughly || files.iter().any(|(name, fingerprint)| fingerprint.is_none() && !exists(name)) {
            files.retain(|name, _| exists(name));
        }
        self.is_saved &= files.len() == before;
        files.len() < before
    }

    /// Writes every file that it can, and returns the first error.
    pub fn write(&mut self, mut outputs: Vec<OutputFile>) -> Result<()> {
        self.create_directories()?;
        let mut outcome = Ok(());
        outputs.retain(|file| {
            let path = self.manifest.directory.join(&file.name);
            let is_foreign = !self.manifest.files.contains_key(&file.name) && fs::symlink_metadata(&path).is_ok();
            if is_foreign && outcome.is_ok() {
                let cause = "someone else's file has that name; move it, or publish to another folder";
                outcome = Err(Error::file("publish", &path, cause));
            }
            !is_foreign
        });
        // Files are listed before they are written, or a crash would leave files that we mistake for someone else's.
        let mut added = Vec::new();
        for file in &outputs {
            let before = self.manifest.files.insert(file.name.clone(), None);
            self.is_saved &= before == Some(None);
            if before.is_none() {
                added.push(&file.name);
            }
        }
        // Files that were never written leave the manifest, or they would count as ours and as deleted.
        if let Err(error) = self.save_manifest() {
            for name in added {
                self.manifest.files.remove(name);
            }
            return Err(error);
        }
        for file in outputs {
            let path = self.manifest.directory.join(&file.name);
            match files::replace(&path, file.content.as_bytes(), Survive::Crash) {
                Ok(()) => {
                    self.is_saved &= self.manifest.files.insert(file.name, file.fingerprint) == Some(file.fingerprint)
                }
                Err(error) => {
                    // The file leaves the manifest, or the next round would report it as deleted.
                    if !path.exists() {
                        self.manifest.files.remove(&file.name);
                        self.is_saved = false;
                    }
                    outcome = outcome.and(Err(Error::file("write", &path, error)));
                }
            }
        }
        outcome.and(self.save_manifest())
    }

    fn create_directories(&self) -> Result<()> {
        let root = &self.manifest.directory;
        let subfolder = root.join(SUBFOLDER);
        if fs::symlink_metadata(&subfolder).is_ok_and(|found| !found.is_dir()) {
            let cause = "it is not a real directory; move it, or publish to another folder";
            return Err(Error::file("publish into", &subfolder, cause));
        }
        if !subfolder.exists() {
            // A directory that holds other files keeps its permissions. Our own files are owner-only anyway.
            let is_empty = fs::read_dir(root).is_ok_and(|mut entries| entries.next().is_none());
            let made_private = if is_empty { files::make_private(root) } else { files::create_private_dir(root) };
            made_private
                .and_then(|()| files::create_private_dir(&subfolder))
                .map_err(|error| Error::file("create", &subfolder, error))?;
        }
        Ok(())
    }

    pub fn remove_temporary_files(&self) {
        files::remove_stale_temp_files(&self.manifest.directory);
        files::remove_stale_temp_files(&self.manifest.directory.join(SUBFOLDER));
    }

    fn save_manifest(&mut self) -> Result<()> {
        if !self.is_saved {
            state_file::save(&self.manifest_path, &self.manifest)?;
            self.is_saved = true;
        }
        Ok(())
    }
}
