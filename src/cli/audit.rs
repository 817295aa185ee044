use super::{
    context::CommandContext,
    output::{DIM, PLAIN},
};
use crate::model::{AuditLine, AuditParams, Result, short_id, text::inert_line};

/// Show who has tried which act, and what came of it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass audit --tail 20")]
pub struct Args {
    /// How many of the newest lines to print
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
    tail: u32,
}

pub async fn run(context: &CommandContext, args: &Args) -> Result<()> {
    let log = context.act(AuditParams { limit: args.tail }).await?;
    let lines = &log.entries;
    if lines.is_empty() {
        context.output.print_notice("Nothing has been tried yet.");
    }
    let render = |line: &AuditLine| {
        let time = context.output.paint(DIM, &line.at.to_readable());
        format!("{time}  {}\n", context.output.paint(PLAIN, &inert_line(&describe(line), 400)))
    };
    context.output.result(&log, || lines.iter().map(render).collect())
}

fn describe(line: &AuditLine) -> String {
    let parts = [
        Some(line.event.clone()),
        line.reason.as_ref().map(|reason| format!("({reason})")),
        Some(line.method.clone()),
        line.decision.map(|decision| decision.to_string()),
        line.conversation_id.map(short_id),
        line.request_id.as_ref().map(|request| format!("request {request}")),
        line.device_id.as_ref().filter(|id| !line.who.contains(id.as_str())).map(ToString::to_string),
        Some(format!("by {}", line.who)),
        (!line.command_id.is_empty()).then(|| format!("as {}", line.command_id)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
