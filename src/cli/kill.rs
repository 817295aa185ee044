use serde_json::json;

use super::context::Context;
use crate::{control, model::Result};

/// Close a conversation's pane on this machine, which ends its agent
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass kill 1a2b3c4d --force")]
pub struct Args {
    /// An id, an id prefix, a path or a native session id
    target: String,
    /// Required, because spyglass did not start this agent
    #[arg(long)]
    force: bool,
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    let mut client = context.client().await?;
    let row = client.conversation(&args.target).await?;
    control::may_kill(args.force)?;
    let (row, pane) = context.confirm(&mut client, &row).await?;
    pane.close().await?;
    let location = control::sole_pane(&row)?;
    let result = json!({ "conversation_id": row.id, "path": row.path, "closed": location });
    context.output.result(&result, || {
        context.output.fields([("closed", Some(format!("pane {} of {}", location.pane_id, row.path)))])
    })
}
