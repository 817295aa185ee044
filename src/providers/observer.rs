//! Adding what the agents' files say to each read of herdr, so that the index gets both as one observation.

use std::{collections::BTreeMap, io, sync::Arc, time::Duration};

use tokio::{
    sync::{Notify, mpsc, oneshot, watch},
    time::{Instant, sleep, sleep_until},
};

use super::{file_hints::FileHints, registry::Providers, resume_flags::arguments_of_resume, survey::Survey};
use crate::{
    model::Time,
    observation::{Evidence, Observation, PaneAgent, Questions, SessionRead, SessionReport, Sighting},
    platform::Troubles,
};

/// Files are scanned this often even if herdr is silent and no watch fires. This exceeds herdr's poll interval.
const POLL: Duration = Duration::from_millis(3500);
/// Each scan is charged this multiple of its duration, so that agents that write nonstop cannot keep us busy.
const FILE_DUTY: u32 = 20;
/// The limits of one scan's charge. The minimum accounts for the work that each scan causes in the index.
const MIN_CHARGE: Duration = Duration::from_millis(30);
const MAX_CHARGE: Duration = Duration::from_millis(500);
/// Scans are delayed only once the unpaid charges exceed this, so that the last of a turn's few writes is seen at once.
const CREDIT: Duration = Duration::from_millis(600);
/// A scan does not wait for slow transcripts, so one that takes this long has met a disk that hangs.
const SURVEY_DEADLINE: Duration = Duration::from_secs(1);

type Reports = Vec<(String, SessionReport)>;
type Order = (Questions, oneshot::Sender<Evidence>);

pub struct Observer {
    pub providers: Arc<Providers>,
    /// Whether agents that have no reader are listed too.
    pub tracks_all: bool,
    pub reports: mpsc::Receiver<(String, SessionReport)>,
    pub questions: watch::Receiver<Questions>,
    pub observations: mpsc::Sender<Observation>,
    pub troubles: Troubles,
}

/// What the observer carries from one scan to the next.
#[derive(Default)]
struct Memory {
    /// Each live session's agent panes.
    panes: BTreeMap<String, Vec<Sighting>>,
    /// The result of the newest scan.
    evidence: Evidence,
}

