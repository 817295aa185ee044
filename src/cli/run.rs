//! `run` and `ask`.

use std::{io::IsTerminal, path::PathBuf, time::Duration};

use tokio::time::timeout;
use uuid::Uuid;

use super::{
    context::CommandContext,
    prompt_argument,
    receipt::{self, CommandIdArg},
    send, wait, worktree,
};
use crate::{
    client::{LiveListing, PromptWaiter},
    model::{
        Code, CommandParams, Conversation, Error, ExitReason, Gc, NOTHING_WAS_DONE, Permissions, Receipt, ReceiptState,
        Result, RunParams, Status, TurnOutcome, WorktreeChoice,
    },
};

const AGENT_POLL_INTERVAL: Duration = Duration::from_secs(1);
const CLOSING_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
struct RunOptions {
    /// The agent, such as copilot, claude or codex [default: `agent` under [managed]]
    #[arg(short, long, value_name = "PROVIDER")]
    agent: Option<String>,
    /// Its name: letters, digits, _, - and {rand} [default: made up]
    #[arg(long, conflicts_with = "path")]
    name: Option<String>,
    /// Its path, such as review/api_{rand}
    #[arg(long)]
    path: Option<String>,
    /// Where it works [default: here]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Give it a git worktree of its own, on a new branch from the last commit [default branch: spyglass/NAME]
    #[arg(long, value_name = "BRANCH", num_args = 0..=1, require_equals = true)]
    worktree: Option<Option<String>>,
    /// The model, by the agent's own name for it
    #[arg(long)]
    model: Option<String>,
    /// Close it after this long, such as 10m. Waiting for a person does not count [default: never]
    #[arg(long, value_name = "TIME", value_parser = wait::parse_duration)]
    timeout: Option<Duration>,
    /// ask; inherit, for your own setting in that agent; or bypass, to let it do anything unasked
    /// [default: `permissions` under [managed], or ask]
    #[arg(long, value_name = "MODE", value_parser = parse_choice::<Permissions>)]
    permissions: Option<Permissions>,
    #[command(flatten)]
    command: CommandIdArg,
}

/// Queue an agent that spyglass starts, and closes when it is done with
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass run -a claude --path review/api -p 'Review src/api'")]
pub struct RunArgs {
    /// Its first prompt, or - to read it from stdin
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, value_parser = prompt_argument::parse)]
    prompt: Option<String>,
    /// auto parks it when idle and closes it later; immediate closes it once it has answered; never [default: auto]
    #[arg(long, value_name = "MODE", value_parser = parse_choice::<Gc>)]
    gc: Option<Gc>,
    #[command(flatten)]
    options: RunOptions,
    /// For the agent's own command line
    #[arg(last = true)]
    args: Vec<String>,
}

/// Run an agent, print its answer to one prompt, and close it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass ask -a codex --timeout 10m 'What does src/api do?'")]
pub struct AskArgs {
    /// The prompt, or - to read it from stdin
    #[arg(allow_hyphen_values = true, value_parser = prompt_argument::parse)]
    text: String,
    #[command(flatten)]
    options: RunOptions,
    /// For the agent's own command line
    #[arg(last = true)]
    args: Vec<String>,
}

/// Parses a choice as the API does, with an error that names the allowed values.
fn parse_choice<T: serde::de::DeserializeOwned>(word: &str) -> Result<T, String> {
    serde_json::from_value(word.into()).map_err(|error| error.to_string().replace("unknown variant", "unknown value"))
}

impl RunOptions {
    fn params(self, text: Option<String>, gc: Option<Gc>, args: Vec<String>) -> Result<RunParams> {
        let cwd = self.cwd.unwrap_or_else(|| ".".into());
        let env = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Ok(RunParams {
            command_id: self.command.id(),
            text,
            name: self.name,
            profile: None,
            like: None,
            worktree: self.worktree.map(|branch| branch.map_or(WorktreeChoice::Switch(true), WorktreeChoice::Branch)),
            cwd: Some(std::path::absolute(&cwd).map_err(|error| Error::file("find", &cwd, error))?),
            agent: self.agent,
            path: self.path,
            model: self.model,
            gc,
            timeout_ms: self.timeout.map(|limit| u64::try_from(limit.as_millis()).unwrap_or(u64::MAX)),
            permissions: self.permissions,
            args: Some(args),
            env: Some(env.collect()),
        })
    }
}

pub async fn run(context: &CommandContext, args: RunArgs) -> Result<u8> {
    let text = args.prompt.map(prompt_argument::read_text).transpose()?;
    let run = context.act(args.options.params(text, args.gc, args.args)?).await?;
    worktree::print_start(context, &run.conversation);
    // The id is left out, because the row gets another as soon as the agent names its conversation.
    let for_people = || format!("{}\n", run.conversation.path);
    Ok(context.output.result_with_code(receipt::exit_code(&run.receipt), &run, for_people))
}

