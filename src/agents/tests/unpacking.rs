//! Compressed logs, and what unpacking them may cost.

use std::time::{Duration, Instant};

use super::support::*;
use crate::transcript::log::Unpacker;

/// A Zstandard frame that stores its content uncompressed.
fn zstd_frame(content: &[u8]) -> Vec<u8> {
    let block = (u32::try_from(content.len()).unwrap() << 3 | 1).to_le_bytes();
    [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x50], &block[..3], content].concat()
}

#[test]
fn a_compressed_codex_history_is_read_once_with_or_without_the_plain_files() {
    let session = TestSession::recorded("codex/rewind-twice");
    let wanted = session.whole_page().entries;
    let plain: Vec<_> = paths_under(&session.home()).into_iter().filter(|path| path.is_file()).collect();
    for path in &plain {
        let frames: Vec<u8> = std::fs::read(path).unwrap().chunks(5000).flat_map(zstd_frame).collect();
        write(&path.with_extension("jsonl.zst"), &frames);
    }
    assert_eq!(session.whole_page().entries, wanted);
    for path in &plain {
        std::fs::remove_file(path).unwrap();
    }
    assert_eq!(session.whole_page().entries, wanted);
    session.assert_reading_changes_nothing();
}

#[test]
fn a_copy_or_a_failure_is_kept_for_a_while_and_then_let_go() {
    let frame = zstd_frame(prompt("codex", 0, None, "packed").as_bytes());
    for (stored, is_whole) in [(&frame[..], true), (&frame[..frame.len() - 5], false)] {
        let session = TestSession::with_log("codex", stored);
        let scratch = tempfile::tempdir().unwrap();
        let unpacker = Unpacker::new(scratch.path());
        let open = || unpacker.open(&session.path()).err().map(|error| error.to_string());
        let first = open();
        assert_eq!(first.is_none(), is_whole);
        // From now on, unpacking would fail in another way.
        scratch.close().unwrap();
        assert_eq!(open(), first);
        unpacker.close_unused(Instant::now() + Duration::from_secs(3600));
        assert_ne!(open(), first);
    }
}

#[test]
fn a_search_that_is_out_of_time_does_not_finish_unpacking() {
    let mut stored = zstd_frame(prompt("codex", 0, None, "needle").as_bytes());
    stored.extend(b"no frame");
    let session = TestSession::with_log("codex", stored);
    let late = session.providers.search(&session.key, &SearchQuery::new("needle").unwrap(), 10, Instant::now());
    assert_eq!(late.unwrap().1, Some(StopReason::TimeLimit));
    assert_eq!(session.refusal(), "unreadable");
}
