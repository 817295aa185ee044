//! What we know of one herdr session, and how far it can be trusted.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use super::clock::ClockReading;
use crate::{
    model::{Availability, HerdrSession, Problem, TerminalId, Time},
    observation::{AgentPane, SessionRead},
};

const SILENCE_TIMEOUT: Duration = Duration::from_secs(10);
/// After a restart or handoff herdr shows no agents, and then wrong statuses, for up to 4 s.
const RESTART_GRACE: Duration = Duration::from_secs(5);
/// A snapshot with no pane at all is usually the last pane closing, but is also how a new server first answers.
const EMPTY_GRACE: Duration = Duration::from_millis(1200);

#[derive(Debug, Default)]
pub struct WatchedSession {
    pub socket: PathBuf,
    pub availability: Availability,
    pub observed_at: Option<Time>,
    version: Option<String>,
    problem: Option<Problem>,
    pub panes: Vec<AgentPane>,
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
    just_restarted_until: Duration,
}

impl WatchedSession {
    pub fn apply_read(&mut self, read: SessionRead, now: ClockReading) {
        let is_new_server =
            !read.terminals.is_empty() && !self.terminals.is_empty() && self.terminals.is_disjoint(&read.terminals);
        if is_new_server {
            tracing::debug!(socket = %self.socket.display(), "every terminal is new, so herdr has restarted");
            self.just_restarted_until = now.steady + RESTART_GRACE;
        }
        if is_new_server || read.reconnected || (!self.is_live() && self.first_answer.is_some()) {
            self.grace_until = now.steady + RESTART_GRACE;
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
        self.panes = read.panes;
    }

    pub fn apply_failure(&mut self, availability: Availability, problem: Problem) {
        self.availability = availability;
        self.problem = Some(problem);
        self.panes.clear();
    }

    /// Silence is noticed here even if the watcher itself is stuck, or the machine has slept.
    pub fn check_silence(&mut self, now: ClockReading) {
        let silent_for =
            (now.steady - self.last_answer).max(self.observed_at.map_or(Duration::ZERO, |at| now.wall.since(at)));
        self.has_answered_lately = self.first_answer.is_some() && silent_for <= SILENCE_TIMEOUT;
        if self.is_live() && silent_for > SILENCE_TIMEOUT {
            self.apply_failure(
                Availability::Stale,
                Problem::new("not_answering", format!("herdr has not answered for {} s", SILENCE_TIMEOUT.as_secs())),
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
            Some(at) if !was_seen_this_run => at + RESTART_GRACE,
            _ => Duration::ZERO,
        };
        self.is_live() && self.read_began >= self.grace_until.max(first_trusted)
    }

    /// Whether herdr is starting or has just stopped, so that it may be about to resume agents by itself.
    pub fn may_restore_panes(&self) -> bool {
        if self.is_live() { !self.proves_absence(false) } else { self.has_answered_lately }
    }

    /// Whether this is a new server that may not have worked out its agents' statuses yet.
    pub fn has_just_restarted(&self) -> bool {
        self.read_began < self.just_restarted_until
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
