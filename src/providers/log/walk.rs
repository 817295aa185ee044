//! Walking a log backwards, whatever its records mean.

use std::{io, ops::ControlFlow, rc::Rc, time::Instant};

use regex::bytes::Regex;

use super::{Lines, Log, Span};
use crate::providers::{
    entries::Sink,
    history::{History, Place, Step, Validity},
    record::{Line, Record, lossy},
};

/// A file in which this much has been read and nothing understood is not a transcript.
const MAX_UNKNOWN_BYTES: u64 = 2 << 20;
const MAX_UNKNOWN_LINES: u32 = 10_000;

/// How a record relates to the conversation as it stands.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Standing {
    /// Undone, or no part of any branch.
    Hidden,
    /// Shown, though the branch does not pass through it.
    Beside,
    /// On the live branch: everything older stands as it did when this record was the newest.
    Live,
}

/// What one agent's records mean.
pub trait Format {
    /// The field that holds a record's own id.
    const ID: &str;
    /// Every record is live, so a walk can start anywhere.
    const IS_LINEAR: bool = false;

    fn knows(&self, record: &Record) -> bool;

    fn standing(&self, _record: &Record, _context: &mut Context) -> io::Result<Standing> {
        Ok(Standing::Live)
    }

    fn entries(&self, record: &Record, context: &mut Context, sink: &mut Sink) -> io::Result<()>;

    /// Whether history is missing, given the state in which the walk reached the start.
    fn lacks_start(&self, _state: &str) -> bool {
        false
    }
}

/// The surroundings of the record being read.
pub struct Context<'a> {
    /// Carried from each record to the next older one, and in cursors. Empty at the newest end.
    pub state: &'a mut String,
    /// How many parents this walk has looked for in vain.
    pub broken_links: &'a mut u32,
    span: Span,
    nearby: &'a mut Lines,
}

