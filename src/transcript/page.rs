//! Cutting any history into pages.

use std::{collections::VecDeque, io};

use super::{
    call_outcomes,
    cursor::{Cursor, START_CURSOR},
    history::{CursorValidity, History, HistoryError, StepPosition},
};
use crate::model::{Code, Entry, Gap, GapKind, Result, Time, TranscriptPage, text::json_line};

/// 1 MiB, less room for the cursors and the envelope.
const MAX_PAGE_BYTES: usize = (1 << 20) - (8 << 10);
/// A page ends early, with a cursor, after reading this much in search of entries.
const MAX_SCAN_BYTES: u64 = 256 << 20;
/// Forward paging first tries to start its walk this many bytes past the `after` cursor.
const FIRST_LOOK_AHEAD: u64 = 128 << 10;

#[derive(Debug, Default)]
pub struct PageRequest {
    pub limit: usize,
    pub before: Option<String>,
    pub after: Option<String>,
}

struct PageItem {
    position: StepPosition,
    index: usize,
    entry: Entry,
    /// Damaged lines between this entry and the next older one.
    damaged_before: u32,
}

#[derive(Default)]
struct PageDraft {
    /// Oldest first.
    items: VecDeque<PageItem>,
    /// The size of the items, or more.
    bytes: usize,
    has_older: bool,
    has_newer: bool,
    damaged: u32,
    is_history_missing: bool,
    /// Where an older page starts, if the search for entries was cut short.
    gave_up_at: Option<StepPosition>,
}

pub fn read(history: &mut dyn History, request: &PageRequest) -> Result<TranscriptPage, HistoryError> {
    let captured_at = Time::now();
    if request.before.is_some() && request.after.is_some() {
        return Err(Code::InvalidRequest.because("two_cursors", "give `before` or `after`, not both").into());
    }
    let given = request.before.as_ref().or(request.after.as_ref());
    let cursor = given.map(|text| Cursor::decode(text)).transpose()?.flatten();
    let cursor = cursor.map(|cursor| validate_cursor(history, cursor, request.after.is_some())).transpose()?;
    // A page of no entries would have no cursor to go on with.
    let limit = request.limit.max(1);
    let draft = match &cursor {
        None if request.before.is_some() => Ok(PageDraft { has_newer: true, ..PageDraft::default() }),
        cursor if request.after.is_some() => oldest_after(history, cursor.as_ref(), limit),
        cursor => newest_before(history, cursor.as_ref(), limit),
    };
    Ok(finish(history, draft?, cursor, request, captured_at)?)
}

fn validate_cursor(history: &mut dyn History, cursor: Cursor, is_following: bool) -> Result<Cursor, HistoryError> {
    match history.validate(&cursor.position, cursor.index, &cursor.checksum)? {
        CursorValidity::Revised(position) if is_following => Ok(Cursor::at(history, &position, 0)?),
        CursorValidity::Valid | CursorValidity::Revised(_) => Ok(cursor),
        CursorValidity::Expired => Err(Code::CursorExpired
            .because("rewritten", "the history was rewound or rewritten; read the newest page again")
            .into()),
    }
}

/// How many bytes of a page are taken.
#[derive(Default)]
struct PageSize(usize);

impl PageSize {
    /// Counts `entry` and returns whether it fits. Room is reserved for the longest outcome, which is filled in later.
    fn add(&mut self, entry: &Entry) -> bool {
        self.0 += json_line(entry).len() + "interrupted".len();
        self.0 <= MAX_PAGE_BYTES
    }
}

fn newest_before(history: &mut dyn History, cursor: Option<&Cursor>, limit: usize) -> io::Result<PageDraft> {
    history.seek(cursor.map(|cursor| &cursor.position))?;
    let mut draft = PageDraft { has_newer: cursor.is_some(), ..PageDraft::default() };
    let mut size = PageSize::default();
    let read_limit = history.bytes_read() + MAX_SCAN_BYTES;
    // Damage beyond the oldest entry belongs to the next page, if there is one.
    let mut damaged = 0;
    let mut broken_link = false;
    while let Some(mut step) = history.previous()? {
        if let Some(cursor) = cursor.filter(|cursor| cursor.position.sort_key() == step.position.sort_key()) {
            step.entries.truncate(cursor.index.saturating_add(cursor.on_entry.into()));
            step.damaged &= !step.entries.is_empty();
        }
        damaged += u32::from(step.damaged);
        broken_link |= step.broken_link;
        let has_no_entries = step.entries.is_empty();
        for (index, entry) in step.entries.into_iter().enumerate().rev() {
            if draft.items.len() == limit || !size.add(&entry) {
                return Ok(PageDraft { has_older: true, ..draft });
            }
            draft.bytes = size.0;
            draft.damaged = damaged;
            draft.is_history_missing = broken_link;
            draft.items.push_front(PageItem { position: step.position.clone(), index, entry, damaged_before: 0 });
        }
        if has_no_entries && history.bytes_read() > read_limit {
            return Ok(PageDraft { has_older: true, damaged, gave_up_at: Some(step.position), ..draft });
        }
    }
    Ok(PageDraft { damaged, is_history_missing: broken_link || history.is_start_missing(), ..draft })
}

