//! Who may see and do what.

mod authenticator;
mod authorize;
mod caller;
mod device_store;
mod grant;
mod operation;
mod principal;
mod t3code;
mod t3code_verifier;
pub mod token;

pub use authenticator::Authenticator;
pub use authorize::authorize;
pub use caller::Caller;
pub use device_store::{DeviceStore, PairedDevice};
pub use grant::{EntryPoint, Grant, ThisProgram, run_entry_point};
pub use operation::{Operation, RunFacts};
pub use principal::{AgentRights, Principal};
pub use t3code::T3codeInstallation;
pub use t3code_verifier::{Credential, T3codeVerifier};
