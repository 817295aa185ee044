//! Waiting for the end of the turn that one prompt began, by the agent's own record.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, timeout};

use super::{
    connection::SidecarClient,
    feed::LiveListing,
    history::{final_answer, no_answer_error},
    launch::SidecarLauncher,
};
use crate::{
    agents::is_own_command,
    model::{
        Attachment, Code, CommandParams, Conversation, DEFAULT_PAGE_ENTRIES, Entry, EntryKind, Error, GapKind,
        LastTurn, Outcome, PromptMark, Reason, Receipt, ReceiptState, Result, Source, Status, Time, TurnOutcome,
    },
};

/// A prompt that has begun no turn by now never will.
const TURN_START_TIMEOUT: Duration = Duration::from_secs(30);
/// An agent that has reported being idle for this long will never record the end of our turn.
const END_RECORD_TIMEOUT: Duration = Duration::from_secs(5);
/// How long to wait, once the agent is idle again, for a transcript or a prompt entry that may never be written.
const TRANSCRIPT_GRACE_PERIOD: Duration = Duration::from_secs(2);
const TURN_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// How the wait for a prompt ended.
#[derive(Debug)]
pub enum PromptOutcome {
    Completed,
    Failed(Option<String>),
    Interrupted,
    /// The row is settled, as its status says, and the agent's record does not show the turn's end.
    Unverified,
}

impl PromptOutcome {
    fn from_turn(turn: &LastTurn) -> Self {
        match turn.outcome {
            TurnOutcome::Completed => Self::Completed,
            TurnOutcome::Failed => Self::Failed(turn.error.clone()),
            TurnOutcome::Interrupted => Self::Interrupted,
        }
    }

    pub fn outcome(&self) -> Option<TurnOutcome> {
        match self {
            Self::Completed => Some(TurnOutcome::Completed),
            Self::Failed(_) => Some(TurnOutcome::Failed),
            Self::Interrupted => Some(TurnOutcome::Interrupted),
            Self::Unverified => None,
        }
    }
}

pub struct PromptWaiter {
    pub receipt: Receipt,
    /// The latest copy of the conversation's row.
    pub row: Arc<Conversation>,
    mark: PromptMark,
    text: String,
    is_declared_command: bool,
    after: Option<String>,
    /// The entries from our prompt on. Empty until the transcript shows that prompt.
    entries: Vec<Entry>,
    had_prompt: bool,
    has_begun: bool,
    /// A turn that failed or was interrupted after our prompt was sent. It may have discarded our pending prompt.
    unsuccessful_turn: Option<LastTurn>,
    idle_since: Option<Instant>,
}

impl PromptWaiter {
    pub fn new(receipt: Receipt, text: &str) -> Self {
        let row = Conversation { id: receipt.conversation_id, path: receipt.path.clone(), ..Conversation::default() };
        Self {
            receipt,
            row: Arc::new(row),
            mark: PromptMark::of(text),
            text: text.to_owned(),
            is_declared_command: false,
            after: None,
            entries: Vec::new(),
            had_prompt: false,
            has_begun: false,
            unsuccessful_turn: None,
            idle_since: None,
        }
    }

    pub fn expect_attachments(&mut self, attachments: &[Attachment]) {
        self.mark = PromptMark::with_attachments(&self.text, attachments);
    }

    /// A command leaves no prompt in the transcript, so none is waited for.
    pub fn expect_command(&mut self) {
        self.is_declared_command = true;
    }

    pub async fn finish(&mut self, launcher: &SidecarLauncher) -> Result<PromptOutcome> {
        self.wait_until_dequeued(launcher).await?;
        self.after = self.receipt.after.clone();
        self.has_begun = self.receipt.turn_started;
        let mut feed = LiveListing::open(launcher).await?;
        let mut client = SidecarClient::for_read_socket(&launcher.dirs);
        loop {
            // The row is read first, so that the transcript is at least as new as the row.
            self.update_from_feed(&feed);
            let read = self.read_transcript(&mut client).await;
            if self.receipt.state != ReceiptState::Applied {
                self.read_receipt(&mut SidecarClient::for_control_socket(&launcher.dirs)).await?;
            }
            if let Some(ending) = self.decide_outcome(read.err())? {
                return Ok(ending);
            }
            let _ = timeout(TURN_POLL_INTERVAL, feed.row_changed(self.row.id)).await;
        }
    }

