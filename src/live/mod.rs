//! Passes the answers that are being written from the bridges to their readers, past the index and the disk.
//!
//! All that a reader tells a bridge is that it is there, which is why the read side may use this folder.

mod channels;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

pub use channels::{LiveAnswers, private_channel};
pub use reader::AnswerReader;
pub use writer::AnswerWriter;
