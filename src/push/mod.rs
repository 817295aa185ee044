//! Web Push to paired devices. This only reads the index, and connects only to the push service that a device names.

mod courier;
mod endpoint;
pub mod fuzz;
mod lookout;
mod mailbox;
mod news;
mod post;
mod vapid;

pub use post::Push;
