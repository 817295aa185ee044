//! The list of changed files: the tracked, the untracked and those in conflict, each with a version.

use std::{collections::BTreeMap, path::Path};

use super::{
    change::{Change, Lines, Mode},
    repo_path::RepoPath,
    untracked::UntrackedListing,
    work_tree::WorkTree,
    working_file::WorkingFile,
};
use crate::{
    model::{Code, Error, FileStatus, Problem, Result, fingerprint},
    platform::blocking,
};

const MAX_FILES: usize = 2000;
/// The version of a larger file comes from its size and time stamp.
const MAX_HASHED_BYTES: u64 = 256 << 10;
/// How much of larger untracked files one list reads in order to count their lines: of each, and of all.
const MAX_COUNTED_FILE_BYTES: u64 = 8 << 20;
const MAX_COUNTED_BYTES: u64 = 64 << 20;
const MAX_SUBMODULE_PATCH_BYTES: usize = 64 << 10;

pub struct ChangeList {
    pub changes: Vec<Change>,
    pub gaps: Vec<Problem>,
}

/// The one answer for a path that is unchanged, ignored, outside the tree or not there, so that none can be told apart.
pub fn not_listed() -> Error {
    Code::NotFound.because("not_listed", "that path is not among the changed files")
}

impl WorkTree {
    /// Compares the working tree with the commit or tree `against`.
    pub async fn list(&self, against: &str) -> Result<ChangeList> {
        let (compared, unchecked) = tokio::try_join!(self.compare(against, &[]), self.unchecked_gap())?;
        let ChangeList { mut changes, mut gaps } = compared;
        gaps.extend(unchecked);
        if changes.len() > MAX_FILES {
            let message = format!("only {MAX_FILES} of {} changed files are listed", changes.len());
            gaps.push(Problem::new("file_limit", message));
            changes.sort_by_key(|change| change.status == FileStatus::Untracked);
            changes.truncate(MAX_FILES);
            changes.sort_by(|a, b| a.path.cmp(&b.path));
        }
        let changes = self.describe(against, changes).await?;
        let filtered = changes.iter().filter(|change| change.is_filtered).count();
        if filtered > 0 {
            let message = format!(
                "files with a git filter, such as LFS, are not compared by line, and may be unchanged ({filtered})"
            );
            gaps.push(Problem::new("filtered", message));
        }
        let is_uncounted = |change: &&Change| {
            change.status == FileStatus::Untracked && change.lines == Lines::Unknown && !change.is_submodule()
        };
        let uncounted = changes.iter().filter(is_uncounted).count();
        if uncounted > 0 {
            let message = format!("the lines of large or unreadable untracked files are not counted ({uncounted})");
            gaps.push(Problem::new("not_counted", message));
        }
        let modules = self.root.join(".gitmodules");
        if blocking(move || modules.symlink_metadata().is_ok()).await? {
            gaps.push(Problem::new("submodules", "what is uncommitted inside a submodule is not listed"));
        }
        Ok(ChangeList { changes, gaps })
    }

    /// The change at one path, if git lists it now. git is asked about that path alone, unless it may be part of a rename.
    pub(super) async fn find(&self, against: &str, path: &str) -> Result<Change> {
        let path = RepoPath::parse(path).ok_or_else(not_listed)?;
        let pick =
            |list: ChangeList| list.changes.into_iter().find(|change| change.path == path).ok_or_else(not_listed);
        let mut change = pick(self.compare(against, std::slice::from_ref(&path)).await?)?;
        let lacks_a_side = change.old_mode == Mode::Absent || change.new_mode == Mode::Absent;
        let is_tracked = !change.old_id.is_empty();
        if is_tracked
            && (lacks_a_side || change.status == FileStatus::Untracked)
            && let Some(pair) = self.rename_with(against, &path).await?
        {
            change = pick(self.compare(against, &pair).await?)?;
        }
        self.describe(against, vec![change]).await?.pop().ok_or_else(not_listed)
    }

