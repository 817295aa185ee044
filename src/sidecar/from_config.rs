//! Building the environment, the providers and the peers from the config.

use crate::{
    access::T3codeInstallation,
    agents,
    config::{ResolvedConfig, pin::EnvironmentPin},
    model::{Environment, EnvironmentId, EnvironmentKind, SECRETS_WITHHELD_VARIABLE},
    peers::{PeerCommand, PeerSetup},
    platform,
    providers::{ProviderPaths, Providers},
};

/// On the first run, chooses the id. `earlier_id` is the snapshot's, for when only the pin was lost.
pub fn resolve_pin(
    resolved: &ResolvedConfig,
    stored: Option<EnvironmentPin>,
    earlier_id: Option<&EnvironmentId>,
) -> EnvironmentPin {
    let mut pin = stored.unwrap_or_else(|| {
        let id = match (&resolved.config.environment.id, earlier_id) {
            (Some(configured), _) => configured.0.clone(),
            (None, Some(earlier)) => earlier.to_string(),
            (None, None) => match T3codeInstallation::discover(resolved) {
                Some(t3code) => t3code.environment_id,
                None => uuid::Uuid::new_v4().to_string(),
            },
        };
        let has_wsl_ports = resolved.kind == EnvironmentKind::Wsl;
        EnvironmentPin { id, kind: resolved.kind, distro: None, port: None, has_wsl_ports }
    });
    pin.distro = pin.distro.or_else(|| resolved.distro.clone());
    pin
}

pub fn environment(resolved: &ResolvedConfig, pin: &EnvironmentPin) -> Environment {
    let label = match (&resolved.config.environment.label, &pin.distro) {
        (Some(label), _) => label.0.clone(),
        // WSL has Windows' host name, so the distro tells them apart.
        (None, Some(distro)) => format!("{} ({distro})", platform::host_name()),
        (None, None) => platform::host_name(),
    };
    Environment {
        id: pin.id.as_str().into(),
        kind: Some(pin.kind),
        label,
        distro: pin.distro.clone(),
        t3code_environment_id: T3codeInstallation::find_environment_id(resolved),
    }
}

pub fn providers(resolved: &ResolvedConfig) -> Providers {
    let places = resolved.config.providers.iter().map(|(name, given)| {
        let homes = given.homes.iter().map(|home| home.resolve(&resolved.dirs.home)).collect();
        (
            name.get_ref().clone(),
            ProviderPaths {
                home: resolved.resolve_path(&given.home),
                homes,
                store: resolved.resolve_path(&given.store),
            },
        )
    });
    Providers::new(
        agents::readers(),
        &resolved.vars,
        &resolved.dirs.home,
        resolved.kind,
        &places.collect(),
        &resolved.dirs.state,
    )
}

pub fn peers(resolved: &ResolvedConfig) -> Vec<PeerSetup> {
    let lacks_secrets = resolved.vars.text(SECRETS_WITHHELD_VARIABLE).is_some();
    let peers = resolved.config.peers.iter().map(|peer| peer.get_ref().clone());
    peers
        .map(|peer| PeerSetup {
            name: peer.name.0,
            launch: PeerCommand { command: peer.command, wsl_distro: peer.wsl.map(|distro| distro.0), lacks_secrets },
            share: peer.share,
        })
        .collect()
}
