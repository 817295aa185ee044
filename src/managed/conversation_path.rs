//! Resolving and validating the path of a new managed agent.

use uuid::Uuid;

use crate::model::{Code, ConversationPath, Error, Result, text::inert_line};

const MAX_SEGMENTS: usize = 8;
const MAX_SEGMENT_BYTES: usize = 64;
const MAX_PATH_BYTES: usize = 256;
const RESERVED_ROOTS: [&str; 2] = ["unmanaged", "idle"];
/// At the end of a URL these name a conversation's views.
const RESERVED_NAMES: [&str; 2] = ["terminal", "transcript"];

fn invalid_path(wanted: &str, problem: &str) -> Error {
    Code::InvalidRequest.because("invalid_path", format!("`{}` {problem}", inert_line(wanted, 80)))
}

pub fn check_name(name: &str) -> Result<&str> {
    if name.contains('/') { Err(invalid_path(name, "is a path; a name has no /")) } else { Ok(name) }
}

/// Resolves a relative path against the caller's scope, which is the caller's own path without its last segment.
pub fn resolve(wanted: &str, caller: Option<&ConversationPath>, random: &str) -> Result<ConversationPath> {
    let scope = caller.and_then(|path| path.rsplit_once('/')).map(|(scope, _)| scope);
    let full_path = match (wanted.strip_prefix('/'), scope) {
        (Some(absolute), _) => absolute.to_owned(),
        (None, Some(scope)) => format!("{scope}/{wanted}"),
        (None, None) => wanted.to_owned(),
    };
    let path = full_path.replace("{rand}", random);
    let segments: Vec<&str> = path.split('/').collect();
    let is_valid = |segment: &&str| {
        (1..=MAX_SEGMENT_BYTES).contains(&segment.len())
            && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
            // A command would take such a path for a flag.
            && !segment.starts_with('-')
    };
    if !segments.iter().all(is_valid) {
        let rule = "is no valid name; use 1 to 64 of A-Z, a-z, 0-9, _ and -, and do not begin with -";
        return Err(invalid_path(wanted, rule));
    }
    if path.parse::<Uuid>().is_ok() {
        return Err(invalid_path(wanted, "could be taken for a conversation's id; choose another name"));
    }
    if segments.len() > MAX_SEGMENTS || path.len() > MAX_PATH_BYTES {
        return Err(invalid_path(wanted, "is too long; a path has at most 8 segments and 256 characters"));
    }
    if RESERVED_ROOTS.contains(&segments[0]) || segments.last().is_some_and(|name| RESERVED_NAMES.contains(name)) {
        return Err(invalid_path(wanted, "may not start with unmanaged or idle, nor end with terminal or transcript"));
    }
    Ok(path.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_taken_in_the_callers_scope_and_checked() {
        let caller = ConversationPath::from("review/lead");
        let resolved = |wanted| resolve(wanted, Some(&caller), "abcde").map(|path| path.to_string()).ok();
        assert_eq!(resolved("file_{rand}").as_deref(), Some("review/file_abcde"));
        assert_eq!(resolved("/other/a").as_deref(), Some("other/a"));
        assert_eq!(resolved("JIRA_123/fix-login").as_deref(), Some("review/JIRA_123/fix-login"));
        assert_eq!(resolved("/07bea2b5-0570-4596-aaa9-b3697971ffcb"), None);
        for bad_path in ["", "-a", "a b", "a//b", "../a", "/unmanaged/a", "terminal", "a/b/c/d/e/f/g/h"] {
            assert_eq!(resolved(bad_path), None, "{bad_path}");
        }
    }
}
