//! The methods that read, on the local socket.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    access::Caller,
    api::{Api, ApiResponse, MAX_REQUEST_BYTES, READ_PARSER},
    model::Result,
    server::local_socket::LineService,
};

impl LineService for Arc<Api> {
    const MAX_REQUEST_BYTES: usize = MAX_REQUEST_BYTES;
    const MAX_PIPELINED: usize = 16;

    async fn answer(self, line: String) -> (Value, Result<ApiResponse>) {
        match READ_PARSER.parse_line(&line) {
            (id, Ok(call)) => (id, self.call(Caller::LOCAL_USER, call).await),
            (id, Err(error)) => (id, Err(error)),
        }
    }
}
