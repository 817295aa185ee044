use super::context::CommandContext;
use crate::model::{FocusParams, Result};

/// Show a conversation's pane in herdr
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass focus 1a2b3c4d")]
pub struct Args {
    /// An id, an id prefix, a path, a native session id, a pane id or a workspace's label
    target: String,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let place = context.act(FocusParams { target: args.target }).await?;
    let pane = format!("pane {} in herdr session {}", place.location.pane_id, place.location.herdr_session);
    context.output.result(&place, || context.output.fields([("focused", Some(pane))]))
}
