//! Looking at the managed agents that have left the queue, for the plan.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use uuid::Uuid;

use super::{
    agent::Agent,
    manager::Manager,
    plan::{Pane, Sight},
    recipe::is_bridged,
};
use crate::{
    control::shows_menu,
    herdr::{Hint, wire::Snapshot},
    model::{
        Action, Availability, Conversation, ExitReason, Listing, Phase, READERS, ScreenFormat, Status, TerminalId, Time,
    },
    platform::{locked, process},
};

/// How long after a failed step the next is tried.
const PAUSE: Duration = Duration::from_secs(1);
/// Our plugin may not be there to announce what a starting agent does, so herdr is asked this often.
const ASK_HERDR: Duration = Duration::from_millis(150);

/// What need not survive a restart: without it we only wait longer.
pub struct Memory {
    pub is_at_dialog: bool,
    dialog_at: Option<Time>,
    /// When it was last not known to be at rest.
    busy_at: Time,
    failed_at: Option<Time>,
    asked_at: Time,
}

impl Default for Memory {
    fn default() -> Self {
        Self { is_at_dialog: false, dialog_at: None, busy_at: Time::now(), failed_at: None, asked_at: Time::default() }
    }
}

impl Memory {
    /// A draft is found only by a step that fails, and it restarts the idle clock too.
    pub fn failed(&mut self) {
        self.failed_at = Some(Time::now());
        self.busy_at = Time::now();
    }

    pub fn may_try(&self) -> bool {
        self.failed_at.is_none_or(|at| Time::now().since(at) >= PAUSE)
    }
}

impl Manager {
    /// The conversation that its pane shows, or else the one that it began with.
    pub(super) fn row_of(&self, agent: &Agent, listing: &Listing) -> Option<Arc<Conversation>> {
        let is_shown = |row: &&Arc<Conversation>| {
            row.managed && row.screen_location().is_some_and(|at| Some(&at.terminal_id) == agent.terminal.as_ref())
        };
        let own_rows = listing.conversations.iter().filter(|row| row.path == agent.order.path && !row.is_ended());
        own_rows.clone().find(is_shown).or_else(|| listing.get(agent.id)).cloned()
    }

    /// Those that are `busy` are left out: herdr's answer could be older than what their step has done.
    pub(super) async fn look(
        self: &Arc<Self>,
        busy: &HashSet<u64>,
        memories: &mut HashMap<Uuid, Memory>,
    ) -> HashMap<Uuid, Sight> {
        let active: Vec<Agent> = locked(&self.agents).values().filter(|agent| agent.is_active()).cloned().collect();
        memories.retain(|id, _| active.iter().any(|agent| agent.id == *id));
        let listing = self.parts.index.view().listing.clone();
        let mut snapshot: Option<Option<Snapshot>> = None;
        let mut sights = HashMap::new();
        for agent in active.iter().filter(|agent| !busy.contains(&agent.number)) {
            let row = self.row_of(agent, &listing).unwrap_or_default();
            let memory = memories.entry(agent.id).or_default();
            let mut sight = sight_in_row(agent, &row, memory);
            let is_seen =
                row.availability == Availability::Live && !matches!(row.status, Status::Ended | Status::Unknown);
            if !is_seen || agent.phase == Phase::Starting || agent.exit_reason.is_some() {
                if snapshot.is_none() {
                    snapshot = Some(self.snapshot(agent, memory).await);
                }
                let snapshot = snapshot.as_ref().and_then(Option::as_ref);
                sight.pane = snapshot.map_or(Pane::Unknown, |snapshot| find_pane(agent, &row, snapshot));
                self.look_closer(agent, &row, snapshot, memory, &mut sight).await;
            }
            sights.insert(agent.id, sight);
        }
        sights
    }

