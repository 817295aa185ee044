//! Keeping the published folder current.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    Folder,
    folder::{INDEX, Page},
    render::{self, Validity},
};
use crate::{
    api::{Api, Scope},
    model::{
        Availability, Conversation, EnvironmentState, Error, ListParams, Listing, Reason, Result, TerminalParams, Time,
        TranscriptParams, fingerprint, text::json_line,
    },
    platform::{Troubles, locked},
};

const ROUND: Duration = Duration::from_millis(500);
const RENEW_AFTER: Duration = Duration::from_secs(55);
/// One renewal may be late without the files calling themselves stale.
const VALID_FOR: Duration = Duration::from_secs(120);
const RETRY_AFTER: Duration = Duration::from_secs(2);
const ENTRIES: u32 = 200;
/// Nothing announces that a screen has changed, so they take turns, at a rate that herdr does not feel.
const SCREENS_PER_ROUND: usize = 2;
/// A backlog of ended conversations must not hold up the open ones.
const ENDED_PER_ROUND: usize = 25;
/// A hung herdr or peer must not hold up the other files.
const READ_TIMEOUT: Duration = Duration::from_secs(1);
const TROUBLE: &str = "publish_failed";
const INDEX_JSON: &str = "index.json";
const ACTIONS: &str = "t3.json";

pub struct Publisher {
    api: Arc<Api>,
    folder: Arc<Mutex<Folder>>,
    top_command: String,
    troubles: Troubles,
    stop: CancellationToken,
    /// The open conversations' views, by file name, so that renewing reads nothing again.
    open: BTreeMap<String, Views>,
    /// What the files last showed.
    listing: Option<Listing>,
    renew_at: Time,
    has_backlog: bool,
    round: usize,
}

#[derive(Default)]
struct Views {
    row: Arc<Conversation>,
    terminal: String,
    /// Of the screen's text, since its time alone is no reason to write.
    screen_mark: u64,
    transcript: String,
    /// The revision that `transcript` shows, if it could be read.
    revision: Option<String>,
}

impl Publisher {
    pub fn new(
        api: Arc<Api>,
        folder: Folder,
        top_command: String,
        troubles: Troubles,
        stop: CancellationToken,
    ) -> Self {
        let folder = Arc::new(Mutex::new(folder));
        Self {
            api,
            folder,
            top_command,
            troubles,
            stop,
            open: BTreeMap::new(),
            listing: None,
            renew_at: Time::default(),
            has_backlog: false,
            round: 0,
        }
    }

    pub async fn run(mut self) {
        locked(&self.folder).sweep();
        while !self.stop.is_cancelled() {
            if let Err(error) = self.publish().await {
                self.troubles.report(TROUBLE, Some(format!("{error}; retrying")));
                self.renew_at = self.renew_at.min(Time::now().plus(RETRY_AFTER));
            }
            self.stop.run_until_cancelled(sleep(ROUND)).await;
        }
        if let Err(error) = self.mark_offline().await {
            tracing::warn!("{error}");
        }
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Folder) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let folder = self.folder.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&mut locked(&folder))).await;
        outcome.map_err(|error| Error::file("update", "the published folder".as_ref(), error))?
    }

    async fn publish(&mut self) -> Result<()> {
        self.round += 1;
        let now = Time::now();
        // The second case is a clock that has jumped back.
        let is_due = now >= self.renew_at || self.renew_at.since(now) > RENEW_AFTER;
        let is_damaged = self.on_disk(move |folder| Ok(folder.notice_losses(is_due))).await?;
        if is_damaged {
            self.troubles.recall(
                "publish_restored",
                format!("published files were deleted, and written again at {}", now.for_people()),
            );
        }
        let renews = is_due || is_damaged;
        let seq = self.api.seq();
        let has_news = renews || self.has_backlog || self.listing.as_ref().is_none_or(|shown| shown.seq != seq);
        let listing = match self.listing.take().filter(|_| !has_news) {
            Some(listing) => listing,
            None => self.api.list(Scope::Shared, &ListParams { all: Some(true), ..ListParams::default() }).await?,
        };
        if renews {
            self.renew_at = now.plus(RENEW_AFTER);
        }
        let validity = Validity { written: now, until: Some(now.plus(VALID_FOR)) };
        let mut pages = self.open_pages(&listing, validity, renews).await;
        let mut names = None;
        if has_news {
            let (ended, all_names) = self.ended_pages(&listing, validity).await;
            pages.extend(ended.into_iter().chain(index_pages(&listing, validity)));
            names = Some(all_names);
        }
        let actions = renews.then(|| Page {
            name: ACTIONS.to_owned(),
            content: render::project_actions(&self.top_command),
            mark: None,
        });
        self.listing = Some(listing);
        if pages.is_empty() {
            return Ok(());
        }
        self.on_disk(move |folder| {
            let written = folder.write(pages);
            // The user's own t3.json is better than ours.
            let _ = actions.map(|page| folder.write(vec![page]));
            names.map_or(Ok(()), |names| folder.retain(|name| names.contains(name))).and(written)
        })
        .await?;
        // Only a round that wrote everything shows that all is well.
        if renews {
            self.troubles.report(TROUBLE, None);
        }
        Ok(())
    }

    async fn open_pages(&mut self, listing: &Listing, validity: Validity, renews: bool) -> Vec<Page> {
        let rows: Vec<_> = rows_of(listing, false).collect();
        let mut known = std::mem::take(&mut self.open);
        let first_turn = self.round * SCREENS_PER_ROUND % rows.len().max(1);
        let (api, stop) = (&self.api, &self.stop);
        let refreshes = rows.iter().enumerate().map(|(index, (name, row, _))| {
            let mut views = known.remove(name).unwrap_or_default();
            let has_turn = (index + rows.len() - first_turn) % rows.len() < SCREENS_PER_ROUND;
            async move { (views.refresh(api, stop, row, has_turn).await, views) }
        });
        let mut pages = Vec::new();
        for ((has_changed, views), (name, row, state)) in join_all(refreshes).await.into_iter().zip(&rows) {
            if has_changed || renews {
                pages.push(Page {
                    name: name.clone(),
                    content: render::conversation(row, state, validity, &views.terminal, &views.transcript),
                    mark: None,
                });
            }
            self.open.insert(name.clone(), views);
        }
        pages
    }

    /// The ended conversations whose files are not final yet, and the name of every file that should exist.
    async fn ended_pages(&mut self, listing: &Listing, validity: Validity) -> (Vec<Page>, BTreeSet<String>) {
        let mut names: BTreeSet<String> =
            self.open.keys().cloned().chain([INDEX, INDEX_JSON, ACTIONS].map(String::from)).collect();
        let mut due = Vec::new();
        for (name, row, state) in rows_of(listing, true) {
            let is_reachable =
                state.peer.is_none() || (state.problem.is_none() && state.availability != Availability::Stale);
            let mark = fingerprint(
                json_line(&(row.id, row.status_changed_at, &row.transcript_revision, row.owner.kind)).as_bytes(),
            );
            let written = locked(&self.folder).mark_of(&name);
            if written.is_none() || (is_reachable && written != Some(mark)) {
                due.push((name.clone(), row, state, mark));
            }
            names.insert(name);
        }
        self.has_backlog = due.len() > ENDED_PER_ROUND;
        let (api, stop) = (&self.api, &self.stop);
        let pages = due.into_iter().take(ENDED_PER_ROUND).map(|(name, row, state, mark)| async move {
            let mut views = Views::default();
            views.refresh(api, stop, row, false).await;
            // One that could not be read now gets another try with the next news.
            let is_final = views.revision.is_some() || !row.views.transcript.available;
            Page {
                name,
                content: render::conversation(row, state, validity, &views.terminal, &views.transcript),
                mark: Some(if is_final { mark } else { !mark }),
            }
        });
        (join_all(pages).await, names)
    }

    async fn mark_offline(&mut self) -> Result<()> {
        let Some(mut listing) = self.listing.take() else { return Ok(()) };
        let validity = Validity { written: Time::now(), until: None };
        listing.lose_contact(Availability::Offline, validity.written);
        let terminal = render::unavailable(&Error::no_terminal(Reason::Offline));
        let page = |(name, row, state): (String, &Arc<Conversation>, _)| {
            Some(Page {
                content: render::conversation(row, state, validity, &terminal, &self.open.get(&name)?.transcript),
                name,
                mark: None,
            })
        };
        let pages: Vec<Page> =
            rows_of(&listing, false).filter_map(page).chain(index_pages(&listing, validity)).collect();
        self.on_disk(|folder| folder.write(pages)).await
    }
}

