//! Following one herdr session.
//!
//! # Recovery
//! A failed read is reported at once and retried with backoff. A broken event stream is renewed with its own backoff;
//! meanwhile the backstop timer keeps the reads coming.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use super::{
    Client, Reports,
    probes::{Depth, Probes},
    transport::{Connection, Failure},
    wire::{EventLine, Pane, Snapshot},
};
use crate::model::{Location, Reported, SessionRead, SessionReport, Sighting, Time};

/// No event announces a session id, and hooks get lost.
const BACKSTOP: Duration = Duration::from_millis(1500);
/// While the hook works, a large session's backstop stretches so as to take one part in this many of herdr's time.
const BACKSTOP_DUTY: u32 = 250;
/// Only while someone is looking and no hook tells us of status changes.
const QUICK_POLL: Duration = Duration::from_millis(150);
/// With many agents a poll is slow, and gets at most one part in this many of herdr's time.
const POLL_DUTY: u32 = 25;
const PLUGIN_CHECK: Duration = Duration::from_secs(4);
/// How long after or before a status change its hook may arrive and still count.
const HOOK_WINDOW: Duration = Duration::from_secs(1);
const MIN_EVENT_SPACING: Duration = Duration::from_millis(20);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_READ_RETRY: Duration = Duration::from_secs(1);
const LONGEST_SUBSCRIBE_RETRY: Duration = Duration::from_secs(10);

/// A reason to read now.
#[derive(Clone, Debug, PartialEq)]
pub enum Hint {
    /// Our plugin's hook ran, for this pane if it said which.
    Hook(Option<String>),
    /// Someone is about to act on what we say: take nothing from memory.
    Confirm,
}

/// Whether status changes reach us without polling. Judged by results, since a hook can be registered and still not arrive.
#[derive(Default)]
struct Hook {
    registered: bool,
    heard_at: Option<Instant>,
    /// When a read found a change that no hook had announced.
    missed_at: Option<Instant>,
}

impl Hook {
    fn works(&self) -> bool {
        (self.registered || self.heard_at.is_some()) && self.missed_at.is_none_or(|at| at.elapsed() < HOOK_WINDOW)
    }
}

pub struct Watcher {
    name: String,
    client: Client,
    reports: Reports,
    hints: mpsc::Receiver<Hint>,
    plugin_enabled: Arc<std::sync::Mutex<Option<bool>>>,
    events: Option<Connection>,
    subscribe_at: Instant,
    subscribe_retry: Duration,
    plugin_check_at: Instant,
    /// The last successful read.
    snapshot: Snapshot,
    read_at: Time,
    probes: Probes,
    hook: Hook,
    reconnected: bool,
}

impl Watcher {
    pub fn new(
        name: String,
        client: Client,
        reports: Reports,
        hints: mpsc::Receiver<Hint>,
        plugin_enabled: Arc<std::sync::Mutex<Option<bool>>>,
    ) -> Self {
        Self {
            name,
            client,
            reports,
            hints,
            plugin_enabled,
            events: None,
            subscribe_at: Instant::now(),
            subscribe_retry: FIRST_RETRY,
            plugin_check_at: Instant::now(),
            snapshot: Snapshot::default(),
            read_at: Time::default(),
            probes: Probes::default(),
            hook: Hook::default(),
            reconnected: false,
        }
    }

    pub async fn run(mut self) {
        let (mut depth, mut retry) = (Depth::All, FIRST_RETRY);
        loop {
            let began = Instant::now();
            match self.read(depth).await {
                Ok(read) => {
                    self.report(SessionReport::Read(read)).await;
                    let took = began.elapsed();
                    self.check_plugin().await;
                    (depth, retry) = (self.wait_for_hint(took).await, FIRST_RETRY);
                }
                Err(failure) => {
                    (self.events, self.subscribe_at, self.subscribe_retry) = (None, Instant::now(), FIRST_RETRY);
                    *crate::platform::locked(&self.plugin_enabled) = None;
                    self.report(SessionReport::Failed(failure.availability(), failure.problem())).await;
                    let _ = tokio::time::timeout(retry, self.hints.recv()).await;
                    (depth, retry) = (Depth::All, LONGEST_READ_RETRY.min(retry * 2));
                }
            }
        }
    }

    async fn report(&mut self, report: SessionReport) {
        let _ = self.reports.sender.send((self.name.clone(), report)).await;
    }

