//! What the writer and the readers of one conversation's answers share.

use tokio::sync::watch;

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
