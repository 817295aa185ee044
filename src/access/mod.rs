//! Who may see and do what.

mod caller;
mod doorkeeper;
mod grant;
mod roster;
mod t3code;
pub mod token;
mod verifier;

pub use caller::Caller;
pub use doorkeeper::Doorkeeper;
pub use grant::{Grant, Main, Process, enter};
pub use roster::{Paired, Roster};
pub use t3code::Installation;
pub use verifier::{Credential, Verifier};
