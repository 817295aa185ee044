//! An Agent Client Protocol agent on stdio, whose sessions show conversations. It is an ordinary client of the sidecar.

mod bound_commands;
mod cancel;
mod control_client;
mod conversation_commands;
mod conversation_list;
mod conversation_picker;
mod conversation_view;
mod diff_command;
pub mod fuzz;
mod methods;
mod open_requests;
mod pending_turn;
mod prompt_images;
mod request_text;
mod sanitize_markdown;
mod session;
mod session_binding;
mod session_options;
mod setting;
mod slash_commands;
mod streamed_answers;
pub mod t3code_quirks;
mod t3code_revert_guard;
mod thread_notices;
mod transcript_renderer;
mod transport;
mod turn_text;
mod unfinished_markdown;
mod update_sender;

pub use transport::serve;
