//! Fills in a row's owner, locations, title and activity from what herdr and the agent's files say.

use std::{collections::BTreeMap, time::Duration};

use super::{
    pane_claims::PaneClaim,
    row::LocalRow,
    status::{PaneStatus, Presence, StatusDecision, StatusSources},
    watched_session::WatchedSession,
};
use crate::{
    agents::initial_approval_mode::{mode_from_arguments, split_arguments},
    model::{
        ApprovalMode, Availability, Conversation, Location, Owner, OwnerKind, Reason, Source, Status, Time, Turn, View,
        text::one_line,
    },
    observation::{Activity, AgentPane, FileFacts, Holder},
    platform::process::Process,
};

const MAX_TITLE_CHARS: usize = 120;
/// While a change to a transcript waits to be read, the agent's previous record is believed for this long.
const UNREAD_RECORD_GRACE: Duration = Duration::from_millis(500);

/// Everything known about one conversation in this round.
pub struct RowEvidence<'a> {
    pub facts: Option<&'a FileFacts>,
    pub holders: &'a [&'a Holder],
    /// Every agent pane of the live sessions.
    pub panes: &'a [&'a AgentPane],
    /// The row's panes in sessions that are not answering, where it may well still be.
    pub unreachable_panes: Vec<Location>,
    /// Whether one of the row's recorded processes is still running.
    pub has_live_process: bool,
    pub alive: &'a BTreeMap<u32, Process>,
    /// Since when the agents' files have not answered at all.
    pub overdue_since: Option<Time>,
    pub now: Time,
}

impl RowEvidence<'_> {
    fn held_activity(&self) -> Option<&Activity> {
        if self.holders.is_empty() || self.is_record_overdue() { None } else { self.facts?.activity.as_ref() }
    }

    /// Without a holder, the record counts while the process in `claim`'s pane is the one that wrote it.
    fn unheld_activity(&self, claim: &PaneClaim) -> Option<&Activity> {
        if self.is_record_overdue() || claim.pane.unobserved || claim.is_exiting {
            return None;
        }
        let facts = self.facts?;
        let stirred_at = facts.last_activity_at?;
        let started =
            claim.agent_pids().iter().filter_map(|pid| self.alive.get(pid)).map(|process| process.started).min()?;
        // An idle record stays true even if an earlier process wrote it, because no work could have died with that one.
        facts.activity.as_ref().filter(|activity| stirred_at >= started || activity.status == Status::Idle)
    }

    fn unread_since(&self) -> Option<Time> {
        self.facts.and_then(|facts| facts.unread_since).or(self.overdue_since)
    }

    /// Whether the agent's own record says something that we have failed to read in time.
    fn is_record_overdue(&self) -> bool {
        let is_unread = self.facts.is_some_and(|facts| facts.revision.is_none());
        self.unread_since().is_some_and(|since| is_unread || self.now.since(since) > UNREAD_RECORD_GRACE)
    }

    fn holder_as_owner(&self, can_see_pane: bool) -> Option<Owner> {
        let kind = match self.holders {
            [] => return None,
            [holder]
                if self.panes.iter().any(|pane| holder.runs_under(pane.foreground.as_deref().unwrap_or_default())) =>
            {
                OwnerKind::HerdrPane
            }
            [_] if can_see_pane => OwnerKind::OtherProcess,
            [_] => OwnerKind::Unknown,
            _ => OwnerKind::Contested,
        };
        Some(Owner {
            kind,
            pid: (kind != OwnerKind::Contested).then(|| self.holders[0].pid),
            confirmed: kind != OwnerKind::Unknown,
        })
    }
}

/// Says where a conversation is. `session` is the herdr session in which it was last seen.
pub fn presence(
    row: &LocalRow,
    claims: &[(PaneClaim, &WatchedSession)],
    is_absence_proved: bool,
    known: &RowEvidence,
) -> Presence {
    if !claims.is_empty() {
        Presence::InPane
    } else if row.conversation.is_ended() && known.holders.is_empty() {
        Presence::StillEnded
    } else if known.overdue_since.is_some() || !is_absence_proved {
        Presence::OutOfContact
    } else if known.holders.is_empty() {
        Presence::Gone
    } else {
        Presence::HeldOutsidePanes
    }
}

