//! The `History` of a log, which walks its lines backwards and leaves their meaning to a `LogFormat`.

use std::{collections::BTreeMap, io, rc::Rc, time::Instant};

use regex::bytes::Regex;
use tracing::debug;

use super::{
    branch_paths::BranchPath,
    format::{LogFormat, RecordContext, Visibility, record_id},
    lines::{LineSpan, Lines, Log},
    prefilter::Prefilter,
};
use crate::transcript::{
    entries::EntrySink,
    history::{CursorValidity, EntryVisitor, History, HistoryStep, StepPosition},
    parsed_line::ParsedLine,
    record::utf8_lossy,
};

/// A file in which this much has been read and nothing understood is not a transcript.
const MAX_UNKNOWN_BYTES: u64 = 2 << 20;
const MAX_UNKNOWN_LINES: u32 = 10_000;
/// A branch path has a checkpoint this often, or less often in a log so long that it would have too many.
const CHECKPOINT_SPACING: u64 = 32 << 10;
const MAX_CHECKPOINTS: u64 = 4096;
/// How far past a page the result of one of its calls is looked for.
const MAX_RESULT_DISTANCE: u64 = 8 << 20;

pub fn history<F: LogFormat + 'static>(log: Log, format: F) -> Box<dyn History> {
    let log = Rc::new(log);
    let lines = Lines::new(log.clone());
    let progress = WalkProgress::newest(&lines);
    Box::new(LogHistory { format, lines, nearby: Lines::new(log), progress, tip: None, prefilter: None })
}

struct LogHistory<F: LogFormat> {
    format: F,
    lines: Lines,
    /// A second reader for the lines around a record, so that `lines` keeps its buffered window.
    nearby: Lines,
    progress: WalkProgress<F::State>,
    /// Where the newest live record starts, once known.
    tip: Option<u64>,
    prefilter: Option<Prefilter>,
}

#[derive(Default)]
struct WalkProgress<S> {
    /// The end of the next line to read.
    next: u64,
    state: S,
    broken_links: u32,
    /// How many lines have been read without one known record; `None` once there was one.
    unknown_lines: Option<u32>,
}

impl<S: Default> WalkProgress<S> {
    fn newest(lines: &Lines) -> Self {
        Self { next: lines.len(), unknown_lines: Some(0), ..Self::default() }
    }
}

impl<F: LogFormat> LogHistory<F> {
    /// Reads the next older line. Its entries are built only if `decode` says so.
    fn step(
        &mut self,
        progress: &mut WalkProgress<F::State>,
        decode: impl Fn(LineSpan) -> bool,
    ) -> io::Result<Option<(HistoryStep, Visibility)>> {
        let span = self.lines.line_before(progress.next)?;
        self.reject_unrecognized(progress, span.is_none())?;
        let Some(span) = span else { return Ok(None) };
        progress.next = span.start;
        let mut position = StepPosition { at: span.start, ..StepPosition::default() };
        if progress.state != F::State::default() {
            position.state = serde_json::to_string(&progress.state)?;
        }
        let bytes = self.lines.bytes(span)?;
        let text = utf8_lossy(&bytes);
        // A last line may still be being written, unless it is the whole file and does not start as a record does.
        let is_final = span.terminated || (span.start == 0 && !text.trim_start_matches('\u{feff}').starts_with('{'));
        let line = ParsedLine::parse(&text, is_final);
        let is_known = line.records.iter().any(|record| self.format.recognizes(record));
        let is_blank = !line.damaged && line.records.is_empty();
        progress.unknown_lines = match progress.unknown_lines {
            Some(count) if !is_known => Some(count + u32::from(!is_blank)),
            _ => None,
        };

        let broken_before = progress.broken_links;
        let mut context = RecordContext { broken_links: &mut progress.broken_links, span, nearby: &mut self.nearby };
        let mut entries = Vec::new();
        let mut best = Visibility::Hidden;
        for (index, record) in line.records.iter().enumerate().rev() {
            let visibility = self.format.visibility(record, &mut progress.state, &mut context)?;
            best = best.max(visibility);
            if visibility != Visibility::Hidden && decode(span) {
                let mut sink = EntrySink::default();
                sink.begin_record(&record_id::<F>(record, span, index), record.time("timestamp"));
                self.format.add_entries(record, &mut context, &mut sink)?;
                entries.splice(..0, sink.entries);
            }
        }
        let broken_link = progress.broken_links > broken_before;
        Ok(Some((HistoryStep { position, entries, damaged: line.damaged, broken_link }, best)))
    }

