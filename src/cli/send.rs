use std::{io::Read, sync::Arc, time::Duration};

use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::{client::Client, context::Context, feed::Feed, wait};
use crate::{
    control::{self, ConfirmedPane},
    model::{Code, Conversation, EntryKind, Result, Role, Status},
    platform::files::decode_text,
};

/// A slash command starts no turn, and must not be waited on for ever.
const START_LIMIT: Duration = Duration::from_secs(30);
/// Without `--wait`, how long to stay for the turn to begin.
const RETURN_LIMIT: Duration = Duration::from_secs(2);
/// herdr's 300 ms, and some.
const ENTER_DELAY: Duration = Duration::from_millis(400);
const LOOK_AGAIN: Duration = Duration::from_millis(500);
const MAX_STDIN_BYTES: u64 = 1 << 20;

/// Type a prompt into an idle agent on this machine
#[derive(clap::Args)]
#[command(
    after_help = "herdr presses Enter 300 ms after pasting, without looking. If a dialog opens in that time, Enter answers it.
So the agent must be idle; --force accepts the risk for one that is working.

Examples:
  herdr-spyglass send 1a2b3c4d 'Run the tests' --wait
  git diff | herdr-spyglass send 1a2b3c4d -"
)]
pub struct Args {
    /// An id, an id prefix, a path or a native session id
    target: String,
    /// The prompt, or - to read it from stdin
    text: String,
    /// Send even if the agent is working; never if it is blocked
    #[arg(long)]
    force: bool,
    /// Wait until the turn that this starts has settled
    #[arg(long)]
    wait: bool,
    /// Give up waiting after this long, such as 10m [default: never]
    #[arg(long, value_name = "TIME", value_parser = wait::duration, requires = "wait")]
    timeout: Option<Duration>,
}

fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    let text = std::io::stdin().take(MAX_STDIN_BYTES).read_to_end(&mut bytes).ok().and_then(|_| decode_text(&bytes));
    let text = text.ok_or_else(|| Code::InvalidRequest.because("not_text", "stdin is not UTF-8 text"))?;
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    let text = control::check_prompt(&if args.text == "-" { read_stdin()? } else { args.text })?;
    let mut client = context.client().await?;
    let row = client.conversation(&args.target).await?;
    // Both before the fresh read, so that nothing slow lies between it and the prompt.
    let mut feed = Feed::open(context).await?;
    let after = client.page(&row.id.to_string(), 1, None).await.ok().map(|page| page.after);
    let (row, pane) = context.confirm(&mut client, &row).await?;
    control::may_send(&row, args.force)?;
    pane.prompt(&row, &text, args.force).await?;

    let mut result = json!({ "conversation_id": row.id, "path": row.path, "turn": "external" });
    let mut turn = Turn { was_busy: row.status != Status::Idle, row: Arc::new(row), after, ..Turn::default() };
    if !args.wait {
        // Returning before herdr's Enter would let a second send join this one, and `wait` see the idle before it.
        let begun = timeout(RETURN_LIMIT, turn.follow(&mut feed, &mut client, &pane, Until::Begun));
        let has_begun = tokio::join!(begun, sleep(ENTER_DELAY)).0.is_ok();
        result["turn_started"] = has_begun.into();
        let doubt = if has_begun { "" } else { " No turn has begun yet; look with `screen`." };
        return context.output.result(&result, || format!("Sent to {}.{doubt}\n", turn.row.short_id()));
    }
    let outcome = wait::within(args.timeout, turn.follow(&mut feed, &mut client, &pane, Until::Settled)).await;
    let rows = [turn.row];
    let targets = outcome.transpose().and_then(|finished| wait::conclude(&rows, None, finished.is_some()));
    let outcome = targets
        .map(|targets| result["targets"] = targets.into())
        .map(|()| result)
        .map_err(|error| error.with("turn", "external"));
    wait::report(context, &rows, outcome)
}

#[derive(PartialEq)]
enum Until {
    Begun,
    Settled,
}

/// The evidence that our prompt's turn has begun. Until then, `idle` is the state before it.
#[derive(Default)]
struct Turn {
    row: Arc<Conversation>,
    /// We sent into another turn, whose end is not ours.
    was_busy: bool,
    /// Where the transcript ended before the prompt, if there was one.
    after: Option<String>,
    has_prompt: bool,
    has_reply: bool,
    has_been_busy: bool,
}

impl Turn {
    async fn follow(&mut self, feed: &mut Feed, client: &mut Client, pane: &ConfirmedPane, until: Until) -> Result<()> {
        let sent_at = Instant::now();
        loop {
            self.read_transcript(client).await;
            // Asked after the transcript: an event in the feed may be older than the reply that was just read.
            let fresh = client.conversation(&self.row.id.to_string()).await.ok().map(Arc::new);
            let heard = feed.listing.get(self.row.id).cloned();
            let is_busy = |row: &Arc<Conversation>| matches!(row.status, Status::Working | Status::Blocked);
            self.has_been_busy |= fresh.iter().chain(&heard).any(is_busy);
            self.row = fresh.or(heard).unwrap_or_else(|| self.row.clone());
            let has_begun = if self.was_busy && self.after.is_some() { self.has_reply } else { self.has_been_busy };
            let is_settled = wait::is_settled(&self.row) && (has_begun || self.row.status != Status::Idle);
            if is_settled || (until == Until::Begun && has_begun) {
                return Ok(());
            }
            if self.row.status == Status::Idle && sent_at.elapsed() > START_LIMIT {
                return match self.has_been_busy || self.has_reply {
                    true => Ok(()),
                    false => Err(Code::Timeout
                        .because("turn_not_started", "the text was sent, but no turn began; look with `screen`")),
                };
            }
            // A turn can be over between two of the sidecar's reads. The transcript, or herdr's counter, still shows it.
            if timeout(LOOK_AGAIN, feed.changed()).await.is_err() && !self.has_been_busy {
                self.has_been_busy =
                    (self.has_reply && self.row.status_confirmed) || pane.has_come_to_rest_again().await;
            }
        }
    }

    async fn read_transcript(&mut self, client: &mut Client) {
        while !self.has_reply
            && let Some(after) = &self.after
            && let Ok(page) = client.page_after(&self.row.id.to_string(), after).await
        {
            for entry in &page.entries {
                self.has_reply |= self.has_prompt && entry.role != Role::User;
                self.has_prompt |= entry.kind == EntryKind::Message && entry.role == Role::User;
            }
            self.after = Some(page.after);
            if page.entries.is_empty() {
                break;
            }
        }
    }
}
