//! Keeping the published folder current.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    Folder,
    folder::{INDEX, Page},
    pace::{self, Pace},
    reading::Views,
    render::{self, Validity},
    views,
};
use crate::{
    access::Caller,
    api::Api,
    model::{
        Availability, Conversation, EnvironmentState, Error, ListParams, Listing, Reason, Result, Time, fingerprint,
        text::json_line,
    },
    platform::{Troubles, locked},
};

const ROUND: Duration = Duration::from_millis(500);
const RENEW_AFTER: Duration = Duration::from_secs(55);
/// One renewal may be late without the files calling themselves stale.
const VALID_FOR: Duration = Duration::from_secs(120);
const RETRY_AFTER: Duration = Duration::from_secs(2);
/// Nothing announces that a screen has changed, so screens are read in turn, at a rate that does not load herdr.
const SCREENS_PER_ROUND: usize = 2;
/// A backlog of ended conversations must not hold up the open ones.
const ENDED_PER_ROUND: usize = 25;
const TROUBLE: &str = "publish_failed";
const INDEX_JSON: &str = "index.json";
const ACTIONS: &str = "t3.json";
/// How many bytes may be written to an open conversation's file in a minute.
const PAGE_ALLOWANCE: usize = 500_000;
/// Each index's file name, its renderer, and how many bytes may be written to it in a minute.
const INDEXES: [(&str, Render, usize); 2] =
    [(INDEX_JSON, render::index_json, 1_000_000), (INDEX, render::index_markdown, 300_000)];

type Render = fn(&Listing, Validity) -> String;

pub struct Publisher {
    api: Arc<Api>,
    folder: Arc<Mutex<Folder>>,
    top_command: String,
    troubles: Troubles,
    stop: CancellationToken,
    /// The open conversations' views, by file name. They are cached so that a renewal need not read them again.
    open: BTreeMap<String, Views>,
    /// The rows as of the last round. `urgent_hash` belongs to this listing.
    listing: Option<Arc<Listing>>,
    pressing: u64,
    /// These are in the order of [`INDEXES`].
    indexes: [Index; 2],
    renew_at: Time,
    has_backlog: bool,
    /// A round has failed since the last renewal.
    has_failed: bool,
    round: usize,
}

/// What an index last showed.
#[derive(Default)]
struct Index {
    seq: u64,
    written: Option<Time>,
    pace: Pace,
}

impl Index {
    fn is_old(&self, now: Time) -> bool {
        self.written.is_none_or(|written| now < written || now.since(written) >= RENEW_AFTER)
    }
}

impl Publisher {
    pub fn new(api: Arc<Api>, folder: Folder, top_command: String, health: Troubles, stop: CancellationToken) -> Self {
        Self {
            api,
            folder: Arc::new(Mutex::new(folder)),
            top_command,
            troubles: health,
            stop,
            open: BTreeMap::new(),
            listing: None,
            pressing: 0,
            indexes: Default::default(),
            renew_at: Time::default(),
            has_backlog: false,
            has_failed: false,
            round: 0,
        }
    }

