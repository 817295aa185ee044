//! Line-based streams with a limit on the length of a line.

use std::io;

use bytes::BytesMut;
use futures_util::StreamExt;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::codec::{Decoder, FramedRead, LinesCodec, LinesCodecError};

/// A line that cannot be used. Only that line is lost, and the stream continues.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadLine {
    #[error("a line is longer than {0} bytes")]
    TooLong(usize),
    #[error("a line is not UTF-8")]
    NotText,
}

pub struct LineReader<R>(FramedRead<R, LenientCodec>);

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub fn new(reader: R, max_bytes: usize) -> Self {
        Self(FramedRead::new(reader, LenientCodec(LinesCodec::new_with_max_length(max_bytes))))
    }

    /// Returns `None` once the stream has ended or failed. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Result<String, BadLine>> {
        self.0.next().await?.ok()
    }

    /// Puts back bytes that were read from the stream before this reader was created.
    pub fn put_back(&mut self, bytes: &[u8]) {
        self.0.read_buffer_mut().extend_from_slice(bytes);
    }

    /// Whatever has been read beyond the last line is lost.
    pub fn into_inner(self) -> R {
        self.0.into_inner()
    }

    pub fn get_mut(&mut self) -> &mut R {
        self.0.get_mut()
    }
}

pub async fn write_line(writer: &mut (impl AsyncWrite + Unpin), mut line: String) -> io::Result<()> {
    line.push('\n');
    writer.write_all(line.as_bytes()).await?;
    writer.flush().await
}

/// Turns the codec's errors into items, because an error would end the stream.
struct LenientCodec(LinesCodec);

impl LenientCodec {
    fn error_to_item(&self, outcome: Result<Option<String>, LinesCodecError>) -> Option<Result<String, BadLine>> {
        outcome.transpose().map(|line| {
            line.map_err(|error| match error {
                LinesCodecError::MaxLineLengthExceeded => BadLine::TooLong(self.0.max_length()),
                LinesCodecError::Io(_) => BadLine::NotText,
            })
        })
    }
}

impl Decoder for LenientCodec {
    type Item = Result<String, BadLine>;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Self::Item>> {
        let outcome = self.0.decode(buffer);
        Ok(self.error_to_item(outcome))
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Self::Item>> {
        let outcome = self.0.decode_eof(buffer);
        Ok(self.error_to_item(outcome))
    }
}
