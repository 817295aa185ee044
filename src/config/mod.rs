//! Settings, and the state files that are read before anything else.

pub mod edit;
pub mod pin;
mod settings;
pub mod stored;

pub use settings::*;