/// Collects what herdr and the agent's files say of the status. The caller adds the other sources.
pub fn status_sources<'a>(claims: &[(PaneClaim<'a>, &WatchedSession)], known: &'a RowEvidence) -> StatusSources<'a> {
    let shown = || claims.iter().filter(|(claim, _)| claim.on_screen == Some(true));
    let pane = |(claim, session): &(PaneClaim<'a>, &WatchedSession)| PaneStatus {
        herdr_status: &claim.pane.status,
        is_from_hook: claim.pane.hook_reported,
        is_unreliable: claim.pane.unobserved || claim.is_exiting,
        title_says_blocked: claim.pane.parsed_title.as_ref().is_some_and(|title| title.is_blocked),
        has_herdr_just_restarted: session.has_just_restarted(),
    };
    StatusSources {
        panes: shown().map(pane).collect(),
        has_unreachable_pane: !known.unreachable_panes.is_empty(),
        record: known.held_activity().or_else(|| shown().find_map(|(claim, _)| known.unheld_activity(claim))),
        is_record_overdue: known.is_record_overdue(),
        has_holder: !known.holders.is_empty(),
        ..StatusSources::default()
    }
}

/// Shows what herdr and the agent's record each say, and what the agent is doing.
fn apply_activity(row: &mut Conversation, decision: &StatusDecision) {
    let record = decision.record;
    let waiting = if decision.is_record_waiting { record } else { None };
    row.herdr_status = decision.herdr_status.map(str::to_owned);
    row.provider_status = record.map(|record| record.status);
    row.background_work = decision.has_background_work;
    row.turn = record.and_then(|record| record.turn.clone()).map(|id| Turn { id, external: true });
    row.waiting_for = waiting.and_then(|record| record.waiting_for.clone());
    row.requests = waiting.map(|record| record.requests.clone()).unwrap_or_default();
}

/// The agent's files can be read whatever herdr's state is. A field that they no longer have keeps its value.
fn apply_facts(row: &mut Conversation, facts: &FileFacts) {
    row.views.transcript = facts.no_transcript.map_or(View::AVAILABLE, View::unavailable);
    row.transcript_revision.clone_from(&facts.revision);
    for (field, fact) in [
        (&mut row.title, &facts.title),
        (&mut row.cwd, &facts.cwd),
        (&mut row.git_branch, &facts.git_branch),
        (&mut row.model, &facts.model),
    ] {
        if fact.is_some() {
            field.clone_from(fact);
        }
    }
    if facts.no_transcript.is_none() && facts.revision.is_some() {
        row.last_message.clone_from(&facts.last_message);
        row.last_turn.clone_from(&facts.last_turn);
    }
}

fn was_started_without_approvals(pane: &AgentPane) -> bool {
    let command_lines: Vec<String> = pane.argv.values().flatten().cloned().collect();
    mode_from_arguments(&pane.provider, &split_arguments(&command_lines)) >= Some(ApprovalMode::ModelApproves)
}

