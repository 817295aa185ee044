//! Settings, and the pinned identity of this environment.

mod devices;
pub mod json_file;
mod managed;
pub mod pin;
mod resolved;
mod settings;
pub mod toml_file;
mod user_file;
mod values;

pub use devices::{DEFAULT_DEVICES_LISTEN, DeviceSettings};
pub use managed::ManagedSettings;
pub use resolved::ResolvedConfig;
pub use settings::*;
pub use values::*;
