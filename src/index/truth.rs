//! What may be said about one conversation, given what was observed.

use super::{identity::Claim, session::Session, state::Row};
use crate::model::{
    Activity, Availability, Conversation, Facts, Holder, Location, Owner, OwnerKind, Reason, Sighting, Source, Status,
    Time, View, text::one_line,
};

const MAX_TITLE_CHARS: usize = 120;

/// Everything known about one conversation in this round.
pub struct Known<'a> {
    pub facts: Option<&'a Facts>,
    pub holders: &'a [&'a Holder],
    /// Every agent pane of the live sessions.
    pub panes: &'a [&'a Sighting],
    /// The row's panes in sessions that are not answering, where it may well still be.
    pub unseen: Vec<Location>,
    /// Whether one of the row's recorded processes is still running.
    pub run_is_alive: bool,
    pub now: Time,
}

impl Known<'_> {
    fn activity(&self) -> Option<&Activity> {
        self.facts?.activity.as_ref().filter(|_| !self.holders.is_empty())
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

/// herdr's verdict on the pane that shows a conversation.
struct HerdrSays<'a> {
    word: &'a str,
    status: Status,
    by_hook: bool,
}

fn herdr_says<'a>(claim: &Claim<'a>, session: &Session, before: &Conversation) -> HerdrSays<'a> {
    let sighting = claim.sighting;
    let was_busy = matches!(before.last_known_status, Status::Working | Status::Blocked);
    let status = match sighting.status.as_str() {
        _ if sighting.unobserved || claim.is_fading => Status::Unknown,
        "working" => Status::Working,
        "blocked" => Status::Blocked,
        // A new server calls every agent idle at first, which must not read as a finished turn.
        "idle" if was_busy && session.is_settling() => Status::Unknown,
        "idle" | "done" => Status::Idle,
        _ => Status::Unknown,
    };
    HerdrSays { word: &sighting.status, status, by_hook: sighting.hook_reported }
}

fn set_status(row: &mut Conversation, status: Status, source: Source, confirmed: bool, now: Time) {
    if row.status != status {
        (row.status, row.status_changed_at) = (status, now);
    }
    if status != Status::Unknown {
        row.last_known_status = status;
    }
    (row.status_source, row.status_confirmed) = (source, confirmed);
}

/// `blocked` from either source wins; then the agent's own record; then herdr.
fn weigh(row: &mut Conversation, own: Option<&Activity>, herdr: Option<HerdrSays>, now: Time) {
    let from_herdr = herdr.as_ref().filter(|herdr| herdr.status != Status::Unknown);
    match (own, from_herdr) {
        (Some(own), herdr)
            if own.status == Status::Blocked || herdr.is_none_or(|herdr| herdr.status != Status::Blocked) =>
        {
            set_status(row, own.status, Source::Provider, true, now);
        }
        (_, Some(herdr)) => set_status(row, herdr.status, Source::Herdr, herdr.by_hook, now),
        (_, None) => set_status(row, Status::Unknown, Source::None, false, now),
    }
    row.herdr_status = herdr.map(|herdr| herdr.word.to_owned());
    row.provider_status = own.map(|own| own.status);
    row.waiting_for = own.and_then(|own| own.waiting_for.clone());
    row.background_work = own.is_some_and(|own| own.background_work);
}

/// The files can be read whatever herdr's state is. What they no longer say is kept.
pub fn apply_facts(row: &mut Conversation, facts: &Facts) {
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
    if facts.no_transcript.is_none() {
        row.last_message.clone_from(&facts.last_message);
    }
}