    /// Subscribes before reading, so that no change falls between the two.
    async fn read(&mut self, depth: Depth) -> Result<SessionRead, Failure> {
        if self.events.is_none() && Instant::now() >= self.subscribe_at {
            self.subscribe_at = Instant::now() + self.subscribe_retry;
            self.subscribe_retry = LONGEST_SUBSCRIBE_RETRY.min(self.subscribe_retry * 2);
            match self.client.subscribe().await {
                Ok(events) => self.events = Some(events),
                Err(Failure::Refused(_) | Failure::BadReply(_)) => {}
                Err(failure) => return Err(failure),
            }
        }
        let at = Time::now();
        let snapshot = self.client.snapshot().await?;
        let panes: Vec<&Pane> = snapshot.panes.iter().filter(|pane| pane.provider().is_some()).collect();
        self.probes.refresh(&self.client, &panes, depth).await;

        if has_status_change(&self.snapshot, &snapshot)
            && self.hook.heard_at.is_none_or(|at| at.elapsed() > HOOK_WINDOW)
        {
            self.hook.missed_at.get_or_insert_with(Instant::now);
        }
        (self.snapshot, self.read_at) = (snapshot, at);
        Ok(self.current())
    }

    fn current(&mut self) -> SessionRead {
        SessionRead {
            at: self.read_at,
            version: self.snapshot.version.clone(),
            reconnected: std::mem::take(&mut self.reconnected),
            terminals: self.snapshot.panes.iter().map(|pane| pane.terminal_id.clone()).collect(),
            sightings: sightings(&self.name, &self.snapshot, &self.probes),
        }
    }

    /// Reads one pane, whose cost does not grow with the session. Returns false if more than its status has changed.
    async fn read_status(&mut self, pane_id: &str) -> bool {
        let answer = tokio::time::timeout(BACKSTOP, self.client.agent(pane_id)).await;
        let is_patched = !self.reconnected
            && answer.is_ok_and(|answer| answer.is_ok_and(|(pane, agent)| self.snapshot.patch(pane, agent)));
        if is_patched {
            let read = self.current();
            self.report(SessionReport::Read(read)).await;
        }
        is_patched
    }

    async fn check_plugin(&mut self) {
        if Instant::now() >= self.plugin_check_at {
            self.plugin_check_at = Instant::now() + PLUGIN_CHECK;
            let answer = tokio::time::timeout(BACKSTOP, self.client.plugin_enabled()).await;
            let enabled = answer.ok().and_then(Result::ok).map(|enabled| enabled == Some(true));
            // Changes from before it was enabled say nothing against it.
            self.hook.missed_at.take_if(|_| enabled == Some(true) && !self.hook.registered);
            self.hook.registered = enabled == Some(true);
            *crate::platform::locked(&self.plugin_enabled) = enabled;
        }
    }

    /// Returns on the first hint, but leaves herdr a rest in proportion to what the last read `took`.
    async fn wait_for_hint(&mut self, took: Duration) -> Depth {
        let rested = Instant::now();
        let backstop = if self.hook.works() { (took * BACKSTOP_DUTY).clamp(BACKSTOP, BACKSTOP * 2) } else { BACKSTOP };
        let (mut due, mut depth) = (rested + backstop, Depth::ChangedAndOldest);
        // A read that was slow because herdr slept is no reason to wait as long again.
        let took = took.min(MIN_EVENT_SPACING * 2);
        let mut poll_at = rested + QUICK_POLL;
        loop {
            let (at, wanted) = tokio::select! {
                biased;
                () = sleep_until(due) => return depth,
                Some(hint) = self.hints.recv() => match hint {
                    Hint::Hook(pane_id) => {
                        (self.hook.heard_at, self.hook.missed_at) = (Some(Instant::now()), None);
                        if let Some(pane_id) = pane_id.filter(|_| self.hints.is_empty()) && self.read_status(&pane_id).await {
                            continue;
                        }
                        (rested + took, Depth::Changed)
                    }
                    Hint::Confirm => (rested, Depth::All),
                },
                line = next_event(&mut self.events) => match self.is_news(line) {
                    true => (rested + MIN_EVENT_SPACING.max(took * 4), Depth::Changed),
                    false => continue,
                },
                () = sleep_until(poll_at), if !self.hook.works() => {
                    let began = Instant::now();
                    let has_changed = (self.reports.is_watched)() && !self.client.agents().await.is_ok_and(|agents| agents == self.snapshot.agents);
                    poll_at = began + (began.elapsed() * POLL_DUTY).clamp(QUICK_POLL, QUICK_POLL * 4);
                    match has_changed {
                        true => (rested, Depth::Changed),
                        false => continue,
                    }
                }
            };
            (due, depth) = (due.min(at), if depth == Depth::All { depth } else { wanted });
            // A timer that is already due still waits for the next millisecond.
            if due <= Instant::now() {
                return depth;
            }
        }
    }

