//! The client of the sidecar's admin socket.

use std::{io::Write, time::Duration};

use tokio::time::timeout;

use crate::{
    model::{AdminRequest, MAX_ADMIN_LINE_BYTES, SidecarStatus},
    platform::{
        Dirs,
        ipc::Address,
        lines::{LineReader, write_line},
    },
};

const TIMEOUT: Duration = Duration::from_secs(5);

/// `None` if no sidecar answers.
pub async fn request(dirs: &Dirs, request: &AdminRequest) -> Option<SidecarStatus> {
    let exchange = async {
        let mut connection = LineReader::new(Address::admin(dirs).connect().await.ok()?, MAX_ADMIN_LINE_BYTES);
        write_line(connection.get_mut(), serde_json::to_string(request).ok()?).await.ok()?;
        serde_json::from_str(&connection.next().await?.ok()?).ok()
    };
    timeout(TIMEOUT, exchange).await.ok()?
}

/// Sends a request without a runtime and without waiting for the answer.
pub fn notify(dirs: &Dirs, request: &AdminRequest) -> std::io::Result<()> {
    Address::admin(dirs).connect_blocking()?.write_all(format!("{}\n", serde_json::to_string(request)?).as_bytes())
}
