//! Routes each connection from a mod or a hook to the adapter of its Claude Code process.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

use super::{
    adapter::{self, Event},
    dialogs::Hook,
    wire::{Asking, MAX_HOOK_DEPTH, Snapshot},
};
use crate::{
    bridge::{hub::Bridges, link::Link},
    model::NativeId,
    platform::{locked, process},
};

/// A poll is answered after this long even without a command, so that the next poll proves that the mod is alive.
const POLL_LENGTH: Duration = Duration::from_secs(10);
const WAITING_EVENTS: usize = 64;

#[derive(Clone)]
pub struct Agents {
    bridges: Bridges,
    /// The adapters by pid. An adapter ends once it has neither a mod nor a hook.
    adapters: Arc<Mutex<HashMap<u32, mpsc::Sender<Event>>>>,
    hooks_seen: Arc<AtomicU64>,
}

impl Agents {
    pub fn new(bridges: Bridges) -> Self {
        Self { bridges, adapters: Arc::default(), hooks_seen: Arc::default() }
    }

    pub async fn report(&self, agent_pid: u32, snapshot: Snapshot) {
        let _ = self.adapter(agent_pid).send(Event::Report(snapshot)).await;
    }

    /// Returns the next command for the mod, if one comes in time.
    pub async fn poll(&self, agent_pid: u32, snapshot: Snapshot) -> Option<Value> {
        let (reply, command) = oneshot::channel();
        self.adapter(agent_pid).send(Event::Poll(snapshot, reply)).await.ok()?;
        timeout(POLL_LENGTH, command).await.ok()?.ok()
    }

    /// Serves a hook that has sent its hello, until the hook or its adapter ends.
    pub async fn hook(&self, mut connection: Link, hook_pid: u32, session: NativeId) {
        let Some(mut request) = next_asking(&mut connection).await else { return };
        let lineage = [vec![hook_pid], process::ancestors(hook_pid)].concat();
        let Some(&[spawned_pid, _]) = lineage.windows(2).take(MAX_HOOK_DEPTH).find(|pair| pair[1] == request.agent_pid)
        else {
            return connection.refuse("unknown_process", "that process did not start this hook").await;
        };
        let adapter = self.adapter(request.agent_pid);
        let id = self.hooks_seen.fetch_add(1, Ordering::Relaxed);
        let (sender, mut to_hook) = mpsc::unbounded_channel();
        'connection: while adapter
            .send(Event::Hook(id, Hook::new(session.clone(), spawned_pid, request, sender.clone())))
            .await
            .is_ok()
        {
            request = loop {
                tokio::select! {
                    next = next_asking(&mut connection) => match next {
                        Some(next) => break next,
                        None => break 'connection,
                    },
                    Some(line) = to_hook.recv() => {
                        if connection.write(&json!(line)).await.is_err() {
                            break 'connection;
                        }
                    }
                    () = adapter.closed() => break 'connection,
                }
            };
        }
        let _ = adapter.send(Event::HookLeft(id)).await;
    }

    fn adapter(&self, agent_pid: u32) -> mpsc::Sender<Event> {
        let mut adapters = locked(&self.adapters);
        adapters.retain(|_, adapter| !adapter.is_closed());
        let start = || {
            let (adapter, events) = mpsc::channel(WAITING_EVENTS);
            tokio::spawn(adapter::run(agent_pid, self.bridges.clone(), events));
            adapter
        };
        adapters.entry(agent_pid).or_insert_with(start).clone()
    }
}

async fn next_asking(connection: &mut Link) -> Option<Asking> {
    match serde_json::from_str(&connection.next().await?) {
        Ok(request) => Some(request),
        Err(error) => {
            connection.refuse("malformed", &format!("that line cannot be understood: {error}")).await;
            None
        }
    }
}
