use std::{path::PathBuf, time::Duration};

use serde_json::json;

use super::{
    attach_files,
    context::CommandContext,
    prompt_argument,
    receipt::{self, CommandIdArg},
    send_time::{self, SendTime},
    wait,
};
use crate::{
    client::{PromptOutcome, PromptWaiter, SidecarClient},
    model::{
        Code, Error, Receipt, ReceiptState, Result, SendParams, TurnOutcome, Upload, When,
        text::{inert, inert_line},
    },
};

/// A failed or interrupted turn has the same exit code with `--wait` as with `--print`, where it has no answer.
const BAD_TURN_EXIT_CODE: u8 = 1;

/// Give a prompt to an agent on this machine
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("waiting").args(["wait", "print"]).multiple(true),
    after_help = "It goes through the agent's bridge if it has one, and is otherwise typed into its pane. It reaches the model as written,
unless it is one line that begins with a built-in command of that agent, such as /compact.

Examples:
  herdr-spyglass send 1a2b3c4d 'Run the tests' --print
  herdr-spyglass send 1a2b3c4d 'The button is cut off' --attach screenshot.png
  herdr-spyglass send 1a2b3c4d Continue --at reset
  git diff | herdr-spyglass send w1:p1 - --queue"
)]
pub struct Args {
    /// An id, an id prefix, a path, a native session id, a pane id or a workspace's label
    target: String,
    /// The prompt, or - to read it from stdin
    #[arg(allow_hyphen_values = true, value_parser = prompt_argument::parse, required_unless_present = "attach")]
    text: Option<String>,
    /// Attach a file of up to 20 MB; up to 10 times. An image goes to the model, and any other file by its path
    #[arg(long, value_name = "FILE", conflicts_with = "is_command")]
    attach: Vec<PathBuf>,
    /// Type the text as a command of the agent's own, such as !ls
    #[arg(long = "command")]
    is_command: bool,
    /// Hold it until the agent is idle
    #[arg(long, conflicts_with_all = ["steer", "force"])]
    queue: bool,
    /// Queue it for a time: 15:30, '2027-01-03 09:00', +90m, or `reset` for when the agent's limit resets
    #[arg(long, value_name = "TIME", value_parser = send_time::parse, conflicts_with_all = ["steer", "force"])]
    at: Option<SendTime>,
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
    #[arg(long, value_name = "TIME", value_parser = wait::parse_duration, requires = "waiting")]
    timeout: Option<Duration>,
    #[command(flatten)]
    command: CommandIdArg,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<u8> {
    let text = prompt_argument::read_text(args.text.unwrap_or_default())?;
    let not_before = match args.at {
        Some(SendTime::At(time)) => Some(time),
        Some(SendTime::Reset) => {
            Some(send_time::after_reset(&context.client().await?.conversation_to_act_on(&args.target).await?)?)
        }
        None => None,
    };
    let uploads = attach_files::upload(context, &args.attach).await?;
    let when = match (args.queue || not_before.is_some(), args.steer || args.force) {
        (true, _) => When::Queue,
        (false, true) => When::Steer,
        (false, false) => When::Idle,
    };
    let params = SendParams {
        command_id: args.command.id(),
        target: args.target,
        text: text.clone(),
        attachments: uploads.iter().map(|upload| upload.id.clone()).collect(),
        when,
        not_before,
        command: args.is_command,
    };
    let receipt = context.act(params).await?;
    receipt.check_not_dropped()?;
    let whose_turn = if when == When::Steer { whose_turn(context, &receipt).await } else { "own" };
    if !args.wait && !args.print {
        let for_people = || receipt::describe(&receipt, "Sent to");
        let result = to_json(&receipt, whose_turn);
        return Ok(context.output.result_with_code(receipt::exit_code(&receipt), &result, for_people));
    }
    if receipt.state == ReceiptState::Queued && not_before.is_some() {
        context.output.print_notice(receipt::describe(&receipt, "Sent to").trim_end());
    }
    let mut turn = PromptWaiter::new(receipt, &text);
    turn.expect_attachments(&uploads.iter().map(Upload::attachment).collect::<Vec<_>>());
    if args.is_command {
        turn.expect_command();
    }
    let report = TurnReport { timeout: args.timeout, print: args.print, whose_turn };
    let outcome = report.wait_and_print(context, &mut turn).await;
    outcome.map_err(|error| annotate_wait_error(error, &turn.receipt).with("turn", whose_turn))
}

/// A prompt that steers may have joined a turn that was typed at the terminal.
async fn whose_turn(context: &CommandContext, receipt: &Receipt) -> &'static str {
    let row = SidecarClient::for_read_socket(&context.dirs).conversation(&receipt.conversation_id.to_string()).await;
    if row.is_ok_and(|row| row.turn.is_some_and(|turn| turn.external)) { "external" } else { "own" }
}

