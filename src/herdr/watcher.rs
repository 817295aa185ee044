//! Following one herdr session: reading when the [`ReadSchedule`] says so, and reporting each result at once.

use std::{collections::HashMap, time::Duration};

use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep_until, timeout},
};

use super::{
    agent_panes::agent_panes,
    client::HerdrClient,
    error::HerdrError,
    process_probes::ProcessProbes,
    schedule::{ReadSchedule, ScheduleInput},
    transport::HerdrConnection,
    wire::{EventLine, HerdrPane, HerdrSnapshot},
};
use crate::{
    model::{PaneId, Time},
    observation::{SessionRead, SessionReport, ViewerTracker},
};

/// The timeout of calls that we can do without. Only a failed read of the whole session marks herdr as not answering.
const OPTIONAL_CALL_TIMEOUT: Duration = Duration::from_millis(1500);

/// A reason to read now.
#[derive(Clone, Debug, PartialEq)]
pub enum ReadHint {
    /// Our plugin's hook ran, for this pane if it said which.
    Hook(Option<PaneId>),
    /// A caller is about to act on the row, so nothing may come from a cache.
    Confirm,
}

pub struct WatcherDeps {
    pub name: String,
    pub client: HerdrClient,
    pub hints: mpsc::Receiver<ReadHint>,
    pub reports: mpsc::Sender<(String, SessionReport)>,
    /// `None` while herdr cannot say.
    pub plugin_enabled: watch::Sender<Option<bool>>,
    pub audience: ViewerTracker,
}

struct Watcher {
    deps: WatcherDeps,
    schedule: ReadSchedule,
    events: Option<HerdrConnection>,
    /// The event stream has broken since the last report.
    reconnected: bool,
    /// The last successful read, and when it began.
    snapshot: HerdrSnapshot,
    read_at: Time,
    probes: ProcessProbes,
}

pub async fn run(deps: WatcherDeps) {
    let mut watcher = Watcher {
        deps,
        schedule: ReadSchedule::new(Instant::now()),
        events: None,
        reconnected: false,
        snapshot: HerdrSnapshot::default(),
        read_at: Time::default(),
        probes: ProcessProbes::default(),
    };
    watcher.report(SessionReport::Found(watcher.deps.client.socket().to_owned())).await;
    loop {
        // A due read skips the timer, which would wait for the next millisecond.
        if watcher.schedule.read_at <= Instant::now() {
            watcher.read().await;
        } else {
            watcher.wait().await;
        }
    }
}

impl Watcher {
    fn update_schedule(&mut self, input: ScheduleInput) {
        tracing::trace!(session = self.deps.name, ?input);
        self.schedule.apply(input, Instant::now());
    }

    async fn report(&mut self, report: SessionReport) {
        let _ = self.deps.reports.send((self.deps.name.clone(), report)).await;
    }

    async fn report_panes(&mut self) {
        let read = SessionRead {
            at: self.read_at,
            version: self.snapshot.version.clone(),
            reconnected: std::mem::take(&mut self.reconnected),
            terminals: self.snapshot.panes.iter().map(|pane| pane.terminal_id.clone()).collect(),
            panes: agent_panes(&self.deps.name, &self.snapshot, &self.probes),
        };
        self.report(SessionReport::Read(read)).await;
    }

    async fn read(&mut self) {
        tracing::debug!(session = self.deps.name, depth = ?self.schedule.depth, "reading");
        let began = Instant::now();
        match self.take_snapshot().await {
            Ok(found_status_change) => {
                self.report_panes().await;
                self.update_schedule(ScheduleInput::Read { took: began.elapsed(), found_status_change });
                // This comes last, or a change from before the plugin was enabled would count against its hook.
                self.check_plugin().await;
            }
            Err(error) => {
                tracing::debug!(session = self.deps.name, "{error}");
                self.events = None;
                self.deps.plugin_enabled.send_replace(None);
                self.report(SessionReport::Failed(error.availability(), error.problem())).await;
                self.update_schedule(ScheduleInput::ReadFailed);
            }
        }
    }

    /// Subscribes before reading, so that no change falls between the two. Returns whether a status has changed.
    async fn take_snapshot(&mut self) -> Result<bool, HerdrError> {
        if self.events.is_none() && Instant::now() >= self.schedule.subscribe_at {
            self.update_schedule(ScheduleInput::TriedToSubscribe);
            match self.deps.client.subscribe().await {
                Ok(events) => self.events = Some(events),
                Err(error @ (HerdrError::Refused(_) | HerdrError::BadReply(_))) => {
                    tracing::debug!(session = self.deps.name, "going on without events: {error}");
                }
                Err(error) => return Err(error),
            }
        }
        let began = Time::now();
        let snapshot = self.deps.client.snapshot().await?;
        if self.read_at == Time::default() {
            self.report(SessionReport::PartialRead(agent_panes(&self.deps.name, &snapshot, &self.probes))).await;
        }
        let panes: Vec<&HerdrPane> = snapshot.panes.iter().filter(|pane| pane.provider().is_some()).collect();
        self.probes.refresh(&self.deps.client, &panes, self.schedule.depth).await;
        let found_status_change = has_status_change(&self.snapshot, &snapshot);
        self.snapshot = snapshot;
        self.read_at = began;
        Ok(found_status_change)
    }