impl Observer {
    /// Returns only if the scan thread has failed or the index has stopped.
    pub async fn run(mut self) {
        let changed = Arc::new(Notify::new());
        let Ok(scan_requests) = self.start_surveyor(changed.clone()).inspect_err(|error| tracing::error!("{error}"))
        else {
            return;
        };
        let mut state = Memory::default();
        // The first scan starts at once, so the stored rows' files are read while herdr is being asked.
        let mut poll_at = Instant::now();
        let mut charged_until = Instant::now();
        let mut cost = MIN_CHARGE / FILE_DUTY;
        loop {
            let mut reports = Vec::new();
            let file_change = async {
                if charged_until > Instant::now() + CREDIT {
                    sleep_until(charged_until - CREDIT).await;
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
            charged_until = charged_until.max(began) + (cost * FILE_DUTY).clamp(MIN_CHARGE, MAX_CHARGE);
            charged_until = charged_until.min(began + CREDIT + MAX_CHARGE);
            poll_at = if state.evidence.overdue_since.is_some() { began } else { began + POLL };
        }
    }

    /// Scans get their own thread, because at shutdown the runtime would wait for a pool thread that hangs.
    fn start_surveyor(&self, changed: Arc<Notify>) -> io::Result<mpsc::UnboundedSender<Order>> {
        let (requests, mut inbox) = mpsc::unbounded_channel::<Order>();
        let mut scanner = Survey::new(self.providers.clone()).without_waiting(changed.clone());
        let health = self.troubles.clone();
        let mut watcher = FileHints::new(changed, self.troubles.clone());
        std::thread::Builder::new().name("survey".to_owned()).spawn(move || {
            while let Some((watch_list, reply)) = inbox.blocking_recv() {
                let evidence = gather(&mut scanner, &watch_list);
                health.report("transcript_unreadable", scanner.problem());
                let _ = reply.send(evidence);
                watcher.watch(scanner.watched_dirs());
            }
        })?;
        Ok(requests)
    }

    /// Scans the files once, and sends the result to the index together with `reports`.
    async fn observe(
        &mut self,
        mut reports: Reports,
        scan_requests: &mpsc::UnboundedSender<Order>,
        state: &mut Memory,
    ) -> Option<()> {
        self.prepare(&mut reports, state);
        let began = Time::now();
        let (reply, mut scanned) = oneshot::channel();
        scan_requests.send((self.ask(state), reply)).ok()?;
        tokio::select! {
            biased;
            evidence = &mut scanned => {
                state.evidence = evidence.ok()?;
                self.troubles.report("files_not_answering", None);
                return self.pass_on(reports, state).await;
            }
            () = sleep(SURVEY_DEADLINE) => {}
        }
        let message = "the agents' files are slow to answer; until they do, statuses come from herdr alone";
        self.troubles.report("files_not_answering", Some(message.to_owned()));
        loop {
            state.evidence.overdue_since = Some(began);
            // A process that could not be checked counts as alive.
            for pid in self.ask(state).pids {
                state.evidence.alive.entry(pid).or_default();
            }
            self.pass_on(std::mem::take(&mut reports), state).await?;
            tokio::select! {
                1.. = self.reports.recv_many(&mut reports, usize::MAX) => self.prepare(&mut reports, state),
                evidence = &mut scanned => {
                    // This result is older than the reports already sent, so it stays overdue until the next scan.
                    state.evidence = Evidence { overdue_since: Some(began), ..evidence.ok()? };
                    return Some(());
                }
            }
        }
    }

    async fn pass_on(&self, reports: Reports, state: &Memory) -> Option<()> {
        self.observations.send(Observation::Local { reports, evidence: state.evidence.clone() }).await.ok()
    }

    /// Leaves out the agents that are not tracked, and turns a reported path into the id that it stands for.
    fn prepare(&self, reports: &mut Reports, state: &mut Memory) {
        for (session, report) in reports {
            let (SessionReport::Read(SessionRead { sightings, .. }) | SessionReport::Glimpsed(sightings)) = report
            else {
                state.panes.remove(session);
                continue;
            };
            for reported in sightings.iter_mut().filter_map(|pane| pane.reported.as_mut()) {
                if let Some(path) = &reported.path
                    && let Some(id) = self.providers.id_in_path(&reported.agent, path)
                {
                    reported.value = id;
                }
            }
            for pane in sightings.iter_mut() {
                self.interpret(pane);
            }
            sightings.retain(|pane| self.tracks_all || pane.has_reader);
            state.panes.insert(session.clone(), sightings.clone());
        }
    }

    /// Parses the pane's title and command line by its agent's conventions.
    fn interpret(&self, pane: &mut Sighting) {
        let provider = &pane.provider;
        let Some(reader) = self.providers.get(provider) else { return };
        pane.has_reader = true;
        pane.quirks = reader.pane_quirks();
        pane.caption = pane.title.as_deref().and_then(|title| reader.parse_title(title, pane.cwd.as_deref()));
        // The agent's tools are in the foreground too, with flags of their own.
        let is_agent = |argv: &&Vec<String>| argv.iter().take(2).any(|word| word.contains(provider.as_str()));
        let named =
            pane.argv.values().filter(is_agent).find_map(|argv| reader.resumed_session(&arguments_of_resume(argv)?));
        pane.resumed = named.map(|value| self.providers.id_in_path(provider, value).unwrap_or(value.to_owned()));
    }

    /// The index's watch list, extended with the panes that the index has not heard of yet.
    fn ask(&self, state: &Memory) -> Questions {
        let mut watch_list = self.questions.borrow().clone();
        for pane in state.panes.values().flatten() {
            watch_list.open.extend(pane.reported_key());
            watch_list.foreground.extend(pane.foreground.iter().flatten());
            watch_list.pids.extend(pane.foreground.iter().flatten());
            watch_list.agents.push(PaneAgent {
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

/// Waits for a free file descriptor, or every file would seem missing. The wait counts as a disk that does not answer.
fn gather(scanner: &mut Survey, watch_list: &Questions) -> Evidence {
    loop {
        if io::pipe().is_ok() {
            return scanner.gather(watch_list);
        }
        tracing::debug!("too many open files; the survey waits");
        std::thread::sleep(SURVEY_DEADLINE / 4);
    }
}
