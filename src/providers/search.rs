//! Finding text in one history.

use std::{io, time::Instant};

use regex::{Regex, RegexBuilder, bytes};

use super::{cursor::Cursor, history::History};
use crate::model::{Code, EntryKind, Result, text::one_line};

const SNIPPET_CHARS: usize = 400;
const BYTES_BEFORE_MATCH: usize = 50;
const BYTES_AFTER_MATCH: usize = 100;

#[derive(Clone)]
pub struct Query {
    text: Regex,
    /// Matches the stored JSON of every message that `text` matches, and little else.
    stored: Option<bytes::Regex>,
}

pub struct Hit {
    pub snippet: String,
    pub cursor: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    TimeLimit,
    MatchLimit,
}

impl Query {
    pub fn new(words: &str) -> Result<Self> {
        let invalid =
            |cause: &str| Code::InvalidRequest.because("invalid_query", format!("cannot search for that: {cause}"));
        if words.trim().is_empty() {
            return Err(invalid("it is blank"));
        }
        let text = RegexBuilder::new(&regex::escape(words))
            .case_insensitive(true)
            .build()
            .map_err(|error| invalid(&error.to_string()))?;
        // JSON writers may escape anything but these.
        let is_verbatim = |c: char| c.is_ascii_alphanumeric() || " -_.,:".contains(c);
        let longest = words.split(|c| !is_verbatim(c)).max_by_key(|run| run.len()).filter(|run| run.len() >= 2);
        let stored =
            longest.and_then(|run| bytes::RegexBuilder::new(&regex::escape(run)).case_insensitive(true).build().ok());
        Ok(Self { text, stored })
    }

    /// The first match with the words around it.
    pub fn snippet(&self, text: &str) -> Option<String> {
        let found = self.text.find(text)?;
        let start = text.floor_char_boundary(found.start().saturating_sub(BYTES_BEFORE_MATCH));
        let end = text.ceil_char_boundary(found.end() + BYTES_AFTER_MATCH);
        let cut = |is_cut| if is_cut { "…" } else { "" };
        Some(format!("{}{}{}", cut(start > 0), one_line(&text[start..end], SNIPPET_CHARS), cut(end < text.len())))
    }
}

pub fn run(
    history: &mut dyn History,
    query: &Query,
    limit: usize,
    deadline: Instant,
) -> io::Result<(Vec<Hit>, Option<Stop>)> {
    if let Some(filter) = &query.stored {
        history.narrow(filter, deadline);
    }
    let mut hits = Vec::new();
    while let Some(step) = history.previous()? {
        let messages = step.entries.iter().enumerate().rev().filter(|(_, entry)| entry.kind == EntryKind::Message);
        for (index, snippet) in messages.filter_map(|(index, entry)| Some((index, query.snippet(&entry.text)?))) {
            if hits.len() == limit {
                return Ok((hits, Some(Stop::MatchLimit)));
            }
            hits.push(Hit {
                snippet,
                cursor: Cursor { on_entry: true, ..Cursor::at(history, &step.place, index)? }.encode(),
            });
        }
        if Instant::now() >= deadline {
            break;
        }
    }
    Ok((hits, (Instant::now() >= deadline).then_some(Stop::TimeLimit)))
}