    async fn check_plugin(&mut self) {
        if Instant::now() < self.schedule.plugin_check_at {
            return;
        }
        let answer = timeout(OPTIONAL_CALL_TIMEOUT, self.deps.client.plugin_enabled()).await;
        let enabled = answer.ok().and_then(Result::ok).map(|enabled| enabled == Some(true));
        self.update_schedule(ScheduleInput::PluginChecked { is_enabled: enabled == Some(true) });
        self.deps.plugin_enabled.send_replace(enabled);
    }

    /// Returns when the read is due, or once something has happened that may bring it forward.
    async fn wait(&mut self) {
        tokio::select! {
            biased;
            () = sleep_until(self.schedule.read_at) => {}
            Some(hint) = self.deps.hints.recv() => self.handle_hint(hint).await,
            line = next_event(&mut self.events) => self.handle_event(line),
            () = poll_due(self.schedule.poll_at(), &self.deps.audience) => self.poll().await,
        }
    }

    async fn handle_hint(&mut self, hint: ReadHint) {
        tracing::debug!(session = self.deps.name, ?hint);
        let ReadHint::Hook(pane_id) = hint else { return self.update_schedule(ScheduleInput::Confirm) };
        self.update_schedule(ScheduleInput::HookRan);
        // With more hints waiting, one read of everything is cheaper.
        if let Some(pane_id) = pane_id
            && self.deps.hints.is_empty()
            && self.patch_status(&pane_id).await
        {
            self.report_panes().await;
        } else {
            self.update_schedule(ScheduleInput::HookNeedsRead);
        }
    }

    /// Reads only one pane, which is cheap in any session. Returns false if more than its status may have changed.
    async fn patch_status(&mut self, pane_id: &PaneId) -> bool {
        if self.reconnected || self.schedule.is_failing() {
            return false;
        }
        let Ok(Ok((pane, agent))) = timeout(OPTIONAL_CALL_TIMEOUT, self.deps.client.agent(pane_id)).await else {
            return false;
        };
        self.snapshot.patch_status(pane, agent)
    }

    async fn poll(&mut self) {
        let began = Instant::now();
        let agents = self.deps.client.agents().await;
        let found_change = !agents.is_ok_and(|agents| agents == self.snapshot.agents);
        self.update_schedule(ScheduleInput::Polled { took: began.elapsed(), found_change });
    }

    fn handle_event(&mut self, line: Option<String>) {
        let event = line.map(|line| serde_json::from_str::<EventLine>(&line).unwrap_or_default());
        if let Some(event) = event.as_ref().filter(|event| event.error.is_none()) {
            if may_be_change(event, &self.snapshot) {
                self.update_schedule(ScheduleInput::Event);
            }
            return;
        }
        tracing::debug!(session = self.deps.name, ?event, "the event stream has ended");
        self.events = None;
        // An error line is herdr 0.9 dropping a subscriber that fell behind: the server is still the same.
        self.reconnected = event.is_none();
        self.update_schedule(ScheduleInput::StreamEnded);
    }
}

/// Returns `None` at the end of the stream. An unusable line is returned as an empty one, which triggers a read.
async fn next_event(events: &mut Option<HerdrConnection>) -> Option<String> {
    match events {
        Some(events) => events.next().await.map(Result::unwrap_or_default),
        None => std::future::pending().await,
    }
}

async fn poll_due(at: Option<Instant>, audience: &ViewerTracker) {
    let Some(at) = at else { return std::future::pending().await };
    audience.wait_for_viewer().await;
    sleep_until(at).await;
}

fn may_be_change(event: &EventLine, snapshot: &HerdrSnapshot) -> bool {
    let Some(pane) = &event.data.pane else { return true };
    let Some(known) = snapshot.panes.iter().find(|known| known.terminal_id == pane.terminal_id) else { return true };
    match event.event.as_str() {
        // The pane is already known, so herdr is replaying an event from before we subscribed.
        "pane_created" => false,
        // Our own tags, and a spinner in a title, come back as updates that change nothing we use.
        "pane_updated" => {
            !known.has_same_occupant(pane) || known.pane_id != pane.pane_id || known.agent_status != pane.agent_status
        }
        _ => true,
    }
}

fn has_status_change(before: &HerdrSnapshot, after: &HerdrSnapshot) -> bool {
    let earlier: HashMap<_, _> =
        before.agents.iter().map(|agent| (&agent.terminal_id, agent.state_change_seq)).collect();
    after.agents.iter().any(|agent| earlier.get(&agent.terminal_id).is_some_and(|seq| *seq != agent.state_change_seq))
}
