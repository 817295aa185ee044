//! The record of what we have added outside the state directory, from which `uninstall` takes it back.
//!
//! Each entry is saved before its change is made, so that a crash leaves nothing that is not on record.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::file_edit::FileEdit;
use crate::{
    model::{Error, Result},
    platform::{
        Dirs, files, instance,
        state_file::{self, StateFile},
    },
};

pub const FILE: &str = "additions.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Addition {
    /// herdr's integration for an agent that had none.
    HerdrIntegration { agent: String },
    /// `tailscale serve` for this local port.
    Tunnel { port: u16 },
    /// A folder that did not exist.
    Folder { path: PathBuf },
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Content {
    added: Vec<Addition>,
    /// The oldest edit comes first.
    edits: Vec<FileEdit>,
}

/// Every method reads the file anew, so that several of these can be open at once.
pub struct Additions<'a> {
    dirs: &'a Dirs,
}

impl<'a> Additions<'a> {
    /// Fails if the record cannot be read.
    pub fn open(dirs: &'a Dirs) -> Result<Self> {
        let additions = Self { dirs };
        additions.load()?;
        Ok(additions)
    }

    fn load(&self) -> Result<Content> {
        let path = self.dirs.state.join(FILE);
        match state_file::load(&path)? {
            StateFile::Found(content) => Ok(content),
            StateFile::Absent => Ok(Content::default()),
            StateFile::Damaged(why) => Err(Error::file("read", &path, format!("{why}; remove it and try again"))),
        }
    }

    fn update(&self, change: impl FnOnce(&mut Content)) -> Result<()> {
        let old = self.load()?;
        let mut new = old.clone();
        change(&mut new);
        if new == old {
            return Ok(());
        }
        instance::create_state_dir(self.dirs)?;
        state_file::save(&self.dirs.state.join(FILE), &new)
    }

    pub fn all(&self) -> Result<Vec<Addition>> {
        Ok(self.load()?.added)
    }

    /// Call this before making the change. It is safe to repeat.
    pub fn record(&self, addition: Addition) -> Result<()> {
        self.update(|content| {
            if !content.added.contains(&addition) {
                content.added.push(addition);
            }
        })
    }

    /// For an addition that has been removed, or that could not be made.
    pub fn forget(&self, addition: &Addition) -> Result<()> {
        self.update(|content| content.added.retain(|known| known != addition))
    }

    /// Records the folder and each one above it, as far as they do not exist yet.
    pub fn record_folders(&self, folder: &Path) -> Result<()> {
        files::missing_folders(folder).into_iter().try_for_each(|path| self.record(Addition::Folder { path }))
    }

    /// Runs a change that may write these files, and remembers each one's earlier bytes or its absence.
    pub fn track<T>(&self, paths: &[PathBuf], change: impl FnOnce() -> Result<T>) -> Result<T> {
        for folder in paths.iter().filter_map(|path| path.parent()) {
            self.record_folders(folder)?;
        }
        let begun: Vec<_> = paths.iter().filter_map(|path| FileEdit::begin(path)).collect();
        self.update(|content| content.edits.extend(begun.iter().cloned()))?;
        // A change that fails may still have written some of the files.
        let outcome = change();
        let finished: Vec<_> = begun.iter().filter_map(FileEdit::finish).collect();
        let saved = self.update(|content| {
            content.edits.retain(|edit| !begun.contains(edit) && !finished.contains(edit));
            content.edits.extend(finished);
        });
        outcome.and_then(|value| saved.map(|()| value))
    }

    /// The newest edit comes first, which is the order in which to undo them.
    pub fn edits(&self) -> Result<Vec<FileEdit>> {
        Ok(self.load()?.edits.into_iter().rev().collect())
    }

    pub fn forget_edits(&self) -> Result<()> {
        self.update(|content| content.edits.clear())
    }
}
