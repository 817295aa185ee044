//! Sending one session's updates to its client. Only our own notices are block quotes, so no agent can imitate them.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use agent_client_protocol::{
    Client, ConnectionTo, ErrorCode, UntypedMessage,
    v1::schema::{ContentBlock, ContentChunk, SessionNotification, SessionUpdate, TextContent},
};
use serde_json::Value;

use super::{
    sanitize_markdown::{escape_text, sanitize},
    t3code_quirks::{self, ClientQuirks},
};
use crate::model::{Code, Error, NOTHING_WAS_DONE, Request};

#[derive(Clone)]
pub struct UpdateSender {
    client: ConnectionTo<Client>,
    pub session_id: String,
    pub quirks: ClientQuirks,
    has_unflushed_text: Arc<AtomicBool>,
}

pub fn text_block(text: String) -> ContentBlock {
    ContentBlock::Text(TextContent::new(text))
}

pub fn protocol_error(error: &Error) -> agent_client_protocol::Error {
    let code = match error.code {
        Code::NotFound => ErrorCode::RESOURCE_NOT_FOUND,
        Code::InvalidRequest => ErrorCode::INVALID_PARAMS,
        _ => ErrorCode::INTERNAL_ERROR,
    };
    agent_client_protocol::Error::new(code, error.message.clone())
}

/// The client concatenates chunks, so each one must consist of whole Markdown blocks.
fn chunk(markdown: &str) -> ContentChunk {
    ContentChunk::new(text_block(format!("{}\n\n", markdown.trim_end())))
}

fn error_notice(heading: &str, error: &Error) -> String {
    let message = sanitize(error.message.trim_end_matches(NOTHING_WAS_DONE));
    if !error.may_have_happened() {
        return format!("**{heading}:** {message}");
    }
    let advice = "What you send from this thread gets a new id, so look with `/screen` or `/ls` before you repeat it.";
    format!("**Unconfirmed:** {}\n\n{advice}", message.trim_end())
}

impl UpdateSender {
    pub fn new(client: ConnectionTo<Client>, session_id: &str, quirks: ClientQuirks) -> Self {
        Self { client, session_id: session_id.to_owned(), quirks, has_unflushed_text: Arc::default() }
    }

    /// Errors are ignored: sending fails only once the client has gone, which ends this process.
    pub fn send(&self, update: SessionUpdate) {
        let notification = SessionNotification::new(self.session_id.clone(), update);
        let _ = UntypedMessage::new("session/update", notification)
            .and_then(|message| self.client.send_notification(message));
    }

    /// Any untrusted text in `markdown` must already be sanitized.
    pub fn send_markdown(&self, markdown: &str) {
        self.has_unflushed_text.store(true, Ordering::Relaxed);
        self.send(SessionUpdate::AgentMessageChunk(chunk(markdown)));
    }

    /// Sends our own message as a block quote. Any untrusted text in it must already be sanitized.
    pub fn send_notice(&self, markdown: &str) {
        let lines: Vec<String> = markdown.trim_end().split('\n').map(|line| format!("> {line}")).collect();
        self.send_markdown(&lines.join("\n"));
    }

    /// `heading` says that something did not happen, so it is replaced if the act may have happened.
    pub fn send_error(&self, heading: &str, error: &Error) {
        self.send_notice(&error_notice(heading, error));
    }

    /// Reports a failure that follows a successful act, in words that keep the user from repeating the act.
    pub fn send_error_after_act(&self, done: &str, error: &Error, advice: &str) {
        let cause = error.message.trim_end_matches("; try again shortly").trim_end_matches(NOTHING_WAS_DONE);
        self.send_notice(&format!("**{done}:** {}. Do not send it again. {advice}", sanitize(cause).trim_end()));
    }

    /// Sends a prompt that a person typed elsewhere or earlier.
    pub fn send_user_text(&self, text: &str) {
        if self.quirks.shows_only_agent_text() {
            self.send_notice(&format!("**You:** {}", escape_text(text)));
        } else {
            self.send(SessionUpdate::UserMessageChunk(chunk(&escape_text(text))));
        }
    }

    pub fn send_thought(&self, text: &str) {
        if !self.quirks.shows_only_agent_text() {
            self.send(SessionUpdate::AgentThoughtChunk(chunk(&sanitize(text))));
        }
    }

    pub fn flush(&self) {
        if self.has_unflushed_text.swap(false, Ordering::Relaxed) && self.quirks.shows_only_agent_text() {
            self.send(t3code_quirks::flush_update());
        }
    }

    /// Opens the client's permission dialog below everything sent so far. The future gives the client's reply.
    pub fn show_card(&self, request: &Request, short_id: &str) -> impl Future<Output = Option<Value>> + use<> {
        self.flush();
        let card = t3code_quirks::permission_card(&self.session_id, request, short_id);
        let sent = UntypedMessage::new("session/request_permission", card).map(|card| self.client.send_request(card));
        async move { sent.ok()?.block_task().await.ok() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_act_that_may_have_happened_is_never_said_not_to_have() {
        let refused = Code::EnvironmentError.because("connection_lost", "lost the connection");
        assert!(error_notice("Nothing was done", &refused).starts_with("**Nothing was done:** lost the connection"));
        let notice = error_notice("Nothing was done", &refused.unconfirmed(&"c1".into()));
        assert!(notice.starts_with("**Unconfirmed:** lost the connection") && notice.contains("c1"), "{notice}");
    }
}
