//! The second method table, which acts, and its two doors: its own socket, and the paired devices' listener.

pub mod fuzz;
mod listener;
mod socket;
mod table;

pub use listener::serve as serve_devices;
pub use socket::serve;
pub use table::Acting;
