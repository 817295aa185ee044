//! Acting on a conversation: through its bridge if it has one, and otherwise through its pane.

mod actor;
mod attach;
mod attempt;
mod audit;
mod command_signs;
mod controller;
mod deeds;
pub mod fuzz;
mod input_box;
mod journal;
mod keeper;
mod locks;
mod managing;
mod pane;
mod pasted_text;
mod prompt;
mod queue;
mod rules;
mod typing;

pub use actor::Actor;
pub use attach::{attach, check_attach_exists};
pub use attempt::Deed;
pub use audit::{Audit, AuditLine};
pub use controller::{Controller, Parts};
pub use input_box::shows_menu;
pub use pane::herdr_error;
pub use rules::check_prompt;
