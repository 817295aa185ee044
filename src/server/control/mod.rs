//! Serves the control table, which acts, on its own socket and on the paired devices' listener.

pub mod fuzz;
mod listener;
mod socket;
mod table;

pub use listener::serve as serve_devices;
pub use socket::serve;
pub use table::Acting;
