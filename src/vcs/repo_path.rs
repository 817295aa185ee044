//! A path inside a working tree, which may be any bytes, and its spellings.

use std::{fmt, path::PathBuf};

use super::git::os_string;

/// The characters that git writes with a backslash and a letter, and those letters.
const ESCAPES: [(u8, u8); 9] = [
    (7, b'a'),
    (8, b'b'),
    (b'\t', b't'),
    (b'\n', b'n'),
    (11, b'v'),
    (12, b'f'),
    (b'\r', b'r'),
    (b'"', b'"'),
    (b'\\', b'\\'),
];

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(pub Vec<u8>);

impl RepoPath {
    /// Reads a path as [`fmt::Display`] writes it. Returns `None` for one that git could not have listed.
    pub fn parse(text: &str) -> Option<Self> {
        let bytes = match text.strip_prefix('"') {
            Some(rest) => unescape(rest.strip_suffix('"')?)?,
            None => text.into(),
        };
        Some(Self(bytes)).filter(Self::is_inside_tree)
    }

    /// Whether the path stays in the working tree, and out of git's own folder.
    pub fn is_inside_tree(&self) -> bool {
        let is_plain = |name: &[u8]| {
            let is_special_on_windows = cfg!(windows) && name.iter().any(|byte| b"\\:".contains(byte));
            !matches!(name, b"" | b"." | b"..") && !name.eq_ignore_ascii_case(b".git") && !is_special_on_windows
        };
        !self.0.contains(&0) && self.0.split(|byte| *byte == b'/').all(is_plain)
    }

    pub fn to_path(&self) -> PathBuf {
        os_string(&self.0).into()
    }

    /// The path after `prefix`, as git writes it in a diff's header.
    pub fn in_header(&self, prefix: &str) -> Vec<u8> {
        let whole = [prefix.as_bytes(), &self.0].concat();
        let needs_quotes = whole.iter().any(|byte| byte.is_ascii_control() || b"\"\\".contains(byte));
        if needs_quotes { quote(&whole, |_| false) } else { whole }
    }

    /// The path in quotes, in ASCII, as git reads it from a line of its input.
    pub fn quoted(&self) -> Vec<u8> {
        quote(&self.0, |byte| !byte.is_ascii())
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match std::str::from_utf8(&self.0) {
            Ok(text) if !text.starts_with('"') => formatter.write_str(text),
            _ => formatter.write_str(&String::from_utf8_lossy(&self.quoted())),
        }
    }
}

fn quote(bytes: &[u8], needs_octal: impl Fn(u8) -> bool) -> Vec<u8> {
    let mut out = vec![b'"'];
    for &byte in bytes {
        match ESCAPES.iter().find(|(plain, _)| *plain == byte) {
            Some((_, letter)) => out.extend([b'\\', *letter]),
            None if byte.is_ascii_control() || needs_octal(byte) => out.extend(format!("\\{byte:03o}").bytes()),
            None => out.push(byte),
        }
    }
    out.push(b'"');
    out
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        if byte != b'\\' {
            out.push(byte);
            continue;
        }
        let first = bytes.next()?;
        out.push(match ESCAPES.iter().find(|(_, letter)| *letter == first) {
            Some((plain, _)) => *plain,
            None => u8::from_str_radix(std::str::from_utf8(&[first, bytes.next()?, bytes.next()?]).ok()?, 8).ok()?,
        });
    }
    Some(out)
}

#[cfg(all(test, unix))]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_name_is_read_back_from_its_text(start in "\"?", name in prop::collection::vec(1..=255u8, 5..12)) {
            let path = RepoPath(start.bytes().chain(name.into_iter().map(|b| if b == b'/' { b'_' } else { b })).collect());
            prop_assert_eq!(RepoPath::parse(&path.to_string()), Some(path));
        }
    }
}
