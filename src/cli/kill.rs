use serde_json::{Value, json};

use super::{
    context::CommandContext,
    patterns::Patterns,
    receipt::{self, CommandIdArg},
    worktree,
};
use crate::model::{
    Code, Error, KillParams, ListParams, Location, NOTHING_WAS_DONE, Phase, Receipt, ReceiptState, Result,
    text::inert_line,
};

/// Close a conversation's pane on this machine, which ends its agent
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  herdr-spyglass kill 1a2b3c4d --force\n  herdr-spyglass kill 'review/*'")]
pub struct Args {
    /// An id, an id prefix, a path, a native session id, a pane id or a workspace's label; or, with *, a pattern of
    /// managed agents
    target: String,
    /// Required for an agent that spyglass did not start
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    command: CommandIdArg,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<u8> {
    if args.target.contains('*') {
        return kill_matching(context, &args).await;
    }
    let params = KillParams { command_id: args.command.id(), target: args.target, force: args.force };
    let receipt = context.act(params).await?;
    receipt.check_not_dropped()?;
    print_worktrees(context, std::slice::from_ref(&receipt)).await;
    let code = receipt::exit_code(&receipt);
    Ok(context.output.result_with_code(code, &to_json(&receipt), || describe(context, &receipt)))
}

/// A pattern never reaches an agent that we did not start.
async fn kill_matching(context: &CommandContext, args: &Args) -> Result<u8> {
    let patterns = Patterns::new(&[args.target.trim_start_matches('/').to_owned()])?;
    let own = ListParams { environment: Some("local".to_owned()), ..ListParams::default() };
    let mut rows = context.client().await?.call(own).await?.conversations;
    rows.retain(|row| row.phase.is_some_and(|phase| !phase.is_over()) && patterns.matches(row));
    // Queued agents are killed first, newest first. Otherwise each kill would free a slot and start the next agent.
    rows.sort_by_key(|row| (row.phase != Some(Phase::Queued), std::cmp::Reverse(row.queue_position), row.path.clone()));
    rows.dedup_by_key(|row| row.path.clone());
    if rows.is_empty() {
        let message = format!("no managed agent matches `{}`", inert_line(&args.target, 80));
        return Err(Code::NotFound.because("no_such_conversation", message));
    }
    let base = args.command.id();
    let mut receipts = Vec::new();
    for row in rows {
        let command_id = format!("{base}/{}", row.short_id()).into();
        match context.act(KillParams { command_id, target: row.id.to_string(), force: false }).await {
            Ok(receipt) => receipts.push(receipt),
            // The agent has ended by itself meanwhile.
            Err(error) if error.reason() == Some("ended") => {}
            Err(error) if receipts.is_empty() => return Err(error),
            Err(error) => {
                let message = format!("{} were closed, but not {}: {error}", receipts.len(), row.path);
                let message = message.trim_end_matches(NOTHING_WAS_DONE).to_owned();
                return Err(Error { message, ..error }.with("killed", receipts));
            }
        }
    }
    print_worktrees(context, &receipts).await;
    let result = json!({ "killed": receipts.iter().map(to_json).collect::<Vec<_>>() });
    let code = receipts.iter().map(receipt::exit_code).max().unwrap_or_default();
    let for_people = || receipts.iter().map(|receipt| describe(context, receipt)).collect();
    Ok(context.output.result_with_code(code, &result, for_people))
}

async fn print_worktrees(context: &CommandContext, receipts: &[Receipt]) {
    let applied = receipts.iter().filter(|receipt| receipt.state == ReceiptState::Applied);
    let ids: Vec<_> = applied.map(|receipt| receipt.conversation_id).collect();
    worktree::print_outcomes(context, &ids).await;
}

fn closed_pane(receipt: &Receipt) -> Option<&Location> {
    if receipt.state == ReceiptState::Applied { receipt.location.as_ref() } else { None }
}

fn to_json(receipt: &Receipt) -> Value {
    let mut result = json!(receipt);
    result["closed"] = json!(closed_pane(receipt));
    result
}

fn describe(context: &CommandContext, receipt: &Receipt) -> String {
    match closed_pane(receipt) {
        Some(location) => {
            context.output.fields([("closed", Some(format!("pane {} of {}", location.pane_id, receipt.path)))])
        }
        None => receipt::describe(receipt, "Closed"),
    }
}
