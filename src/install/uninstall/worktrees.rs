//! Removing the agents' worktrees, by the same rules as clean-up. All of this blocks.

use std::path::PathBuf;

use crate::{
    model::{Conversation, Error, Result},
    platform::{Dirs, instance},
    worktrees::{Stage, WorktreeRecord, Worktrees},
};

/// The worktrees that would be removed now, and a sentence on each of the others.
pub struct FoundWorktrees {
    pub removable: Vec<PathBuf>,
    pub notes: Vec<String>,
}

fn unremoved(worktrees: &Worktrees) -> Vec<WorktreeRecord> {
    worktrees.matching(|record| record.stage != Stage::Removed)
}

fn kept_note(record: &WorktreeRecord, reason: &str) -> String {
    format!("The worktree {} stays, with its branch {}, because {reason}.", record.path.display(), record.branch)
}

/// `others` are the conversations that `uninstall` does not close.
pub fn find(dirs: &Dirs, others: &[Conversation]) -> FoundWorktrees {
    let worktrees = Worktrees::open(dirs);
    let mut found = FoundWorktrees { removable: Vec::new(), notes: Vec::new() };
    for record in unremoved(&worktrees) {
        let user =
            others.iter().find(|row| !row.is_ended() && row.cwd.as_ref().is_some_and(|cwd| record.contains(cwd)));
        match user.map(|row| format!("{} works in it", row.path)).or_else(|| worktrees.find_work(&record)) {
            Some(reason) => found.notes.push(kept_note(&record, &reason)),
            None => found.removable.push(record.path),
        }
    }
    found
}

/// Each is checked again. One that is kept after all fails the step, so that the user is told and the state stays.
pub fn remove(dirs: &Dirs, paths: &[PathBuf]) -> Result<()> {
    if instance::is_locked(dirs) {
        return Err(Error::file("clean up", &dirs.state, "the sidecar still runs, so the worktrees stay"));
    }
    let worktrees = Worktrees::open(dirs);
    let planned = || unremoved(&worktrees).into_iter().filter(|record| paths.contains(&record.path));
    for record in planned() {
        worktrees.clean_up(record.id, &|| false);
    }
    match planned().next() {
        Some(record) => Err(Error::file("remove", &record.path, record.kept_because.unwrap_or_default())),
        None => Ok(()),
    }
}
