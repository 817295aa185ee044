//! The socket on which our own commands wake, ask about and stop the sidecar.

use std::time::Duration;

use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::timeout,
};

use crate::{
    model::{AdminRequest, MAX_ADMIN_LINE_BYTES, SidecarStatus},
    platform::{
        ipc::{Listener, Stream},
        lines::{LineReader, write_line},
    },
};

const CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);

pub type AdminSender = mpsc::Sender<(AdminRequest, oneshot::Sender<SidecarStatus>)>;

pub async fn serve(listener: Listener, commands: AdminSender) {
    let mut connections = JoinSet::new();
    loop {
        let stream = listener.accept().await;
        while connections.try_join_next().is_some() {}
        connections.spawn(timeout(CONNECTION_TIMEOUT, handle_connection(stream, commands.clone())));
    }
}

async fn handle_connection(stream: Stream, commands: AdminSender) -> Option<()> {
    let mut connection = LineReader::new(stream, MAX_ADMIN_LINE_BYTES);
    let command = serde_json::from_str(&connection.next().await?.ok()?).ok()?;
    let (reply, report) = oneshot::channel();
    commands.send((command, reply)).await.ok()?;
    write_line(connection.get_mut(), serde_json::to_string(&report.await.ok()?).ok()?).await.ok()
}
