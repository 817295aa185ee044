//! The control table on its owner-only socket.

use serde_json::Value;

use super::table::{self, ACTS, Acting};
use crate::{
    api::Answer,
    channel::local::{self, Service},
    control::Actor,
    model::{MAX_ACT_BYTES, Result},
    platform::ipc::{self, Listener},
};

#[derive(Clone)]
struct Connection {
    acting: Acting,
    actor: Actor,
}

impl Service for Connection {
    const MAX_REQUEST_BYTES: usize = MAX_ACT_BYTES;
    /// A script's acts happen in the order in which it wrote them.
    const MAX_PIPELINED: usize = 1;

    async fn answer(self, line: String) -> (Value, Result<Answer>) {
        match ACTS.line(&line) {
            (id, Ok(act)) => (id, table::call(&self.acting, self.actor, act).await.map(Answer::Result)),
            (id, Err(error)) => (id, Err(error)),
        }
    }
}

pub async fn serve(listener: Listener, acting: Acting) {
    // So that the first answer to a request does not wait for it.
    tokio::task::spawn_blocking(|| std::sync::LazyLock::force(&ACTS));
    local::serve(listener, |stream| Connection { acting: acting.clone(), actor: Actor::local(ipc::peer_pid(stream)) })
        .await;
}
