//! Adding what the agents' files say to each read of herdr, so that the index gets both as one observation.

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, mpsc as blocking_mpsc},
    time::Duration,
};

use tokio::{
    sync::{Notify, mpsc, oneshot, watch},
    time::{Instant, sleep, sleep_until},
};

use super::{
    file_watcher::FileWatcher, registry::Providers, resume_flags::arguments_unless_fork, scanner::FileScanner,
    transcript_poller::TranscriptPoller,
};
use crate::{
    model::Time,
    observation::{AgentPane, FileEvidence, Observation, PaneHomeHint, SessionRead, SessionReport, WatchList},
    platform::{FACTS_OF, HealthRegistry, System},
};

/// Files are scanned this often even if herdr is silent and no watch fires. This exceeds herdr's poll interval.
const FILE_POLL_INTERVAL: Duration = Duration::from_millis(3500);
/// Each scan is charged this multiple of its duration, so that agents that write nonstop cannot keep us busy.
const SCAN_CHARGE_FACTOR: u32 = 20;
/// The limits of one scan's charge. The minimum accounts for the work that each scan causes in the index.
const MIN_CHARGE: Duration = Duration::from_millis(30);
const MAX_CHARGE: Duration = Duration::from_millis(500);
/// Scans are delayed only once the unpaid charges exceed this, so that the last of a turn's few writes is seen at once.
const BURST_CREDIT: Duration = Duration::from_millis(600);
/// A scan does not wait for slow transcripts, so one that takes this long has met a disk that hangs.
const SCAN_TIMEOUT: Duration = Duration::from_secs(1);

type SessionReports = Vec<(String, SessionReport)>;
type ScanRequest = (WatchList, oneshot::Sender<FileEvidence>);

pub struct Observer {
    pub providers: Arc<Providers>,
    /// Whether agents that have no reader are listed too.
    pub tracks_all: bool,
    pub reports: mpsc::Receiver<(String, SessionReport)>,
    pub watch_list: watch::Receiver<WatchList>,
    pub observations: mpsc::Sender<Observation>,
    pub health: HealthRegistry,
}

/// What the observer carries from one scan to the next.
#[derive(Default)]
struct ObserverState {
    /// Each live session's agent panes.
    panes: BTreeMap<String, Vec<AgentPane>>,
    /// The result of the newest scan.
    evidence: FileEvidence,
}

impl Observer {
    /// Returns only if the scan thread has failed or the index has stopped.
    pub async fn run(mut self) {
        let changed = Arc::new(Notify::new());
        let Ok(scan_requests) = self.start_scan_thread(changed.clone()).inspect_err(|error| tracing::error!("{error}"))
        else {
            return;
        };
        let mut state = ObserverState::default();
        // The first scan starts at once, so the stored rows' files are read while herdr is being asked.
        let mut poll_at = Instant::now();
        let mut charged_until = Instant::now();
        let mut cost = MIN_CHARGE / SCAN_CHARGE_FACTOR;
        loop {
            let mut reports = Vec::new();
            let file_change = async {
                if charged_until > Instant::now() + BURST_CREDIT {
                    sleep_until(charged_until - BURST_CREDIT).await;
                }
                changed.notified().await;
            };
            tokio::select! {
                1.. = self.reports.recv_many(&mut reports, usize::MAX) => {}
                () = file_change => tracing::trace!("a file has changed"),
                () = sleep_until(poll_at) => {}
            }
            let began = Instant::now();
            if self.observe(reports, &scan_requests, &mut state).await.is_none() {
                return;
            }
            // The estimate falls at once and rises slowly, as a slow scan on a loaded machine mostly waits for a core.
            cost = began.elapsed().min(cost + cost / 8);
            charged_until = charged_until.max(began) + (cost * SCAN_CHARGE_FACTOR).clamp(MIN_CHARGE, MAX_CHARGE);
            charged_until = charged_until.min(began + BURST_CREDIT + MAX_CHARGE);
            poll_at = if state.evidence.overdue_since.is_some() { began } else { began + FILE_POLL_INTERVAL };
        }
    }

    /// Scans get their own thread, because at shutdown the runtime would wait for a pool thread that hangs.
    fn start_scan_thread(&self, changed: Arc<Notify>) -> io::Result<blocking_mpsc::Sender<ScanRequest>> {
        let (requests, inbox) = blocking_mpsc::channel::<ScanRequest>();
        let mut scanner = FileScanner::new(self.providers.clone()).without_waiting(changed.clone());
        let health = self.health.clone();
        let mut watcher = FileWatcher::new(changed.clone(), self.health.clone());
        let mut poller = TranscriptPoller::default();
        std::thread::Builder::new().name("survey".to_owned()).spawn(move || {
            while let Some((watch_list, reply)) = next_request(&inbox, &poller, &changed) {
                let evidence = scan_when_possible(&mut scanner, &watch_list);
                health.report("transcript_unreadable", scanner.problem());
                let _ = reply.send(evidence);
                watcher.watch(scanner.watched_dirs());
                if FACTS_OF == System::Macos {
                    poller.follow(scanner.transcripts());
                }
            }
        })?;
        Ok(requests)
    }

