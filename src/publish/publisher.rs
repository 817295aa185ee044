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
    PublishedFolder,
    folder::{INDEX_MARKDOWN, OutputFile},
    render::{self, ValidityPeriod},
    render_transcript,
    view_cache::ViewCache,
    write_budget::{self, WriteBudget},
};
use crate::{
    access::Caller,
    api::Api,
    model::{
        Availability, Conversation, EnvironmentState, Error, ListParams, Listing, Reason, Result, Time, fingerprint,
        text::json_line,
    },
    platform::{HealthRegistry, locked},
};

const PUBLISH_INTERVAL: Duration = Duration::from_millis(500);
const RENEW_AFTER: Duration = Duration::from_secs(55);
/// One renewal may be late without the files calling themselves stale.
const VALID_FOR: Duration = Duration::from_secs(120);
const RETRY_AFTER: Duration = Duration::from_secs(2);
/// Nothing announces that a screen has changed, so screens are read in turn, at a rate that does not load herdr.
const SCREENS_PER_ROUND: usize = 2;
/// A backlog of ended conversations must not hold up the open ones.
const ENDED_PER_ROUND: usize = 25;
const HEALTH_KEY: &str = "publish_failed";
const INDEX_JSON: &str = "index.json";
const ACTIONS_FILE: &str = "t3.json";
/// t3code shows this file as the project's icon.
const ICON_FILE: &str = "favicon.svg";
const ICON: &str = include_str!("../web/icon.svg");
/// How many bytes may be written to an open conversation's file in a minute.
const FILE_BYTES_PER_MINUTE: usize = 500_000;
/// Each index's file name, its renderer, and how many bytes may be written to it in a minute.
const INDEXES: [(&str, RenderIndex, usize); 2] =
    [(INDEX_JSON, render::index_json, 1_000_000), (INDEX_MARKDOWN, render::index_markdown, 300_000)];

type RenderIndex = fn(&Listing, ValidityPeriod) -> String;

pub struct Publisher {
    api: Arc<Api>,
    folder: Arc<Mutex<PublishedFolder>>,
    top_command: String,
    health: HealthRegistry,
    stop: CancellationToken,
    /// The open conversations' views, by file name. They are cached so that a renewal need not read them again.
    open_views: BTreeMap<String, ViewCache>,
    /// The rows as of the last round. `urgent_hash` belongs to this listing.
    listing: Option<Arc<Listing>>,
    urgent_hash: u64,
    /// These are in the order of [`INDEXES`].
    indexes: [IndexFileState; 2],
    renew_at: Time,
    has_backlog: bool,
    /// A round has failed since the last renewal.
    has_failed: bool,
    round: usize,
}

/// What an index last showed.
#[derive(Default)]
struct IndexFileState {
    seq: u64,
    written: Option<Time>,
    budget: WriteBudget,
}

impl IndexFileState {
    fn needs_renewal(&self, now: Time) -> bool {
        self.written.is_none_or(|written| now < written || now.since(written) >= RENEW_AFTER)
    }
}

impl Publisher {
    pub fn new(
        api: Arc<Api>,
        folder: PublishedFolder,
        top_command: String,
        health: HealthRegistry,
        stop: CancellationToken,
    ) -> Self {
        Self {
            api,
            folder: Arc::new(Mutex::new(folder)),
            top_command,
            health,
            stop,
            open_views: BTreeMap::new(),
            listing: None,
            urgent_hash: 0,
            indexes: Default::default(),
            renew_at: Time::default(),
            has_backlog: false,
            has_failed: false,
            round: 0,
        }
    }

    pub async fn run(mut self) {
        let sweep = |folder: &mut PublishedFolder| {
            folder.remove_temporary_files();
            Ok(())
        };
        let _ = self.with_folder(sweep).await;
        while !self.stop.is_cancelled() {
            if let Err(error) = self.publish_round().await {
                self.health.report(HEALTH_KEY, Some(format!("{error}; retrying")));
                self.renew_at = self.renew_at.min(Time::now().plus(RETRY_AFTER));
                self.has_failed = true;
            }
            self.stop.run_until_cancelled(sleep(PUBLISH_INTERVAL)).await;
        }
        if let Err(error) = self.mark_offline().await {
            tracing::warn!("{error}");
        }
    }

