//! Showing that no process holds a conversation, which must come before it is resumed. Any doubt is a refusal.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::manager::Manager;
use crate::{
    control::agent_of_program,
    index::IndexView,
    model::{ApprovalMode, Availability, Conversation, ConversationKey, Phase, Refusal, Time},
    platform::{blocking, process},
    providers::{Providers, RunningAgent, home::modified_at, provider::Provider},
};

const HELD: &str = "held";
const HERDR_RESTORING: &str = "herdr_restoring";
const UNNAMED_CONVERSATION: &str = "unnamed_conversation";
/// The start times of processes are coarse.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// Where a conversation that nothing holds is kept.
pub struct FreeConversation {
    pub home: PathBuf,
    pub transcript: PathBuf,
    /// The last mode that its transcript records.
    pub mode: Option<ApprovalMode>,
}

/// Whether the cause usually ends within seconds, as herdr or another agent finishes starting.
pub fn may_pass_soon(refusal: &Refusal) -> bool {
    [HERDR_RESTORING, UNNAMED_CONVERSATION].contains(&refusal.reason)
}

impl Manager {
    /// The index knows only herdr's panes and may be seconds old, so the processes and the agent's files are read anew.
    pub(super) async fn check_free(&self, key: &ConversationKey) -> Result<FreeConversation, Refusal> {
        let view = self.deps.index.view();
        let (providers, key) = (self.deps.providers.clone(), key.clone());
        let check = move || {
            let free = check_files(&providers, &view, &key)?;
            check_command_lines(&key)?;
            check_panes(&view, &key)?;
            Ok(free)
        };
        blocking(check).await.unwrap_or_else(|_| Err(Refusal::status_unknown()))
    }
}

fn check_panes(view: &IndexView, key: &ConversationKey) -> Result<(), Refusal> {
    let own = view.listing.environments.first().ok_or_else(Refusal::status_unknown)?;
    let is_in_pane = |row: &&Conversation| {
        row.environment_id == own.environment.id
            && row.provider == key.provider
            && row.availability != Availability::Offline
            && !row.is_ended()
            && !row.locations.is_empty()
    };
    let in_panes = || view.listing.conversations.iter().map(|row| &**row).filter(is_in_pane);
    if in_panes().any(|row| row.key().as_ref() == Some(key)) {
        return Err(Refusal::new(HELD, "the conversation is open in a pane"));
    }
    if view.may_restore_panes || !view.is_loaded {
        let explanation = "herdr may be restoring its panes, and this conversation with them; try again in a moment";
        return Err(Refusal::new(HERDR_RESTORING, explanation));
    }
    let Some(unnamed) = in_panes().find(|row| row.native_session_id.is_none()) else { return Ok(()) };
    let advice = if unnamed.phase == Some(Phase::Starting) { "let it start" } else { "send it a prompt" };
    let explanation = format!(
        "the {} at {} has not said which conversation it has, and it may be this one; {advice}, or end it",
        key.provider, unnamed.path
    );
    Err(Refusal::new(UNNAMED_CONVERSATION, explanation))
}

/// Blocks.
fn check_files(providers: &Providers, view: &IndexView, key: &ConversationKey) -> Result<FreeConversation, Refusal> {
    let no_transcript = |_| Refusal::new("no_transcript", "the conversation's transcript is gone, or cannot be read");
    let (reader, transcript) = providers.fresh_reader(key).map_err(no_transcript)?;
    let id = key.native_id.as_str();
    if let Some((_, pid)) = reader.holders(&[id]).into_iter().find(|(held, _)| held == id) {
        return Err(Refusal::new(HELD, format!("process {pid} holds the conversation; end it first")));
    }
    if let Some(thread) = reader.threads(&[]).list.into_iter().find(|thread| thread.id == id) {
        let explanation = if thread.is_shared {
            "the agent's daemon still holds the conversation, as it does for about a minute after its terminal has left it"
        } else {
            "another process holds the conversation; end it first"
        };
        return Err(Refusal::new(HELD, explanation));
    }
    check_listed_as_open(&*reader, &transcript, view, key)?;
    let mode = reader.approval_mode(Some(&transcript), &RunningAgent::default()).ok().flatten();
    Ok(FreeConversation { home: reader.home().path().to_owned(), transcript, mode })
}

/// Some agents take no lock on a resumed conversation until its first prompt, and only list it as open. A killed one
/// leaves it listed. So that counts only if nothing has been written since, and a process that could have opened it
/// runs outside the panes, where nothing tells what it shows.
fn check_listed_as_open(
    reader: &dyn Provider,
    transcript: &Path,
    view: &IndexView,
    key: &ConversationKey,
) -> Result<(), Refusal> {
    let written_at = modified_at(transcript).map(Time::from);
    let Some(opened_at) = reader.listed_as_open_since(&key.native_id).filter(|at| Some(*at) >= written_at) else {
        return Ok(());
    };
    let is_old_enough = |pid: u32| process::find(pid).is_some_and(|it| it.started <= opened_at.plus(CLOCK_SLACK));
    let is_row_in_pane = |id| view.listing.get(id).is_some_and(|row| !row.locations.is_empty());
    let in_panes = view.rows_by_pid.iter().filter(|(_, id)| is_row_in_pane(**id));
    let in_panes: Vec<(u32, Vec<u32>)> = in_panes.map(|(pid, _)| (*pid, process::ancestors(*pid))).collect();
    let is_in_pane = |pid: u32| {
        let ancestors = process::ancestors(pid);
        in_panes.iter().any(|(known, above)| *known == pid || above.contains(&pid) || ancestors.contains(known))
    };
    let Some((pid, _)) =
        processes_of(&key.provider)?.into_iter().find(|(pid, _)| is_old_enough(*pid) && !is_in_pane(*pid))
    else {
        return Ok(());
    };
    let explanation = format!(
        "{} lists the conversation as open, and its process {pid} is in no pane, so it may have it; end that first",
        key.provider
    );
    Err(Refusal::new(UNNAMED_CONVERSATION, explanation))
}

/// Finds an agent that was told to resume the conversation, and has no lock on it yet. Blocks.
pub fn check_command_lines(key: &ConversationKey) -> Result<(), Refusal> {
    let names_it = |words: &[String]| words.iter().any(|word| word.rsplit('=').next() == Some(key.native_id.as_str()));
    match processes_of(&key.provider)?.into_iter().find(|(_, words)| names_it(words)) {
        Some((pid, _)) => {
            Err(Refusal::new(HELD, format!("process {pid} names the conversation on its command line; end it first")))
        }
        None => Ok(()),
    }
}

/// Each running process of an agent, with its command line. Blocks.
fn processes_of(provider: &str) -> Result<Vec<(u32, Vec<String>)>, Refusal> {
    let pids = process::all_pids();
    if pids.is_empty() {
        return Err(Refusal::new("status_unknown", "this machine's processes cannot be listed"));
    }
    let all = pids.into_iter().map(|pid| (pid, process::command_line(pid)));
    Ok(all.filter(|(_, words)| agent_of_program(words) == Some(provider)).collect())
}
