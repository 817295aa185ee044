//! The diff of one listed file.

use super::{
    change::{Change, Mode},
    repo_path::RepoPath,
    work_tree::WorkTree,
    working_file::WorkingFile,
};
use crate::{
    model::{FileDiff, FileStatus, Problem, Result},
    platform::blocking,
};

const MAX_DIFF_BYTES: usize = 2 << 20;

#[derive(Default)]
struct Patch {
    bytes: Vec<u8>,
    is_cut: bool,
    gaps: Vec<Problem>,
}

impl WorkTree {
    pub async fn diff(&self, against: &str, path: &str) -> Result<FileDiff> {
        let change = self.find(against, path).await?;
        let is_untracked = change.status == FileStatus::Untracked;
        let mut patch = Patch::default();
        if change.is_filtered {
            // Without the filter, the diff would be of another text than the one that git would commit.
            patch
                .gaps
                .push(Problem::new("filtered", "this file has a git filter, which is not run, so it has no diff"));
        } else if !is_untracked || change.old_mode != Mode::Absent {
            match self.patch(against, &change, MAX_DIFF_BYTES).await {
                Ok((bytes, is_cut)) => patch = Patch { bytes, is_cut, ..patch },
                // One file that git cannot read, such as a FIFO, must not stop a caller that reads them all.
                Err(error) => patch.gaps.push(Problem::new("unreadable", error.message)),
            }
        }
        if is_untracked && !patch.is_cut {
            self.add_untracked(&mut patch, &change).await?;
        }
        let Patch { bytes, is_cut, mut gaps } = patch;
        if is_cut {
            gaps.push(Problem::new("size_limit", format!("the diff is cut at {} MiB", MAX_DIFF_BYTES >> 20)));
        }
        let diff = String::from_utf8(bytes).unwrap_or_else(|error| {
            gaps.push(Problem::new("not_utf8", "bytes that are not UTF-8 are shown as \u{fffd}"));
            String::from_utf8_lossy(error.as_bytes()).into_owned()
        });
        let old_path = change.old_path.as_ref().map(RepoPath::to_string);
        Ok(FileDiff { path: change.path.to_string(), old_path, diff, version: change.version, gaps })
    }

    /// git could only compare an untracked file by opening its path, which might lead through a link by then.
    async fn add_untracked(&self, patch: &mut Patch, change: &Change) -> Result<()> {
        if change.new_mode == Mode::Submodule {
            patch.gaps.push(Problem::new("submodules", "this is another repository, whose files are not shown"));
            return Ok(());
        }
        let (root, path) = (self.root.clone(), change.path.clone());
        match blocking(move || WorkingFile::read(&root, &path, |_| MAX_DIFF_BYTES as u64)).await? {
            Ok(file) => patch.add_new_file(&change.path, &file),
            Err(error) => patch.gaps.push(Problem::new("unreadable", format!("the file cannot be read: {error}"))),
        }
        Ok(())
    }
}

impl Patch {
    fn push(&mut self, parts: &[&[u8]]) {
        self.bytes.extend(parts.concat());
    }

    /// Writes what git writes for a new file, except for the `index` line.
    fn add_new_file(&mut self, path: &RepoPath, file: &WorkingFile) {
        let name = path.in_header("b/");
        self.push(&[b"diff --git ", &path.in_header("a/"), b" ", &name, b"\n"]);
        self.push(&[b"new file mode ", file.mode.octal().as_bytes(), b"\n"]);
        if file.is_binary() {
            return self.push(&[b"Binary files /dev/null and ", &name, b" differ\n"]);
        }
        let mut body = Vec::new();
        let mut count = 0;
        self.is_cut = !file.is_whole();
        for line in file.lines() {
            let is_ended = line.ends_with(b"\n");
            if self.bytes.len() + body.len() + line.len() >= MAX_DIFF_BYTES || (self.is_cut && !is_ended) {
                self.is_cut = true;
                break;
            }
            body.push(b'+');
            body.extend(line);
            if !is_ended {
                body.extend(b"\n\\ No newline at end of file\n");
            }
            count += 1;
        }
        if count > 0 {
            let range = if count == 1 { "1".to_owned() } else { format!("1,{count}") };
            let tab: &[u8] = if name.contains(&b' ') { b"\t" } else { b"" };
            self.push(&[b"--- /dev/null\n+++ ", &name, tab, b"\n@@ -0,0 +", range.as_bytes(), b" @@\n", &body]);
        }
    }
}
