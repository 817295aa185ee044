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
    adapter::{self, AdapterEvent},
    pending_hooks::PendingHook,
    wire::{AnswerUpdate, HookRequest, MAX_HOOK_DEPTH, ModSnapshot},
};
use crate::{
    bridge::{connection::BridgeConnection, registry::Bridges},
    model::NativeId,
    platform::{locked, process},
};

/// A poll is answered after this long even without a command, so that the next poll proves that the mod is alive.
const LONG_POLL_TIMEOUT: Duration = Duration::from_secs(10);
const EVENT_QUEUE_CAPACITY: usize = 64;

#[derive(Clone)]
pub struct AdapterRouter {
    bridges: Bridges,
    /// The adapters by pid. An adapter ends once it has neither a mod nor a hook.
    adapters: Arc<Mutex<HashMap<u32, mpsc::Sender<AdapterEvent>>>>,
    next_hook_id: Arc<AtomicU64>,
}

impl AdapterRouter {
    pub fn new(bridges: Bridges) -> Self {
        Self { bridges, adapters: Arc::default(), next_hook_id: Arc::default() }
    }

    pub async fn report(&self, agent_pid: u32, snapshot: ModSnapshot) {
        let _ = self.adapter_for(agent_pid).send(AdapterEvent::Report(snapshot)).await;
    }

    pub async fn answer(&self, agent_pid: u32, update: AnswerUpdate) {
        let _ = self.adapter_for(agent_pid).send(AdapterEvent::Answer(update)).await;
    }

    /// Returns the next message for the mod, if one comes in time.
    pub async fn poll(&self, agent_pid: u32, snapshot: ModSnapshot) -> Option<Value> {
        let (reply, command) = oneshot::channel();
        self.adapter_for(agent_pid).send(AdapterEvent::Poll(snapshot, reply)).await.ok()?;
        timeout(LONG_POLL_TIMEOUT, command).await.ok()?.ok()
    }

    /// Serves a hook that has sent its hello, until the hook or its adapter ends.
    pub async fn serve_hook(&self, mut connection: BridgeConnection, hook_pid: u32, session: NativeId) {
        let Some(mut request) = next_hook_request(&mut connection).await else { return };
        let lineage = [vec![hook_pid], process::ancestors(hook_pid)].concat();
        let Some(&[spawned_pid, _]) = lineage.windows(2).take(MAX_HOOK_DEPTH).find(|pair| pair[1] == request.agent_pid)
        else {
            return connection.refuse("unknown_process", "that process did not start this hook").await;
        };
        let adapter = self.adapter_for(request.agent_pid);
        let id = self.next_hook_id.fetch_add(1, Ordering::Relaxed);
        let (sender, mut to_hook) = mpsc::unbounded_channel();
        let pending = |request| Box::new(PendingHook::new(session.clone(), spawned_pid, request, sender.clone()));
        'connection: while adapter.send(AdapterEvent::Hook(id, pending(request))).await.is_ok() {
            request = loop {
                tokio::select! {
                    next = next_hook_request(&mut connection) => match next {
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
        let _ = adapter.send(AdapterEvent::HookClosed(id)).await;
    }

    fn adapter_for(&self, agent_pid: u32) -> mpsc::Sender<AdapterEvent> {
        let mut adapters = locked(&self.adapters);
        adapters.retain(|_, adapter| !adapter.is_closed());
        let start = || {
            let (adapter, events) = mpsc::channel(EVENT_QUEUE_CAPACITY);
            tokio::spawn(adapter::run(agent_pid, self.bridges.clone(), events));
            adapter
        };
        adapters.entry(agent_pid).or_insert_with(start).clone()
    }
}

async fn next_hook_request(connection: &mut BridgeConnection) -> Option<HookRequest> {
    match serde_json::from_str(&connection.next_line().await?) {
        Ok(request) => Some(request),
        Err(error) => {
            connection.refuse("malformed", &format!("that line cannot be understood: {error}")).await;
            None
        }
    }
}
