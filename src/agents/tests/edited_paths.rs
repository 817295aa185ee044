//! Which files the recorded conversations edited.

use std::path::PathBuf;

use super::support::TestSession;
use crate::transcript::edited_paths::edited_paths;

#[test]
fn an_edit_names_its_file_and_no_other_call_does() {
    for (recording, expected) in [
        ("kilo/tools", &["k.txt"][..]),
        ("omp/tools", &["m.txt"]),
        ("opencode/v2-tools", &["o.txt"]),
        ("claude/tool-approved", &[]),
    ] {
        let paths = edited_paths(&TestSession::recorded(recording).whole_page());
        assert_eq!(paths, Vec::from_iter(expected.iter().map(PathBuf::from)), "{recording}");
    }
}
