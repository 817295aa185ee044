//! A cache of each agent pane's foreground processes. Asking for all of them on every read would load herdr.

use std::{collections::HashMap, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout};

use super::{
    client::HerdrClient,
    wire::{HerdrPane, ProcessInfo},
};
use crate::{model::TerminalId, platform::process};

const MAX_CONCURRENT: usize = 4;
/// The statuses that were just read are reported only after the probes, so the probes must not take long.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(2);

/// Which panes to probe. Those that have visibly changed are always probed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProbeDepth {
    Changed,
    /// This adds the pane that was probed longest ago, so that no entry stays wrong forever.
    ChangedAndOldest,
    All,
}

#[derive(Default)]
pub struct ProcessProbes(HashMap<TerminalId, ProcessProbe>);

struct ProcessProbe {
    pane: HerdrPane,
    at: Instant,
    info: Option<ProcessInfo>,
    /// The foreground pids that were running when we asked.
    running_pids: Vec<u32>,
}

impl ProcessProbes {
    pub fn get(&self, pane: &HerdrPane) -> Option<&ProcessInfo> {
        self.0.get(&pane.terminal_id)?.info.as_ref()
    }

    pub async fn refresh(&mut self, client: &HerdrClient, panes: &[&HerdrPane], depth: ProbeDepth) {
        self.0.retain(|terminal, _| panes.iter().any(|pane| pane.terminal_id == *terminal));
        let oldest = self.0.values().map(|probe| probe.at).min();
        let is_current = |pane: &HerdrPane| {
            self.0.get(&pane.terminal_id).is_some_and(|probe| {
                (depth != ProbeDepth::ChangedAndOldest || Some(probe.at) != oldest)
                    && probe.pane.has_same_occupant(pane)
                    && probe.running_pids.iter().all(|pid| process::find(*pid).is_some())
            })
        };
        let due: Vec<HerdrPane> = panes
            .iter()
            .filter(|pane| depth == ProbeDepth::All || !is_current(pane))
            .map(|pane| (*pane).clone())
            .collect();
        let mut answers = stream::iter(due)
            .map(|pane| async { (client.processes(&pane.pane_id).await, pane) })
            .buffer_unordered(MAX_CONCURRENT);
        let record_answers = async {
            while let Some((answer, pane)) = answers.next().await {
                self.record(pane, answer.ok());
            }
        };
        if timeout(REFRESH_TIMEOUT, record_answers).await.is_err() {
            tracing::debug!("herdr is slow to name processes; the other panes keep their last answers");
        }
    }

    pub fn record(&mut self, pane: HerdrPane, answer: Option<ProcessInfo>) {
        // An empty list means that herdr could not look, not that nothing runs.
        let answer = answer.filter(|info| !info.foreground_processes.is_empty());
        let info = answer.or_else(|| self.0.remove(&pane.terminal_id)?.info);
        let pids = info.iter().flat_map(|info| &info.foreground_processes).map(|process| process.pid);
        let running = pids.filter(|pid| process::find(*pid).is_some()).collect();
        self.0.insert(pane.terminal_id.clone(), ProcessProbe { pane, at: Instant::now(), info, running_pids: running });
    }
}
