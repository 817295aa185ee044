//! The ways in which one agent's bridge can reach the sidecar. Each agent implements those that it uses.

use std::sync::Arc;

use axum::Router;
use futures_util::{FutureExt, future::BoxFuture};
use serde::Deserialize;
use tokio::sync::watch;

use super::{connection::BridgeConnection, registry::Bridges};
use crate::{model::NativeId, observation::ShownThread, providers::Providers};

pub type NewBridge = fn(Bridges) -> Box<dyn AgentBridge>;

/// The first line of a connection that speaks in lines of JSON.
#[derive(Deserialize)]
pub struct Hello {
    /// The version of the protocol.
    pub bridge: u32,
    pub provider: String,
    pub session: NativeId,
    /// The process that has dialled. What the system says of it replaces what the line says.
    pub pid: Option<u32>,
}

/// What a bridge needs in order to dial its agent's daemon.
#[derive(Clone)]
pub struct ThreadSource {
    pub providers: Arc<Providers>,
    /// The threads to join.
    pub wanted: watch::Receiver<Vec<ShownThread>>,
}

pub trait AgentBridge: Send + Sync {
    /// Serves a connection that has named this agent in its first line.
    fn serve_lines(&self, link: BridgeConnection, _hello: Hello) -> BoxFuture<'_, ()> {
        link.refuse_provider().boxed()
    }

    /// The routes on the bridge socket, for a bridge that can only make HTTP requests.
    fn routes(&self) -> Router {
        Router::new()
    }

    /// Runs for as long as the sidecar does, for a bridge that dials the agent and is not dialled by it.
    fn join_threads(&self, _source: ThreadSource) -> BoxFuture<'_, ()> {
        std::future::ready(()).boxed()
    }
}
