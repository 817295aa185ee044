//! Keeping each session's sidebar tags in step with the rows.

use std::{collections::BTreeMap, time::Duration};

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    herdr::{
        WatcherSet,
        tags::{self, Tagger},
    },
    index::IndexReader,
    model::{Availability, Environment},
};

/// Tags are only cosmetic, so they wait until herdr has answered the reads that a status change causes.
const UPDATE_DELAY: Duration = Duration::from_millis(200);
/// A hung session must not keep the others' tags waiting. What is left over is written next time.
const UPDATE_TIMEOUT: Duration = Duration::from_secs(1);
/// While no row changes, the tags only need renewing.
const TAG_REFRESH_INTERVAL: Duration = Duration::from_secs(10);

pub async fn run(mut index: IndexReader, sessions: WatcherSet, environment: Environment, stop: CancellationToken) {
    let mut taggers: BTreeMap<String, Tagger> = BTreeMap::new();
    let follow = async {
        loop {
            sleep(UPDATE_DELAY).await;
            let listing = index.view().listing.clone();
            let states = listing.environments.first().map_or(&[][..], |own| &own.herdr_sessions);
            taggers.retain(|name, tagger| sessions.client(name).is_some_and(|client| tagger.writes_to(&client)));
            for (state, client) in states.iter().filter_map(|state| Some((state, sessions.client(&state.name)?))) {
                taggers.entry(state.name.clone()).or_insert_with(|| Tagger::new(client, &environment.origin()));
            }
            let updates = taggers.iter_mut().map(async |(name, tagger)| {
                if states.iter().any(|state| state.name == *name && state.availability == Availability::Live) {
                    let wanted = tags::wanted_tags(&listing, &environment.id, name);
                    matches!(timeout(UPDATE_TIMEOUT, tagger.update(&wanted)).await, Ok(Ok(())))
                } else {
                    tagger.invalidate();
                    true
                }
            });
            let is_done = !join_all(updates).await.contains(&false);
            let done_at = Instant::now();
            index.changed().await;
            while is_done && index.view().listing.seq == listing.seq && done_at.elapsed() < TAG_REFRESH_INTERVAL {
                index.changed().await;
            }
        }
    };
    stop.run_until_cancelled(follow).await;
    let none = BTreeMap::new();
    join_all(taggers.values_mut().map(|tagger| timeout(UPDATE_TIMEOUT, tagger.update(&none)))).await;
}
