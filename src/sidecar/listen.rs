//! The second step of a start: binding every address, so that a failure comes before any task runs.

use tokio::net::TcpListener;

use crate::{
    access::token::TokenFile,
    config::{DEFAULT_LISTEN, Resolved, pin::Pin},
    model::{Error, Result},
    platform::{
        Dirs,
        ipc::{Address, Listener},
    },
    server::{self, Bound},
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
pub struct Doors {
    pub control: Listener,
    pub bridge: Listener,
}

pub fn doors(dirs: &Dirs) -> Result<Doors> {
    Ok(Doors { control: local(&Address::control(dirs))?, bridge: local(&Address::bridge(dirs))? })
}

pub async fn listen(resolved: &Resolved, pin: &Pin) -> Result<Listeners> {
    let dirs = &resolved.dirs;
    let Bound { listener: http, url, .. } = bind(resolved, pin).await?;
    let token = TokenFile::new(&dirs.state);
    token.get_or_create()?;
    Ok(Listeners { http, url, token, api: local(&Address::api(dirs))?, admin: local(&Address::admin(dirs))? })
}

fn local(address: &Address) -> Result<Listener> {
    address.listen().map_err(|error| Error::file("listen on", address.path(), error))
}

/// If the default port is taken, takes a free one and keeps it in the pin.
async fn bind(resolved: &Resolved, pin: &Pin) -> Result<Bound> {
    let wanted = resolved.listen();
    let usual_port = (wanted == DEFAULT_LISTEN).then(|| pin.port.unwrap_or(wanted.port()));
    let bound = server::bind(wanted, usual_port, "http").await?;
    if usual_port.is_some_and(|usual| usual != bound.port) {
        tracing::debug!(port = bound.port, "the usual port is taken");
        Pin { port: Some(bound.port), ..pin.clone() }.save(&resolved.dirs)?;
    }
    Ok(bound)
}
