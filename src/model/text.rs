//! Making untrusted text inert, so that it cannot control a terminal or break a line-based format.

use std::borrow::Cow;

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use serde::Serialize;

/// Characters that reorder the text around them.
fn is_bidi_control(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{200e}' | '\u{200f}' | '\u{061c}')
}

fn is_line_separator(c: char) -> bool {
    matches!(c, '\u{2028}' | '\u{2029}')
}

fn is_unsafe_control(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || is_bidi_control(c) || is_line_separator(c)
}

/// Turns control characters into visible placeholders. Newlines and tabs stay.
pub fn inert(text: &str) -> Cow<'_, str> {
    // Most text is plain ASCII, and a fold with no early exit checks many bytes at once.
    let is_plain = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~' | b'\n' | b'\t'));
    if is_plain || !text.contains(is_unsafe_control) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match c {
            c if is_line_separator(c) => out.push('\n'),
            c if !is_unsafe_control(c) => out.push(c),
            c => push_placeholder(&mut out, c),
        }
    }
    out.into()
}

fn push_placeholder(out: &mut String, c: char) {
    match c {
        '\0'..='\x1f' => out.extend(char::from_u32(0x2400 + u32::from(c))),
        c => out.push_str(&format!("<U+{:04X}>", u32::from(c))),
    }
}

/// Whether `c` has no width or looks like a space or a line break, as Unicode's default ignorables do.
fn is_invisible(c: char) -> bool {
    let is_ignorable = matches!(
        u32::from(c),
        0xad | 0x34f | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f | 0x202a..=0x202e
            | 0x2060..=0x206f | 0x2800 | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfff8
            | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff
    );
    is_ignorable || ((c.is_control() || c.is_whitespace()) && !matches!(c, ' ' | '\n'))
}

/// Escapes text that a person must approve. Unlike [`inert`], it keeps line breaks, and makes every character visible.
pub fn verbatim(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) { push_placeholder(&mut out, c) } else { out.push(c) }
    }
    out
}

/// The start of [`verbatim`] text on one line, with its line breaks and its cut marked.
pub fn verbatim_preview(text: &str, limit: usize) -> String {
    let start: String = text.chars().take(limit).collect();
    let cut_mark = if start.len() < text.len() { "…" } else { "" };
    verbatim(&start).replace('\n', "↵") + cut_mark
}

/// The words of `text` on one line of at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    let mut line: String = words.skip(1).take(limit + 1).collect();
    if line.chars().count() > limit {
        line = line.chars().take(limit.saturating_sub(1)).chain(['…']).collect();
    }
    line
}

/// [`one_line`], made [`inert`].
pub fn inert_line(text: &str, limit: usize) -> String {
    inert(&one_line(text, limit)).into_owned()
}

/// JSON on one line that no line splitter will break and no terminal will act on.
pub fn json_line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_else(|_| "null".to_owned());
    // The lead bytes of DEL, C1 controls, separators and bidi controls: most replies have none.
    if memchr::memchr3(0xc2, 0xe2, 0xd8, json.as_bytes()).is_none() && memchr::memchr(0x7f, json.as_bytes()).is_none() {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_unsafe_control(c) { escaped.push_str(&format!("\\u{:04x}", u32::from(c))) } else { escaped.push(c) }
    }
    escaped
}

/// SHA-256, in hexadecimal.
pub fn digest(bytes: &[u8]) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A piece of a terminal screen.
#[derive(Debug, PartialEq)]
pub enum ScreenPiece {
    Text(String),
    /// The parameters of one colour (SGR) sequence, each with its sub-parameters.
    Style(Vec<Vec<u16>>),
}

/// Splits a screen into text and colours, dropping every other escape sequence.
pub fn screen_pieces(screen: &str) -> Vec<ScreenPiece> {
    struct Collector(Vec<ScreenPiece>);
    impl Perform for Collector {
        fn print(&mut self, c: char) {
            match self.0.last_mut() {
                _ if is_unsafe_control(c) => {}
                Some(ScreenPiece::Text(text)) => text.push(c),
                _ => self.0.push(ScreenPiece::Text(c.to_string())),
            }
        }

        fn execute(&mut self, byte: u8) {
            self.print(char::from(byte));
        }

        fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], ignore: bool, action: u8) {
            if action == b'm' && intermediates.is_empty() && !ignore {
                self.0.push(ScreenPiece::Style(params.iter().map(<[u16]>::to_vec).collect()));
            }
        }
    }
    let mut parser = Parser::<DefaultCharAccumulator>::new();
    let mut collector = Collector(Vec::new());
    for byte in screen.bytes() {
        parser.advance(&mut collector, byte);
    }
    collector.0
}

/// A screen with no escape sequence, or with colours alone.
pub fn clean_screen(screen: &str, colours: bool) -> String {
    let join = |numbers: &Vec<u16>| numbers.iter().map(u16::to_string).collect::<Vec<_>>().join(":");
    let render = |piece| match piece {
        ScreenPiece::Text(text) => text,
        ScreenPiece::Style(params) if colours => {
            format!("\x1b[{}m", params.iter().map(join).collect::<Vec<_>>().join(";"))
        }
        ScreenPiece::Style(_) => String::new(),
    };
    screen_pieces(screen).into_iter().map(render).collect()
}

/// Lower case, with each character outside `a-z0-9_` turned to `_`.
pub fn slug(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' }).collect()
}

/// For comparing texts that a screen may have wrapped differently.
pub fn without_spaces(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_become_visible_and_ordinary_text_is_untouched() {
        assert_eq!(inert("a\x1b[31m\u{9b}\u{202e}b\r\nc\td\r"), "a␛[31m<U+009B><U+202E>b\nc\td␍");
        assert_eq!(inert("世界 👩‍👩‍👧 مرحبا"), "世界 👩‍👩‍👧 مرحبا");
    }

    #[test]
    fn verbatim_text_keeps_every_break_and_space_and_hides_nothing() {
        let text = "# list\r\nrm  a\u{a0}b\u{200b}\u{2028}\u{e0041}\té\n";
        assert_eq!(verbatim(text), "# list␍\nrm  a<U+00A0>b<U+200B><U+2028><U+E0041>␉é\n");
        assert_eq!(verbatim_preview(text, 13), "# list␍↵rm  a…");
    }

    #[test]
    fn one_line_joins_and_cuts() {
        assert_eq!(one_line("  a\n\nb  c ", 5), "a b c");
        assert_eq!(one_line("世界世界世界", 4), "世界世…");
    }

    #[test]
    fn a_json_line_hides_separators_and_keeps_its_meaning() {
        let text = "a\u{2028}b\u{2029}\u{85}\u{7f}é";
        assert_eq!(json_line(&text), r#""a\u2028b\u2029\u0085\u007fé""#);
        assert_eq!(serde_json::from_str::<String>(&json_line(&text)).unwrap(), text);
    }

    #[test]
    fn a_screen_keeps_colours_only() {
        let screen = "\x1b[1;38:5:4mé\x1b]52;c;aGk=\x07\x1b[2J\x1b[>4;2m\x1bP$q\x1b\\b\x07\r\n\u{202e}c";
        assert_eq!(clean_screen(screen, true), "\x1b[1;38:5:4méb\nc");
        assert_eq!(clean_screen(screen, false), "éb\nc");
    }
}
