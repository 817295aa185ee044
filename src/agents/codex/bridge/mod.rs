//! Codex's bridge: a second client of the daemon that its terminal already uses. Nothing is installed.
//!
//! Each thread that a pane shows gets its own connection, and closing the connection unsubscribes from the thread.

mod added_files;
mod answering;
mod answers;
mod approvals;
mod commands;
mod dialog;
mod dialog_kind;
mod elicitation;
mod fields;
pub mod fuzz;
#[cfg(all(test, unix))]
mod live_tests;
mod pending_prompt;
mod session;
mod settings;
mod state;
#[cfg(all(test, unix))]
mod tests;
mod thread_commands;
mod thread_state;
mod usage;
mod wire;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use self::session::ThreadConnection;
use crate::{
    bridge::{AgentBridge, Bridges, ThreadSource},
    observation::{BridgeReport, ShownThread},
    platform::Backoff,
    providers::Providers,
};

const RECONNECT_BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(10));

struct DaemonClient(Bridges);

pub fn new(bridges: Bridges) -> Box<dyn AgentBridge> {
    Box::new(DaemonClient(bridges))
}

impl AgentBridge for DaemonClient {
    fn join_threads(&self, source: ThreadSource) -> BoxFuture<'_, ()> {
        follow_all(self.0.clone(), source).boxed()
    }
}

async fn follow_all(bridges: Bridges, ThreadSource { providers, mut wanted }: ThreadSource) {
    let mut followed: BTreeMap<ShownThread, AbortOnDropHandle<()>> = BTreeMap::new();
    loop {
        let shown = wanted.borrow_and_update().clone();
        followed.retain(|thread, _| shown.contains(thread));
        for thread in shown {
            followed.entry(thread.clone()).or_insert_with(|| {
                AbortOnDropHandle::new(tokio::spawn(follow_thread(bridges.clone(), providers.clone(), thread)))
            });
        }
        if wanted.changed().await.is_err() {
            return;
        }
    }
}

async fn follow_thread(bridges: Bridges, providers: Arc<Providers>, thread: ShownThread) {
    let mut backoff = RECONNECT_BACKOFF;
    let mut failure_handle = None;
    loop {
        let failure = match ThreadConnection::open(&bridges, &providers, &thread).await {
            Ok(connection) => {
                drop(failure_handle.take());
                connection.run(&mut backoff).await
            }
            Err(failure) => failure,
        };
        tracing::debug!(key = ?thread.key, failure.reason, failure.explanation, "Codex's daemon cannot be followed");
        // The failure is reported on a separate handle, so that no leftover command reaches the next connection.
        let handle = failure_handle.get_or_insert_with(|| bridges.register(thread.key.clone()));
        handle.report(BridgeReport {
            agent_pid: thread.agent_pid,
            unavailable: Some(failure),
            ..BridgeReport::default()
        });
        if thread.server.is_none() {
            return std::future::pending().await;
        }
        sleep(backoff.next_delay()).await;
    }
}
