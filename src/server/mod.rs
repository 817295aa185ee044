//! The transports. `read` and `control` serve the two method tables, and the other files are what both share.

pub mod admin;
mod auth;
mod bind;
pub mod control;
mod gate;
pub mod http;
pub mod local;
pub mod page;
pub mod read;

use std::{pin::Pin, time::Duration};

pub use auth::{AllowedHosts, credential_in};
pub use bind::{Bound, bind};
pub use gate::Ticket;
use tokio::io::AsyncWrite;
use tokio_io_timeout::TimeoutWriter;

/// A client that reads nothing for this long is disconnected, so that it does not hold a connection for ever.
const STALLED_AFTER: Duration = Duration::from_secs(60);

fn impatient<W: AsyncWrite>(writer: W) -> Pin<Box<TimeoutWriter<W>>> {
    let mut writer = TimeoutWriter::new(writer);
    writer.set_timeout(Some(STALLED_AFTER));
    Box::pin(writer)
}
