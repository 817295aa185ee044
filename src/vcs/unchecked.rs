//! Naming the tracked files whose changes git has been told to overlook.

use super::{repo_path::RepoPath, work_tree::WorkTree};
use crate::{
    model::{Problem, Result},
    platform::blocking,
};

impl WorkTree {
    /// The gap for files that are marked `assume-unchanged` or `skip-worktree`, if there are any.
    pub(super) async fn unchecked_gap(&self) -> Result<Option<Problem>> {
        let output = self.git.command(["ls-files", "-v", "-z"]).output().await?;
        let root = self.root.clone();
        blocking(move || {
            let mut unchecked = output.stdout.split(|byte| *byte == 0).filter_map(|entry| {
                let tag = entry.first().filter(|tag| tag.is_ascii_lowercase() || **tag == b'S')?;
                let path = RepoPath(entry.get(2..)?.into());
                // A sparse checkout marks the files that it leaves out, and those hide nothing.
                let is_left_out = *tag == b'S' && root.join(path.to_path()).symlink_metadata().is_err();
                (path.is_inside_tree() && !is_left_out).then_some(path)
            });
            let first = unchecked.next()?;
            let count = unchecked.count() + 1;
            let message = format!("git is told not to look for changes in some files, such as {first} ({count})");
            Some(Problem::new("not_checked", message))
        })
        .await
    }
}
