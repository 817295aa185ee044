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
    let message = format!("msg_{order}");
    let at = LATER + order;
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
    let session = TestSession::recorded("opencode/chat");
    let database = Connection::open(session.path()).unwrap();
    let mut after = session.whole_page().after;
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
        assert!(session.whole_page().entries.ends_with(&page.entries));
        after = page.after;
    }
}

#[test]
fn a_cursor_expires_when_its_message_is_undone_and_when_it_is_deleted() {
    let session = TestSession::recorded("opencode/chat");
    let database = Connection::open(session.path()).unwrap();
    let earlier = session.whole_page();
    put(&database, &session.key.native_id, 1, "p1", &text("undone"));
    let cursor = session.whole_page().after;
    for change in [r#"UPDATE session SET revert = '{"messageID":"msg_1"}'"#, "DELETE FROM message WHERE id = 'msg_1'"] {
        database.execute(change, []).unwrap();
        assert_eq!(session.after(&cursor, 5).unwrap_err().code, Code::CursorExpired);
        assert_eq!(session.whole_page().entries, earlier.entries);
        assert_eq!(session.after(&earlier.after, 5).unwrap().entries, []);
    }
}

#[test]
fn a_damaged_or_huge_row_costs_that_row_alone() {
    for data in ["{torn".to_owned(), text(&"x".repeat(9 << 20))] {
        let session = TestSession::recorded("opencode/chat");
        let database = Connection::open(session.path()).unwrap();
        put(&database, &session.key.native_id, 1, "p1", &data);
        put(&database, &session.key.native_id, 1, "p2", &text("kept"));
        assert_eq!(session.messages().last().unwrap(), "kept");
        assert_eq!(gaps(&session.whole_page()), [(GapKind::Damaged, Some(1))]);
    }
}

