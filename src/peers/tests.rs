//! A link to a scripted peer, over a wire of a given speed, on a paused clock.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex},
    sync::mpsc,
    task::JoinHandle,
    time::{Instant, interval_at, sleep, timeout},
};
use uuid::Uuid;

use super::{
    identities::PeerIdentities,
    link::{self, CommandStreams, LinkFailure, PeerContext},
    requests::PeerRequestSender,
};
use crate::{
    model::*,
    observation::{Observation, PeerReport},
};

#[derive(Clone, Copy, Default)]
struct PeerScript {
    bytes_per_second: usize,
    open: u128,
    ended: u128,
    refuses_pages: bool,
    /// How many times a second an open row changes.
    changes: u32,
    /// Its heartbeats stop after this many seconds.
    hangs_after: Option<u64>,
}

fn row(number: u128, status: Status, observed_at: Time) -> Arc<Conversation> {
    let title = Some("x".repeat(400));
    let id = Uuid::from_u128(number);
    Arc::new(Conversation {
        id,
        environment_id: "far".into(),
        title,
        status,
        observed_at,
        availability: Availability::Live,
        ..Conversation::default()
    })
}

/// Plays the peer, whose clock is years away from ours.
async fn serve_peer(script: PeerScript, requests: DuplexStream, wire: mpsc::UnboundedSender<Value>) -> Option<()> {
    let began = Instant::now();
    let now = || Time::default().plus(began.elapsed());
    let environment = Environment { id: "far".into(), ..Environment::default() };
    let environments = vec![EnvironmentState { environment, ..EnvironmentState::default() }];
    let listing = |conversations| Listing { conversations, environments: environments.clone(), seq: 0 };
    let mut requests = BufReader::new(requests).lines();
    let mut clock = interval_at(began + Duration::from_secs(1), Duration::from_secs(1));
    loop {
        let request = tokio::select! {
            biased;
            line = requests.next_line() => serde_json::from_str::<Value>(&line.ok()??).unwrap(),
            _ = clock.tick() => {
                let seconds = began.elapsed().as_secs();
                for _ in 0..script.changes {
                    let event = Event::Conversation { seq: 0, conversation: row(1, Status::Working, now()) };
                    wire.send(json!({ "id": 0, "result": event })).ok()?;
                }
                if seconds.is_multiple_of(4) && script.hangs_after.is_none_or(|end| seconds < end) {
                    let event = Event::Heartbeat { seq: 0, at: now(), observed_at: None, environments: environments.clone() };
                    wire.send(json!({ "id": 0, "result": event })).ok()?;
                }
                continue;
            }
        };
        let (key, outcome) = match request["method"].as_str()? {
            "events.subscribe" => {
                let open = (1..=script.open).map(|number| row(number, Status::Idle, now()));
                ("result", json!(Event::Snapshot { listing: listing(open.collect()), at: now() }))
            }
            "conversation.list" if script.refuses_pages => {
                ("error", json!(Code::InvalidRequest.because("invalid_params", "no such field")))
            }
            "conversation.list" => {
                let params: ListParams = serde_json::from_value(request["params"].clone()).unwrap();
                let first = params.after.map_or(0, |id| id.as_u128()).max(script.open) + 1;
                let numbers = (first..=script.open + script.ended).take(params.limit.unwrap_or(u32::MAX) as usize);
                ("result", json!(listing(numbers.map(|number| row(number, Status::Ended, now())).collect())))
            }
            _ => ("result", json!({ "conversation": row(1, Status::Idle, now()), "padding": "x".repeat(1 << 20) })),
        };
        wire.send(json!({ "id": request["id"], key: outcome })).ok()?;
    }
}

/// Writes the peer's lines from an unbounded queue at a limited speed.
async fn throttle(
    bytes_per_second: usize,
    mut wire: mpsc::UnboundedReceiver<Value>,
    mut output: DuplexStream,
) -> Option<()> {
    loop {
        for chunk in format!("{}\n", wire.recv().await?).as_bytes().chunks(bytes_per_second / 4) {
            sleep(Duration::from_secs_f64(chunk.len() as f64 / bytes_per_second as f64)).await;
            output.write_all(chunk).await.ok()?;
        }
    }
}

struct LinkFixture {
    began: Instant,
    requests: PeerRequestSender,
    observations: mpsc::Receiver<Observation>,
    link: JoinHandle<LinkFailure>,
}

