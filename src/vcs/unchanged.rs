//! Dropping the files whose time stamp alone has changed. git would find that out by writing the index, and for
//! some files by running a filter.

use std::{
    collections::{HashMap, HashSet},
    io::{self, Read},
    path::Path,
};

use sha2::{Digest, Sha256};

use super::{
    change::{Change, Lines},
    repo_path::RepoPath,
    work_tree::WorkTree,
};
use crate::{
    model::Result,
    platform::{
        beneath::{self, Opened},
        blocking,
    },
};

/// How much one list reads in order to compare files with their Git LFS pointers.
const MAX_LFS_BYTES: u64 = 512 << 20;

impl WorkTree {
    /// A file that stays is marked if it has a filter, since it may be unchanged all the same.
    pub(super) async fn drop_unchanged(&self, changes: &mut Vec<Change>) -> Result<()> {
        changes.retain(|change| !change.is_content_only() || change.lines != Lines::Counted { added: 0, removed: 0 });
        self.mark_filtered(changes).await?;
        let in_doubt = |change: &&Change| {
            let is_compared = matches!(change.lines, Lines::Counted { .. });
            change.is_content_only() && change.is_unhashed && change.new_mode.is_file() && !is_compared
        };
        let doubtful: Vec<Change> = changes.iter().filter(in_doubt).cloned().collect();
        if doubtful.is_empty() {
            return Ok(());
        }
        // git would follow a link, and wait for ever at a FIFO.
        let root = self.root.clone();
        let is_regular =
            move |change: &Change| matches!(beneath::open(&root, &change.path.to_path()), Ok(Opened::File(_)));
        let (filtered, plain): (Vec<_>, Vec<_>) =
            blocking(|| doubtful.into_iter().filter(is_regular).partition(|change| change.is_filtered)).await?;
        let mut same = self.same_as_blob(plain).await;
        same.extend(self.same_as_lfs_pointer(filtered).await?);
        changes.retain(|change| !same.contains(&change.path));
        Ok(())
    }

    async fn mark_filtered(&self, changes: &mut [Change]) -> Result<()> {
        if self.git.filters().is_empty() || changes.is_empty() {
            return Ok(());
        }
        let paths = changes.iter().flat_map(|change| change.path.0.iter().copied().chain([0])).collect();
        let output = self.git.command(["check-attr", "-z", "--stdin", "filter"]).input(paths).bytes().await?;
        // Each path is answered in turn, with itself, the attribute's name and its value.
        let values = output.split(|byte| *byte == 0).skip(2).step_by(3);
        for (change, value) in changes.iter_mut().zip(values) {
            change.is_filtered = change.new_mode.is_file() && self.git.filters().contains(value);
            if change.is_filtered && change.lines != Lines::Binary {
                change.lines = Lines::Unknown;
            }
        }
        Ok(())
    }

    /// A file that git does not hash in time stays listed.
    async fn same_as_blob(&self, changes: Vec<Change>) -> HashSet<RepoPath> {
        if changes.is_empty() {
            return HashSet::new();
        }
        let paths = changes.iter().flat_map(|change| change.path.quoted().into_iter().chain([b'\n'])).collect();
        let output = self.git.command(["hash-object", "--stdin-paths"]).input(paths).output().await;
        let ids = output.map(|output| output.stdout).unwrap_or_default();
        let pairs = changes.into_iter().zip(ids.split(|byte| *byte == b'\n'));
        pairs.filter(|(change, id)| change.old_id.as_bytes() == *id).map(|(change, _)| change.path).collect()
    }

    /// A pointer has the size and the SHA-256 of the file that it stands for, so no filter is needed to compare them.
    async fn same_as_lfs_pointer(&self, changes: Vec<Change>) -> Result<Vec<RepoPath>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let ids = changes.iter().flat_map(|change| change.old_id.bytes().chain([b'\n'])).collect();
        let output = self.git.command(["cat-file", "--batch"]).input(ids).output().await?;
        let root = self.root.clone();
        blocking(move || {
            let blobs = parse_blobs(&output.stdout);
            let mut budget = MAX_LFS_BYTES;
            let is_same = |change: &Change| {
                let pointer = blobs.get(&*change.old_id).and_then(|blob| parse_pointer(blob));
                let Some((hash, size)) = pointer.filter(|(_, size)| *size <= budget) else { return false };
                budget -= size;
                sha256_if_of_size(&root, &change.path, size).is_ok_and(|found| found == hash)
            };
            changes.into_iter().filter(is_same).map(|change| change.path).collect()
        })
        .await
    }
}

/// The contents that `cat-file --batch` has printed in full, by their ids.
fn parse_blobs(mut output: &[u8]) -> HashMap<&str, &[u8]> {
    let mut blobs = HashMap::new();
    while let Some(end) = memchr::memchr(b'\n', output) {
        let header = std::str::from_utf8(&output[..end]).unwrap_or_default();
        output = &output[end + 1..];
        let Some((id, size)) = header.split_once(" blob ") else { continue };
        let Some((blob, rest)) = size.parse().ok().and_then(|size| output.split_at_checked(size)) else { break };
        blobs.insert(id, blob);
        output = rest;
    }
    blobs
}

fn parse_pointer(blob: &[u8]) -> Option<(&str, u64)> {
    let text =
        std::str::from_utf8(blob).ok()?.strip_prefix("version https://git-lfs.github.com/spec/v1\noid sha256:")?;
    let (hash, size) = text.trim_end().split_once("\nsize ")?;
    Some((hash, size.parse().ok()?))
}

fn sha256_if_of_size(root: &Path, path: &RepoPath, size: u64) -> io::Result<String> {
    let mut file = match beneath::open(root, &path.to_path())? {
        Opened::File(file) if file.metadata()?.len() == size => file.take(size),
        _ => return Err(io::ErrorKind::InvalidData.into()),
    };
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 64 << 10];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            length => hasher.update(&buffer[..length]),
        }
    }
}