/// Adds the receipt to an error from waiting, which must not suggest that the prompt was never sent.
fn annotate_wait_error(error: Error, receipt: &Receipt) -> Error {
    let is_own_failure = matches!(error.code, Code::ServerError | Code::EnvironmentError);
    let is_in_doubt = match receipt.state {
        ReceiptState::Unconfirmed => is_own_failure || error.code == Code::Timeout,
        ReceiptState::Applied | ReceiptState::Queued => is_own_failure,
        ReceiptState::Dropped => false,
    };
    let error = if is_in_doubt { error.unconfirmed(&receipt.command_id) } else { error };
    error.with("receipt", receipt)
}

fn to_json(receipt: &Receipt, whose_turn: &str) -> serde_json::Value {
    let mut result = json!(receipt);
    result["turn"] = whose_turn.into();
    result
}

/// How to wait for a prompt's turn, and what to print about it.
pub struct TurnReport {
    pub timeout: Option<Duration>,
    pub print: bool,
    pub whose_turn: &'static str,
}

impl TurnReport {
    /// Returns the exit code.
    pub async fn wait_and_print(&self, context: &CommandContext, turn: &mut PromptWaiter) -> Result<u8> {
        let ending = wait::with_timeout(self.timeout, turn.finish(context)).await.transpose()?;
        let rows = [turn.row.clone()];
        let outcome = ending.as_ref().and_then(|ending| ending.outcome());
        let failure = match &ending {
            Some(PromptOutcome::Failed(Some(error))) => format!("The turn failed: {}", inert_line(error, 400)),
            _ => "The turn failed; `logs` has the error.".to_owned(),
        };
        let mut result = to_json(&turn.receipt, self.whose_turn);
        result["turn_started"] = true.into();
        result["outcome"] = json!(outcome);
        result["targets"] = wait::targets_json(&rows).into();
        // What the agent does after our turn is no part of its answer.
        let has_answer = self.print && outcome.is_some();
        let status = if has_answer { Ok(()) } else { wait::check_outcome(&rows, None, ending.is_some()) };
        if self.print
            && status.is_ok()
            && let Some(ending) = ending
        {
            let response = turn.response(&ending)?;
            if response.clipped {
                context.output.print_notice("Gap: the answer was cut short");
            }
            result["response"] = response.text.as_str().into();
            result["response_clipped"] = response.clipped.into();
            return context.output.result(&result, || format!("{}\n", inert(response.text.trim_end()))).map(|()| 0);
        }
        if let Err(error) = status {
            return if self.print { Err(error) } else { wait::print_outcome(context, &rows, Err(error)).map(|()| 0) };
        }
        let (code, remark) = match outcome {
            Some(TurnOutcome::Completed) => (0, String::new()),
            Some(TurnOutcome::Failed) => (BAD_TURN_EXIT_CODE, failure),
            Some(TurnOutcome::Interrupted) => (BAD_TURN_EXIT_CODE, "The turn was interrupted.".to_owned()),
            None => (receipt::exit_code(&turn.receipt), receipt::describe(&turn.receipt, "Sent to")),
        };
        if code != 0 {
            context.output.print_notice(remark.trim_end());
        }
        Ok(context.output.result_with_code(code, &result, || wait::status_lines(context, &rows)))
    }
}