fn rows_of(listing: &Listing, ended: bool) -> impl Iterator<Item = (String, &Arc<Conversation>, &EnvironmentState)> {
    let rows = listing.conversations.iter().filter(move |row| row.is_ended() == ended);
    rows.filter_map(|row| listing.environment_of(row).map(|state| (render::file_name(row, state), row, state)))
}

fn index_pages(listing: &Listing, validity: Validity) -> [Page; 2] {
    [(INDEX_JSON, render::index_json(listing, validity)), (INDEX, render::index_markdown(listing, validity))]
        .map(|(name, content)| Page { name: name.to_owned(), content, mark: None })
}

/// A read that outlasted a stop would leave no time to mark the files offline.
async fn within<T>(limit: Duration, stop: &CancellationToken, read: impl Future<Output = T>) -> Option<T> {
    stop.run_until_cancelled(timeout(limit, read)).await?.ok()
}

impl Views {
    /// Reads what may have changed, and returns whether anything has.
    async fn refresh(&mut self, api: &Api, stop: &CancellationToken, row: &Arc<Conversation>, has_turn: bool) -> bool {
        let mut has_changed = !Arc::ptr_eq(row, &self.row) && row.differs_from(&self.row);
        let target = row.id.to_string();
        let is_behind = row.id != self.row.id
            || self.revision != row.transcript_revision
            || row.views.transcript != self.row.views.transcript;
        if is_behind && (has_changed || has_turn) {
            let read = api.transcript(
                Scope::Shared,
                TranscriptParams { target: target.clone(), limit: Some(ENTRIES), ..TranscriptParams::default() },
            );
            match within(READ_TIMEOUT * 5, stop, read)
                .await
                .unwrap_or_else(|| Err(Error::no_transcript(Reason::Offline)))
            {
                Ok(page) => {
                    (self.transcript, self.revision, has_changed) =
                        (render::transcript(&page), row.transcript_revision.clone(), true)
                }
                // What an unreachable peer last said is still worth reading, and says when it was read.
                Err(error) if error.reason() == Some("offline") && self.revision.is_some() => {}
                Err(error) => (self.transcript, self.revision) = (render::unavailable(&error), None),
            }
        }
        if has_changed || has_turn {
            let read = api.terminal(Scope::Shared, TerminalParams { target, format: None });
            let screen =
                within(READ_TIMEOUT, stop, read).await.unwrap_or_else(|| Err(Error::no_terminal(Reason::Offline)));
            let mark = fingerprint(
                screen.as_ref().map_or_else(|error| error.message.as_bytes(), |screen| screen.text.as_bytes()),
            );
            has_changed |= std::mem::replace(&mut self.screen_mark, mark) != mark;
            self.terminal = screen.map_or_else(|error| render::unavailable(&error), |screen| render::terminal(&screen));
        }
        self.row = row.clone();
        has_changed
    }
}