    /// Scans the files once, and sends the result to the index together with `reports`.
    async fn observe(
        &mut self,
        mut reports: SessionReports,
        scan_requests: &blocking_mpsc::Sender<ScanRequest>,
        state: &mut ObserverState,
    ) -> Option<()> {
        self.normalize_reports(&mut reports, state);
        let began = Time::now();
        let (reply, mut scanned) = oneshot::channel();
        scan_requests.send((self.watch_list(state), reply)).ok()?;
        tokio::select! {
            biased;
            evidence = &mut scanned => {
                state.evidence = evidence.ok()?;
                self.health.report("files_not_answering", None);
                return self.send_observation(reports, state).await;
            }
            () = sleep(SCAN_TIMEOUT) => {}
        }
        let message = "the agents' files are slow to answer; until they do, statuses come from herdr alone";
        self.health.report("files_not_answering", Some(message.to_owned()));
        loop {
            state.evidence.overdue_since = Some(began);
            // A process that could not be checked counts as alive.
            for pid in self.watch_list(state).pids {
                state.evidence.alive.entry(pid).or_default();
            }
            self.send_observation(std::mem::take(&mut reports), state).await?;
            tokio::select! {
                1.. = self.reports.recv_many(&mut reports, usize::MAX) => self.normalize_reports(&mut reports, state),
                evidence = &mut scanned => {
                    // This result is older than the reports already sent, so it stays overdue until the next scan.
                    state.evidence = FileEvidence { overdue_since: Some(began), ..evidence.ok()? };
                    return Some(());
                }
            }
        }
    }

    async fn send_observation(&self, reports: SessionReports, state: &ObserverState) -> Option<()> {
        self.observations.send(Observation::Local { reports, evidence: state.evidence.clone() }).await.ok()
    }

    /// Leaves out the agents that are not tracked, and turns a reported path into the id that it stands for.
    fn normalize_reports(&self, reports: &mut SessionReports, state: &mut ObserverState) {
        for (session, report) in reports {
            let (SessionReport::Read(SessionRead { panes, .. }) | SessionReport::PartialRead(panes)) = report else {
                state.panes.remove(session);
                continue;
            };
            for reported in panes.iter_mut().filter_map(|pane| pane.reported.as_mut()) {
                if let Some(path) = &reported.path
                    && let Some(id) = self.providers.id_in_path(&reported.agent, path)
                {
                    reported.value = id;
                }
            }
            for pane in panes.iter_mut() {
                self.add_reader_facts(pane);
            }
            panes.retain(|pane| self.tracks_all || pane.has_reader);
            state.panes.insert(session.clone(), panes.clone());
        }
    }

    /// Adds what only the agent's reader knows: its quirks, and the meaning of the pane's title and command line.
    fn add_reader_facts(&self, pane: &mut AgentPane) {
        let provider = &pane.provider;
        let Some(reader) = self.providers.get(provider) else { return };
        pane.has_reader = true;
        pane.quirks = reader.pane_quirks();
        pane.parsed_title = pane.title.as_deref().and_then(|title| reader.parse_title(title, pane.cwd.as_deref()));
        // The agent's tools are in the foreground too, with flags of their own.
        let is_agent = |argv: &&Vec<String>| argv.iter().take(2).any(|word| word.contains(provider.as_str()));
        let named =
            pane.argv.values().filter(is_agent).find_map(|argv| reader.resumed_session(&arguments_unless_fork(argv)?));
        pane.resumed_id = named.map(|value| self.providers.id_in_path(provider, value).unwrap_or(value.to_owned()));
    }

    /// The index's watch list, extended with the panes that the index has not heard of yet.
    fn watch_list(&self, state: &ObserverState) -> WatchList {
        let mut watch_list = self.watch_list.borrow().clone();
        for pane in state.panes.values().flatten() {
            watch_list.open.extend(pane.reported_key());
            watch_list.foreground.extend(pane.foreground.iter().flatten());
            watch_list.pids.extend(pane.foreground.iter().flatten());
            watch_list.agents.push(PaneHomeHint {
                provider: pane.provider.clone(),
                shell_pid: pane.shell_pid,
                foreground: pane.foreground.clone().unwrap_or_default(),
                reported_path: pane.reported.as_ref().and_then(|reported| reported.path.clone()),
            });
            watch_list.open.extend(pane.resumed_key());
            watch_list.panes.push(pane.clone());
        }
        watch_list
    }
}

/// Waits for the next request for a scan. If a polled transcript changes meanwhile, notifies `changed`.
fn next_request(
    inbox: &blocking_mpsc::Receiver<ScanRequest>,
    poller: &TranscriptPoller,
    changed: &Notify,
) -> Option<ScanRequest> {
    while let Some(interval) = poller.interval() {
        match inbox.recv_timeout(interval) {
            Err(blocking_mpsc::RecvTimeoutError::Timeout) => {}
            received => return received.ok(),
        }
        if poller.has_changed() {
            tracing::trace!("a polled transcript has changed");
            changed.notify_one();
            break;
        }
    }
    inbox.recv().ok()
}

/// Waits for a free file descriptor, or every file would seem missing. The wait counts as a disk that does not answer.
fn scan_when_possible(scanner: &mut FileScanner, watch_list: &WatchList) -> FileEvidence {
    loop {
        if io::pipe().is_ok() {
            return scanner.scan(watch_list);
        }
        tracing::debug!("too many open files; the survey waits");
        std::thread::sleep(SCAN_TIMEOUT / 4);
    }
}
