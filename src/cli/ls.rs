use std::time::Duration;

use clap::builder::styling::Style;
use strum::VariantNames;

use super::{
    context::CommandContext,
    lineage, location,
    output::{BAD, DIM, Output, PLAIN, WARNING, format_age, status_style},
    patterns::Patterns,
    progress, request,
    table::{self, Column},
    worktree,
};
use crate::{
    client::SidecarClient,
    model::{
        Conversation, EnvironmentParams, EnvironmentState, ListParams, Listing, Reason, Result, Status, Time,
        text::inert_line,
    },
};

/// How long the sidecar may take before the user is told why nothing is printed.
const SLOW_CONNECT_NOTICE_DELAY: Duration = Duration::from_secs(2);
/// The context is shown after the age.
const CONTEXT_COLUMN: usize = 5;
const MAX_TASK_LINES: usize = 3;

/// List conversations, those that need you first
#[derive(clap::Args)]
#[command(
    visible_alias = "list",
    after_help = "Examples:\n  herdr-spyglass ls --status blocked\n  herdr-spyglass ls --all 'unmanaged/work/*'"
)]
pub struct Args {
    /// Only these paths, pane ids or workspace labels; * stays within a segment and ** crosses them
    #[arg(value_name = "PATTERN")]
    patterns: Vec<String>,
    /// Include ended conversations
    #[arg(short, long)]
    all: bool,
    /// Only this agent, such as copilot
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Only this status
    #[arg(long, value_parser = status_parser())]
    status: Option<Status>,
    /// Only this environment: an id, a label, a peer's name or `local`
    #[arg(long, alias = "env", value_name = "NAME")]
    environment: Option<String>,
    /// Only this herdr session
    #[arg(long, alias = "herdr-session", value_name = "NAME")]
    session: Option<String>,
}

pub fn status_parser() -> impl clap::builder::TypedValueParser<Value = Status> {
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(Status::VARIANTS).try_map(|word| word.parse::<Status>())
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let output = context.output;
    let patterns = Patterns::new(&args.patterns)?;
    let is_filtered = !args.patterns.is_empty()
        || args.provider.is_some()
        || args.status.is_some()
        || args.environment.is_some()
        || args.session.is_some();
    let params = ListParams {
        all: Some(args.all),
        provider: args.provider,
        status: args.status,
        environment: args.environment,
        after: None,
        limit: None,
        herdr_session: args.session,
    };
    let mut client = connect(context).await?;
    let mut listing = client.call(params).await?;
    listing.conversations.retain(|row| patterns.matches(row));
    if output.json {
        return output.result(&listing, String::new);
    }
    let count = listing.conversations.len();
    listing.conversations.retain(|row| !args.patterns.is_empty() || !ended_without_messages(row));
    let unused = count - listing.conversations.len();
    let gaps: Vec<String> = listing.environments.iter().flat_map(EnvironmentState::gaps).collect();
    if listing.conversations.is_empty() {
        let why = if is_filtered {
            "No conversation matches these filters."
        } else if !gaps.is_empty() {
            "No conversation is known, but not everything can be seen:"
        } else if args.all {
            "No agent is running in herdr, and no conversation has been seen."
        } else {
            "No agent is running in herdr. `--all` lists ended conversations."
        };
        output.print(&format!("{why}\n"))?;
        for gap in &gaps {
            output.print(&(output.paint(PLAIN, gap) + "\n"))?;
        }
    } else {
        output.print(&render(output, &listing))?;
        for gap in &gaps {
            output.print_notice(gap);
        }
    }
    if unused > 0 {
        output.print_notice(&format!("Left out: {unused} that ended with no message on record. `--json` has them."));
    }
    for problem in client.call(EnvironmentParams {}).await?.problems {
        output.print_notice(&format!("The sidecar has a problem: {}", problem.message));
    }
    Ok(())
}

async fn connect(context: &CommandContext) -> Result<SidecarClient> {
    let mut connecting = std::pin::pin!(context.client());
    if let Ok(client) = tokio::time::timeout(SLOW_CONNECT_NOTICE_DELAY, &mut connecting).await {
        return client;
    }
    context.output.print_notice("Waiting for the sidecar, which has not answered yet.");
    connecting.await
}

/// False for an agent without a reader, since we cannot know whether it had messages.
fn ended_without_messages(row: &Conversation) -> bool {
    let has_no_record = matches!(row.views.transcript.reason, None | Some(Reason::NotFound | Reason::NoNativeId));
    row.is_ended() && !row.managed && has_no_record && row.last_message.is_none() && row.last_turn.is_none()
}

