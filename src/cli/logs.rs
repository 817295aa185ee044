use std::{collections::HashMap, time::Duration};

use serde_json::json;

use super::{
    client::{self, Client},
    context::Context,
    feed::Feed,
    output::{BOLD, DIM, GOOD, Output, PLAIN, WARNING},
};
use crate::model::{
    Code, Conversation, DEFAULT_PAGE_ENTRIES, Entry, EntryKind, GapKind, MAX_PAGE_ENTRIES, Result, Role, Status, Time,
    TranscriptPage, fingerprint, text::inert, word,
};

/// Changes normally arrive as events. This is for an ended conversation, whose files are not watched.
const FOLLOW_POLL: Duration = Duration::from_secs(1);
const MAX_TOOL_LINES: usize = 12;

/// Print a conversation's transcript
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  herdr-spyglass logs 1a2b3c4d --tail 20 --follow\n  herdr-spyglass wait 1a2b3c4d && herdr-spyglass logs 1a2b3c4d --last-response"
)]
pub struct Args {
    /// An id, an id prefix, a path or a native session id
    target: String,
    /// How many of the newest entries to print
    #[arg(short = 'n', long, value_name = "N", default_value_t = DEFAULT_PAGE_ENTRIES)]
    tail: u32,
    /// Go on printing new entries
    #[arg(short, long)]
    follow: bool,
    /// Print only the answer to the last prompt, if the agent has finished it
    #[arg(long, conflicts_with_all = ["tail", "follow"])]
    last_response: bool,
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    let mut client = context.client().await?;
    let row = client.conversation(&args.target).await?;
    if args.last_response {
        return last_response(context.output, &mut client, &row).await;
    }
    if args.follow {
        return follow(context, client, &row, args.tail).await;
    }
    let mut page =
        read_back(&mut client, &row.id.to_string(), |entries| entries.len() >= args.tail as usize, args.tail).await?;
    keep_newest(&mut page, args.tail as usize);
    print(context.output, &page, true)
}

/// The newest entries as one page, going back `wanted` at a time until there are `enough`.
async fn read_back(
    client: &mut Client,
    target: &str,
    enough: impl Fn(&[Entry]) -> bool,
    wanted: u32,
) -> Result<TranscriptPage> {
    let step = |have: usize| {
        wanted.checked_sub(have as u32).filter(|left| *left > 0).unwrap_or(wanted).clamp(1, MAX_PAGE_ENTRIES)
    };
    let mut page = client.page(target, step(0), None).await?;
    while !enough(&page.entries) && page.before.is_some() {
        let older = client.page(target, step(page.entries.len()), page.before.take()).await?;
        page.gaps.retain(|gap| gap.kind != GapKind::OlderEntries);
        for gap in older.gaps.into_iter().filter(|gap| gap.kind != GapKind::NewerEntries) {
            match page.gaps.iter_mut().find(|known| known.kind == gap.kind) {
                Some(known) => known.count = known.count.zip(gap.count).map(|(a, b)| a + b),
                None => page.gaps.push(gap),
            }
        }
        page.entries.splice(..0, older.entries);
        (page.before, page.complete) = (older.before, page.gaps.is_empty());
    }
    Ok(page)
}

fn keep_newest(page: &mut TranscriptPage, count: usize) {
    if page.entries.len() > count {
        page.entries.drain(..page.entries.len() - count);
        page.complete = false;
        if !page.has_gap(GapKind::OlderEntries) {
            page.gaps.insert(0, crate::model::Gap { kind: GapKind::OlderEntries, count: None });
        }
    }
}

fn print(output: Output, page: &TranscriptPage, is_first: bool) -> Result<()> {
    let is_news = |kind| is_first || !matches!(kind, GapKind::OlderEntries | GapKind::NewerEntries);
    page.gaps
        .iter()
        .filter(|gap| is_news(gap.kind))
        .for_each(|gap| output.remark(&format!("Gap: {}", gap.explanation())));
    output.result(page, || page.entries.iter().map(|entry| render(output, entry)).collect())
}

pub fn heading(entry: &Entry) -> String {
    match (entry.kind, entry.role) {
        (EntryKind::Message, role) => word(role),
        (kind, _) => {
            [Some(word(kind).replace('_', " ")), entry.tool.clone()].into_iter().flatten().collect::<Vec<_>>().join(" ")
        }
    }
}

/// The entry's lines, with a long tool call or result cut short.
pub fn body(entry: &Entry) -> Vec<String> {
    let mut lines: Vec<String> = inert(entry.text.trim_end()).lines().map(str::to_owned).collect();
    if entry.kind != EntryKind::Message && lines.len() > MAX_TOOL_LINES {
        let more = lines.drain(MAX_TOOL_LINES - 1..).count();
        lines.push(format!("[{more} more lines; `logs --json` has them]"));
    }
    lines.extend(entry.clipped.then(|| "[clipped]".to_owned()));
    lines
}

/// The text is indented, so that it cannot pass for a heading.
fn render(output: Output, entry: &Entry) -> String {
    let (head, text) = match (entry.kind, entry.role) {
        (EntryKind::Message, Role::User) => (GOOD.bold(), PLAIN),
        (EntryKind::Message, _) => (BOLD, PLAIN),
        (EntryKind::Approval, _) => (WARNING, PLAIN),
        _ => (DIM, DIM),
    };
    let time = entry.at.map(|at| format!("  {}", output.paint(DIM, &at.for_people()))).unwrap_or_default();
    let lines: String = body(entry).iter().map(|line| format!("  {}\n", output.paint(text, line))).collect();
    format!("{}{time}\n{lines}\n", output.paint(head, &heading(entry)))
}

