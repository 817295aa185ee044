//! The connection to a peer, for one run of its command.
//!
//! The link stays up while bytes arrive. The peer's rows are live only while the events that arrive are recent.

use std::time::Duration;

use serde_json::json;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::mpsc,
    time::{Instant, sleep_until, timeout},
};

use super::{
    freshness::{Freshness, MAX_LIVE_AGE},
    identities::PeerIdentities,
    pending_replies::{Delivery, PendingReplies},
    replica::Replica,
    requests::PeerRequest,
    timestamped_reader::TimestampedReader,
};
use crate::{
    model::{
        Availability, Call, Event, LiveUnsubscribeParams, Problem, Reply, SubscribeParams, Time, text::inert_line,
    },
    observation::{Observation, PeerReport},
    platform::lines::{LineReader, write_line},
};

const SILENCE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long old events may keep coming before we drop them for a new snapshot.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to wait for the rest of stderr after the command has ended.
const STDERR_DRAIN_TIMEOUT: Duration = Duration::from_millis(200);
/// The monotonic clock stops during a suspend, so the wall clock is checked this often.
const CLOCK_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// 5,000 rows take about 6 MiB.
const MAX_LINE_BYTES: usize = 32 << 20;
const MAX_ERROR_LINE_BYTES: usize = 4096;
const MAX_BANNER_LINES: usize = 500;
const SUBSCRIPTION_ID: u64 = 0;

/// A peer's name and its channels to the rest of the sidecar, which outlast each link.
pub struct PeerContext {
    pub name: String,
    pub identities: PeerIdentities,
    pub inbox: mpsc::Receiver<PeerRequest>,
    pub observations: mpsc::Sender<Observation>,
}

impl PeerContext {
    pub async fn report(&self, report: PeerReport) {
        let _ = self.observations.send(Observation::Peer { name: self.name.clone(), report }).await;
    }
}

pub struct CommandStreams<I, O, E> {
    pub input: I,
    pub output: O,
    pub errors: E,
}

pub struct LinkFailure {
    pub problem: Problem,
    /// Whether a snapshot arrived before the link failed.
    pub had_snapshot: bool,
}

struct PeerLink<'a, I> {
    context: &'a mut PeerContext,
    input: I,
    /// `None` until the first snapshot.
    synced: Option<SyncedState>,
    pending: PendingReplies,
    /// The request for ended rows that has no reply yet.
    page_request_id: Option<u64>,
    last_id: u64,
    banner_lines: usize,
    /// The last line that was no reply, from stdout or stderr.
    last_output: String,
}

struct SyncedState {
    replica: Replica,
    freshness: Freshness,
    /// The index has been told that the rows are stale.
    is_stale: bool,
    /// The instant since which only outdated events have arrived.
    behind_since: Option<Instant>,
}

impl SyncedState {
    /// Events that were queued behind a long reply are late, but that does not mean that the link is too slow.
    fn reset_lag_timer(&mut self) {
        self.behind_since = None;
    }
}

/// Returns when the link has failed.
pub async fn run<I, O, E>(context: &mut PeerContext, streams: CommandStreams<I, O, E>) -> LinkFailure
where
    I: AsyncWrite + Unpin,
    O: AsyncRead + Unpin,
    E: AsyncRead + Unpin,
{
    let mut link = PeerLink {
        context,
        input: streams.input,
        synced: None,
        pending: PendingReplies::default(),
        page_request_id: None,
        last_id: SUBSCRIPTION_ID,
        banner_lines: 0,
        last_output: String::new(),
    };
    let output = LineReader::new(TimestampedReader::new(streams.output), MAX_LINE_BYTES);
    let Err(problem) = link.follow(output, Some(LineReader::new(streams.errors, MAX_ERROR_LINE_BYTES))).await;
    LinkFailure { problem, had_snapshot: link.synced.is_some() }
}

