//! The transports. `read` and `control` serve the two method tables, and the other files are what both share.

pub mod admin;
mod auth;
mod bind;
mod connection_limits;
pub mod control;
pub mod http;
pub mod local_socket;
pub mod page;
pub mod read;

use std::{pin::Pin, time::Duration};

pub use auth::{AllowedHosts, parse_credential};
pub use bind::{BoundListener, bind};
pub use connection_limits::ConnectionSlot;
use tokio::io::AsyncWrite;
use tokio_io_timeout::TimeoutWriter;

/// A client that reads nothing for this long is disconnected, so that it does not hold a connection for ever.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

fn with_write_timeout<W: AsyncWrite>(writer: W) -> Pin<Box<TimeoutWriter<W>>> {
    let mut writer = TimeoutWriter::new(writer);
    writer.set_timeout(Some(WRITE_TIMEOUT));
    Box::pin(writer)
}
