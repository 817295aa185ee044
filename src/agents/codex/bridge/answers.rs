//! Passes the answers that a thread is writing on to their readers.
//!
//! A connection chooses its notifications once, when it begins. So the deltas come on a second connection, which is open
//! only while someone watches. It ignores the daemon's requests, which stay open for the terminal and for the first.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::json;
use tokio::time::sleep;

use super::{
    fields::text,
    state::{is_loaded, not_loaded},
    wire::{DELTA_METHOD, DaemonMessage, DaemonSocket, UNWANTED_NOTIFICATIONS, unsupported},
};
use crate::{agents::codex::reader::daemon, live::AnswerWriter, model::Refusal, platform::Backoff};

const RECONNECT_BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(5));

/// Runs until it is dropped. The first connection must be subscribed to the thread for all that time.
pub async fn follow(server: PathBuf, mut relay: AnswerRelay) {
    let mut backoff = RECONNECT_BACKOFF;
    loop {
        if !relay.writer.is_on() {
            relay.writer.next_switch().await;
            backoff.reset();
        }
        if let Err(failure) = listen(&server, &mut relay).await {
            tracing::debug!(relay.thread, failure.explanation, "Codex's answers cannot be followed");
            relay.writer.end(true);
            tokio::select! {
                _ = relay.writer.next_switch() => {}
                () = sleep(backoff.next_delay()) => {}
            }
        }
    }
}

/// Returns once nobody watches. Closing the connection unsubscribes it.
async fn listen(server: &Path, relay: &mut AnswerRelay) -> Result<(), Refusal> {
    let mut socket = DaemonSocket::connect(server).await?;
    let unwanted: Vec<_> = UNWANTED_NOTIFICATIONS.iter().filter(|method| **method != DELTA_METHOD).collect();
    let params = daemon::initialize_params(&json!({ "experimentalApi": true, "optOutNotificationMethods": unwanted }));
    socket.send(&json!({ "id": "initialize", "method": "initialize", "params": params })).await?;
    relay.unstarted_item = None;
    loop {
        let message = tokio::select! {
            _ = relay.writer.next_switch() => return Ok(()),
            message = socket.next() => message?,
        };
        if message.method.is_none() {
            continue_joining(&mut socket, &relay.thread, &message).await?;
            continue;
        }
        relay.apply(&message);
        // The daemon subscribes every client to every new subagent, and does not unload a thread that has a subscriber.
        let thread = text(&message.params["threadId"]);
        if message.method.as_deref() == Some("turn/started") && thread != relay.thread {
            let params = json!({ "threadId": thread });
            socket
                .send(&json!({ "id": format!("leave {thread}"), "method": "thread/unsubscribe", "params": params }))
                .await?;
        }
    }
}

/// Makes the call that comes after the one that `reply` answers.
async fn continue_joining(socket: &mut DaemonSocket, thread: &str, reply: &DaemonMessage) -> Result<(), Refusal> {
    match (reply.id.as_ref().map_or("", text), &reply.error) {
        ("initialize" | "read" | "resume", Some(error)) => Err(unsupported(&error.message)),
        ("initialize", None) => {
            socket.send(&json!({ "method": "initialized" })).await?;
            socket.send(&json!({ "id": "read", "method": "thread/read", "params": { "threadId": thread } })).await
        }
        // The daemon's `thread/resume` would also load a thread that is not loaded.
        ("read", None) if !is_loaded(&reply.result["thread"]) => Err(not_loaded()),
        ("read", None) => {
            let params = json!({ "threadId": thread, "excludeTurns": true });
            socket.send(&json!({ "id": "resume", "method": "thread/resume", "params": params })).await
        }
        _ => Ok(()),
    }
}

/// Turns the daemon's notifications about one thread into answers.
pub struct AnswerRelay {
    thread: String,
    pub writer: AnswerWriter,
    /// The answer whose beginning this connection has seen, until its first delta.
    unstarted_item: Option<String>,
}

impl AnswerRelay {
    pub fn new(thread: &str, writer: AnswerWriter) -> Self {
        Self { thread: thread.to_owned(), writer, unstarted_item: None }
    }

    pub fn apply(&mut self, message: &DaemonMessage) {
        let params = &message.params;
        if params["threadId"] != *self.thread {
            return;
        }
        let item = &params["item"];
        // A model may use an item's id again in another turn.
        let answer_id = |item_id| format!("{}/{}", text(&params["turnId"]), text(item_id));
        match message.method.as_deref().unwrap_or_default() {
            "item/started" if item["type"] == "agentMessage" => self.unstarted_item = Some(answer_id(&item["id"])),
            DELTA_METHOD => self.append(&answer_id(&params["itemId"]), text(&params["delta"])),
            "item/completed" if self.writer.is_open(&answer_id(&item["id"])) => self.writer.end(false),
            "turn/completed" | "error" => self.writer.end(true),
            _ => {}
        }
    }

    fn append(&mut self, id: &str, delta: &str) {
        let is_first = self.unstarted_item.take_if(|unstarted| unstarted == id).is_some();
        if is_first || !self.writer.is_open(id) {
            self.writer.start(id, delta, !is_first);
        } else {
            self.writer.append(delta);
        }
    }
}
