//! Web Push to paired devices. This only reads the index, and connects only to the push service that a device names.

mod detector;
mod device_record;
mod dispatcher;
mod endpoint;
mod failed_agents;
pub mod fuzz;
mod notification;
mod payload;
mod vapid_key;
mod web_push;

pub use dispatcher::PushDispatcher;
