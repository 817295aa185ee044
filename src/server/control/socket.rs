//! The control table on its owner-only socket.

use std::sync::{Arc, OnceLock};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use serde_json::Value;

use super::dispatch::{self, ACT_PARSER, ControlServices};
use crate::{
    api::ApiResponse,
    control::LocalCaller,
    model::{Act, Code, DeclareParams, MAX_ACT_BYTES, MAX_UPLOAD_REQUEST_BYTES, Result, text::json_line},
    platform::ipc::{self, Listener, Stream},
    server::local_socket::{self, LineService},
};

#[derive(Clone)]
struct ControlConnection {
    services: ControlServices,
    caller: Shared<BoxFuture<'static, Arc<LocalCaller>>>,
    declared: Arc<OnceLock<DeclareParams>>,
}

impl ControlConnection {
    /// The caller's process is inspected as soon as it connects, while its ancestors still exist.
    fn new(services: ControlServices, stream: &Stream) -> Self {
        let pid = ipc::peer_pid(stream);
        let inspecting = tokio::task::spawn_blocking(move || LocalCaller::inspect(pid));
        let caller = inspecting.map(|caller| Arc::new(caller.unwrap_or_default())).boxed().shared();
        Self { services, caller, declared: Arc::default() }
    }

    async fn call(self, act: Act) -> Result<String> {
        let caller = self.caller.await;
        let authorizer = self.services.controller.authorizer();
        let Act::Declare(declared) = act else {
            let actor = authorizer.identify(&caller, self.declared.get()).await;
            return dispatch::call_locally(&self.services, actor, caller.pid, act).await;
        };
        // A second declaration could take back the first, and so raise the connection's rights.
        let again = |_| Code::InvalidRequest.because("already_declared", "a connection declares its caller only once");
        self.declared.set(declared).map_err(again)?;
        Ok(json_line(&authorizer.describe(&authorizer.identify(&caller, self.declared.get()).await)))
    }
}

impl LineService for ControlConnection {
    const MAX_REQUEST_BYTES: usize = MAX_UPLOAD_REQUEST_BYTES;
    /// A script's acts happen in the order in which it wrote them.
    const MAX_PIPELINED: usize = 1;

    async fn answer(self, line: String) -> (Value, Result<ApiResponse>) {
        match ACT_PARSER.parse_line(&line) {
            (id, Ok(act)) if line.len() > MAX_ACT_BYTES && !matches!(act, Act::Upload(_)) => {
                let message = format!("the request is longer than {MAX_ACT_BYTES} bytes");
                (id, Err(Code::InvalidRequest.because("too_large", message)))
            }
            (id, Ok(act)) => (id, self.call(act).await.map(ApiResponse::Result)),
            (id, Err(error)) => (id, Err(error)),
        }
    }
}

pub async fn serve(listener: Listener, services: ControlServices) {
    // The parser is built now, so that the first request does not wait for it.
    tokio::task::spawn_blocking(|| std::sync::LazyLock::force(&ACT_PARSER));
    local_socket::serve(listener, |stream| ControlConnection::new(services.clone(), stream)).await;
}
