//! The `History` of a log, which walks its lines backwards and leaves their meaning to a `LogFormat`.

use std::{collections::BTreeMap, io, rc::Rc, time::Instant};

use regex::bytes::Regex;
use tracing::debug;

use super::{
    format::{Context, Format, Standing, record_id},
    lines::{Lines, Log, Span},
    narrow::Narrowing,
    routes::Route,
};
use crate::transcript::{
    entries::Sink,
    history::{History, Place, Step, Validity, Visit},
    line::Line,
    record::lossy,
};

/// A file in which this much has been read and nothing understood is not a transcript.
const MAX_UNKNOWN_BYTES: u64 = 2 << 20;
const MAX_UNKNOWN_LINES: u32 = 10_000;
/// A branch path has a checkpoint this often, or less often in a log so long that it would have too many.
const WAYPOINT_SPACING: u64 = 32 << 10;
const MAX_WAYPOINTS: u64 = 4096;
/// How far past a page the result of one of its calls is looked for.
const MAX_RESULT_DISTANCE: u64 = 8 << 20;

pub fn history<F: Format + 'static>(log: Log, format: F) -> Box<dyn History> {
    let log = Rc::new(log);
    let lines = Lines::new(log.clone());
    let progress = Position::newest(&lines);
    Box::new(Walk { format, lines, nearby: Lines::new(log), position: progress, tip: None, narrowing: None })
}

struct Walk<F: Format> {
    format: F,
    lines: Lines,
    /// A second reader for the lines around a record, so that `lines` keeps its buffered window.
    nearby: Lines,
    position: Position<F::State>,
    /// Where the newest live record starts, once known.
    tip: Option<u64>,
    narrowing: Option<Narrowing>,
}

#[derive(Default)]
struct Position<S> {
    /// The end of the next line to read.
    next: u64,
    state: S,
    broken_links: u32,
    /// How many lines have been read without one known record; `None` once there was one.
    unknown_lines: Option<u32>,
}

impl<S: Default> Position<S> {
    fn newest(lines: &Lines) -> Self {
        Self { next: lines.len(), unknown_lines: Some(0), ..Self::default() }
    }
}

impl<F: Format> Walk<F> {
    /// Reads the next older line. Its entries are built only if `decode` says so.
    fn step(
        &mut self,
        progress: &mut Position<F::State>,
        decode: impl Fn(Span) -> bool,
    ) -> io::Result<Option<(Step, Standing)>> {
        let span = self.lines.line_before(progress.next)?;
        self.refuse_foreign(progress, span.is_none())?;
        let Some(span) = span else { return Ok(None) };
        progress.next = span.start;
        let mut position = Place { at: span.start, ..Place::default() };
        if progress.state != F::State::default() {
            position.state = serde_json::to_string(&progress.state)?;
        }
        let bytes = self.lines.bytes(span)?;
        let text = lossy(&bytes);
        // A last line may still be being written, unless it is the whole file and does not start as a record does.
        let is_final = span.terminated || (span.start == 0 && !text.trim_start_matches('\u{feff}').starts_with('{'));
        let line = Line::parse(&text, is_final);
        let is_known = line.records.iter().any(|record| self.format.knows(record));
        let is_blank = !line.damaged && line.records.is_empty();
        progress.unknown_lines = match progress.unknown_lines {
            Some(count) if !is_known => Some(count + u32::from(!is_blank)),
            _ => None,
        };

        let broken_before = progress.broken_links;
        let mut context = Context { broken_links: &mut progress.broken_links, span, nearby: &mut self.nearby };
        let mut entries = Vec::new();
        let mut best = Standing::Hidden;
        for (index, record) in line.records.iter().enumerate().rev() {
            let visibility = self.format.standing(record, &mut progress.state, &mut context)?;
            best = best.max(visibility);
            if visibility != Standing::Hidden && decode(span) {
                let mut sink = Sink::default();
                sink.begin(&record_id::<F>(record, span, index), record.time("timestamp"));
                self.format.entries(record, &mut context, &mut sink)?;
                entries.splice(..0, sink.entries);
            }
        }
        let broken_link = progress.broken_links > broken_before;
        Ok(Some((Step { place: position, entries, damaged: line.damaged, broken_link }, best)))
    }

