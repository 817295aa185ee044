//! The owner-only socket that the agents' bridges dial.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::Router;
use futures_util::future::join_all;
use tokio::{io::AsyncReadExt, task::JoinSet, time::timeout};

use super::{
    agent_bridge::{AgentBridge, Hello, NewBridge, ThreadSource},
    connection::{BridgeConnection, MAX_SESSION_ID_BYTES},
    http,
    registry::Bridges,
};
use crate::platform::ipc::{self, Listener, Stream};

const MAX_CONNECTIONS: usize = 1024;
const HELLO_TIMEOUT: Duration = Duration::from_secs(10);

/// Each agent's bridge, by the agent's name.
type AgentBridges = BTreeMap<&'static str, Box<dyn AgentBridge>>;

/// Runs every agent's bridge.
pub async fn serve(listener: Listener, bridges: Bridges, agents: Vec<(&'static str, NewBridge)>, source: ThreadSource) {
    let agents: Arc<AgentBridges> = Arc::new(agents.iter().map(|(name, new)| (*name, new(bridges.clone()))).collect());
    let joining = join_all(agents.values().map(|agent| agent.join_threads(source.clone())));
    tokio::join!(accept(listener, agents.clone()), joining);
}

async fn accept(listener: Listener, agents: Arc<AgentBridges>) {
    let routes = agents.values().fold(Router::new(), |routes, agent| routes.merge(agent.routes()));
    let mut connections = JoinSet::new();
    loop {
        let stream = listener.accept().await;
        while connections.try_join_next().is_some() {}
        if connections.len() < MAX_CONNECTIONS {
            connections.spawn(serve_connection(stream, agents.clone(), routes.clone()));
        } else {
            BridgeConnection::new(stream).refuse("busy", &format!("there are {MAX_CONNECTIONS} bridges already")).await;
        }
    }
}

async fn serve_connection(mut stream: Stream, agents: Arc<AgentBridges>, routes: Router) {
    let pid = ipc::peer_pid(&stream);
    let Ok(Ok(first)) = timeout(HELLO_TIMEOUT, stream.read_u8()).await else { return };
    // An HTTP request begins with a capital letter, and JSON never does.
    if first.is_ascii_uppercase() {
        return http::serve(first, stream, pid, routes).await;
    }
    let mut link = BridgeConnection::new(stream).with_first_byte(first);
    let Ok(Some(line)) = timeout(HELLO_TIMEOUT, link.next_line()).await else { return };
    let hello = serde_json::from_str::<Hello>(&line).ok().filter(|hello| hello.session.len() <= MAX_SESSION_ID_BYTES);
    let Some(hello) = hello else {
        let message =
            r#"this socket is for the agents' bridges, which begin with {"bridge":1,"provider":…,"session":…}"#;
        return link.refuse("malformed", message).await;
    };
    match agents.get(hello.provider.as_str()) {
        Some(agent) => agent.serve_lines(link, Hello { pid: pid.or(hello.pid), ..hello }).await,
        None => link.refuse_provider().await,
    }
}