/// Only the newest end says which branch is live, so this too walks backwards, keeping the oldest entries met.
fn oldest_after(history: &mut dyn History, cursor: Option<&Cursor>, limit: usize) -> io::Result<PageDraft> {
    let from = cursor.map(|cursor| cursor.position.clone()).unwrap_or_default();
    let mut look_ahead = FIRST_LOOK_AHEAD;
    loop {
        let read_before = history.bytes_read();
        let start = history.position_ahead(&from, look_ahead)?;
        history.seek(start.as_ref())?;
        let draft = walk_back_to(history, cursor, limit)?;
        if draft.has_newer || start.is_none() {
            return Ok(draft);
        }
        // Grow by at least what was read, or the next attempt could start in the same long line and read it again.
        look_ahead = look_ahead.max(history.bytes_read() - read_before).saturating_mul(2);
    }
}

/// A lower bound on the entry's size in a page, which is cheaper to compute than the real size.
fn min_entry_bytes(entry: &Entry) -> usize {
    entry.text.len() + entry.diff.as_ref().map_or(0, String::len)
}

fn walk_back_to(history: &mut dyn History, cursor: Option<&Cursor>, limit: usize) -> io::Result<PageDraft> {
    let mut draft = PageDraft::default();
    let mut text_bytes = 0;
    let mut damaged_at_end = 0;
    let mut read_limit = u64::MAX;
    while !draft.has_older {
        let Some(step) = history.previous()? else {
            draft.is_history_missing |= history.is_start_missing() && cursor.is_none();
            break;
        };
        let seen = match cursor.map(|cursor| (step.position.sort_key().cmp(&cursor.position.sort_key()), cursor.index))
        {
            Some((std::cmp::Ordering::Less, _)) => usize::MAX,
            Some((std::cmp::Ordering::Equal, index)) => index,
            _ => 0,
        };
        if seen == usize::MAX {
            read_limit = read_limit.min(history.bytes_read() + MAX_SCAN_BYTES);
        }
        draft.has_older = (seen > 0 && !step.entries.is_empty()) || history.bytes_read() > read_limit;
        draft.is_history_missing |= step.broken_link && seen == 0;
        for (index, entry) in step.entries.into_iter().enumerate().skip(seen).rev() {
            text_bytes += min_entry_bytes(&entry);
            draft.items.push_front(PageItem { position: step.position.clone(), index, entry, damaged_before: 0 });
            while draft.items.len() > limit || text_bytes > MAX_PAGE_BYTES {
                text_bytes -= draft.items.pop_back().map_or(0, |item| min_entry_bytes(&item.entry));
                draft.has_newer = true;
            }
        }
        if step.damaged && seen == 0 {
            match draft.items.front_mut() {
                Some(item) => item.damaged_before += 1,
                None => damaged_at_end += 1,
            }
        }
    }
    let mut size = PageSize::default();
    let fitting = draft.items.iter().take_while(|item| size.add(&item.entry)).count();
    draft.bytes = size.0;
    draft.has_newer |= fitting < draft.items.len();
    draft.items.truncate(fitting);
    draft.damaged = draft.items.iter().map(|item| item.damaged_before).sum::<u32>()
        + if draft.has_newer { 0 } else { damaged_at_end };
    Ok(draft)
}

fn finish(
    history: &mut dyn History,
    draft: PageDraft,
    cursor: Option<Cursor>,
    request: &PageRequest,
    captured_at: Time,
) -> io::Result<TranscriptPage> {
    // An empty page returns the request's position with a new checksum, so that the next validation reads little.
    let requested = cursor.map(|cursor| (cursor.position, cursor.index));
    let gave_up_at = draft.gave_up_at.map(|position| (position, 0));
    let oldest = draft.items.front().map(|item| (item.position.clone(), item.index));
    let first = gave_up_at.clone().or(oldest).or(requested.clone());
    let last = match draft.items.back() {
        Some(item) => Some((item.position.clone(), item.index + 1)),
        None if request.after.is_some() => requested.or(gave_up_at),
        None => gave_up_at,
    };
    let mut encode = |point: Option<(StepPosition, usize)>| {
        point.map(|(position, index)| Cursor::at(history, &position, index).map(|cursor| cursor.encode())).transpose()
    };
    let before = if draft.has_older { encode(first)? } else { None };
    let after = encode(last.clone())?.unwrap_or_else(|| START_CURSOR.to_owned());

    let mut entries: Vec<Entry> = draft.items.into_iter().map(|item| item.entry).collect();
    let rest = if draft.has_newer { last.as_ref().map(|(position, index)| (position, *index)) } else { None };
    call_outcomes::fill_in(&mut entries, history, rest, MAX_PAGE_BYTES.saturating_sub(draft.bytes))?;
    let clipped = entries.iter().map(|entry| u32::from(entry.clipped)).sum();
    let flagged = |kind, present: bool| present.then_some(Gap { kind, count: None });
    let counted = |kind, count: u32| (count > 0).then_some(Gap { kind, count: Some(count) });
    let gaps = [
        flagged(GapKind::OlderEntries, draft.has_older),
        flagged(GapKind::NewerEntries, draft.has_newer),
        counted(GapKind::Damaged, draft.damaged),
        counted(GapKind::Clipped, clipped),
        // A damaged line explains a broken link.
        flagged(GapKind::Missing, draft.is_history_missing && draft.damaged == 0),
    ];
    let gaps: Vec<Gap> = gaps.into_iter().flatten().collect();
    Ok(TranscriptPage {
        view: "transcript".to_owned(),
        entries,
        complete: gaps.is_empty(),
        gaps,
        before,
        after,
        captured_at,
    })
}
