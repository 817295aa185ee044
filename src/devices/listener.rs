//! The devices' listener. It is closed until `pair` or `setup` opens it, and then keeps the same port and host names.

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tokio::{
    net::TcpListener,
    sync::{Mutex, mpsc},
};

use crate::{
    config::ResolvedConfig,
    model::{Code, Result, SidecarStatus, Time},
    platform::{
        Dirs, HealthRegistry, blocking, instance,
        state_file::{self, StateFile},
    },
    server::{self, AllowedHosts},
};

const FILE: &str = "devices.json";
/// A revoked device erases what it shows only when it is refused, and it may be offline for a long time.
const OPEN_AFTER_REVOCATION: Duration = Duration::from_secs(30 * 86_400);
const ALLOW_HOST_HINT: &str = "run `herdr-spyglass pair --url` with the address at which this page is served";

/// An address at which a tunnel serves a listener.
pub struct TunnelUrl {
    /// The URL, with no trailing slash.
    pub base: String,
    /// The host name, in lower case.
    pub host: String,
}

impl TunnelUrl {
    pub fn parse(url: &str) -> Result<Self> {
        let is_plain =
            |uri: &hyper::Uri| matches!(uri.scheme_str(), Some("http" | "https")) && !url.contains(['?', '#', '@']);
        let host = url.parse().ok().filter(is_plain).and_then(|uri| uri.host().map(str::to_lowercase));
        let message = "--url needs an address such as https://box.example.ts.net";
        let host = host.filter(|host| !host.is_empty());
        let host = host.ok_or_else(|| Code::InvalidRequest.because("wrong_arguments", message))?;
        Ok(Self { base: url.trim_end_matches('/').to_owned(), host })
    }

    pub fn is_loopback(&self) -> bool {
        matches!(self.host.as_str(), "localhost" | "127.0.0.1" | "[::1]")
    }
}

/// The port and host names are saved across restarts, because tunnels and installed apps rely on them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct SavedAddress {
    port: Option<u16>,
    hosts: Vec<String>,
    /// Until this time the listener opens even if no device is paired.
    #[serde(skip_serializing_if = "Option::is_none")]
    open_until: Option<Time>,
}

pub struct DeviceListener {
    pub hosts: Arc<AllowedHosts>,
    wanted: SocketAddr,
    /// The user did not choose the port, so another may be taken.
    may_move: bool,
    dirs: Dirs,
    health: HealthRegistry,
    /// The lock is held while the listener is being opened.
    saved: Mutex<SavedAddress>,
    address: OnceLock<String>,
    listener_sender: mpsc::Sender<TcpListener>,
}

impl DeviceListener {
    /// Blocks. The TCP listener is sent on `listener_sender` once it has been bound.
    pub fn new(
        resolved: &ResolvedConfig,
        health: HealthRegistry,
        listener_sender: mpsc::Sender<TcpListener>,
    ) -> Result<Self> {
        let saved = match state_file::load(&resolved.dirs.state.join(FILE))? {
            StateFile::Found(saved) => saved,
            StateFile::Absent => SavedAddress::default(),
            StateFile::Damaged(cause) => {
                health.report_transient("damaged_file", format!("{FILE} is damaged ({cause}); run `pair --url` again"));
                SavedAddress::default()
            }
        };
        let wanted = resolved.devices_listen_address();
        let may_move = wanted == resolved.default_addresses.devices || wanted.port() == 0;
        let hosts = AllowedHosts::new([resolved.allowed_hosts(wanted), saved.hosts.clone()].concat(), ALLOW_HOST_HINT);
        let dirs = resolved.dirs.clone();
        Ok(Self {
            hosts,
            wanted,
            may_move,
            dirs,
            health,
            saved: Mutex::new(saved),
            address: OnceLock::new(),
            listener_sender,
        })
    }

    /// `None` while the listener is closed.
    pub fn address(&self) -> Option<String> {
        self.address.get().cloned()
    }

    /// Opens the listener for devices that are already paired. A failure is reported, and the sidecar runs on.
    pub async fn reopen(&self) {
        let problem = self.open(None).await.err();
        self.health.report("devices_shut", problem.map(|error| format!("paired devices cannot connect: {error}")));
    }

    /// Opens the listener, although no device is paired, if one was revoked lately and may not know it yet.
    pub async fn reopen_for_revoked(&self) {
        let is_due = self.saved.lock().await.open_until.is_some_and(|until| Time::now() < until);
        if is_due && let Err(error) = self.open(None).await {
            tracing::warn!("{error}");
        }
    }

    /// A failure is only logged, since a revocation must work on a full disk.
    pub async fn record_revocation(&self) {
        let mut saved = self.saved.lock().await;
        saved.open_until = Some(Time::now().plus(OPEN_AFTER_REVOCATION));
        let path = self.dirs.state.join(FILE);
        let next = saved.clone();
        if let Err(error) = blocking(move || state_file::save(&path, &next)).await.and_then(|saving| saving) {
            tracing::warn!("{error}");
        }
    }

    /// Opens the listener while the sidecar is running, and writes its address to `runtime.json`.
    pub async fn open_and_announce(&self, tunnel: Option<&TunnelUrl>, report: SidecarStatus) -> Result<String> {
        let address = self.open(tunnel).await?;
        self.health.report("devices_shut", None);
        let dirs = self.dirs.clone();
        blocking(move || instance::write_runtime_file(&dirs, &report, Some(&address)).map(|()| address)).await?
    }

    async fn open(&self, tunnel: Option<&TunnelUrl>) -> Result<String> {
        let mut saved = self.saved.lock().await;
        let mut next = saved.clone();
        let address = match self.address() {
            Some(address) => address,
            None => self.listen(&mut next).await?,
        };
        let new_host = tunnel.map(|tunnel| tunnel.host.clone()).filter(|host| !next.hosts.contains(host));
        next.hosts.extend(new_host.clone());
        if next != *saved {
            let path = self.dirs.state.join(FILE);
            *saved = blocking(move || state_file::save(&path, &next).map(|()| next)).await??;
        }
        if let Some(host) = new_host {
            self.hosts.add(host);
        }
        Ok(address)
    }

    async fn listen(&self, saved: &mut SavedAddress) -> Result<String> {
        let preferred_port = self.may_move.then(|| saved.port.unwrap_or(self.wanted.port()));
        let bound = server::bind(self.wanted, preferred_port, "devices").await?;
        if self.may_move
            && let Some(before) = saved.port.replace(bound.port).filter(|port| *port != bound.port)
        {
            let message = format!("port {before} is taken; point your devices' tunnel at {} instead", bound.url);
            self.health.report("devices_moved", Some(message));
        }
        tracing::info!(address = bound.url, "listening for paired devices");
        let _ = self.listener_sender.send(bound.listener).await;
        Ok(self.address.get_or_init(|| bound.url).clone())
    }
}
