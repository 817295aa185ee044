//! Making a worktree's branch and folder. Each step is safe to repeat after a crash.

use std::{fs, io::ErrorKind, path::Path};

use uuid::Uuid;

use super::{
    git::Git,
    record::{Stage, WorktreeRecord},
    registry::Worktrees,
};
use crate::{
    model::{Code, Error, Result},
    platform::{files, locked},
};

/// A folder that cannot be examined is an error, and does not count as absent.
pub(super) fn exists(path: &Path) -> Result<bool> {
    match path.symlink_metadata() {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(Error::file("read", path, error)),
    }
}

pub(super) fn is_our_branch(git: &Git, record: &WorktreeRecord) -> bool {
    let reflog =
        git.text(&["log", "--walk-reflogs", "--no-show-signature", "--format=%gs", &record.branch_ref(), "--"]);
    reflog.is_ok_and(|lines| lines.lines().any(|line| line == record.reflog_mark()))
}

/// Whether the folder is the top of a checkout of the record's repository.
pub(super) fn is_checkout(git: &Git, record: &WorktreeRecord, folder: &Path) -> bool {
    let git = git.in_folder(folder);
    git.top().is_ok_and(|top| top == folder) && git.repository().is_ok_and(|found| found == record.repository)
}

impl Worktrees {
    /// Makes sure that the worktree is there: finds it, makes it, or makes it again.
    pub fn prepare(&self, id: Uuid) -> Result<()> {
        let lock = self.lock(id)?;
        let unknown = || Code::StateConflict.because("no_worktree", "its record is gone");
        let mut record = self.get(id).ok_or_else(unknown)?;
        let git = Git::new(&record.repository, Some(&lock));
        self.recover(&git, &record)?;
        if !exists(&record.path)? {
            self.create(&git, &mut record)?;
        } else if record.stage == Stage::Planned || !is_checkout(&git, &record, &record.path) {
            let message = format!("something else is at {}", record.path.display());
            return Err(Code::StateConflict.because("no_worktree", message));
        }
        record.stage = Stage::Ready;
        record.kept_because = None;
        self.save_outcome(&record);
        Ok(())
    }

    fn create(&self, git: &Git, record: &mut WorktreeRecord) -> Result<()> {
        let is_new = record.stage == Stage::Planned;
        let has_branch = git.commit_of(&record.branch_ref())?.is_some();
        if is_new && has_branch {
            let message = format!("someone has made a branch `{}` meanwhile", record.branch);
            return Err(Code::StateConflict.because("branch_exists", message));
        }
        let staging = record.staging_path();
        // From the next stage on, what is there would count as ours to delete.
        if exists(&staging)? {
            return Err(Error::file("create", &staging, "something else is there"));
        }
        record.stage = Stage::Creating;
        self.save_intent(record)?;
        if !has_branch {
            // With an empty old value, git refuses to change a branch that exists.
            let mark = record.reflog_mark();
            git.bytes(&["update-ref", "--create-reflog", "-m", &mark, &record.branch_ref(), &record.tip, ""])?;
        }
        {
            let _guard = locked(&self.git_lock);
            // git still lists a worktree whose folder was deleted by hand, and would refuse to add it again.
            if !is_new && !exists(&record.path)? {
                let _ = git.bytes(&["worktree", "remove", &record.path.to_string_lossy()]);
            }
            files::create_parent(&staging).map_err(|error| Error::file("create", &staging, error))?;
            git.bytes(&["worktree", "add", "--no-checkout", "--", &staging.to_string_lossy(), &record.branch])?;
        }
        // With `core.worktree` in the repository's config, the next command would overwrite the user's own checkout.
        if !is_checkout(git, record, &staging) {
            let message =
                "git would put the files in another folder; remove `core.worktree` from the repository's config";
            return Err(Code::StateConflict.because("no_worktree", message));
        }
        git.in_folder(&staging).bytes(&["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"])?;
        self.move_folder(git, &staging, &record.path)
    }

    pub(super) fn move_folder(&self, git: &Git, from: &Path, to: &Path) -> Result<()> {
        let _guard = locked(&self.git_lock);
        // git would move the worktree into a folder that exists.
        if exists(to)? {
            return Err(Error::file("create", to, "something else is there"));
        }
        files::create_parent(to).map_err(|error| Error::file("create", to, error))?;
        git.bytes(&["worktree", "move", "--", &from.to_string_lossy(), &to.to_string_lossy()]).map(drop)
    }

    /// Undoes or finishes what a crash has interrupted, so that the worktree is whole at its path, or absent.
    pub(super) fn recover(&self, git: &Git, record: &WorktreeRecord) -> Result<()> {
        let staging = record.staging_path();
        match record.stage {
            Stage::Creating if exists(&record.path)? && !exists(&staging)? => self.repair(git, record, &record.path),
            Stage::Creating | Stage::Removing => self.discard_staging(git, record),
            // It was moved aside for the last check, and may have work in it.
            Stage::Ready | Stage::Kept if exists(&staging)? && !exists(&record.path)? => {
                self.repair(git, record, &staging)?;
                self.move_folder(git, &staging, &record.path)
            }
            _ => Ok(()),
        }
    }

    /// A move renames the folder first, and then tells the repository.
    fn repair(&self, git: &Git, record: &WorktreeRecord, folder: &Path) -> Result<()> {
        if is_checkout(git, record, folder) {
            let _guard = locked(&self.git_lock);
            git.bytes(&["worktree", "repair", &folder.to_string_lossy()])?;
        }
        Ok(())
    }

    /// The record's stage must say that the staging folder holds no work.
    pub(super) fn discard_staging(&self, git: &Git, record: &WorktreeRecord) -> Result<()> {
        let staging = record.staging_path();
        if exists(&staging)? {
            fs::remove_dir_all(&staging).map_err(|error| Error::file("remove", &staging, error))?;
        }
        let _guard = locked(&self.git_lock);
        // This fails if git has no entry for the folder. The second flag is for the lock that a killed `add` leaves.
        let _ = git.bytes(&["worktree", "remove", "--force", "--force", &staging.to_string_lossy()]);
        Ok(())
    }
}
