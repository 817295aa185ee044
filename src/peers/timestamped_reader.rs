//! A reader that records when bytes arrive, since a whole line can take a long time on a slow link.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use tokio::{
    io::{AsyncRead, ReadBuf},
    time::Instant,
};

pub struct TimestampedReader<R> {
    reader: R,
    /// When the last bytes came, or else when the reader was created.
    pub last_bytes_at: Instant,
    /// When the first bytes came since this field was last cleared.
    pub first_bytes_at: Option<Instant>,
}

impl<R> TimestampedReader<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, last_bytes_at: Instant::now(), first_bytes_at: None }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for TimestampedReader<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let outcome = Pin::new(&mut self.reader).poll_read(context, buffer);
        if buffer.filled().len() > before {
            self.last_bytes_at = Instant::now();
            self.first_bytes_at.get_or_insert_with(Instant::now);
        }
        outcome
    }
}