/// Builds the row of a conversation that a live herdr session has in one or more panes.
pub fn row_in_panes(
    before: &LocalRow,
    claims: &[(PaneClaim, &WatchedSession)],
    decision: &StatusDecision,
    known: &RowEvidence,
) -> Conversation {
    let mut row = decision.applied_to(&before.conversation);
    apply_activity(&mut row, decision);

    let each = || claims.iter().map(|(claim, _)| claim);
    let was_owner_known = before.conversation.owner.confirmed || before.conversation.owner.kind == OwnerKind::None;
    let has_died = was_owner_known
        && !before.pids.is_empty()
        && !known.has_live_process
        && each().all(|claim| claim.may_share_process(&before.pids));
    let unconfirmed = if has_died && !before.conversation.is_ended() {
        OwnerKind::None
    } else if each().all(|claim| claim.pane.unobserved || claim.is_exiting) {
        OwnerKind::Unknown
    } else {
        OwnerKind::HerdrPane
    };
    row.owner = known
        .holder_as_owner(each().all(|claim| claim.pane.foreground.is_some()))
        .unwrap_or(Owner { kind: unconfirmed, ..Owner::default() });
    row.identity_source =
        each().map(|claim| claim.source).min_by_key(|source| *source != Source::Provider).unwrap_or_default();
    row.availability = Availability::Live;
    row.observed_at = claims.iter().filter_map(|(_, session)| session.observed_at).min().unwrap_or(known.now);
    // The row is no fresher than the oldest evidence that it rests on.
    let stale_since = if decision.record.is_some() { known.unread_since() } else { known.overdue_since };
    if let Some(since) = stale_since {
        row.observed_at = row.observed_at.min(since);
    }
    row.locations =
        each().map(|claim| Location { on_screen: claim.on_screen, ..claim.pane.location.clone() }).collect();
    row.views.terminal = row.screen_location().map_or(View::unavailable(Reason::NotOnScreen), |_| View::AVAILABLE);
    row.locations
        .extend(known.unreachable_panes.iter().map(|location| Location { on_screen: None, ..location.clone() }));
    row.notes = each().flat_map(PaneClaim::notes).collect();
    row.notes.dedup();
    row.notes.extend(known.facts.iter().flat_map(|facts| facts.notes.clone()));
    row.resume_command = None;
    row.skips_approvals = each().any(|claim| was_started_without_approvals(claim.pane));

    // The pane's title and directory stand in where the files name none.
    if let Some(claim) = each().find(|claim| claim.on_screen == Some(true)) {
        if known.facts.is_none_or(|facts| facts.title.is_none()) && claim.source != Source::Provider {
            let pane = claim.pane;
            let title = pane.parsed_title.as_ref().map_or(pane.title.as_deref(), |title| title.name.as_deref());
            row.title =
                title.map(|title| one_line(title, MAX_TITLE_CHARS)).filter(|title| !title.is_empty()).or(row.title);
        }
        row.cwd = claim.pane.cwd.clone().or(row.cwd);
        if claim.key.is_none() {
            row.views.transcript =
                View::unavailable(if claim.pane.has_reader { Reason::NoNativeId } else { Reason::UnsupportedProvider });
        }
    }
    if let Some(facts) = known.facts {
        apply_facts(&mut row, facts);
    }
    row
}

/// Builds the row of a conversation that no live herdr session has in a pane.
pub fn row_in_no_pane(
    before: &LocalRow,
    session: Option<&WatchedSession>,
    presence: Presence,
    decision: &StatusDecision,
    known: &RowEvidence,
) -> Conversation {
    let mut row = decision.applied_to(&before.conversation);
    if presence == Presence::StillEnded {
        row.availability = WatchedSession::availability_of_ended(session, row.availability);
        if !before.pids.is_empty() && !known.has_live_process {
            row.owner.kind = OwnerKind::None;
        }
        return row;
    }
    if let Some(facts) = known.facts {
        apply_facts(&mut row, facts);
    }
    row.resume_command = None;
    if presence == Presence::OutOfContact {
        let availability = session.map_or(Availability::Offline, |session| session.availability);
        // The status is `unknown` already. This withdraws the rest.
        row.lose_contact(availability.max(Availability::Stale), known.now);
        return row;
    }
    row.availability = Availability::Live;
    row.observed_at = session.and_then(|session| session.observed_at).unwrap_or(known.now);
    row.locations.clear();
    row.notes.clear();
    apply_activity(&mut row, decision);
    if let Some(owner) = known.holder_as_owner(true) {
        row.owner = owner;
        row.views.terminal = View::unavailable(Reason::NotOnScreen);
        return row;
    }
    // A holder that we saw release the conversation proves that it has no owner. Otherwise the agent's processes must
    // be gone, because the agent may only be suspended.
    let was_released = before.held_at.is_some() && row.identity_source == Source::Provider;
    let is_gone = (was_released || (!before.pids.is_empty() && !known.has_live_process))
        && !known.facts.is_some_and(|facts| facts.has_shared_writer);
    row.owner = Owner { kind: if is_gone { OwnerKind::None } else { OwnerKind::Unknown }, ..Owner::default() };
    row.views.terminal = View::unavailable(Reason::Ended);
    row.resume_command = known.facts.and_then(|facts| facts.resume_command.clone());
    row
}
