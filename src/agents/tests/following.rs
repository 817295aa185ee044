//! Reading a log while it grows.

use super::support::*;

/// Clears the calls' outcomes, because a client that follows a log sees each call before its result.
fn as_first_seen(mut entries: Vec<Entry>) -> Vec<Entry> {
    for entry in entries.iter_mut().filter(|entry| matches!(entry.kind, EntryKind::ToolCall | EntryKind::Approval)) {
        entry.outcome = None;
    }
    entries
}

/// Regrows the log in the pieces that `cut` makes of each line, reading what is new after each.
fn follow(name: &str, cut: fn(&[u8]) -> Vec<&[u8]>) {
    let session = TestSession::recorded(name);
    let log = std::fs::read(session.path()).unwrap();
    let whole = session.whole_page().entries;
    let mut lines = log.split_inclusive(|byte| *byte == b'\n');
    write(&session.path(), lines.next().unwrap());
    let TranscriptPage { mut entries, mut after, .. } = session.whole_page();
    for piece in lines.flat_map(cut) {
        session.append(piece);
        let page = session.after(&after, 1000).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(!page.has_gap(GapKind::Damaged), "{name}");
        entries.extend(page.entries);
        after = page.after;
    }
    assert_eq!(as_first_seen(entries), as_first_seen(whole), "{name}");
}

fn without_undone_turns() -> impl Iterator<Item = String> {
    recordings(&LOG_AGENTS).into_iter().filter(|name| name != "claude/rewind" && name != "pi/branch")
}

#[test]
fn following_line_by_line_loses_and_repeats_nothing() {
    for name in without_undone_turns() {
        follow(&name, |line| vec![line]);
    }
}

#[test]
fn following_half_written_lines_loses_and_repeats_nothing() {
    // The last two bytes come singly: without them, a line may end in a nested object or in the whole record.
    for name in without_undone_turns() {
        follow(&name, |line| {
            let (body, end) = line.split_at(line.len() - 2);
            body.chunks(body.len().div_ceil(2)).chain(end.chunks(1)).collect()
        });
    }
}

#[test]
fn parallel_results_in_any_order_keep_every_call() {
    let call = |id, parent| claude("assistant", id, Some(parent), json!([{"type": "tool_use", "name": id}]));
    let result = |id, parent| claude("user", id, Some(parent), json!([{"type": "tool_result", "content": id}]));
    let session = TestSession::with_log("claude", prompt("claude", 0, None, "go"));
    let TranscriptPage { mut entries, mut after, .. } = session.whole_page();
    for record in [
        call("a", "r0"),
        call("b", "a"),
        call("c", "b"),
        json!({"type": "progress", "uuid": "p", "parentUuid": "a"}),
        json!({"type": "attachment", "uuid": "h", "parentUuid": "b", "attachment": {"toolUseID": "b"}}),
        result("of c", "c"),
        result("of a", "a"),
        result("of b", "b"),
        claude("assistant", "z", Some("of b"), json!("done")),
    ] {
        session.append(lines([record]));
        let page = session.after(&after, 10).unwrap();
        entries.extend(page.entries);
        after = page.after;
        assert_eq!(as_first_seen(entries.clone()), as_first_seen(session.whole_page().entries));
    }
    assert_eq!(entries.len(), 8);
}

#[test]
fn polling_notices_a_write_to_a_transcript_that_stays_open() {
    let session = TestSession::recorded("copilot/approval-pending");
    let mut scanner = session.scanner();
    let mut poller = crate::providers::transcript_poller::TranscriptPoller::default();
    assert_eq!(poller.interval(), None);
    let mut file = std::fs::File::options().append(true).open(session.path()).unwrap();
    for _ in 0..2 {
        scanner.scan(&session.questions());
        poller.follow(scanner.transcripts());
        assert!(poller.interval().is_some() && !poller.has_changed());
        std::io::Write::write_all(&mut file, b"\n").unwrap();
        assert!(poller.has_changed());
    }
}
