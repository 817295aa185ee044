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
    let position = Position::newest(&lines);
    Box::new(Walk { format, lines, nearby: Lines::new(log), position, tip: None, narrowing: None })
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
        position: &mut Position<F::State>,
        decode: impl Fn(Span) -> bool,
    ) -> io::Result<Option<(Step, Standing)>> {
        let span = self.lines.line_before(position.next)?;
        self.refuse_foreign(position, span.is_none())?;
        let Some(span) = span else { return Ok(None) };
        position.next = span.start;
        let mut place = Place { at: span.start, ..Place::default() };
        if position.state != F::State::default() {
            place.state = serde_json::to_string(&position.state)?;
        }
        let bytes = self.lines.bytes(span)?;
        let text = lossy(&bytes);
        // A last line may still be being written, unless it is the whole file and does not start as a record does.
        let is_final = span.terminated || (span.start == 0 && !text.trim_start_matches('\u{feff}').starts_with('{'));
        let line = Line::parse(&text, is_final);
        let is_known = line.records.iter().any(|record| self.format.knows(record));
        let is_blank = !line.damaged && line.records.is_empty();
        position.unknown_lines = match position.unknown_lines {
            Some(count) if !is_known => Some(count + u32::from(!is_blank)),
            _ => None,
        };

        let broken_before = position.broken_links;
        let mut context = Context { broken_links: &mut position.broken_links, span, nearby: &mut self.nearby };
        let mut entries = Vec::new();
        let mut best = Standing::Hidden;
        for (index, record) in line.records.iter().enumerate().rev() {
            let standing = self.format.standing(record, &mut position.state, &mut context)?;
            best = best.max(standing);
            if standing != Standing::Hidden && decode(span) {
                let mut sink = Sink::default();
                sink.begin(&record_id::<F>(record, span, index), record.time("timestamp"));
                self.format.entries(record, &mut context, &mut sink)?;
                entries.splice(..0, sink.entries);
            }
        }
        let broken_link = position.broken_links > broken_before;
        Ok(Some((Step { place, entries, damaged: line.damaged, broken_link }, best)))
    }

    /// Fails if the whole log, or a great deal of it, has been read and nothing understood.
    fn refuse_foreign(&mut self, position: &mut Position<F::State>, is_at_start: bool) -> io::Result<()> {
        let Some(count) = position.unknown_lines.filter(|count| *count > 0) else { return Ok(()) };
        let is_hopeless = count > MAX_UNKNOWN_LINES && self.lines.len() - position.next > MAX_UNKNOWN_BYTES;
        if is_at_start || (is_hopeless && !self.starts_as_known()?) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it holds no record that this reader knows"));
        }
        if is_hopeless {
            position.unknown_lines = None;
        }
        Ok(())
    }

    fn starts_as_known(&mut self) -> io::Result<bool> {
        let Some(first) = self.nearby.line_at(0)? else { return Ok(false) };
        Ok(Line::parse(&lossy(&self.nearby.bytes(first)?), true).records.iter().any(|record| self.format.knows(record)))
    }

    /// Walks from the newest end until `decide` answers.
    fn probe<T>(&mut self, mut decide: impl FnMut(&Place, Standing) -> Option<T>) -> io::Result<Option<T>> {
        let mut position = Position { unknown_lines: None, ..Position::newest(&self.lines) };
        while let Some((step, standing)) = self.step(&mut position, |_| false)? {
            if let Some(answer) = decide(&step.place, standing) {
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
        let mut waypoints = BTreeMap::new();
        self.probe(|step, standing| {
            if tip.is_none() {
                tip = (standing == Standing::Live).then_some(step.at);
            } else if waypoints.keys().next().is_none_or(|last| last - step.at >= spacing) {
                waypoints.insert(step.at, step.state.clone());
            }
            (step.at <= floor).then_some(())
        })?;
        let tip = tip.unwrap_or(floor);
        let tip_seal = self.lines.seal(tip)?.unwrap_or_default();
        Ok(Route { identity: self.lines.log().identity, tip, tip_seal, floor, waypoints })
    }

    fn still_holds(&mut self, route: &Route) -> io::Result<bool> {
        let is_live = |step: &Place, standing| {
            (step.at <= route.tip).then_some(step.at == route.tip && standing == Standing::Live)
        };
        Ok(self.lines.seal(route.tip)?.as_ref() == Some(&route.tip_seal) && self.probe(is_live)? == Some(true))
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
                Position { next, state: serde_json::from_str(&place.state).unwrap_or_default(), ..Position::default() }
            }
            None => Position::newest(&self.lines),
        };
        Ok(())
    }

    fn previous(&mut self) -> io::Result<Option<Step>> {
        let mut only = None;
        if let Some(narrowing) = &mut self.narrowing {
            let Some(candidate) = narrowing.candidate_before(self.position.next)? else { return Ok(None) };
            only = Some(candidate);
            self.position.unknown_lines = None;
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
            None => self.probe(|step, standing| (standing == Standing::Live).then_some(step.at))?.unwrap_or(place.at),
        };
        self.tip = Some(tip);
        self.seal_with_tip(place.at, tip)?.ok_or_else(|| io::Error::other("it changed while it was being read"))
    }

    /// If the cursor's tip is still live, nothing older has changed, so the check costs only what was appended since.
    fn check(&mut self, place: &Place, _index: usize, seal: &str) -> io::Result<Validity> {
        let tip = seal.split('.').next().and_then(|hex| u64::from_str_radix(hex, 16).ok()).unwrap_or(u64::MAX);
        let decide = |step: &Place, standing| match step.at {
            at if at == tip && standing == Standing::Live => Some(true),
            at if at == place.at && standing != Standing::Hidden => Some(true),
            at if at <= place.at.min(tip) => Some(false),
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
        let target = place.at.saturating_add(bytes);
        if F::IS_LINEAR {
            return Ok(self.lines.line_around(target)?.map(|span| Place { at: span.start, ..Place::default() }));
        }
        if self.lines.len().saturating_sub(target) < bytes {
            return Ok(None);
        }
        let log = self.lines.log().clone();
        let route = match log.routes.take(log.identity) {
            Some(known) if known.floor <= place.at && target < known.tip && self.still_holds(&known)? => known,
            _ => self.explore(place.at)?,
        };
        let waypoint = route.waypoints.range(target..).next();
        let start = waypoint.map(|(at, state)| Place { at: *at, state: state.clone(), ..Place::default() });
        log.routes.keep(route);
        Ok(start)
    }

    fn entries_from(&mut self, place: &Place, mut index: usize, visit: &mut Visit) -> io::Result<bool> {
        let mut start = place.at;
        while let Some(span) = self.lines.line_at(start)? {
            if start - place.at > MAX_RESULT_DISTANCE {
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
