//! A fake herdr on a real socket. It keeps herdr's quirks: one request on a connection, only the kinds of
//! event that were asked for, old events replayed to each new subscriber, excess events lost, and no event for a
//! change of status.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, mpsc},
    time::Duration,
};

use serde_json::Value;
use tokio::{runtime::Handle, task::JoinSet, time::sleep};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use super::herdr_state::{FakeHerdrState, FakePane, InjectedFault};
use crate::platform::{
    files,
    ipc::{Listener, Stream},
    lines::{LineReader, write_line},
    locked,
};

/// herdr sends one event of each kind this often.
const EVENT_INTERVAL: Duration = Duration::from_millis(100);

/// Serves from a thread of its own, so that blocking tests can use it too.
pub struct FakeHerdr {
    socket: PathBuf,
    state: Arc<Mutex<FakeHerdrState>>,
    /// The runtime outlives `stop`, because Windows frees a pipe only once a runtime has seen its cancelled reads end.
    runtime: Option<(Handle, DropGuard)>,
    /// The token stops the server, and the channel closes once it has stopped.
    serving: Option<(CancellationToken, mpsc::Receiver<()>)>,
}

impl FakeHerdr {
    /// The server does not listen until `start` is called.
    pub fn new(socket: &Path) -> Self {
        Self { socket: socket.to_owned(), state: Arc::default(), runtime: None, serving: None }
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    pub fn state(&self) -> MutexGuard<'_, FakeHerdrState> {
        locked(&self.state)
    }

    /// Returns the state for use from another thread or task.
    pub fn shared_state(&self) -> Arc<Mutex<FakeHerdrState>> {
        self.state.clone()
    }

    pub fn start(&mut self) -> io::Result<()> {
        self.stop();
        if let Some(folder) = self.socket.parent() {
            files::create_private_dir(folder)?;
        }
        let (runtime, _) = match &mut self.runtime {
            Some(runtime) => runtime,
            none => none.insert(runtime_on_a_thread()?),
        };
        let _context = runtime.enter();
        let listener = Listener::bind(&self.socket)?;
        let stop = CancellationToken::new();
        let state = self.state.clone();
        let (done, stopped) = mpsc::channel();
        self.serving = Some((stop.clone(), stopped));
        runtime.spawn(async move {
            let mut connections = JoinSet::new();
            while let Some(stream) = stop.run_until_cancelled(listener.accept()).await {
                connections.spawn(serve_connection(stream, state.clone()));
                while connections.try_join_next().is_some() {}
            }
            drop(listener);
            connections.shutdown().await;
            drop(done);
        });
        Ok(())
    }

    pub fn stop(&mut self) {
        if let Some((stop, stopped)) = self.serving.take() {
            stop.cancel();
            let _ = stopped.recv();
            let _ = files::remove(&self.socket);
        }
    }
}

/// Runs until the guard is dropped.
fn runtime_on_a_thread() -> io::Result<(Handle, DropGuard)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    let end = CancellationToken::new();
    let guard = end.clone().drop_guard();
    std::thread::spawn(move || runtime.block_on(end.cancelled()));
    Ok((handle, guard))
}

impl Drop for FakeHerdr {
    fn drop(&mut self) {
        self.stop();
    }
}

async fn serve_connection(stream: Stream, state: Arc<Mutex<FakeHerdrState>>) -> Option<()> {
    let mut connection = LineReader::new(stream, 1 << 20);
    let request: Value = serde_json::from_str(&connection.next().await?.ok()?).ok()?;
    let method = request["method"].as_str()?;
    while locked(&state).fault == InjectedFault::Frozen {
        sleep(EVENT_INTERVAL).await;
    }
    let generation = locked(&state).generation;
    let reply = locked(&state).reply(&request);
    write_line(connection.get_mut(), reply).await.ok()?;
    if method != "events.subscribe" {
        return Some(());
    }
    // A subscription to `pane.created` brings events named `pane_created`.
    let wanted = request["params"]["subscriptions"].as_array()?.iter().filter_map(|wanted| wanted["type"].as_str());
    let mut sent = wanted.map(|kind| (kind.replace('.', "_"), 0)).collect();
    while locked(&state).generation == generation {
        let lines = locked(&state).next_events(&mut sent);
        for line in lines {
            write_line(connection.get_mut(), line).await.ok()?;
        }
        // Anything that the subscriber writes closes the stream.
        tokio::time::timeout(EVENT_INTERVAL, connection.next()).await.err()?;
    }
    Some(())
}
