//! The ways in: the local socket, HTTP, and the socket on which the sidecar itself is managed.

pub mod admin;
mod auth;
mod bind;
mod gate;
pub mod http;
pub mod local;
pub mod page;
mod routes;

use std::{pin::Pin, time::Duration};

pub use auth::{AllowedHosts, credential_in};
pub use bind::{Bound, bind};
pub use gate::Ticket;
use tokio::io::AsyncWrite;
use tokio_io_timeout::TimeoutWriter;

/// A client that takes nothing for this long is dropped, so that it does not hold its place for ever.
const STALLED_AFTER: Duration = Duration::from_secs(60);

fn impatient<W: AsyncWrite>(writer: W) -> Pin<Box<TimeoutWriter<W>>> {
    let mut writer = TimeoutWriter::new(writer);
    writer.set_timeout(Some(STALLED_AFTER));
    Box::pin(writer)
}
