//! `acp`, and the probe that t3code 0.0.33 runs before it.

use super::context::CommandContext;
use crate::{acp, client::stable_binary, install::t3code_provider::CONTROL_VARIABLE, model::Result};

/// Show conversations as threads in an Agent Client Protocol client, on stdio
#[derive(clap::Args)]
#[command(after_help = "Give this command to the client as its agent. For t3code, `t3code link` does that.")]
pub struct Args {
    /// Let the client send prompts, interrupt and answer requests, like SPYGLASS_ACP_CONTROL=1. t3code also needs `t3code link --control`
    #[arg(long)]
    control: bool,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let may_act = args.control || context.vars.text(CONTROL_VARIABLE).is_some_and(|value| value == "1");
    let stable = context.dirs.stable_binary();
    tokio::select! {
        outcome = acp::serve((**context).clone(), may_act) => outcome,
        // Otherwise the client's next message would start the sidecar again.
        () = stable_binary::wait_until_removed(&stable) => Ok(()),
    }
}

pub fn about(context: &CommandContext) -> Result<()> {
    context.output.print(&format!("{}\n", acp::t3code_quirks::about_reply()))
}
