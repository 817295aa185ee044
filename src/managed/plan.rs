//! Deciding the next step of each managed agent. This is pure: it touches no clock, file or socket.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use uuid::Uuid;

use crate::{
    config::ManagedSettings,
    model::{ExitReason, Gc, Phase, TerminalId, Time},
    store::AgentRecord,
};

/// A crash gives an agent at most this much more time than its `timeout`.
const TIME_USED_SAVE_INTERVAL: Duration = Duration::from_secs(30);

pub struct PlanInput<'a> {
    pub settings: &'a ManagedSettings,
    /// The agents, keyed by order of arrival.
    pub agents: &'a BTreeMap<u64, AgentRecord>,
    /// An active agent that has no entry here gets no step in this round.
    pub observed: &'a HashMap<Uuid, ObservedState>,
}

/// What has been observed of an agent that has left the queue.
#[derive(Clone, Debug, Default)]
pub struct ObservedState {
    pub pane: PanePresence,
    /// No launcher has taken the agent's launch file yet.
    pub has_launch_file: bool,
    /// How the agent exited, if its launcher has reported that.
    pub exit: Option<ExitReason>,
    /// The agent would accept a prompt now.
    pub is_ready: bool,
    /// The agent's `run` is no longer queued: the first prompt has been sent or dropped.
    pub is_prompted: bool,
    /// How long the agent has been starting since its last dialog. A dialog waits for a person, so it has no timeout.
    pub starting_for: Duration,
    /// How long a pane that herdr has restored has been without its agent.
    pub missing_for: Duration,
    /// How much of its `timeout` the agent has used.
    pub time_used: Duration,
    /// How long the agent has been known to be idle in this phase, with nothing pending and nobody attached.
    pub idle_for: Option<Duration>,
    /// When the agent's newest turn ended, or the current time during a turn.
    pub worked_at: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum PanePresence {
    /// herdr does not answer.
    #[default]
    Unknown,
    Absent,
    Present,
    /// The pane's terminal is not on record: the sidecar crashed during the launch, or herdr restored the pane.
    Unrecorded(TerminalId),
}

#[derive(Clone, Debug, PartialEq)]
pub enum LifecycleStep {
    Admit {
        uses_parent_slot: bool,
    },
    Launch,
    AdoptTerminal(TerminalId),
    /// Sends the agent's first prompt, if it has one, and moves it to the running phase.
    FinishStart,
    SaveTimeUsed(Duration),
    Park,
    Unpark,
    /// Closes the agent's pane if a fresh check still finds the agent idle.
    CloseIfIdle(ExitReason),
    Close(ExitReason),
    /// Records the end of an agent that has no pane.
    MarkEnded(ExitReason),
}

/// Returns at most one step for each agent, paired with the agent's number.
pub fn plan(state: &PlanInput) -> Vec<(u64, LifecycleStep)> {
    let mut steps = Vec::new();
    for agent in state.agents.values().filter(|agent| agent.is_active()) {
        let step = state.observed.get(&agent.id).and_then(|observed| next_step(agent, observed, state.settings));
        steps.extend(step.map(|step| (agent.number, step)));
    }
    admit_queued(state, &mut steps);
    steps
}

fn next_step(agent: &AgentRecord, observed: &ObservedState, settings: &ManagedSettings) -> Option<LifecycleStep> {
    let is_starting = agent.phase == Phase::Starting;
    let is_stuck = is_starting && observed.starting_for > settings.start_timeout.0;
    let exit_reason = agent.exit_reason.or(observed.exit);
    let may_launch = is_starting && observed.has_launch_file;
    match &observed.pane {
        PanePresence::Unrecorded(terminal) => return Some(LifecycleStep::AdoptTerminal(terminal.clone())),
        PanePresence::Absent | PanePresence::Unknown if may_launch => {
            return Some(match exit_reason {
                Some(reason) => LifecycleStep::MarkEnded(reason),
                None if is_stuck => LifecycleStep::MarkEnded(ExitReason::Failed),
                None => LifecycleStep::Launch,
            });
        }
        PanePresence::Absent => return Some(LifecycleStep::MarkEnded(exit_reason.unwrap_or(ExitReason::Lost))),
        PanePresence::Unknown => return None,
        PanePresence::Present => {}
    }
    if let Some(reason) = exit_reason {
        let is_optional = matches!(reason, ExitReason::Completed | ExitReason::Reaped) && observed.exit.is_none();
        return Some(if is_optional { LifecycleStep::CloseIfIdle(reason) } else { LifecycleStep::Close(reason) });
    }
    // The pane is left open, because it shows why the agent is gone and someone may be using its shell.
    if observed.missing_for > settings.start_timeout.0 {
        return Some(LifecycleStep::MarkEnded(ExitReason::Lost));
    }
    if agent.request.timeout.is_some_and(|limit| observed.time_used > limit) {
        return Some(LifecycleStep::Close(ExitReason::Timeout));
    }
    if is_starting {
        if is_stuck && !observed.is_prompted {
            return Some(LifecycleStep::Close(ExitReason::Failed));
        }
        return (observed.is_ready || observed.is_prompted).then_some(LifecycleStep::FinishStart);
    }
    if agent.request.timeout.is_some() && observed.time_used.saturating_sub(agent.time_used) >= TIME_USED_SAVE_INTERVAL
    {
        return Some(LifecycleStep::SaveTimeUsed(observed.time_used));
    }
    gc_step(agent, observed, settings)
}

fn gc_step(agent: &AgentRecord, observed: &ObservedState, settings: &ManagedSettings) -> Option<LifecycleStep> {
    let has_worked_since = |time: Time| observed.worked_at.is_some_and(|at| at >= time);
    if agent.phase == Phase::Parked && has_worked_since(agent.since) {
        return Some(LifecycleStep::Unpark);
    }
    let idle_for = observed.idle_for?;
    match (agent.request.gc, agent.phase) {
        (Gc::Immediate, _) if has_worked_since(agent.prompted_at.unwrap_or(agent.since)) => {
            Some(LifecycleStep::CloseIfIdle(ExitReason::Completed))
        }
        (Gc::Never, _) => None,
        (_, Phase::Parked) => {
            (idle_for >= settings.reap_after.0).then_some(LifecycleStep::CloseIfIdle(ExitReason::Reaped))
        }
        _ => (idle_for >= settings.park_after.0).then_some(LifecycleStep::Park),
    }
}

/// How many agents there are, in all and of each provider.
#[derive(Default)]
struct SlotUsage<'a> {
    total: usize,
    by_provider: HashMap<&'a str, usize>,
}

