use super::{
    context::CommandContext,
    receipt::{self, CommandIdArg},
};
use crate::model::{Result, ResumeParams};

/// Start an ended conversation again, as a managed agent
#[derive(clap::Args)]
pub struct Args {
    /// An id, an id prefix, a path or a native session id
    target: String,
    /// A prompt to send once the agent is ready
    #[arg(short, long, value_name = "TEXT")]
    prompt: Option<String>,
    #[command(flatten)]
    command: CommandIdArg,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<u8> {
    let params = ResumeParams { command_id: args.command.id(), target: args.target, text: args.prompt };
    receipt::print(context, &context.act(params).await?.receipt, "Resumed")
}
