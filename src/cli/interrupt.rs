use super::{
    context::CommandContext,
    receipt::{self, CommandIdArg},
};
use crate::model::{Call, CommandParams, Error, InterruptParams, Result, TurnId};

/// Stop an agent's turn, its dialogs and its foreground command
#[derive(clap::Args)]
#[command(
    after_help = "Queued prompts are held until someone sends again.\n\nExample:\n  herdr-spyglass interrupt 1a2b3c4d"
)]
pub struct Args {
    /// An id, an id prefix, a path, a native session id, a pane id or a workspace's label
    target: String,
    /// The turn's id, so that no later one is stopped [default: the one under way]
    #[arg(long, value_name = "ID")]
    turn: Option<String>,
    #[command(flatten)]
    command: CommandIdArg,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<u8> {
    let command_id = args.command.id();
    // A retry must not be aimed at whichever turn is under way now.
    if args.turn.is_none()
        && args.command.command_id.is_some()
        && let Ok(receipt) = context.act(CommandParams { command_id: command_id.clone() }).await
    {
        let row = context.client().await?.conversation_to_act_on(&args.target).await?;
        if receipt.method != InterruptParams::NAME || !row.has_id(receipt.conversation_id) {
            return Err(Error::command_id_reused());
        }
        return receipt::print(context, &receipt, "Interrupted");
    }
    let turn_id = match args.turn {
        Some(turn) => turn.into(),
        None => current_turn(context, &args.target).await?,
    };
    let receipt = context.act(InterruptParams { command_id, target: args.target, turn_id }).await?;
    receipt::print(context, &receipt, "Interrupted")
}

/// With no turn under way, returns an id that matches no turn, so that the sidecar gives the reason for refusing.
async fn current_turn(context: &CommandContext, target: &str) -> Result<TurnId> {
    let row = context.client().await?.conversation_to_act_on(target).await?;
    Ok(row.turn.map_or_else(|| "none".into(), |turn| turn.id))
}