impl<'a> SlotUsage<'a> {
    fn add(&mut self, agent: &'a AgentRecord) {
        self.total += 1;
        *self.by_provider.entry(&agent.request.provider).or_default() += 1;
    }

    fn has_room_for(&self, agent: &AgentRecord, settings: &ManagedSettings) -> bool {
        let provider = agent.request.provider.as_str();
        let of_provider = self.by_provider.get(provider).copied().unwrap_or_default();
        self.total < settings.max && settings.per_provider.get(provider).is_none_or(|cap| of_provider < *cap)
    }
}

/// A busy parent may be waiting for a child, so it lends its slot to one child until that child ends. The caps also
/// limit the loans at each depth. The deepest agents have no children to wait for, so every agent can finish.
fn admit_queued(state: &PlanInput, steps: &mut Vec<(u64, LifecycleStep)>) {
    let active: Vec<&AgentRecord> = state.agents.values().filter(|agent| agent.is_active()).collect();
    let ids: HashSet<Uuid> = active.iter().map(|agent| agent.id).collect();
    let is_idle =
        |agent: &AgentRecord| state.observed.get(&agent.id).is_some_and(|observed| observed.idle_for.is_some());
    let mut lenders: HashSet<Uuid> = active.iter().filter(|agent| !is_idle(agent)).map(|agent| agent.id).collect();
    let mut slots = SlotUsage::default();
    let mut loans_by_depth: HashMap<usize, SlotUsage> = HashMap::new();
    for agent in active {
        if agent.uses_parent_slot {
            loans_by_depth.entry(agent.request.depth).or_default().add(agent);
        }
        match agent.request.parent {
            Some(lender) if agent.uses_parent_slot && ids.contains(&lender) => drop(lenders.remove(&lender)),
            _ => slots.add(agent),
        }
    }
    for agent in state.agents.values().filter(|agent| agent.phase == Phase::Queued) {
        let loans = loans_by_depth.entry(agent.request.depth).or_default();
        let may_borrow = loans.has_room_for(agent, state.settings);
        if let Some(reason) = agent.exit_reason {
            steps.push((agent.number, LifecycleStep::MarkEnded(reason)));
        } else if slots.has_room_for(agent, state.settings) {
            slots.add(agent);
            steps.push((agent.number, LifecycleStep::Admit { uses_parent_slot: false }));
        } else if may_borrow && agent.request.parent.is_some_and(|parent| lenders.remove(&parent)) {
            loans.add(agent);
            steps.push((agent.number, LifecycleStep::Admit { uses_parent_slot: true }));
        }
    }
}
