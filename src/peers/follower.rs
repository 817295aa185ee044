//! One peer's link.
//!
//! # Recovery
//! Whatever goes wrong, the command is ended, the cause is reported, and it is started again with backoff.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    io::AsyncRead,
    process::Child,
    sync::{mpsc, oneshot},
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{Launch, Request};
use crate::{
    model::{
        Availability, Conversation, EnvironmentState, Event, Listing, Method, PeerReport, Problem, Reply,
        SubscribeParams, Time, text::inert_line,
    },
    platform::{
        lines::{LineReader, write_line},
        locked,
    },
};

/// Two heartbeats, by our own clock.
const SILENCE_LIMIT: Duration = Duration::from_secs(10);
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_millis(500);
/// A distro that is shutting down is still listed as running, and must not be booted again.
const FIRST_WSL_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// A snapshot of 5,000 rows takes about 6 MiB.
const MAX_LINE_BYTES: usize = 32 << 20;
const MAX_BANNER_LINES: usize = 500;
/// A smaller difference between the clocks may be only the time in transit.
const MIN_SKEW_MS: i64 = 2000;
const SUBSCRIPTION: u64 = 0;

pub struct Follower<T> {
    pub name: String,
    pub launch: Launch,
    pub own_id: String,
    /// Every peer's environment id, by name. A name keeps its id.
    pub ids: Arc<Mutex<BTreeMap<String, String>>>,
    pub inbox: mpsc::Receiver<Request>,
    pub reports: mpsc::Sender<T>,
    pub wrap: fn(String, PeerReport) -> T,
}

/// One run of the command.
#[derive(Default)]
struct Run {
    /// `None` until the first snapshot.
    listing: Option<Listing>,
    /// Our clock minus the peer's.
    skew_ms: i64,
    pending: HashMap<u64, oneshot::Sender<Reply>>,
    last_id: u64,
    banner_lines: usize,
    /// The last line that was no reply, from stdout or stderr.
    last_words: String,
}

impl<T> Follower<T> {
    pub async fn run(mut self) {
        let first_retry = if self.launch.wsl_distro.is_some() { FIRST_WSL_RETRY } else { FIRST_RETRY };
        let mut retry = first_retry;
        loop {
            let (mut run, began) = (Run::default(), Instant::now());
            let problem = match self.launch.spawn().await {
                Ok(child) => self.follow(child, &mut run).await,
                Err(problem) => problem,
            };
            let was_heard = run.listing.is_some();
            drop(run);
            let availability =
                if was_heard && problem.kind == "not_answering" { Availability::Stale } else { Availability::Offline };
            self.report(PeerReport::Lost(availability, problem)).await;
            if was_heard && began.elapsed() > LONGEST_RETRY {
                retry = first_retry;
            }
            let refuse_requests = async { while self.inbox.recv().await.is_some() {} };
            let _ = tokio::join!(timeout(retry, refuse_requests), sleep(retry));
            retry = LONGEST_RETRY.min(retry * 2);
        }
    }

    async fn report(&mut self, report: PeerReport) {
        let _ = self.reports.send((self.wrap)(self.name.clone(), report)).await;
    }