    async fn with_folder<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut PublishedFolder) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let folder = self.folder.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&mut locked(&folder))).await;
        outcome.map_err(|error| Error::file("update", "the published folder".as_ref(), error))?
    }

    async fn publish_round(&mut self) -> Result<()> {
        self.round += 1;
        let now = Time::now();
        // The second case is a clock that has jumped back.
        let is_due = now >= self.renew_at || self.renew_at.since(now) > RENEW_AFTER;
        let is_damaged = self.with_folder(move |folder| Ok(folder.forget_deleted(is_due))).await?;
        if is_damaged {
            let message = format!("published files were deleted, and written again at {}", now.to_readable());
            self.health.report_transient("publish_restored", message);
        }
        let renews = is_due || is_damaged;
        let urgent_before = self.urgent_hash;
        let index_is_old = self.indexes.iter().any(|index| index.needs_renewal(now));
        let listing = self.listing(renews || index_is_old).await?;
        let is_urgent = self.urgent_hash != urgent_before;
        let must_repair = is_damaged || (renews && std::mem::take(&mut self.has_failed));
        if renews {
            self.renew_at = now.plus(RENEW_AFTER);
        }
        let validity = ValidityPeriod { written: now, until: Some(now.plus(VALID_FOR)) };
        let mut files = self.open_conversation_files(&listing, validity, renews).await;
        let mut names = None;
        if renews || is_urgent || self.has_backlog {
            let (ended, all_names) = self.ended_conversation_files(&listing, validity).await;
            files.extend(ended);
            names = Some(all_names);
        }
        files.extend(self.index_files(validity, is_urgent || must_repair).await?);
        let project_files = renews.then(|| {
            let actions = OutputFile::new(ACTIONS_FILE, render::project_actions(&self.top_command));
            vec![OutputFile::new(ICON_FILE, ICON.to_owned()), actions]
        });
        if files.is_empty() && project_files.is_none() {
            return Ok(());
        }
        self.with_folder(move |folder| {
            let written = folder.write(files);
            // The error is ignored, because the user's own actions and icon take precedence over ours.
            if let Some(files) = project_files {
                let _ = folder.write(files);
            }
            if let Some(names) = names {
                folder.retain(|name| names.contains(name))?;
            }
            written
        })
        .await?;
        // Only a renewal writes every file, so only a renewal shows that the failure is over.
        if renews {
            self.health.report(HEALTH_KEY, None);
        }
        Ok(())
    }

    /// Returns the current rows. Without `afresh`, their observation times may be old.
    async fn listing(&mut self, afresh: bool) -> Result<Arc<Listing>> {
        if let Some(listing) = self.listing.as_ref().filter(|listing| !afresh && listing.seq == self.api.seq()) {
            return Ok(listing.clone());
        }
        let listing = self.api.list(Caller::FOLDER, &ListParams { all: Some(true), ..ListParams::default() }).await?;
        self.urgent_hash = write_budget::listing_urgent_hash(&listing);
        Ok(self.listing.insert(Arc::new(listing)).clone())
    }

    /// Renders the indexes that have changed and are within their budget, or that would soon declare themselves stale.
    async fn index_files(&mut self, validity: ValidityPeriod, is_urgent: bool) -> Result<Vec<OutputFile>> {
        let now = validity.written;
        let mut files = Vec::new();
        for (position, (name, render, bytes_per_minute)) in INDEXES.into_iter().enumerate() {
            let Some(listing) = self.listing.clone() else { break };
            let index = &self.indexes[position];
            let has_change = index.seq != listing.seq && index.budget.allows_write();
            if !(is_urgent || has_change || index.needs_renewal(now)) {
                continue;
            }
            let seq = listing.seq;
            // Rendering runs on a blocking thread, because an index can be most of a megabyte.
            let content = self.with_folder(move |_| Ok(render(&listing, validity))).await?;
            let index = &mut self.indexes[position];
            if has_change {
                index.budget.charge(content.len(), bytes_per_minute);
            }
            index.seq = seq;
            index.written = Some(now);
            files.push(OutputFile::new(name, content));
        }
        Ok(files)
    }

    async fn open_conversation_files(
        &mut self,
        listing: &Listing,
        validity: ValidityPeriod,
        renews: bool,
    ) -> Vec<OutputFile> {
        let rows: Vec<_> = rows_with_file_names(listing, false).collect();
        let mut known = std::mem::take(&mut self.open_views);
        let first_polled = self.round * SCREENS_PER_ROUND % rows.len().max(1);
        let api = &self.api;
        let stop = &self.stop;
        let refreshes = rows.iter().enumerate().map(|(index, (name, row, _))| {
            let mut views = known.remove(name).unwrap_or_default();
            let is_polled = (index + rows.len() - first_polled) % rows.len() < SCREENS_PER_ROUND;
            let may_write = renews
                || views.budget.allows_write()
                || write_budget::urgent_hash(row) != write_budget::urgent_hash(&views.row);
            async move { (may_write && views.refresh(api, stop, row, is_polled).await, views) }
        });
        let mut files = Vec::new();
        for ((has_changed, mut views), (name, row, state)) in join_all(refreshes).await.into_iter().zip(&rows) {
            if has_changed || renews {
                let content = render::conversation_markdown(row, state, validity, &views.terminal, &views);
                if has_changed {
                    views.budget.charge(content.len(), FILE_BYTES_PER_MINUTE);
                }
                files.push(OutputFile::new(name, content));
            }
            self.open_views.insert(name.clone(), views);
        }
        files
    }

    /// The ended conversations whose files are not final yet, and the name of every file that should exist.
    async fn ended_conversation_files(
        &mut self,
        listing: &Listing,
        validity: ValidityPeriod,
    ) -> (Vec<OutputFile>, BTreeSet<String>) {
        let mut names: BTreeSet<String> = self
            .open_views
            .keys()
            .cloned()
            .chain([INDEX_MARKDOWN, INDEX_JSON, ACTIONS_FILE, ICON_FILE].map(String::from))
            .collect();
        let mut due = Vec::new();
        let mut retries = Vec::new();
        for (name, row, state) in rows_with_file_names(listing, true) {
            let is_reachable =
                state.peer.is_none() || (state.problem.is_none() && state.availability != Availability::Stale);
            let hash = fingerprint(
                json_line(&(row.id, row.status_changed_at, &row.transcript_revision, row.owner.kind)).as_bytes(),
            );
            let written = locked(&self.folder).fingerprint_of(&name);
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
            let mut views = ViewCache::default();
            views.refresh(api, stop, row, false).await;
            // An unread transcript is recorded under the inverted fingerprint, which makes the next renewal retry it.
            let is_final = views.revision.is_some() || !row.views.transcript.available;
            OutputFile {
                name,
                content: render::conversation_markdown(row, state, validity, &views.terminal, &views),
                fingerprint: Some(if is_final { hash } else { !hash }),
            }
        });
        let mut files = join_all(files).await;
        // A retry that failed again has nothing new to write.
        files.retain(|file| locked(&self.folder).fingerprint_of(&file.name) != file.fingerprint);
        (files, names)
    }

    async fn mark_offline(&mut self) -> Result<()> {
        let Some(mut listing) = self.listing.take().map(Arc::unwrap_or_clone) else { return Ok(()) };
        let validity = ValidityPeriod { written: Time::now(), until: None };
        listing.lose_contact(Availability::Offline, validity.written);
        let terminal = render_transcript::gap_line(&Error::no_terminal(Reason::Offline));
        let file = |(name, row, state): (String, &Arc<Conversation>, _)| {
            Some(OutputFile::new(
                &name,
                render::conversation_markdown(row, state, validity, &terminal, self.open_views.get(&name)?),
            ))
        };
        let index = |(name, render, _): (&str, RenderIndex, _)| OutputFile::new(name, render(&listing, validity));
        let files: Vec<OutputFile> =
            rows_with_file_names(&listing, false).filter_map(file).chain(INDEXES.map(index)).collect();
        self.with_folder(|folder| folder.write(files)).await
    }
}

fn rows_with_file_names(
    listing: &Listing,
    ended: bool,
) -> impl Iterator<Item = (String, &Arc<Conversation>, &EnvironmentState)> {
    let rows = listing.conversations.iter().filter(move |row| row.is_ended() == ended);
    rows.filter_map(|row| listing.environment_of(row).map(|state| (render::file_name(row, state), row, state)))
}
