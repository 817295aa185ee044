//! The context and the rate limits that transcripts give.

use std::fs;

use super::support::*;
use crate::model::{ContextUsage, Time};

/// The scripted model of the recordings reports this many tokens for each call.
const CALL_TOKENS: u64 = 1230;

fn context(session: &TestSession) -> Option<(u64, Option<u64>)> {
    session.facts().usage.context.map(|ContextUsage { tokens, window }| (tokens, window))
}

fn token_count(info: Value, limits: Value) -> String {
    let payload = json!({ "type": "token_count", "info": info, "rate_limits": limits });
    lines([json!({ "timestamp": "2027-01-02T00:00:00Z", "type": "event_msg", "payload": payload })])
}

#[test]
fn a_context_has_only_the_window_that_its_agent_recorded() {
    for (name, window) in [
        ("copilot/chat-idle", Some(128_000)),
        ("codex/chat", Some(258_400)),
        ("claude/chat", None),
        ("pi/chat-tool", None),
        ("omp/tools", None),
        ("opencode/chat", None),
        ("opencode/v2-tools", None),
        ("kilo/tools", None),
    ] {
        let session = TestSession::recorded(name);
        assert_eq!(context(&session), Some((CALL_TOKENS, window)), "{name}");
        assert_eq!(session.facts().usage.limits, [], "{name}");
    }
    let info = json!({ "last_token_usage": { "total_tokens": 300_000 }, "model_context_window": 1_000_000 });
    let session = TestSession::with_log("codex", token_count(info, Value::Null));
    assert_eq!(session.facts().usage.context.unwrap().percent(), Some(30.0));
}

#[test]
fn a_subagents_tokens_do_not_count() {
    let session = TestSession::recorded("copilot/subagent");
    let log = fs::read_to_string(session.path()).unwrap();
    let of_subagent = log.lines().find(|line| line.contains("conversation-subagent")).unwrap();
    session.append(of_subagent.replace(r#""inputTokens":1200"#, r#""inputTokens":900000"#) + "\n");
    assert_eq!(context(&session), Some((CALL_TOKENS, Some(128_000))));

    let session = TestSession::recorded("claude/subagent");
    let logs = paths_under(&session.path().with_extension(""));
    let log = fs::read_to_string(logs.iter().find(|path| path.extension().is_some_and(|it| it == "jsonl")).unwrap());
    let later = log.unwrap().replace("2026-12-25", "2026-12-26");
    session.append(later.replace(r#""input_tokens":1200"#, r#""input_tokens":900000"#));
    assert_eq!(context(&session), Some((CALL_TOKENS, None)));
}

#[test]
fn a_compaction_makes_the_context_unknown_until_the_next_figure() {
    for (name, marker) in [
        ("copilot/compact", "session.compaction_complete"),
        ("claude/compact-resume", "compact_boundary"),
        ("codex/compact-resume", r#""type":"compacted""#),
        ("pi/compact-resume", r#""type":"compaction""#),
    ] {
        let session = TestSession::recorded(name);
        let rest = session.cut_after(marker);
        assert_eq!(context(&session), None, "{name}");
        session.append(rest);
        assert_eq!(context(&session).unwrap().0, CALL_TOKENS, "{name}");
    }
    let session = TestSession::recorded("opencode/v2-compact-undo");
    let database = rusqlite::Connection::open(session.path()).unwrap();
    let cut = "DELETE FROM session_message WHERE seq > (SELECT seq FROM session_message WHERE type = 'compaction')";
    database.execute(cut, []).unwrap();
    assert_eq!(context(&session), None);
}

#[test]
fn a_figure_from_before_the_skipped_middle_of_a_log_is_not_shown() {
    let session = TestSession::recorded("codex/chat");
    session.append(numbered_prompts("codex", 0..100, &"x".repeat(10_000)));
    assert_eq!(context(&session), None);
}

#[test]
fn codex_gives_its_limits_and_the_spent_one_binds() {
    let now = Time::parse("2027-01-02T00:00:00Z").unwrap();
    let window = |percent, minutes, seconds: i64| json!({ "used_percent": percent, "window_minutes": minutes, "resets_at": now.millis() / 1000 + seconds });
    let limits =
        json!({ "limit_id": "codex", "primary": window(42.0, 300, 60), "secondary": window(100.0, 10080, 600) });
    let session = TestSession::with_log("codex", token_count(Value::Null, limits));
    session.append(token_count(Value::Null, json!({ "limit_id": "premium", "primary": null })));
    let current = |now| serde_json::to_value(session.facts().usage.current(now)).unwrap();
    let weekly = json!({ "name": "weekly", "percent": 100.0, "resets_at": "2027-01-02T00:10:00.000Z" });
    let five_hour = json!({ "name": "5-hour", "percent": 42.0, "resets_at": "2027-01-02T00:01:00.000Z" });
    assert_eq!(current(now)["limits"], json!([weekly, five_hour]));
    assert_eq!(current(now.shifted(60_000))["limits"], json!([weekly]));
    assert_eq!(current(now.shifted(600_000)), Value::Null);

    let older_form = json!({ "primary": { "used_percent": 42, "window_minutes": 299, "resets_in_seconds": 60 } });
    session.append(token_count(Value::Null, older_form));
    assert_eq!(current(now)["limits"], json!([five_hour]));
}
