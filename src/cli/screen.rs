use super::context::CommandContext;
use crate::model::{Result, Screen, ScreenFormat, text::inert_line};

/// Print what a conversation's pane shows now
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass screen 1a2b3c4d --format ansi | less -R")]
pub struct Args {
    /// An id, an id prefix, a path or a native session id
    target: String,
    /// `ansi` keeps colours [default: ansi on a terminal with colour, else text]
    #[arg(long, value_parser = ["text", "ansi"])]
    format: Option<String>,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let has_colour = args.format.map_or(context.output.colour, |format| format == "ansi");
    let format = if has_colour { ScreenFormat::Ansi } else { ScreenFormat::Text };
    let screen = context.client().await?.screen(&args.target, format).await?;
    context.output.print_notice(&label(&screen));
    if screen.takes_keys {
        let command = format!("herdr-spyglass keys {} KEY --screen {}", inert_line(&args.target, 200), screen.digest);
        context.output.print_notice(&format!("To press a key at this screen: {command}"));
    }
    context.output.result(&screen, || render(&screen))
}

pub fn label(screen: &Screen) -> String {
    format!("Terminal view at {}: {}", screen.captured_at.to_readable(), screen.label())
}

/// The sidecar has already removed every escape sequence but colours.
pub fn render(screen: &Screen) -> String {
    format!("{}{}\n", screen.text.trim_end(), if screen.format == ScreenFormat::Ansi { "\x1b[0m" } else { "" })
}
