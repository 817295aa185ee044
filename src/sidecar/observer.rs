//! Adding what the agents' files say to each read of herdr, so that the index gets both as one observation.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use super::file_hints::FileHints;
use crate::{
    config::Tracked,
    index::{Observation, Reader},
    model::{Questions, SessionReport, Sighting},
    platform::Troubles,
    providers::{Providers, Survey},
};

/// Files are looked at this often even if herdr is silent and no watch fires.
const POLL: Duration = Duration::from_secs(2);
const MIN_FILE_SPACING: Duration = Duration::from_millis(30);
/// Agents that write without pause get at most one part in this many of our time.
const FILE_DUTY: u32 = 20;

pub struct Observer {
    providers: Arc<Providers>,
    tracked: Tracked,
    index: Reader,
    hints: FileHints,
    /// Each live session's agent panes.
    in_panes: BTreeMap<String, Vec<Sighting>>,
}

impl Observer {
    pub fn new(providers: Arc<Providers>, tracked: Tracked, index: Reader, troubles: Troubles) -> Self {
        Self { providers, tracked, index, hints: FileHints::new(troubles), in_panes: BTreeMap::new() }
    }

    pub async fn run(
        mut self,
        mut reports: mpsc::Receiver<(String, SessionReport)>,
        observations: mpsc::Sender<Observation>,
    ) {
        let (mut survey, mut rest) = (Survey::new(self.providers.clone()), Duration::ZERO);
        // The first look does not wait, so the stored rows' files are read while herdr is being asked.
        let mut poll_at = Instant::now();
        loop {
            let (mut sessions, idle_since) = (Vec::new(), Instant::now());
            let file_change = async {
                self.hints.changed().await;
                sleep_until(idle_since + rest).await;
            };
            tokio::select! {
                1.. = reports.recv_many(&mut sessions, usize::MAX) => {}
                () = file_change => {}
                () = sleep_until(poll_at) => {}
            }
            poll_at = Instant::now() + POLL;
            sessions.iter_mut().for_each(|(name, report)| self.prepare(name, report));
            let (questions, began) = (self.questions(), Instant::now());
            let gathered = tokio::task::spawn_blocking(move || (survey.gather(&questions), survey)).await;
            let Ok((evidence, kept)) = gathered else { return };
            (survey, rest) = (kept, (began.elapsed() * FILE_DUTY).clamp(MIN_FILE_SPACING, POLL / 4));
            let _ =
                observations.send(Observation { sessions, evidence: Some(evidence), ..Observation::default() }).await;
            // After the index has had its turn: a status change should not wait for this.
            tokio::task::yield_now().await;
            self.hints.watch(survey.watched_dirs());
        }
    }

    /// Fills in what herdr's side cannot know: which agents have a reader, and what id a path stands for.
    fn prepare(&mut self, session: &str, report: &mut SessionReport) {
        let SessionReport::Read(read) = report else {
            self.in_panes.remove(session);
            return;
        };
        for sighting in &mut read.sightings {
            sighting.has_reader = self.providers.has_reader(&sighting.provider);
            if let Some(reported) = sighting.reported.as_mut().filter(|reported| reported.is_path)
                && let Some(id) = self.providers.id_in_path(&reported.agent, &reported.value)
            {
                reported.value = id;
            }
        }
        read.sightings.retain(|sighting| sighting.has_reader || self.tracked == Tracked::All);
        self.in_panes.insert(session.to_owned(), read.sightings.clone());
    }

    fn questions(&self) -> Questions {
        let mut questions = self.index.view().questions.clone();
        for sighting in self.in_panes.values().flatten() {
            questions.open.extend(sighting.reported_key());
            questions.foreground.extend(sighting.foreground.iter().flatten());
            questions.pids.extend(sighting.foreground.iter().flatten());
            questions.titles.extend(sighting.title.clone());
        }
        questions
    }
}
