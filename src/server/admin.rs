//! The socket on which our own commands wake, ask about and stop the sidecar.

use std::time::Duration;

use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::timeout,
};

use crate::{
    model::{MAX_ORDER_BYTES, Order, Report},
    platform::{
        ipc::{Listener, Stream},
        lines::{LineReader, write_line},
    },
};

const TIMEOUT: Duration = Duration::from_secs(5);

pub type Orders = mpsc::Sender<(Order, oneshot::Sender<Report>)>;

pub async fn serve(listener: Listener, commands: Orders) {
    let mut connections = JoinSet::new();
    loop {
        let stream = listener.accept().await;
        while connections.try_join_next().is_some() {}
        connections.spawn(timeout(TIMEOUT, obey(stream, commands.clone())));
    }
}

async fn obey(stream: Stream, commands: Orders) -> Option<()> {
    let mut connection = LineReader::new(stream, MAX_ORDER_BYTES);
    let command = serde_json::from_str(&connection.next().await?.ok()?).ok()?;
    let (reply, report) = oneshot::channel();
    commands.send((command, reply)).await.ok()?;
    write_line(connection.get_mut(), serde_json::to_string(&report.await.ok()?).ok()?).await.ok()
}
