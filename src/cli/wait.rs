use std::{collections::HashSet, io::Write, sync::Arc, time::Duration};

use serde_json::json;

use super::{context::CommandContext, ls::status_parser, output::PLAIN, patterns::Patterns, show::status_with_source};
use crate::{
    client::LiveListing,
    model::{Code, Conversation, Listing, Note, Result, Status},
};

/// Even `--timeout 0` gets this long to start the sidecar and find its targets.
const MIN_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Wait until conversations are settled: idle, blocked or ended
#[derive(clap::Args)]
#[command(after_help = "Exits with 0 when all are idle, 3 on timeout, 4 if one is blocked and 5 if one has ended.
An unknown status never ends the wait. A background shell or subagent is waited for, except with --until idle.

Examples:
  herdr-spyglass wait 1a2b3c4d 5e6f7a8b --timeout 10m
  herdr-spyglass wait 1a2b3c4d --until blocked && notify-send 'An agent needs you'
  herdr-spyglass wait --any")]
pub struct Args {
    /// Ids, id prefixes, paths, native session ids, pane ids, labels, or patterns as for `ls`
    #[arg(required_unless_present = "any", value_name = "TARGET")]
    targets: Vec<String>,
    /// Return as soon as one is blocked, or has become idle or ended
    #[arg(long, conflicts_with = "until")]
    any: bool,
    /// Give up after this long, such as 30s, 10m or 1h [default: never]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Wait until each has had this status, or has ended
    #[arg(long, value_name = "STATUS", value_parser = status_parser())]
    until: Option<Status>,
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse::<f64>().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let spelled = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    seconds.or_else(spelled).ok_or_else(|| "expected a time such as 500ms, 30s, 10m or 1h30m".to_owned())
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    if args.until == Some(Status::Unknown) {
        return Err(Code::InvalidRequest
            .because("wrong_arguments", "`unknown` never ends a wait; --until takes working, idle, blocked or ended"));
    }
    let began = std::time::Instant::now();
    let unanswered = || Err(Code::Timeout.because("timeout", "the time ran out before the sidecar answered"));
    let time_to_connect = args.timeout.map(|limit| limit.max(MIN_CONNECT_TIMEOUT));
    let WaitTargets { mut rows, patterns, mut feed } =
        with_timeout(time_to_connect, WaitTargets::find(context, &args)).await.unwrap_or_else(unanswered)?;
    let left = args.timeout.map(|limit| limit.saturating_sub(began.elapsed()));
    let has_finished = if args.any {
        let is_watched = |row: &Conversation| patterns.matches(row) || rows.iter().any(|named| row.has_id(named.id));
        rows = with_timeout(left, feed.wait_for_any(is_watched)).await.unwrap_or_default();
        !rows.is_empty()
    } else {
        let mut announced = HashSet::new();
        let announce = |row: &Conversation| {
            if args.until.is_none() && row.is_idle_with_background_work() && announced.insert(row.id) {
                context.output.print_notice(&format!("{} `--until idle` does not.", background_work_notice(row)));
            }
        };
        with_timeout(left, feed.wait_for_all(&mut rows, args.until, announce)).await.is_some()
    };
    let outcome = check_outcome(&rows, args.until, has_finished).map(|()| json!({ "targets": targets_json(&rows) }));
    print_outcome(context, &rows, outcome)
}

pub fn background_work_notice(row: &Conversation) -> String {
    format!(
        "{} has ended its turn, but a shell or subagent still runs in the background. This waits for it.",
        row.short_id()
    )
}

struct WaitTargets {
    rows: Vec<Arc<Conversation>>,
    patterns: Patterns,
    feed: LiveListing,
}

impl WaitTargets {
    async fn find(context: &CommandContext, args: &Args) -> Result<Self> {
        let patterns = Patterns::new(if args.any { &args.targets } else { &[] })?;
        let mut client = context.client().await?;
        let feed = LiveListing::open(context).await?;
        let mut rows = Vec::new();
        for target in &args.targets {
            // A glob may match nothing yet, and a label several. A name that fits nothing is a mistake.
            let is_glob = target.contains(['*', '?', '[', '{']);
            match client.conversation(target).await {
                Ok(row) => rows.push(Arc::new(row)),
                Err(error) if args.any && (is_glob || error.code == Code::AmbiguousTarget) => {}
                Err(error) if is_glob && error.code == Code::NotFound => {
                    rows.extend(rows_matching(&feed.listing, target)?.ok_or(error)?);
                }
                Err(error) => return Err(error),
            }
        }
        let mut seen = HashSet::new();
        rows.retain(|row| seen.insert(row.id));
        Ok(Self { rows, patterns, feed })
    }
}

