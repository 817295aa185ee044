//! Following one conversation for one session, and sending its changes to the client.

use uuid::Uuid;

use super::{catalog, prose::safe, requests::Requests, transcript::Narrator, voice::Voice};
use crate::{
    client::{Client, Follower, Launcher, News},
    model::{Availability, Code, Conversation, Obstacle, Phase, Result, ScreenFormat, Status, Time, markdown},
};

/// How many entries are replayed.
const HISTORY_ENTRIES: u32 = 100;

pub struct View {
    launcher: Launcher,
    client: Client,
    pub follower: Follower,
    /// The row as of the last [`ConversationView::refresh`].
    pub row: Conversation,
    pub narrator: Narrator,
    pub requests: Requests,
    /// This becomes false once the transcript is known to be permanently unreadable.
    has_transcript: bool,
    /// The reason of the obstacle that was last reported, while that obstacle lasts.
    trouble: Option<&'static str>,
    has_told_of_dialog: bool,
}

impl View {
    pub async fn open(launcher: &Launcher, row: Conversation) -> Result<Self> {
        Ok(Self {
            launcher: launcher.clone(),
            client: Client::reading(&launcher.dirs),
            follower: Follower::open(launcher, row.id, HISTORY_ENTRIES).await?,
            row,
            narrator: Narrator::default(),
            requests: Requests::default(),
            has_transcript: true,
            trouble: None,
            has_told_of_dialog: false,
        })
    }

    pub fn id(&self) -> Uuid {
        self.row.id
    }

    /// Sends everything that has happened since the last refresh.
    pub async fn refresh(&mut self, updates: &Voice, may_act: bool) {
        // The row is read first, so that the transcript includes everything that the row refers to.
        let obstacle = self.read_row().await;
        if obstacle.is_none() && !is_starting(&self.row) {
            self.read_transcript(updates).await;
        }
        self.tell_of(updates, obstacle.or_else(|| trouble_of(&self.row)));
        self.requests.show(updates, &self.row, may_act);
        let has_bare_dialog = self.row.status == Status::Blocked && self.row.shown_requests().is_empty();
        let is_unconfirmed = has_bare_dialog && !self.row.status_confirmed;
        if is_unconfirmed && !self.has_told_of_dialog {
            updates.say("The agent has a dialog open that only its terminal shows. Look with `/screen`.");
        }
        self.has_told_of_dialog = is_unconfirmed;
    }

    /// Returns the obstacle if the row cannot be read. This asks the sidecar, as the feed may lag behind our act.
    async fn read_row(&mut self) -> Option<Obstacle> {
        let feed = &self.follower.feed;
        let is_shared =
            feed.listing.environment_of(&self.row).is_some_and(|state| catalog::is_shared(&self.launcher, state));
        let no_sidecar = Obstacle::new("no_sidecar", "the spyglass sidecar is not answering, so the status is unknown");
        let obstacle = match (feed.is_connected(), is_shared) {
            (false, _) => no_sidecar,
            (true, false) => Obstacle::new("not_shared", "its environment is no longer shared"),
            (true, true) => match self.client.conversation(&self.row.id.to_string()).await {
                Ok(row) => {
                    self.row = row;
                    return None;
                }
                Err(error) if error.code == Code::NotFound => Obstacle::new("forgotten", "it is no longer listed"),
                Err(_) => no_sidecar,
            },
        };
        self.row.lose_contact(Availability::Offline, Time::now());
        Some(obstacle)
    }

    async fn read_transcript(&mut self, updates: &Voice) {
        while self.has_transcript {
            match self.follower.read_news().await {
                Ok(Some(News::History(page))) => self.narrator.history(updates, &page),
                Ok(Some(News::Entries(page))) => self.narrator.news(updates, &page),
                Ok(Some(News::Rewound)) => {
                    updates.say("**Gap:** the agent rewrote its history; some of the above may be undone.")
                }
                // A lost sidecar has a notice of its own.
                Ok(Some(News::Waiting(error))) if error.view_reason().is_some() => updates.complain("Gap", &error),
                Ok(_) => {}
                Err(error) => {
                    updates.complain("Gap", &error);
                    self.has_transcript = false;
                }
            }
            if self.follower.is_caught_up() {
                break;
            }
        }
    }

    fn tell_of(&mut self, updates: &Voice, obstacle: Option<Obstacle>) {
        let reason = obstacle.as_ref().map(|obstacle| obstacle.reason);
        let before = std::mem::replace(&mut self.trouble, reason);
        if before == reason || (before == Some("starting") && reason.is_none()) {
            return;
        }
        tracing::debug!(?reason, "the conversation's standing has changed");
        let Some(obstacle) = obstacle else { return updates.say("**Live again.**") };
        let heading = match obstacle.reason {
            "ended" => "Ended",
            "starting" => "Starting",
            "stale" => "Stale",
            "not_on_screen" => "Not on screen",
            "multiple_panes" => "In several panes",
            _ => "Offline",
        };
        updates.say(&format!("**{heading}:** {}", safe(&obstacle.explanation)));
    }

    pub async fn show_screen(&mut self, updates: &Voice) -> Result<()> {
        let target = self.visible_target()?;
        let screen = self.client.screen(&target, ScreenFormat::Text).await?;
        updates.say(&markdown::terminal(&screen));
        Ok(())
    }

    pub async fn show_history(&mut self, updates: &Voice) -> Result<()> {
        let target = self.visible_target()?;
        let page = self.client.tail(&target, HISTORY_ENTRIES).await?;
        Narrator::default().history(updates, &page);
        Ok(())
    }

    fn visible_target(&self) -> Result<String> {
        let target = self.row.id.to_string();
        if self.trouble == Some("not_shared") { Err(catalog::not_found(&target)) } else { Ok(target) }
    }
}

fn is_starting(row: &Conversation) -> bool {
    matches!(row.phase, Some(Phase::Queued | Phase::Starting)) && row.native_session_id.is_none()
}

fn trouble_of(row: &Conversation) -> Option<Obstacle> {
    if is_starting(row) {
        return Some(Obstacle::new("starting", "the agent begins as soon as there is room for it"));
    }
    row.sole_pane().err()
}
