//! The addresses to listen on when the config names none.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DefaultAddresses {
    pub http: SocketAddr,
    pub devices: SocketAddr,
}

impl DefaultAddresses {
    pub const USUAL: Self = Self { http: loopback(4773), devices: loopback(4774) };
    /// WSL 2 can bind a port that Windows has too, and a browser on Windows then reaches the wrong sidecar.
    pub const WSL: Self = Self { http: loopback(4775), devices: loopback(4776) };
}

const fn loopback(port: u16) -> SocketAddr {
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port)
}
