//! Reading lines in either direction, in bounded memory.

use std::{borrow::Cow, cell::Cell, fs::File, io, ops::Range, rc::Rc, sync::Arc};

use memchr::memmem::Finder;

use super::{branch_paths::BranchPathCache, line_shrinker::LineShrinker};
use crate::{platform::files, transcript::history::short_hash};

const WINDOW_BYTES: u64 = 64 << 10;
/// Longer lines have their strings cut as they are read.
const MAX_WHOLE_LINE_BYTES: u64 = 1 << 20;
/// How much of a line its checksum covers. This is enough to include a record's id or time.
const CHECKSUM_BYTES: u64 = 4 << 10;

/// One or more files read as one. Bytes that are appended after opening are ignored.
pub struct Log {
    /// The files, oldest first, each with the number of its bytes that belong to the log.
    parts: Vec<(Arc<File>, u64)>,
    /// The file identity of the newest file.
    pub(super) identity: u64,
    pub(super) branch_paths: BranchPathCache,
    bytes_read: Cell<u64>,
}

impl Log {
    pub(super) fn new(file: Arc<File>, len: u64, identity: u64, branch_paths: BranchPathCache) -> Self {
        Self { parts: vec![(file, len)], identity, branch_paths, bytes_read: Cell::new(0) }
    }

    /// Puts the first `len` bytes of a one-file log in front.
    pub fn prepend(&mut self, older: &Log, len: u64) {
        self.parts.splice(..0, older.parts.iter().take(1).map(|(file, part_len)| (file.clone(), len.min(*part_len))));
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.get()
    }

    fn len(&self) -> u64 {
        self.parts.iter().map(|(_, len)| len).sum()
    }

    fn read(&self, start: u64, end: u64, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.resize((end - start) as usize, 0);
        self.bytes_read.set(self.bytes_read.get() + end - start);
        let mut base = 0;
        for (file, len) in &self.parts {
            let from = start.max(base);
            let to = end.min(base + len);
            if from < to {
                files::read_at(file, &mut buffer[(from - start) as usize..(to - start) as usize], from - base)?;
            }
            base += len;
        }
        Ok(())
    }
}

/// One line, without its newline. Only byte 0x0A ends a line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LineSpan {
    pub start: u64,
    pub end: u64,
    /// False for a last line that may be half written.
    pub terminated: bool,
}

impl LineSpan {
    pub fn next_start(self) -> u64 {
        self.end + u64::from(self.terminated)
    }
}

pub struct Lines {
    log: Rc<Log>,
    len: u64,
    window: Vec<u8>,
    window_start: u64,
}

impl Lines {
    pub fn new(log: Rc<Log>) -> Self {
        Self { len: log.len(), log, window: Vec::new(), window_start: 0 }
    }

    pub fn log(&self) -> &Rc<Log> {
        &self.log
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    fn window_end(&self) -> u64 {
        self.window_start + self.window.len() as u64
    }

    fn load(&mut self, start: u64, end: u64) -> io::Result<()> {
        self.window_start = start;
        self.log.read(start, end, &mut self.window).inspect_err(|_| self.window.clear())
    }

    /// Returns at least one of the bytes just before `end`, which must not be 0.
    fn bytes_before(&mut self, end: u64) -> io::Result<&[u8]> {
        if end <= self.window_start || end > self.window_end() {
            self.load(end.saturating_sub(WINDOW_BYTES), end)?;
        }
        Ok(&self.window[..(end - self.window_start) as usize])
    }

    /// Returns at least one of the bytes from `start` on, which must be inside the log.
    fn bytes_from(&mut self, start: u64) -> io::Result<&[u8]> {
        if start < self.window_start || start >= self.window_end() {
            self.load(start, self.len.min(start + WINDOW_BYTES))?;
        }
        Ok(&self.window[(start - self.window_start) as usize..])
    }

    fn start_of_line(&mut self, mut at: u64) -> io::Result<u64> {
        while at > 0 {
            let bytes = self.bytes_before(at)?;
            at -= bytes.len() as u64;
            if let Some(newline) = memchr::memrchr(b'\n', bytes) {
                return Ok(at + newline as u64 + 1);
            }
        }
        Ok(0)
    }

    /// The line that ends just before `next`, which is the start of a line or the end of the log.
    pub fn line_before(&mut self, next: u64) -> io::Result<Option<LineSpan>> {
        if next == 0 {
            return Ok(None);
        }
        let terminated = self.bytes_before(next)?.ends_with(b"\n");
        let end = next - u64::from(terminated);
        Ok(Some(LineSpan { start: self.start_of_line(end)?, end, terminated }))
    }

    pub fn line_at(&mut self, start: u64) -> io::Result<Option<LineSpan>> {
        let mut at = start;
        while at < self.len {
            let bytes = self.bytes_from(at)?;
            if let Some(newline) = memchr::memchr(b'\n', bytes) {
                return Ok(Some(LineSpan { start, end: at + newline as u64, terminated: true }));
            }
            at += bytes.len() as u64;
        }
        Ok((start < at).then_some(LineSpan { start, end: at, terminated: false }))
    }

    pub fn line_around(&mut self, at: u64) -> io::Result<Option<LineSpan>> {
        if at >= self.len {
            return Ok(None);
        }
        let start = self.start_of_line(at)?;
        self.line_at(start)
    }

    /// The newest line that starts within `range` and contains the text. The range must end at the start of a line.
    pub fn last_containing(&mut self, text: &Finder, range: Range<u64>) -> io::Result<Option<LineSpan>> {
        let mut next = range.end;
        while let Some(span) = self.line_before(next)?.filter(|span| span.start >= range.start) {
            if text.find(&self.bytes(span)?).is_some() {
                return Ok(Some(span));
            }
            next = span.start;
        }
        Ok(None)
    }

    /// The line's bytes. Those of a very long line have their JSON strings cut.
    pub fn bytes(&self, span: LineSpan) -> io::Result<Cow<'_, [u8]>> {
        if self.window_start <= span.start && span.end <= self.window_end() {
            let in_window = (span.start - self.window_start) as usize..(span.end - self.window_start) as usize;
            return Ok(self.window[in_window].into());
        }
        let mut buffer = Vec::new();
        if span.end - span.start <= MAX_WHOLE_LINE_BYTES {
            self.log.read(span.start, span.end, &mut buffer)?;
            return Ok(buffer.into());
        }
        let mut shrinker = LineShrinker::default();
        for start in (span.start..span.end).step_by(WINDOW_BYTES as usize) {
            self.log.read(start, span.end.min(start + WINDOW_BYTES), &mut buffer)?;
            if !shrinker.feed(&buffer) {
                break;
            }
        }
        Ok(shrinker.finish().into())
    }

    /// A hash of the file's identity and of the line that starts at `start`, or `None` if no line starts there.
    pub fn checksum(&self, start: u64) -> io::Result<Option<String>> {
        if start >= self.len {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        self.log.read(start.saturating_sub(1), self.len.min(start + CHECKSUM_BYTES), &mut bytes)?;
        let Some(from_start) = (if start == 0 { Some(&bytes[..]) } else { bytes.strip_prefix(b"\n") }) else {
            return Ok(None);
        };
        let line = from_start.split(|byte| matches!(byte, b'\n' | b'\r' | 0)).next().unwrap_or_default();
        Ok(Some(short_hash(&[&self.log.identity.to_le_bytes(), line].concat())))
    }
}
