//! Passes on the answers that an agent on a peer is writing.

use std::time::Duration;

use uuid::Uuid;

use super::Peers;
use crate::{
    live::AnswerWriter,
    model::{LiveEvent, LiveParams},
};

const RETRY_AFTER_LOSS: Duration = Duration::from_millis(500);
/// A peer refuses if it is too old to stream, or has too many subscribers, and neither changes soon.
const RETRY_AFTER_REFUSAL: Duration = Duration::from_secs(30);

impl Peers {
    /// Writes the answers of the peer's conversation `id` to `writer`, across losses of the link. It never returns.
    pub async fn relay_answers(self, name: String, id: Uuid, mut writer: AnswerWriter) {
        writer.next_switch().await;
        loop {
            let pause = self.relay_until_lost(&name, id, &mut writer).await;
            writer.end(true);
            tokio::time::sleep(pause).await;
        }
    }

    /// Returns how long to wait before the next try.
    async fn relay_until_lost(&self, name: &str, id: Uuid, writer: &mut AnswerWriter) -> Duration {
        let params = LiveParams { target: id.to_string() };
        let Some(mut replies) = self.sender(name).and_then(|requests| requests.subscribe(&params)) else {
            return RETRY_AFTER_LOSS;
        };
        while let Some(reply) = replies.recv().await {
            match reply.outcome() {
                Ok(LiveEvent::Start { id, text, lacks_beginning }) => writer.start(&id, &text, lacks_beginning),
                Ok(LiveEvent::Delta { text }) => writer.append(&text),
                Ok(LiveEvent::End { interrupted }) => writer.end(interrupted),
                Ok(LiveEvent::Heartbeat | LiveEvent::Unknown) => {}
                Err(_) => return RETRY_AFTER_REFUSAL,
            }
        }
        RETRY_AFTER_LOSS
    }
}
