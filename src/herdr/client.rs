//! The read-only calls to one herdr session.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{
    error::HerdrError,
    transport::{self, HerdrConnection, call},
    wire::{
        AgentGetReply, AgentListReply, HerdrAgent, HerdrPane, HerdrSnapshot, PaneReadReply, PluginsReply, ProcessInfo,
        ProcessReply, SnapshotReply,
    },
};
use crate::model::{PLUGIN_ID, PaneId, ScreenFormat};

/// Status changes are left out: they need a subscription for each pane, which costs herdr 8% of a core for 20.
const LIFECYCLE_EVENTS: &[&str] = &[
    "workspace.renamed",
    "workspace.closed",
    "tab.closed",
    "tab.moved",
    "pane.created",
    "pane.closed",
    "pane.updated",
    "pane.moved",
    "pane.exited",
    "pane.agent_detected",
];

/// herdr sleeps for 100 ms if it accepts before our request has arrived, which on a busy machine is one call in ten.
const HEDGE_DELAY: Duration = Duration::from_millis(8);

/// Every method here only reads, and that must not change.
#[derive(Clone, Debug)]
pub struct HerdrClient {
    socket: PathBuf,
}

impl HerdrClient {
    pub fn new(socket: PathBuf) -> Self {
        Self { socket }
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    pub async fn snapshot(&self) -> Result<HerdrSnapshot, HerdrError> {
        Ok(call::<SnapshotReply>(&self.socket, "session.snapshot", json!({})).await?.snapshot)
    }

    /// This costs herdr half as much as a snapshot.
    pub async fn agents(&self) -> Result<Vec<HerdrAgent>, HerdrError> {
        Ok(call::<AgentListReply>(&self.socket, "agent.list", json!({})).await?.agents)
    }

    pub async fn agent(&self, pane_id: &PaneId) -> Result<(HerdrPane, HerdrAgent), HerdrError> {
        let request = || call::<AgentGetReply>(&self.socket, "agent.get", json!({ "target": pane_id }));
        let described = hedged(HEDGE_DELAY, request).await?.agent;
        let bad_reply = |error: serde_json::Error| HerdrError::BadReply(error.to_string());
        Ok((
            HerdrPane::deserialize(&described).map_err(bad_reply)?,
            HerdrAgent::deserialize(&described).map_err(bad_reply)?,
        ))
    }

    pub async fn processes(&self, pane_id: &PaneId) -> Result<ProcessInfo, HerdrError> {
        let request = || call::<ProcessReply>(&self.socket, "pane.process_info", json!({ "pane_id": pane_id }));
        // The delay is longer because several panes are probed at once, and herdr answers them in turn.
        Ok(hedged(HEDGE_DELAY * 2, request).await?.process_info)
    }

    /// Always reads the source `visible`, because for the other sources herdr scrolls the agent by sending it input.
    pub async fn screen(&self, pane_id: &str, format: ScreenFormat) -> Result<String, HerdrError> {
        let params = json!({ "pane_id": pane_id, "source": "visible", "format": format });
        Ok(call::<PaneReadReply>(&self.socket, "pane.read", params).await?.read.text)
    }

    /// `None` if our plugin is not registered, else whether it is enabled.
    pub async fn plugin_enabled(&self) -> Result<Option<bool>, HerdrError> {
        let plugins = call::<PluginsReply>(&self.socket, "plugin.list", json!({})).await?.plugins;
        Ok(plugins.iter().find(|plugin| plugin.plugin_id == PLUGIN_ID).map(|plugin| plugin.enabled))
    }

    /// The stream must not be written to again, or herdr closes it.
    pub async fn subscribe(&self) -> Result<HerdrConnection, HerdrError> {
        let subscriptions: Vec<_> = LIFECYCLE_EVENTS.iter().map(|kind| json!({ "type": kind })).collect();
        let params = json!({ "subscriptions": subscriptions });
        let (_, stream) = transport::open::<IgnoredAny>(&self.socket, "events.subscribe", params).await?;
        Ok(stream)
    }
}

/// Sends a second request if the first takes longer than `delay`. The second reply is used only if it succeeds first.
async fn hedged<T, F>(delay: Duration, request: impl Fn() -> F) -> Result<T, HerdrError>
where
    F: Future<Output = Result<T, HerdrError>>,
{
    let second_request = async {
        tokio::time::sleep(delay).await;
        request().await
    };
    tokio::select! {
        biased;
        first = request() => first,
        Ok(second) = second_request => Ok(second),
    }
}
