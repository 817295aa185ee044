//! Serves a method table as JSON lines on an owner-only socket.

use std::{collections::HashMap, future::ready};

use futures_util::{
    FutureExt, StreamExt,
    stream::{self, AbortHandle, Abortable, BoxStream, FuturesOrdered, SelectAll},
};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::with_write_timeout;
use crate::{
    api::ApiResponse,
    model::{Code, Error, Result, Unsubscribed, text::json_line},
    platform::{
        ipc::{Listener, Stream},
        lines::{BadLine, LineReader, write_line},
    },
};

const MAX_CONNECTIONS: usize = 512;

/// Answers one connection's requests from one method table.
pub trait LineService: Clone + Send + 'static {
    const MAX_REQUEST_BYTES: usize;
    /// How many of one connection's requests run at once. Further ones wait to be read.
    const MAX_PIPELINED: usize;

    /// Returns the request's id and its result.
    fn answer(self, line: String) -> impl Future<Output = (Value, Result<ApiResponse>)> + Send;
}

pub async fn serve<S: LineService>(listener: Listener, service_for: impl Fn(&Stream) -> S) {
    let mut connections = JoinSet::new();
    loop {
        let mut stream = listener.accept().await;
        while connections.try_join_next().is_some() {}
        if connections.len() < MAX_CONNECTIONS {
            let service = service_for(&stream);
            connections.spawn(handle_connection(stream, service));
        } else {
            let _ =
                write_line(&mut stream, error_line(&Value::Null, &Error::busy("connections", MAX_CONNECTIONS))).await;
        }
    }
}

fn success_line(id: &Value, result: &str) -> String {
    format!(r#"{{"id":{},"result":{result}}}"#, json_line(id))
}

fn error_line(id: &Value, error: &Error) -> String {
    json_line(&json!({ "id": id, "error": error }))
}

/// The first reply to a request, and what it does to the connection's subscriptions.
struct Replies {
    first: String,
    change: Option<SubscriptionChange>,
}

/// A subscription is known by its request's id.
enum SubscriptionChange {
    Begin(Value, BoxStream<'static, String>),
    End(Value),
}

impl Replies {
    async fn for_request(service: impl LineService, line: String) -> Self {
        let (id, outcome) = service.answer(line).await;
        match outcome {
            Ok(ApiResponse::Result(result)) => Self { first: success_line(&id, &result), change: None },
            Ok(ApiResponse::Stream(mut events)) => {
                let first = success_line(&id, events.next().await.as_deref().unwrap_or("null"));
                Self { first, change: Some(SubscriptionChange::Begin(id, events)) }
            }
            Ok(ApiResponse::EndStream(subscription)) => {
                let first = success_line(&id, &json_line(&Unsubscribed {}));
                Self { first, change: Some(SubscriptionChange::End(subscription)) }
            }
            Err(error) => Self { first: error_line(&id, &error), change: None },
        }
    }

    fn for_bad_line(line: &BadLine) -> Self {
        let reason = if *line == BadLine::NotText { "malformed" } else { "too_large" };
        Self { first: error_line(&Value::Null, &Code::InvalidRequest.because(reason, line.to_string())), change: None }
    }
}

#[derive(Default)]
struct Subscriptions {
    lines: SelectAll<Abortable<BoxStream<'static, String>>>,
    /// A client may use one id for several requests.
    by_id: HashMap<Value, Vec<AbortHandle>>,
}

impl Subscriptions {
    fn apply(&mut self, change: SubscriptionChange) {
        match change {
            SubscriptionChange::Begin(id, events) => {
                let reply_id = id.clone();
                let (lines, handle) = stream::abortable(events.map(move |it| success_line(&reply_id, &it)).boxed());
                self.lines.push(lines);
                self.by_id.entry(id).or_default().push(handle);
            }
            SubscriptionChange::End(id) => {
                for handle in self.by_id.remove(&id).unwrap_or_default() {
                    handle.abort();
                }
            }
        }
    }
}

/// Replies come in the order of their requests, and all that were read are answered before the connection closes.
async fn handle_connection<S: LineService>(stream: Stream, service: S) {
    let (input, output) = tokio::io::split(stream);
    let mut input = LineReader::new(input, S::MAX_REQUEST_BYTES);
    let mut output = with_write_timeout(output);
    let mut pending = FuturesOrdered::new();
    let mut subscriptions = Subscriptions::default();
    let mut is_open = true;
    while is_open || !pending.is_empty() {
        let line = tokio::select! {
            request = input.next(), if is_open && pending.len() < S::MAX_PIPELINED => {
                match request {
                    Some(Ok(line)) if line.trim().is_empty() => {}
                    Some(Ok(line)) => pending.push_back(Replies::for_request(service.clone(), line).boxed()),
                    Some(Err(bad)) => pending.push_back(ready(Replies::for_bad_line(&bad)).boxed()),
                    None => is_open = false,
                }
                continue;
            }
            Some(replies) = pending.next() => {
                if let Some(change) = replies.change {
                    subscriptions.apply(change);
                }
                replies.first
            }
            Some(line) = subscriptions.lines.next() => line,
        };
        if write_line(&mut output, line).await.is_err() {
            break;
        }
    }
}
