//! Finding the dialogs that only an agent's screen shows, and telling the index of them. This only reads.

mod pane_reader;
mod pane_state;
mod request;
mod tracker;
mod watcher;

pub use request::is_dialog_id;
pub use watcher::{DialogCheck, DialogWatcher};
