//! Being a client of the sidecar: starting it, calling it, and following what it says.

pub mod admin;
mod answer_appender;
mod answer_feed;
#[cfg(test)]
mod answer_tests;
mod connection;
mod control_calls;
mod feed;
mod follow;
mod history;
pub mod launch;
mod partial_answer;
mod permission;
pub mod stable_binary;
mod wait_status;
mod wait_turn;
pub mod watchdog;

pub use answer_appender::{AnswerAppender, AnswerFormat, OutputPiece, writing_status};
pub use answer_feed::AnswerFeed;
pub use connection::{MAX_REPLY_BYTES, SidecarClient, connection_lost};
pub use control_calls::new_command_id;
pub use feed::LiveListing;
pub use follow::{TranscriptFollower, TranscriptUpdate};
pub use launch::SidecarLauncher;
pub use partial_answer::{ENTRY_TIMEOUT, PartialAnswer, PartialAnswerTracker};
pub use wait_turn::{PromptOutcome, PromptWaiter};
