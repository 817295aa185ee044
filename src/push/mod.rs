//! Web Push to paired devices. It only reads the index, and speaks only to the push service that a device names.

mod courier;
mod endpoint;
pub mod fuzz;
mod lookout;
mod mailbox;
mod news;
mod post;
mod vapid;

pub use post::Push;
