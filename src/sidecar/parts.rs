//! Building the environment, the providers and the peers from the config.

use crate::{
    access::Installation,
    agents,
    config::{Resolved, pin::Pin},
    model::{Environment, EnvironmentId},
    peers::{Launch, PeerSetup},
    platform,
    providers::{Places, Providers},
};

/// On the first run, chooses the id. `earlier_id` is the snapshot's, for when only the pin was lost.
pub fn complete_pin(setting: &Resolved, stored: Option<Pin>, earlier_id: Option<&EnvironmentId>) -> Pin {
    let mut pin = stored.unwrap_or_else(|| {
        let chosen =
            setting.config.environment.id.as_ref().map(|id| id.0.clone()).or(earlier_id.map(ToString::to_string));
        let id = chosen
            .or_else(|| Some(Installation::found(setting)?.environment_id))
            .unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        Pin { id, kind: setting.kind, distro: None, port: None }
    });
    pin.distro = pin.distro.or_else(|| setting.distro.clone());
    pin
}

pub fn environment(setting: &Resolved, pin: &Pin) -> Environment {
    // WSL has Windows' host name.
    let default_label = || {
        pin.distro.as_ref().map_or_else(platform::host_name, |distro| format!("{} ({distro})", platform::host_name()))
    };
    Environment {
        id: pin.id.as_str().into(),
        kind: Some(pin.kind),
        label: setting.config.environment.label.as_ref().map_or_else(default_label, |label| label.0.clone()),
        distro: pin.distro.clone(),
        t3code_environment_id: Installation::id(setting),
    }
}

pub fn providers(setting: &Resolved) -> Providers {
    let places = setting.config.providers.iter().map(|(name, given)| {
        let homes = given.homes.iter().map(|home| home.resolve(&setting.dirs.home)).collect();
        (name.get_ref().clone(), Places { home: setting.path(&given.home), homes, store: setting.path(&given.store) })
    });
    Providers::new(
        agents::readers(),
        &setting.vars,
        &setting.dirs.home,
        setting.kind,
        &places.collect(),
        &setting.dirs.state,
    )
}

pub fn peers(setting: &Resolved) -> Vec<PeerSetup> {
    let peers = setting.config.peers.iter().map(|peer| peer.get_ref().clone());
    peers
        .map(|peer| PeerSetup {
            name: peer.name.0,
            launch: Launch { command: peer.command, wsl_distro: peer.wsl.map(|distro| distro.0) },
            share: peer.share,
        })
        .collect()
}
