//! Following a transcript, through rewinds and restarts of the sidecar, without repeating or losing an entry.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use uuid::Uuid;

use super::{connection::SidecarClient, feed::LiveListing, launch::SidecarLauncher};
use crate::model::{
    Code, DEFAULT_PAGE_ENTRIES, Entry, Error, GapKind, Reason, Result, Time, TranscriptPage, fingerprint,
};

/// Changes normally arrive as events. Polling is for an ended conversation, whose files are not watched.
const TRANSCRIPT_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How many entries are remembered. Earlier entries are recognised as old by their timestamps.
const MAX_SEEN: usize = 4096;

pub enum TranscriptUpdate {
    /// The entries that existed when following began.
    History(TranscriptPage),
    /// Entries that are new, or have changed in place.
    Entries(TranscriptPage),
    /// Some entries that were returned earlier may have been undone.
    Rewound,
    /// The transcript cannot be read for now. This is returned once for each cause.
    Waiting(Error),
}

pub struct TranscriptFollower {
    pub feed: LiveListing,
    client: SidecarClient,
    id: Uuid,
    /// How many entries of history are wanted, until they have been returned.
    tail: Option<u32>,
    after: Option<String>,
    seen: SeenEntries,
    last_error: Option<String>,
    is_caught_up: bool,
}

#[derive(Default)]
struct SeenEntries {
    /// The fingerprint of each entry's text, by its id.
    fingerprints: HashMap<String, u64>,
    oldest_first: VecDeque<(String, Option<Time>)>,
}

impl SeenEntries {
    fn is_old(&self, entry: &Entry) -> bool {
        let first_at = self.oldest_first.iter().find_map(|(_, at)| *at);
        self.fingerprints.contains_key(&entry.id) || entry.at.zip(first_at).is_some_and(|(at, first)| at < first)
    }

    /// Returns whether the entry is new or has changed.
    fn add(&mut self, entry: &Entry) -> bool {
        let hash = fingerprint(entry.text.as_bytes());
        let before = self.fingerprints.insert(entry.id.clone(), hash);
        if before.is_none() {
            self.oldest_first.push_back((entry.id.clone(), entry.at));
        }
        if self.oldest_first.len() > MAX_SEEN
            && let Some((forgotten, _)) = self.oldest_first.pop_front()
        {
            self.fingerprints.remove(&forgotten);
        }
        before != Some(hash)
    }
}

impl TranscriptFollower {
    pub async fn open(launcher: &SidecarLauncher, id: Uuid, tail: u32) -> Result<Self> {
        Ok(Self {
            feed: LiveListing::open(launcher).await?,
            client: SidecarClient::for_read_socket(&launcher.dirs),
            id,
            tail: Some(tail),
            after: None,
            seen: SeenEntries::default(),
            last_error: None,
            is_caught_up: false,
        })
    }

    /// Waits for the row to change, and reads. An error is final. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<TranscriptUpdate>> {
        if self.is_caught_up {
            self.changed().await;
        }
        self.read_update().await
    }

    /// Resolves when the transcript may have changed. Safe to cancel.
    pub async fn changed(&mut self) {
        let _ = tokio::time::timeout(TRANSCRIPT_POLL_INTERVAL, self.feed.row_changed(self.id)).await;
    }

    /// Whether the last read reached the end.
    pub fn is_caught_up(&self) -> bool {
        self.is_caught_up
    }

    /// [`Self::next`] without the wait.
    pub async fn read_update(&mut self) -> Result<Option<TranscriptUpdate>> {
        self.is_caught_up = false;
        match self.read().await {
            Ok(page) => Ok(self.handle_page(page)),
            Err(error) if error.code == Code::CursorExpired => {
                self.after = None;
                Ok(Some(TranscriptUpdate::Rewound))
            }
            Err(error) if self.is_final(&error) => Err(error),
            Err(error) => Ok(self.handle_temporary_error(error)),
        }
    }

    async fn read(&mut self) -> Result<TranscriptPage> {
        let target = self.id.to_string();
        if let Some(tail) = self.tail {
            return self.client.tail(&target, tail).await;
        }
        if let Some(after) = &self.after {
            return self.client.page_after(&target, after).await;
        }
        let is_old = |entry: &Entry| self.seen.is_old(entry);
        let mut page =
            self.client.read_back(&target, DEFAULT_PAGE_ENTRIES, |entries| entries.iter().any(is_old)).await?;
        let first_new = page.entries.iter().rposition(is_old).map_or(0, |at| at + 1);
        page.entries.drain(..first_new);
        Ok(page)
    }

    fn handle_page(&mut self, mut page: TranscriptPage) -> Option<TranscriptUpdate> {
        self.after = Some(page.after.clone());
        self.last_error = None;
        self.is_caught_up = !page.has_gap(GapKind::NewerEntries);
        page.entries.retain(|entry| self.seen.add(entry));
        if self.tail.take().is_some() {
            return Some(TranscriptUpdate::History(page));
        }
        (!page.entries.is_empty()).then_some(TranscriptUpdate::Entries(page))
    }

    fn is_final(&self, error: &Error) -> bool {
        match error.view_reason() {
            Some(Reason::UnsupportedProvider | Reason::InvalidNativeId) => true,
            Some(Reason::NoNativeId) => self.feed.listing.get(self.id).is_some_and(|row| row.is_ended()),
            _ => error.code == Code::NotFound,
        }
    }

    fn handle_temporary_error(&mut self, error: Error) -> Option<TranscriptUpdate> {
        self.is_caught_up = true;
        // The transcript does not exist yet, so all its entries will be new and none will be history.
        if matches!(error.view_reason(), Some(Reason::NotFound | Reason::NoNativeId)) {
            self.tail = None;
        }
        let before = self.last_error.replace(error.message.clone());
        (before.as_ref() != Some(&error.message)).then_some(TranscriptUpdate::Waiting(error))
    }
}
