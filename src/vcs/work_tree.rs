//! Finding the working tree that holds a folder, and refusing those that must not be shown.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::git::Git;
use crate::{
    model::{Code, Error, Result},
    platform::{Dirs, blocking},
};

const EMPTY_TREE_SHA1: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const EMPTY_TREE_SHA256: &str = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321";

pub struct WorkTree {
    /// The top folder, with no link in its path.
    pub root: PathBuf,
    pub branch: Option<String>,
    /// `None` before the first commit.
    pub(super) head: Option<String>,
    pub(super) empty_tree: &'static str,
    pub(super) git: Git,
}

impl WorkTree {
    pub async fn open(folder: &Path, dirs: &Dirs) -> Result<Self> {
        let (folder, dirs) = (folder.to_owned(), dirs.clone());
        let root = blocking(move || allowed_root(&folder, &dirs)).await??;
        let git = Git::at(&root).await?;
        let questions = ["--is-inside-work-tree", "--show-cdup", "--show-object-format", "--verify", "-q", "HEAD"];
        let (facts, branch) = tokio::try_join!(
            git.command(["rev-parse"]).args(questions).output(),
            git.command(["symbolic-ref", "-q", "HEAD"]).output(),
        )?;
        // git exits with 1 if there is no commit yet.
        if !matches!(facts.code, Some(0 | 1)) {
            let is_no_repository = facts.stderr.contains("not a git repository");
            return Err(if is_no_repository { not_a_repository(&root) } else { facts.error() });
        }
        // With `core.worktree`, a repository could name any folder of this machine as its own.
        let facts = String::from_utf8_lossy(&facts.stdout);
        let Some(rest) = facts.strip_prefix("true\n\n") else {
            return Err(refused(&root, "its config puts its working tree somewhere else"));
        };
        let mut lines = rest.lines();
        let empty_tree = if lines.next() == Some("sha256") { EMPTY_TREE_SHA256 } else { EMPTY_TREE_SHA1 };
        let head = lines.next().map(str::to_owned);
        let branch = String::from_utf8_lossy(&branch.stdout).trim_end().strip_prefix("refs/heads/").map(str::to_owned);
        Ok(Self { root, branch, head, empty_tree, git })
    }

    /// What uncommitted work is compared with.
    pub fn last_commit(&self) -> &str {
        self.head.as_deref().unwrap_or(self.empty_tree)
    }
}

/// The path with every link resolved, in a form that git takes on Windows too.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    let real = path.canonicalize()?;
    let Some(rest) = real.to_str().and_then(|text| text.strip_prefix(r"\\?\")) else { return Ok(real) };
    Ok(rest.strip_prefix(r"UNC\").map_or_else(|| rest.into(), |share| format!(r"\\{share}").into()))
}

/// Resolves the links in as much of the path as exists.
pub fn resolve_links(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|start| Some(real_path(start).ok()?.join(path.strip_prefix(start).ok()?)))
}

/// The top of the working tree that holds `folder`, found without running git.
pub fn root_of(folder: &Path) -> Result<PathBuf> {
    let real = real_path(folder).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            Code::StateConflict.because("folder_gone", format!("the folder {} does not exist", folder.display()))
        }
        _ => Error::file("open", folder, error),
    })?;
    let is_top = |path: &&Path| path.join(".git").is_file() || path.join(".git").join("HEAD").exists();
    real.ancestors().find(is_top).map(Path::to_owned).ok_or_else(|| not_a_repository(folder))
}

/// In such a repository, the keys and tokens of every program would be untracked files.
fn allowed_root(folder: &Path, dirs: &Dirs) -> Result<PathBuf> {
    let root = root_of(folder)?;
    for (private, name) in [(&dirs.home, "the home folder"), (&dirs.state, "the sidecar's own state")] {
        if real_path(private).is_ok_and(|private| private.starts_with(&root)) {
            return Err(refused(&root, &format!("it holds {name}")));
        }
    }
    Ok(root)
}

fn not_a_repository(folder: &Path) -> Error {
    Code::StateConflict.because("not_a_repository", format!("{} is not in a git repository", folder.display()))
}

fn refused(root: &Path, cause: &str) -> Error {
    let message = format!("the repository at {} is not shown, because {cause}", root.display());
    Code::StateConflict.because("repository_refused", message)
}
