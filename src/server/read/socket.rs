//! The methods that read, on the local socket.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    access::Caller,
    api::{Answer, Api, MAX_REQUEST_BYTES, READS},
    model::Result,
    server::local::Service,
};

impl Service for Arc<Api> {
    const MAX_REQUEST_BYTES: usize = MAX_REQUEST_BYTES;
    const MAX_PIPELINED: usize = 16;

    async fn answer(self, line: String) -> (Value, Result<Answer>) {
        match READS.line(&line) {
            (id, Ok(call)) => (id, self.call(Caller::LOCAL_USER, call).await),
            (id, Err(error)) => (id, Err(error)),
        }
    }
}
