//! Observing the managed agents that have left the queue, as input for the plan.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;
use uuid::Uuid;

use super::{
    manager::Manager,
    owned_session::agent_pane,
    plan::{ObservedState, PanePresence},
};
use crate::{
    agents,
    control::shows_menu,
    herdr::{ReadHint, wire::HerdrSnapshot},
    model::{Action, Availability, Conversation, ExitReason, Listing, Phase, ScreenFormat, Status, Time},
    platform::{blocking, locked, process},
    store::AgentRecord,
};

/// The delay after a failed step before the agent's next step is tried.
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// Our plugin may not be installed to announce what a starting agent does, so its screen is read this often.
const SCREEN_POLL_INTERVAL: Duration = Duration::from_millis(150);

/// One agent's timers. They are not saved, because losing them in a restart only makes us wait longer. They add up the
/// time between rounds, so neither a change of the clock nor a suspend advances them.
#[derive(Default)]
pub struct AgentTracker {
    pub is_at_dialog: bool,
    starting_for: Duration,
    missing_for: Duration,
    time_used: Duration,
    idle_for: Duration,
    /// Identifies the idle period that `idle_for` measures, by the phase and the time of the last status change.
    idle_period: Option<(Phase, Time)>,
    failed_at: Option<Instant>,
    screen_read_at: Option<Instant>,
}

impl AgentTracker {
    /// Also restarts the idle timer, because a failed step is the only sign that someone has typed a draft.
    pub fn record_failure(&mut self) {
        self.failed_at = Some(Instant::now());
        self.idle_for = Duration::ZERO;
    }

    pub fn may_retry(&self) -> bool {
        self.failed_at.is_none_or(|at| at.elapsed() >= RETRY_DELAY)
    }

    fn advance_timers(&mut self, agent: &AgentRecord, row: &Conversation, is_resting: bool, elapsed: Duration) {
        let is_at_dialog = agent.phase == Phase::Starting && self.is_at_dialog;
        self.starting_for = if is_at_dialog { Duration::ZERO } else { self.starting_for + elapsed };
        self.time_used = self.time_used.max(agent.time_used);
        if !is_at_dialog && row.status != Status::Blocked {
            self.time_used = self.time_used.saturating_add(elapsed);
        }
        let idle_period = is_resting.then_some((agent.phase, row.status_changed_at));
        self.idle_for =
            if is_resting && idle_period == self.idle_period { self.idle_for + elapsed } else { Duration::ZERO };
        self.idle_period = idle_period;
    }
}

impl Manager {
    /// The conversation that the agent's pane shows, or else the one that the agent began with.
    pub(super) fn row_of(&self, agent: &AgentRecord, listing: &Listing) -> Option<Arc<Conversation>> {
        let is_shown = |row: &&Arc<Conversation>| {
            row.managed && row.screen_location().is_some_and(|at| Some(&at.terminal_id) == agent.terminal.as_ref())
        };
        let own_rows = listing.conversations.iter().filter(|row| row.path == agent.request.path && !row.is_ended());
        // While its agent waited, someone may have resumed the conversation by hand. It is then theirs.
        let first = || listing.get(agent.id).filter(|row| row.managed || agent.request.resumes.is_none());
        own_rows.clone().find(is_shown).or_else(first).cloned()
    }

    /// Skips the `busy` agents, whose step is still running: herdr's answer could predate the effect of that step.
    pub(super) async fn observe(
        self: &Arc<Self>,
        busy: &HashSet<u64>,
        trackers: &mut HashMap<Uuid, AgentTracker>,
        elapsed: Duration,
    ) -> HashMap<Uuid, ObservedState> {
        let active: Vec<AgentRecord> =
            locked(&self.agents).values().filter(|agent| agent.is_active()).cloned().collect();
        trackers.retain(|id, _| active.iter().any(|agent| agent.id == *id));
        let listing = self.deps.index.view().listing.clone();
        let mut snapshot: Option<Option<HerdrSnapshot>> = None;
        let mut by_agent = HashMap::new();
        for agent in active.iter().filter(|agent| !busy.contains(&agent.number)) {
            let row = self.row_of(agent, &listing).unwrap_or_default();
            let tracker = trackers.entry(agent.id).or_default();
            let is_resting = row.is_at_rest() && agent.phase != Phase::Starting && !has_viewer(agent).await;
            tracker.advance_timers(agent, &row, is_resting, elapsed);
            let mut observed = observe_row(agent, &row, tracker);
            let is_row_reliable =
                row.availability == Availability::Live && !matches!(row.status, Status::Ended | Status::Unknown);
            let mut is_missing = false;
            if !is_row_reliable || agent.phase == Phase::Starting || agent.exit_reason.is_some() {
                if snapshot.is_none() {
                    snapshot = Some(self.snapshot_or_restart(agent, tracker).await);
                }
                let snapshot = snapshot.as_ref().and_then(Option::as_ref);
                observed.pane = snapshot.map_or(PanePresence::Unknown, |snapshot| find_pane(agent, &row, snapshot));
                is_missing = snapshot.is_some_and(|snapshot| is_missing_from_restored_pane(agent, &row, snapshot));
                self.inspect_pane(agent, &row, snapshot, tracker, &mut observed).await;
            }
            tracker.missing_for = if is_missing { tracker.missing_for + elapsed } else { Duration::ZERO };
            observed.missing_for = tracker.missing_for;
            by_agent.insert(agent.id, observed);
        }
        by_agent
    }