    /// Returns when the link has failed.
    async fn follow(&mut self, mut child: Child, run: &mut Run) -> Problem {
        let (Some(mut input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Problem::new("command_failed", "its command has no streams");
        };
        let (mut output, mut errors) = (LineReader::new(output, MAX_LINE_BYTES), Some(LineReader::new(errors, 4096)));
        // Its own rows only: peers' peers are not followed.
        let subscribe = Method::Subscribe
            .request(SUBSCRIPTION, SubscribeParams { environment: Some("local".to_owned()), all: None });
        // A command that has already failed shows as the end of its output, with a better message.
        let _ = write_line(&mut input, subscribe.to_string()).await;
        let (mut deadline, mut heard_at) = (Instant::now() + SILENCE_LIMIT, Time::now());
        loop {
            tokio::select! {
                line = output.next() => {
                    let Some(line) = line else { break };
                    match self.receive(run, &line.unwrap_or_else(|bad| bad.to_string())) {
                        Ok(true) => {
                            (deadline, heard_at) = (Instant::now() + SILENCE_LIMIT, Time::now());
                            self.report(PeerReport::Seen(run.listing.clone().unwrap_or_default())).await;
                        }
                        Ok(false) => {}
                        Err(problem) => return problem,
                    }
                }
                () = overhear(&mut errors, &mut run.last_words) => {}
                Some(request) = self.inbox.recv() => {
                    if run.listing.is_some() {
                        run.last_id += 1;
                        run.pending.retain(|_, waiting| !waiting.is_closed());
                        run.pending.insert(run.last_id, request.reply);
                        let line = request.method.request(run.last_id, request.params).to_string();
                        if timeout(WRITE_TIMEOUT, write_line(&mut input, line)).await.is_err() {
                            return Problem::new("not_answering", "it has stopped reading requests");
                        }
                    }
                }
                // Woken each second, because the steady clock does not count a suspend.
                () = sleep_until(deadline.min(Instant::now() + Duration::from_secs(1))) => {}
            }
            if Instant::now() >= deadline || Time::now().since(heard_at) > SILENCE_LIMIT {
                return match run.banner_lines > 0 && run.listing.is_none() {
                    true => run.problem("bad_reply", "its command prints text but no reply"),
                    false => {
                        run.problem("not_answering", &format!("it has not answered for {} s", SILENCE_LIMIT.as_secs()))
                    }
                };
            }
        }
        let last_errors = async {
            while errors.is_some() {
                overhear(&mut errors, &mut run.last_words).await;
            }
        };
        let _ = timeout(Duration::from_millis(200), last_errors).await;
        run.problem("unreachable", "its command has ended")
    }

    /// Returns whether the line was an event.
    fn receive(&self, run: &mut Run, line: &str) -> Result<bool, Problem> {
        // A banner need not end in a newline.
        let json = if run.listing.is_none() { &line[line.find("{\"").unwrap_or(0)..] } else { line };
        let reply = serde_json::from_str::<Reply>(json).ok().and_then(|reply| Some((reply.id.as_u64()?, reply)));
        match reply {
            Some((SUBSCRIPTION, reply)) => {
                let event = reply
                    .outcome::<Event>()
                    .map_err(|error| Problem::new("bad_reply", inert_line(&error.message, 300)))?;
                self.apply(run, event).map(|()| true)
            }
            Some((id, reply)) => {
                run.pending.remove(&id).into_iter().zip([reply]).for_each(|(waiting, reply)| _ = waiting.send(reply));
                Ok(false)
            }
            None => {
                run.banner_lines += 1;
                if !line.trim().is_empty() {
                    run.last_words = inert_line(line, 200);
                }
                let is_banner = run.listing.is_none() && run.banner_lines <= MAX_BANNER_LINES;
                if is_banner {
                    Ok(false)
                } else {
                    Err(run.problem("bad_reply", "it sent something that is not a reply"))
                }
            }
        }
    }

    fn apply(&self, run: &mut Run, mut event: Event) -> Result<(), Problem> {
        if let Event::Snapshot { listing, at } = &mut event {
            listing.environments.retain(|state| state.peer.is_none());
            self.check_identity(listing.environments.first().map_or("", |state| &state.environment.id))?;
            run.skew_ms =
                Some(Time::now().millis() - at.millis()).filter(|skew| skew.abs() >= MIN_SKEW_MS).unwrap_or(0);
            run.listing.get_or_insert_default();
        }
        move_to_our_clock(&mut event, run.skew_ms);
        let Some(listing) = &mut run.listing else {
            return Err(Problem::new("bad_reply", "it did not begin with a snapshot"));
        };
        listing.apply(event);
        listing.environments.retain(|state| state.peer.is_none());
        listing.environments.truncate(1);
        self.check_identity(listing.environments.first().map_or("", |state| &state.environment.id))
    }

    fn check_identity(&self, id: &str) -> Result<(), Problem> {
        let mut ids = locked(&self.ids);
        if id.is_empty() {
            return Err(Problem::new("bad_reply", "it did not say which environment it is"));
        }
        if id == self.own_id {
            return Err(Problem::new(
                "same_environment",
                "its command leads back to this environment, or to one with the same id",
            ));
        }
        if let Some((twin, _)) = ids.iter().find(|(name, known)| *known == id && **name != self.name) {
            return Err(Problem::new(
                "duplicate_environment",
                format!("it is the same environment as the peer {twin}"),
            ));
        }
        match ids.entry(self.name.clone()).or_insert_with(|| id.to_owned()) {
            known if known == id => Ok(()),
            known => {
                let message = format!(
                    "it was environment {known} and is now {}; if that is intended, give the peer a new name",
                    inert_line(id, 200)
                );
                Err(Problem::new("different_environment", message))
            }
        }
    }
}

impl Run {
    fn problem(&self, kind: &str, what: &str) -> Problem {
        Problem::new(
            kind,
            if self.last_words.is_empty() { what.to_owned() } else { format!("{what}: {}", self.last_words) },
        )
    }
}

/// Reads one line of stderr, which must be drained or the command would block.
async fn overhear(errors: &mut Option<LineReader<impl AsyncRead + Unpin>>, last_words: &mut String) {
    let Some(reader) = errors else { return std::future::pending().await };
    match reader.next().await {
        Some(Ok(line)) if !line.trim().is_empty() => *last_words = inert_line(&line, 200),
        Some(_) => {}
        None => *errors = None,
    }
}

fn move_to_our_clock(event: &mut Event, skew_ms: i64) {
    let row = |row: &mut Arc<Conversation>| {
        let row = Arc::make_mut(row);
        (row.observed_at, row.status_changed_at) =
            (row.observed_at.shifted(skew_ms), row.status_changed_at.shifted(skew_ms));
    };
    let environment = |state: &mut EnvironmentState| {
        let times =
            state.herdr_sessions.iter_mut().map(|session| &mut session.observed_at).chain([&mut state.observed_at]);
        times.flatten().for_each(|time| *time = time.shifted(skew_ms));
    };
    match event {
        Event::Snapshot { listing, .. } => {
            listing.conversations.iter_mut().for_each(row);
            listing.environments.iter_mut().for_each(environment);
        }
        Event::Conversation { conversation, .. } => row(conversation),
        Event::Environment { environment: state, .. } => environment(state),
        Event::Heartbeat { environments, .. } => environments.iter_mut().for_each(environment),
        Event::Removed { .. } | Event::Unknown => {}
    }
}