    /// Fails if the whole log, or a great deal of it, has been read and nothing understood.
    fn refuse_foreign(&mut self, progress: &mut Position<F::State>, is_at_start: bool) -> io::Result<()> {
        let Some(count) = progress.unknown_lines.filter(|count| *count > 0) else { return Ok(()) };
        let is_past_limits = count > MAX_UNKNOWN_LINES && self.lines.len() - progress.next > MAX_UNKNOWN_BYTES;
        if is_at_start || (is_past_limits && !self.starts_as_known()?) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it holds no record that this reader knows"));
        }
        if is_past_limits {
            progress.unknown_lines = None;
        }
        Ok(())
    }

    fn starts_as_known(&mut self) -> io::Result<bool> {
        let Some(first) = self.nearby.line_at(0)? else { return Ok(false) };
        Ok(Line::parse(&lossy(&self.nearby.bytes(first)?), true).records.iter().any(|record| self.format.knows(record)))
    }

    /// Walks from the newest end until `decide` answers.
    fn probe<T>(&mut self, mut decide: impl FnMut(&Place, Standing) -> Option<T>) -> io::Result<Option<T>> {
        let mut progress = Position { unknown_lines: None, ..Position::newest(&self.lines) };
        while let Some((step, visibility)) = self.step(&mut progress, |_| false)? {
            if let Some(answer) = decide(&step.place, visibility) {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    /// Walks from the newest end back to `floor`, recording checkpoints from which a later walk can start.
    fn explore(&mut self, floor: u64) -> io::Result<Route> {
        debug!(bytes = self.lines.len() - floor, "finding the live branch, to page forwards");
        let spacing = WAYPOINT_SPACING.max(self.lines.len() / MAX_WAYPOINTS);
        let mut tip = None;
        let mut checkpoints = BTreeMap::new();
        self.probe(|step, visibility| {
            if tip.is_none() {
                tip = (visibility == Standing::Live).then_some(step.at);
            } else if checkpoints.keys().next().is_none_or(|last| last - step.at >= spacing) {
                checkpoints.insert(step.at, step.state.clone());
            }
            (step.at <= floor).then_some(())
        })?;
        let tip = tip.unwrap_or(floor);
        let tip_checksum = self.lines.seal(tip)?.unwrap_or_default();
        Ok(Route { identity: self.lines.log().identity, tip, tip_seal: tip_checksum, floor, waypoints: checkpoints })
    }

    fn still_holds(&mut self, path: &Route) -> io::Result<bool> {
        let is_live = |step: &Place, visibility| {
            (step.at <= path.tip).then_some(step.at == path.tip && visibility == Standing::Live)
        };
        Ok(self.lines.seal(path.tip)?.as_ref() == Some(&path.tip_seal) && self.probe(is_live)? == Some(true))
    }

    fn seal_with_tip(&self, at: u64, tip: u64) -> io::Result<Option<String>> {
        Ok(self.lines.seal(at)?.zip(self.lines.seal(tip)?).map(|(line, newest)| format!("{tip:x}.{line}{newest}")))
    }
}

impl<F: Format> History for Walk<F> {
    fn seek(&mut self, position: Option<&Place>) -> io::Result<()> {
        self.position = match position {
            Some(position) => {
                let next = self.lines.line_at(position.at)?.map_or(self.lines.len(), Span::next);
                Position {
                    next,
                    state: serde_json::from_str(&position.state).unwrap_or_default(),
                    ..Position::default()
                }
            }
            None => Position::newest(&self.lines),
        };
        Ok(())
    }

    fn previous(&mut self) -> io::Result<Option<Step>> {
        let mut only = None;
        if let Some(prefilter) = &mut self.narrowing {
            let Some(candidate) = prefilter.candidate_before(self.position.next)? else { return Ok(None) };
            only = Some(candidate);
            self.position.unknown_lines = None;
            if F::IS_LINEAR {
                self.position.next = candidate.next();
            }
        }
        let mut progress = std::mem::take(&mut self.position);
        let step = self.step(&mut progress, |span| only.is_none_or(|candidate| candidate == span));
        self.position = progress;
        Ok(step?.map(|(step, _)| step))
    }

    fn seal(&mut self, position: &Place, _index: usize) -> io::Result<String> {
        let tip = match self.tip {
            // Without branches, nothing newer can undo a record.
            _ if F::IS_LINEAR => position.at,
            Some(tip) => tip,
            None => {
                self.probe(|step, visibility| (visibility == Standing::Live).then_some(step.at))?.unwrap_or(position.at)
            }
        };
        self.tip = Some(tip);
        self.seal_with_tip(position.at, tip)?.ok_or_else(|| io::Error::other("it changed while it was being read"))
    }

    /// If the cursor's tip is still live, nothing older has changed, so the check costs only what was appended since.
    fn check(&mut self, position: &Place, _index: usize, checksum: &str) -> io::Result<Validity> {
        let tip = checksum.split('.').next().and_then(|hex| u64::from_str_radix(hex, 16).ok()).unwrap_or(u64::MAX);
        let decide = |step: &Place, visibility| match step.at {
            at if at == tip && visibility == Standing::Live => Some(true),
            at if at == position.at && visibility != Standing::Hidden => Some(true),
            at if at <= position.at.min(tip) => Some(false),
            _ => None,
        };
        let is_unchanged = self.seal_with_tip(position.at, tip)?.is_some_and(|now| now == checksum);
        let is_valid = is_unchanged && (F::IS_LINEAR || self.probe(decide)? == Some(true));
        Ok(if is_valid { Validity::Valid } else { Validity::Expired })
    }

    fn cost(&self) -> u64 {
        self.lines.log().bytes_read()
    }

    fn lacks_start(&self) -> bool {
        self.format.lacks_start(&self.position.state)
    }

    fn ahead(&mut self, position: &Place, bytes: u64) -> io::Result<Option<Place>> {
        let target = position.at.saturating_add(bytes);
        if F::IS_LINEAR {
            return Ok(self.lines.line_around(target)?.map(|span| Place { at: span.start, ..Place::default() }));
        }
        if self.lines.len().saturating_sub(target) < bytes {
            return Ok(None);
        }
        let log = self.lines.log().clone();
        let path = match log.routes.take(log.identity) {
            Some(cached) if cached.floor <= position.at && target < cached.tip && self.still_holds(&cached)? => cached,
            _ => self.explore(position.at)?,
        };
        let checkpoint = path.waypoints.range(target..).next();
        let start = checkpoint.map(|(at, state)| Place { at: *at, state: state.clone(), ..Place::default() });
        log.routes.keep(path);
        Ok(start)
    }

    fn entries_from(&mut self, position: &Place, mut index: usize, visit: &mut Visit) -> io::Result<bool> {
        let mut start = position.at;
        while let Some(span) = self.lines.line_at(start)? {
            if start - position.at > MAX_RESULT_DISTANCE {
                return Ok(false);
            }
            start = span.next();
            let bytes = self.lines.bytes(span)?;
            let mut context = Context { broken_links: &mut 0, span, nearby: &mut self.nearby };
            let mut sink = Sink::default();
            for record in &Line::parse(&lossy(&bytes), span.terminated).records {
                self.format.entries(record, &mut context, &mut sink)?;
            }
            if sink.entries.iter().skip(std::mem::take(&mut index)).try_for_each(&mut *visit).is_break() {
                break;
            }
        }
        Ok(true)
    }

    fn narrow(&mut self, filter: &Regex, deadline: Instant) {
        self.narrowing = Some(Narrowing::new(filter.clone(), deadline, Lines::new(self.lines.log().clone())));
    }
}
