//! Making a huge line of JSON small enough to parse, by cutting its strings.

use crate::providers::entries::MAX_TEXT_BYTES;

/// More than any entry's text takes, even all in escapes, so a cut string still yields a clipped entry.
const MAX_STRING_BYTES: usize = 6 * MAX_TEXT_BYTES + 64;
/// A line that is longer even then is cut short, and so reads as damaged.
const MAX_OUTPUT_BYTES: usize = 6 << 20;

#[derive(Default)]
pub struct Shrinker {
    output: Vec<u8>,
    /// Where in the output the current string began.
    string_start: Option<usize>,
    after_backslash: bool,
    hex_digits_left: u8,
    dropping: bool,
}

impl Shrinker {
    /// Returns false when more input would be useless.
    pub fn feed(&mut self, mut input: &[u8]) -> bool {
        while let Some((&byte, rest)) = input.split_first() {
            input = rest;
            match (self.string_start, byte) {
                // NUL padding can be any length, and one is enough to show it.
                (None, 0) if self.output.last() == Some(&0) => continue,
                (None, b'"') => self.string_start = Some(self.output.len()),
                (None, _) => {}
                (Some(_), _) if self.after_backslash => {
                    (self.after_backslash, self.hex_digits_left) = (false, if byte == b'u' { 4 } else { 0 })
                }
                (Some(_), b'"') => (self.string_start, self.dropping, self.hex_digits_left) = (None, false, 0),
                (Some(_), _) if self.hex_digits_left > 0 => self.hex_digits_left -= 1,
                (Some(start), _) => {
                    self.dropping |= self.output.len() - start > MAX_STRING_BYTES;
                    self.after_backslash = byte == b'\\';
                    if self.dropping && !self.after_backslash {
                        input = &input[memchr::memchr2(b'"', b'\\', input).unwrap_or(input.len())..];
                    }
                }
            }
            if !self.dropping {
                self.output.push(byte);
            }
        }
        self.output.len() < MAX_OUTPUT_BYTES
    }

    pub fn finish(self) -> Vec<u8> {
        self.output
    }
}
