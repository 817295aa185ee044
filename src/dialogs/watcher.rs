//! Keeping a [`PaneReader`] for each pane, and passing their dialogs on to the index.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use tokio::{
    sync::{Notify, mpsc, oneshot, watch},
    time::{Instant, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    pane_reader::{PaneReader, ReadReply},
    pane_state::{PaneState, followed_panes, terminal_key},
    tracker::OpenDialog,
};
use crate::{
    agents,
    herdr::WatcherSet,
    index::IndexReader,
    model::{Conversation, Location, RequestId, Status},
    observation::{Observation, ScreenDialog, ScreenFindings, TerminalKey},
    platform::locked,
};

/// Nothing announces a menu that a person opens, so the panes are also read in rotation, one in each such interval.
const ROTATION_INTERVAL: Duration = Duration::from_millis(2900);
const CHECK_TIMEOUT: Duration = Duration::from_secs(4);
const ROW_UPDATE_TIMEOUT: Duration = Duration::from_secs(1);
const READ_QUEUE_CAPACITY: usize = 8;

/// What a fresh read of a pane's screen has found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DialogCheck {
    NoDialog,
    Dialog,
    Unreadable,
}

pub struct DialogWatcher {
    index: IndexReader,
    sessions: WatcherSet,
    panes: Mutex<FollowedPanes>,
    findings_changed: Arc<Notify>,
}

#[derive(Default)]
struct FollowedPanes {
    by_terminal: BTreeMap<TerminalKey, FollowedPane>,
    /// The number of the listing that they were taken from.
    seq: Option<u64>,
}

struct FollowedPane {
    state: watch::Sender<PaneState>,
    read_requests: mpsc::Sender<ReadReply>,
    findings: watch::Receiver<ScreenFindings>,
    open_dialog: watch::Receiver<Option<OpenDialog>>,
    answered: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl DialogWatcher {
    pub fn new(index: IndexReader, sessions: WatcherSet) -> Arc<Self> {
        Arc::new(Self { index, sessions, panes: Mutex::default(), findings_changed: Arc::default() })
    }

    pub async fn run(self: Arc<Self>, observations: mpsc::Sender<Observation>) {
        let mut index = self.index.clone();
        let mut reported = BTreeMap::new();
        let mut position = 0;
        let mut rotated_at = Instant::now();
        loop {
            self.follow_rows();
            if rotated_at.elapsed() >= ROTATION_INTERVAL {
                position += 1;
                rotated_at = Instant::now();
                self.read_next_pane(position);
            }
            let findings = self.findings();
            if findings != reported {
                reported.clone_from(&findings);
                let _ = observations.send(Observation::Screens(findings)).await;
            }
            // The index publishes at least once a second, so the rotation needs no timer of its own.
            tokio::select! {
                () = index.changed() => {}
                () = self.findings_changed.notified() => {}
            }
        }
    }

    /// Whether a row's status may be wrong about a dialog until its screen has been read.
    pub fn needs_check(row: &Conversation) -> bool {
        let is_unreported = agents::find(&row.provider).screen.as_ref().is_some_and(|it| it.has_unreported_dialogs);
        is_unreported || row.screen_dialog().is_some()
    }

    /// Reads the row's screen now, and waits until the row agrees with it.
    pub async fn check(&self, row: &Conversation) -> DialogCheck {
        let Ok(location) = row.sole_pane() else { return DialogCheck::Unreadable };
        let Ok(Some(dialog)) = timeout(CHECK_TIMEOUT, self.read_now(&terminal_key(location))).await else {
            return DialogCheck::Unreadable;
        };
        let is_certain = dialog.as_ref().is_some_and(|dialog| dialog.is_certain);
        let agrees = |row: &Conversation| match dialog {
            Some(_) => !is_certain || row.status == Status::Blocked,
            None => row.screen_dialog().is_none(),
        };
        let mut index = self.index.clone();
        let updated = async {
            while index.view().listing.get(row.id).is_some_and(|row| !agrees(row)) {
                index.changed().await;
            }
        };
        let _ = timeout(ROW_UPDATE_TIMEOUT, updated).await;
        if is_certain { DialogCheck::Dialog } else { DialogCheck::NoDialog }
    }

    /// Returns once no row is idle only because its screen has not been read.
    pub async fn check_idle_rows(&self) {
        let listing = self.index.view().listing.clone();
        let idle = listing.conversations.iter().filter(|row| row.status == Status::Idle && Self::needs_check(row));
        let own = listing.environments.first().map(|state| &state.environment.id);
        join_all(idle.filter(|row| Some(&row.environment_id) == own).map(|row| self.check(row))).await;
    }

    /// The dialog for which a request stands, and the place of the row in which it is open.
    pub fn find<'a>(&self, row: &'a Conversation, id: &RequestId) -> Option<(&'a Location, OpenDialog)> {
        let panes = locked(&self.panes);
        row.locations.iter().find_map(|location| {
            let open = panes.by_terminal.get(&terminal_key(location))?.open_dialog.borrow().clone()?;
            (open.request.id == *id).then_some((location, open))
        })
    }