    /// Whether a line of the event stream, or its end, could mean a change.
    fn is_news(&mut self, line: Option<String>) -> bool {
        let event = line.map(|line| serde_json::from_str::<EventLine>(&line).unwrap_or_default());
        match event {
            Some(EventLine { error: None, event, data }) => {
                let Some(pane) = data.pane else { return true };
                match (event.as_str(), self.snapshot.panes.iter().find(|known| known.terminal_id == pane.terminal_id)) {
                    // Replayed from before we subscribed.
                    ("pane_created", Some(_)) => false,
                    // Our own tags, and a spinner in a title, come back as updates that change nothing we use.
                    ("pane_updated", Some(known)) => {
                        !known.has_same_occupant(&pane)
                            || (&known.pane_id, &known.agent_status) != (&pane.pane_id, &pane.agent_status)
                    }
                    _ => true,
                }
            }
            ended => {
                // An error line is herdr 0.9 dropping a subscriber that fell behind: the server is still the same.
                (self.events, self.reconnected) = (None, ended.is_none());
                if self.subscribe_at.elapsed() > LONGEST_SUBSCRIBE_RETRY {
                    self.subscribe_retry = FIRST_RETRY;
                }
                true
            }
        }
    }
}

/// `None` at the end of the stream. An unusable line reads as an empty one, and is a hint like any other.
async fn next_event(events: &mut Option<Connection>) -> Option<String> {
    match events {
        Some(events) => events.next().await.map(Result::unwrap_or_default),
        None => std::future::pending().await,
    }
}

fn has_status_change(before: &Snapshot, after: &Snapshot) -> bool {
    let earlier: HashMap<&str, _> =
        before.agents.iter().map(|agent| (agent.terminal_id.as_str(), agent.state_change_seq)).collect();
    after
        .agents
        .iter()
        .any(|agent| earlier.get(agent.terminal_id.as_str()).is_some_and(|seq| *seq != agent.state_change_seq))
}

/// Found from the panes, since one with a session and no detected agent is missing from `agents`.
pub(super) fn sightings(session: &str, snapshot: &Snapshot, probes: &Probes) -> Vec<Sighting> {
    let agents: HashMap<&str, _> = snapshot.agents.iter().map(|agent| (agent.terminal_id.as_str(), agent)).collect();
    let labels: HashMap<&str, _> =
        snapshot.workspaces.iter().map(|workspace| (workspace.workspace_id.as_str(), &workspace.label)).collect();
    let sighting = |pane: &Pane| {
        let (provider, agent, processes) = (pane.provider()?, agents.get(pane.terminal_id.as_str()), probes.get(pane));
        let status = pane.agent_status.clone().unwrap_or_else(|| "unknown".to_owned());
        let reported = pane.agent_session.as_ref().filter(|session| !session.value.is_empty());
        Some(Sighting {
            location: Location {
                herdr_session: session.to_owned(),
                workspace_id: pane.workspace_id.clone(),
                workspace_label: labels.get(pane.workspace_id.as_str()).and_then(|label| (*label).clone()),
                tab_id: pane.tab_id.clone(),
                pane_id: pane.pane_id.clone(),
                terminal_id: pane.terminal_id.clone(),
                on_screen: Some(true),
            },
            provider: provider.to_owned(),
            has_reader: false,
            reported: reported.map(|session| Reported {
                agent: session.agent.clone(),
                value: session.value.clone(),
                is_path: session.kind == "path",
            }),
            unobserved: pane.agent.is_none()
                || (status == "idle" && agent.is_some_and(|agent| agent.state_change_seq == Some(0))),
            status,
            hook_reported: agent.is_some_and(|agent| agent.screen_detection_skipped),
            title: pane.title().map(str::to_owned),
            cwd: pane.foreground_cwd.clone().or_else(|| pane.cwd.clone()),
            foreground: processes.map(|info| info.foreground_processes.iter().map(|process| process.pid).collect()),
            shell_pid: processes.and_then(|info| info.shell_pid),
        })
    };
    snapshot.panes.iter().filter_map(sighting).collect()
}
