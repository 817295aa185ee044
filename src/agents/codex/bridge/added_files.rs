//! Comparing each file that an edit adds with the one that is there, which Codex would replace without saying so.

use std::{io, path::Path, time::Duration};

use tokio::time::{Instant, timeout_at};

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
    let deadline = Instant::now() + COMPARE_TIMEOUT;
    for change in changes.iter_mut().filter(|change| change["kind"]["type"] == "add") {
        let path = text(&change["path"]).to_owned();
        let content = text(&change["diff"]).to_owned();
        let comparison = match timeout_at(deadline, blocking(move || compare(&path, &content))).await {
            Ok(Ok(comparison)) => comparison,
            _ => Err(io::Error::other("that took too long")),
        };
        let (hunks, warning) = match comparison {
            Ok(Comparison { hunks, warning }) => (Some(hunks), warning),
            Err(error) => (None, Some(edited_file::not_compared_warning(&error))),
        };
        change[DISK_HUNKS] = hunks.into();
        change[DISK_WARNING] = warning.into();
    }
}

struct Comparison {
    hunks: String,
    warning: Option<String>,
}

fn compare(path: &str, content: &str) -> io::Result<Comparison> {
    if !Path::new(path).is_absolute() {
        return Err(io::Error::other("Codex has not given its whole path"));
    }
    let old = edited_file::read(Path::new(path))?;
    let warning = old.is_some().then(|| format!("Replaces {path}, which exists"));
    Ok(Comparison { hunks: diff::file_hunks(&old.unwrap_or_default(), content), warning })
}
