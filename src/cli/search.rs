use super::{
    context::CommandContext,
    output::{DIM, PLAIN},
};
use crate::model::{Matches, Result, SearchParams, short_id, text::one_line};

/// Find text in titles, messages, commands and errors, in any case
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass search login test")]
pub struct Args {
    /// The text to find; several words are one phrase
    #[arg(required = true, value_name = "TEXT")]
    words: Vec<String>,
    /// The most matches to show [default: 100]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Only this environment: an id, a label, a peer's name or `local`
    #[arg(long, alias = "env", value_name = "NAME")]
    environment: Option<String>,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let params = SearchParams {
        q: args.words.join(" "),
        limit: args.limit,
        environment: args.environment,
        ..SearchParams::default()
    };
    let output = context.output;
    let found: Matches = context.client().await?.call(params).await?;
    let lines = found.matches.iter().map(|found| {
        let short_id = short_id(found.conversation_id);
        format!("{}  {}\n", output.paint(DIM, &short_id), output.paint(PLAIN, &one_line(&found.snippet, 500)))
    });
    output.result(&found, || lines.collect())?;
    if found.matches.is_empty() {
        output.print_notice("No title or message matches.");
    }
    for gap in &found.gaps {
        output.print_notice(&format!("Incomplete: {}", gap.message));
    }
    Ok(())
}