    /// Fails if the whole log, or a great deal of it, has been read and nothing understood.
    fn reject_unrecognized(&mut self, progress: &mut WalkProgress<F::State>, is_at_start: bool) -> io::Result<()> {
        let Some(count) = progress.unknown_lines.filter(|count| *count > 0) else { return Ok(()) };
        let is_past_limits = count > MAX_UNKNOWN_LINES && self.lines.len() - progress.next > MAX_UNKNOWN_BYTES;
        if is_at_start || (is_past_limits && !self.is_first_line_known()?) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it holds no record that this reader knows"));
        }
        if is_past_limits {
            progress.unknown_lines = None;
        }
        Ok(())
    }

    fn is_first_line_known(&mut self) -> io::Result<bool> {
        let Some(first) = self.nearby.line_at(0)? else { return Ok(false) };
        Ok(ParsedLine::parse(&utf8_lossy(&self.nearby.bytes(first)?), true)
            .records
            .iter()
            .any(|record| self.format.recognizes(record)))
    }

    /// Walks from the newest end until `decide` answers.
    fn scan_from_newest<T>(
        &mut self,
        mut decide: impl FnMut(&StepPosition, Visibility) -> Option<T>,
    ) -> io::Result<Option<T>> {
        let mut progress = WalkProgress { unknown_lines: None, ..WalkProgress::newest(&self.lines) };
        while let Some((step, visibility)) = self.step(&mut progress, |_| false)? {
            if let Some(answer) = decide(&step.position, visibility) {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    /// Walks from the newest end back to `floor`, recording checkpoints from which a later walk can start.
    fn trace_live_branch(&mut self, floor: u64) -> io::Result<BranchPath> {
        debug!(bytes = self.lines.len() - floor, "finding the live branch, to page forwards");
        let spacing = CHECKPOINT_SPACING.max(self.lines.len() / MAX_CHECKPOINTS);
        let mut tip = None;
        let mut checkpoints = BTreeMap::new();
        self.scan_from_newest(|step, visibility| {
            if tip.is_none() {
                tip = (visibility == Visibility::Live).then_some(step.at);
            } else if checkpoints.keys().next().is_none_or(|last| last - step.at >= spacing) {
                checkpoints.insert(step.at, step.state.clone());
            }
            (step.at <= floor).then_some(())
        })?;
        let tip = tip.unwrap_or(floor);
        let tip_checksum = self.lines.checksum(tip)?.unwrap_or_default();
        Ok(BranchPath { identity: self.lines.log().identity, tip, tip_checksum, floor, checkpoints })
    }

    fn is_still_live(&mut self, path: &BranchPath) -> io::Result<bool> {
        let is_live = |step: &StepPosition, visibility| {
            (step.at <= path.tip).then_some(step.at == path.tip && visibility == Visibility::Live)
        };
        Ok(self.lines.checksum(path.tip)?.as_ref() == Some(&path.tip_checksum)
            && self.scan_from_newest(is_live)? == Some(true))
    }

    fn checksum_with_tip(&self, at: u64, tip: u64) -> io::Result<Option<String>> {
        Ok(self
            .lines
            .checksum(at)?
            .zip(self.lines.checksum(tip)?)
            .map(|(line, newest)| format!("{tip:x}.{line}{newest}")))
    }
}

impl<F: LogFormat> History for LogHistory<F> {
    fn seek(&mut self, position: Option<&StepPosition>) -> io::Result<()> {
        self.progress = match position {
            Some(position) => {
                let next = self.lines.line_at(position.at)?.map_or(self.lines.len(), LineSpan::next_start);
                WalkProgress {
                    next,
                    state: serde_json::from_str(&position.state).unwrap_or_default(),
                    ..WalkProgress::default()
                }
            }
            None => WalkProgress::newest(&self.lines),
        };
        Ok(())
    }

    fn previous(&mut self) -> io::Result<Option<HistoryStep>> {
        let mut only = None;
        if let Some(prefilter) = &mut self.prefilter {
            let Some(candidate) = prefilter.candidate_before(self.progress.next)? else { return Ok(None) };
            only = Some(candidate);
            self.progress.unknown_lines = None;
            if F::IS_LINEAR {
                self.progress.next = candidate.next_start();
            }
        }
        let mut progress = std::mem::take(&mut self.progress);
        let step = self.step(&mut progress, |span| only.is_none_or(|candidate| candidate == span));
        self.progress = progress;
        Ok(step?.map(|(step, _)| step))
    }

    fn checksum(&mut self, position: &StepPosition, _index: usize) -> io::Result<String> {
        let tip = match self.tip {
            // Without branches, nothing newer can undo a record.
            _ if F::IS_LINEAR => position.at,
            Some(tip) => tip,
            None => self
                .scan_from_newest(|step, visibility| (visibility == Visibility::Live).then_some(step.at))?
                .unwrap_or(position.at),
        };
        self.tip = Some(tip);
        self.checksum_with_tip(position.at, tip)?.ok_or_else(|| io::Error::other("it changed while it was being read"))
    }

    /// If the cursor's tip is still live, nothing older has changed, so the check costs only what was appended since.
    fn validate(&mut self, position: &StepPosition, _index: usize, checksum: &str) -> io::Result<CursorValidity> {
        let tip = checksum.split('.').next().and_then(|hex| u64::from_str_radix(hex, 16).ok()).unwrap_or(u64::MAX);
        let decide = |step: &StepPosition, visibility| match step.at {
            at if at == tip && visibility == Visibility::Live => Some(true),
            at if at == position.at && visibility != Visibility::Hidden => Some(true),
            at if at <= position.at.min(tip) => Some(false),
            _ => None,
        };
        let is_unchanged = self.checksum_with_tip(position.at, tip)?.is_some_and(|now| now == checksum);
        let is_valid = is_unchanged && (F::IS_LINEAR || self.scan_from_newest(decide)? == Some(true));
        Ok(if is_valid { CursorValidity::Valid } else { CursorValidity::Expired })
    }

    fn bytes_read(&self) -> u64 {
        self.lines.log().bytes_read()
    }

    fn is_start_missing(&self) -> bool {
        self.format.is_start_missing(&self.progress.state)
    }

    fn position_ahead(&mut self, position: &StepPosition, bytes: u64) -> io::Result<Option<StepPosition>> {
        let target = position.at.saturating_add(bytes);
        if F::IS_LINEAR {
            return Ok(self
                .lines
                .line_around(target)?
                .map(|span| StepPosition { at: span.start, ..StepPosition::default() }));
        }
        if self.lines.len().saturating_sub(target) < bytes {
            return Ok(None);
        }
        let log = self.lines.log().clone();
        let path = match log.branch_paths.take(log.identity) {
            Some(cached) if cached.floor <= position.at && target < cached.tip && self.is_still_live(&cached)? => {
                cached
            }
            _ => self.trace_live_branch(position.at)?,
        };
        let checkpoint = path.checkpoints.range(target..).next();
        let start =
            checkpoint.map(|(at, state)| StepPosition { at: *at, state: state.clone(), ..StepPosition::default() });
        log.branch_paths.insert(path);
        Ok(start)
    }

    fn visit_entries_from(
        &mut self,
        position: &StepPosition,
        mut index: usize,
        visit: &mut EntryVisitor,
    ) -> io::Result<bool> {
        let mut start = position.at;
        while let Some(span) = self.lines.line_at(start)? {
            if start - position.at > MAX_RESULT_DISTANCE {
                return Ok(false);
            }
            start = span.next_start();
            let bytes = self.lines.bytes(span)?;
            let mut context = RecordContext { broken_links: &mut 0, span, nearby: &mut self.nearby };
            let mut sink = EntrySink::default();
            for record in &ParsedLine::parse(&utf8_lossy(&bytes), span.terminated).records {
                self.format.add_entries(record, &mut context, &mut sink)?;
            }
            if sink.entries.iter().skip(std::mem::take(&mut index)).try_for_each(&mut *visit).is_break() {
                break;
            }
        }
        Ok(true)
    }

    fn set_prefilter(&mut self, filter: &Regex, deadline: Instant) {
        self.prefilter = Some(Prefilter::new(filter.clone(), deadline, Lines::new(self.lines.log().clone())));
    }
}