/// A conversation that a live herdr session has in one or more panes.
pub fn in_panes(before: &Row, claims: &[(&Claim, &Session)], known: &Known) -> Conversation {
    let mut row = Conversation::clone(&before.conversation);
    let shown = || claims.iter().filter(|(claim, _)| claim.on_screen == Some(true));
    let urgency = |says: &HerdrSays| {
        [Status::Idle, Status::Working, Status::Blocked].iter().position(|status| *status == says.status)
    };
    let herdr = shown().map(|(claim, session)| herdr_says(claim, session, &row)).max_by_key(urgency);
    // It may be blocked in the pane that we cannot see.
    let herdr = herdr.map(|says| match says.status {
        Status::Idle if !known.unseen.is_empty() => HerdrSays { status: Status::Unknown, ..says },
        _ => says,
    });
    weigh(&mut row, known.activity(), herdr, known.now);

    let each = || claims.iter().map(|(claim, _)| *claim);
    let was_ours = before.conversation.owner.confirmed || before.conversation.owner.kind == OwnerKind::None;
    let has_died = was_ours
        && !before.pids.is_empty()
        && !known.run_is_alive
        && each().all(|claim| claim.may_continue(&before.pids));
    let unconfirmed = match each().all(|claim| claim.sighting.unobserved || claim.is_fading) {
        _ if has_died && !before.conversation.is_ended() => OwnerKind::None,
        true => OwnerKind::Unknown,
        false => OwnerKind::HerdrPane,
    };
    row.owner = known
        .holder_as_owner(each().all(|claim| claim.sighting.foreground.is_some()))
        .unwrap_or(Owner { kind: unconfirmed, ..Owner::default() });
    row.identity_source =
        each().map(|claim| claim.source).min_by_key(|source| *source != Source::Provider).unwrap_or_default();
    row.availability = Availability::Live;
    row.observed_at = claims.iter().filter_map(|(_, session)| session.observed_at).min().unwrap_or(known.now);
    row.locations =
        each().map(|claim| Location { on_screen: claim.on_screen, ..claim.sighting.location.clone() }).collect();
    row.views.terminal = row.screen_location().map_or(View::unavailable(Reason::NotOnScreen), |_| View::AVAILABLE);
    row.locations.extend(known.unseen.iter().map(|location| Location { on_screen: None, ..location.clone() }));
    row.notes = each().flat_map(Claim::notes).collect();
    row.notes.dedup();
    row.resume_command = None;

    // The pane's title and directory stand in where the files name none.
    if let Some((claim, _)) = shown().next() {
        if known.facts.is_none_or(|facts| facts.title.is_none()) && claim.source != Source::Provider {
            row.title = claim
                .sighting
                .title
                .as_deref()
                .map(|title| one_line(title, MAX_TITLE_CHARS))
                .filter(|title| !title.is_empty())
                .or(row.title);
        }
        row.cwd = claim.sighting.cwd.clone().or(row.cwd);
        if claim.key.is_none() {
            row.views.transcript = View::unavailable(if claim.sighting.has_reader {
                Reason::NoNativeId
            } else {
                Reason::UnsupportedProvider
            });
        }
    }
    known.facts.into_iter().for_each(|facts| apply_facts(&mut row, facts));
    row
}

/// A conversation that no live herdr session has in a pane.
pub fn in_no_pane(before: &Row, session: Option<&Session>, known: &Known) -> Conversation {
    let mut row = Conversation::clone(&before.conversation);
    let availability = session.map_or(Availability::Offline, |session| session.availability);
    let owner = known.holder_as_owner(true);
    if row.is_ended() && owner.is_none() {
        row.availability = availability;
        if !before.pids.is_empty() && !known.run_is_alive {
            row.owner.kind = OwnerKind::None;
        }
        return row;
    }
    known.facts.into_iter().for_each(|facts| apply_facts(&mut row, facts));
    row.resume_command = None;
    let Some(session) = session.filter(|session| session.proves_absence(before.confirmed)) else {
        // An ended row that a process has taken up again is open, but nothing more can be said.
        row.status = if row.is_ended() { Status::Unknown } else { row.status };
        row.lose_contact(availability.max(Availability::Stale), known.now);
        return row;
    };
    (row.availability, row.observed_at) = (Availability::Live, session.observed_at.unwrap_or(known.now));
    row.locations.clear();
    row.notes.clear();
    if let Some(owner) = owner {
        weigh(&mut row, known.activity(), None, known.now);
        (row.owner, row.views.terminal) = (owner, View::unavailable(Reason::NotOnScreen));
        return row;
    }
    (row.herdr_status, row.provider_status, row.waiting_for, row.background_work) = (None, None, None, false);
    set_status(&mut row, Status::Ended, Source::Herdr, false, known.now);
    // A holder that we saw let go is proof. Otherwise the run's processes must be gone: it may only be suspended.
    let has_let_go = before.held_at.is_some() && row.identity_source == Source::Provider;
    let is_gone = (has_let_go || (!before.pids.is_empty() && !known.run_is_alive))
        && !known.facts.is_some_and(|facts| facts.shared_writer);
    row.owner = Owner { kind: if is_gone { OwnerKind::None } else { OwnerKind::Unknown }, ..Owner::default() };
    row.views.terminal = View::unavailable(Reason::Ended);
    row.resume_command = known.facts.and_then(|facts| facts.resume_command.clone());
    row
}
