//! Recovering the whole records on a line that may be damaged.

use super::record::JsonRecord;

/// The records on one line of a log.
#[derive(Default)]
pub struct ParsedLine<'a> {
    pub records: Vec<JsonRecord<'a>>,
    pub damaged: bool,
    /// The line has no newline and does not end in a whole record. It may still be being written, so it is not damaged.
    pub unfinished: bool,
}

impl<'a> ParsedLine<'a> {
    /// Recovers the whole records around NUL padding or a record that a crash tore.
    pub fn parse(text: &'a str, is_terminated: bool) -> Self {
        let mut line = Self::default();
        for (index, piece) in text.split('\0').enumerate() {
            let count_before = line.records.len();
            line.unfinished |= index > 0;
            let follows_junk = line.unfinished;
            line.parse_piece(piece.trim_start_matches('\u{feff}').trim(), is_terminated);
            line.damaged |= follows_junk && line.records.len() > count_before;
        }
        line.damaged |= line.unfinished && is_terminated;
        line.unfinished &= !is_terminated;
        line
    }

    fn parse_piece(&mut self, mut rest: &'a str, is_terminated: bool) {
        while !rest.is_empty() {
            let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<JsonRecord>();
            match stream.next() {
                Some(Ok(record)) => self.records.push(record),
                failure => {
                    let mut recovered = trailing_records(rest);
                    // Truncated JSON may end in one of its own nested objects, which must not be taken for a record.
                    if matches!(failure, Some(Err(error)) if error.is_eof()) {
                        recovered.retain(|record| is_terminated && record.has("timestamp") && record.has("type"));
                    }
                    self.damaged |= !recovered.is_empty();
                    self.unfinished = recovered.is_empty();
                    return self.records.extend(recovered);
                }
            }
            self.unfinished = false;
            rest = rest[stream.byte_offset()..].trim_start();
        }
    }
}

/// The whole objects in which a damaged text ends, oldest first.
fn trailing_records(mut text: &str) -> Vec<JsonRecord<'_>> {
    let mut records = Vec::new();
    while let Some(start) = start_of_last_object(text.as_bytes())
        && let Some(record) = JsonRecord::parse(&text[start..])
    {
        records.push(record);
        text = text[..start].trim_end();
    }
    records.reverse();
    records
}

/// Matches braces from the end. Trying each `{` from the start would take quadratic time.
fn start_of_last_object(bytes: &[u8]) -> Option<usize> {
    let mut depth = 1_usize;
    let mut in_string = false;
    let bytes = bytes.strip_suffix(b"}")?;
    for (at, byte) in bytes.iter().enumerate().rev() {
        match byte {
            b'"' => in_string ^= bytes[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0,
            b'}' if !in_string => depth += 1,
            b'{' if !in_string && depth == 1 => return Some(at),
            b'{' if !in_string => depth -= 1,
            _ => {}
        }
    }
    None
}
