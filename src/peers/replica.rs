//! Our copy of a peer's own rows, with their times moved to our clock.
//!
//! A snapshot has only the open rows, so that they are live within moments on any link. The ended rows can be
//! megabytes, so they are fetched in pages, and events can arrive between the pages.

use std::{collections::HashSet, sync::Arc};

use uuid::Uuid;

use crate::model::{
    Conversation, EnvironmentId, EnvironmentState, Event, ListParams, Listing, Problem, Result, Status,
    text::inert_line,
};

/// The kind of problem of a peer that refuses to list its ended rows.
pub const INCOMPLETE: &str = "incomplete";
/// A page of this size takes about a second at 64 KB/s.
const PAGE_ROWS: u32 = 50;
/// A smaller difference between the clocks may be only the time in transit.
const MIN_SKEW_MS: i64 = 2000;

/// How far the fetching of ended rows has got.
#[derive(Debug, PartialEq)]
enum Backfill {
    /// The rows with a greater id are still to be fetched.
    After(Uuid),
    /// The peer refused a page, with this message. No more pages are requested until the next snapshot.
    Refused(String),
    Complete,
}

pub struct Replica {
    pub listing: Listing,
    /// Our clock minus the peer's.
    skew_ms: i64,
    backfill: Backfill,
    /// The rows that events have changed since the last page was requested. That page may have outdated copies.
    changed_since_request: HashSet<Uuid>,
}

impl Replica {
    /// Empty until the snapshot is applied.
    pub fn new(skew_ms: i64) -> Self {
        Self {
            listing: Listing::default(),
            skew_ms: if skew_ms.abs() >= MIN_SKEW_MS { skew_ms } else { 0 },
            backfill: Backfill::After(Uuid::nil()),
            changed_since_request: HashSet::new(),
        }
    }

    pub fn environment_id(&self) -> Option<&EnvironmentId> {
        self.listing.environments.first().map(|state| &state.environment.id)
    }

    pub fn is_complete(&self) -> bool {
        self.backfill == Backfill::Complete
    }

    /// Why ended rows are missing. The wait for the first page is too short to count as a problem.
    pub fn problem(&self) -> Option<Problem> {
        match &self.backfill {
            Backfill::After(id) if !id.is_nil() => {
                Some(Problem::new("loading", "its ended conversations have not all arrived yet"))
            }
            Backfill::Refused(cause) => {
                let message = format!("it does not list its ended conversations ({cause}); upgrade it to this version");
                Some(Problem::new(INCOMPLETE, message))
            }
            Backfill::After(_) | Backfill::Complete => None,
        }
    }

    pub fn apply(&mut self, mut event: Event) {
        let skew_ms = self.skew_ms;
        let mut rows = &mut [][..];
        let mut states = &mut [][..];
        match &mut event {
            Event::Snapshot { listing, .. } => {
                self.backfill = Backfill::After(Uuid::nil());
                rows = &mut listing.conversations;
                states = &mut listing.environments;
            }
            Event::Conversation { conversation, .. } => {
                self.mark_changed(conversation.id);
                rows = std::slice::from_mut(conversation);
            }
            Event::Removed { conversation_id, .. } => self.mark_changed(*conversation_id),
            Event::Environment { environment, .. } => states = std::slice::from_mut(environment),
            Event::Heartbeat { environments, .. } => states = environments,
            Event::Unknown => {}
        }
        for row in rows {
            shift_row(row, skew_ms);
        }
        for state in states {
            shift_environment(state, skew_ms);
        }
        self.listing.apply(event);
        // Peers' peers are not followed.
        self.listing.environments.retain(|state| state.peer.is_none());
        self.listing.environments.truncate(1);
    }

    /// The request for the next page, if one is needed. Pass its reply to [`Self::apply_page`].
    pub fn next_page_request(&mut self) -> Option<ListParams> {
        self.changed_since_request.clear();
        let Backfill::After(id) = self.backfill else { return None };
        Some(ListParams {
            status: Some(Status::Ended),
            environment: Some("local".into()),
            after: Some(id),
            limit: Some(PAGE_ROWS),
            ..ListParams::default()
        })
    }

    pub fn apply_page(&mut self, page: Result<Listing>) {
        let page = match page {
            Ok(page) => page,
            Err(error) => {
                self.backfill = Backfill::Refused(inert_line(&error.message, 200));
                return;
            }
        };
        let is_full = page.conversations.len() == PAGE_ROWS as usize;
        self.backfill = match (&self.backfill, page.conversations.last()) {
            (Backfill::After(id), Some(last)) if is_full && last.id > *id => Backfill::After(last.id),
            _ => Backfill::Complete,
        };
        // A row that we have is kept current by events.
        let known: HashSet<Uuid> = self.listing.conversations.iter().map(|row| row.id).collect();
        for mut row in page.conversations {
            if !known.contains(&row.id) && !self.changed_since_request.contains(&row.id) {
                shift_row(&mut row, self.skew_ms);
                self.listing.conversations.push(row);
            }
        }
    }

    fn mark_changed(&mut self, id: Uuid) {
        if matches!(self.backfill, Backfill::After(_)) {
            self.changed_since_request.insert(id);
        }
    }
}

fn shift_row(row: &mut Arc<Conversation>, millis: i64) {
    let row = Arc::make_mut(row);
    row.observed_at = row.observed_at.shifted(millis);
    row.status_changed_at = row.status_changed_at.shifted(millis);
    // A limit's reset time comes from the model's vendor, and not from the peer's clock.
    let tasks = row.tasks.iter_mut().map(|task| &mut task.started_at);
    for time in row.step.iter_mut().map(|step| &mut step.started_at).chain(tasks).flatten() {
        *time = time.shifted(millis);
    }
}

fn shift_environment(state: &mut EnvironmentState, millis: i64) {
    let sessions = state.herdr_sessions.iter_mut().map(|session| &mut session.observed_at);
    for time in sessions.chain([&mut state.observed_at]).flatten() {
        *time = time.shifted(millis);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Step, Task, TaskKind, Time};

    #[test]
    fn a_step_and_a_task_are_moved_to_our_clock() {
        let started_at = Time::from_millis(1000);
        let mut row = Arc::new(Conversation {
            step: Some(Step { tool: "bash".into(), text: "make".into(), started_at }),
            tasks: vec![Task { kind: TaskKind::Command, name: "serve".into(), started_at }],
            ..Conversation::default()
        });
        shift_row(&mut row, 5000);
        assert_eq!([row.step.as_ref().unwrap().started_at, row.tasks[0].started_at], [Time::from_millis(6000); 2]);
    }
}
