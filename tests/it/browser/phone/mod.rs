//! The page as a paired device gets it.

mod answering;
mod managing;
mod notifications;
pub mod paired_browser;
mod pairing;
mod prompting;
mod proxy;
