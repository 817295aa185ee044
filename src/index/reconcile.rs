//! Turns observations into rows. Neither this nor the steps that it calls touch a clock, file or socket.

use super::{changes::RowChanges, clock::ClockReading, expiry, peer_rows, state::IndexState, update_rows};
use crate::observation::{Observation, SessionReport};

/// `observations` is empty if only time has passed.
pub fn reconcile(
    state: &mut IndexState,
    observations: impl IntoIterator<Item = Observation>,
    now: ClockReading,
) -> RowChanges {
    let mut changes = RowChanges::default();
    for observation in observations {
        apply_observation(state, observation, now, &mut changes);
    }
    for session in state.sessions.values_mut() {
        session.check_silence(now);
    }
    for peer in &mut state.peers {
        peer.drop_reset_limits(now.wall, &mut changes);
    }
    update_rows::update_rows(state, now, &mut changes);
    expiry::expire(state, now, &mut changes);
    changes
}

fn apply_observation(state: &mut IndexState, observation: Observation, now: ClockReading, changes: &mut RowChanges) {
    match observation {
        Observation::Local { reports, evidence } => {
            for (name, report) in reports {
                apply_session_report(state, name, report, now);
            }
            state.evidence = evidence;
        }
        Observation::Peer { name, report } => {
            if let Some(peer) = state.peers.iter_mut().find(|peer| peer.state.name() == name) {
                peer.apply(report, |id| state.rows.contains_key(id), now.wall, changes);
            }
        }
        Observation::ConfiguredPeers(names) => peer_rows::set_peers(&mut state.peers, names, changes),
        Observation::Bridges(key, reports) => state.bridges.record(key, reports, now),
        Observation::OwnPrompts(intents) => state.bridges.own_prompts = intents,
        Observation::Screens(screens) => state.screens = screens,
        Observation::Managed(snapshot) => {
            state.managed.apply_snapshot(snapshot, &mut state.rows, &state.environment.id, now.wall)
        }
        Observation::T3code { environment_id } => state.environment.t3code_environment_id = environment_id,
    }
}

fn apply_session_report(state: &mut IndexState, name: String, report: SessionReport, now: ClockReading) {
    match report {
        SessionReport::Found(socket) => state.sessions.entry(name).or_default().socket = socket,
        SessionReport::PartialRead(_) => {}
        SessionReport::Read(read) => state.sessions.entry(name).or_default().apply_read(read, now),
        SessionReport::Failed(availability, problem) => {
            state.sessions.entry(name).or_default().apply_failure(availability, problem);
        }
        SessionReport::Forgotten => {
            state.sessions.remove(&name);
        }
    }
}
