//! What the commands that act have in common.

use super::context::CommandContext;
use crate::{
    client::new_command_id,
    model::{CommandId, Receipt, ReceiptState, Result, UNCONFIRMED_EXIT_CODE, short_id, text::inert_line},
};

#[derive(clap::Args)]
pub struct CommandIdArg {
    /// Your own name for this act. Repeated within 24 hours, it does nothing and gives the receipt
    #[arg(long, value_name = "ID")]
    pub command_id: Option<String>,
}

impl CommandIdArg {
    pub fn id(&self) -> CommandId {
        self.command_id.as_deref().map_or_else(new_command_id, CommandId::from)
    }
}

/// `done` is a phrase such as "Sent to". It precedes the conversation's id if the agent has confirmed the act.
pub fn describe(receipt: &Receipt, done: &str) -> String {
    let conversation = short_id(receipt.conversation_id);
    let command_id = &receipt.command_id;
    let headline = match receipt.state {
        ReceiptState::Applied => format!("{done} {conversation}."),
        ReceiptState::Queued => {
            let due = receipt.not_before.map(|time| format!(", due {}", time.to_local())).unwrap_or_default();
            format!("Queued for {conversation} as {command_id}{due}.")
        }
        ReceiptState::Dropped => format!("Dropped for {conversation}."),
        ReceiptState::Unconfirmed => {
            let sign = if receipt.turn_started {
                "has begun a turn, but its record does not show this prompt"
            } else {
                "has not replied"
            };
            format!(
                "Unconfirmed: {conversation} {sign}. The act {command_id} will not be repeated; look with `screen`."
            )
        }
    };
    let note = receipt.note.as_deref().map(|note| format!(" Note: {}.", inert_line(note, 400))).unwrap_or_default();
    format!("{headline}{note}\n")
}

pub fn exit_code(receipt: &Receipt) -> u8 {
    if receipt.state == ReceiptState::Unconfirmed { UNCONFIRMED_EXIT_CODE } else { 0 }
}

/// Returns the exit code.
pub fn print(context: &CommandContext, receipt: &Receipt, done: &str) -> Result<u8> {
    receipt.check_not_dropped()?;
    Ok(context.output.result_with_code(exit_code(receipt), receipt, || describe(receipt, done)))
}
