//! Sending one session's updates to its client. Only our own notices are block quotes, so no agent can imitate them.

use std::sync::{Mutex, MutexGuard};

use agent_client_protocol::{
    Client, ConnectionTo, ErrorCode, UntypedMessage,
    v1::schema::{ContentBlock, ContentChunk, SessionNotification, SessionUpdate, TextContent},
};
use serde_json::Value;

use super::{
    sanitize_markdown::{escape_text, sanitize},
    t3code_quirks::{self, ClientQuirks},
    turn_text::{Footer, TurnText},
};
use crate::{
    model::{Code, Error, NOTHING_WAS_DONE, Receipt, ReceiptState, Request},
    platform::locked,
};

pub struct UpdateSender {
    client: ConnectionTo<Client>,
    pub session_id: String,
    pub quirks: ClientQuirks,
    turn_text: Mutex<TurnText>,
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
fn blocks(markdown: &str) -> String {
    format!("{}\n\n", markdown.trim_end())
}

fn chunk(markdown: &str) -> ContentChunk {
    ContentChunk::new(text_block(blocks(markdown)))
}

/// Our own message, as a block quote. Any untrusted text in it must already be sanitized.
pub fn quoted(markdown: &str) -> String {
    let lines: Vec<String> = markdown.trim_end().split('\n').map(|line| format!("> {line}")).collect();
    blocks(&lines.join("\n"))
}

fn error_notice(heading: &str, error: &Error) -> String {
    let message = sanitize(error.message.trim_end_matches(NOTHING_WAS_DONE));
    if !error.may_have_happened() {
        return format!("**{heading}:** {message}");
    }
    let advice = "What you send from this thread gets a new id, so look with `/screen` or `/ls` before you repeat it.";
    format!("**Unconfirmed:** {}\n\n{advice}", message.trim_end())
}

/// Tells the user if the act is unconfirmed, and shows the receipt's note. A queued prompt is shown from the row.
pub fn report_receipt(updates: &UpdateSender, receipt: &Receipt) {
    if receipt.state == ReceiptState::Unconfirmed {
        updates.send_notice("**Unconfirmed:** it may have happened, and will not be sent again.");
    }
    if let Some(note) = &receipt.note {
        updates.send_notice(&sanitize(note));
    }
}

impl UpdateSender {
    pub fn new(client: ConnectionTo<Client>, session_id: &str, quirks: ClientQuirks) -> Self {
        let turn_text = Mutex::new(TurnText::new(quirks.shows_only_agent_text()));
        Self { client, session_id: session_id.to_owned(), quirks, turn_text }
    }

    pub fn turn_text(&self) -> MutexGuard<'_, TurnText> {
        locked(&self.turn_text)
    }

    /// Sends an update that the client does not show in the thread. Errors are ignored: sending fails only once the
    /// client has gone, which ends this process.
    pub fn notify(&self, update: SessionUpdate) {
        let notification = SessionNotification::new(self.session_id.clone(), update);
        let _ = UntypedMessage::new("session/update", notification)
            .and_then(|message| self.client.send_notification(message));
    }

    /// Sends an update that the client shows, other than the agent's text.
    pub fn send(&self, update: SessionUpdate) {
        self.turn_text().add_other_update();
        self.notify(update);
    }

    fn send_text(&self, text: Option<String>) {
        if let Some(text) = text {
            self.notify(SessionUpdate::AgentMessageChunk(ContentChunk::new(text_block(text))));
        }
    }

    /// Any untrusted text in `markdown` must already be sanitized.
    pub fn send_markdown(&self, markdown: &str) {
        self.send_text(self.turn_text().add(blocks(markdown)));
    }

    /// Sends a part of an answer that is being written. It must already be sanitized.
    pub fn send_answer_part(&self, markdown: String) {
        self.turn_text().add_answer_part(false);
        self.send_text(Some(markdown));
    }

    /// Like [`Self::send_answer_part`], for the last part.
    pub fn send_answer_end(&self, markdown: &str) {
        self.turn_text().add_answer_part(true);
        self.send_text(Some(blocks(markdown)));
    }

    /// Sends our own message. Any untrusted text in it must already be sanitized.
    pub fn send_notice(&self, markdown: &str) {
        self.send_text(self.turn_text().add(quoted(markdown)));
    }

    /// Like [`Self::send_notice`], for a message that may wait for the next one.
    pub fn send_minor_notice(&self, markdown: &str) {
        self.send_text(self.turn_text().add_minor(quoted(markdown)));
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

    /// Makes the client show all that has been said, with the footer below it.
    pub fn flush(&self, footer: &Footer) {
        let mut turn_text = self.turn_text();
        loop {
            self.send_text(turn_text.finish(footer));
            if !turn_text.close_message() {
                return;
            }
            self.notify(t3code_quirks::flush_update());
        }
    }

    /// Opens the client's permission dialog. The future gives the client's reply.
    pub fn show_card(&self, request: &Request) -> impl Future<Output = Option<Value>> + use<> {
        let card = t3code_quirks::permission_card(&self.session_id, request);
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
