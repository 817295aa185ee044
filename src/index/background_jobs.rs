//! Rows for an agent's background jobs. Each job has a row, which is in a pane only while that pane shows the job.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::{
    pane_claims::{self, PaneClaim},
    paths_and_aliases,
    row::{LocalRow, conversation_id},
    watched_session::WatchedSession,
};
use crate::{
    model::{Conversation, ConversationPath, EnvironmentId, Note, OwnerKind, Source, Time, text::one_line},
    observation::{AgentPane, BackgroundJob, BackgroundJobs, FileEvidence, JobViewer},
};

/// Only the start of a title is compared, because both herdr and our readers shorten titles.
const COMPARED_TITLE_CHARS: usize = 100;

/// Gives each new job a row, and returns their ids.
pub fn add_rows(
    rows: &mut BTreeMap<Uuid, LocalRow>,
    sessions: &BTreeMap<String, WatchedSession>,
    jobs: &BackgroundJobs,
    environment_id: &EnvironmentId,
    now: Time,
) -> Vec<Uuid> {
    // Until a pane shows the job, its row shares the availability of one live session, preferably the default one.
    let live = sessions.iter().filter(|(_, session)| session.is_live()).map(|(name, _)| name);
    let Some(session) = live.min_by_key(|name| *name != "default") else { return Vec::new() };
    let mut added = Vec::new();
    for job in jobs.listed() {
        let id = conversation_id(environment_id, &job.key);
        if rows.contains_key(&id) {
            continue;
        }
        let path = paths_and_aliases::unused_path(
            rows,
            id,
            ConversationPath::unmanaged(session, &format!("job_{}", job.id).into()),
        );
        let mut conversation = paths_and_aliases::blank_conversation(id, path, environment_id, now);
        conversation.provider.clone_from(&job.key.provider);
        conversation.native_session_id = Some(job.key.native_id.clone());
        conversation.identity_source = Source::Provider;
        tracing::debug!(%id, path = %conversation.path, "a new row without a pane");
        let session = session.clone();
        rows.insert(
            id,
            LocalRow { conversation: conversation.into(), session, is_seen_since_start: true, ..LocalRow::default() },
        );
        added.push(id);
    }
    added
}

/// For a pane that only displays jobs, returns the jobs that it shows, if any. Returns `None` for any other pane.
pub fn claims_of_viewer<'a>(pane: &'a AgentPane, evidence: &FileEvidence) -> Option<Vec<PaneClaim<'a>>> {
    let jobs = &evidence.jobs;
    let viewer = pane.quirks.job_viewer?;
    let foreground = pane.foreground.as_deref().unwrap_or_default();
    let is_parked = jobs.handoffs.iter().flat_map(|parked| &parked.lineage).any(|pid| foreground.contains(pid));
    let attached = arguments_of(pane, viewer.attach_subcommand);
    if !is_parked && attached.is_none() && arguments_of(pane, viewer.list_subcommand).is_none() {
        return None;
    }
    let (shown, is_sure) = shown_jobs(evidence, pane, viewer, attached.and_then(<[String]>::first));
    let on_screen = is_sure.then_some(true);
    let claim = |job: &BackgroundJob| PaneClaim {
        key: Some(job.key.clone()),
        source: Source::Provider,
        on_screen,
        ..pane_claims::default_claim(pane)
    };
    Some(shown.into_iter().map(claim).collect())
}

/// Returns `None` unless herdr's id for this pane is a job's. Such an id is ignored, because a job's hook reports to
/// the pane that started the daemon, whatever that pane runs now.
pub fn claims_ignoring_job_id<'a>(pane: &'a AgentPane, jobs: &BackgroundJobs) -> Option<Vec<PaneClaim<'a>>> {
    jobs.find(&pane.reported_key()?)?;
    let without_id = PaneClaim { key: None, source: Source::None, ..pane_claims::default_claim(pane) };
    Some(if pane.unobserved { Vec::new() } else { vec![without_id] })
}

/// What follows the subcommand, if the pane runs it.
fn arguments_of<'a>(pane: &'a AgentPane, subcommand: &str) -> Option<&'a [String]> {
    pane.argv.values().find_map(|argv| match argv.as_slice() {
        [program, first, rest @ ..] if program.contains(&pane.provider) && first == subcommand => Some(rest),
        _ => None,
    })
}

/// The jobs that the pane may be showing, and whether that is certain.
fn shown_jobs<'a>(
    evidence: &'a FileEvidence,
    pane: &AgentPane,
    viewer: &JobViewer,
    attached: Option<&String>,
) -> (Vec<&'a BackgroundJob>, bool) {
    let title = one_line(pane.title.as_deref().unwrap_or_default(), COMPARED_TITLE_CHARS);
    if title.ends_with(viewer.list_title) {
        return (Vec::new(), false);
    }
    let watched: Vec<&BackgroundJob> = evidence.jobs.listed().filter(|job| job.is_watched).collect();
    let is_title = |name: Option<&String>| name.is_some_and(|name| one_line(name, COMPARED_TITLE_CHARS) == title);
    let is_named = |job: &&BackgroundJob| match attached {
        // The command line can be trusted, because a viewer that leaves its job restarts with the list subcommand.
        Some(id) => job.id == *id || job.key.native_id.starts_with(id.as_str()),
        None => {
            is_title(job.name.as_ref()) || is_title(evidence.facts.get(&job.key).and_then(|facts| facts.title.as_ref()))
        }
    };
    let named: Vec<&BackgroundJob> = watched.iter().copied().filter(is_named).collect();
    if !named.is_empty() || attached.is_some() {
        let is_sure = named.len() == 1;
        return (named, is_sure);
    }
    // With any other title, the user may have turned titles off, and the pane may be showing the list.
    let is_sure = watched.len() == 1 && viewer.unnamed_job_titles.contains(&title.as_str());
    (watched, is_sure)
}

/// Adds a note to a row that is a job, or whose conversation has moved to a job.
pub fn annotate(row: &mut Conversation, jobs: &BackgroundJobs) {
    let Some(key) = row.key() else { return };
    let note = if let Some(job) = jobs.find(&key) {
        // The job's process belongs to the daemon, but the pane is how the user reaches it.
        if row.owner.kind == OwnerKind::OtherProcess && !row.locations.is_empty() {
            row.owner.kind = OwnerKind::HerdrPane;
        }
        // A job has no transcript, and so no title, until its first turn.
        if row.title.is_none() {
            row.title = job.name.as_deref().map(|name| one_line(name, COMPARED_TITLE_CHARS));
        }
        Note::new(Note::BACKGROUND_JOB, format!("A background job: {}", job.usage_hint))
    } else if let Some(parked) = jobs.handoffs.iter().find(|parked| parked.key == key && row.is_ended()) {
        let message = format!("It goes on as the background job {}, which has a row of its own", parked.job_id);
        Note::new("moved_to_job", message)
    } else {
        return;
    };
    row.notes
        .retain(|other| other.kind != note.kind && !["herdr_id_stale", Note::MOVED_ON].contains(&other.kind.as_str()));
    row.notes.push(note);
}