    async fn wait_until_dequeued(&mut self, launcher: &SidecarLauncher) -> Result<()> {
        if self.receipt.state == ReceiptState::Queued {
            let mut feed = LiveListing::open(launcher).await?;
            let mut client = SidecarClient::for_control_socket(&launcher.dirs);
            while self.receipt.state == ReceiptState::Queued {
                self.update_from_feed(&feed);
                let _ = timeout(TURN_POLL_INTERVAL, feed.row_changed(self.row.id)).await;
                self.read_receipt(&mut client).await?;
            }
        }
        Ok(())
    }

    async fn read_receipt(&mut self, client: &mut SidecarClient) -> Result<()> {
        match client.call(CommandParams { command_id: self.receipt.command_id.clone() }).await {
            Ok(receipt) => self.receipt = receipt,
            // The sidecar is being restarted, or is busy, and is asked again.
            Err(error) if error.cause().is_some() => {}
            Err(error) => return Err(error.unconfirmed(&self.receipt.command_id)),
        }
        self.receipt.check_not_dropped()
    }

    fn update_from_feed(&mut self, feed: &LiveListing) {
        if let Some(row) = feed.listing.get(self.row.id) {
            self.row = row.clone();
        }
        if self.unsuccessful_turn.is_none() {
            self.unsuccessful_turn =
                self.row.last_turn.clone().filter(|last| ended_unsuccessfully_since(last, self.receipt.at));
        }
        let is_busy = self.row.status == Status::Working && !self.row.background_work;
        self.has_begun |= is_busy || self.row.turn.is_some();
        let is_at_rest = self.row.status == Status::Idle || (self.row.background_work && self.row.turn.is_none());
        self.idle_since = is_at_rest.then(|| self.idle_since.unwrap_or_else(Instant::now));
    }

    async fn read_transcript(&mut self, client: &mut SidecarClient) -> Result<()> {
        let target = self.row.id.to_string();
        while let Some(after) = &self.after {
            match client.page_after(&target, after).await {
                Ok(page) => {
                    let has_more = page.has_gap(GapKind::NewerEntries);
                    self.after = Some(page.after);
                    self.merge_entries(page.entries);
                    if !has_more {
                        return Ok(());
                    }
                }
                Err(error) if error.code == Code::CursorExpired => self.after = None,
                Err(error) => return Err(error),
            }
        }
        // There was no transcript before our prompt, or it has been rewritten since.
        let reaches_back = |entries: &[Entry]| entries.iter().any(|entry| !self.receipt.precedes(entry));
        let mut page = client.read_back(&target, DEFAULT_PAGE_ENTRIES, reaches_back).await?;
        page.entries.retain(|entry| self.receipt.precedes(entry));
        self.after = Some(page.after);
        self.entries.clear();
        self.merge_entries(page.entries);
        Ok(())
    }

