//! Who may see and do what.

mod authorize;
mod caller;
mod doorkeeper;
mod grant;
mod operation;
mod principal;
mod roster;
mod t3code;
pub mod token;
mod verifier;

pub use authorize::authorize;
pub use caller::Caller;
pub use doorkeeper::Doorkeeper;
pub use grant::{Grant, Main, Process, enter};
pub use operation::{Operation, RunRequest};
pub use principal::{AgentRights, Principal};
pub use roster::{Paired, Roster};
pub use t3code::Installation;
pub use verifier::{Credential, Verifier};
