use super::{
    context::CommandContext,
    prompt_argument,
    receipt::{self, CommandIdArg},
};
use crate::model::{Result, ResumeParams};

/// Start an ended conversation again, as a managed agent
#[derive(clap::Args)]
pub struct Args {
    /// An id, an id prefix, a path or a native session id
    target: String,
    /// A prompt to send once the agent is ready, or - to read it from stdin
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, value_parser = prompt_argument::parse)]
    prompt: Option<String>,
    #[command(flatten)]
    command: CommandIdArg,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<u8> {
    let text = args.prompt.map(prompt_argument::read_text).transpose()?;
    let resumed = context.act(ResumeParams { command_id: args.command.id(), target: args.target, text }).await?;
    resumed.receipt.check_not_dropped()?;
    let for_people = || format!("{}\n", resumed.conversation.path);
    Ok(context.output.result_with_code(receipt::exit_code(&resumed.receipt), &resumed, for_people))
}
