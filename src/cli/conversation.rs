//! `compact`, `clear`, `model` and `mode`.

use super::{
    context::CommandContext,
    receipt::{self, CommandIdArg},
};
use crate::model::{ClearParams, CompactParams, ConfigureParams, Result};

#[derive(clap::Args)]
pub struct Args {
    /// An id, an id prefix, a path, a native session id, a pane id or a workspace's label
    target: String,
    #[command(flatten)]
    command: CommandIdArg,
}

#[derive(clap::Args)]
pub struct SettingArgs {
    /// An id, an id prefix, a path, a native session id, a pane id or a workspace's label
    target: String,
    /// Without it, the choices are listed
    name: Option<String>,
    #[command(flatten)]
    command: CommandIdArg,
}

pub async fn compact(context: &CommandContext, args: Args) -> Result<u8> {
    let receipt = context.act(CompactParams { command_id: args.command.id(), target: args.target }).await?;
    receipt::print(context, &receipt, "Compacted")
}

pub async fn clear(context: &CommandContext, args: Args) -> Result<u8> {
    let receipt = context.act(ClearParams { command_id: args.command.id(), target: args.target }).await?;
    receipt::print(context, &receipt, "Cleared")
}

pub async fn model(context: &CommandContext, args: SettingArgs) -> Result<u8> {
    let params = ConfigureParams { command_id: args.command.id(), target: args.target, model: args.name, mode: None };
    receipt::print(context, &context.act(params).await?, "Switched")
}

pub async fn mode(context: &CommandContext, args: SettingArgs) -> Result<u8> {
    let params = ConfigureParams { command_id: args.command.id(), target: args.target, model: None, mode: args.name };
    receipt::print(context, &context.act(params).await?, "Switched")
}
