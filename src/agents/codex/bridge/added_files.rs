//! Comparing each file that an edit adds with the one that is there, which Codex would replace without a word.

use std::{path::PathBuf, time::Duration};

use serde_json::Value;
use tokio::time::timeout;

use super::{
    approvals::{self, DISK_HUNKS, DISK_WARNING},
    fields::text,
    state::DaemonState,
    wire::DaemonMessage,
};
use crate::{agents::edited_file, platform::blocking, transcript::diff};

/// The request is not shown until its files have been read, so a disk that hangs must not hold it up for long.
const COMPARE_TIMEOUT: Duration = Duration::from_secs(3);

/// If the message asks to approve an edit, adds [`DISK_HUNKS`] and [`DISK_WARNING`] to the files that it adds.
pub async fn compare_with_disk(state: &mut DaemonState, message: &DaemonMessage) {
    let params = &message.params;
    if message.method.as_deref() != Some(approvals::EDIT_METHOD) || approvals::remote_environment(params).is_some() {
        return;
    }
    let thread = state.threads.get_mut(text(&params["threadId"]));
    let item = thread.and_then(|thread| thread.items.get_mut(text(&params["itemId"])));
    let Some(changes) = item.and_then(|item| item.get_mut("changes")?.as_array_mut()) else { return };
    let uncompared = changes.clone();
    let comparing = blocking(move || uncompared.into_iter().map(compared).collect());
    if let Ok(Ok(all_compared)) = timeout(COMPARE_TIMEOUT, comparing).await {
        *changes = all_compared;
    }
}

fn compared(mut change: Value) -> Value {
    let path = PathBuf::from(text(&change["path"]));
    // The daemon repeats a request after each subscription, and its diff must not change under the same id.
    let is_compared = change.get(DISK_HUNKS).is_some();
    if change["kind"]["type"] != "add" || !path.is_absolute() || is_compared {
        return change;
    }
    let old = edited_file::read(&path);
    change[DISK_WARNING] = match &old {
        Ok(None) => Value::Null,
        Ok(Some(_)) => format!("Replaces {}, which exists", path.display()).into(),
        Err(error) => edited_file::not_compared_warning(error).into(),
    };
    let hunks = old.ok().map(|old| diff::file_hunks(&old.unwrap_or_default(), text(&change["diff"])));
    change[DISK_HUNKS] = hunks.into();
    change
}
