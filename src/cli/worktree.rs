//! Telling the user where an agent's worktree is, and what became of it.

use std::time::Duration;

use tokio::time::timeout;
use uuid::Uuid;

use super::context::CommandContext;
use crate::{
    client::LiveListing,
    model::{Conversation, Worktree, WorktreeState},
};

/// How long a command waits for the clean-up of the worktree of an agent that is being closed.
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(10);

pub fn describe(worktree: &Worktree) -> String {
    let state = match (worktree.state, &worktree.kept_because) {
        (WorktreeState::Removed, Some(reason)) => format!(" (removed; {reason})"),
        (WorktreeState::Removed, None) => " (removed)".to_owned(),
        (_, Some(reason)) => format!(" (kept, because {reason})"),
        (_, None) => String::new(),
    };
    format!("{} on branch {}{state}", worktree.path, worktree.branch)
}

/// This goes to stderr, because scripts read the agent's path or its answer from stdout.
pub fn print_start(context: &CommandContext, row: &Conversation) {
    let Some(worktree) = &row.worktree else { return };
    context.output.print_notice(&format!("worktree: {}", describe(worktree)));
    for warning in &worktree.warnings {
        context.output.print_notice(&format!("note: {warning}"));
    }
}

/// Waits a short while for the worktrees of these conversations to be kept or removed, and says which.
pub async fn print_outcomes(context: &CommandContext, ids: &[Uuid]) {
    if context.output.json {
        return;
    }
    let Ok(mut feed) = LiveListing::open(context).await else { return };
    let worktree_of = |feed: &LiveListing, id| feed.listing.get(id).and_then(|row| row.worktree.clone());
    let is_pending = |worktree: Worktree| matches!(worktree.state, WorktreeState::Planned | WorktreeState::InUse);
    let settling = async {
        for id in ids {
            while worktree_of(&feed, *id).is_some_and(is_pending) {
                feed.row_changed(*id).await;
            }
        }
    };
    let _ = timeout(CLEAN_UP_TIMEOUT, settling).await;
    for worktree in ids.iter().filter_map(|id| worktree_of(&feed, *id)) {
        let pending = if is_pending(worktree.clone()) { " (still in use, or still being checked)" } else { "" };
        context.output.print_notice(&format!("worktree: {}{pending}", describe(&worktree)));
    }
}
