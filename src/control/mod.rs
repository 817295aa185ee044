//! Acting on a conversation: through its bridge if it has one, and otherwise through its pane.

mod agent_process;
mod approval_modes;
mod attach;
mod attempt;
mod authorizer;
mod bridge_call;
mod closing;
mod command_signs;
mod controller;
pub mod fuzz;
mod input_box;
mod interrupt;
mod judge;
mod local_caller;
mod locks;
mod pane;
mod pasted_text;
mod pipeline;
mod prompt;
mod queue;
mod recovery;
mod respond;
mod rules;
mod typed_prompt;
mod typing;

pub use agent_process::{LAUNCH, is_known_agent, may_not_ask};
pub use approval_modes::ApprovalModes;
pub use attach::{attach, check_attach_exists};
pub use attempt::Attempt;
pub use authorizer::Authorizer;
pub use controller::{Controller, Parts};
pub use input_box::shows_menu;
pub use local_caller::LocalCaller;
pub use pane::herdr_error;
pub use pipeline::Handler;
pub use rules::{PromptText, check_typable};
