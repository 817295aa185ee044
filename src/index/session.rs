//! What we know of one herdr session, and how far it can be trusted.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use super::moment::Moment;
use crate::{
    model::{Availability, HerdrSession, Problem, TerminalId, Time},
    observation::{SessionRead, Sighting},
};

const LIVE_FOR: Duration = Duration::from_secs(10);
/// After a restart or handoff herdr shows no agents, and then wrong statuses, for up to 4 s.
const GRACE: Duration = Duration::from_secs(5);
/// A snapshot with no pane at all is usually the last pane closing, but is also how a new server first answers.
const EMPTY_GRACE: Duration = Duration::from_millis(1200);

#[derive(Debug, Default)]
pub struct Session {
    pub socket: PathBuf,
    pub availability: Availability,
    pub observed_at: Option<Time>,
    version: Option<String>,
    problem: Option<Problem>,
    pub sightings: Vec<Sighting>,
    /// The terminals of the last read that had any.
    pub terminals: BTreeSet<TerminalId>,
    is_empty: bool,
    /// Whether herdr has answered within [`SILENCE_TIMEOUT`].
    has_answered_lately: bool,
    /// This field and those below are on the steady clock.
    first_answer: Option<Duration>,
    last_answer: Duration,
    /// When the last read of all panes began. An answer about one pane repeats that read for the others.
    read_began: Duration,
    grace_until: Duration,
    settling_until: Duration,
}

impl Session {
    pub fn answered(&mut self, read: SessionRead, now: Moment) {
        let is_new_server =
            !read.terminals.is_empty() && !self.terminals.is_empty() && self.terminals.is_disjoint(&read.terminals);
        if is_new_server {
            tracing::debug!(socket = %self.socket.display(), "every terminal is new, so herdr has restarted");
            self.settling_until = now.steady + GRACE;
        }
        if is_new_server || read.reconnected || (!self.is_live() && self.first_answer.is_some()) {
            self.grace_until = now.steady + GRACE;
        } else if read.terminals.is_empty() && !self.is_empty {
            self.grace_until = self.grace_until.max(now.steady + EMPTY_GRACE);
        }
        self.is_empty = read.terminals.is_empty();
        if !self.is_empty {
            self.terminals = read.terminals;
        }
        self.first_answer.get_or_insert(now.steady);
        self.availability = Availability::Live;
        self.problem = None;
        self.last_answer = now.steady;
        self.read_began = now.steady.saturating_sub(now.wall.since(read.at));
        self.observed_at = Some(read.at);
        self.version = read.version;
        self.sightings = read.sightings;
    }

    pub fn failed(&mut self, availability: Availability, problem: Problem) {
        self.availability = availability;
        self.problem = Some(problem);
        self.sightings.clear();
    }

    /// Silence is noticed here even if the watcher itself is stuck, or the machine has slept.
    pub fn age(&mut self, now: Moment) {
        let silent_for =
            (now.steady - self.last_answer).max(self.observed_at.map_or(Duration::ZERO, |at| now.wall.since(at)));
        self.has_answered_lately = self.first_answer.is_some() && silent_for <= LIVE_FOR;
        if self.is_live() && silent_for > LIVE_FOR {
            self.failed(
                Availability::Stale,
                Problem::new("not_answering", format!("herdr has not answered for {} s", LIVE_FOR.as_secs())),
            );
        }
    }

    pub fn is_live(&self) -> bool {
        self.availability == Availability::Live
    }

    /// Ended rows keep their availability through a short outage, so that a restart of herdr does not send thousands
    /// of events.
    pub fn availability_of_ended(session: Option<&Self>, before: Availability) -> Availability {
        match session {
            Some(session) if session.has_answered_lately && before == Availability::Live => before,
            Some(session) => session.availability,
            None => Availability::Offline,
        }
    }

    pub fn has_reported(&self) -> bool {
        self.is_live() || self.problem.is_some()
    }

    /// Whether the last read is late enough to prove that a conversation it lacks has ended.
    pub fn proves_absence(&self, was_seen_this_run: bool) -> bool {
        let first_trusted = match self.first_answer {
            Some(at) if !was_seen_this_run => at + GRACE,
            _ => Duration::ZERO,
        };
        self.is_live() && self.read_began >= self.grace_until.max(first_trusted)
    }

    /// Whether this is a new server that may not have worked out its agents' statuses yet.
    pub fn is_settling(&self) -> bool {
        self.read_began < self.settling_until
    }

    pub fn describe(&self, name: &str) -> HerdrSession {
        HerdrSession {
            name: name.to_owned(),
            availability: self.availability,
            observed_at: self.observed_at,
            version: self.version.clone(),
            problem: self.problem.clone(),
        }
    }
}
