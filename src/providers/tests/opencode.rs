//! A database whose rows change in place, and whose side files must not.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use rusqlite::{Connection, params};

use super::support::*;

/// Later than anything recorded.
const LATER: i64 = 4_000_000_000_000;

/// Adds or changes a part of the message that was created `order` milliseconds after [`LATER`].
fn put(database: &Connection, session: &str, order: i64, part: &str, data: &str) {
    let (message, at) = (format!("msg_{order}"), LATER + order);
    let add = r#"INSERT OR IGNORE INTO message VALUES (?1, ?2, ?3, ?3, '{"role":"assistant"}')"#;
    database.execute(add, params![message, session, at]).unwrap();
    database
        .execute("REPLACE INTO part VALUES (?1, ?2, ?3, ?4, ?4, ?5)", params![part, message, session, at, data])
        .unwrap();
}

fn text(text: &str) -> String {
    json!({"type": "text", "text": text}).to_string()
}

fn tool(status: &str) -> String {
    json!({"type": "tool", "tool": "bash", "state": {"status": status, "input": {"command": "ls"}, "output": "out"}})
        .to_string()
}

#[test]
fn rows_that_change_in_place_come_again() {
    let session = Session::recorded("opencode/chat");
    let database = Connection::open(session.path()).unwrap();
    let mut after = session.whole().after;
    for (order, part, data, wanted) in [
        (1, "p1", text(""), &[][..]),
        (1, "p2", tool("running"), &["ls"]),
        (1, "p1", text("Looking"), &["Looking", "ls"]),
        (2, "p3", text("queued"), &["queued"]),
        (1, "p2", tool("completed"), &["Looking", "ls", "out", "queued"]),
        (2, "p3", text("queued"), &[]),
    ] {
        put(&database, &session.key.native_id, order, part, &data);
        let page = session.after(&after, 10).unwrap();
        assert_eq!(page.entries.iter().map(|entry| &entry.text).collect::<Vec<_>>(), wanted);
        assert!(session.whole().entries.ends_with(&page.entries));
        after = page.after;
    }
}

#[test]
fn a_cursor_expires_when_its_message_is_undone_and_when_it_is_deleted() {
    let session = Session::recorded("opencode/chat");
    let (database, earlier) = (Connection::open(session.path()).unwrap(), session.whole());
    put(&database, &session.key.native_id, 1, "p1", &text("undone"));
    let cursor = session.whole().after;
    for change in [r#"UPDATE session SET revert = '{"messageID":"msg_1"}'"#, "DELETE FROM message WHERE id = 'msg_1'"] {
        database.execute(change, []).unwrap();
        assert_eq!(session.after(&cursor, 5).unwrap_err().code, Code::CursorExpired);
        assert_eq!(session.whole().entries, earlier.entries);
        assert_eq!(session.after(&earlier.after, 5).unwrap().entries, []);
    }
}

#[test]
fn a_damaged_or_huge_row_costs_that_row_alone() {
    for data in ["{torn".to_owned(), text(&"x".repeat(9 << 20))] {
        let session = Session::recorded("opencode/chat");
        let database = Connection::open(session.path()).unwrap();
        put(&database, &session.key.native_id, 1, "p1", &data);
        put(&database, &session.key.native_id, 1, "p2", &text("kept"));
        assert_eq!(session.messages().last().unwrap(), "kept");
        assert_eq!(gaps(&session.whole()), [(GapKind::Damaged, Some(1))]);
    }
}

#[test]
fn a_session_that_the_database_lacks_is_not_found() {
    let mut session = Session::recorded("opencode/chat");
    session.key.native_id = "ses_other".to_owned();
    assert_eq!(session.refusal(), "not_found");
    assert_eq!(session.facts().no_transcript, Some(Reason::NotFound));
    let recheck = Questions { recheck: vec![session.key.clone()], ..Questions::default() };
    assert_eq!(session.survey().gather(&recheck).rechecked[&session.key], Some(Reason::NotFound));
}

#[test]
fn no_side_file_changes_or_appears_whichever_are_there() {
    // This recording's messages are only in the write-ahead log.
    for (removed, messages) in [(&[][..], 2), (&["db-shm"], 2), (&["db-wal"], 0), (&["db-wal", "db-shm"], 0)] {
        let session = Session::recorded("opencode/approval-pending");
        removed.iter().for_each(|side| fs::remove_file(session.path().with_extension(side)).unwrap());
        session.assert_reading_changes_nothing();
        assert_eq!(
            session.newest(10).map_or(0, |page| texts(&page, EntryKind::Message).len()),
            messages,
            "{removed:?}"
        );
    }
}

#[test]
fn empty_side_files_stay_empty() {
    for sides in [&["db-wal"][..], &["db-wal", "db-shm"]] {
        let session = Session::recorded("opencode/chat");
        let messages = session.messages();
        sides.iter().for_each(|side| write(&session.path().with_extension(side), b""));
        session.assert_reading_changes_nothing();
        assert_eq!(session.messages(), messages, "{sides:?}");
    }
}

#[test]
fn an_empty_or_foreign_database_is_unreadable_and_keeps_its_side_files() {
    for (name, content) in [("opencode/approval-pending", vec![]), ("opencode/chat", vec![b'x'; 5000])] {
        let session = Session::recorded(name);
        write(&session.path(), &content);
        session.assert_reading_changes_nothing();
        assert_eq!(session.refusal(), "unreadable");
    }
}

/// The writer is this test again in another process, since connections within one share their locks and memory.
#[test]
fn a_live_writer_is_read_up_to_its_last_commit_and_left_alone() {
    if let (Ok(path), Ok(session)) = (std::env::var("WRITER_DATABASE"), std::env::var("WRITER_SESSION")) {
        let database = Connection::open(path).unwrap();
        for (line, order) in std::io::stdin().lines().zip(1..) {
            put(&database, &session, order, &format!("p{order}"), &text(&line.unwrap()));
            eprintln!("written");
        }
        return;
    }
    let session = Session::recorded("opencode/chat");
    let mut writer = Command::new(std::env::current_exe().unwrap())
        .args(["--nocapture", "a_live_writer_is_read_up_to_its_last_commit"])
        .env("WRITER_DATABASE", session.path())
        .env("WRITER_SESSION", &session.key.native_id)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut replies, mut survey) = (BufReader::new(writer.stderr.take().unwrap()).lines(), session.survey());
    for message in ["one", "two"] {
        writeln!(writer.stdin.as_ref().unwrap(), "{message}").unwrap();
        assert_eq!(replies.next().unwrap().unwrap(), "written");
        session.assert_reading_changes_nothing();
        assert_eq!(session.facts_from(&mut survey).last_message.as_deref(), Some(message));
    }
    assert!(writer.wait().unwrap().success());
}
