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
        let output = self.output(args)?;
        if output.succeeded() { Ok(output.stdout) } else { Err(output.error()) }
    }

    pub fn text(&self, args: &[&str]) -> Result<String> {
        self.bytes(args).map(|bytes| text_of(&bytes))
    }

    /// `None` if there is no such commit.
    pub fn commit_of(&self, name: &str) -> Result<Option<String>> {
        let output = self.output(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")])?;
        match output.code {
            Some(0) => Ok(Some(text_of(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(output.error()),
        }
    }

    /// The top of the checkout.
    pub fn top(&self) -> Result<PathBuf> {
        let output = self.output(&["rev-parse", "--show-toplevel"])?;
        if output.stderr.contains("not a git repository") || output.stderr.contains("must be run in a work tree") {
            let message = format!("{} is not in a git repository, so it can have no worktree", self.folder.display());
            return Err(Code::StateConflict.because("not_a_repository", message));
        }
        if output.succeeded() { Ok(text_of(&output.stdout).into()) } else { Err(output.error()) }
    }

    /// The git directory that all of the repository's worktrees share.
    pub fn repository(&self) -> Result<PathBuf> {
        self.text(&["rev-parse", "--path-format=absolute", "--git-common-dir"]).map(PathBuf::from)
    }
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes)).into_owned()
}
