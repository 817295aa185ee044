//! The events of one conversation's live answers. It outlasts restarts of the sidecar.

use std::time::Duration;

use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::{
    connection::SidecarClient,
    feed::{RECONNECT_INTERVAL, SILENCE_TIMEOUT},
};
use crate::{
    model::{Code, LiveEvent, LiveParams},
    platform::Dirs,
};

/// A refusal, such as for too many subscribers, lasts longer than a restart.
const RETRY_AFTER_REFUSAL: Duration = Duration::from_secs(5);
/// Beyond this many unread events we stop reading, and the sidecar then joins its deltas.
const MAX_UNREAD_EVENTS: usize = 64;
/// A client formats the whole answer after each read, so it waits a millisecond between reads for so many bytes of it.
const BYTES_PER_MILLISECOND_OF_REST: usize = 400;

/// The bridge sends deltas for as long as this lives. It never starts a sidecar, and gives no heartbeats.
pub struct AnswerFeed {
    events: mpsc::Receiver<LiveEvent>,
    answer_bytes: usize,
    next_read_at: Instant,
    _subscriber: AbortOnDropHandle<()>,
}

impl AnswerFeed {
    pub fn open(dirs: &Dirs, conversation_id: Uuid) -> Self {
        let (sender, events) = mpsc::channel(MAX_UNREAD_EVENTS);
        let subscriber = tokio::spawn(subscribe(dirs.clone(), conversation_id, sender));
        Self { events, answer_bytes: 0, next_read_at: Instant::now(), _subscriber: AbortOnDropHandle::new(subscriber) }
    }

    /// Waits for an event, and returns all that have come. Safe to cancel.
    pub async fn next_events(&mut self) -> Vec<LiveEvent> {
        sleep_until(self.next_read_at).await;
        let mut events = Vec::new();
        if self.events.recv_many(&mut events, MAX_UNREAD_EVENTS).await == 0 {
            std::future::pending::<()>().await;
        }
        for event in &events {
            self.answer_bytes = match event {
                LiveEvent::Start { text, .. } => text.len(),
                LiveEvent::Delta { text } => self.answer_bytes + text.len(),
                _ => 0,
            };
        }
        let rest = Duration::from_millis((self.answer_bytes / BYTES_PER_MILLISECOND_OF_REST) as u64);
        self.next_read_at = Instant::now() + rest;
        events
    }
}

/// Losing the sidecar and finding it again each give an interrupted `End`, since the answer may have ended unseen.
/// If it has not, a `Start` with the same id follows.
async fn subscribe(dirs: Dirs, conversation_id: Uuid, events: mpsc::Sender<LiveEvent>) {
    const INTERRUPTED: LiveEvent = LiveEvent::End { interrupted: true };
    let mut was_lost = false;
    loop {
        let mut client = SidecarClient::for_read_socket(&dirs);
        let mut event = match client.call(LiveParams { target: conversation_id.to_string() }).await {
            Ok(event) => event,
            Err(error) => {
                let is_unreachable = matches!(error.code, Code::EnvironmentError | Code::NotFound);
                sleep(if is_unreachable { RECONNECT_INTERVAL } else { RETRY_AFTER_REFUSAL }).await;
                continue;
            }
        };
        if was_lost {
            let _ = events.send(INTERRUPTED).await;
        }
        loop {
            if !matches!(event, LiveEvent::Heartbeat | LiveEvent::Unknown) {
                let _ = events.send(event).await;
            }
            let Ok(Ok(next)) = timeout(SILENCE_TIMEOUT, client.next()).await else { break };
            event = next;
        }
        was_lost = true;
        let _ = events.send(INTERRUPTED).await;
        sleep(RECONNECT_INTERVAL).await;
    }
}