impl LinkFixture {
    fn new(script: PeerScript) -> Self {
        let (input, their_input) = duplex(1 << 16);
        let (their_output, output) = duplex(1 << 16);
        let (queue, queued) = mpsc::unbounded_channel();
        tokio::spawn(serve_peer(script, their_input, queue));
        tokio::spawn(throttle(script.bytes_per_second, queued, their_output));
        let (requests, inbox) = PeerRequestSender::new();
        let (sender, observations) = mpsc::channel(1000);
        let identities = PeerIdentities::new("near".into(), BTreeMap::new());
        let mut context = PeerContext { name: "box".into(), identities, inbox, observations: sender };
        let streams = CommandStreams { input, output, errors: tokio::io::empty() };
        let link = tokio::spawn(async move { link::run(&mut context, streams).await });
        Self { began: Instant::now(), requests, observations, link }
    }

    /// Each report in the next `seconds`, or until the link ends, with the second at which it came.
    async fn reports(&mut self, seconds: u64) -> Vec<(u64, String)> {
        let mut reports = Vec::new();
        let collect = async {
            while let Some(Observation::Peer { report, .. }) = self.observations.recv().await {
                let summary = match report {
                    PeerReport::Seen { listing, is_whole: true } => format!("all {}", listing.conversations.len()),
                    PeerReport::Seen { listing, .. } => match &listing.environments[0].problem {
                        Some(problem) if problem.kind == super::INCOMPLETE => problem.message.clone(),
                        _ => "some".to_owned(),
                    },
                    PeerReport::Lost(availability, problem) => format!("{availability} {}", problem.kind),
                };
                reports.push((self.began.elapsed().as_secs(), summary));
            }
        };
        let _ = timeout(Duration::from_secs(seconds), collect).await;
        reports.dedup_by(|later, earlier| later.1 == earlier.1);
        reports
    }
}

fn summaries(reports: &[(u64, String)]) -> Vec<&str> {
    reports.iter().map(|(_, summary)| summary.as_str()).collect()
}

const SLOW: PeerScript =
    PeerScript { bytes_per_second: 64_000, open: 3, ended: 0, refuses_pages: false, changes: 0, hangs_after: None };

#[tokio::test(start_paused = true)]
async fn five_thousand_rows_come_over_a_slow_link_with_the_open_ones_first_and_live_throughout() {
    let reports = LinkFixture::new(PeerScript { ended: 5000, changes: 2, ..SLOW }).reports(150).await;
    assert_eq!(summaries(&reports), ["some", "all 5003"]);
    assert!(reports[0].0 == 0 && reports[1].0 > 60, "{reports:?}");
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_refuses_pages_stays_live_and_says_that_its_ended_rows_are_missing() {
    let reports = LinkFixture::new(PeerScript { ended: 250, refuses_pages: true, ..SLOW }).reports(60).await;
    let problem = "it does not list its ended conversations (no such field); upgrade it to this version";
    assert_eq!(summaries(&reports), ["some", problem]);
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_that_is_old_by_the_time_it_has_come_is_not_live_until_the_news_behind_it_is() {
    let reports = LinkFixture::new(PeerScript { open: 1000, ..SLOW }).reports(60).await;
    assert_eq!(summaries(&reports), ["stale behind", "some", "all 1000"]);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_is_stale_and_is_dropped_for_a_new_snapshot() {
    // Each second's news takes about four to arrive, so the fourth second's is ten seconds late.
    let mut fixture = LinkFixture::new(PeerScript { bytes_per_second: 5000, changes: 17, ..SLOW });
    let reports = fixture.reports(60).await;
    let stale = reports.iter().find(|(_, summary)| summary == "stale behind").unwrap();
    assert!((11..=14).contains(&stale.0), "{reports:?}");
    assert!(fixture.link.is_finished());
    assert_eq!(fixture.link.await.unwrap().problem.kind, "behind");
}

#[tokio::test(start_paused = true)]
async fn a_long_reply_arrives_and_the_link_outlasts_it() {
    let mut fixture = LinkFixture::new(SLOW);
    fixture.reports(1).await;
    assert!(fixture.requests.call(&GetParams { target: "x".into() }).await.unwrap().is_ok());
    assert_eq!(summaries(&fixture.reports(30).await), ["stale behind", "all 3"]);
    assert!(!fixture.link.is_finished());
}

#[tokio::test(start_paused = true)]
async fn ten_seconds_of_silence_end_the_link() {
    let mut fixture = LinkFixture::new(PeerScript { hangs_after: Some(9), ..SLOW });
    fixture.reports(60).await;
    assert!((18..=19).contains(&fixture.began.elapsed().as_secs()));
    let ending = fixture.link.await.unwrap();
    assert_eq!((ending.problem.kind.as_str(), ending.had_snapshot), ("not_answering", true));
}