    /// A session that has stopped is started again, since only then does herdr say which panes it has restored.
    async fn snapshot(self: &Arc<Self>, agent: &Agent, memory: &mut Memory) -> Option<Snapshot> {
        let snapshot = self.herd.client.snapshot().await.ok();
        if snapshot.is_none() && agent.terminal.is_some() && memory.may_try() {
            memory.failed();
            let manager = self.clone();
            tokio::spawn(async move { manager.herd.revive().await });
        }
        snapshot
    }

    async fn look_closer(
        &self,
        agent: &Agent,
        row: &Conversation,
        snapshot: Option<&Snapshot>,
        memory: &mut Memory,
        sight: &mut Sight,
    ) {
        sight.is_prompted = self.parts.controller.receipt(&agent.order.command_id).is_ok();
        sight.is_unlaunched = self.journal.launch_file(agent.id).exists();
        let exit = std::fs::metadata(self.journal.exit_file(agent.id)).ok();
        sight.exit = exit.map(|file| if file.len() == 0 { ExitReason::Completed } else { ExitReason::Failed });
        let is_own = |terminal: &TerminalId| Some(terminal) == agent.terminal.as_ref();
        let pane = snapshot.and_then(|snapshot| snapshot.panes.iter().find(|pane| is_own(&pane.terminal_id)));
        let Some(pane) = pane.filter(|_| agent.phase == Phase::Starting && !sight.is_prompted) else { return };
        if sight.is_ready || Time::now().since(memory.asked_at) >= ASK_HERDR {
            memory.asked_at = Time::now();
            // herdr takes some trust dialogs for an idle agent.
            let screen = self.herd.client.screen(&pane.pane_id, ScreenFormat::Ansi).await.unwrap_or_default();
            memory.is_at_dialog = shows_menu(&screen) || pane.agent_status.as_deref() == Some("blocked");
        }
        if !sight.is_ready && pane.agent.is_some() && row.locations.is_empty() {
            self.parts.sessions.hint(Some(self.herd.client.socket()), Hint::Hook(None));
        }
        if memory.is_at_dialog {
            memory.dialog_at = Some(Time::now());
            sight.is_ready = false;
        }
        sight.dialog_at = memory.dialog_at;
    }
}

fn sight_in_row(agent: &Agent, row: &Conversation, memory: &mut Memory) -> Sight {
    let is_idle = row.status == Status::Idle && row.obstacle().is_none();
    let is_attached = agent.viewers.iter().any(|pid| process::find(*pid).is_some());
    let rests = row.is_at_rest() && !is_attached && agent.phase != Phase::Starting;
    if !rests {
        memory.busy_at = Time::now();
    }
    // Without a reader there is only herdr's word that the agent has come to rest again.
    let unverified = (!READERS.contains(&row.provider.as_str())).then_some(row.status_changed_at);
    let ended_at = row.last_turn.as_ref().and_then(|turn| turn.ended_at).or(unverified);
    let is_in_turn = matches!(row.status, Status::Working | Status::Blocked);
    Sight {
        pane: Pane::Present,
        is_ready: is_idle && (row.control.bridges(Action::Prompt) || !is_bridged(&agent.order.provider)),
        rests_since: rests.then(|| memory.busy_at.max(row.status_changed_at)),
        worked_at: if is_in_turn { Some(Time::now()) } else { ended_at },
        ..Sight::default()
    }
}

fn find_pane(agent: &Agent, row: &Conversation, snapshot: &Snapshot) -> Pane {
    if snapshot.panes.iter().any(|pane| Some(&pane.terminal_id) == agent.terminal.as_ref()) {
        return Pane::Present;
    }
    let Some(pane) = snapshot.panes.iter().find(|pane| pane.label == Some(agent.label())) else { return Pane::Absent };
    let reported = pane.agent_session.as_ref().zip(row.native_session_id.as_ref());
    let is_same = reported.is_some_and(|(session, id)| session.value.contains(id.as_str()));
    if agent.terminal.is_none() || is_same { Pane::Found(pane.terminal_id.clone()) } else { Pane::Absent }
}
