//! Brings each of our own rows up to date, and records which have changed.

use std::{collections::HashMap, path::Path, sync::Arc, time::Duration};

use uuid::Uuid;

use super::{
    absence_reasons::{self, AbsenceReason},
    background_jobs,
    bridge_reports::HoldingProcesses,
    changes::{RowChange, RowChanges},
    clock::ClockReading,
    managed_rows,
    pane_claims::PaneClaim,
    resumed_rows,
    row::{LocalRow, StatusSince, conversation_id},
    row_assignment,
    row_fields::{self, RowEvidence},
    screen_dialogs,
    state::IndexState,
    status::{self, Presence, StatusSources},
    steps, usage,
    watched_session::WatchedSession,
};
use crate::{
    model::{
        Availability, Conversation, EnvironmentId, Location, OwnerKind, Reason, Source, Status, Time, View, Worktree,
    },
    observation::{AgentPane, Holder, ManagedInfo},
};

/// Ended rows stop watching their processes after this long, since pids are reused.
const ENDED_PID_RETENTION: Duration = Duration::from_secs(600);

pub fn update_rows(state: &mut IndexState, now: ClockReading, changes: &mut RowChanges) {
    let IndexState { environment, rows, sessions, evidence, herdr_ids, bridges, screens, managed, .. } = state;
    let mut believed = HashMap::new();
    let panes: Vec<&AgentPane> = sessions.values().flat_map(|session| &session.panes).collect();
    bridges.renew_holders(&mut evidence.holders, &panes);
    herdr_ids.update(sessions, evidence);
    let known = row_assignment::AssignmentContext { herdr_ids, managed, environment_id: &environment.id };
    let placement = row_assignment::assign_rows(rows, sessions, evidence, known, now, changes);
    let holders = holders_by_row(&evidence.holders, &environment.id);
    let rechecked: Vec<(Uuid, Option<Reason>)> =
        evidence.rechecked.iter().map(|(key, reason)| (conversation_id(&environment.id, key), *reason)).collect();
    let is_unreachable = |location: &&Location| sessions.get(&location.herdr_session).is_some_and(is_stale);
    for (id, row) in rows.iter_mut() {
        let claims = placement.claims.get(id).map_or(&[][..], Vec::as_slice);
        let holders = holders.get(id).map_or(&[][..], Vec::as_slice);
        let recheck = rechecked.iter().find(|(checked, _)| checked == id);
        let session = sessions.get(&row.session);
        let info = managed.link_row(row, claims);
        let new_worktree = managed.changed_worktree(&row.conversation, info);
        let resumable = managed.resumable_providers();
        if let Some(info) = info
            && claims.is_empty()
            && (managed_rows::has_no_pane_yet(&row.conversation)
                || (holders.is_empty() && resumed_rows::has_no_pane_yet(&row.conversation, info)))
        {
            update_row_without_pane(row, info, new_worktree, resumable, now.wall, changes);
            continue;
        }
        // Thousands of rows have ended long ago, and must cost next to nothing.
        if is_ended_and_unchanged(row, session)
            && info.is_none_or(|info| managed_rows::is_up_to_date(&row.conversation, info))
            && resumed_rows::is_action_up_to_date(&row.conversation, resumable)
            && claims.is_empty()
            && holders.is_empty()
            && recheck.is_none()
            && new_worktree.is_none()
            && !usage::has_reset_limit(&row.conversation, now.wall)
        {
            continue;
        }
        let known = RowEvidence {
            facts: row.key().and_then(|key| evidence.facts.get(&key)),
            holders,
            panes: &panes,
            unreachable_panes: row.conversation.locations.iter().filter(is_unreachable).cloned().collect(),
            has_live_process: row.pids.iter().any(|pid| evidence.alive.contains_key(pid)),
            alive: &evidence.alive,
            overdue_since: evidence.overdue_since,
            now: now.wall,
        };
        let is_absence_proved = session.is_some_and(|session| session.proves_absence(row.is_seen_since_start))
            || managed_rows::is_known_to_be_closed(info, session);
        let presence = row_fields::presence(row, claims, is_absence_proved, &known);
        let absence = match presence {
            Presence::HeldOutsidePanes | Presence::Gone if !row.conversation.is_ended() => {
                absence_reasons::find_reason(row, session, evidence, &placement)
            }
            _ => None,
        };
        let pane_pids: Vec<u32> = claims.iter().flat_map(|(claim, _)| claim.agent_pids()).collect();
        let (bridge, herdr_may_lag) = match presence {
            Presence::OutOfContact => (None, None),
            _ => bridges
                .believed_report(&row.conversation, &HoldingProcesses { holders, pane_pids: &pane_pids }, now)
                .unzip(),
        };
        let screen = screen_dialogs::find(screens, claims, bridge);
        let dialog = screen.and_then(|screen| screen.dialog.as_ref());
        let sources = StatusSources {
            presence,
            is_hidden: matches!(absence, Some(AbsenceReason::Suspended | AbsenceReason::OutOfSight)),
            bridge,
            herdr_may_lag: herdr_may_lag == Some(true),
            is_at_dialog: dialog.is_some_and(|dialog| dialog.is_certain) || info.is_some_and(|info| info.is_at_dialog),
            ..row_fields::status_sources(claims, &known)
        };
        let decision = status::decide(&row.conversation, &sources, now.wall);
        let mut next = match presence {
            Presence::InPane => row_fields::row_in_panes(row, claims, &decision, &known),
            _ => row_fields::row_in_no_pane(row, session, presence, &decision, &known),
        };
        if let Some(absence) = absence {
            absence_reasons::apply_reason(&mut next, &row.conversation, absence);
        }
        if let Some((_, missing)) = recheck.filter(|_| next.is_ended() && known.facts.is_none()) {
            apply_recheck(&mut next, *missing);
        }
        background_jobs::annotate(&mut next, &evidence.jobs);
        bridges.apply(&mut next, bridge, &decision, now.wall);
        usage::apply(&mut next, bridge.and_then(|bridge| bridge.usage.as_ref()), known.facts, now.wall);
        steps::apply(row, &mut next, known.facts, &decision, now.wall);
        screen_dialogs::apply(&mut next, screen);
        believed.extend(bridge.map(|bridge| (*id, bridge.agent_pid)));
        managed_rows::apply_info(&mut next, info, !claims.is_empty());
        next.worktree = new_worktree.or(next.worktree);
        resumed_rows::update_action(&mut next, resumable);
        resolve_request_folders(&mut next);
        correct_status_age(row, &mut next, now.wall);
        remember_processes(row, &next, claims, &known, now);
        replace_conversation(row, next, placement.renamed.contains(id), changes);
    }
    bridges.believed_pids = believed;
}

