//! Comparing the tracked files with a commit.
//!
//! This uses `diff-index`, which never writes the index, and which ignores the settings that restyle `git diff`.

use std::{collections::HashMap, time::Duration};

use super::{
    change::{Change, Lines, Mode},
    git::GitCommand,
    repo_path::RepoPath,
    work_tree::WorkTree,
};
use crate::model::{FileStatus, Result};

/// This leaves time to list the paths alone.
const COUNT_TIME_LIMIT: Duration = Duration::from_secs(8);
/// git calls a larger file binary, and does not load it.
const BIG_FILE_SETTING: &str = "core.bigFileThreshold=8m";
const SAFE_OPTIONS: [&str; 4] = ["--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty", "--submodule=short"];

impl WorkTree {
    /// With no paths, this compares the whole tree.
    fn diff_index(&self, options: &[&str], against: &str, paths: &[RepoPath]) -> GitCommand {
        let command = self.git.command(["-c", BIG_FILE_SETTING, "-c", "diff.suppressBlankEmpty=false", "diff-index"]);
        command.args(SAFE_OPTIONS).args(options).args([against, "--"]).args(paths.iter().map(RepoPath::to_path))
    }

    /// If git cannot count the lines, as when a partial clone lacks the old contents, the paths alone are listed.
    /// The second value then says why.
    pub(super) async fn tracked(&self, against: &str, paths: &[RepoPath]) -> Result<(Vec<Change>, Option<String>)> {
        match self
            .diff_index(&["-z", "--raw", "--numstat", "-M"], against, paths)
            .time_limit(COUNT_TIME_LIMIT)
            .bytes()
            .await
        {
            Ok(output) => Ok((parse(&output, Lines::Counted { added: 0, removed: 0 }), None)),
            Err(error) => {
                let output = self.diff_index(&["-z", "--raw"], against, paths).bytes().await?;
                Ok((parse(&output, Lines::Unknown), Some(error.message)))
            }
        }
    }

    /// The old and the new path of the rename of which `path` is either one.
    pub(super) async fn rename_with(&self, against: &str, path: &RepoPath) -> Result<Option<[RepoPath; 2]>> {
        let output = self.diff_index(&["-z", "--raw", "-M", "--diff-filter=R"], against, &[]).output().await?;
        let renames = parse(&output.stdout, Lines::Unknown).into_iter();
        Ok(renames.filter_map(|change| Some([change.old_path?, change.path])).find(|pair| pair.contains(path)))
    }

    /// git's diff of one change, and whether it was cut.
    pub(super) async fn patch(&self, against: &str, change: &Change, max_bytes: usize) -> Result<(Vec<u8>, bool)> {
        let old_path = change.old_path.as_ref().unwrap_or(&change.path);
        let paths = [old_path.clone(), change.path.clone()];
        let renames = if change.old_path.is_some() { "-M" } else { "--no-renames" };
        let output =
            self.diff_index(&["-p", renames], against, &paths).max_bytes(max_bytes).output_up_to_limit().await?;
        // A path also matches the files in a folder of that name, which may have replaced the file.
        let header = [b"diff --git ", &*old_path.in_header("a/"), b" ", &change.path.in_header("b/"), b"\n"].concat();
        let mut patch = Vec::new();
        let mut is_wanted = false;
        let mut is_cut = false;
        for line in output.stdout.split_inclusive(|byte| *byte == b'\n') {
            if line.starts_with(b"diff --git ") {
                is_wanted = line == header;
            }
            is_cut = output.is_cut && (is_wanted || patch.is_empty());
            if is_wanted && line.ends_with(b"\n") {
                patch.extend(line);
            }
        }
        Ok((patch, is_cut))
    }
}

/// Reads the records of `--raw`, and those of `--numstat` that follow them. git gives no count for a text file whose
/// time stamp alone has changed, and such a file gets `uncounted`.
fn parse(output: &[u8], uncounted: Lines) -> Vec<Change> {
    let mut fields = output.split(|byte| *byte == 0);
    let mut changes = Vec::new();
    let mut counts = HashMap::new();
    while let Some(field) = fields.next() {
        match field.strip_prefix(b":") {
            Some(summary) => changes.extend(parse_raw(&String::from_utf8_lossy(summary), &mut fields)),
            None => counts.extend(parse_count(field, &mut fields)),
        }
    }
    // git trusts its index, in which a forged entry could name any file of this machine.
    changes.retain(|change| change.path.is_inside_tree() && change.old_path.iter().all(RepoPath::is_inside_tree));
    for change in &mut changes {
        change.lines = counts.get(&*change.path.0).copied().unwrap_or(uncounted);
    }
    changes
}

fn parse_raw<'a>(summary: &str, fields: &mut impl Iterator<Item = &'a [u8]>) -> Option<Change> {
    let [old_mode, new_mode, old_id, new_id, letter] = *summary.split(' ').collect::<Vec<_>>() else { return None };
    let status = match letter.as_bytes().first()? {
        b'A' => FileStatus::Added,
        b'D' => FileStatus::Deleted,
        b'R' => FileStatus::Renamed,
        b'T' => FileStatus::TypeChanged,
        b'U' => FileStatus::Conflicted,
        _ => FileStatus::Modified,
    };
    let old_path = if status == FileStatus::Renamed { Some(RepoPath(fields.next()?.into())) } else { None };
    Some(Change {
        path: RepoPath(fields.next()?.into()),
        old_path,
        status,
        old_mode: Mode::parse(old_mode),
        new_mode: Mode::parse(new_mode),
        old_id: old_id.to_owned(),
        is_unhashed: new_id.bytes().all(|byte| byte == b'0'),
        ..Change::default()
    })
}

fn parse_count<'a>(field: &'a [u8], fields: &mut impl Iterator<Item = &'a [u8]>) -> Option<(&'a [u8], Lines)> {
    let mut parts = field.splitn(3, |byte| *byte == b'\t');
    let number = |text: &[u8]| std::str::from_utf8(text).ok()?.parse().ok();
    let lines = match (number(parts.next()?), number(parts.next()?)) {
        (Some(added), Some(removed)) => Lines::Counted { added, removed },
        _ => Lines::Binary,
    };
    // A rename has its two paths in fields of their own.
    let path = match parts.next()? {
        b"" => fields.nth(1)?,
        path => path,
    };
    Some((path, lines))
}
