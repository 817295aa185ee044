//! The page as a paired device gets it.

mod answering;
pub mod handset;
pub mod line;
mod managing;
mod notifications;
mod pairing;
mod talking;
