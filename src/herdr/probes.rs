//! A cache of each agent pane's foreground processes. Asking for all of them on every read would load herdr.

use std::{collections::HashMap, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout};

use super::{
    client::Client,
    wire::{Pane, ProcessInfo},
};
use crate::{model::TerminalId, platform::process};

const AT_ONCE: usize = 4;
/// The statuses that were just read are reported only after the probes, so the probes must not take long.
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// Which panes to probe. Those that have visibly changed are always probed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    Changed,
    /// This adds the pane that was probed longest ago, so that no entry stays wrong forever.
    ChangedAndOldest,
    All,
}

#[derive(Default)]
pub struct Probes(HashMap<TerminalId, Probe>);

struct Probe {
    pane: Pane,
    at: Instant,
    info: Option<ProcessInfo>,
    /// The foreground pids that were running when we asked.
    running: Vec<u32>,
}

impl Probes {
    pub fn get(&self, pane: &Pane) -> Option<&ProcessInfo> {
        self.0.get(&pane.terminal_id)?.info.as_ref()
    }

    pub async fn refresh(&mut self, client: &Client, panes: &[&Pane], depth: Depth) {
        self.0.retain(|terminal, _| panes.iter().any(|pane| pane.terminal_id == *terminal));
        let oldest = self.0.values().map(|probe| probe.at).min();
        let is_current = |pane: &Pane| {
            self.0.get(&pane.terminal_id).is_some_and(|probe| {
                (depth != Depth::ChangedAndOldest || Some(probe.at) != oldest)
                    && probe.pane.has_same_occupant(pane)
                    && probe.running.iter().all(|pid| process::find(*pid).is_some())
            })
        };
        let due: Vec<Pane> =
            panes.iter().filter(|pane| depth == Depth::All || !is_current(pane)).map(|pane| (*pane).clone()).collect();
        let mut answers = stream::iter(due)
            .map(|pane| async { (client.processes(&pane.pane_id).await, pane) })
            .buffer_unordered(AT_ONCE);
        let record_answers = async {
            while let Some((answer, pane)) = answers.next().await {
                self.record(pane, answer.ok());
            }
        };
        if timeout(TIME_LIMIT, record_answers).await.is_err() {
            tracing::debug!("herdr is slow to name processes; the other panes keep their last answers");
        }
    }

    pub fn record(&mut self, pane: Pane, answer: Option<ProcessInfo>) {
        // An empty list means that herdr could not look, not that nothing runs.
        let answer = answer.filter(|info| !info.foreground_processes.is_empty());
        let info = answer.or_else(|| self.0.remove(&pane.terminal_id)?.info);
        let pids = info.iter().flat_map(|info| &info.foreground_processes).map(|process| process.pid);
        let running = pids.filter(|pid| process::find(*pid).is_some()).collect();
        self.0.insert(pane.terminal_id.clone(), Probe { pane, at: Instant::now(), info, running });
    }
}
