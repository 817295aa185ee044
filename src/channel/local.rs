//! The method table as JSON lines on the owner-only socket.

use std::{future::ready, sync::Arc};

use futures_util::{
    FutureExt, StreamExt,
    stream::{self, FuturesOrdered, SelectAll},
};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::impatient;
use crate::{
    api::{Answer, Api, MAX_REQUEST_BYTES, Scope, Subscription, parse_request},
    model::{Code, Error, text::json_line},
    platform::{
        ipc::{Listener, Stream},
        lines::{BadLine, LineReader, write_line},
    },
};

const MAX_CONNECTIONS: usize = 512;
/// Requests of one connection that run together. More simply wait to be read.
const MAX_PIPELINED: usize = 16;

pub async fn serve(listener: Listener, api: Arc<Api>) {
    let mut connections = JoinSet::new();
    loop {
        let mut stream = listener.accept().await;
        while connections.try_join_next().is_some() {}
        if connections.len() < MAX_CONNECTIONS {
            connections.spawn(converse(stream, api.clone()));
        } else {
            let _ = write_line(&mut stream, failure(&Value::Null, &Error::busy("connections", MAX_CONNECTIONS))).await;
        }
    }
}

fn success(id: &Value, result: &str) -> String {
    format!(r#"{{"id":{},"result":{result}}}"#, json_line(id))
}

fn failure(id: &Value, error: &Error) -> String {
    json_line(&json!({ "id": id, "error": error }))
}

/// The first reply to a request, and the subscription that it began, if it did.
async fn answer(api: Arc<Api>, line: String) -> (String, Option<(Value, Box<Subscription>)>) {
    let (id, call) = parse_request(&line);
    let outcome = async {
        let (method, params) = call?;
        api.call(Scope::Owner, method, params).await
    };
    match outcome.await {
        Ok(Answer::Result(result)) => (success(&id, &result), None),
        Ok(Answer::Stream(mut subscription)) => {
            (success(&id, &json_line(&subscription.next().await)), Some((id, subscription)))
        }
        Err(error) => (failure(&id, &error), None),
    }
}

/// Replies come in the order of their requests, and all that were read are answered before the connection closes.
async fn converse(stream: Stream, api: Arc<Api>) {
    let (input, output) = tokio::io::split(stream);
    let (mut input, mut output) = (LineReader::new(input, MAX_REQUEST_BYTES), impatient(output));
    let (mut replies, mut events, mut is_open) = (FuturesOrdered::new(), SelectAll::new(), true);
    while is_open || !replies.is_empty() {
        let line = tokio::select! {
            request = input.next(), if is_open && replies.len() < MAX_PIPELINED => {
                match request {
                    Some(Ok(line)) if line.trim().is_empty() => {}
                    Some(Ok(line)) => replies.push_back(answer(api.clone(), line).boxed()),
                    Some(Err(bad)) => {
                        let reason = if bad == BadLine::NotText { "malformed" } else { "too_large" };
                        replies.push_back(ready((failure(&Value::Null, &Code::InvalidRequest.because(reason, bad.to_string())), None)).boxed());
                    }
                    None => is_open = false,
                }
                continue;
            }
            Some((line, subscription)) = replies.next() => {
                events.extend(subscription.map(|state| {
                    let next = async |mut state: (Value, Box<Subscription>)| Some((success(&state.0, &json_line(&state.1.next().await?)), state));
                    stream::unfold(state, next).boxed()
                }));
                line
            }
            Some(line) = events.next() => line,
        };
        if write_line(&mut output, line).await.is_err() {
            break;
        }
    }
}
