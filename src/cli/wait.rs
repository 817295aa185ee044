use std::{io::Write, sync::Arc, time::Duration};

use serde_json::json;

use super::{context::Context, feed::Feed, ls::status_parser, output::PLAIN, show::status_with_source};
use crate::model::{Code, Conversation, Result, Status};

/// Even `--timeout 0` gets this long to start the sidecar and find its targets.
const TIME_TO_CONNECT: Duration = Duration::from_secs(5);

/// Wait until conversations are settled: idle, blocked or ended
#[derive(clap::Args)]
#[command(after_help = "Exits with 0 when all are idle, 3 on timeout, 4 if one is blocked and 5 if one has ended.
An unknown status never ends the wait.

Examples:
  herdr-spyglass wait 1a2b3c4d 5e6f7a8b --timeout 10m
  herdr-spyglass wait 1a2b3c4d --until blocked && notify-send 'An agent needs you'")]
pub struct Args {
    /// Ids, id prefixes, paths or native session ids
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,
    /// Give up after this long, such as 30s, 10m or 1h [default: never]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// Wait until each has had this status, or has ended
    #[arg(long, value_name = "STATUS", value_parser = status_parser())]
    until: Option<Status>,
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse::<f64>().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let spelled = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    seconds.or_else(spelled).ok_or_else(|| "expected a time such as 500ms, 30s, 10m or 1h30m".to_owned())
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    if args.until == Some(Status::Unknown) {
        return Err(Code::InvalidRequest
            .because("wrong_arguments", "`unknown` never ends a wait; --until takes working, idle, blocked or ended"));
    }
    let began = std::time::Instant::now();
    let prepare = async {
        let (mut client, mut rows) = (context.client().await?, Vec::new());
        for target in &args.targets {
            rows.push(Arc::new(client.conversation(target).await?));
        }
        Ok((rows, Feed::open(context).await?))
    };
    let unanswered = || Err(Code::Timeout.because("timeout", "the time ran out before the sidecar answered"));
    let (mut rows, mut feed) =
        within(args.timeout.map(|limit| limit.max(TIME_TO_CONNECT)), prepare).await.unwrap_or_else(unanswered)?;
    let left = args.timeout.map(|limit| limit.saturating_sub(began.elapsed()));
    let has_finished = within(left, settle(&mut feed, &mut rows, args.until)).await.is_some();
    let result = conclude(&rows, args.until, has_finished);
    report(context, &rows, result.map(|targets| json!({ "targets": targets })))
}

/// `None` if the time ran out. What is ready at once counts even with no time at all.
pub async fn within<T>(limit: Option<Duration>, work: impl Future<Output = T>) -> Option<T> {
    tokio::time::timeout(limit.unwrap_or(Duration::MAX), work).await.ok()
}

pub fn is_settled(row: &Conversation) -> bool {
    matches!(row.status, Status::Idle | Status::Blocked | Status::Ended)
}

async fn settle(feed: &mut Feed, rows: &mut [Arc<Conversation>], until: Option<Status>) {
    // Settled must hold for all at once. A status that was asked for may be brief, so reaching it once is enough.
    let mut has_reached = vec![false; rows.len()];
    loop {
        for (row, has_reached) in
            rows.iter_mut().zip(&mut has_reached).filter(|(_, has_reached)| until.is_none() || !**has_reached)
        {
            let now = feed.listing.get(row.id).cloned();
            *has_reached = now
                .as_ref()
                .is_some_and(|now| until.map_or(is_settled(now), |wanted| now.status == wanted || now.is_ended()));
            *row = now.unwrap_or_else(|| row.clone());
        }
        if has_reached.iter().all(|has_reached| *has_reached) {
            return;
        }
        feed.changed().await;
    }
}

/// Each target's status and its source, as a result or in an error's details.
pub fn conclude(
    rows: &[Arc<Conversation>],
    until: Option<Status>,
    has_finished: bool,
) -> Result<Vec<serde_json::Value>> {
    let describe = |row: &Arc<Conversation>| {
        json!({
            "id": row.id, "path": row.path, "status": row.status, "status_source": row.status_source, "status_confirmed": row.status_confirmed,
            "availability": row.availability, "waiting_for": row.waiting_for, "observed_at": row.observed_at,
        })
    };
    let targets: Vec<_> = rows.iter().map(describe).collect();
    let any_is = |status| until != Some(status) && rows.iter().any(|row| row.status == status);
    let error = match has_finished {
        false => Code::Timeout.because("timeout", "the time ran out"),
        true if any_is(Status::Blocked) => Code::Blocked.because("blocked", "an agent is blocked and needs you"),
        true if any_is(Status::Ended) => Code::Ended.because("ended", "a conversation has ended"),
        true => return Ok(targets),
    };
    Err(error.with("targets", targets))
}

/// People get each target's line however the wait ended.
pub fn report(context: &Context, rows: &[Arc<Conversation>], outcome: Result<serde_json::Value>) -> Result<()> {
    let line = |row: &Arc<Conversation>| {
        context.output.paint(PLAIN, &format!("{}  {}  {}\n", row.short_id(), row.path, status_with_source(row)))
    };
    let lines: String = rows.iter().map(line).collect();
    match outcome {
        Ok(result) => context.output.result(&result, || lines),
        Err(error) if context.output.json => Err(error),
        // Not `print`, which takes a closed pipe for success and would lose the exit code.
        Err(error) => {
            let _ = std::io::stdout().write_all(lines.as_bytes());
            Err(error)
        }
    }
}
