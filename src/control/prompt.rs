//! Getting a prompt to an agent, and finding out whether it arrived.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, timeout};

use super::{
    attempt::Attempt,
    controller::{Controller, WORD_PATIENCE, Way},
    journal::{Object, Prompt, Record},
    rules::{self, refusal},
    typing::{Mishap, Typist, not_submitted},
};
use crate::{
    access::Caller,
    bridge::Command,
    model::{
        Action, Conversation, Entry, GapKind, MAX_PAGE_ENTRIES, Obstacle, PromptMark, Reason, Receipt, ReceiptState,
        Result, SendParams, Status, Time, TranscriptParams, Via, When, is_command,
    },
    platform::locked,
};

/// How long to stay for a sign of a turn, where the agent will give no word: it has no reader, or the text is a command.
const SIGN_PATIENCE: Duration = Duration::from_secs(2);
/// herdr announces no change of its count of states, so it is asked this often.
const ASK_HERDR: Duration = Duration::from_millis(250);

/// How a prompt is to go.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Idle,
    Steer,
    /// Nobody is watching, so Enter is pressed only with our text in sight.
    FromQueue,
}

impl Controller {
    pub(super) async fn send(
        self: &Arc<Self>,
        attempt: &Attempt,
        row: Arc<Conversation>,
        params: SendParams,
    ) -> Result<Receipt> {
        let text = rules::check_prompt(&params.text)?;
        let prompt = Prompt { mark: PromptMark::of(&text), ..Prompt::default() };
        let record = attempt.record(&row, Via::None, Object::Prompt(prompt));
        let manner = match params.when {
            When::Queue => return self.enqueue(record, &row, text).await,
            When::Idle => Manner::Idle,
            When::Steer => Manner::Steer,
        };
        let receipt = self.deliver(record, row.clone(), &text, manner).await?;
        self.hold_queue(&row, false).await;
        Ok(receipt)
    }

    /// The caller holds the row's lock.
    pub(super) async fn deliver(
        self: &Arc<Self>,
        record: Record,
        mut row: Arc<Conversation>,
        text: &str,
        manner: Manner,
    ) -> Result<Receipt> {
        let had_bridge =
            |record: &Record| record.receipt.conversation_id == row.id && record.receipt.via == Via::Bridge;
        if !row.control.bridges(Action::Prompt) && !self.journal.select(had_bridge).is_empty() {
            row = self.after_redial(row, Action::Prompt).await;
        }
        let id = row.id;
        // A bridge would pass a command on as plain text.
        let outcome = match self.way_to(&row, Action::Prompt).filter(|_| !is_command(text)) {
            Some(way) => self.deliver_by_bridge(&way, record, &row, text, manner).await,
            None => self.deliver_by_keys(record, &row, text, manner).await,
        };
        locked(&self.delivering).remove(&id);
        self.publish_intents().await;
        outcome
    }

    /// The record of a prompt that is about to go, and whose turn the index is told to expect.
    async fn departing(&self, mut record: Record, row: &Conversation, via: Via) -> Record {
        let newest = TranscriptParams { target: row.id.to_string(), limit: Some(1), ..TranscriptParams::default() };
        let page = self.parts.api.transcript(Caller::LOCAL_USER, newest).await;
        record.receipt = Receipt {
            command_id: record.receipt.command_id,
            method: record.receipt.method,
            via,
            conversation_id: row.id,
            path: row.path.clone(),
            at: Time::now(),
            after: page.ok().map(|page| page.after),
            location: row.screen_location().cloned(),
            ..Receipt::default()
        };
        if let Some(prompt) = record.prompt_mut() {
            prompt.waiting = None;
        }
        if row.turn.is_none() {
            locked(&self.delivering).insert(row.id);
            self.publish_intents().await;
        }
        record
    }

    async fn deliver_by_bridge(
        self: &Arc<Self>,
        way: &Way,
        record: Record,
        row: &Conversation,
        text: &str,
        manner: Manner,
    ) -> Result<Receipt> {
        let steer = manner == Manner::Steer;
        rules::may_send(row, steer)?;
        let deadline = Instant::now() + WORD_PATIENCE;
        let queued = record.waiting().is_some().then(|| record.clone());
        let record = self.departing(record, row, Via::Bridge).await;
        let command = Command::Prompt { text: text.to_owned(), steer };
        let receipt = self.command_or_requeue(way, record, command, queued).await?;
        if receipt.state != ReceiptState::Applied {
            return Ok(receipt);
        }
        // Until the row shows the turn, the next act would take the agent for idle.
        match self.row_when(row.id, deadline, |now| now.turn.is_some() || has_ended_since(now, receipt.at)).await {
            Some(now) => self.note_turn(&receipt, row, &now).await,
            None => Ok(receipt),
        }
    }

