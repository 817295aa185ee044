//! The commands that act on one queued prompt, and the words for what it waits for.

use super::{
    context::CommandContext,
    receipt::{self, CommandIdArg},
};
use crate::model::{CancelParams, Code, CommandId, QueuedPrompt, Result, SendNowParams, text::inert_line};

#[derive(clap::Args)]
struct PromptChoice {
    /// An id, an id prefix, a path, a native session id, a pane id or a workspace's label
    target: String,
    /// The prompt's id, which `send` and `show` print; needed if several are queued
    prompt_id: Option<String>,
    #[command(flatten)]
    command: CommandIdArg,
}

/// Cancel a queued prompt
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass cancel 1a2b3c4d")]
pub struct CancelArgs {
    #[command(flatten)]
    choice: PromptChoice,
}

/// Send a queued prompt that is held or not yet due
#[derive(clap::Args)]
#[command(after_help = "It goes as soon as the agent is idle.\n\nExample:\n  herdr-spyglass send-now 1a2b3c4d")]
pub struct SendNowArgs {
    #[command(flatten)]
    choice: PromptChoice,
}

pub async fn cancel(context: &CommandContext, CancelArgs { choice }: CancelArgs) -> Result<u8> {
    let prompt_command_id = choice.find(context).await?;
    let params = CancelParams { command_id: choice.command.id(), target: choice.target, prompt_command_id };
    receipt::print(context, &context.act(params).await?, "Cancelled the prompt for")
}

pub async fn send_now(context: &CommandContext, SendNowArgs { choice }: SendNowArgs) -> Result<u8> {
    let prompt_command_id = choice.find(context).await?;
    let params = SendNowParams { command_id: choice.command.id(), target: choice.target, prompt_command_id };
    receipt::print(context, &context.act(params).await?, "The prompt is next for")
}

/// What a queued prompt waits for, apart from an idle agent.
pub fn wait_label(prompt: &QueuedPrompt) -> Option<String> {
    let time = prompt.not_before.map(|time| format!("due {}", time.to_local()));
    let hold = match (prompt.held, prompt.held_by_typing) {
        (_, true) => Some("held since a prompt was typed at the terminal; `send-now` or `cancel` it"),
        (true, false) => Some("held until your next `send`"),
        (false, false) => None,
    };
    let parts: Vec<&str> = time.as_deref().into_iter().chain(hold).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

impl PromptChoice {
    async fn find(&self, context: &CommandContext) -> Result<CommandId> {
        if let Some(id) = &self.prompt_id {
            return Ok(id.as_str().into());
        }
        let row = context.client().await?.conversation_to_act_on(&self.target).await?;
        match &row.queued_prompts[..] {
            [] => Err(Code::StateConflict.because("prompt_gone", "this conversation has no queued prompt")),
            [only] => Ok(only.command_id.clone()),
            several => {
                let named = several.iter().map(|it| format!("{} ({})", it.command_id, inert_line(&it.text, 40)));
                let message = format!("several prompts are queued; name one: {}", Vec::from_iter(named).join(", "));
                Err(Code::InvalidRequest.because("prompt_required", message))
            }
        }
    }
}
