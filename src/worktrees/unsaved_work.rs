//! Finding what would be lost with a worktree or its branch. Each answer completes "it is kept because".

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::Path,
};

use super::{checkout::exists, git::Git, record::WorktreeRecord};
use crate::model::{Error, Result, text::inert_line};

const MAX_SHOWN_CHARS: usize = 120;
/// These are in a worktree's own git directory, which is deleted with it.
const MARKERS: [(&str, &str); 10] = [
    ("locked", "it is locked"),
    ("index.lock", "a git command may be running there"),
    ("rebase-merge", "a rebase is unfinished"),
    ("rebase-apply", "a rebase is unfinished"),
    ("MERGE_HEAD", "a merge is unfinished"),
    ("CHERRY_PICK_HEAD", "a cherry-pick is unfinished"),
    ("REVERT_HEAD", "a revert is unfinished"),
    ("sequencer", "a cherry-pick or revert is unfinished"),
    ("BISECT_LOG", "a bisection is unfinished"),
    ("modules", "it has a submodule's repository"),
];

/// The reflog names the commands that make a commit like this. A rebase only replaces commits.
const COMMITTING_ACTIONS: [&str; 5] = ["commit", "cherry-pick", "revert", "merge", "am"];

fn shown(path: &[u8]) -> String {
    inert_line(&String::from_utf8_lossy(path), MAX_SHOWN_CHARS).to_string()
}

/// `git` runs in `folder`. A commit is not safe on one of `agents_branches`, since each of those may be discarded.
pub fn in_checkout(
    git: &Git,
    record: &WorktreeRecord,
    folder: &Path,
    agents_branches: &[String],
) -> Result<Option<String>> {
    let own_directory = git.text(&["rev-parse", "--absolute-git-dir"])?;
    for (name, reason) in MARKERS {
        if exists(&Path::new(&own_directory).join(name))? {
            return Ok(Some(reason.to_owned()));
        }
    }
    if let Some(reason) = in_files(git, folder)? {
        return Ok(Some(reason));
    }
    let mut own_branches = agents_branches.to_vec();
    own_branches.extend(git.text(&["branch", "--show-current"])?.lines().map(str::to_owned));
    let mut tips = vec!["HEAD".to_owned()];
    tips.extend(git.commit_of(&record.branch_ref())?);
    tips.extend(commits_known_only_here(git)?);
    let lone = lone_commit(git, record, &tips, &own_branches)?;
    Ok(lone.map(|commit| format!("commit {commit} is on no other branch")))
}

fn in_files(git: &Git, folder: &Path) -> Result<Option<String>> {
    let index = git.bytes(&["ls-files", "-v", "-z"])?;
    let entries = index.split(|byte| *byte == 0).filter_map(|entry| Some((*entry.first()?, entry.get(2..)?)));
    let mut tracked = HashSet::new();
    for (tag, path) in entries {
        // A sparse checkout marks the files that it leaves out, and those hide nothing.
        let is_left_out = tag == b'S' && !exists(&folder.join(std::str::from_utf8(path).unwrap_or_default()))?;
        if tag != b'H' && !is_left_out {
            return Ok(Some(format!("git is told not to look for changes in {}, or it has a conflict", shown(path))));
        }
        tracked.insert(path);
    }
    if let Some(path) = first_untracked(folder, &tracked)? {
        return Ok(Some(format!("it has an untracked or ignored file, {}", shown(&path))));
    }
    let settings = ["-c", "core.checkStat=default", "-c", "core.trustctime=true"];
    let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=dirty"];
    let changes = git.bytes(&[&settings[..], &status].concat())?;
    let first = changes.split(|byte| *byte == 0).find(|entry| !entry.is_empty());
    Ok(first.map(|entry| format!("it has an uncommitted change, in {}", shown(entry.get(3..).unwrap_or(entry)))))
}

/// The disk is read without git, which does not report what is in a nested `.git` or in a submodule's folder.
fn first_untracked(top: &Path, tracked: &HashSet<&[u8]>) -> Result<Option<Vec<u8>>> {
    let mut folders = vec![(top.to_owned(), Vec::new())];
    while let Some((folder, prefix)) = folders.pop() {
        let failed = |error| Error::file("read", &folder, error);
        for entry in fs::read_dir(&folder).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let path = [&prefix[..], entry.file_name().as_encoded_bytes()].concat();
            if entry.file_type().map_err(failed)?.is_dir() {
                folders.push((entry.path(), [&path[..], b"/"].concat()));
            } else if path != b".git" && !tracked.contains(&path[..]) {
                return Ok(Some(path));
            }
        }
    }
    Ok(None)
}

/// The worktree's own refs, and each commit that was made or left behind on a detached HEAD.
fn commits_known_only_here(git: &Git) -> Result<BTreeSet<String>> {
    let reflog = |format, of| git.text(&["log", "--walk-reflogs", "--no-show-signature", format, of, "--"]);
    let of_branches = reflog("--format=%H", "--branches")?;
    let were_on_a_branch: HashSet<&str> = of_branches.lines().collect();
    let refs = git.text(&["for-each-ref", "--format=%(objectname)", "refs/worktree", "refs/bisect"])?;
    let mut commits: BTreeSet<String> = refs.lines().map(str::to_owned).collect();
    for (commit, action) in reflog("--format=%H %gs", "HEAD")?.lines().filter_map(|line| line.split_once(' ')) {
        let is_made_here = COMMITTING_ACTIONS.iter().any(|start| action.starts_with(start));
        if is_made_here && !were_on_a_branch.contains(commit) {
            commits.insert(commit.to_owned());
        }
        let left = action.strip_prefix("checkout: moving from ").and_then(|rest| rest.split(' ').next());
        let is_commit = |name: &&str| name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        commits.extend(left.filter(is_commit).map(str::to_owned));
    }
    Ok(commits)
}

/// A commit of `tips` that no tag, no remote branch and no branch but `own_branches` has.
pub fn lone_commit(
    git: &Git,
    record: &WorktreeRecord,
    tips: &[String],
    own_branches: &[String],
) -> Result<Option<String>> {
    let excluded: Vec<String> = own_branches.iter().map(|name| format!("--exclude={name}")).collect();
    // The agent may have been started from a detached HEAD, which then has the base.
    let is_source_detached = |source: &Git| source.text(&["branch", "--show-current"]).is_ok_and(|it| it.is_empty());
    let source = Some(git.in_folder(&record.source)).filter(is_source_detached);
    let source_head = source.and_then(|source| source.commit_of("HEAD").ok().flatten());
    let mut args = vec!["rev-list", "--max-count=1", "--abbrev-commit"];
    args.extend(tips.iter().map(String::as_str));
    args.push("--not");
    args.extend(excluded.iter().map(String::as_str));
    args.extend(["--branches", "--tags", "--remotes"]);
    args.extend(source_head.as_deref().filter(|head| *head == record.base));
    args.push("--");
    Ok(Some(git.text(&args)?).filter(|commit| !commit.is_empty()))
}
