//! The second step of a start: binding every address, so that a failure comes before any task runs.

use tokio::net::TcpListener;

use crate::{
    access::token::TokenFile,
    config::{ResolvedConfig, pin::EnvironmentPin},
    model::{Error, Result},
    platform::{
        Dirs,
        ipc::{Address, Listener},
    },
    server::{self, BoundListener},
};

pub struct Listeners {
    pub http: TcpListener,
    /// Where a browser on this machine finds `http`.
    pub url: String,
    pub token: TokenFile,
    pub api: Listener,
    pub admin: Listener,
}

/// The socket that accepts acts, and the socket to which agents' bridges connect.
pub struct ControlSockets {
    pub control: Listener,
    pub bridge: Listener,
}

pub fn bind_control_sockets(dirs: &Dirs) -> Result<ControlSockets> {
    Ok(ControlSockets { control: bind_local(&Address::control(dirs))?, bridge: bind_local(&Address::bridge(dirs))? })
}

pub async fn listen(resolved: &ResolvedConfig, pin: &EnvironmentPin) -> Result<Listeners> {
    let dirs = &resolved.dirs;
    let BoundListener { listener: http, url, .. } = bind_http(resolved, pin).await?;
    let token = TokenFile::new(&dirs.state);
    token.get_or_create()?;
    Ok(Listeners { http, url, token, api: bind_local(&Address::api(dirs))?, admin: bind_local(&Address::admin(dirs))? })
}

fn bind_local(address: &Address) -> Result<Listener> {
    address.listen().map_err(|error| Error::file("listen on", address.path(), error))
}

/// If the default port is taken, takes a free one and keeps it in the pin.
async fn bind_http(resolved: &ResolvedConfig, pin: &EnvironmentPin) -> Result<BoundListener> {
    let wanted = resolved.listen_address();
    let usual_port = (wanted == resolved.default_addresses.http).then(|| pin.port.unwrap_or(wanted.port()));
    let bound = server::bind(wanted, usual_port, "http").await?;
    if usual_port.is_some_and(|usual| usual != bound.port) {
        tracing::debug!(port = bound.port, "the usual port is taken");
        EnvironmentPin { port: Some(bound.port), ..pin.clone() }.save(&resolved.dirs)?;
    }
    Ok(bound)
}
