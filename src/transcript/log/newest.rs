//! Finding the newest record of one kind, however far back in a log it is.

use std::{io, rc::Rc};

use memchr::memmem::Finder;

use super::lines::{Lines, Log};
use crate::transcript::{
    parsed_line::ParsedLine,
    record::{JsonRecord, utf8_lossy},
};

/// What `read` finds in the newest record that it accepts. Only lines that contain `marker` are parsed.
pub fn find_newest<T>(log: Log, marker: &str, read: impl Fn(&JsonRecord) -> Option<T>) -> io::Result<Option<T>> {
    let mut lines = Lines::new(Rc::new(log));
    let finder = Finder::new(marker);
    let mut end = lines.len();
    while let Some(span) = lines.last_containing(&finder, 0..end)? {
        let bytes = lines.bytes(span)?;
        let text = utf8_lossy(&bytes);
        if let Some(found) = ParsedLine::parse(&text, span.terminated).records.iter().rev().find_map(&read) {
            return Ok(Some(found));
        }
        end = span.start;
    }
    Ok(None)
}
