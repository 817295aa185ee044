//! Listing the untracked files that are not ignored, and the paths that are in conflict.

use std::collections::{BTreeMap, BTreeSet};

use super::{repo_path::RepoPath, work_tree::WorkTree};
use crate::{
    model::{Problem, Result},
    platform::blocking,
};

/// A folder with more untracked files than this, such as a build's output, would hide the work.
const MAX_FILES_IN_FOLDER: usize = 500;
const MAX_NAMED_FOLDERS: usize = 10;

#[derive(Default)]
pub struct UntrackedListing {
    /// The path of another repository ends with a slash.
    pub untracked: Vec<RepoPath>,
    pub conflicted: BTreeSet<RepoPath>,
    pub gaps: Vec<Problem>,
}

impl WorkTree {
    /// With no paths, this lists the whole tree.
    pub(super) async fn untracked(&self, paths: &[RepoPath]) -> Result<UntrackedListing> {
        let command = self.git.command(["ls-files", "-z", "-t", "--others", "--exclude-standard", "--unmerged", "--"]);
        let output = command.args(paths.iter().map(RepoPath::to_path)).output_up_to_limit().await?;
        blocking(move || {
            let mut listing = parse(&output.stdout);
            listing.leave_out_large_folders();
            if output.is_cut {
                let message = "there are too many untracked files to read all their names; conflicts are not marked";
                listing.gaps.push(Problem::new("untracked_limit", message));
            }
            listing
        })
        .await
    }
}

fn parse(output: &[u8]) -> UntrackedListing {
    let mut listing = UntrackedListing::default();
    for record in output.split_inclusive(|byte| *byte == 0).filter_map(|record| record.strip_suffix(b"\0")) {
        if let Some(path) = record.strip_prefix(b"? ") {
            listing.untracked.push(RepoPath(path.into()));
        } else if let Some(tab) = memchr::memchr(b'\t', record) {
            listing.conflicted.insert(RepoPath(record[tab + 1..].into()));
        }
    }
    listing
}

/// The folders that hold a path, outermost first.
fn folders_of(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', path.strip_suffix(b"/").unwrap_or(path)).map(|slash| &path[..slash])
}

/// The folders that have too many files, not counting those in a folder below that has too many itself.
fn large_folders(paths: &[RepoPath]) -> BTreeSet<Vec<u8>> {
    let mut counts: BTreeMap<&[u8], usize> = BTreeMap::new();
    for folder in paths.iter().filter_map(|path| folders_of(&path.0).next_back()) {
        *counts.entry(folder).or_default() += 1;
    }
    let mut large = BTreeSet::new();
    // A folder sorts before everything in it, so it is taken last.
    while let Some((folder, count)) = counts.pop_last() {
        if count > MAX_FILES_IN_FOLDER {
            large.insert(folder.to_vec());
        } else if let Some(parent) = folders_of(folder).next_back() {
            *counts.entry(parent).or_default() += count;
        }
    }
    large
}

impl UntrackedListing {
    fn leave_out_large_folders(&mut self) {
        let large = large_folders(&self.untracked);
        let mut left_out: BTreeMap<&Vec<u8>, usize> = BTreeMap::new();
        self.untracked.retain(|path| {
            let Some(folder) = folders_of(&path.0).find_map(|folder| large.get(folder)) else { return true };
            *left_out.entry(folder).or_default() += 1;
            false
        });
        let mut folders = left_out.into_iter();
        for (folder, count) in folders.by_ref().take(MAX_NAMED_FOLDERS) {
            let message = format!("{count} untracked files in {}/ are not listed", RepoPath(folder.clone()));
            self.gaps.push(Problem::new("untracked_folder", message));
        }
        if folders.len() > 0 {
            let more = folders.len();
            let count: usize = folders.map(|(_, count)| count).sum();
            let message = format!("{count} untracked files in other folders ({more}) are not listed");
            self.gaps.push(Problem::new("untracked_folder", message));
        }
    }
}
