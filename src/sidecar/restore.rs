//! The first step of a start: loading the state that the last run saved, and dropping what no longer applies.

use super::from_config;
use crate::{
    agents,
    config::{ResolvedConfig, TrackedProviders, pin::EnvironmentPin},
    herdr::SessionDiscovery,
    index::{IndexSnapshot, IndexState, snapshot_files::SnapshotFiles},
    model::{Environment, Result, Time},
    platform::{HealthRegistry, files, instance::RUNTIME_FILE},
};

pub struct RestoredState {
    /// The pin has already been saved.
    pub pin: EnvironmentPin,
    pub environment: Environment,
    /// Every row is stale.
    pub state: IndexState,
    pub store: SnapshotFiles,
    pub discovery: SessionDiscovery,
}

pub fn restore(resolved: &ResolvedConfig, health: &HealthRegistry) -> Result<RestoredState> {
    let dirs = &resolved.dirs;
    let _ = files::remove(&dirs.state.join(RUNTIME_FILE));
    files::remove_stale_temp_files(&dirs.state);

    let stored_pin = resolved.load_pin()?;
    let store = SnapshotFiles::new(&dirs.state);
    let mut snapshot = store.load(health)?;
    let earlier_id = snapshot.as_ref().map(|snapshot| &snapshot.environment_id);
    let pin = from_config::resolve_pin(resolved, stored_pin.clone(), earlier_id);
    if stored_pin.as_ref() != Some(&pin) {
        pin.save(dirs)?;
    }
    let environment = from_config::environment(resolved, &pin);
    if let Some(foreign) = snapshot.take_if(|snapshot| snapshot.environment_id != environment.id) {
        store.set_aside_foreign(&foreign.environment_id, health)?;
    }
    let mut snapshot = snapshot.unwrap_or_default();
    // Rows of agents that are no longer tracked would otherwise seem to have ended.
    if resolved.config.herdr.providers == TrackedProviders::Supported {
        snapshot.conversations.retain(|row| agents::find(&row.provider).reader.is_some());
    }
    tracing::debug!(rows = snapshot.conversations.len(), environment = %environment.id, "restoring");

    let mut discovery = discovery(resolved, &snapshot);
    let mut state =
        IndexState::new(environment.clone(), from_config::peers(resolved).into_iter().map(|peer| peer.name));
    state.expect_sessions(discovery.refresh(&snapshot.needed_sessions()));
    snapshot.restore(&mut state, Time::now());
    Ok(RestoredState { pin, environment, state, store, discovery })
}

fn discovery(resolved: &ResolvedConfig, snapshot: &IndexSnapshot) -> SessionDiscovery {
    let config = &resolved.dirs.herdr_config;
    let mut discovery =
        SessionDiscovery::new(config, resolved.kind, resolved.session_names(), snapshot.needed_sockets());
    if let Some(socket) = resolved.extra_socket() {
        discovery.add(&socket);
    }
    discovery
}
