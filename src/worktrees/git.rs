//! The guarded runner of git, for code that blocks. It must be called from `platform::blocking`.

use std::{
    fs::File,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::runtime::Handle;

use crate::{
    model::{Code, Error, Result},
    vcs::git::{self, GitOutput},
};

/// The checkout of a large repository takes minutes.
const TIME_LIMIT: Duration = Duration::from_mins(30);
/// This is enough for the paths of millions of files.
const MAX_BYTES: usize = 512 << 20;

pub struct Git<'a> {
    folder: PathBuf,
    /// Each git holds this lock for as long as it runs.
    lock: Option<&'a File>,
}

impl<'a> Git<'a> {
    pub fn new(folder: &Path, lock: Option<&'a File>) -> Self {
        Self { folder: folder.to_owned(), lock }
    }

    pub fn in_folder(&self, folder: &Path) -> Self {
        Self::new(folder, self.lock)
    }

    /// The config is read anew each time, because what it includes can depend on the worktree and its branch.
    fn output(&self, args: &[&str]) -> Result<GitOutput> {
        let lock =
            self.lock.map(File::try_clone).transpose().map_err(|error| Error::file("lock", &self.folder, error))?;
        Handle::current().block_on(async {
            let command = git::Git::at(&self.folder).await?.command(args).time_limit(TIME_LIMIT).max_bytes(MAX_BYTES);
            match lock {
                Some(lock) => command.holding(lock).output().await,
                None => command.output().await,
            }
        })
    }

    pub fn bytes(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.output(args)?.into_bytes()
    }

    pub fn text(&self, args: &[&str]) -> Result<String> {
        self.output(args)?.into_text()
    }

    /// `None` if there is no such commit.
    pub fn commit_of(&self, name: &str) -> Result<Option<String>> {
        let output = self.output(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")])?;
        if output.code == Some(1) { Ok(None) } else { output.into_text().map(Some) }
    }

    /// The top of the checkout.
    pub fn top(&self) -> Result<PathBuf> {
        let output = self.output(&["rev-parse", "--show-toplevel"])?;
        if output.stderr.contains("not a git repository") || output.stderr.contains("must be run in a work tree") {
            let message = format!("{} is not in a git repository, so it can have no worktree", self.folder.display());
            return Err(Code::StateConflict.because("not_a_repository", message));
        }
        output.into_text().map(PathBuf::from)
    }

    /// The git directory that all of the repository's worktrees share.
    pub fn repository(&self) -> Result<PathBuf> {
        self.text(&["rev-parse", "--path-format=absolute", "--git-common-dir"]).map(PathBuf::from)
    }
}
