//! Making a huge line of JSON small enough to parse, by cutting its strings.

use crate::transcript::entries::MAX_TEXT_BYTES;

/// An escape counts as one byte, so a cut string is still longer than an entry's text and is marked as clipped.
const MAX_STRING_BYTES: usize = MAX_TEXT_BYTES + 64;
/// A line that is longer even then is cut short, and so reads as damaged.
const MAX_OUTPUT_BYTES: usize = 6 << 20;

#[derive(Default)]
pub struct LineShrinker {
    output: Vec<u8>,
    /// The length so far of the string being read, or `None` outside a string.
    string_bytes: Option<usize>,
    after_backslash: bool,
    hex_digits_left: u8,
    dropping: bool,
}

impl LineShrinker {
    /// Returns false when more input would be useless.
    pub fn feed(&mut self, mut input: &[u8]) -> bool {
        while let Some((&byte, rest)) = input.split_first() {
            input = rest;
            match (self.string_bytes, byte) {
                // A run of NUL padding is reduced to one NUL. It also ends a string that a crash left open.
                (_, 0) => {
                    input = &input[input.iter().position(|byte| *byte != 0).unwrap_or(input.len())..];
                    *self = Self { output: std::mem::take(&mut self.output), ..Self::default() };
                    if self.output.last() == Some(&0) {
                        continue;
                    }
                }
                (None, b'"') => self.string_bytes = Some(0),
                (None, _) => {}
                (Some(_), _) if self.after_backslash => {
                    self.after_backslash = false;
                    self.hex_digits_left = if byte == b'u' { 4 } else { 0 };
                }
                (Some(_), b'"') => {
                    self.string_bytes = None;
                    self.dropping = false;
                    self.hex_digits_left = 0;
                }
                (Some(_), _) if self.hex_digits_left > 0 => self.hex_digits_left -= 1,
                (Some(len), _) => {
                    self.string_bytes = Some(len + 1);
                    self.dropping = len > MAX_STRING_BYTES;
                    self.after_backslash = byte == b'\\';
                    if self.dropping && !self.after_backslash {
                        input = &input[memchr::memchr3(b'"', b'\\', 0, input).unwrap_or(input.len())..];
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
