//! Turns observations into rows. Neither this nor the steps that it calls touch a clock, file or socket.

use super::{changes::Changes, expiry, moment::Moment, state::State, update};
use crate::observation::{Observation, SessionReport};

/// `observations` is empty if only time has passed.
pub fn reconcile(state: &mut State, observations: impl IntoIterator<Item = Observation>, now: Moment) -> Changes {
    let mut changes = Changes::default();
    for observation in observations {
        take_in(state, observation, now, &mut changes);
    }
    for session in state.sessions.values_mut() {
        session.age(now);
    }
    update::update_rows(state, now, &mut changes);
    expiry::expire(state, now, &mut changes);
    changes
}

fn take_in(state: &mut State, observation: Observation, now: Moment, changes: &mut Changes) {
    match observation {
        Observation::Local { reports, evidence } => {
            for (name, report) in reports {
                take_in_session(state, name, report, now);
            }
            state.evidence = evidence;
        }
        Observation::Peer { name, report } => {
            if let Some(peer) = state.peers.iter_mut().find(|peer| peer.state.name() == name) {
                peer.apply(report, |id| state.rows.contains_key(id), now.wall, changes);
            }
        }
        Observation::Bridges(key, reports) => state.bridges.hear(key, reports, now),
        Observation::Intents(intents) => state.bridges.intents = intents,
        Observation::Managed(snapshot) => {
            state.managed.hear(snapshot, &mut state.rows, &state.environment.id, now.wall)
        }
        Observation::T3code { environment_id } => state.environment.t3code_environment_id = environment_id,
    }
}

fn take_in_session(state: &mut State, name: String, report: SessionReport, now: Moment) {
    match report {
        SessionReport::Found(socket) => state.sessions.entry(name).or_default().socket = socket,
        SessionReport::Glimpsed(_) => {}
        SessionReport::Read(read) => state.sessions.entry(name).or_default().answered(read, now),
        SessionReport::Failed(availability, problem) => {
            state.sessions.entry(name).or_default().failed(availability, problem);
        }
        SessionReport::Forgotten => {
            state.sessions.remove(&name);
        }
    }
}
