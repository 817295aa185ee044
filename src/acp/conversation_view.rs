//! Following one conversation for one session, and sending its changes to the client.

use uuid::Uuid;

use super::{
    conversation_list, open_requests::OpenRequests, sanitize_markdown::sanitize,
    transcript_renderer::TranscriptRenderer, update_sender::UpdateSender,
};
use crate::{
    client::{SidecarClient, SidecarLauncher, TranscriptFollower, TranscriptUpdate},
    model::{Availability, Code, Conversation, Phase, Refusal, Result, ScreenFormat, Status, Time, markdown},
};

/// How many entries are replayed.
const HISTORY_ENTRIES: u32 = 100;

pub struct ConversationView {
    launcher: SidecarLauncher,
    client: SidecarClient,
    pub follower: TranscriptFollower,
    /// The row as of the last [`ConversationView::refresh`].
    pub row: Conversation,
    pub renderer: TranscriptRenderer,
    pub requests: OpenRequests,
    /// This becomes false once the transcript is known to be permanently unreadable.
    has_transcript: bool,
    /// The reason of the obstacle that was last reported, while that obstacle lasts.
    refusal_reason: Option<&'static str>,
    has_reported_dialog: bool,
}

impl ConversationView {
    pub async fn open(launcher: &SidecarLauncher, row: Conversation) -> Result<Self> {
        Ok(Self {
            launcher: launcher.clone(),
            client: SidecarClient::for_read_socket(&launcher.dirs),
            follower: TranscriptFollower::open(launcher, row.id, HISTORY_ENTRIES).await?,
            row,
            renderer: TranscriptRenderer::default(),
            requests: OpenRequests::default(),
            has_transcript: true,
            refusal_reason: None,
            has_reported_dialog: false,
        })
    }

    pub fn id(&self) -> Uuid {
        self.row.id
    }

    /// Sends everything that has happened since the last refresh.
    pub async fn refresh(&mut self, updates: &UpdateSender, may_act: bool) {
        // The row is read first, so that the transcript includes everything that the row refers to.
        let refusal = self.read_row().await;
        if refusal.is_none() && !is_starting(&self.row) {
            self.read_transcript(updates).await;
        }
        self.report_refusal(updates, refusal.or_else(|| refusal_of(&self.row)));
        self.requests.show(updates, &self.row, may_act);
        let has_bare_dialog = self.row.status == Status::Blocked && self.row.shown_requests().is_empty();
        let is_unconfirmed = has_bare_dialog && !self.row.status_confirmed;
        if is_unconfirmed && !self.has_reported_dialog {
            updates.send_notice("The agent has a dialog open that only its terminal shows. Look with `/screen`.");
        }
        self.has_reported_dialog = is_unconfirmed;
    }

    /// Returns the obstacle if the row cannot be read. This asks the sidecar, as the feed may lag behind our act.
    async fn read_row(&mut self) -> Option<Refusal> {
        let feed = &self.follower.feed;
        let is_shared = feed
            .listing
            .environment_of(&self.row)
            .is_some_and(|state| conversation_list::is_shared(&self.launcher, state));
        let no_sidecar = Refusal::new("no_sidecar", "the spyglass sidecar is not answering, so the status is unknown");
        let refusal = match (feed.is_connected(), is_shared) {
            (false, _) => no_sidecar,
            (true, false) => Refusal::new("not_shared", "its environment is no longer shared"),
            (true, true) => match self.client.conversation(&self.row.id.to_string()).await {
                Ok(row) => {
                    self.row = row;
                    return None;
                }
                Err(error) if error.code == Code::NotFound => Refusal::new("forgotten", "it is no longer listed"),
                Err(_) => no_sidecar,
            },
        };
        self.row.lose_contact(Availability::Offline, Time::now());
        Some(refusal)
    }

    async fn read_transcript(&mut self, updates: &UpdateSender) {
        while self.has_transcript {
            match self.follower.read_update().await {
                Ok(Some(TranscriptUpdate::History(page))) => self.renderer.render_history(updates, &page),
                Ok(Some(TranscriptUpdate::Entries(page))) => self.renderer.render_new_entries(updates, &page),
                Ok(Some(TranscriptUpdate::Rewound)) => {
                    updates.send_notice("**Gap:** the agent rewrote its history; some of the above may be undone.")
                }
                // A lost sidecar has a notice of its own.
                Ok(Some(TranscriptUpdate::Waiting(error))) if error.view_reason().is_some() => {
                    updates.send_error("Gap", &error)
                }
                Ok(_) => {}
                Err(error) => {
                    updates.send_error("Gap", &error);
                    self.has_transcript = false;
                }
            }
            if self.follower.is_caught_up() {
                break;
            }
        }
    }

    fn report_refusal(&mut self, updates: &UpdateSender, refusal: Option<Refusal>) {
        let reason = refusal.as_ref().map(|refusal| refusal.reason);
        let before = std::mem::replace(&mut self.refusal_reason, reason);
        if before == reason || (before == Some("starting") && reason.is_none()) {
            return;
        }
        tracing::debug!(?reason, "the conversation's standing has changed");
        let Some(refusal) = refusal else { return updates.send_notice("**Live again.**") };
        let heading = match refusal.reason {
            "ended" => "Ended",
            "starting" => "Starting",
            "stale" => "Stale",
            "not_on_screen" => "Not on screen",
            "multiple_panes" => "In several panes",
            _ => "Offline",
        };
        updates.send_notice(&format!("**{heading}:** {}", sanitize(&refusal.explanation)));
    }

    pub async fn show_screen(&mut self, updates: &UpdateSender) -> Result<()> {
        let target = self.visible_target()?;
        let screen = self.client.screen(&target, ScreenFormat::Text).await?;
        updates.send_notice(&markdown::terminal(&screen));
        Ok(())
    }

    pub async fn show_history(&mut self, updates: &UpdateSender) -> Result<()> {
        let target = self.visible_target()?;
        let page = self.client.tail(&target, HISTORY_ENTRIES).await?;
        TranscriptRenderer::default().render_history(updates, &page);
        Ok(())
    }

    fn visible_target(&self) -> Result<String> {
        let target = self.row.id.to_string();
        if self.refusal_reason == Some("not_shared") { Err(conversation_list::not_found(&target)) } else { Ok(target) }
    }
}

fn is_starting(row: &Conversation) -> bool {
    matches!(row.phase, Some(Phase::Queued | Phase::Starting)) && row.native_session_id.is_none()
}

fn refusal_of(row: &Conversation) -> Option<Refusal> {
    if is_starting(row) {
        return Some(Refusal::new("starting", "the agent begins as soon as there is room for it"));
    }
    row.sole_pane().err()
}