    async fn compare(&self, against: &str, paths: &[RepoPath]) -> Result<ChangeList> {
        let tracked = async {
            let (mut changes, failure) = self.tracked(against, paths).await?;
            self.drop_unchanged(&mut changes).await?;
            Ok((changes, failure))
        };
        let ((tracked, failure), others) = tokio::try_join!(tracked, self.untracked(paths))?;
        let mut list = merge(tracked, others);
        if let Some(cause) = failure {
            list.gaps.push(Problem::new("not_counted", format!("lines are not counted, nor renames found: {cause}")));
        }
        Ok(list)
    }

    /// Gives each change its version, and an untracked file its mode and its count of lines.
    async fn describe(&self, against: &str, mut changes: Vec<Change>) -> Result<Vec<Change>> {
        let root = self.root.clone();
        changes = blocking(move || {
            let mut budget = MAX_COUNTED_BYTES;
            for change in &mut changes {
                let content = read_content(&root, change, &mut budget);
                let Change { old_path, old_id, old_mode, new_mode, .. } = &*change;
                let old_id = old_id.trim_start_matches('0');
                change.version =
                    version(format!("{old_path:?} {old_id} {old_mode:?} {new_mode:?} {content}").as_bytes());
            }
            changes
        })
        .await?;
        // Only its diff names the commit that a submodule has checked out.
        for change in &mut changes {
            if change.new_mode == Mode::Submodule && change.status != FileStatus::Untracked {
                change.version = version(&self.patch(against, change, MAX_SUBMODULE_PATCH_BYTES).await?.0);
            }
        }
        Ok(changes)
    }
}

pub fn version(bytes: &[u8]) -> String {
    format!("{:016x}", fingerprint(bytes))
}

fn merge(tracked: Vec<Change>, others: UntrackedListing) -> ChangeList {
    let mut changes: BTreeMap<_, _> = tracked.into_iter().map(|change| (change.path.clone(), change)).collect();
    for mut path in others.untracked {
        let is_repository = path.0.pop_if(|last| *last == b'/').is_some();
        // After `git rm --cached`, the path is both deleted and untracked.
        let change = changes.entry(path.clone()).or_insert_with(|| Change { path, ..Change::default() });
        change.status = FileStatus::Untracked;
        change.new_mode = if is_repository { Mode::Submodule } else { Mode::File };
    }
    for path in others.conflicted {
        let lines = Lines::Counted { added: 0, removed: 0 };
        let change = changes.entry(path.clone()).or_insert_with(|| Change { path, lines, ..Change::default() });
        change.status = FileStatus::Conflicted;
    }
    ChangeList { changes: changes.into_values().collect(), gaps: others.gaps }
}

/// Returns a text that changes when the working file does.
fn read_content(root: &Path, change: &mut Change, budget: &mut u64) -> String {
    if matches!(change.new_mode, Mode::Absent | Mode::Submodule) {
        return String::new();
    }
    let is_untracked = change.status == FileStatus::Untracked;
    let limit = |size| match size {
        ..=MAX_HASHED_BYTES => size,
        ..=MAX_COUNTED_FILE_BYTES if is_untracked && size <= *budget => {
            *budget -= size;
            size
        }
        _ => 0,
    };
    let Ok(file) = WorkingFile::read(root, &change.path, limit) else { return String::new() };
    if is_untracked {
        let removed = if let Lines::Counted { removed, .. } = change.lines { removed } else { 0 };
        change.new_mode = file.mode;
        change.lines = match u32::try_from(file.lines().count()) {
            _ if file.is_binary() => Lines::Binary,
            Ok(added) if file.is_whole() => Lines::Counted { added, removed },
            _ => Lines::Unknown,
        };
    }
    if file.size <= MAX_HASHED_BYTES { version(&file.bytes) } else { file.stamp }
}
