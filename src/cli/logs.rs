use serde_json::json;

use super::{context::CommandContext, entries::render, output::Output};
use crate::{
    client::{TranscriptFollower, TranscriptUpdate},
    model::{DEFAULT_PAGE_ENTRIES, GapKind, Result, TranscriptPage, text::inert},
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
        return print(output, &client.tail(&row.id.to_string(), tail).await?, uses_default_tail);
    }
    let mut follower = TranscriptFollower::open(context, row.id, tail).await?;
    loop {
        match follower.next().await? {
            Some(TranscriptUpdate::History(page)) => print(output, &page, uses_default_tail)?,
            Some(TranscriptUpdate::Entries(page)) => print(output, &page, false)?,
            Some(TranscriptUpdate::Rewound) => {
                output.print_notice("The conversation was rewound; some entries above may be undone.")
            }
            Some(TranscriptUpdate::Waiting(error)) => output.print_notice(&format!("Waiting: {error}")),
            None => {}
        }
    }
}

fn print(output: Output, page: &TranscriptPage, reports_older_entries: bool) -> Result<()> {
    for gap in &page.gaps {
        let is_reported = match gap.kind {
            GapKind::OlderEntries => reports_older_entries,
            GapKind::NewerEntries => false,
            _ => true,
        };
        if is_reported {
            output.print_notice(&format!("Gap: {}", gap.explanation()));
        }
    }
    output.result(page, || render(output, page))
}
