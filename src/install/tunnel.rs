//! The local port to which the devices' tunnel must lead.

use crate::{
    client::SidecarLauncher,
    config::ResolvedConfig,
    model::{DevicesParams, Result},
};

/// The port that a URL with no path names.
pub fn port_of(url: &str) -> Option<u16> {
    url.rsplit_once(':')?.1.parse().ok()
}

/// The port of the devices' listener, or the configured one while that is closed.
pub async fn local_port(launcher: &SidecarLauncher) -> Result<u16> {
    match launcher.act(DevicesParams {}).await?.listen.as_deref().and_then(port_of) {
        Some(port) => Ok(port),
        None => configured_port(launcher),
    }
}

pub fn configured_port(launcher: &SidecarLauncher) -> Result<u16> {
    Ok(ResolvedConfig::load(launcher.vars.clone())?.config.devices.listen.0.port())
}
