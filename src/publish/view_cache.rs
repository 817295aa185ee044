//! A cache of a conversation's rendered transcript and terminal, which are read only when they may have changed.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{render_transcript, write_budget::WriteBudget};
use crate::{
    access::Caller,
    api::Api,
    model::{Conversation, Error, Reason, TerminalParams, TranscriptParams, fingerprint, markdown},
    platform::blocking,
};

const TRANSCRIPT_ENTRIES: u32 = 200;
/// A hung herdr or peer must not hold up the other files.
const SCREEN_TIMEOUT: Duration = Duration::from_secs(1);
const TRANSCRIPT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct ViewCache {
    pub budget: WriteBudget,
    pub row: Arc<Conversation>,
    pub terminal: String,
    /// This covers only the screen's text, because a newer capture time alone is no reason to write.
    screen_fingerprint: u64,
    pub transcript: String,
    pub newest_message: String,
    /// The revision that `transcript` shows, if it could be read.
    pub revision: Option<String>,
}

/// Also gives up when the sidecar stops, because a slow read would leave no time to mark the files offline.
async fn with_timeout<T>(limit: Duration, stop: &CancellationToken, read: impl Future<Output = T>) -> Option<T> {
    stop.run_until_cancelled(timeout(limit, read)).await?.ok()
}

impl ViewCache {
    /// Reads what may have changed, and returns whether anything has.
    pub async fn refresh(
        &mut self,
        api: &Api,
        stop: &CancellationToken,
        row: &Arc<Conversation>,
        is_polled: bool,
    ) -> bool {
        let mut has_changed = !Arc::ptr_eq(row, &self.row) && row.differs_from(&self.row);
        let is_behind = row.id != self.row.id
            || self.revision != row.transcript_revision
            || row.views.transcript != self.row.views.transcript;
        self.row = row.clone();
        if is_behind && (has_changed || is_polled) {
            has_changed |= self.read_transcript(api, stop).await;
        }
        if has_changed || is_polled {
            has_changed |= self.read_screen(api, stop).await;
        }
        has_changed
    }

    /// Returns whether the transcript could be read.
    async fn read_transcript(&mut self, api: &Api, stop: &CancellationToken) -> bool {
        let params =
            TranscriptParams { target: self.row.id.to_string(), limit: Some(TRANSCRIPT_ENTRIES), ..Default::default() };
        let read = async {
            let page = api.transcript(Caller::FOLDER, params).await?;
            blocking(move || (render_transcript::render(&page), render_transcript::newest_message(&page))).await
        };
        match with_timeout(TRANSCRIPT_TIMEOUT, stop, read)
            .await
            .unwrap_or_else(|| Err(Error::no_transcript(Reason::Offline)))
        {
            Ok((text, newest_message)) => {
                self.transcript = text;
                self.newest_message = newest_message;
                self.revision.clone_from(&self.row.transcript_revision);
                return true;
            }
            // An unreachable peer's last transcript is kept. It is still useful, and it says when it was read.
            Err(error) if error.view_reason() == Some(Reason::Offline) && self.revision.is_some() => {}
            Err(error) => {
                tracing::debug!(%error, "publishing a gap in place of a transcript");
                self.transcript = render_transcript::gap_line(&error);
                self.newest_message.clear();
                self.revision = None;
            }
        }
        false
    }

    /// Returns whether the screen has changed.
    async fn read_screen(&mut self, api: &Api, stop: &CancellationToken) -> bool {
        let read = api.terminal(Caller::FOLDER, TerminalParams { target: self.row.id.to_string(), format: None });
        let screen =
            with_timeout(SCREEN_TIMEOUT, stop, read).await.unwrap_or_else(|| Err(Error::no_terminal(Reason::Offline)));
        let hash = fingerprint(screen.as_ref().map_or_else(|error| &error.message, |screen| &screen.text).as_bytes());
        self.terminal =
            screen.map_or_else(|error| render_transcript::gap_line(&error), |screen| markdown::terminal(&screen));
        std::mem::replace(&mut self.screen_fingerprint, hash) != hash
    }
}
