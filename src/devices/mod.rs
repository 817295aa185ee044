//! Pairing phones and browsers, and revoking them.

mod door;
pub mod fuzz;
mod invitations;
mod pairing;

pub use door::{Door, Site};
pub use pairing::{Devices, Parts};