fn update_row_without_pane(
    row: &mut LocalRow,
    info: &ManagedInfo,
    new_worktree: Option<Worktree>,
    resumable: &[&str],
    now: Time,
    changes: &mut RowChanges,
) {
    let is_current =
        managed_rows::is_up_to_date(&row.conversation, info) && row.conversation.availability == Availability::Live;
    if is_current && new_worktree.is_none() && info.queue_position.is_some() {
        return;
    }
    let mut next = managed_rows::row_without_pane(&row.conversation, info, now);
    managed_rows::apply_info(&mut next, Some(info), false);
    next.worktree = new_worktree.or(next.worktree);
    resumed_rows::update_action(&mut next, resumable);
    // The processes of a resumed row's earlier agent must not be taken for those of the new one.
    row.pids.clear();
    replace_conversation(row, next, false, changes);
}

fn is_stale(session: &WatchedSession) -> bool {
    session.availability == Availability::Stale
}

fn holders_by_row<'a>(holders: &'a [Holder], environment_id: &EnvironmentId) -> HashMap<Uuid, Vec<&'a Holder>> {
    let mut by_row: HashMap<Uuid, Vec<&Holder>> = HashMap::new();
    for holder in holders {
        by_row.entry(conversation_id(environment_id, &holder.key)).or_default().push(holder);
    }
    by_row
}

