//! Settings, and the pinned identity of this environment.

mod default_addresses;
mod devices;
pub mod json_file;
pub mod last_valid;
mod managed;
pub mod pin;
mod resolved;
mod restart_keys;
mod settings;
pub mod toml_file;
mod user_file;
mod values;

pub use devices::DeviceSettings;
pub use managed::ManagedSettings;
pub use resolved::ResolvedConfig;
pub use restart_keys::keys_that_need_restart;
pub use settings::*;
pub use values::*;
