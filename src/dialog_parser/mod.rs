//! Reading a dialog off an agent's screen. It is known by its shape, so that one we have never seen is found too.

mod choice;
mod dialog;
mod key_hints;
mod layout;
mod list;
mod shape;
mod tabs;

pub use choice::RowChoice;
pub use dialog::{Dialog, DialogRow};
pub use key_hints::has_key_hint;
pub use list::POINTERS;
pub use shape::{read_pointed_list, read_raw};
pub use tabs::arrows_switch_tabs;
