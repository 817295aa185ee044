//! The first step of a start: loading the state that the last run saved, and dropping what no longer applies.

use super::parts;
use crate::{
    agents,
    config::{Resolved, Tracked, pin::Pin},
    herdr::Discovery,
    index::{Snapshot, State, store::Store},
    model::{Environment, Result, Time},
    platform::{Troubles, files, instance::RUNTIME_FILE},
};

pub struct Restored {
    /// The pin has already been saved.
    pub pin: Pin,
    pub environment: Environment,
    /// Every row is stale.
    pub state: State,
    pub store: Store,
    pub discovery: Discovery,
}

pub fn restore(resolved: &Resolved, health: &Troubles) -> Result<Restored> {
    let dirs = &resolved.dirs;
    let _ = files::remove(&dirs.state.join(RUNTIME_FILE));
    files::sweep(&dirs.state);

    let stored_pin = resolved.pin()?;
    let store = Store::new(&dirs.state);
    let mut snapshot = store.load(health)?;
    let earlier_id = snapshot.as_ref().map(|snapshot| &snapshot.environment_id);
    let pin = parts::complete_pin(resolved, stored_pin.clone(), earlier_id);
    if stored_pin.as_ref() != Some(&pin) {
        pin.save(dirs)?;
    }
    let environment = parts::environment(resolved, &pin);
    if let Some(foreign) = snapshot.take_if(|snapshot| snapshot.environment_id != environment.id) {
        store.disown(&foreign.environment_id, health)?;
    }
    let mut snapshot = snapshot.unwrap_or_default();
    // Rows of agents that are no longer tracked would otherwise seem to have ended.
    if resolved.config.herdr.providers == Tracked::Supported {
        snapshot.conversations.retain(|row| agents::find(&row.provider).reader.is_some());
    }
    tracing::debug!(rows = snapshot.conversations.len(), environment = %environment.id, "restoring");

    let mut discovery = discovery(resolved, &snapshot);
    let mut state = State::new(environment.clone(), parts::peers(resolved).into_iter().map(|peer| peer.name));
    state.expect(discovery.sessions(&snapshot.needed_sessions()));
    snapshot.restore(&mut state, Time::now());
    Ok(Restored { pin, environment, state, store, discovery })
}

fn discovery(resolved: &Resolved, snapshot: &Snapshot) -> Discovery {
    let config = &resolved.dirs.herdr_config;
    let mut discovery = Discovery::new(config, resolved.kind, resolved.session_names(), snapshot.needed_sockets());
    if let Some(socket) = resolved.extra_socket() {
        discovery.add(&socket);
    }
    discovery
}
