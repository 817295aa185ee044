//! Finding the lines that a search could match, without parsing the others.

use std::{io, time::Instant};

use regex::bytes::Regex;

use super::lines::{LineSpan, Lines};

/// Reading the clock costs more than matching a short line, so the deadline is checked only after this many bytes.
const BYTES_BETWEEN_CLOCK_READS: u64 = 1 << 20;

pub struct Prefilter {
    filter: Regex,
    deadline: Instant,
    lines: Lines,
    /// The nearest matching line that the walk has not passed.
    candidate: Option<LineSpan>,
}

impl Prefilter {
    pub fn new(filter: Regex, deadline: Instant, lines: Lines) -> Self {
        Self { filter, deadline, lines, candidate: None }
    }

    pub fn candidate_before(&mut self, mut next: u64) -> io::Result<Option<LineSpan>> {
        if self.candidate.is_some_and(|span| span.start < next) {
            return Ok(self.candidate);
        }
        self.candidate = None;
        let mut checked_at = next;
        while let Some(span) = self.lines.line_before(next)? {
            if self.filter.is_match(&self.lines.bytes(span)?) {
                self.candidate = Some(span);
                break;
            }
            next = span.start;
            if checked_at - next > BYTES_BETWEEN_CLOCK_READS {
                checked_at = next;
                if Instant::now() >= self.deadline {
                    break;
                }
            }
        }
        Ok(self.candidate)
    }
}
