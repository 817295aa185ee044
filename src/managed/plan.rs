//! Deciding the next step of each managed agent. This is pure: it touches no clock, file or socket.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use uuid::Uuid;

use crate::{
    config::ManagedSettings,
    model::{ExitReason, Gc, Phase, TerminalId, Time},
    store::Agent,
};

/// A crash gives an agent at most this much more time than its `timeout`.
const SAVE_TIME_USED_AFTER: Duration = Duration::from_secs(30);

pub struct State<'a> {
    pub settings: &'a ManagedSettings,
    /// The agents, keyed by order of arrival.
    pub agents: &'a BTreeMap<u64, Agent>,
    /// An active agent that has no entry here gets no step in this round.
    pub sights: &'a HashMap<Uuid, Sight>,
}

/// What has been observed of an agent that has left the queue.
#[derive(Clone, Debug, Default)]
pub struct Sight {
    pub pane: Pane,
    /// No launcher has taken the agent's launch file yet.
    pub is_unlaunched: bool,
    /// How the agent exited, if its launcher has reported that.
    pub exit: Option<ExitReason>,
    /// The agent would accept a prompt now.
    pub is_ready: bool,
    /// The agent's `run` is no longer queued: the first prompt has been sent or dropped.
    pub is_prompted: bool,
    /// How long the agent has been starting since its last dialog. A dialog waits for a person, so it has no timeout.
    pub starting_for: Duration,
    /// How much of its `timeout` the agent has used.
    pub time_used: Duration,
    /// How long the agent has been known to be idle in this phase, with nothing pending and nobody attached.
    pub rested_for: Option<Duration>,
    /// When the agent's newest turn ended, or the current time during a turn.
    pub worked_at: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Pane {
    /// herdr does not answer.
    #[default]
    Unknown,
    Absent,
    Present,
    /// The pane's terminal is not on record: the sidecar crashed during the launch, or herdr restored the pane.
    Found(TerminalId),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Admit {
        borrows: bool,
    },
    Launch,
    Adopt(TerminalId),
    /// Sends the agent's first prompt, if it has one, and moves it to the running phase.
    Ready,
    SaveTimeUsed(Duration),
    Park,
    Unpark,
    /// Closes the agent's pane if a fresh check still finds the agent idle.
    Retire(ExitReason),
    Close(ExitReason),
    /// Records the end of an agent that has no pane.
    End(ExitReason),
}

/// Returns at most one step for each agent, paired with the agent's number.
pub fn plan(state: &State) -> Vec<(u64, Step)> {
    let mut steps = Vec::new();
    for agent in state.agents.values().filter(|agent| agent.is_active()) {
        let step = state.sights.get(&agent.id).and_then(|observed| tend(agent, observed, state.settings));
        steps.extend(step.map(|step| (agent.number, step)));
    }
    admit(state, &mut steps);
    steps
}

fn tend(agent: &Agent, observed: &Sight, settings: &ManagedSettings) -> Option<Step> {
    let is_starting = agent.phase == Phase::Starting;
    let is_stuck = is_starting && observed.starting_for > settings.start_timeout.0;
    let exit_reason = agent.exit_reason.or(observed.exit);
    let may_launch = is_starting && observed.is_unlaunched;
    match &observed.pane {
        Pane::Found(terminal) => return Some(Step::Adopt(terminal.clone())),
        Pane::Absent | Pane::Unknown if may_launch => {
            return Some(match exit_reason {
                Some(reason) => Step::End(reason),
                None if is_stuck => Step::End(ExitReason::Failed),
                None => Step::Launch,
            });
        }
        Pane::Absent => return Some(Step::End(exit_reason.unwrap_or(ExitReason::Lost))),
        Pane::Unknown => return None,
        Pane::Present => {}
    }
    if let Some(reason) = exit_reason {
        let is_optional = matches!(reason, ExitReason::Completed | ExitReason::Reaped) && observed.exit.is_none();
        return Some(if is_optional { Step::Retire(reason) } else { Step::Close(reason) });
    }
    if agent.order.timeout.is_some_and(|limit| observed.time_used > limit) {
        return Some(Step::Close(ExitReason::Timeout));
    }
    if is_starting {
        if is_stuck && !observed.is_prompted {
            return Some(Step::Close(ExitReason::Failed));
        }
        return (observed.is_ready || observed.is_prompted).then_some(Step::Ready);
    }
    if agent.order.timeout.is_some() && observed.time_used.saturating_sub(agent.time_used) >= SAVE_TIME_USED_AFTER {
        return Some(Step::SaveTimeUsed(observed.time_used));
    }
    collect(agent, observed, settings)
}

fn collect(agent: &Agent, observed: &Sight, settings: &ManagedSettings) -> Option<Step> {
    let has_worked_since = |time: Time| observed.worked_at.is_some_and(|at| at >= time);
    if agent.phase == Phase::Parked && has_worked_since(agent.since) {
        return Some(Step::Unpark);
    }
    let idle_for = observed.rested_for?;
    match (agent.order.gc, agent.phase) {
        (Gc::Immediate, _) if has_worked_since(agent.prompted_at.unwrap_or(agent.since)) => {
            Some(Step::Retire(ExitReason::Completed))
        }
        (Gc::Never, _) => None,
        (_, Phase::Parked) => (idle_for >= settings.reap_after.0).then_some(Step::Retire(ExitReason::Reaped)),
        _ => (idle_for >= settings.park_after.0).then_some(Step::Park),
    }
}

/// How many agents there are, in all and of each provider.
#[derive(Default)]
struct Load<'a> {
    total: usize,
    by_provider: HashMap<&'a str, usize>,
}

