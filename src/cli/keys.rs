use super::{
    context::CommandContext,
    receipt::{self, CommandIdArg},
};
use crate::model::{KeysParams, Result};

/// Press one key at a screen that is not shown as a request
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  herdr-spyglass screen 1a2b3c4d\n  herdr-spyglass keys 1a2b3c4d esc --screen DIGEST"
)]
pub struct Args {
    /// An id, an id prefix, a path, a native session id, a pane id or a workspace's label
    target: String,
    /// up, down, left, right, enter, esc, tab, space, y, n or a digit
    key: String,
    /// The digest of the screen that you saw, which `screen` prints
    #[arg(long, value_name = "DIGEST")]
    screen: String,
    #[command(flatten)]
    command: CommandIdArg,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<u8> {
    let params = KeysParams { command_id: args.command.id(), target: args.target, key: args.key, screen: args.screen };
    receipt::print(context, &context.act(params).await?, "Pressed the key in")
}
