//! The local port to which the devices' tunnel must lead, and whether Tailscale leads there.

use super::tailscale::{ServeConfig, Tailnet};
use crate::{
    client::SidecarLauncher,
    config::ResolvedConfig,
    model::{DeviceList, DevicesParams, Result},
    platform::instance,
};

/// The port that a URL with no path names.
pub fn port_of(url: &str) -> Option<u16> {
    url.rsplit_once(':')?.1.parse().ok()
}

/// A dry run calls this too, so it starts no sidecar. The list is empty if none runs.
pub async fn devices(launcher: &SidecarLauncher) -> Result<DeviceList> {
    if !instance::is_locked(&launcher.dirs) {
        return Ok(DeviceList::default());
    }
    launcher.control_client(None).call(DevicesParams {}).await
}

/// The port of the devices' listener, or the configured one while that is closed.
pub async fn local_port(launcher: &SidecarLauncher) -> Result<u16> {
    match devices(launcher).await?.listen.as_deref().and_then(port_of) {
        Some(port) => Ok(port),
        None => Ok(ResolvedConfig::load_or_last_valid(launcher.vars.clone())?.devices_listen_address().port()),
    }
}

/// The address at which Tailscale serves the devices' listener, if that is open.
pub async fn served_url(launcher: &SidecarLauncher) -> Option<String> {
    let port = port_of(&devices(launcher).await.ok()?.listen?)?;
    let tailnet = Tailnet::find().await.ok()?;
    let https_port = tailnet.https_port_of(&ServeConfig::read().await.ok()?, port)?;
    Some(tailnet.url(https_port))
}
