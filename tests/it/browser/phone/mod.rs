//! The page as a paired device gets it.

mod answering;
mod attaching;
mod changes;
mod dialogs;
mod layout;
pub mod live;
mod managing;
mod menu;
mod notifications;
mod outage;
pub mod paired_browser;
mod pairing;
mod prompting;
mod proxy;
mod receipts;
mod request_facts;
#[cfg(unix)]
mod resuming;
mod review;
mod send_later;
mod starting;
mod statuses;
mod subscription;
mod unsent;
#[cfg(unix)]
mod worktrees;