    fn merge_entries(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            if let Some(known) = self.entries.iter_mut().rfind(|known| known.id == entry.id) {
                *known = entry;
            } else if !self.entries.is_empty() || self.mark.fits(&entry) {
                self.entries.push(entry);
            }
        }
        self.had_prompt |= !self.entries.is_empty();
    }

    /// Our prompt and what followed it, up to the next prompt that began a turn.
    fn own_entries(&self) -> &[Entry] {
        let next_turn = self.entries.iter().skip(1).position(|entry| entry.is_prompt() && !entry.steering);
        &self.entries[..next_turn.map_or(self.entries.len(), |at| at + 1)]
    }

    /// The row's last turn, if it is ours.
    fn own_last_turn(&self) -> Option<&LastTurn> {
        let last = self.row.last_turn.as_ref()?;
        let is_ours = match &last.prompt_id {
            Some(prompt) => self.own_entries().iter().any(|entry| entry.id == *prompt),
            // A steering prompt that the interrupted turn had not taken up may still begin the next.
            None if last.outcome == TurnOutcome::Interrupted => {
                let entered_at = self.entries.first().and_then(|prompt| prompt.at).unwrap_or(self.receipt.at);
                self.had_prompt && ended_unsuccessfully_since(last, entered_at.max(self.receipt.at))
            }
            // Only a bridge has reported this end, which left no record in the transcript.
            None => ended_unsuccessfully_since(last, self.receipt.at),
        };
        is_ours.then_some(last)
    }

    /// `unreadable` is why the transcript could not be read just now.
    fn decide_outcome(&self, unreadable: Option<Error>) -> Result<Option<PromptOutcome>> {
        let has_stopped = self.row.status != Status::Working || self.idle_since.is_some();
        if has_stopped
            && unreadable.is_none()
            && let Some(last) = self.own_last_turn()
        {
            return Ok(Some(PromptOutcome::from_turn(last)));
        }
        if self.own_entries().len() < self.entries.len() {
            return Ok(Some(self.outcome_from_entries()));
        }
        if matches!(self.row.status, Status::Blocked | Status::Ended) {
            return Ok(Some(PromptOutcome::Unverified));
        }
        let Some(idle_since) = self.idle_since else { return Ok(None) };
        self.decide_outcome_when_idle(idle_since.elapsed(), unreadable.and_then(|error| error.view_reason()))
    }

    /// Decides the outcome when the agent is idle and its record does not show the end of our turn.
    fn decide_outcome_when_idle(
        &self,
        idle_for: Duration,
        no_transcript: Option<Reason>,
    ) -> Result<Option<PromptOutcome>> {
        let is_from_agent = self.row.status_source == Source::Provider;
        if self.had_prompt {
            // Some agents remove a prompt from their log when it is cancelled early.
            let is_withdrawn = self.entries.is_empty();
            return Ok(
                (is_withdrawn || (is_from_agent && idle_for > END_RECORD_TIMEOUT)).then(|| self.outcome_from_entries())
            );
        }
        if let Some(last) = &self.unsuccessful_turn {
            // An agent that had kept our prompt would have begun a turn with it by then.
            return Ok((idle_for > END_RECORD_TIMEOUT).then(|| PromptOutcome::from_turn(last)));
        }
        let is_command = self.is_declared_command || is_own_command(&self.row.provider, &self.text);
        // Most commands begin no turn, so one that the agent has taken is over once the agent stays idle.
        let is_taken_command = is_command && self.receipt.state == ReceiptState::Applied;
        if !self.has_begun && !is_taken_command {
            if idle_for < TURN_START_TIMEOUT {
                return Ok(None);
            }
            let message = "the text was sent, but no turn began; look with `screen`";
            return Err(Code::Timeout.because("turn_not_started", message));
        }
        let grace_period = match no_transcript {
            Some(Reason::UnsupportedProvider) => Duration::ZERO,
            Some(_) => TRANSCRIPT_GRACE_PERIOD,
            None if is_command => TRANSCRIPT_GRACE_PERIOD,
            None if is_from_agent => END_RECORD_TIMEOUT,
            None => TURN_START_TIMEOUT,
        };
        Ok((idle_for >= grace_period).then_some(PromptOutcome::Unverified))
    }

    /// Infers the outcome from the transcript, for a finished turn that the row does not describe.
    fn outcome_from_entries(&self) -> PromptOutcome {
        let entries = self.own_entries();
        if final_answer(entries).is_ok() {
            return PromptOutcome::Completed;
        }
        let notice = entries.iter().rfind(|entry| entry.kind == EntryKind::Notice && entry.outcome.is_some());
        match notice.filter(|notice| notice.outcome == Some(Outcome::Failed)) {
            Some(failure) => PromptOutcome::Failed(Some(failure.text.clone())),
            None => PromptOutcome::Interrupted,
        }
    }

    /// The answer to our prompt.
    pub fn response(&self, ending: &PromptOutcome) -> Result<&Entry> {
        match ending {
            PromptOutcome::Completed => final_answer(self.own_entries()),
            PromptOutcome::Failed(Some(error)) => {
                Err(no_answer_error("turn_failed", &format!("the turn failed: {error}")))
            }
            PromptOutcome::Failed(None) => Err(no_answer_error("turn_failed", "the turn failed")),
            PromptOutcome::Interrupted => Err(no_answer_error("turn_interrupted", "the turn was interrupted")),
            PromptOutcome::Unverified => Err(match self.row.views.transcript.reason {
                Some(reason) => Error::no_transcript(reason),
                None => no_answer_error("no_response", "the agent's record does not show that prompt's turn"),
            }),
        }
    }
}

fn ended_unsuccessfully_since(turn: &LastTurn, since: Time) -> bool {
    turn.outcome != TurnOutcome::Completed && turn.ended_at.is_some_and(|at| at >= since)
}
