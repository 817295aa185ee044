//! Binds a TCP listener.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::TcpListener;

use crate::model::{Code, Result};

pub struct BoundListener {
    pub listener: TcpListener,
    pub port: u16,
    /// The URL at which a browser on this machine reaches the listener.
    pub url: String,
}

/// Binds `preferred_port` or else any free port. Without one, binds exactly `wanted`, which `[table]` configures.
pub async fn bind(wanted: SocketAddr, preferred_port: Option<u16>, table: &str) -> Result<BoundListener> {
    let listen_failed = |cause| {
        let message = format!("cannot listen on {wanted}: {cause}; change `listen` under [{table}] in config.toml");
        Code::EnvironmentError.because("listen_failed", message)
    };
    let ports = if let Some(port) = preferred_port { vec![port, 0] } else { vec![wanted.port()] };
    let choices: Vec<_> = ports.into_iter().map(|port| SocketAddr::new(wanted.ip(), port)).collect();
    let listener = TcpListener::bind(choices.as_slice()).await.map_err(listen_failed)?;
    let mut address = listener.local_addr().map_err(listen_failed)?;
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    Ok(BoundListener { listener, port: address.port(), url: format!("http://{address}") })
}