async fn last_response(output: Output, client: &mut Client, row: &Conversation) -> Result<()> {
    let is_message = |entry: &Entry| entry.kind == EntryKind::Message;
    let mut page =
        read_back(client, &row.id.to_string(), |entries| entries.iter().any(is_message), DEFAULT_PAGE_ENTRIES).await?;
    let none =
        |reason, why: &str| Err(Code::TranscriptUnavailable.because(reason, format!("no settled answer: {why}")));
    if matches!(row.status, Status::Working | Status::Blocked) {
        return none("not_settled", &format!("the agent is {}; `wait` for it", word(row.status)));
    }
    let Some(at) = page.entries.iter().rposition(is_message).filter(|at| page.entries[*at].role == Role::Assistant)
    else {
        return none("no_response", "the last prompt has no answer");
    };
    // Words before a tool call announce work; they are not its outcome. `task_complete` is how Copilot's autopilot ends.
    let cuts_it_short = |entry: &Entry| match entry.kind {
        EntryKind::ToolCall => entry.tool.as_deref() != Some("task_complete"),
        EntryKind::Notice => entry.text == "Interrupted" || entry.text.starts_with("Error: "),
        _ => false,
    };
    if page.entries[at..].iter().any(cuts_it_short) {
        return none("not_settled", "the last turn did not finish");
    }
    let entry = page.entries.swap_remove(at);
    if entry.clipped {
        output.remark("Gap: the answer was cut short");
    }
    output.result(&json!({ "conversation_id": row.id, "text": entry.text, "entry": entry }), || {
        format!("{}\n", inert(entry.text.trim_end()))
    })
}

/// What a follower has been through, by which it finds its place again after a rewrite.
#[derive(Default)]
struct Progress {
    after: Option<String>,
    seen: HashMap<String, u64>,
    /// Entries older than this were there before we began.
    first_at: Option<Time>,
}

impl Progress {
    fn is_old(&self, entry: &Entry) -> bool {
        self.seen.contains_key(&entry.id) || entry.at.zip(self.first_at).is_some_and(|(at, first)| at < first)
    }

    /// Leaves in the page what is new, or has changed in place.
    fn advance(&mut self, page: &mut TranscriptPage) {
        self.after = Some(page.after.clone());
        self.first_at = self.first_at.or_else(|| page.entries.first()?.at);
        page.entries.retain(|entry| {
            let mark = fingerprint(entry.text.as_bytes());
            self.seen.insert(entry.id.clone(), mark) != Some(mark)
        });
    }

    async fn read(&mut self, client: &mut Client, target: &str, output: Output) -> Result<TranscriptPage> {
        if let Some(after) = &self.after {
            match client.page_after(target, after).await {
                Err(error) if error.code == Code::CursorExpired => {
                    output.remark("The conversation was rewound; some entries above may be undone.")
                }
                outcome => return outcome,
            }
        }
        let mut page =
            read_back(client, target, |entries| entries.iter().any(|entry| self.is_old(entry)), DEFAULT_PAGE_ENTRIES)
                .await?;
        let first_new = page.entries.iter().rposition(|entry| self.is_old(entry)).map_or(0, |at| at + 1);
        page.entries.drain(..first_new);
        Ok(page)
    }
}

async fn follow(context: &Context, client: Client, row: &Conversation, tail: u32) -> Result<()> {
    let (target, output) = (row.id.to_string(), context.output);
    let (mut feed, mut client, mut progress) = (Feed::open(context).await?, Some(client), Progress::default());
    let (mut is_first, mut complaint) = (true, None);
    loop {
        let read = async {
            let client = match &mut client {
                Some(client) => client,
                none => none.insert(Client::connect(&context.dirs).await?),
            };
            match is_first {
                true => read_back(client, &target, |entries| entries.len() >= tail as usize, tail).await,
                false => progress.read(client, &target, output).await,
            }
        };
        match read.await {
            Ok(mut page) => {
                progress.advance(&mut page);
                keep_newest(&mut page, if is_first { tail as usize } else { usize::MAX });
                if is_first || !page.entries.is_empty() {
                    print(output, &page, is_first)?;
                }
                (is_first, complaint) = (false, None);
                if page.has_gap(GapKind::NewerEntries) {
                    continue;
                }
            }
            Err(error)
                if error.code == Code::NotFound
                    || matches!(error.reason(), Some("unsupported_provider" | "invalid_native_id")) =>
            {
                return Err(error);
            }
            // No id can arrive any more.
            Err(error)
                if error.reason() == Some("no_native_id")
                    && feed.listing.get(row.id).is_some_and(|row| row.is_ended()) =>
            {
                return Err(error);
            }
            Err(error) => {
                client.take_if(|_| client::is_lost(&error));
                // Whatever a transcript holds when it appears is new.
                is_first &= !matches!(error.reason(), Some("not_found" | "no_native_id"));
                if complaint.replace(error.message.clone()).as_ref() != Some(&error.message) {
                    output.remark(&format!("Waiting: {}", error.message));
                }
            }
        }
        let revision = |feed: &Feed| feed.listing.get(row.id).and_then(|row| row.transcript_revision.clone());
        let before = revision(&feed);
        let grown = async {
            while revision(&feed) == before {
                feed.changed().await;
            }
        };
        let _ = tokio::time::timeout(FOLLOW_POLL, grown).await;
    }
}
