//! When a cursor stays valid, and when it expires.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use super::support::*;

#[track_caller]
fn assert_expired(session: &TestSession, cursor: &str) {
    for outcome in [session.before(cursor, 5), session.after(cursor, 5)] {
        assert_eq!(outcome.unwrap_err().code, Code::CursorExpired, "{:?}", session.key);
    }
}

#[test]
fn cursors_are_safe_in_a_url_and_survive_an_append() {
    for agent in LOG_AGENTS {
        let [a, b, c] = prompts(agent, ["a", "b", "c"]);
        let session = TestSession::with_log(agent, a + &b);
        let page = session.newest(1).unwrap();
        assert!(page.after.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)));
        session.append(c);
        assert_eq!(texts(&session.before(&page.before.unwrap(), 5).unwrap(), EntryKind::Message), ["a"]);
        assert_eq!(texts(&session.after(&page.after, 5).unwrap(), EntryKind::Message), ["c"]);
    }
}

#[test]
fn cursors_expire_when_the_file_is_cut_overwritten_or_replaced() {
    let rewrites: [fn(&TestSession, &str); 3] = [
        |session, log| write(&session.path(), log.lines().next().unwrap().as_bytes()),
        |session, log| write(&session.path(), log.replace("old", "new").as_bytes()),
        |session, log| {
            write(&session.home().join("next"), log.as_bytes());
            std::fs::rename(session.home().join("next"), session.path()).unwrap();
        },
    ];
    for (agent, rewrite) in LOG_AGENTS.into_iter().flat_map(|agent| rewrites.map(|rewrite| (agent, rewrite))) {
        let log = numbered_prompts(agent, 0..3, "old");
        let session = TestSession::with_log(agent, &log);
        let cursor = session.newest(1).unwrap().after;
        rewrite(&session, &log);
        assert_expired(&session, &cursor);
    }
}

#[test]
fn a_cursor_expires_with_its_branch_and_holds_before_the_fork() {
    for agent in ["claude", "pi", "codex"] {
        let session = TestSession::with_log(agent, prompts(agent, ["kept", "undone", "undone too"]).concat());
        let kept = session.after(START_CURSOR, 1).unwrap().after;
        let undone = session.after(START_CURSOR, 2).unwrap().after;
        if agent == "codex" {
            session.append(lines([
                json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 2}}),
            ]));
        }
        session.append(prompt(agent, 3, Some(0), "instead"));
        assert_expired(&session, &undone);
        assert_eq!(texts(&session.after(&kept, 5).unwrap(), EntryKind::Message), ["instead"]);
    }
}

#[test]
fn what_is_not_one_cursor_is_an_invalid_request() {
    let session = TestSession::recorded("copilot/chat-idle");
    for text in ["", "../x", "e30", "é"] {
        assert_eq!(session.before(text, 5).unwrap_err().reason(), Some("invalid_cursor"), "{text}");
    }
    let both = PageRequest { limit: 5, before: Some(START_CURSOR.into()), after: Some(START_CURSOR.into()) };
    assert_eq!(session.providers.page(&session.key, &both).unwrap_err().reason(), Some("two_cursors"));
}

#[test]
fn a_real_cursor_with_any_index_or_state_gives_a_page() {
    for name in ["copilot/chat-idle", "claude/rewind", "codex/rewind", "opencode/chat", "pi/branch"] {
        let session = TestSession::recorded(name);
        let real: Value = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(session.whole_page().after).unwrap()).unwrap();
        for (field, value) in [("i", json!(u64::MAX)), ("o", json!(true)), ("s", json!("é")), ("s", json!("?"))] {
            let mut altered = real.clone();
            altered[field] = value;
            let cursor = URL_SAFE_NO_PAD.encode(altered.to_string());
            assert!(session.before(&cursor, 5).is_ok() && session.after(&cursor, 5).is_ok(), "{name}: {altered}");
        }
    }
}

#[test]
fn the_cursor_fuzzer_finds_nothing_in_made_up_cursors() {
    let far = json!({"a": u64::MAX, "i": u64::MAX, "o": true, "z": "ffffffffffffffff.0"}).to_string();
    for bytes in [&b"\xff"[..], START_CURSOR.as_bytes(), br#"{"a":1,"i":0,"z":"0."}"#, far.as_bytes()] {
        fuzz::cursor(bytes);
    }
}
