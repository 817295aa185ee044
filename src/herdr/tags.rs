//! The origin tags in herdr's sidebar. They are the only write to herdr that needs no `Grant`.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    time::Duration,
};

use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;

use super::{client::HerdrClient, error::HerdrError, transport};
use crate::model::{Availability, EnvironmentId, Listing, PLUGIN_ID, PaneId, TerminalId};

pub const ORIGIN_TOKEN: &str = "spyglass_origin";
pub const ID_TOKEN: &str = "spyglass_id";
/// How long the tags outlive a sidecar that dies.
const TAG_TTL: Duration = Duration::from_secs(120);
const RENEW_AFTER: Duration = Duration::from_secs(80);
/// herdr's limit for a token's value.
const MAX_VALUE_CHARS: usize = 80;

#[derive(Clone, Debug, PartialEq)]
pub struct PaneTag {
    pane_id: PaneId,
    short_id: String,
}

/// The tags that each terminal of a herdr session should have.
pub fn wanted_tags(listing: &Listing, environment_id: &EnvironmentId, session: &str) -> BTreeMap<TerminalId, PaneTag> {
    let mut tags = BTreeMap::new();
    let rows = listing.conversations.iter().filter(|row| {
        !row.locations.is_empty() && row.availability == Availability::Live && row.environment_id == *environment_id
    });
    for row in rows {
        for location in row.locations.iter().filter(|location| location.herdr_session == session) {
            let is_known = location.on_screen == Some(true) && row.native_session_id.is_some();
            let tag = PaneTag {
                pane_id: location.pane_id.clone(),
                short_id: if is_known { row.short_id() } else { "no id".to_owned() },
            };
            match tags.entry(location.terminal_id.clone()) {
                Entry::Occupied(_) if !is_known => {}
                entry => {
                    entry.insert_entry(tag);
                }
            }
        }
    }
    tags
}

/// Writes one session's tags. Unchanged tags are skipped until they need renewal, because every write causes an event.
pub struct Tagger {
    client: HerdrClient,
    origin: String,
    /// This is keyed by terminal, because a pane keeps its terminal id when it moves and loses it when herdr restarts.
    written: BTreeMap<TerminalId, (PaneTag, Instant)>,
}

impl Tagger {
    pub fn new(client: HerdrClient, origin: &str) -> Self {
        Self { client, origin: origin.chars().take(MAX_VALUE_CHARS).collect(), written: BTreeMap::new() }
    }

    pub fn writes_to(&self, client: &HerdrClient) -> bool {
        self.client.socket() == client.socket()
    }

    /// Makes the next update write everything, since herdr may have restarted.
    pub fn invalidate(&mut self) {
        for (tag, _) in self.written.values_mut() {
            tag.short_id.clear();
        }
    }

    /// Stops at the first failure; what is left is written next time.
    pub async fn update(&mut self, wanted: &BTreeMap<TerminalId, PaneTag>) -> Result<(), HerdrError> {
        // herdr keeps tokens after the agent has gone. They are cleared first, because a restart reuses pane ids.
        let gone: Vec<_> = self.written.keys().filter(|terminal| !wanted.contains_key(*terminal)).cloned().collect();
        for terminal in gone {
            let pane_id = self.written[&terminal].0.pane_id.clone();
            if !wanted.values().any(|tag| tag.pane_id == pane_id) {
                let tokens = json!({ ORIGIN_TOKEN: null, ID_TOKEN: null });
                self.write(json!({ "pane_id": pane_id, "source": PLUGIN_ID, "tokens": tokens })).await?;
            }
            self.written.remove(&terminal);
        }
        for (terminal, tag) in wanted {
            if !self.written.get(terminal).is_some_and(|(written, at)| written == tag && at.elapsed() < RENEW_AFTER) {
                tracing::debug!(pane = %tag.pane_id, id = tag.short_id, "tagging");
                let tokens = json!({ ORIGIN_TOKEN: self.origin, ID_TOKEN: tag.short_id });
                self.write(json!({ "pane_id": tag.pane_id, "source": PLUGIN_ID, "tokens": tokens, "ttl_ms": TAG_TTL.as_millis() })).await?;
                self.written.insert(terminal.clone(), (tag.clone(), Instant::now()));
            }
        }
        Ok(())
    }

    /// A refusal usually means that the pane has just closed. It is not retried, because that would only load herdr.
    async fn write(&self, params: serde_json::Value) -> Result<(), HerdrError> {
        match transport::call::<IgnoredAny>(self.client.socket(), "pane.report_metadata", params).await {
            Ok(_) | Err(HerdrError::Refused(_)) => Ok(()),
            Err(failure) => Err(failure),
        }
    }
}
