//! Following one conversation for one session, and sending its changes to the client.

use agent_client_protocol::v1::schema::{SessionUpdate, UsageUpdate};
use uuid::Uuid;

use super::{
    conversation_list,
    open_requests::OpenRequests,
    sanitize_markdown::sanitize,
    session_binding::LastShown,
    streamed_answers::StreamedAnswers,
    t3code_quirks::ClientQuirks,
    thread_notices,
    transcript_renderer::{TranscriptRenderer, render_gaps},
    turn_text::Footer,
    update_sender::{UpdateSender, quoted},
};
use crate::{
    client::{AnswerFeed, SidecarClient, SidecarLauncher, TranscriptFollower, TranscriptUpdate, writing_status},
    model::{
        Availability, Code, ContextUsage, Conversation, Entry, EntryKind, GapKind, Location, Phase, QueuedPrompt,
        Refusal, Result, ScreenFormat, Status, Time, TranscriptPage, markdown,
    },
};

/// How many entries are replayed.
const HISTORY_ENTRIES: u32 = 100;

/// How much of the existing history a view shows.
pub enum Replay {
    Recent,
    After(LastShown),
    Nothing,
}

pub struct ConversationView {
    launcher: SidecarLauncher,
    client: SidecarClient,
    pub follower: TranscriptFollower,
    /// The row as of the last [`ConversationView::refresh`].
    pub row: Conversation,
    pub renderer: TranscriptRenderer,
    pub answers: StreamedAnswers,
    pub requests: OpenRequests,
    pub last_shown: LastShown,
    /// This applies to the first page only.
    replay: Replay,
    /// Where the conversation was last seen, which the row forgets when it leaves its pane.
    last_location: Option<Location>,
    /// The conversation that was last reported to have taken over the pane.
    successor: Option<Uuid>,
    /// This becomes false once the transcript is known to be permanently unreadable.
    has_transcript: bool,
    /// The reason of the obstacle that was last reported, while that obstacle lasts.
    refusal_reason: Option<&'static str>,
    has_reported_dialog: bool,
    /// What the thread last said of the model and the mode.
    reported_model_and_mode: String,
    reported_context: Option<ContextUsage>,
}

impl ConversationView {
    pub async fn open(
        launcher: &SidecarLauncher,
        row: Conversation,
        replay: Replay,
        quirks: ClientQuirks,
    ) -> Result<Self> {
        let answer_feed = quirks.shows_growing_text().then(|| AnswerFeed::open(&launcher.dirs, row.id));
        let last_shown =
            if let Replay::After(last_shown) = &replay { last_shown.clone() } else { LastShown::default() };
        Ok(Self {
            launcher: launcher.clone(),
            client: SidecarClient::for_read_socket(&launcher.dirs),
            follower: TranscriptFollower::open(launcher, row.id, HISTORY_ENTRIES).await?,
            row,
            renderer: TranscriptRenderer::default(),
            answers: StreamedAnswers::new(answer_feed),
            requests: OpenRequests::default(),
            last_shown,
            replay,
            last_location: None,
            successor: None,
            has_transcript: true,
            refusal_reason: None,
            has_reported_dialog: false,
            reported_model_and_mode: String::new(),
            reported_context: None,
        })
    }

    pub fn id(&self) -> Uuid {
        self.row.id
    }

    /// Resolves when the transcript or the live answer may have changed. This is cancel-safe.
    pub async fn changed(&mut self, updates: &UpdateSender) {
        tokio::select! {
            () = self.follower.changed() => {}
            () = self.answers.send_deltas(&mut self.renderer, updates) => {}
        }
    }

    /// Sends everything that has happened since the last refresh.
    pub async fn refresh(&mut self, updates: &UpdateSender, may_act: bool) {
        // The row is read first, so that the transcript includes everything that the row refers to.
        let refusal = self.read_row().await;
        if refusal.is_none() && !is_starting(&self.row) {
            self.read_transcript(updates).await;
        }
        self.answers.is_paused = refusal.is_some() || !self.row.shown_requests().is_empty();
        self.report_refusal(updates, refusal.or_else(|| refusal_of(&self.row)));
        if self.row.status == Status::Working && self.row.requests.is_empty() {
            self.renderer.render_slow_calls(updates);
        }
        self.report_successor(updates);
        self.report_model_and_mode(updates);
        self.report_context(updates);
        self.answers.advance(&mut self.renderer, updates, writing_status(&self.row));
        self.requests.update(&self.row, may_act && updates.quirks.is_cursor_driver);
        let has_bare_dialog = self.row.status == Status::Blocked && self.row.shown_requests().is_empty();
        let is_unconfirmed = has_bare_dialog && !self.row.status_confirmed;
        if is_unconfirmed && !self.has_reported_dialog {
            updates.send_notice("The agent has a dialog open that only its terminal shows. Look with `/screen`.");
        }
        self.has_reported_dialog = is_unconfirmed;
    }

