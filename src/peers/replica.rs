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
enum Missing {
    /// The rows with a greater id are still to be fetched.
    After(Uuid),
    /// The peer refused a page, with this message. No more pages are requested until the next snapshot.
    Refused(String),
    Nothing,
}

pub struct Replica {
    pub listing: Listing,
    /// Our clock minus the peer's.
    skew_ms: i64,
    missing: Missing,
    /// The rows that events have changed since the last page was requested. That page may have outdated copies.
    overtaken: HashSet<Uuid>,
}

impl Replica {
    /// Empty until the snapshot is applied.
    pub fn new(skew_ms: i64) -> Self {
        Self {
            listing: Listing::default(),
            skew_ms: if skew_ms.abs() >= MIN_SKEW_MS { skew_ms } else { 0 },
            missing: Missing::After(Uuid::nil()),
            overtaken: HashSet::new(),
        }
    }

    pub fn environment_id(&self) -> Option<&EnvironmentId> {
        self.listing.environments.first().map(|state| &state.environment.id)
    }

    pub fn is_whole(&self) -> bool {
        self.missing == Missing::Nothing
    }

    /// Why ended rows are missing. The wait for the first page is too short to count as a problem.
    pub fn problem(&self) -> Option<Problem> {
        match &self.missing {
            Missing::After(id) if !id.is_nil() => {
                Some(Problem::new("loading", "its ended conversations have not all arrived yet"))
            }
            Missing::Refused(cause) => {
                let message = format!("it does not list its ended conversations ({cause}); upgrade it to this version");
                Some(Problem::new(INCOMPLETE, message))
            }
            Missing::After(_) | Missing::Nothing => None,
        }
    }

    pub fn apply(&mut self, mut event: Event) {
        let skew_ms = self.skew_ms;
        let mut rows = &mut [][..];
        let mut states = &mut [][..];
        match &mut event {
            Event::Snapshot { listing, .. } => {
                self.missing = Missing::After(Uuid::nil());
                rows = &mut listing.conversations;
                states = &mut listing.environments;
            }
            Event::Conversation { conversation, .. } => {
                self.note_overtaken(conversation.id);
                rows = std::slice::from_mut(conversation);
            }
            Event::Removed { conversation_id, .. } => self.note_overtaken(*conversation_id),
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
    pub fn ask(&mut self) -> Option<ListParams> {
        self.overtaken.clear();
        let Missing::After(id) = self.missing else { return None };
        Some(ListParams {
            status: Some(Status::Ended),
            environment: Some("local".into()),
            after: Some(id),
            limit: Some(PAGE_ROWS),
            ..ListParams::default()
        })
    }

    pub fn take_page(&mut self, page: Result<Listing>) {
        let page = match page {
            Ok(page) => page,
            Err(error) => {
                self.missing = Missing::Refused(inert_line(&error.message, 200));
                return;
            }
        };
        let is_full = page.conversations.len() == PAGE_ROWS as usize;
        self.missing = match (&self.missing, page.conversations.last()) {
            (Missing::After(id), Some(last)) if is_full && last.id > *id => Missing::After(last.id),
            _ => Missing::Nothing,
        };
        // A row that we have is kept current by events.
        let known: HashSet<Uuid> = self.listing.conversations.iter().map(|row| row.id).collect();
        for mut row in page.conversations {
            if !known.contains(&row.id) && !self.overtaken.contains(&row.id) {
                shift_row(&mut row, self.skew_ms);
                self.listing.conversations.push(row);
            }
        }
    }

    fn note_overtaken(&mut self, id: Uuid) {
        if matches!(self.missing, Missing::After(_)) {
            self.overtaken.insert(id);
        }
    }
}

fn shift_row(row: &mut Arc<Conversation>, millis: i64) {
    let row = Arc::make_mut(row);
    row.observed_at = row.observed_at.shifted(millis);
    row.status_changed_at = row.status_changed_at.shifted(millis);
}

fn shift_environment(state: &mut EnvironmentState, millis: i64) {
    let sessions = state.herdr_sessions.iter_mut().map(|session| &mut session.observed_at);
    for time in sessions.chain([&mut state.observed_at]).flatten() {
        *time = time.shifted(millis);
    }
}