    /// Restarts the session if it has stopped, because only a running herdr can say which panes it has restored.
    async fn snapshot_or_restart(
        self: &Arc<Self>,
        agent: &AgentRecord,
        tracker: &mut AgentTracker,
    ) -> Option<HerdrSnapshot> {
        let snapshot = self.session.client.snapshot().await.ok();
        if snapshot.is_none() && agent.terminal.is_some() && tracker.may_retry() {
            tracker.record_failure();
            let manager = self.clone();
            tokio::spawn(async move { manager.session.ensure_running().await });
        }
        snapshot
    }

    async fn inspect_pane(
        &self,
        agent: &AgentRecord,
        row: &Conversation,
        snapshot: Option<&HerdrSnapshot>,
        tracker: &mut AgentTracker,
        observed: &mut ObservedState,
    ) {
        observed.is_prompted = self.store().cache().queued(&agent.request.command_id).is_none();
        let launch_file = self.launch_files.launch_file(agent.id);
        let exit_file = self.launch_files.exit_file(agent.id);
        let Ok((is_unlaunched, exit)) = blocking(move || (launch_file.exists(), exit_file.metadata().ok())).await
        else {
            return;
        };
        observed.has_launch_file = is_unlaunched;
        observed.exit = exit.map(|file| if file.len() == 0 { ExitReason::Completed } else { ExitReason::Failed });
        let Some(pane) = snapshot.and_then(|snapshot| agent_pane(snapshot, agent)) else { return };
        if agent.phase != Phase::Starting || observed.is_prompted {
            return;
        }
        if observed.is_ready || tracker.screen_read_at.is_none_or(|at| at.elapsed() >= SCREEN_POLL_INTERVAL) {
            tracker.screen_read_at = Some(Instant::now());
            // The screen is checked too, because herdr mistakes some trust dialogs for an idle agent.
            let screen = self.session.client.screen(&pane.pane_id, ScreenFormat::Ansi).await.unwrap_or_default();
            tracker.is_at_dialog =
                shows_menu(&screen) || row.screen_dialog().is_some() || pane.agent_status.as_deref() == Some("blocked");
            let rules = agents::find(&agent.request.provider).screen.as_ref();
            observed.is_ready &= !rules.is_some_and(|rules| (rules.is_starting)(&agents::screen::lines(&screen)));
        }
        if !observed.is_ready && pane.agent.is_some() && row.locations.is_empty() {
            self.deps.sessions.hint(Some(self.session.client.socket()), ReadHint::Hook(None));
        }
        observed.is_ready &= !tracker.is_at_dialog;
    }
}

async fn has_viewer(agent: &AgentRecord) -> bool {
    let viewers = agent.viewers.clone();
    !viewers.is_empty()
        && blocking(move || viewers.iter().any(|pid| process::find(*pid).is_some())).await.unwrap_or(true)
}

fn observe_row(agent: &AgentRecord, row: &Conversation, tracker: &AgentTracker) -> ObservedState {
    let is_idle = row.status == Status::Idle && row.refusal().is_none();
    // For an agent without a reader, herdr's status change is the only sign that a turn has ended.
    let herdr_ended_at = agents::find(&row.provider).reader.is_none().then_some(row.status_changed_at);
    let ended_at = row.last_turn.as_ref().and_then(|turn| turn.ended_at).or(herdr_ended_at);
    let has_work = matches!(row.status, Status::Working | Status::Blocked) || row.background_work;
    // A resumed agent's first prompt must not go to another conversation that the agent has opened in its place.
    let is_wanted = agent.request.resumes.is_none() || agent.request.resumes == row.native_session_id;
    ObservedState {
        pane: PanePresence::Present,
        is_ready: is_idle
            && is_wanted
            && (row.control.is_bridged(Action::Prompt)
                || !agents::acting::launch_rules(&agent.request.provider).gives_bridge()),
        starting_for: tracker.starting_for,
        time_used: tracker.time_used,
        idle_for: tracker.idle_period.map(|_| tracker.idle_for),
        worked_at: if has_work { Some(Time::now()) } else { ended_at },
        ..ObservedState::default()
    }
}

/// This holds if herdr could not resume the agent, or if the resumed agent has exited.
fn is_missing_from_restored_pane(agent: &AgentRecord, row: &Conversation, snapshot: &HerdrSnapshot) -> bool {
    let has_no_process = row.is_ended() || row.owner.pid.is_none();
    agent.is_restored && has_no_process && agent_pane(snapshot, agent).is_some_and(|pane| pane.agent.is_none())
}

fn find_pane(agent: &AgentRecord, row: &Conversation, snapshot: &HerdrSnapshot) -> PanePresence {
    if agent_pane(snapshot, agent).is_some() {
        return PanePresence::Present;
    }
    let Some(pane) = snapshot.panes.iter().find(|pane| pane.label == Some(agent.pane_label())) else {
        return PanePresence::Absent;
    };
    let reported = pane.agent_session.as_ref().zip(row.native_session_id.as_ref());
    let is_same = reported.is_some_and(|(session, id)| session.value.contains(id.as_str()));
    if agent.terminal.is_none() || is_same {
        PanePresence::Unrecorded(pane.terminal_id.clone())
    } else {
        PanePresence::Absent
    }
}