    /// Ends the request for the pane's dialog, and reads the screen again.
    pub fn forget(&self, location: &Location) {
        if let Some(pane) = locked(&self.panes).by_terminal.get(&terminal_key(location)) {
            pane.answered.notify_one();
        }
    }

    /// The outer `None` means that the screen could not be read.
    async fn read_now(&self, terminal: &TerminalKey) -> Option<Option<ScreenDialog>> {
        self.follow_rows();
        let channels = |pane: &FollowedPane| (pane.read_requests.clone(), pane.findings.clone());
        let Some((read_requests, findings)) = locked(&self.panes).by_terminal.get(terminal).map(channels) else {
            return Some(None);
        };
        let (reply, could_read) = oneshot::channel();
        read_requests.send(reply).await.ok()?;
        could_read.await.ok()?.then(|| findings.borrow().dialog.clone())
    }

    fn follow_rows(&self) {
        let mut panes = locked(&self.panes);
        let listing = self.index.view().listing.clone();
        if panes.seq.replace(listing.seq) == Some(listing.seq) {
            return;
        }
        let wanted = followed_panes(&listing);
        panes.by_terminal.retain(|terminal, _| wanted.contains_key(terminal));
        for (terminal, state) in wanted {
            let session = terminal.0.clone();
            let pane = panes.by_terminal.entry(terminal).or_insert_with(|| self.start_reader(session, &state));
            if *pane.state.borrow() != state {
                pane.state.send_replace(state);
            }
        }
    }

    fn start_reader(&self, session: String, state: &PaneState) -> FollowedPane {
        let state = watch::Sender::new(state.clone());
        let (read_requests, request_receiver) = mpsc::channel(READ_QUEUE_CAPACITY);
        let (findings_sender, findings) = watch::channel(ScreenFindings::default());
        let (open_sender, open_dialog) = watch::channel(None);
        let answered = Arc::new(Notify::new());
        let reader = PaneReader {
            open_dialog: open_sender,
            answered: answered.clone(),
            sessions: self.sessions.clone(),
            session,
            state: state.subscribe(),
            read_requests: request_receiver,
            findings: findings_sender,
            findings_changed: self.findings_changed.clone(),
        };
        let _task = AbortOnDropHandle::new(tokio::spawn(reader.run()));
        FollowedPane { state, read_requests, findings, open_dialog, answered, _task }
    }

    fn read_next_pane(&self, position: usize) {
        let panes = &locked(&self.panes).by_terminal;
        if let Some(pane) = panes.values().nth(position % panes.len().max(1)) {
            let _ = pane.read_requests.try_send(oneshot::channel().0);
        }
    }

    /// Leaves out the panes in which nothing was found.
    fn findings(&self) -> BTreeMap<TerminalKey, ScreenFindings> {
        let panes = &locked(&self.panes).by_terminal;
        let all = panes.iter().map(|(terminal, pane)| (terminal.clone(), pane.findings.borrow().clone()));
        all.filter(|(_, findings)| *findings != ScreenFindings::default()).collect()
    }
}
