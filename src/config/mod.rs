//! Settings, and the pinned identity of this environment.

mod devices;
pub mod edit;
pub mod json_edit;
mod managed;
pub mod pin;
mod resolved;
mod settings;
mod user_file;
mod values;

pub use devices::{DEFAULT_DEVICES_LISTEN, DeviceSettings};
pub use managed::ManagedSettings;
pub use resolved::Resolved;
pub use settings::*;
pub use values::*;