    /// What holds as of the last refresh. `says_working` is for a client that shows no status of its own just now.
    pub fn footer(&self, may_act: bool, says_working: bool) -> Footer {
        let mut notices = Vec::new();
        if says_working && self.row.status == Status::Working {
            notices.push(format!("**Working** since {}", self.row.status_changed_at.to_readable()));
        }
        notices.extend(self.row.queued_prompts.iter().map(describe_queued));
        notices.extend(self.requests.describe(&self.row, may_act));
        let markdown = notices.iter().map(|notice| quoted(notice)).collect();
        Footer {
            markdown,
            must_stay_last: self.requests.must_stay_last(),
            is_above_card: self.requests.is_above_card(),
            holds_news_back: self.requests.has_live_card() && self.row.status == Status::Blocked,
        }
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
                Ok(Some(TranscriptUpdate::History(page))) => {
                    self.answers.add_history(&page.entries);
                    let page = self.unshown_part(page, true);
                    self.renderer.render_history(updates, &page);
                }
                Ok(Some(TranscriptUpdate::Entries(page))) => {
                    let mut page = self.unshown_part(page, false);
                    self.answers.send_entries(&mut self.renderer, updates, std::mem::take(&mut page.entries));
                    if page.has_gap(GapKind::Damaged) {
                        render_gaps(updates, &page);
                    }
                }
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

    fn unshown_part(&mut self, mut page: TranscriptPage, is_history: bool) -> TranscriptPage {
        self.last_shown.advance(&page.entries);
        let shown_count = match std::mem::replace(&mut self.replay, Replay::Recent) {
            Replay::After(last_shown) => last_shown.count_shown(&page.entries),
            Replay::Nothing if is_history => page.entries.len(),
            Replay::Nothing | Replay::Recent => 0,
        };
        if shown_count > 0 {
            let unshown = page.entries.split_off(shown_count);
            // A call is shown only with its result, so it is kept if that is still to come.
            page.entries.retain(|entry| unshown.iter().any(|later| is_result_of(later, entry)));
            page.entries.extend(unshown);
            page.gaps.clear();
        }
        page
    }

    /// Names the conversation that has the pane now, as after the agent's own command for a new conversation.
    fn report_successor(&mut self, updates: &UpdateSender) {
        if let Some(location) = self.row.locations.first() {
            self.last_location = Some(location.clone());
        }
        let has_left = matches!(self.refusal_reason, Some("not_on_screen" | "ended"));
        let Some(place) = self.last_location.as_ref().filter(|_| has_left) else {
            self.successor = None;
            return;
        };
        let has_the_pane = |row: &Conversation| {
            let is_there = |other: &Location| {
                let is_same = other.herdr_session == place.herdr_session && other.terminal_id == place.terminal_id;
                is_same && other.on_screen == Some(true)
            };
            let is_another = row.id != self.row.id && row.environment_id == self.row.environment_id;
            is_another && !row.is_ended() && row.locations.iter().any(is_there)
        };
        let Some(next) = self.follower.feed.listing.conversations.iter().find(|row| has_the_pane(row)) else { return };
        if !self.successor.replace(next.id).is_some_and(|known| next.has_id(known)) {
            let name = conversation_list::name(next);
            let advice = format!("To follow that, send `/open {}` in a new thread.", next.short_id());
            updates.send_notice(&format!("**Its pane now shows** {name}\n\n{advice}"));
        }
    }

    /// This is said in the text, because t3code is given no picker, and another client may show none.
    fn report_model_and_mode(&mut self, updates: &UpdateSender) {
        let notice = thread_notices::model_and_mode(&self.row);
        if self.refusal_reason.is_some() || notice.is_empty() || notice == self.reported_model_and_mode {
            return;
        }
        updates.send_notice(&notice);
        self.reported_model_and_mode = notice;
    }

    /// The protocol has no update for a context of unknown size, nor one that withdraws a figure.
    fn report_context(&mut self, updates: &UpdateSender) {
        let context = self.row.usage.as_ref().and_then(|usage| usage.context);
        let has_changed = std::mem::replace(&mut self.reported_context, context) != context;
        if let Some(ContextUsage { tokens, window: Some(window) }) = context
            && has_changed
            && updates.quirks.knows_usage_update()
        {
            updates.notify(SessionUpdate::UsageUpdate(UsageUpdate::new(tokens, window)));
        }
    }

    fn report_refusal(&mut self, updates: &UpdateSender, refusal: Option<Refusal>) {
        let reason = refusal.as_ref().map(|refusal| refusal.reason);
        let before = std::mem::replace(&mut self.refusal_reason, reason);
        if before == reason || (before == Some("starting") && reason.is_none()) {
            return;
        }
        tracing::debug!(?reason, "the conversation's standing has changed");
        // The time is given because these may stay a thread's last words after its client has ended our process.
        let Some(refusal) = refusal else {
            return updates.send_notice(&format!("**Live again** as of {}.", Time::now().to_readable()));
        };
        let heading = match refusal.reason {
            "ended" => "Ended",
            "starting" | "not_started" => "Starting",
            "stale" => "Stale",
            "not_on_screen" => "Not on screen",
            "multiple_panes" => "In several panes",
            "agent_broken" => "Broken",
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

    pub async fn show_diff(&mut self, updates: &UpdateSender, arguments: &str) -> Result<()> {
        let target = self.visible_target()?;
        updates.send_notice(&super::diff_command::render(&mut self.client, &target, arguments).await?);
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

fn is_result_of(result: &Entry, call: &Entry) -> bool {
    let is_pair = result.kind == EntryKind::ToolResult && call.kind == EntryKind::ToolCall;
    is_pair && call.tool_call_id.is_some() && result.tool_call_id == call.tool_call_id
}

fn describe_queued(prompt: &QueuedPrompt) -> String {
    let text = markdown::code(&prompt.text);
    if prompt.held_by_typing {
        return format!("**Held** since a prompt was typed at the terminal: {text}");
    }
    if prompt.held {
        return format!("**Held** since the interrupt, and sent after your next prompt: {text}");
    }
    if let Some(time) = prompt.not_before {
        return format!("**Queued** for {}: {text}", time.to_local());
    }
    format!("**Queued** until the agent is idle: {text}")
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
