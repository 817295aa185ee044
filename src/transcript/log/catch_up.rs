//! Bringing a digest up to date with its log.

use std::{io, rc::Rc};

use memchr::memmem;
use tracing::debug;

use super::{
    format::{LogFormat, record_id},
    lines::{LineSpan, Lines, Log},
};
use crate::{
    model::Usage,
    transcript::{
        digest::{Digest, set_if_some},
        entries::entry_id,
        parsed_line::ParsedLine,
        record::utf8_lossy,
        turn::TurnState,
    },
};

/// This much of a log's start is always read, because it names the directory and the model.
const HEAD_BYTES: u64 = 64 << 10;
/// The first prompt is looked for this far.
const MAX_HEAD_BYTES: u64 = 4 << 20;
/// This much of a log's end is always read, because it holds the current turn.
const TAIL_BYTES: u64 = 512 << 10;
/// Past this much new text, only the end is read.
const MAX_CATCH_UP_BYTES: u64 = 4 << 20;
/// At most this much of the skipped middle is searched for a title.
const MAX_TITLE_SEARCH_BYTES: u64 = 256 << 20;
/// One call searches this much for a title, so that a long log delays no row. The first call searches less.
const TITLE_STEP_BYTES: u64 = 16 << 20;
const FIRST_TITLE_STEP_BYTES: u64 = 1 << 20;

/// Feeds `format` the records that `digest` has not seen. Starts afresh if the log was rewritten.
pub fn catch_up<F: LogFormat>(digest: &mut Digest, log: Log, format: &F) -> io::Result<()> {
    let mut updater = DigestUpdater { lines: Lines::new(Rc::new(log)), format, digest };
    let len = updater.lines.len();
    let mut at = updater.resume_offset()?;
    let max_unskipped = if at == 0 { HEAD_BYTES + TAIL_BYTES } else { MAX_CATCH_UP_BYTES };
    let title_step = if updater.digest.is_title_pending() { TITLE_STEP_BYTES } else { FIRST_TITLE_STEP_BYTES };
    let mut may_skip = len.saturating_sub(at) > max_unskipped;
    while let Some(mut span) = updater.lines.line_at(at)? {
        let head = if updater.digest.first_prompt.is_some() { HEAD_BYTES } else { MAX_HEAD_BYTES };
        if may_skip && at >= head && span.next_start() < len - TAIL_BYTES {
            may_skip = false;
            span = updater.skip_to_tail(span)?;
        }
        if !updater.apply_line(span)? {
            break;
        }
        at = span.next_start();
    }
    updater.search_for_title(title_step)?;
    if let Some(last) = updater.lines.line_before(at.min(len))? {
        updater.digest.last_line_read = updater.lines.checksum(last.start)?.map(|checksum| (last.start, checksum));
    }
    Ok(())
}

struct DigestUpdater<'a, F> {
    lines: Lines,
    format: &'a F,
    digest: &'a mut Digest,
}

impl<F: LogFormat> DigestUpdater<'_, F> {
    /// Where the unread lines start.
    fn resume_offset(&mut self) -> io::Result<u64> {
        if let Some((start, checksum)) = self.digest.last_line_read.take()
            && self.lines.checksum(start)? == Some(checksum)
            && let Some(last) = self.lines.line_at(start)?
        {
            return Ok(last.next_start());
        }
        *self.digest = Digest::default();
        Ok(0)
    }

    /// Returns false for a line that is still being written.
    fn apply_line(&mut self, span: LineSpan) -> io::Result<bool> {
        let bytes = self.lines.bytes(span)?;
        let text = utf8_lossy(&bytes);
        let line = ParsedLine::parse(&text, span.terminated);
        if line.unfinished {
            return Ok(false);
        }
        // Any title in the skipped middle is older than this one.
        if self.digest.is_title_pending() && F::TITLE_MARKER.is_some_and(|marker| text.contains(marker)) {
            self.digest.title_search_range = None;
        }
        for (index, record) in line.records.iter().enumerate() {
            self.format.update_digest(record, &entry_id(&record_id::<F>(record, span, index)), self.digest);
        }
        Ok(true)
    }

    /// Searches `step` more bytes of the skipped middle for a title, going backwards.
    fn search_for_title(&mut self, step: u64) -> io::Result<()> {
        let Some((marker, range)) = F::TITLE_MARKER.zip(self.digest.title_search_range.take()) else { return Ok(()) };
        let floor = range.start.max(range.end.saturating_sub(step));
        let start = self.lines.line_around(floor)?.map_or(floor, |line| line.start);
        let Some(line) = self.lines.last_containing(&memmem::Finder::new(marker), start..range.end)? else {
            self.digest.title_search_range = Some(range.start..start).filter(|rest| !rest.is_empty());
            return Ok(());
        };
        // The line is read out of order, so only its title may reach the real digest.
        let mut found = Digest::default();
        DigestUpdater { lines: Lines::new(self.lines.log().clone()), format: self.format, digest: &mut found }
            .apply_line(line)?;
        set_if_some(&mut self.digest.chosen_title, found.chosen_title);
        set_if_some(&mut self.digest.title, found.title);
        Ok(())
    }

    /// Skips the middle of the log, except for its newest prompt, and returns the first line of the tail.
    fn skip_to_tail(&mut self, from: LineSpan) -> io::Result<LineSpan> {
        let tail = self.lines.line_around(self.lines.len() - TAIL_BYTES)?.unwrap_or(from);
        debug!(bytes = tail.start - from.start, "passing over the middle of a long log");
        let earlier = self.digest.title_search_range.take();
        self.digest.has_skipped = true;
        self.digest.turn = TurnState::default();
        // A long turn's prompt lies before the tail, and the turn's end must name it.
        let mut end = tail.start;
        while let Some(marker) = F::PROMPT_MARKER
            && self.digest.turn.prompt_id.is_none()
            && let floor = from.start.max(tail.start.saturating_sub(MAX_CATCH_UP_BYTES * 4))
            && let Some(line) = self.lines.last_containing(&memmem::Finder::new(marker), floor..end)?
        {
            self.apply_line(line)?;
            end = line.start;
        }
        self.digest.turn.status = None;
        // The skipped part may have newer figures, or a compaction.
        self.digest.usage = Usage::default();
        if F::TITLE_MARKER.is_some() {
            let oldest = earlier.map_or(from.start, |range| range.start);
            self.digest.title_search_range =
                Some(oldest.max(tail.start.saturating_sub(MAX_TITLE_SEARCH_BYTES))..tail.start);
        }
        Ok(tail)
    }
}