pub fn render(output: Output, listing: &Listing) -> String {
    let now = Time::now();
    let has_peers = listing.environments.iter().any(|state| state.peer.is_some());
    let column = |heading, expendable| Column { heading, drop_priority: expendable };
    let mut columns = vec![
        column("ID", 0),
        column("WHERE", 1),
        column("PROVIDER", 4),
        column("STATUS", 0),
        column("AGE", 2),
        column("DIRECTORY", 5),
        column("TITLE", 0),
    ];
    let has_context = listing.conversations.iter().any(|row| progress::context(row).is_some());
    if has_context {
        columns.insert(CONTEXT_COLUMN, column("CONTEXT", 2));
    }
    if has_peers {
        columns.insert(1, column("ENVIRONMENT", 3));
    }
    let mut rows = Vec::new();
    let mut listed: Vec<_> = listing.conversations.iter().collect();
    listed.sort_by_key(|row| (row.urgency_rank(), row.queue_position));
    let tree = lineage::tree_order(&listed);
    for (depth, row) in &tree {
        let mut cells = vec![
            (DIM, row.short_id()),
            (PLAIN, lineage::branch_prefix(*depth) + &location::name(row)),
            (PLAIN, row.provider.clone()),
            (status_style(row), row.status_label()),
            (DIM, format_age(now.since(row.active_at()))),
            (DIM, location::directory(row)),
            (PLAIN, row.title.clone().unwrap_or_else(|| "(untitled)".to_owned())),
        ];
        if has_context {
            cells.insert(CONTEXT_COLUMN, progress::context(row).map(progress::context_meter).unwrap_or_default());
        }
        if has_peers {
            let environment = listing.environment_of(row).map(EnvironmentState::name);
            cells.insert(1, (PLAIN, environment.unwrap_or_default().to_owned()));
        }
        rows.push(cells);
    }
    let table = table::render(output, &columns, rows, output.width());
    let notes = std::iter::once(String::new()).chain(tree.iter().map(|(_, row)| attention_lines(output, row, now)));
    table.lines().zip(notes).map(|(line, note)| format!("{line}\n{note}")).collect()
}

/// The lines under a row that needs the user, runs something, has a rate limit, has prompts queued, is in an unusual mode
/// or has left work in a worktree. No column is wide enough.
fn attention_lines(output: Output, row: &Conversation, now: Time) -> String {
    let failure = || row.failure_label().map(|failure| (BAD, inert_line(&failure, 200)));
    let problem = request::summary(row).map(|summary| (WARNING, summary)).or_else(failure);
    let width = output.width().unwrap_or(usize::MAX);
    let line = |(style, text)| output.paint(style, &table::truncate_to_width(&format!("  └ {text}"), width)) + "\n";
    let queue = queue_summary(row).map(|summary| (DIM, summary));
    let kept = row.worktree.as_ref().filter(|worktree| worktree.kept_because.is_some());
    let kept = kept.map(|worktree| (DIM, inert_line(&format!("worktree: {}", worktree::describe(worktree)), 400)));
    let limit = progress::binding_limit_line(row, now).filter(|_| !row.is_ended());
    let others = [limit, mode_summary(row), queue, kept].into_iter().flatten();
    problem.into_iter().chain(progress::work_lines(row, MAX_TASK_LINES, now)).chain(others).map(line).collect()
}

fn mode_summary(row: &Conversation) -> Option<(Style, String)> {
    if row.is_ended() {
        return None;
    }
    let mode = row.mode.as_deref().filter(|mode| *mode != "default");
    let mode = mode.map(|mode| format!("{} mode", inert_line(mode, 60)));
    if !row.skips_approvals {
        return mode.map(|mode| (DIM, mode));
    }
    Some((BAD.bold(), format!("SKIPS APPROVALS{}", mode.map(|mode| format!(", in {mode}")).unwrap_or_default())))
}

fn queue_summary(row: &Conversation) -> Option<String> {
    // A prompt that is held needs a person. Otherwise the one that goes next is shown.
    let next = row.queued_prompts.iter().min_by_key(|prompt| (!prompt.held, prompt.not_before))?;
    let wait = super::queued_prompt::wait_label(next).map(|label| format!(", {label}")).unwrap_or_default();
    Some(format!("{} queued{wait}: {}", row.queued_prompts.len(), inert_line(&next.text_with_attachments(), 200)))
}
