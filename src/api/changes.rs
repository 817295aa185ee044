//! `changes.list`, `changes.diff` and `changes.image`. Nothing but these calls runs git on the read side.

use std::{path::Path, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use uuid::Uuid;

use super::Api;
use crate::{
    access::Caller,
    model::{
        Call, ChangeScope, ChangedFile, ChangedImage, ChangedImageParams, Changes, ChangesParams, Code, Conversation,
        Error, FileDiff, FileDiffParams, Problem, Result, WorktreeState, text::json_line,
    },
    platform::blocking,
    vcs::{self, Base, Change, Image, WorkTree},
};

/// This includes the wait for other calls, and is less than a peer waits for its answer.
const TIME_LIMIT: Duration = Duration::from_secs(22);

impl Api {
    pub async fn changes(&self, caller: Caller, params: ChangesParams) -> Result<Changes> {
        let (row, peer) = self.find(caller, &params.target).await?;
        let _permit = self.change_reads.acquire(caller)?;
        match peer {
            Some(peer) => self.ask_peer(&peer, &ChangesParams { target: row.id.to_string(), ..params }).await,
            None => self.within_limits(self.list_changes(&row, params.scope.unwrap_or_default())).await,
        }
    }

    pub async fn file_diff(&self, caller: Caller, params: FileDiffParams) -> Result<FileDiff> {
        let (row, peer) = self.find(caller, &params.target).await?;
        let _permit = self.change_reads.acquire(caller)?;
        if let Some(peer) = peer {
            return self.ask_peer(&peer, &FileDiffParams { target: row.id.to_string(), ..params }).await;
        }
        self.within_limits(async {
            let (tree, against) = self.open_scope(&row, params.scope).await?;
            tree.diff(&against, &params.path).await
        })
        .await
    }

    pub async fn changed_image(&self, caller: Caller, params: ChangedImageParams) -> Result<Image> {
        let (row, peer) = self.find(caller, &params.target).await?;
        let _permit = self.change_reads.acquire(caller)?;
        if let Some(peer) = peer {
            let sent = self.ask_peer(&peer, &ChangedImageParams { target: row.id.to_string(), ..params }).await?;
            // The bytes are served from our own origin, so the peer's word for their type is not taken.
            return blocking(move || Image::new(STANDARD.decode(sent.data).unwrap_or_default())).await?;
        }
        self.within_limits(async {
            let (tree, against) = self.open_scope(&row, params.scope).await?;
            tree.image(&against, &params.path, params.side).await
        })
        .await
    }

    pub(super) async fn changed_image_line(&self, caller: Caller, params: ChangedImageParams) -> Result<String> {
        let Image { media_type, bytes } = self.changed_image(caller, params).await?;
        blocking(move || json_line(&ChangedImage { media_type: media_type.to_owned(), data: STANDARD.encode(bytes) }))
            .await
    }

    async fn ask_peer<C: Call>(&self, peer: &str, params: &C) -> Result<C::Output> {
        match self.peers.call(peer, params).await {
            None => Err(Code::StateConflict.because("offline", format!("{peer} cannot be reached"))),
            Some(Err(error)) if error.code == Code::UnknownMethod => {
                Err(Code::Unsupported.because("peer_too_old", format!("{peer} has a version that shows no changes")))
            }
            Some(answer) => answer,
        }
    }

    /// Bounds how many git processes run at once, and for how long.
    async fn within_limits<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limited = tokio::time::timeout(TIME_LIMIT, async {
            let _permit = self.running_change_reads.acquire().await;
            Box::pin(work).await
        });
        limited.await.unwrap_or_else(|_| {
            let message = format!("the changes were not read within {} s", TIME_LIMIT.as_secs());
            Err(Code::Timeout.because("git_time_limit", message))
        })
    }

    async fn open_tree(&self, row: &Conversation) -> Result<WorkTree> {
        let no_folder = || Code::StateConflict.because("no_folder", "the conversation's folder is not known");
        let folder = folder_of(row).ok_or_else(no_folder)?;
        WorkTree::open(folder, &self.dirs).await.map_err(|error| match &row.worktree {
            Some(worktree) if error.reason() == Some("folder_gone") => {
                let message = match (worktree.state, &worktree.kept_because) {
                    (WorktreeState::Removed, None) => "its worktree has been removed, so it has no changes".to_owned(),
                    _ => format!("{}; its branch is named {}", error.message, worktree.branch),
                };
                Error { message, ..error }
            }
            _ => error,
        })
    }

    async fn base_of(&self, row: &Conversation, tree: &WorkTree) -> Result<Option<Base>> {
        tree.base(row.worktree.as_ref().map(|worktree| worktree.base.as_str()), self.began_at(row)).await
    }

    /// The working tree, and what this scope compares it with.
    async fn open_scope(&self, row: &Conversation, scope: Option<ChangeScope>) -> Result<(WorkTree, String)> {
        let tree = self.open_tree(row).await?;
        let base = if scope == Some(ChangeScope::Branch) { self.base_of(row, &tree).await? } else { None };
        let against = base.map_or_else(|| tree.last_commit().to_owned(), |base| base.id);
        Ok((tree, against))
    }

    async fn list_changes(&self, row: &Conversation, scope: ChangeScope) -> Result<Changes> {
        let tree = self.open_tree(row).await?;
        let from_git = async {
            if scope == ChangeScope::Uncommitted {
                return tokio::try_join!(self.base_of(row, &tree), tree.list(tree.last_commit()));
            }
            let base = self.base_of(row, &tree).await?;
            let list = tree.list(base.as_ref().map_or(tree.last_commit(), |base| &base.id)).await?;
            Ok((base, list))
        };
        let (from_git, edits, shared_with) = tokio::join!(from_git, self.own_edits(row), self.sharers(row, &tree.root));
        let (base, list) = from_git?;
        let mut gaps = list.gaps;
        if scope == ChangeScope::Branch && base.is_none() {
            gaps.push(Problem::new("no_base", "the branch has no base, so only what is uncommitted is listed"));
        }
        let to_file = |change: &Change| {
            let mut paths = std::iter::once(&change.path).chain(&change.old_path);
            change.to_file(paths.any(|path| edits.paths.contains(&tree.root.join(path.to_path()))))
        };
        let files: Vec<ChangedFile> = list.changes.iter().map(to_file).collect();
        let commits = base.as_ref().map_or(0, |base| base.commits);
        let versions: Vec<_> = files.iter().map(|file| (&file.path, file.status, &file.version)).collect();
        let revision = vcs::version(json_line(&(versions, commits, &gaps)).as_bytes());
        gaps.extend(edits.gap.filter(|_| !files.is_empty()));
        Ok(Changes {
            scope,
            root: tree.root.to_string_lossy().into_owned(),
            branch: tree.branch.clone(),
            base: base.map(|base| base.name),
            commits,
            files,
            shared_with: shared_with?,
            revision,
            gaps,
        })
    }

    /// The other conversations of this environment that have not ended, and whose working tree is `root`.
    async fn sharers(&self, row: &Conversation, root: &Path) -> Result<Vec<Uuid>> {
        let mut others = self.index.listing().await.conversations.clone();
        others.retain(|other| other.environment_id == row.environment_id && other.id != row.id && !other.is_ended());
        let root = root.to_owned();
        let is_in_root = move |folder: &Path| vcs::root_of(folder).is_ok_and(|found| found == root);
        blocking(move || {
            others.retain(|other| folder_of(other).is_some_and(&is_in_root));
            others.iter().map(|other| other.id).collect()
        })
        .await
    }
}

/// A relative folder would be taken as below the sidecar's own.
fn folder_of(row: &Conversation) -> Option<&Path> {
    let folder = row.worktree.as_ref().map(|worktree| &worktree.path).or(row.cwd.as_ref())?;
    Some(Path::new(folder)).filter(|folder| folder.is_absolute())
}
