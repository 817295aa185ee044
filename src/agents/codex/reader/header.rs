//! A rollout's first record, which may name the part of an older file on which it builds.

use std::io;

use crate::transcript::{
    log::Lines,
    parsed_line::ParsedLine,
    record::{JsonRecord, utf8_lossy},
};

/// How many blank or damaged lines may come before the header.
const MAX_LEADING_LINES: usize = 24;

#[derive(Default)]
pub struct RolloutHeader {
    pub is_paginated: bool,
    pub is_subagent: bool,
    pub is_side_chat: bool,
    pub base: Option<HistoryBase>,
}

pub struct HistoryBase {
    pub thread_id: String,
    pub end_offset: u64,
    end_ordinal: Option<u64>,
}

/// Applies `read` to the first record of the line at `start`, and says where the next line starts.
fn record_at<T>(lines: &mut Lines, start: u64, read: impl FnOnce(&JsonRecord) -> T) -> io::Result<Option<(T, u64)>> {
    let Some(span) = lines.line_at(start)? else { return Ok(None) };
    let bytes = lines.bytes(span)?;
    let text = utf8_lossy(&bytes);
    let first = ParsedLine::parse(&text, span.terminated).records.into_iter().next().unwrap_or_default();
    Ok(Some((read(&first), span.next_start())))
}

impl RolloutHeader {
    pub fn read(lines: &mut Lines) -> io::Result<Self> {
        let read = |record: &JsonRecord| {
            let meta = record.child("payload");
            let base = meta.child("history_base");
            let named = base.first_text(&["thread_id"]).zip(base.number("end_byte_offset"));
            let base = named.map(|(thread_id, end_offset)| HistoryBase {
                thread_id,
                end_offset,
                end_ordinal: base.number("end_ordinal_exclusive"),
            });
            let is_subagent = meta.child("source").has("subagent");
            record.has("type").then_some(Self {
                is_paginated: meta.has("history_mode"),
                is_subagent,
                is_side_chat: meta.flag("attached_thread"),
                base,
            })
        };
        let mut start = 0;
        for _ in 0..MAX_LEADING_LINES {
            match record_at(lines, start, read)? {
                Some((Some(header), _)) => return Ok(header),
                Some((None, next)) => start = next,
                None => break,
            }
        }
        Ok(Self::default())
    }
}

impl HistoryBase {
    /// The recorded offset falls short in a file that was saved again with CRLF or blank lines; the ordinals do not.
    pub fn end_in(&self, lines: &mut Lines) -> io::Result<u64> {
        let mut end = lines.line_around(self.end_offset)?.map_or(lines.len(), |span| span.start);
        let Some(limit) = self.end_ordinal else { return Ok(end) };
        let mut start = end;
        while let Some((ordinal, next)) = record_at(lines, start, |record| record.number("ordinal"))? {
            match ordinal {
                Some(ordinal) if ordinal >= limit => break,
                Some(_) => end = next,
                None if next - end > 1 << 20 => break,
                None => {}
            }
            start = next;
        }
        Ok(end)
    }
}
