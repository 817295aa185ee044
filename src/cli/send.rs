use std::{io::Read, time::Duration};

use serde_json::json;

use super::{
    context::Context,
    receipt::{self, CommandIdArg},
    wait,
};
use crate::{
    client::PromptWait,
    model::{Code, Receipt, Result, SendParams, TurnOutcome, When, text::inert},
};

const MAX_STDIN_BYTES: u64 = 1 << 20;

/// Give a prompt to an agent on this machine
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("waiting").args(["wait", "print"]).multiple(true),
    after_help = "It goes through the agent's bridge if it has one, and is otherwise typed into its pane. So is a /command.

Examples:
  herdr-spyglass send 1a2b3c4d 'Run the tests' --print
  git diff | herdr-spyglass send w1:p1 - --queue"
)]
pub struct Args {
    /// An id, an id prefix, a path, a native session id, a pane id or a workspace's label
    target: String,
    /// The prompt, or - to read it from stdin
    text: String,
    /// Hold it until the agent is idle
    #[arg(long, conflicts_with_all = ["steer", "force"])]
    queue: bool,
    /// Send it into the turn that is under way; never while the agent is blocked
    #[arg(long)]
    steer: bool,
    /// The same as --steer
    #[arg(long)]
    force: bool,
    /// Wait until the turn that this starts is over, or the agent is blocked
    #[arg(long)]
    wait: bool,
    /// Wait, and print the answer to this very prompt
    #[arg(long)]
    print: bool,
    /// Give up waiting after this long, such as 10m [default: never]
    #[arg(long, value_name = "TIME", value_parser = wait::duration, requires = "waiting")]
    timeout: Option<Duration>,
    #[command(flatten)]
    command: CommandIdArg,
}

/// The argument, or stdin if it is `-`.
pub fn text_of(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut bytes = Vec::new();
    let read = std::io::stdin().take(MAX_STDIN_BYTES).read_to_end(&mut bytes);
    let text = read.ok().and_then(|_| crate::platform::files::decode_text(&bytes));
    let text = text.ok_or_else(|| Code::InvalidRequest.because("not_text", "stdin is not UTF-8 text"))?;
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    let text = text_of(args.text)?;
    let when = match (args.queue, args.steer || args.force) {
        (true, _) => When::Queue,
        (false, true) => When::Steer,
        (false, false) => When::Idle,
    };
    let params = SendParams { command_id: args.command.id(), target: args.target, text: text.clone(), when };
    let receipt = context.act(params).await?;
    receipt.check_not_dropped()?;
    if !args.wait && !args.print {
        return context.output.result(&result_of(&receipt), || receipt::describe(&receipt, "Sent to"));
    }
    let mut turn = PromptWait::new(receipt, &text);
    report_turn(context, &mut turn, args.timeout, args.print)
        .await
        .map_err(|error| error.with("turn", "external").with("receipt", &turn.receipt))
}

fn result_of(receipt: &Receipt) -> serde_json::Value {
    let mut result = json!(receipt);
    result["turn"] = "external".into();
    result
}

pub async fn report_turn(context: &Context, turn: &mut PromptWait, limit: Option<Duration>, print: bool) -> Result<()> {
    let ending = wait::within(limit, turn.finish(context)).await.transpose()?;
    let rows = [turn.row.clone()];
    let outcome = ending.as_ref().and_then(|ending| ending.outcome());
    let mut result = result_of(&turn.receipt);
    result["turn_started"] = true.into();
    result["outcome"] = json!(outcome);
    result["targets"] = wait::describe(&rows).into();
    // What the agent does after our turn is no part of its answer.
    let status = if print && outcome.is_some() { Ok(()) } else { wait::conclude(&rows, None, ending.is_some()) };
    let Some(ending) = ending.filter(|_| print && status.is_ok()) else {
        match outcome {
            Some(TurnOutcome::Failed) => context.output.remark("The turn failed; `logs` has the error."),
            Some(TurnOutcome::Interrupted) => context.output.remark("The turn was interrupted."),
            _ => {}
        }
        return if print { status } else { wait::report(context, &rows, status.map(|()| result)) };
    };
    let response = turn.response(&ending)?;
    if response.clipped {
        context.output.remark("Gap: the answer was cut short");
    }
    result["response"] = response.text.as_str().into();
    result["response_clipped"] = response.clipped.into();
    context.output.result(&result, || format!("{}\n", inert(response.text.trim_end())))
}
