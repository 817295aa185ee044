//! Serves the control table, which acts, on its own socket and on the paired devices' listener.

mod device_routes;
mod dispatch;
pub mod fuzz;
mod socket;

pub use device_routes::serve as serve_devices;
pub use dispatch::ControlServices;
pub use socket::serve;