#[test]
fn parts_keep_their_order_when_ids_wrap_round() {
    let session = TestSession::recorded("opencode/chat");
    let database = Connection::open(session.path()).unwrap();
    put(&database, &session.key.native_id, 1, "prt_ffff", &text("A1"));
    put(&database, &session.key.native_id, 1, "prt_0001", &text("A2"));
    database.execute("UPDATE part SET time_created = time_created + 50 WHERE id = 'prt_0001'", []).unwrap();
    assert_eq!(session.messages()[4..], ["A1", "A2"]);
    database.execute(r#"UPDATE session SET revert = '{"messageID":"msg_1","partID":"prt_0001"}'"#, []).unwrap();
    assert_eq!(session.messages()[4..], ["A1"]);
}

/// Like [`put`], for a message with these fields and the one part `p<order>`.
fn put_message(session: &TestSession, order: i64, fields: &Value) {
    let database = Connection::open(session.path()).unwrap();
    database.execute_batch("PRAGMA synchronous = OFF").unwrap();
    put(&database, &session.key.native_id, order, &format!("p{order}"), &text("words"));
    let change = "UPDATE message SET data = ?1 WHERE id = ?2";
    database.execute(change, [fields.to_string(), format!("msg_{order}")]).unwrap();
}

fn step(prompt: i64, finish: &str, completed: i64) -> Value {
    let time = json!({"completed": LATER + completed});
    json!({"role": "assistant", "parentID": format!("msg_{prompt}"), "finish": finish, "time": time})
}

fn status_and_answered_prompt(session: &TestSession) -> (Option<Status>, String) {
    let facts = session.facts();
    (facts.activity.map(|activity| activity.status), facts.last_turn.unwrap().prompt_id.unwrap())
}

#[test]
fn a_turn_that_ends_does_not_settle_the_prompts_queued_behind_it() {
    let session = TestSession::recorded("kilo/steering");
    let user = json!({"role": "user"});
    put_message(&session, 1, &user);
    put_message(&session, 3, &user);
    put_message(&session, 4, &user);
    for (order, fields, status, prompt) in [
        (2, step(1, "stop", 5), Status::Working, "p1"),
        (6, step(3, "stop", 7), Status::Working, "p3"),
        (8, json!({"role": "assistant", "parentID": "msg_4"}), Status::Working, "p3"),
        (8, step(4, "stop", 9), Status::Idle, "p4"),
    ] {
        put_message(&session, order, &fields);
        assert_eq!(status_and_answered_prompt(&session), (Some(status), prompt.to_owned()), "{fields}");
    }
}

#[test]
fn a_prompt_queued_behind_an_interrupted_turn_leaves_the_status_open() {
    let session = TestSession::recorded("opencode/chat");
    let mut aborted = step(1, "", 4);
    aborted["error"] = json!({"name": "MessageAbortedError"});
    for (order, fields) in (1..).zip([json!({"role": "user"}), aborted, json!({"role": "user"})]) {
        put_message(&session, order, &fields);
    }
    assert_eq!(status_and_answered_prompt(&session), (None, "p1".to_owned()));
}

#[test]
fn a_long_turn_keeps_its_id_and_ends_on_the_prompt_that_steered_it() {
    let session = TestSession::recorded("opencode/chat");
    let earlier = session.facts().last_turn;
    put_message(&session, 1, &json!({"role": "user"}));
    for order in 2..100 {
        put_message(&session, order, &step(1, "tool-calls", order + 2));
    }
    put_message(&session, 100, &json!({"role": "user"}));
    let facts = session.facts();
    assert_eq!(facts.activity.unwrap().turn, Some("msg_1".into()));
    assert_eq!(facts.last_turn, earlier);
    assert!(session.whole_page().entries.last().unwrap().steering);
    put_message(&session, 102, &step(100, "stop", 103));
    assert_eq!(status_and_answered_prompt(&session), (Some(Status::Idle), "p100".to_owned()));
}

#[test]
fn version_2_is_followed_as_its_rows_change_and_its_parts_outrank_its_own_content() {
    let session = TestSession::recorded("opencode/v2-approval-pending");
    let database = Connection::open(session.path()).unwrap();
    let before = session.whole_page();
    let state =
        json!({"status": "completed", "input": {"command": "ls"}, "content": [{"type": "text", "text": "out"}]});
    let block = json!({"type": "tool", "id": "c", "name": "shell", "state": state});
    let add = "INSERT INTO session_part SELECT id, session_id, 0, 'tool', 'c', 0, 0, ?1 FROM session_message
        ORDER BY seq DESC LIMIT 1";
    database.execute(add, [block.to_string()]).unwrap();
    let page = session.after(&before.after, 10).unwrap();
    assert_eq!(page.entries.iter().map(|entry| &entry.text).collect::<Vec<_>>(), ["ls", "out"]);
    assert_eq!(page.entries[0].id, before.entries.last().unwrap().id);
}

#[test]
fn a_session_that_was_only_copied_to_version_2_is_idle_and_has_a_shared_writer() {
    let session = TestSession::recorded("opencode/v2-upgraded");
    let database = Connection::open(session.path()).unwrap();
    database.execute("DELETE FROM session_message WHERE seq > 1", []).unwrap();
    assert_eq!(status_and_answered_prompt(&session), (Some(Status::Idle), session.whole_page().entries[0].id.clone()));
    assert!(session.facts().has_shared_writer);
    database.execute("UPDATE session_v2 SET title = NULL", []).unwrap();
    assert_eq!(session.facts().title.as_ref(), session.messages().first());
    database.execute("DELETE FROM session_message WHERE seq > 0", []).unwrap();
    assert_eq!(session.facts().activity, None, "nothing runs the unanswered prompt");
    database.execute_batch("PRAGMA foreign_keys = OFF; DELETE FROM session_v2").unwrap();
    assert_eq!(session.messages().len(), 2, "the old tables are read for a session that only they have");
    assert!(!session.facts().has_shared_writer);
}

#[test]
fn a_session_that_the_database_lacks_is_not_found() {
    let mut session = TestSession::recorded("opencode/chat");
    session.key.native_id = "ses_other".into();
    assert_eq!(session.refusal(), "not_found");
    assert_eq!(session.facts().no_transcript, Some(Reason::NotFound));
    let recheck = WatchList { recheck: vec![session.key.clone()], ..WatchList::default() };
    assert_eq!(session.scanner().scan(&recheck).rechecked[&session.key], Some(Reason::NotFound));
}

#[test]
fn no_side_file_changes_or_appears_whichever_are_there() {
    // This recording's messages are only in the write-ahead log.
    for (removed, messages) in [(&[][..], 2), (&["db-shm"], 2), (&["db-wal"], 0), (&["db-wal", "db-shm"], 0)] {
        let session = TestSession::recorded("opencode/approval-pending");
        for side in removed {
            fs::remove_file(session.path().with_extension(side)).unwrap();
        }
        session.assert_reading_changes_nothing();
        let found = session.newest(10).map_or(0, |page| texts(&page, EntryKind::Message).len());
        assert_eq!(found, messages, "{removed:?}");
    }
}

#[test]
fn empty_side_files_stay_empty() {
    for sides in [&["db-wal"][..], &["db-wal", "db-shm"]] {
        let session = TestSession::recorded("opencode/chat");
        let messages = session.messages();
        for side in sides {
            write(&session.path().with_extension(side), b"");
        }
        session.assert_reading_changes_nothing();
        assert_eq!(session.messages(), messages, "{sides:?}");
    }
}

#[test]
fn an_empty_or_foreign_database_is_unreadable_and_keeps_its_side_files() {
    for (name, content) in [("opencode/approval-pending", vec![]), ("opencode/chat", vec![b'x'; 5000])] {
        let session = TestSession::recorded(name);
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
    let session = TestSession::recorded("opencode/chat");
    let mut writer = Command::new(std::env::current_exe().unwrap())
        .args(["--nocapture", "a_live_writer_is_read_up_to_its_last_commit"])
        .env("WRITER_DATABASE", session.path())
        .env("WRITER_SESSION", session.key.native_id.as_str())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut replies = BufReader::new(writer.stderr.take().unwrap()).lines();
    let mut scanner = session.scanner();
    for message in ["one", "two"] {
        writeln!(writer.stdin.as_ref().unwrap(), "{message}").unwrap();
        assert_eq!(replies.next().unwrap().unwrap(), "written");
        session.assert_reading_changes_nothing();
        assert_eq!(session.facts_from(&mut scanner).last_message.as_deref(), Some(message));
    }
    assert!(writer.wait().unwrap().success());
}