impl<'a> Load<'a> {
    fn add(&mut self, agent: &'a Agent) {
        self.total += 1;
        *self.by_provider.entry(&agent.order.provider).or_default() += 1;
    }

    fn has_room_for(&self, agent: &Agent, settings: &ManagedSettings) -> bool {
        let provider = agent.order.provider.as_str();
        let of_provider = self.by_provider.get(provider).copied().unwrap_or_default();
        self.total < settings.max && settings.per_provider.get(provider).is_none_or(|cap| of_provider < *cap)
    }
}

/// A busy parent may be waiting for a child, so it lends its slot to one child until that child ends. The caps also
/// limit the loans at each depth. The deepest agents have no children to wait for, so every agent can finish.
fn admit(state: &State, steps: &mut Vec<(u64, Step)>) {
    let active: Vec<&Agent> = state.agents.values().filter(|agent| agent.is_active()).collect();
    let ids: HashSet<Uuid> = active.iter().map(|agent| agent.id).collect();
    let is_idle = |agent: &Agent| state.sights.get(&agent.id).is_some_and(|observed| observed.rested_for.is_some());
    let mut lenders: HashSet<Uuid> = active.iter().filter(|agent| !is_idle(agent)).map(|agent| agent.id).collect();
    let mut slots = Load::default();
    let mut loans_by_depth: HashMap<usize, Load> = HashMap::new();
    for agent in active {
        if agent.borrows {
            loans_by_depth.entry(agent.order.depth).or_default().add(agent);
        }
        match agent.order.parent {
            Some(lender) if agent.borrows && ids.contains(&lender) => drop(lenders.remove(&lender)),
            _ => slots.add(agent),
        }
    }
    for agent in state.agents.values().filter(|agent| agent.phase == Phase::Queued) {
        let loans = loans_by_depth.entry(agent.order.depth).or_default();
        let may_borrow = loans.has_room_for(agent, state.settings);
        if let Some(reason) = agent.exit_reason {
            steps.push((agent.number, Step::End(reason)));
        } else if slots.has_room_for(agent, state.settings) {
            slots.add(agent);
            steps.push((agent.number, Step::Admit { borrows: false }));
        } else if may_borrow && agent.order.parent.is_some_and(|parent| lenders.remove(&parent)) {
            loans.add(agent);
            steps.push((agent.number, Step::Admit { borrows: true }));
        }
    }
}
