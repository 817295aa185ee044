//! `compact`, `clear`, `model` and `mode`.

use super::{
    context::CommandContext,
    output::{BAD, BOLD, DIM, Output, PLAIN},
    receipt::{self, CommandIdArg},
};
use crate::model::{
    Choice, ChoicesParams, ClearParams, CompactParams, ConfigureParams, ReceiptState, Result, short_id,
    text::inert_line,
};

const MAX_TEXT_CHARS: usize = 256;

#[derive(clap::Args)]
#[command(after_help = "It returns once the agent has begun.\n\n\
    Example:\n  herdr-spyglass compact 1a2b3c4d && herdr-spyglass wait 1a2b3c4d")]
pub struct CompactArgs {
    #[command(flatten)]
    act: ActArgs,
}

#[derive(clap::Args)]
#[command(after_help = "It prints the new conversation's id, which --json gives as new_conversation_id.\n\n\
    Example:\n  herdr-spyglass clear 1a2b3c4d")]
pub struct ClearArgs {
    #[command(flatten)]
    act: ActArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Your default model stays as it is.\n\n\
    Examples:\n  herdr-spyglass model 1a2b3c4d\n  herdr-spyglass model 1a2b3c4d gpt-5")]
pub struct ModelArgs {
    #[command(flatten)]
    act: ActArgs,
    /// The model to switch to [default: list them, with * beside the one in use]
    name: Option<String>,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  herdr-spyglass mode 1a2b3c4d\n  herdr-spyglass mode 1a2b3c4d plan")]
pub struct ModeArgs {
    #[command(flatten)]
    act: ActArgs,
    /// The mode to switch to, such as default or plan [default: list them, with * beside the one in use]
    name: Option<String>,
}

#[derive(clap::Args)]
struct ActArgs {
    /// An id, an id prefix, a path, a native session id, a pane id or a workspace's label
    target: String,
    #[command(flatten)]
    command: CommandIdArg,
}

pub async fn compact(context: &CommandContext, CompactArgs { act }: CompactArgs) -> Result<u8> {
    let receipt = context.act(CompactParams { command_id: act.command.id(), target: act.target }).await?;
    receipt::print(context, &receipt, "Began to compact")
}

pub async fn clear(context: &CommandContext, ClearArgs { act }: ClearArgs) -> Result<u8> {
    let receipt = context.act(ClearParams { command_id: act.command.id(), target: act.target }).await?;
    let done = match receipt.new_conversation_id.filter(|_| receipt.state == ReceiptState::Applied) {
        Some(id) => format!("Began the new conversation {} in place of", short_id(id)),
        None => "Began a new conversation in place of".to_owned(),
    };
    receipt::print(context, &receipt, &done)
}

pub async fn model(context: &CommandContext, ModelArgs { act, name }: ModelArgs) -> Result<u8> {
    let Some(name) = name else {
        let choices = context.act(ChoicesParams { target: act.target }).await?;
        let list = || render_choices(context.output, "model", choices.model.as_deref(), &choices.models);
        return context.output.result(&choices, list).map(|()| 0);
    };
    let done = format!("The model is now {} in", inert_line(&name, MAX_TEXT_CHARS));
    let params = ConfigureParams { command_id: act.command.id(), target: act.target, model: Some(name), mode: None };
    receipt::print(context, &context.act(params).await?, &done)
}

pub async fn mode(context: &CommandContext, ModeArgs { act, name }: ModeArgs) -> Result<u8> {
    let Some(name) = name else {
        let choices = context.act(ChoicesParams { target: act.target }).await?;
        let list = || render_choices(context.output, "mode", choices.mode.as_deref(), &choices.modes);
        return context.output.result(&choices, list).map(|()| 0);
    };
    let done = format!("The mode is now {} in", inert_line(&name, MAX_TEXT_CHARS));
    let params = ConfigureParams { command_id: act.command.id(), target: act.target, model: None, mode: Some(name) };
    receipt::print(context, &context.act(params).await?, &done)
}

/// The one in use is listed even if it is not among the choices, as with a model of the user's own provider.
fn render_choices(output: Output, noun: &str, current: Option<&str>, choices: &[Choice]) -> String {
    let unlisted = current.filter(|current| choices.iter().all(|choice| choice.name != *current));
    let unlisted = unlisted.map(|name| Choice { name: name.to_owned(), ..Choice::default() });
    let mut text = String::new();
    for choice in unlisted.iter().chain(choices) {
        let is_current = current == Some(&choice.name);
        text += if is_current { "* " } else { "  " };
        text += &output.paint(if is_current { BOLD } else { PLAIN }, &inert_line(&choice.name, MAX_TEXT_CHARS));
        if choice.skips_approvals {
            text += &output.paint(BAD.bold(), "  SKIPS APPROVALS");
        }
        if let Some(description) = &choice.description {
            text += &output.paint(DIM, &format!("  {}", inert_line(description, MAX_TEXT_CHARS)));
        }
        text.push('\n');
    }
    if current.is_none() {
        text += &format!("The {noun} in use is not known.\n");
    }
    if choices.is_empty() {
        text += &format!("This agent lists no {noun}s to switch to.\n");
    }
    text
}
