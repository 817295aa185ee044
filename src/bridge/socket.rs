//! The owner-only socket that the agents' bridges dial.

use std::time::Duration;

use serde::Deserialize;
use tokio::{io::AsyncReadExt, task::JoinSet, time::timeout};

use super::{
    adapter,
    claude::Agents,
    copilot, http,
    hub::Bridges,
    link::{Link, MAX_SESSION_ID_BYTES, PROTOCOL, Peer},
    opencode,
};
use crate::{
    model::{Key, NativeId, Obstacle},
    platform::ipc::{self, Listener, Stream},
};

const MAX_CONNECTIONS: usize = 1024;
const HELLO_PATIENCE: Duration = Duration::from_secs(10);

/// A bridge's first line.
#[derive(Deserialize)]
struct Hello {
    bridge: u32,
    provider: String,
    session: NativeId,
    /// Counts only where the system does not name the process that has dialled.
    pid: Option<u32>,
}

pub async fn serve(listener: Listener, bridges: Bridges) {
    let mut connections = JoinSet::new();
    let claudes = Agents::new(bridges.clone());
    loop {
        let stream = listener.accept().await;
        while connections.try_join_next().is_some() {}
        if connections.len() < MAX_CONNECTIONS {
            connections.spawn(greet(stream, bridges.clone(), claudes.clone()));
        } else {
            Link::new(stream).refuse("busy", &format!("there are {MAX_CONNECTIONS} bridges already")).await;
        }
    }
}

async fn greet(mut stream: Stream, bridges: Bridges, claudes: Agents) {
    let pid = ipc::peer_pid(&stream);
    let Ok(Ok(first)) = timeout(HELLO_PATIENCE, stream.read_u8()).await else { return };
    // An HTTP method begins so, and no JSON does.
    if first.is_ascii_uppercase() {
        return http::serve(first, stream, pid, claudes).await;
    }
    let mut link = Link::new(stream).after(first);
    let Ok(Some(line)) = timeout(HELLO_PATIENCE, link.next()).await else { return };
    let hello = serde_json::from_str::<Hello>(&line).ok().filter(|hello| hello.session.len() <= MAX_SESSION_ID_BYTES);
    let Some(hello) = hello else {
        let message =
            r#"this socket is for the agents' bridges, which begin with {"bridge":1,"provider":…,"session":…}"#;
        return link.refuse("malformed", message).await;
    };
    if hello.provider == "claude" {
        if hello.bridge > PROTOCOL {
            return link.refuse("bridge_too_new", "this hook is newer than the sidecar; upgrade").await;
        }
        return claudes.hook(link, pid.or(hello.pid).unwrap_or_default(), hello.session).await;
    }
    let peer = match hello.provider.as_str() {
        "copilot" => pid.or(hello.pid).and_then(Peer::parent_of),
        "opencode" => pid.or(hello.pid).map(Peer::of),
        _ => return link.refuse("unsupported_provider", "no bridge of that agent speaks in lines").await,
    };
    let Some(peer) = peer else {
        return link.refuse("unknown_process", "the process that has dialled cannot be found").await;
    };
    let port = bridges.attach(Key::new(&hello.provider, &hello.session));
    if hello.bridge > PROTOCOL {
        port.report(
            peer.lacking(Obstacle::new("bridge_too_new", "this agent's bridge is newer than the sidecar; upgrade")),
        );
        while link.next().await.is_some() {}
        return;
    }
    if hello.provider == "opencode" {
        adapter::run::<opencode::Dialog>(link, port, hello.session, peer).await;
    } else {
        adapter::run::<copilot::Dialog>(link, port, hello.session, peer).await;
    }
}
