//! The socket on which our own commands wake, ask about and stop the sidecar.
//!
//! It is apart from the method table, so that `rpc`, peers and HTTP cannot reach it. A newer version
//! stops an older one through it, so `stop` must keep its form.

use std::{io::Write, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::timeout,
};

use crate::platform::{
    Dirs,
    ipc::{Address, Listener, Stream},
    lines::{LineReader, write_line},
};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_LINE_BYTES: usize = 256 << 10;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum Order {
    /// herdr has run our event hook.
    Hook {
        socket: Option<PathBuf>,
        pane_id: Option<String>,
    },
    /// Watch this herdr socket too.
    Watch {
        socket: PathBuf,
    },
    /// Read this herdr session again, trusting nothing from memory.
    Confirm {
        session: String,
    },
    /// Read `[t3code]` in the config again.
    Relink,
    Report,
    Stop,
}

/// The answer to every order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub pid: u32,
    pub version: String,
    pub http: String,
    /// It stops when the plugin is disabled or removed.
    pub started_by_herdr: bool,
    pub hooks_heard: u64,
    pub sockets: std::collections::BTreeMap<String, PathBuf>,
}

pub type Orders = mpsc::Sender<(Order, oneshot::Sender<Report>)>;

pub fn address(dirs: &Dirs) -> Address {
    Address::new(&dirs.state, "admin")
}

pub async fn serve(listener: Listener, orders: Orders) {
    let mut connections = JoinSet::new();
    loop {
        let stream = listener.accept().await;
        while connections.try_join_next().is_some() {}
        connections.spawn(timeout(TIMEOUT, obey(stream, orders.clone())));
    }
}

async fn obey(stream: Stream, orders: Orders) -> Option<()> {
    let mut connection = LineReader::new(stream, MAX_LINE_BYTES);
    let (order, (reply, report)) = (serde_json::from_str(&connection.next().await?.ok()?).ok()?, oneshot::channel());
    orders.send((order, reply)).await.ok()?;
    write_line(connection.get_mut(), serde_json::to_string(&report.await.ok()?).ok()?).await.ok()
}

/// `None` if no sidecar answers.
pub async fn ask(dirs: &Dirs, order: &Order) -> Option<Report> {
    let exchange = async {
        let mut connection = LineReader::new(address(dirs).connect().await.ok()?, MAX_LINE_BYTES);
        write_line(connection.get_mut(), serde_json::to_string(order).ok()?).await.ok()?;
        serde_json::from_str(&connection.next().await?.ok()?).ok()
    };
    timeout(TIMEOUT, exchange).await.ok()?
}

/// Sends an order without a runtime and without waiting for the answer.
pub fn tell(dirs: &Dirs, order: &Order) -> std::io::Result<()> {
    address(dirs).connect_blocking()?.write_all(format!("{}\n", serde_json::to_string(order)?).as_bytes())
}