pub async fn ask(context: &CommandContext, args: AskArgs) -> Result<()> {
    let text = prompt_argument::read_text(args.text)?;
    let has_timeout = args.options.timeout.is_some();
    let run = context.act(args.options.params(Some(text.clone()), Some(Gc::Immediate), args.args)?).await?;
    worktree::print_start(context, &run.conversation);
    let id = run.conversation.id;
    let mut progress = ProgressPrinter { context, shown: String::new() };
    let answering = async {
        let mut feed = LiveListing::open(context).await?;
        let receipt = wait_until_dequeued(context, &mut feed, run.receipt.clone(), &mut progress).await?;
        // The answer may be written only when work in the background has ended.
        let mut turn = PromptWaiter::new(receipt, &text);
        let mut ending = turn.finish(context).await?;
        if turn.row.background_work && turn.row.status != Status::Blocked {
            context.output.print_notice(&wait::background_work_notice(&turn.row));
        }
        while turn.row.background_work && turn.row.status != Status::Blocked {
            let _ = timeout(AGENT_POLL_INTERVAL, feed.row_changed(id)).await;
            ending = turn.finish(context).await?;
        }
        let may_have_timed_out = has_timeout && ending.outcome() == Some(TurnOutcome::Interrupted);
        let exit_reason =
            if may_have_timed_out { wait_for_exit_reason(&mut feed, id).await } else { turn.row.exit_reason };
        if exit_reason == Some(ExitReason::Timeout) {
            return Err(timed_out());
        }
        send::TurnReport { timeout: None, print: true, whose_turn: "own" }.wait_and_print(context, &mut turn).await
    };
    let Err(mut error) = answering.await else {
        if run.conversation.worktree.is_some() {
            worktree::print_outcomes(context, &[id]).await;
        }
        return Ok(());
    };
    // The agent has been started, whatever has gone wrong with waiting for it.
    if matches!(error.code, Code::ServerError | Code::EnvironmentError) {
        error = error.unconfirmed(&run.receipt.command_id);
    }
    Err(error.with("conversation_id", id).with("path", &run.conversation.path))
}

/// A timeout interrupts the turn first, and closes the agent a moment later.
async fn wait_for_exit_reason(feed: &mut LiveListing, id: Uuid) -> Option<ExitReason> {
    let ending = async {
        loop {
            match feed.listing.get(id).and_then(|row| row.exit_reason) {
                Some(reason) => return reason,
                None => feed.row_changed(id).await,
            }
        }
    };
    timeout(CLOSING_TIMEOUT, ending).await.ok()
}

fn timed_out() -> Error {
    Code::Timeout.because("timeout", "the time ran out, and the agent was closed")
}

/// Waits until the first prompt has been sent, and returns its receipt.
async fn wait_until_dequeued(
    context: &CommandContext,
    feed: &mut LiveListing,
    mut receipt: Receipt,
    progress: &mut ProgressPrinter<'_>,
) -> Result<Receipt> {
    let id = receipt.conversation_id;
    while receipt.state == ReceiptState::Queued {
        if let Some(row) = feed.listing.get(id) {
            progress.show(row);
            if row.status == Status::Blocked {
                let message = format!("the agent shows a dialog; answer it with `attach --control {}`", row.path);
                return Err(Code::Blocked.because("blocked", message));
            }
        }
        let _ = timeout(AGENT_POLL_INTERVAL, feed.row_changed(id)).await;
        if feed.is_connected() {
            receipt = context.act(CommandParams { command_id: receipt.command_id.clone() }).await.unwrap_or(receipt);
        }
    }
    let note = receipt.note.clone().unwrap_or_default();
    let drop_reason = if receipt.state == ReceiptState::Dropped { receipt.reason.as_deref() } else { None };
    match drop_reason {
        Some("timeout") => Err(timed_out()),
        Some(reason @ "agent_caller") => {
            let cause = note.trim_end_matches(NOTHING_WAS_DONE);
            let message = format!("the child was started with its own settings, and gets no prompt: {cause}");
            Err(Code::Forbidden.because(reason, message))
        }
        Some(reason) => Err(Code::Ended.because(reason, note)),
        None => {
            progress.say(format!("{}: has the prompt", receipt.path));
            Ok(receipt)
        }
    }
}

/// Tells a person at a terminal what is being waited for.
struct ProgressPrinter<'a> {
    context: &'a CommandContext,
    shown: String,
}

impl ProgressPrinter<'_> {
    fn show(&mut self, row: &Conversation) {
        self.say(format!("{}: {}", row.path, row.status_label()));
    }

    fn say(&mut self, line: String) {
        if line != self.shown && std::io::stderr().is_terminal() {
            self.context.output.print_notice(&line);
            self.shown = line;
        }
    }
}
