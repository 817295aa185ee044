//! Where the writer and the readers of one conversation's answers find each other.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use tokio::sync::watch;

use super::{AnswerReader, AnswerWriter};
use crate::{model::ConversationKey, platform::locked};

/// The newest answer. Only this is kept, so a reader that is slow or hung costs nothing and delays nobody.
#[derive(Default)]
pub(super) struct Answer {
    /// It is 0 before the first answer, and grows whenever the text is replaced.
    pub serial: u64,
    pub id: String,
    pub text: String,
    pub lacks_beginning: bool,
    pub state: AnswerState,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum AnswerState {
    Open,
    #[default]
    Finished,
    Interrupted,
}

#[derive(Default)]
pub(super) struct Channel {
    pub answer: watch::Sender<Answer>,
    pub reader_count: watch::Sender<usize>,
}

/// A writer and a reader that nobody else can find.
pub fn private_channel() -> (AnswerWriter, AnswerReader) {
    let channel = Arc::<Channel>::default();
    (AnswerWriter::new(channel.clone()), AnswerReader::new(channel))
}

/// Several processes may claim one conversation, so each has a channel of its own.
type ChannelKey = (ConversationKey, u32);

#[derive(Clone, Default)]
pub struct LiveAnswers(Arc<Mutex<HashMap<ChannelKey, Weak<Channel>>>>);

impl LiveAnswers {
    pub fn writer(&self, key: ConversationKey, agent_pid: u32) -> AnswerWriter {
        AnswerWriter::new(self.channel((key, agent_pid)))
    }

    pub fn reader(&self, key: ConversationKey, agent_pid: u32) -> AnswerReader {
        AnswerReader::new(self.channel((key, agent_pid)))
    }

    fn channel(&self, key: ChannelKey) -> Arc<Channel> {
        let mut channels = locked(&self.0);
        channels.retain(|_, channel| channel.strong_count() > 0);
        let channel = channels.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        channels.insert(key, Arc::downgrade(&channel));
        channel
    }
}