    async fn deliver_by_keys(&self, record: Record, row: &Conversation, text: &str, manner: Manner) -> Result<Receipt> {
        let pane = self.confirm(row).await?;
        rules::may_send(&pane.row, manner == Manner::Steer)?;
        let record = self.departing(record, &pane.row, Via::Keys).await;
        let typist = Typist::prepare(pane, manner == Manner::Steer).await?;
        if manner == Manner::FromQueue && !typist.sees_box {
            return Err(refusal(Obstacle::new("no_input_box", "the agent's input box is not in sight")));
        }
        let id = record.receipt.command_id.clone();
        self.promise(record.clone()).await?;
        match typist.submit(&self.parts.grant, text).await {
            Ok(()) => self.watch_typed(&record, &typist, text).await,
            Err(Mishap::NotSubmitted(error)) => Err(self.refuse(&id, error).await),
            Err(Mishap::Unknown(failure)) => Err(self.doubt(&id, &failure, "the prompt may have been sent").await),
        }
    }

    /// Waits for the agent's record to show a typed prompt, or else for a sign that a turn has begun.
    async fn watch_typed(&self, record: &Record, typist: &Typist, text: &str) -> Result<Receipt> {
        let before = &typist.pane.row;
        let id = &record.receipt.command_id;
        let gives_word = !is_command(text) && before.views.transcript.reason != Some(Reason::UnsupportedProvider);
        let deadline = Instant::now() + if gives_word { WORD_PATIENCE } else { SIGN_PATIENCE };
        let mut index = self.parts.index.clone();
        let mut receipt = record.receipt.clone();
        while Instant::now() < deadline {
            let row = self.row(before.id).await?;
            if receipt.state != ReceiptState::Applied && self.copies_of(record).await.is_some_and(|copies| copies > 0) {
                receipt = self.amend(id, |record| record.apply(None)).await?;
            }
            if !receipt.turn_started && has_begun(&row, receipt.at) {
                receipt = self.note_turn(&receipt, before, &row).await?;
            }
            if receipt.turn_started && (receipt.state == ReceiptState::Applied || !gives_word) {
                return Ok(receipt);
            }
            // A turn can be over between two of the index's reads. herdr's counter still shows it.
            let is_quiet = timeout(ASK_HERDR, index.changed()).await.is_err();
            if is_quiet && !receipt.turn_started && !row.status_confirmed && typist.pane.has_come_to_rest_again().await
            {
                receipt = self.note_turn(&receipt, before, &row).await?;
            }
        }
        if receipt.state != ReceiptState::Applied && typist.sees_box && typist.box_holds(text).await {
            return Err(not_submitted("it is still in the input box after Enter").with("receipt", receipt));
        }
        Ok(receipt)
    }

    async fn note_turn(&self, receipt: &Receipt, before: &Conversation, now: &Conversation) -> Result<Receipt> {
        // A prompt that steers a turn does not make it ours.
        let turn = now.turn.as_ref().filter(|_| before.turn.is_none()).map(|turn| turn.id.clone());
        let change = |record: &mut Record| {
            record.receipt.turn_started = true;
            if let Some(prompt) = record.prompt_mut() {
                prompt.turn = turn;
            }
        };
        self.amend(&receipt.command_id, change).await
    }

    /// How often the transcript has this prompt since it was sent. `None` if it cannot be read.
    pub(super) async fn copies_of(&self, record: &Record) -> Option<usize> {
        let mark = &record.prompt()?.mark;
        Some(self.entries_since(&record.receipt).await?.iter().filter(|entry| mark.fits(entry)).count())
    }

    /// At most a page: what settles an act follows it closely.
    pub(super) async fn entries_since(&self, receipt: &Receipt) -> Option<Vec<Entry>> {
        let read = |after| {
            let target = receipt.conversation_id.to_string();
            let params =
                TranscriptParams { target, limit: Some(MAX_PAGE_ENTRIES), after, ..TranscriptParams::default() };
            self.parts.api.transcript(Caller::LOCAL_USER, params)
        };
        if receipt.after.is_some()
            && let Ok(page) = read(receipt.after.clone()).await
        {
            return Some(page.entries);
        }
        let page = read(None).await.ok()?;
        let reaches_back =
            !page.has_gap(GapKind::OlderEntries) || page.entries.iter().any(|entry| !receipt.precedes(entry));
        reaches_back.then(|| page.entries.into_iter().filter(|entry| receipt.precedes(entry)).collect())
    }
}

/// Whether a turn is under way, or has been since `sent_at`.
fn has_begun(row: &Conversation, sent_at: Time) -> bool {
    let is_busy = matches!(row.status, Status::Working | Status::Blocked) && !row.background_work;
    row.turn.is_some() || is_busy || has_ended_since(row, sent_at)
}

fn has_ended_since(row: &Conversation, sent_at: Time) -> bool {
    row.last_turn.as_ref().and_then(|turn| turn.ended_at).is_some_and(|at| at >= sent_at)
}