impl<I: AsyncWrite + Unpin> PeerLink<'_, I> {
    async fn follow(
        &mut self,
        mut output: LineReader<TimestampedReader<impl AsyncRead + Unpin>>,
        mut errors: Option<LineReader<impl AsyncRead + Unpin>>,
    ) -> Result<std::convert::Infallible, Problem> {
        let began = Instant::now();
        let subscribe = SubscribeParams { environment: Some("local".to_owned()), all: Some(false) };
        self.write(subscribe.request(SUBSCRIPTION_ID).to_string()).await?;
        loop {
            let wait_began_at = Time::now();
            let tick = Instant::now() + CLOCK_CHECK_INTERVAL;
            let wake_at = match &self.synced {
                Some(synced) if !synced.is_stale => tick.min(synced.freshness.stale_at()),
                _ => tick,
            };
            tokio::select! {
                line = output.next() => {
                    let Some(line) = line else { return Err(self.exit_problem(errors).await) };
                    let first_bytes_at = output.get_mut().first_bytes_at.take().unwrap_or_else(Instant::now);
                    if Time::now().since(wait_began_at) <= SILENCE_TIMEOUT {
                        self.receive(&line.unwrap_or_else(|bad| bad.to_string()), first_bytes_at).await?;
                    }
                }
                () = read_stderr_line(&mut errors, &mut self.last_output) => {}
                Some(request) = self.context.inbox.recv() => self.forward_request(request).await?,
                () = sleep_until(wake_at) => {}
            }
            let reader = output.get_mut();
            // Complete banner lines do not show that the peer is alive, but an unfinished line may be the snapshot.
            let has_only_banner = self.synced.is_none() && self.banner_lines > 0;
            let alive_at =
                if has_only_banner && reader.first_bytes_at.is_none() { began } else { reader.last_bytes_at };
            if alive_at.elapsed().max(Time::now().since(wait_began_at)) >= SILENCE_TIMEOUT {
                return Err(self.silence_problem(has_only_banner));
            }
            self.report_if_stale(alive_at).await;
        }
    }

    async fn receive(&mut self, line: &str, first_bytes_at: Instant) -> Result<(), Problem> {
        // A banner need not end in a newline.
        let json = if self.synced.is_none() { &line[line.find("{\"").unwrap_or(0)..] } else { line };
        let reply = serde_json::from_str::<Reply>(json).ok();
        let Some((id, reply)) = reply.and_then(|reply| Some((reply.id.as_u64()?, reply))) else {
            return self.handle_non_reply(line);
        };
        if id == SUBSCRIPTION_ID {
            let event = reply.outcome().map_err(|error| Problem::new("bad_reply", inert_line(&error.message, 300)))?;
            // After a banner, the first bytes were not the event's.
            self.handle_event(event, if json.len() == line.len() { first_bytes_at } else { Instant::now() })?;
        } else if self.page_request_id.take_if(|page_id| *page_id == id).is_none() {
            return self.deliver(id, reply).await;
        } else if let Some(synced) = &mut self.synced {
            synced.reset_lag_timer();
            synced.replica.apply_page(reply.outcome());
        }
        self.report_rows().await;
        self.request_next_page().await
    }

    async fn deliver(&mut self, id: u64, reply: Reply) -> Result<(), Problem> {
        match (self.pending.deliver(id, reply), &mut self.synced) {
            (Delivery::Reply, Some(synced)) => synced.reset_lag_timer(),
            (Delivery::UnwantedEvent, _) => {
                self.last_id += 1;
                self.write(LiveUnsubscribeParams { subscription: id.into() }.request(self.last_id).to_string()).await?;
            }
            _ => {}
        }
        Ok(())
    }

    fn handle_non_reply(&mut self, line: &str) -> Result<(), Problem> {
        self.banner_lines += 1;
        if !line.trim().is_empty() {
            self.last_output = inert_line(line, 200);
        }
        if self.synced.is_some() || self.banner_lines > MAX_BANNER_LINES {
            return Err(self.problem_with_output("bad_reply", "it sent something that is not a reply"));
        }
        Ok(())
    }

    fn handle_event(&mut self, event: Event, first_bytes_at: Instant) -> Result<(), Problem> {
        let now = Instant::now();
        if let Event::Snapshot { at, .. } = &event {
            tracing::debug!(peer = self.context.name, took = ?(now - first_bytes_at), "a snapshot");
            let skew_ms = Time::now().millis() - at.plus(now - first_bytes_at).millis();
            let freshness = Freshness::new(*at, first_bytes_at);
            let first = SyncedState { replica: Replica::new(skew_ms), freshness, is_stale: false, behind_since: None };
            self.synced.get_or_insert(first).behind_since = None;
            // Paging restarts after a snapshot, so a page that was already requested is ignored.
            self.page_request_id = None;
        }
        let Some(synced) = &mut self.synced else {
            return Err(Problem::new("bad_reply", "it did not begin with a snapshot"));
        };
        match &event {
            Event::Snapshot { at, .. } | Event::Heartbeat { at, .. } => synced.freshness.confirm(*at, now),
            Event::Conversation { conversation: row, .. }
                if row.availability == Availability::Live && !row.is_ended() =>
            {
                synced.freshness.confirm(row.observed_at, now);
            }
            _ => {}
        }
        synced.replica.apply(event);
        self.context.identities.verify_and_pin(&self.context.name, synced.replica.environment_id())?;
        if now < synced.freshness.stale_at() {
            synced.behind_since = None;
        } else if now - *synced.behind_since.get_or_insert(now) > CATCH_UP_TIMEOUT {
            return Err(backlog_problem());
        }
        Ok(())
    }

    async fn report_rows(&mut self) {
        let Some(synced) = self.synced.as_mut().filter(|synced| Instant::now() < synced.freshness.stale_at()) else {
            return;
        };
        synced.is_stale = false;
        let mut listing = synced.replica.listing.clone();
        for state in &mut listing.environments {
            state.problem = synced.replica.problem();
        }
        self.context.report(PeerReport::Seen { listing, is_whole: synced.replica.is_complete() }).await;
    }

    async fn report_if_stale(&mut self, alive_at: Instant) {
        if let Some(synced) = &mut self.synced
            && !synced.is_stale
            && Instant::now() >= synced.freshness.stale_at()
        {
            tracing::debug!(peer = self.context.name, "nothing fresh has come");
            synced.is_stale = true;
            let problem =
                if alive_at.elapsed() > SILENCE_TIMEOUT / 2 { self.silence_problem(false) } else { backlog_problem() };
            self.context.report(PeerReport::Lost(Availability::Stale, problem)).await;
        }
    }

    async fn request_next_page(&mut self) -> Result<(), Problem> {
        if self.page_request_id.is_some() {
            return Ok(());
        }
        let Some(params) = self.synced.as_mut().and_then(|synced| synced.replica.next_page_request()) else {
            return Ok(());
        };
        self.last_id += 1;
        self.page_request_id = Some(self.last_id);
        self.write(params.request(self.last_id).to_string()).await
    }

    async fn forward_request(&mut self, request: PeerRequest) -> Result<(), Problem> {
        if self.synced.is_none() {
            return Ok(());
        }
        self.last_id += 1;
        self.pending.add(self.last_id, request.reply);
        self.write(json!({ "id": self.last_id, "method": request.method, "params": request.params }).to_string()).await
    }

    /// Only a timeout is an error. If the command has exited, the end of its output gives a better message.
    async fn write(&mut self, line: String) -> Result<(), Problem> {
        let written = timeout(WRITE_TIMEOUT, write_line(&mut self.input, line)).await;
        written.map(drop).map_err(|_| Problem::new("not_answering", "it has stopped reading requests"))
    }

    async fn exit_problem(&mut self, mut errors: Option<LineReader<impl AsyncRead + Unpin>>) -> Problem {
        let drain_stderr = async {
            while errors.is_some() {
                read_stderr_line(&mut errors, &mut self.last_output).await;
            }
        };
        let _ = timeout(STDERR_DRAIN_TIMEOUT, drain_stderr).await;
        self.problem_with_output("unreachable", "its command has ended")
    }

    fn silence_problem(&self, has_only_banner: bool) -> Problem {
        if has_only_banner {
            self.problem_with_output("bad_reply", "its command prints text but no reply")
        } else {
            self.problem_with_output(
                "not_answering",
                &format!("it has not answered for {} s", SILENCE_TIMEOUT.as_secs()),
            )
        }
    }

    fn problem_with_output(&self, kind: &str, what: &str) -> Problem {
        if self.last_output.is_empty() {
            Problem::new(kind, what)
        } else {
            Problem::new(kind, format!("{what}: {}", self.last_output))
        }
    }
}

fn backlog_problem() -> Problem {
    Problem::new(
        "behind",
        format!("its newest news is over {} s old; the link may be too slow", MAX_LIVE_AGE.as_secs()),
    )
}

/// Reads one line of stderr, which must be drained or the command would block.
async fn read_stderr_line(errors: &mut Option<LineReader<impl AsyncRead + Unpin>>, last_output: &mut String) {
    let Some(reader) = errors else { return std::future::pending().await };
    match reader.next().await {
        Some(Ok(line)) if !line.trim().is_empty() => *last_output = inert_line(&line, 200),
        Some(_) => {}
        None => *errors = None,
    }
}
