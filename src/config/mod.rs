//! Settings, and the pinned identity of this environment.

pub mod edit;
pub mod pin;
mod settings;

pub use settings::*;