/// The open conversations that a pattern matches. Ended ones count only if there is no other, since paths are reused.
fn rows_matching(listing: &Listing, pattern: &str) -> Result<Option<Vec<Arc<Conversation>>>> {
    let patterns = Patterns::new(&[pattern.trim_start_matches('/').to_owned()])?;
    let matching = listing.conversations.iter().filter(|row| patterns.matches(row)).cloned();
    let (ended, open): (Vec<_>, Vec<_>) = matching.partition(|row| row.is_ended());
    Ok([open, ended].into_iter().find(|rows| !rows.is_empty()))
}

/// `None` if the time ran out. A future that is ready at once succeeds even with a zero timeout.
pub async fn with_timeout<T>(limit: Option<Duration>, work: impl Future<Output = T>) -> Option<T> {
    tokio::time::timeout(limit.unwrap_or(Duration::MAX), work).await.ok()
}

/// Each target's status and its source.
pub fn targets_json(rows: &[Arc<Conversation>]) -> Vec<serde_json::Value> {
    let describe = |row: &Arc<Conversation>| {
        json!({
            "id": row.id,
            "path": row.path,
            "status": row.status,
            "status_source": row.status_source,
            "status_confirmed": row.status_confirmed,
            "activity": row.activity,
            "background_work": row.background_work,
            "availability": row.availability,
            "waiting_for": row.waiting_for,
            "requests": row.requests,
            "last_turn": row.last_turn,
            "observed_at": row.observed_at,
            "worktree": row.worktree,
        })
    };
    rows.iter().map(describe).collect()
}

/// The error that gives a wait its exit code, if it did not end with all idle.
pub fn check_outcome(rows: &[Arc<Conversation>], until: Option<Status>, has_finished: bool) -> Result<()> {
    let any_is = |status| until != Some(status) && rows.iter().any(|row| row.status == status);
    let error = if !has_finished && until.is_none() && rows.iter().any(|row| row.is_idle_with_background_work()) {
        Code::Timeout.because("timeout", "the time ran out while an idle agent had work running in the background")
    } else if !has_finished {
        Code::Timeout.because("timeout", "the time ran out")
    } else if any_is(Status::Blocked) {
        Code::Blocked.because("blocked", "an agent is blocked and needs you")
    } else if any_is(Status::Ended) {
        Code::Ended.because("ended", describe_ending(rows))
    } else {
        return Ok(());
    };
    Err(error.with("targets", targets_json(rows)))
}

fn describe_ending(rows: &[Arc<Conversation>]) -> String {
    let failure =
        |row: &Arc<Conversation>| Some(format!("{} has failed: {}", row.path, row.note(Note::FAILED)?.message));
    rows.iter().find_map(failure).unwrap_or_else(|| "a conversation has ended".to_owned())
}

/// One line for each target.
pub fn status_lines(context: &CommandContext, rows: &[Arc<Conversation>]) -> String {
    let line = |row: &Arc<Conversation>| {
        context.output.paint(PLAIN, &format!("{}  {}  {}\n", row.short_id(), row.path, status_with_source(row)))
    };
    rows.iter().map(line).collect()
}

/// People get each target's line however the wait ended.
pub fn print_outcome(
    context: &CommandContext,
    rows: &[Arc<Conversation>],
    outcome: Result<serde_json::Value>,
) -> Result<()> {
    let lines = status_lines(context, rows);
    match outcome {
        Ok(result) => context.output.result(&result, || lines),
        Err(error) if context.output.json => Err(error),
        // `print` would exit with 0 on a closed pipe, and so lose the exit code.
        Err(error) => {
            let _ = std::io::stdout().write_all(lines.as_bytes());
            Err(error)
        }
    }
}