impl Context<'_> {
    pub fn older_bytes(&self) -> u64 {
        self.span.start
    }

    /// Visits the records of up to `limit` older lines, nearest first, passing over lines that `filter` refuses.
    pub fn older<T>(
        &mut self,
        limit: usize,
        filter: impl Fn(&[u8]) -> bool,
        mut visit: impl FnMut(&Record) -> ControlFlow<T>,
    ) -> io::Result<Option<T>> {
        let mut next = self.span.start;
        for _ in 0..limit {
            let Some(span) = self.nearby.line_before(next)? else { break };
            next = span.start;
            let bytes = self.nearby.bytes(span)?;
            if filter(&bytes)
                && let ControlFlow::Break(found) =
                    Line::parse(&lossy(&bytes), span.terminated).records.iter().rev().try_for_each(&mut visit)
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Visits the records of up to `limit` newer lines, nearest first.
    pub fn newer<T>(
        &mut self,
        limit: usize,
        mut visit: impl FnMut(&Record) -> ControlFlow<T>,
    ) -> io::Result<Option<T>> {
        let mut start = self.span.next();
        for _ in 0..limit {
            let Some(span) = self.nearby.line_at(start)? else { break };
            start = span.next();
            if let ControlFlow::Break(found) =
                Line::parse(&lossy(&self.nearby.bytes(span)?), span.terminated).records.iter().try_for_each(&mut visit)
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

pub fn history<F: Format + 'static>(log: Log, format: F) -> Box<dyn History> {
    let log = Rc::new(log);
    let lines = Lines::new(log.clone());
    let position = Position::newest(&lines);
    Box::new(Walk { format, lines, nearby: Lines::new(log), position, tip: None, narrowing: None })
}

struct Walk<F> {
    format: F,
    lines: Lines,
    /// For looking around without losing our own window.
    nearby: Lines,
    position: Position,
    /// Where the newest live record starts, once known.
    tip: Option<u64>,
    narrowing: Option<Narrowing>,
}

#[derive(Default)]
struct Position {
    /// The end of the next line to read.
    next: u64,
    state: String,
    broken_links: u32,
    /// How many lines have been read without one known record; `None` once there was one.
    unknown_lines: Option<u32>,
}

impl Position {
    fn newest(lines: &Lines) -> Self {
        Self { next: lines.len(), unknown_lines: Some(0), ..Self::default() }
    }
}

struct Narrowing {
    filter: Regex,
    deadline: Instant,
    lines: Lines,
    /// The nearest matching line that the walk has not passed.
    candidate: Option<Span>,
}

impl Narrowing {
    fn candidate_before(&mut self, mut next: u64) -> io::Result<Option<Span>> {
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
            // The clock costs more than a short line does.
            if checked_at - next > 1 << 20 {
                checked_at = next;
                if Instant::now() >= self.deadline {
                    break;
                }
            }
        }
        Ok(self.candidate)
    }
}

impl<F: Format> Walk<F> {
    /// Reads the next older line. Its entries are built only if `decode` says so.
    fn step(&mut self, position: &mut Position, decode: impl Fn(Span) -> bool) -> io::Result<Option<(Step, Standing)>> {
        let span = self.lines.line_before(position.next)?;
        if let Some(count) = position.unknown_lines.filter(|count| *count > 0) {
            let is_hopeless = count > MAX_UNKNOWN_LINES && self.lines.len() - position.next > MAX_UNKNOWN_BYTES;
            if span.is_none() || (is_hopeless && !self.starts_as_known()?) {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "it holds no record that this reader knows"));
            }
            position.unknown_lines.take_if(|_| is_hopeless);
        }
        let Some(span) = span else { return Ok(None) };
        position.next = span.start;
        let place = Place { at: span.start, key: String::new(), state: position.state.clone() };
        let bytes = self.lines.bytes(span)?;
        let text = lossy(&bytes);
        // A last line may still be being written, unless it is the whole file and does not start as a record does.
        let is_final = span.terminated || (span.start == 0 && !text.trim_start_matches('\u{feff}').starts_with('{'));
        let line = Line::parse(&text, is_final);
        match line.records.iter().any(|record| self.format.knows(record)) {
            true => position.unknown_lines = None,
            false => {
                position.unknown_lines =
                    position.unknown_lines.map(|count| count + u32::from(line.damaged || !line.records.is_empty()))
            }
        }
        let broken_before = position.broken_links;
        let mut context = Context {
            state: &mut position.state,
            broken_links: &mut position.broken_links,
            span,
            nearby: &mut self.nearby,
        };
        let (mut entries, mut best) = (Vec::new(), Standing::Hidden);
        for (index, record) in line.records.iter().enumerate().rev() {
            let standing = self.format.standing(record, &mut context)?;
            best = if standing > best { standing } else { best };
            if standing != Standing::Hidden && decode(span) {
                let mut sink = Sink::default();
                let at = record.time("timestamp");
                let by_place = || format!("{:x}-{index}-{:x}", span.start, at.unwrap_or_default().millis());
                sink.begin(&record.first(&[F::ID]).unwrap_or_else(by_place), at);
                self.format.entries(record, &mut context, &mut sink)?;
                entries.splice(..0, sink.entries);
            }
        }
        Ok(Some((
            Step { place, entries, damaged: line.damaged, broken_link: position.broken_links > broken_before },
            best,
        )))
    }

    fn starts_as_known(&mut self) -> io::Result<bool> {
        let Some(first) = self.nearby.line_at(0)? else { return Ok(false) };
        Ok(Line::parse(&lossy(&self.nearby.bytes(first)?), true).records.iter().any(|record| self.format.knows(record)))
    }

    /// Walks from the newest end until `decide` answers.
    fn probe<T>(&mut self, decide: impl Fn(u64, Standing) -> Option<T>) -> io::Result<Option<T>> {
        let mut position = Position { unknown_lines: None, ..Position::newest(&self.lines) };
        while let Some((step, standing)) = self.step(&mut position, |_| false)? {
            if let Some(answer) = decide(step.place.at, standing) {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    fn seal_with_tip(&self, at: u64, tip: u64) -> io::Result<Option<String>> {
        Ok(self.lines.seal(at)?.zip(self.lines.seal(tip)?).map(|(line, newest)| format!("{tip:x}.{line}{newest}")))
    }
}

impl<F: Format> History for Walk<F> {
    fn seek(&mut self, place: Option<&Place>) -> io::Result<()> {
        self.position = match place {
            Some(place) => {
                let next = self.lines.line_at(place.at)?.map_or(self.lines.len(), Span::next);
                Position { next, state: place.state.clone(), ..Position::default() }
            }
            None => Position::newest(&self.lines),
        };
        Ok(())
    }

    fn previous(&mut self) -> io::Result<Option<Step>> {
        let mut only = None;
        if let Some(narrowing) = &mut self.narrowing {
            let Some(candidate) = narrowing.candidate_before(self.position.next)? else { return Ok(None) };
            (only, self.position.unknown_lines) = (Some(candidate), None);
            if F::IS_LINEAR {
                self.position.next = candidate.next();
            }
        }
        let mut position = std::mem::take(&mut self.position);
        let step = self.step(&mut position, |span| only.is_none_or(|candidate| candidate == span));
        self.position = position;
        Ok(step?.map(|(step, _)| step))
    }

    fn seal(&mut self, place: &Place, _index: usize) -> io::Result<String> {
        let tip = match self.tip {
            // Without branches, nothing newer can undo a record.
            _ if F::IS_LINEAR => place.at,
            Some(tip) => tip,
            None => self.probe(|at, standing| (standing == Standing::Live).then_some(at))?.unwrap_or(place.at),
        };
        self.tip = Some(tip);
        self.seal_with_tip(place.at, tip)?.ok_or_else(|| io::Error::other("it changed while it was being read"))
    }

    /// If the cursor's tip is still live, nothing older has changed, so the check costs only what was appended since.
    fn check(&mut self, place: &Place, _index: usize, seal: &str) -> io::Result<Validity> {
        let tip = seal.split('.').next().and_then(|hex| u64::from_str_radix(hex, 16).ok()).unwrap_or(u64::MAX);
        let decide = |at, standing| match at {
            _ if at == tip && standing == Standing::Live => Some(true),
            _ if at == place.at && standing != Standing::Hidden => Some(true),
            _ if at <= place.at.min(tip) => Some(false),
            _ => None,
        };
        let is_unchanged = self.seal_with_tip(place.at, tip)?.is_some_and(|now| now == seal);
        let is_valid = is_unchanged && (F::IS_LINEAR || self.probe(decide)? == Some(true));
        Ok(if is_valid { Validity::Valid } else { Validity::Expired })
    }

    fn cost(&self) -> u64 {
        self.lines.log().bytes_read()
    }

    fn lacks_start(&self) -> bool {
        self.format.lacks_start(&self.position.state)
    }

    fn ahead(&mut self, place: &Place, bytes: u64) -> io::Result<Option<Place>> {
        let span = if F::IS_LINEAR { self.lines.line_around(place.at.saturating_add(bytes))? } else { None };
        Ok(span.map(|span| Place { at: span.start, ..Place::default() }))
    }

    fn narrow(&mut self, filter: &Regex, deadline: Instant) {
        self.narrowing = Some(Narrowing {
            filter: filter.clone(),
            deadline,
            lines: Lines::new(self.lines.log().clone()),
            candidate: None,
        });
    }
}
