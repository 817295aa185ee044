use std::io::IsTerminal;

use serde_json::json;

use super::{
    context::CommandContext,
    entries::{print_page, print_update},
    streamed_logs,
};
use crate::{
    client::TranscriptFollower,
    model::{DEFAULT_PAGE_ENTRIES, Result, text::inert},
};

/// Print a conversation's transcript
#[derive(clap::Args)]
#[command(after_help = "Examples:
  herdr-spyglass logs 1a2b3c4d --tail 20 --follow
  herdr-spyglass wait 1a2b3c4d && herdr-spyglass logs 1a2b3c4d --last-response")]
pub struct Args {
    /// An id, an id prefix, a path, a native session id, a pane id or a workspace's label
    target: String,
    /// How many of the newest entries to print [default: 100]
    #[arg(short = 'n', long, value_name = "N")]
    tail: Option<u32>,
    /// Go on printing new entries
    #[arg(short, long)]
    follow: bool,
    /// Print only the answer to the last prompt, if the agent has finished it
    #[arg(long, conflicts_with_all = ["tail", "follow"])]
    last_response: bool,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let output = context.output;
    let mut client = context.client().await?;
    let row = client.conversation(&args.target).await?;
    if args.last_response {
        let entry = client.last_response(&row).await?;
        if entry.clipped {
            output.print_notice("Gap: the answer was cut short");
        }
        let result = json!({ "conversation_id": row.id, "text": entry.text, "entry": entry });
        return output.result(&result, || format!("{}\n", inert(entry.text.trim_end())));
    }
    let tail = args.tail.unwrap_or(DEFAULT_PAGE_ENTRIES);
    let uses_default_tail = args.tail.is_none();
    if !args.follow {
        return print_page(output, &client.tail(&row.id.to_string(), tail).await?, uses_default_tail);
    }
    let mut follower = TranscriptFollower::open(context, row.id, tail).await?;
    if !output.json && std::io::stdout().is_terminal() {
        return streamed_logs::follow(context, follower, row.id, uses_default_tail).await;
    }
    loop {
        if let Some(update) = follower.next().await? {
            print_update(output, &update, uses_default_tail)?;
        }
    }
}
