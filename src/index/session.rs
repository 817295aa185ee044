//! What we know of one herdr session, and how far it can be trusted.

use std::{collections::BTreeSet, time::Duration};

use super::state::Moment;
use crate::model::{Availability, HerdrSession, Problem, SessionRead, Sighting, Time};

const LIVE_FOR: Duration = Duration::from_secs(10);
/// After a restart or handoff herdr shows no agents, and then wrong statuses, for up to 4 s.
const GRACE: Duration = Duration::from_secs(5);
/// A snapshot with no pane at all is usually the last pane closing, but is also how a new server first answers.
const EMPTY_GRACE: Duration = Duration::from_millis(1200);

#[derive(Debug, Default)]
pub struct Session {
    pub availability: Availability,
    pub observed_at: Option<Time>,
    version: Option<String>,
    problem: Option<Problem>,
    pub sightings: Vec<Sighting>,
    /// Those of the last read that had any.
    pub terminals: BTreeSet<String>,
    is_empty: bool,
    /// The rest are on the steady clock.
    first_answer: Option<Duration>,
    last_answer: Duration,
    grace_until: Duration,
    settling_until: Duration,
}

impl Session {
    pub fn answered(&mut self, read: SessionRead, now: Moment) {
        let is_new_server =
            !read.terminals.is_empty() && !self.terminals.is_empty() && self.terminals.is_disjoint(&read.terminals);
        if is_new_server {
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
        (self.availability, self.problem, self.last_answer) = (Availability::Live, None, now.steady);
        (self.observed_at, self.version, self.sightings) = (Some(read.at), read.version, read.sightings);
    }

    pub fn failed(&mut self, availability: Availability, problem: Problem) {
        (self.availability, self.problem) = (availability, Some(problem));
        self.sightings.clear();
    }

    /// Silence is noticed here even if the watcher itself is stuck, or the machine has slept.
    pub fn age(&mut self, now: Moment) {
        let silent_for =
            (now.steady - self.last_answer).max(self.observed_at.map_or(Duration::ZERO, |at| now.wall.since(at)));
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

    pub fn has_reported(&self) -> bool {
        self.is_live() || self.problem.is_some()
    }

    /// Whether the last read is late enough to prove that a conversation it lacks has ended.
    pub fn proves_absence(&self, was_seen_this_run: bool) -> bool {
        let first_trusted = self.first_answer.filter(|_| !was_seen_this_run).map_or(Duration::ZERO, |at| at + GRACE);
        self.is_live() && self.last_answer >= self.grace_until.max(first_trusted)
    }

    /// Whether this is a new server that may not have worked out its agents' statuses yet.
    pub fn is_settling(&self) -> bool {
        self.last_answer < self.settling_until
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
