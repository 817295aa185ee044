//! What may be said about one conversation, given what was observed.

use std::{collections::BTreeMap, time::Duration};

use super::{
    absence::{self, Absence},
    identity::Claim,
    row::Row,
    session::Session,
};
use crate::{
    model::{
        Availability, Conversation, Location, Owner, OwnerKind, Reason, Source, Status, Time, Turn, View,
        text::one_line,
    },
    observation::{Activity, Facts, Holder, Sighting},
    platform::process::Process,
};

const MAX_TITLE_CHARS: usize = 120;
/// While a change to its transcript waits to be read, an agent's last own state stands for this long.
const OWN_STATE_LASTS: Duration = Duration::from_millis(500);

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
    pub alive: &'a BTreeMap<u32, Process>,
    /// Since when no agent's files have answered.
    pub overdue_since: Option<Time>,
    pub now: Time,
}

impl Known<'_> {
    fn activity(&self) -> Option<&Activity> {
        self.facts?.activity.as_ref().filter(|_| !self.holders.is_empty() && !self.is_behind())
    }

    /// Without a holder, the record counts while the process in `claim`'s pane is the one that wrote it.
    fn activity_in(&self, claim: &Claim) -> Option<&Activity> {
        let facts = self.facts.filter(|_| !self.is_behind() && !claim.sighting.unobserved && !claim.is_fading)?;
        let stirred_at = facts.stirred_at?;
        let started = claim.run().iter().filter_map(|pid| self.alive.get(pid)).map(|process| process.started).min()?;
        // A turn that has ended leaves nothing that could have died with its process.
        facts.activity.as_ref().filter(|activity| stirred_at >= started || activity.status == Status::Idle)
    }

    fn behind_since(&self) -> Option<Time> {
        self.facts.and_then(|facts| facts.behind_since).or(self.overdue_since)
    }

    /// Whether the agent's own record says something that we have failed to read in time.
    fn is_behind(&self) -> bool {
        let is_unread = self.facts.is_some_and(|facts| facts.revision.is_none());
        self.behind_since().is_some_and(|since| is_unread || self.now.since(since) > OWN_STATE_LASTS)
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
        _ if sighting.caption.as_ref().is_some_and(|caption| caption.is_blocked) => Status::Blocked,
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
        row.status = status;
        row.status_changed_at = now;
    }
    if status != Status::Unknown {
        row.last_known_status = status;
    }
    row.status_source = source;
    row.status_confirmed = confirmed;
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
    // Some agents record a call that waits for approval just as one that runs.
    let waiting = own.filter(|_| row.status == Status::Blocked);
    row.waiting_for = waiting.and_then(|own| own.waiting_for.clone());
    row.background_work = own.is_some_and(|own| own.background_work);
    row.turn = own.and_then(|own| own.turn.clone()).map(|id| Turn { id, external: true });
    row.requests = waiting.map(|own| own.requests.clone()).unwrap_or_default();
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
    if facts.no_transcript.is_none() && facts.revision.is_some() {
        row.last_message.clone_from(&facts.last_message);
        row.last_turn.clone_from(&facts.last_turn);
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
    // It may be blocked in the pane that we cannot see, or working by the record that we cannot read.
    let may_be_busy = !known.unseen.is_empty() || (known.is_behind() && !known.holders.is_empty());
    let herdr = herdr.map(|says| match says.status {
        Status::Idle if may_be_busy => HerdrSays { status: Status::Unknown, ..says },
        _ => says,
    });
    // Work that an agent without a holder does not record, such as a retry, is still reported by its hook.
    let is_reported_busy = herdr.as_ref().is_some_and(|says| says.by_hook && says.status == Status::Working);
    let unheld = shown().find_map(|(claim, _)| known.activity_in(claim));
    let own = known.activity().or(unheld.filter(|own| own.status != Status::Idle || !is_reported_busy));
    weigh(&mut row, own, herdr, known.now);

    let each = || claims.iter().map(|(claim, _)| *claim);
    let was_ours = before.conversation.owner.confirmed || before.conversation.owner.kind == OwnerKind::None;
    let has_died = was_ours
        && !before.pids.is_empty()
        && !known.run_is_alive
        && each().all(|claim| claim.may_continue(&before.pids));
    let unconfirmed = if has_died && !before.conversation.is_ended() {
        OwnerKind::None
    } else if each().all(|claim| claim.sighting.unobserved || claim.is_fading) {
        OwnerKind::Unknown
    } else {
        OwnerKind::HerdrPane
    };
    row.owner = known
        .holder_as_owner(each().all(|claim| claim.sighting.foreground.is_some()))
        .unwrap_or(Owner { kind: unconfirmed, ..Owner::default() });
    row.identity_source =
        each().map(|claim| claim.source).min_by_key(|source| *source != Source::Provider).unwrap_or_default();
    row.availability = Availability::Live;
    row.observed_at = claims.iter().filter_map(|(_, session)| session.observed_at).min().unwrap_or(known.now);
    // It is no fresher than the oldest evidence that it rests on.
    if let Some(since) = known.behind_since().filter(|_| own.is_some()).or(known.overdue_since) {
        row.observed_at = row.observed_at.min(since);
    }
    row.locations =
        each().map(|claim| Location { on_screen: claim.on_screen, ..claim.sighting.location.clone() }).collect();
    row.views.terminal = row.screen_location().map_or(View::unavailable(Reason::NotOnScreen), |_| View::AVAILABLE);
    row.locations.extend(known.unseen.iter().map(|location| Location { on_screen: None, ..location.clone() }));
    row.notes = each().flat_map(Claim::notes).collect();
    row.notes.dedup();
    row.notes.extend(known.facts.iter().flat_map(|facts| facts.notes.clone()));
    row.resume_command = None;

    // The pane's title and directory stand in where the files name none.
    if let Some((claim, _)) = shown().next() {
        if known.facts.is_none_or(|facts| facts.title.is_none()) && claim.source != Source::Provider {
            let sighting = claim.sighting;
            let title = sighting.caption.as_ref().map_or(sighting.title.as_deref(), |caption| caption.name.as_deref());
            row.title =
                title.map(|title| one_line(title, MAX_TITLE_CHARS)).filter(|title| !title.is_empty()).or(row.title);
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
    if let Some(facts) = known.facts {
        apply_facts(&mut row, facts);
    }
    row
}

/// A conversation that no live herdr session has in a pane.
pub fn in_no_pane(before: &Row, session: Option<&Session>, absence: Option<Absence>, known: &Known) -> Conversation {
    let mut row = out_of_panes(before, session, known);
    if let Some(absence) = absence.filter(|_| row.availability == Availability::Live && !before.conversation.is_ended())
    {
        absence::explain(&mut row, &before.conversation, absence, known.now);
    }
    row
}

fn out_of_panes(before: &Row, session: Option<&Session>, known: &Known) -> Conversation {
    let mut row = Conversation::clone(&before.conversation);
    let availability = session.map_or(Availability::Offline, |session| session.availability);
    let owner = known.holder_as_owner(true);
    if row.is_ended() && owner.is_none() {
        row.availability = Session::availability_of_ended(session, row.availability);
        if !before.pids.is_empty() && !known.run_is_alive {
            row.owner.kind = OwnerKind::None;
        }
        return row;
    }
    if let Some(facts) = known.facts {
        apply_facts(&mut row, facts);
    }
    row.resume_command = None;
    let Some(session) =
        session.filter(|session| session.proves_absence(before.confirmed) && known.overdue_since.is_none())
    else {
        // An ended row that a process has taken up again is open, but nothing more can be said.
        row.status = if row.is_ended() { Status::Unknown } else { row.status };
        row.lose_contact(availability.max(Availability::Stale), known.now);
        return row;
    };
    row.availability = Availability::Live;
    row.observed_at = session.observed_at.unwrap_or(known.now);
    row.locations.clear();
    row.notes.clear();
    if let Some(owner) = owner {
        weigh(&mut row, known.activity(), None, known.now);
        row.owner = owner;
        row.views.terminal = View::unavailable(Reason::NotOnScreen);
        return row;
    }
    row.herdr_status = None;
    row.forget_activity();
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