fn is_ended_and_unchanged(row: &LocalRow, session: Option<&WatchedSession>) -> bool {
    let availability = row.conversation.availability;
    row.conversation.is_ended()
        && row.pids.is_empty()
        && availability == WatchedSession::availability_of_ended(session, availability)
}

/// An ended conversation's file has been looked for again. `missing` says why it was not found.
fn apply_recheck(row: &mut Conversation, missing: Option<Reason>) {
    if let Some(reason) = missing {
        row.views.transcript = View::unavailable(reason);
    } else if row.views.transcript.reason == Some(Reason::NotFound) && row.transcript_revision.is_some() {
        row.views.transcript = View::AVAILABLE;
    }
}

/// A request names its folder in full, and only if that is not the conversation's.
fn resolve_request_folders(row: &mut Conversation) {
    let Some(own_folder) = row.cwd.as_deref().map(Path::new) else { return };
    for request in &mut row.requests {
        let folder = request.facts.cwd.take().map(|folder| own_folder.join(folder));
        request.facts.cwd = folder.filter(|folder| folder != own_folder).map(|folder| folder.display().to_string());
    }
}

/// Corrects `status_changed_at` for what happened, or did not happen, while we were not looking.
fn correct_status_age(row: &mut LocalRow, next: &mut Conversation, now: Time) {
    if next.status == Status::Unknown {
        return;
    }
    let before = &row.conversation;
    // A status that returns after a loss of contact keeps its age, if the transcript is as it was.
    let has_returned = before.status == Status::Unknown && before.last_known_status == next.status;
    if let Some(since) = &row.status_since
        && has_returned
        && Some(&since.revision) == next.transcript_revision.as_ref()
    {
        next.status_changed_at = since.at;
    }
    // A turn can begin and end between two observations.
    let stays_idle = before.status == Status::Idle && next.status == Status::Idle;
    if stays_idle && next.last_turn.is_some() && next.last_turn != before.last_turn {
        next.status_changed_at = now;
    }
    let revision = if next.is_ended() { None } else { next.transcript_revision.clone() };
    row.status_since = revision.map(|revision| StatusSince { at: next.status_changed_at, revision });
}

/// Keeps what later rounds need to recognize the agent's processes, and to tell when they have gone.
fn remember_processes(
    row: &mut LocalRow,
    next: &Conversation,
    claims: &[(PaneClaim, &WatchedSession)],
    known: &RowEvidence,
    now: ClockReading,
) {
    if let Some((claim, _)) = claims.first() {
        row.session.clone_from(&claim.pane.location.herdr_session);
        row.is_seen_since_start = true;
        if claims.iter().any(|(claim, _)| claim.source == Source::Provider && !claim.is_exiting) {
            row.held_at = Some(now.steady);
        }
        if !claim.agent_pids().is_empty() && next.owner.kind != OwnerKind::None {
            row.pids = claim.agent_pids();
        }
    }
    if let Some(pid) = next.owner.pid {
        row.pids = vec![pid];
    }
    let can_forget_pids = next.owner.kind == OwnerKind::None
        || known.facts.is_some_and(|facts| facts.has_shared_writer)
        || now.wall.since(next.observed_at) > ENDED_PID_RETENTION;
    if next.is_ended() && can_forget_pids {
        row.pids.clear();
    }
}

/// If only the observation time has changed, the row is updated but no event is sent.
fn replace_conversation(row: &mut LocalRow, next: Conversation, is_renamed: bool, changes: &mut RowChanges) {
    let before = &row.conversation;
    if next.status != before.status {
        tracing::debug!(
            path = %next.path,
            from = %before.status,
            to = %next.status,
            source = %next.status_source,
            herdr = next.herdr_status,
            "a status has changed"
        );
        changes.has_ending |= next.is_ended();
    }
    let has_changed = is_renamed || next.differs_from(before);
    let is_announced = is_renamed || (has_changed && !managed_rows::is_same_to_subscribers(before, &next));
    if has_changed || next.observed_at != before.observed_at {
        row.conversation = Arc::new(next);
    }
    if is_announced {
        changes.list.push(RowChange::Row(managed_rows::for_subscribers(row.conversation.clone())));
    }
}
