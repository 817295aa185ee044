//! Local sockets: Unix sockets, or named pipes on Windows.

use std::{
    io,
    path::{Path, PathBuf},
};

use interprocess::local_socket::{self, ListenerOptions, traits::tokio::Listener as _};
use tokio::io::AsyncWriteExt;

pub use super::os::{connect, peer_pid};
use super::{Dirs, os};

pub type Stream = local_socket::tokio::Stream;

/// Makes the first write on a new connection at once. An async write would first yield to every other task.
pub async fn write_first(stream: &mut Stream, bytes: &[u8]) -> io::Result<()> {
    let written = os::try_write(stream, bytes);
    stream.write_all(&bytes[written..]).await?;
    stream.flush().await
}

/// One of the sidecar's own sockets.
#[derive(Clone, Debug)]
pub struct Address(PathBuf);

impl Address {
    /// Where the read channel listens.
    pub fn api(dirs: &Dirs) -> Self {
        Self::new(&dirs.state, "api")
    }

    /// Where the control table listens.
    pub fn control(dirs: &Dirs) -> Self {
        Self::new(&dirs.state, "control")
    }

    /// Where the agents' bridges connect.
    pub fn bridge(dirs: &Dirs) -> Self {
        Self::new(&dirs.state, "bridge")
    }

    /// Where the sidecar takes admin commands.
    pub fn admin(dirs: &Dirs) -> Self {
        Self::new(&dirs.state, "admin")
    }

    pub fn new(state: &Path, name: &str) -> Self {
        Self(os::own_socket_path(state, name))
    }

    /// A bridge uses this, because it is given the socket's path and not the state directory.
    pub fn from_path(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// Whether the path is named like the bridge socket of any sidecar.
    pub fn is_bridge(&self) -> bool {
        self.0.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with("bridge"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The path that another program, such as Node, must connect to.
    pub fn connect_path(&self) -> String {
        let prefix = if cfg!(windows) { r"\\.\pipe\" } else { "" };
        format!("{prefix}{}", self.0.display())
    }

    pub async fn connect(&self) -> io::Result<Stream> {
        let stream = connect(&self.0).await?;
        if !os::is_same_user(&stream) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the socket belongs to another user"));
        }
        Ok(stream)
    }

    /// The event hook uses this, because starting an async runtime would take too long.
    pub fn connect_blocking(&self) -> io::Result<local_socket::Stream> {
        // A frozen sidecar must not make hooks pile up: herdr runs only 32 at once, for all plugins together.
        os::connect_blocking(&self.0, std::time::Duration::from_millis(200))
    }

    /// Replaces any socket that a crashed sidecar left behind, so the caller must hold the sidecar's lock.
    pub fn listen(&self) -> io::Result<Listener> {
        Listener::bind(&self.0)
    }
}

/// A listener that only its own user can reach.
pub struct Listener(local_socket::tokio::Listener);

impl Listener {
    pub fn bind(path: &Path) -> io::Result<Self> {
        os::listen(path, ListenerOptions::new().name(os::socket_name(path)?)).map(Self)
    }

    pub async fn accept(&self) -> Stream {
        loop {
            match self.0.accept().await {
                Ok(stream) if os::admits_client(&stream) => return stream,
                Ok(_) => tracing::warn!("refused a local connection from another user"),
                // The usual cause is a lack of file descriptors, which a busy loop would not fix.
                Err(_) => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
            }
        }
    }
}
