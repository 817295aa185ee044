//! Removing a worktree and its branch, if nothing is lost by that. Any doubt keeps them.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use uuid::Uuid;

use super::{
    checkout::{exists, is_checkout, is_our_branch},
    git::Git,
    record::{Stage, WorktreeRecord},
    registry::Worktrees,
    unsaved_work,
};
use crate::{
    model::Result,
    platform::{locked, process},
};

/// An agent's processes outlive its pane for a moment.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(100);

impl Worktrees {
    /// Says why the worktree would be kept, by its files and commits. This changes nothing.
    pub fn find_work(&self, record: &WorktreeRecord) -> Option<String> {
        let git = Git::new(&record.repository, None);
        let check = || if exists(&record.path)? { self.work_in(&git, record, &record.path) } else { Ok(None) };
        check().unwrap_or_else(|error| Some(format!("it could not be checked: {}", error.message)))
    }

    /// Leaves the record `Kept` or `Removed`. `is_wanted` says whether an agent has come to need the folder meanwhile,
    /// in which case the record may stay as it is. Two clean-ups must not run at once, because each could count on the
    /// branch that the other has checked out to have its commits.
    pub fn clean_up(&self, id: Uuid, is_wanted: &dyn Fn() -> bool) {
        let lock = self.lock(id);
        let Some(mut record) = self.get(id).filter(|_| !is_wanted()) else { return };
        let outcome = lock.and_then(|lock| {
            let git = Git::new(&record.repository, Some(&lock));
            let outcome = self.remove(&git, &mut record, is_wanted);
            self.remove_empty_folders(&record);
            outcome.map(|kept| (kept, lock))
        });
        match &outcome {
            Ok((Some(_), _)) if is_wanted() => return,
            Ok((Some(reason), _)) => (record.stage, record.kept_because) = (Stage::Kept, Some(reason.clone())),
            Ok((None, _)) => record.stage = Stage::Removed,
            Err(error) => {
                // A half-made or half-deleted folder must never be taken for a whole one.
                let is_partial = matches!(record.stage, Stage::Creating | Stage::Removing);
                record.stage = if is_partial { record.stage } else { Stage::Kept };
                record.kept_because = Some(format!("it could not be checked or removed: {}", error.message));
            }
        }
        self.save_outcome(&record);
    }

    /// Returns why the folder stays, if it does.
    fn remove(&self, git: &Git, record: &mut WorktreeRecord, is_wanted: &dyn Fn() -> bool) -> Result<Option<String>> {
        record.kept_because = None;
        if matches!(record.stage, Stage::Planned | Stage::Removed) {
            return Ok(None);
        }
        self.recover(git, record)?;
        if record.stage != Stage::Removing {
            record.tip = git.commit_of(&record.branch_ref())?.unwrap_or_else(|| record.tip.clone());
        }
        if record.stage != Stage::Removing && exists(&record.path)? {
            let obstacle = |record: &WorktreeRecord, folder: &Path| {
                let user = remaining_process(folder).map(|pid| format!("process {pid} works in it"));
                let work = self.work_in(git, record, folder)?;
                Ok(work.or(user).or_else(|| is_wanted().then(|| "an agent needs it".to_owned())))
            };
            if let Some(reason) = obstacle(record, &record.path)? {
                return Ok(Some(reason));
            }
            // The agent may have moved to a branch of its own, and a resume must bring back the files that it last had.
            record.tip = git.in_folder(&record.path).text(&["rev-parse", "HEAD"])?;
            record.stage = Stage::Ready;
            self.save_intent(record)?;
            // A file may have been written during the check. After the move, nothing can write by the old path.
            let staging = record.staging_path();
            self.move_folder(git, &record.path, &staging)?;
            let last_check: Result<Option<String>> = obstacle(record, &staging);
            if !matches!(last_check, Ok(None)) {
                self.move_folder(git, &staging, &record.path)?;
                return last_check;
            }
            self.save_intent(&WorktreeRecord { stage: Stage::Removing, ..record.clone() })?;
            record.stage = Stage::Removing;
            self.discard_staging(git, record)?;
        }
        let branch_kept = self.delete_branch(git, record).unwrap_or_else(|error| Some(error.message));
        record.kept_because = branch_kept.map(|reason| format!("its branch stays: {reason}"));
        Ok(None)
    }

    /// Returns why the branch stays, if it does.
    fn delete_branch(&self, git: &Git, record: &WorktreeRecord) -> Result<Option<String>> {
        let Some(tip) = git.commit_of(&record.branch_ref())? else { return Ok(None) };
        if !is_our_branch(git, record) {
            return Ok(Some("someone else has made it".to_owned()));
        }
        let own = self.agents_branches(record);
        if let Some(commit) = unsaved_work::lone_commit(git, record, std::slice::from_ref(&tip), &own)? {
            return Ok(Some(format!("commit {commit} is on no other branch")));
        }
        self.save_intent(record)?;
        let _guard = locked(&self.git_lock);
        // git refuses this for a branch that any worktree has checked out.
        git.bytes(&["branch", "--delete", "--force", "--", &record.branch])?;
        Ok(None)
    }

    fn work_in(&self, git: &Git, record: &WorktreeRecord, folder: &Path) -> Result<Option<String>> {
        if !is_checkout(git, record, folder) {
            return Ok(Some("git does not show it to be a worktree of its repository".to_owned()));
        }
        unsaved_work::in_checkout(&git.in_folder(folder), record, folder, &self.agents_branches(record))
    }

    /// The record's own branch, and those of our other worktrees of its repository.
    fn agents_branches(&self, record: &WorktreeRecord) -> Vec<String> {
        let others = self.matching(|other| other.repository == record.repository && other.stage != Stage::Removed);
        others.iter().chain([record]).map(|it| it.branch.clone()).collect()
    }

    /// These are the staging folder, and the one that holds the repository's worktrees.
    fn remove_empty_folders(&self, record: &WorktreeRecord) {
        let _guard = locked(&self.git_lock);
        for folder in record.staging_path().ancestors().skip(1).take(2) {
            let _ = fs::remove_dir(folder);
        }
    }

    /// Notices that the user has removed a kept worktree. This runs no git.
    pub fn note_if_gone(&self, id: Uuid) {
        let Ok(_lock) = self.lock(id) else { return };
        let Some(record) = self.get(id).filter(|record| record.stage == Stage::Kept) else { return };
        let is_gone = |path: &Path| exists(path).is_ok_and(|exists| !exists);
        if is_gone(&record.path) && is_gone(&record.staging_path()) {
            self.save_outcome(&WorktreeRecord { stage: Stage::Removed, kept_because: None, ..record });
        }
    }
}

fn remaining_process(folder: &Path) -> Option<u32> {
    let deadline = Instant::now() + EXIT_TIMEOUT;
    loop {
        let pid = *process::working_in(folder).first()?;
        if Instant::now() >= deadline {
            return Some(pid);
        }
        std::thread::sleep(EXIT_POLL_INTERVAL);
    }
}
