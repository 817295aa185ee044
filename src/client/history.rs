//! Reading back through a transcript, and finding the answer in it.

use super::connection::SidecarClient;
use crate::model::{
    Code, Conversation, DEFAULT_PAGE_ENTRIES, Entry, EntryKind, Error, Gap, GapKind, MAX_PAGE_ENTRIES, Outcome, Result,
    Status, TranscriptPage, TurnOutcome,
};

impl SidecarClient {
    /// The newest entries as one page, going back `wanted` at a time until there are `enough`.
    pub async fn read_back(
        &mut self,
        target: &str,
        wanted: u32,
        enough: impl Fn(&[Entry]) -> bool,
    ) -> Result<TranscriptPage> {
        let step = |have: usize| {
            let left = wanted.saturating_sub(have as u32);
            let limit = if left > 0 { left } else { wanted };
            limit.clamp(1, MAX_PAGE_ENTRIES)
        };
        let mut page = self.page(target, step(0), None).await?;
        while !enough(&page.entries) && page.before.is_some() {
            let older = self.page(target, step(page.entries.len()), page.before.take()).await?;
            prepend(&mut page, older);
        }
        Ok(page)
    }

    /// The newest `count` entries.
    pub async fn tail(&mut self, target: &str, count: u32) -> Result<TranscriptPage> {
        let mut page = self.read_back(target, count, |entries| entries.len() >= count as usize).await?;
        let excess = page.entries.len().saturating_sub(count as usize);
        if excess > 0 {
            page.entries.drain(..excess);
            page.complete = false;
            if !page.has_gap(GapKind::OlderEntries) {
                page.gaps.insert(0, Gap { kind: GapKind::OlderEntries, count: None });
            }
        }
        Ok(page)
    }

    /// The answer to the last prompt, if the agent has finished it.
    pub async fn last_response(&mut self, row: &Conversation) -> Result<Entry> {
        let has_message = |entries: &[Entry]| entries.iter().any(|entry| entry.kind == EntryKind::Message);
        let page = self.read_back(&row.id.to_string(), DEFAULT_PAGE_ENTRIES, has_message).await?;
        let has_only_background_work = row.background_work && row.turn.is_none();
        match row.status {
            Status::Blocked => return Err(no_answer_error("not_settled", "the agent is blocked; see `requests`")),
            Status::Working if !has_only_background_work => {
                return Err(no_answer_error("not_settled", "the agent is working; `wait` for it"));
            }
            _ => {}
        }
        let Some(turn) = row.last_turn.as_ref().filter(|turn| turn.outcome != TurnOutcome::Completed) else {
            return final_answer(&page.entries).cloned();
        };
        let reason = final_answer(&page.entries).err().and_then(|error| error.reason().map(str::to_owned));
        let why = match (turn.outcome, &turn.error) {
            (TurnOutcome::Interrupted, _) => "the last turn was interrupted".to_owned(),
            (_, Some(error)) => format!("the last turn failed: {error}"),
            (_, None) => "the last turn failed".to_owned(),
        };
        Err(no_answer_error(reason.as_deref().unwrap_or("no_response"), &why).with("last_turn", turn))
    }
}

fn prepend(page: &mut TranscriptPage, older: TranscriptPage) {
    page.gaps.retain(|gap| gap.kind != GapKind::OlderEntries);
    for gap in older.gaps.into_iter().filter(|gap| gap.kind != GapKind::NewerEntries) {
        match page.gaps.iter_mut().find(|known| known.kind == gap.kind) {
            Some(known) => known.count = known.count.zip(gap.count).map(|(newer, older)| newer + older),
            None => page.gaps.push(gap),
        }
    }
    page.entries.splice(..0, older.entries);
    page.before = older.before;
    page.complete = page.gaps.is_empty();
}

pub fn no_answer_error(reason: &str, why: &str) -> Error {
    Code::TranscriptUnavailable.because(reason, format!("no settled answer: {why}"))
}

/// The answer with which these entries end.
pub fn final_answer(entries: &[Entry]) -> Result<&Entry> {
    let no_answer = || no_answer_error("no_response", "the last prompt has no answer");
    let last_message = entries.iter().rposition(|entry| entry.kind == EntryKind::Message).ok_or_else(no_answer)?;
    let ending = &entries[last_message..];
    // A message that comes before a tool call only announces work, so it is not the answer.
    let cuts_it_short = |entry: &Entry| match entry.kind {
        EntryKind::ToolCall => true,
        EntryKind::Notice => matches!(entry.outcome, Some(Outcome::Failed | Outcome::Interrupted)),
        _ => false,
    };
    let conclusion = ending.iter().rfind(|entry| entry.concludes);
    // Some agents end a turn by calling a tool, and that one call does not count as further work.
    let is_whole = ending.iter().filter(|entry| cuts_it_short(entry)).count() <= usize::from(conclusion.is_some());
    match ending.first().filter(|message| message.is_answer()) {
        Some(answer) if is_whole => Ok(answer),
        Some(_) => conclusion.ok_or_else(|| no_answer_error("not_settled", "the last turn did not finish")),
        None => conclusion.ok_or_else(no_answer),
    }
}