    pub async fn run(mut self) {
        let sweep = |folder: &mut Folder| {
            folder.sweep();
            Ok(())
        };
        let _ = self.on_disk(sweep).await;
        while !self.stop.is_cancelled() {
            if let Err(error) = self.publish().await {
                self.troubles.report(TROUBLE, Some(format!("{error}; retrying")));
                self.renew_at = self.renew_at.min(Time::now().plus(RETRY_AFTER));
                self.has_failed = true;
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
            let message = format!("published files were deleted, and written again at {}", now.for_people());
            self.troubles.recall("publish_restored", message);
        }
        let renews = is_due || is_damaged;
        let urgent_before = self.pressing;
        let index_is_old = self.indexes.iter().any(|index| index.is_old(now));
        let listing = self.listing(renews || index_is_old).await?;
        let is_urgent = self.pressing != urgent_before;
        let must_repair = is_damaged || (renews && std::mem::take(&mut self.has_failed));
        if renews {
            self.renew_at = now.plus(RENEW_AFTER);
        }
        let validity = Validity { written: now, until: Some(now.plus(VALID_FOR)) };
        let mut files = self.open_pages(&listing, validity, renews).await;
        let mut names = None;
        if renews || is_urgent || self.has_backlog {
            let (ended, all_names) = self.ended_pages(&listing, validity).await;
            files.extend(ended);
            names = Some(all_names);
        }
        files.extend(self.index_pages(validity, is_urgent || must_repair).await?);
        let actions = renews.then(|| Page::new(ACTIONS, render::project_actions(&self.top_command)));
        if files.is_empty() && actions.is_none() {
            return Ok(());
        }
        self.on_disk(move |folder| {
            let written = folder.write(files);
            // The error is ignored, because the user's own t3.json takes precedence over ours.
            if let Some(file) = actions {
                let _ = folder.write(vec![file]);
            }
            if let Some(names) = names {
                folder.retain(|name| names.contains(name))?;
            }
            written
        })
        .await?;
        // Only a renewal writes every file, so only a renewal shows that the failure is over.
        if renews {
            self.troubles.report(TROUBLE, None);
        }
        Ok(())
    }

    /// Returns the current rows. Without `afresh`, their observation times may be old.
    async fn listing(&mut self, afresh: bool) -> Result<Arc<Listing>> {
        if let Some(listing) = self.listing.as_ref().filter(|listing| !afresh && listing.seq == self.api.seq()) {
            return Ok(listing.clone());
        }
        let listing = self.api.list(Caller::FOLDER, &ListParams { all: Some(true), ..ListParams::default() }).await?;
        self.pressing = pace::pressing_in(&listing);
        Ok(self.listing.insert(Arc::new(listing)).clone())
    }

    /// Renders the indexes that have changed and are within their budget, or that would soon declare themselves stale.
    async fn index_pages(&mut self, validity: Validity, is_urgent: bool) -> Result<Vec<Page>> {
        let now = validity.written;
        let mut files = Vec::new();
        for (position, (name, render, bytes_per_minute)) in INDEXES.into_iter().enumerate() {
            let Some(listing) = self.listing.clone() else { break };
            let index = &self.indexes[position];
            let has_change = index.seq != listing.seq && index.pace.is_due();
            if !(is_urgent || has_change || index.is_old(now)) {
                continue;
            }
            let seq = listing.seq;
            // Rendering runs on a blocking thread, because an index can be most of a megabyte.
            let content = self.on_disk(move |_| Ok(render(&listing, validity))).await?;
            let index = &mut self.indexes[position];
            if has_change {
                index.pace.charge(content.len(), bytes_per_minute);
            }
            index.seq = seq;
            index.written = Some(now);
            files.push(Page::new(name, content));
        }
        Ok(files)
    }

    async fn open_pages(&mut self, listing: &Listing, validity: Validity, renews: bool) -> Vec<Page> {
        let rows: Vec<_> = rows_of(listing, false).collect();
        let mut known = std::mem::take(&mut self.open);
        let first_polled = self.round * SCREENS_PER_ROUND % rows.len().max(1);
        let api = &self.api;
        let stop = &self.stop;
        let refreshes = rows.iter().enumerate().map(|(index, (name, row, _))| {
            let mut views = known.remove(name).unwrap_or_default();
            let is_polled = (index + rows.len() - first_polled) % rows.len() < SCREENS_PER_ROUND;
            let may_write = renews || views.pace.is_due() || pace::pressing(row) != pace::pressing(&views.row);
            async move { (may_write && views.refresh(api, stop, row, is_polled).await, views) }
        });
        let mut files = Vec::new();
        for ((has_changed, mut views), (name, row, state)) in join_all(refreshes).await.into_iter().zip(&rows) {
            if has_changed || renews {
                let content = render::conversation(row, state, validity, &views.terminal, &views);
                if has_changed {
                    views.pace.charge(content.len(), PAGE_ALLOWANCE);
                }
                files.push(Page::new(name, content));
            }
            self.open.insert(name.clone(), views);
        }
        files
    }

    /// The ended conversations whose files are not final yet, and the name of every file that should exist.
    async fn ended_pages(&mut self, listing: &Listing, validity: Validity) -> (Vec<Page>, BTreeSet<String>) {
        let mut names: BTreeSet<String> =
            self.open.keys().cloned().chain([INDEX, INDEX_JSON, ACTIONS].map(String::from)).collect();
        let mut due = Vec::new();
        let mut retries = Vec::new();
        for (name, row, state) in rows_of(listing, true) {
            let is_reachable =
                state.peer.is_none() || (state.problem.is_none() && state.availability != Availability::Stale);
            let hash = fingerprint(
                json_line(&(row.id, row.status_changed_at, &row.transcript_revision, row.owner.kind)).as_bytes(),
            );
            let written = locked(&self.folder).mark_of(&name);
            if is_reachable && written == Some(!hash) {
                retries.push((name.clone(), row, state, hash));
            } else if written.is_none() || (is_reachable && written != Some(hash)) {
                due.push((name.clone(), row, state, hash));
            }
            names.insert(name);
        }
        self.has_backlog = due.len() > ENDED_PER_ROUND;
        // Retries come last and do not count as backlog, or missing transcripts would fill every round.
        due.extend(retries);
        let api = &self.api;
        let stop = &self.stop;
        let files = due.into_iter().take(ENDED_PER_ROUND).map(|(name, row, state, hash)| async move {
            let mut views = Views::default();
            views.refresh(api, stop, row, false).await;
            // An unread transcript is recorded under the inverted fingerprint, which makes the next renewal retry it.
            let is_final = views.revision.is_some() || !row.views.transcript.available;
            Page {
                name,
                content: render::conversation(row, state, validity, &views.terminal, &views),
                mark: Some(if is_final { hash } else { !hash }),
            }
        });
        let mut files = join_all(files).await;
        // A retry that failed again has nothing new to write.
        files.retain(|file| locked(&self.folder).mark_of(&file.name) != file.mark);
        (files, names)
    }

    async fn mark_offline(&mut self) -> Result<()> {
        let Some(mut listing) = self.listing.take().map(Arc::unwrap_or_clone) else { return Ok(()) };
        let validity = Validity { written: Time::now(), until: None };
        listing.lose_contact(Availability::Offline, validity.written);
        let terminal = views::unavailable(&Error::no_terminal(Reason::Offline));
        let file = |(name, row, state): (String, &Arc<Conversation>, _)| {
            Some(Page::new(&name, render::conversation(row, state, validity, &terminal, self.open.get(&name)?)))
        };
        let index = |(name, render, _): (&str, Render, _)| Page::new(name, render(&listing, validity));
        let files: Vec<Page> = rows_of(&listing, false).filter_map(file).chain(INDEXES.map(index)).collect();
        self.on_disk(|folder| folder.write(files)).await
    }
}

fn rows_of(listing: &Listing, ended: bool) -> impl Iterator<Item = (String, &Arc<Conversation>, &EnvironmentState)> {
    let rows = listing.conversations.iter().filter(move |row| row.is_ended() == ended);
    rows.filter_map(|row| listing.environment_of(row).map(|state| (render::file_name(row, state), row, state)))
}
