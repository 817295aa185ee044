//! Every decision about managed agents. No clock, file or socket is touched here.

use std::collections::{BTreeMap, HashMap, HashSet};

use uuid::Uuid;

use super::agent::Agent;
use crate::{
    config::ManagedSettings,
    model::{ExitReason, Gc, Phase, TerminalId, Time},
};

pub struct State<'a> {
    pub settings: &'a ManagedSettings,
    /// By order of arrival.
    pub agents: &'a BTreeMap<u64, Agent>,
    /// An agent without one is left alone for now.
    pub sights: &'a HashMap<Uuid, Sight>,
}

/// What is seen of an agent that has left the queue.
#[derive(Clone, Debug, Default)]
pub struct Sight {
    pub pane: Pane,
    /// No launcher has taken its launch file.
    pub is_unlaunched: bool,
    /// Its launcher says that it has exited.
    pub exit: Option<ExitReason>,
    /// It would take a prompt now.
    pub is_ready: bool,
    /// The controller has its first prompt on record.
    pub is_prompted: bool,
    /// When it last showed a dialog while it was starting. That wait is a person's, and has no deadline.
    pub dialog_at: Option<Time>,
    /// Since when it has been known to be idle, with nothing pending and nobody attached.
    pub rests_since: Option<Time>,
    /// When its newest turn ended; or now, during one.
    pub worked_at: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Pane {
    /// herdr does not answer.
    #[default]
    Unknown,
    Absent,
    Present,
    /// It is in a terminal that is not on record: we crashed in its launch, or herdr has restored it.
    Found(TerminalId),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Admit {
        borrows: bool,
    },
    Launch,
    Adopt(TerminalId),
    Ready,
    Deliver,
    Park,
    Unpark,
    /// Closes its pane if one more look finds it at rest.
    Retire(ExitReason),
    Close(ExitReason),
    /// It has no pane.
    End(ExitReason),
}

/// At most one step for each agent, by its number.
pub fn plan(state: &State, now: Time) -> Vec<(u64, Step)> {
    let mut steps = Vec::new();
    for agent in state.agents.values().filter(|agent| agent.is_active()) {
        let step = state.sights.get(&agent.id).and_then(|sight| tend(agent, sight, state.settings, now));
        steps.extend(step.map(|step| (agent.number, step)));
    }
    admit(state, &mut steps);
    steps
}

fn tend(agent: &Agent, sight: &Sight, settings: &ManagedSettings, now: Time) -> Option<Step> {
    let is_starting = agent.phase == Phase::Starting;
    let is_stuck = is_starting && now.since(sight.dialog_at.unwrap_or(agent.since)) > settings.start_timeout.0;
    let ending = agent.exit_reason.or(sight.exit);
    let may_launch = is_starting && sight.is_unlaunched;
    match &sight.pane {
        Pane::Found(terminal) => return Some(Step::Adopt(terminal.clone())),
        Pane::Absent | Pane::Unknown if may_launch => {
            return Some(ending.or(is_stuck.then_some(ExitReason::Failed)).map_or(Step::Launch, Step::End));
        }
        Pane::Absent => return Some(Step::End(ending.unwrap_or(ExitReason::Lost))),
        Pane::Unknown => return None,
        Pane::Present => {}
    }
    if let Some(reason) = ending {
        let is_optional = matches!(reason, ExitReason::Completed | ExitReason::Reaped) && sight.exit.is_none();
        return Some(if is_optional { Step::Retire(reason) } else { Step::Close(reason) });
    }
    if agent.order.timeout.zip(agent.started_at).is_some_and(|(limit, start)| now.since(start) > limit) {
        return Some(Step::Close(ExitReason::Timeout));
    }
    if is_starting {
        let next = if agent.prompt.is_some() { Step::Deliver } else { Step::Ready };
        if is_stuck && !sight.is_prompted {
            return Some(Step::Close(ExitReason::Failed));
        }
        return (sight.is_ready || sight.is_prompted).then_some(next);
    }
    collect(agent, sight, settings, now)
}

fn collect(agent: &Agent, sight: &Sight, settings: &ManagedSettings, now: Time) -> Option<Step> {
    let has_worked_since = |time: Time| sight.worked_at.is_some_and(|at| at >= time);
    if agent.phase == Phase::Parked && has_worked_since(agent.since) {
        return Some(Step::Unpark);
    }
    let rest = now.since(sight.rests_since?.max(agent.since));
    match (agent.order.gc, agent.phase) {
        (Gc::Immediate, _) if has_worked_since(agent.prompted_at.unwrap_or(agent.since)) => {
            Some(Step::Retire(ExitReason::Completed))
        }
        (Gc::Never, _) => None,
        (_, Phase::Parked) => (rest >= settings.reap_after.0).then_some(Step::Retire(ExitReason::Reaped)),
        _ => (rest >= settings.park_after.0).then_some(Step::Park),
    }
}

fn admit(state: &State, steps: &mut Vec<(u64, Step)>) {
    let active: Vec<&Agent> = state.agents.values().filter(|agent| agent.is_active()).collect();
    let ids: HashSet<Uuid> = active.iter().map(|agent| agent.id).collect();
    let rests = |agent: &Agent| state.sights.get(&agent.id).is_some_and(|sight| sight.rests_since.is_some());
    // A parent that is not at rest may be waiting for a child, so it lends its slot to one at a time.
    let mut lenders: HashSet<Uuid> = active.iter().filter(|agent| !rests(agent)).map(|agent| agent.id).collect();
    let mut load: HashMap<&str, usize> = HashMap::new();
    for agent in &active {
        let Some(lender) = agent.order.parent.filter(|parent| agent.borrows && ids.contains(parent)) else {
            *load.entry(&agent.order.provider).or_default() += 1;
            continue;
        };
        if !rests(agent) {
            lenders.remove(&lender);
        }
    }
    let mut total: usize = load.values().sum();
    for agent in state.agents.values().filter(|agent| agent.phase == Phase::Queued) {
        let own_load = load.entry(&agent.order.provider).or_default();
        let cap = state.settings.per_provider.get(&agent.order.provider);
        if let Some(reason) = agent.exit_reason {
            steps.push((agent.number, Step::End(reason)));
        } else if agent.order.parent.is_some_and(|parent| lenders.remove(&parent)) {
            steps.push((agent.number, Step::Admit { borrows: true }));
        } else if total < state.settings.max && cap.is_none_or(|cap| *own_load < *cap) {
            total += 1;
            *own_load += 1;
            steps.push((agent.number, Step::Admit { borrows: false }));
        }
    }
}
