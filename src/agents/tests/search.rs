//! Finding words in messages.

use std::time::Instant;

use super::support::*;

#[test]
fn words_match_in_any_case_however_they_are_stored() {
    for agent in LOG_AGENTS {
        let log = prompts(agent, ["Fix the Login test", "ÉCOLE Привет 世界", r#"say "a/b" c:\d (.*)"#, "@"]).concat();
        let session = TestSession::with_log(agent, log.replace('@', r"caf\u00e9 x\/y"));
        for words in ["LOGIN TEST", "école", "пРИВЕТ", "世界", r#""a/b" c:\"#, ".*", "CAFÉ", "x/y"] {
            assert_eq!(session.search(words, 10).0.len(), 1, "{agent}: {words}");
        }
        for words in ["timestamp", "user", "logout"] {
            assert_eq!(session.search(words, 10).0.len(), 0, "{agent}: {words}");
        }
    }
    assert!(SearchQuery::new(" ").is_err());
}

#[test]
fn undone_turns_are_not_found() {
    for name in ["claude/rewind", "codex/rewind-twice", "opencode/compact-undo", "pi/branch"] {
        assert_eq!(TestSession::recorded(name).search("pears", 10).0.len(), 0, "{name}");
    }
}

#[test]
fn a_search_finds_each_matching_message_and_its_cursor_opens_there_in_both_directions() {
    for name in recordings(&[""]) {
        let session = TestSession::recorded(&name);
        let is_match = |entry: &Entry| entry.kind == EntryKind::Message && entry.text.to_lowercase().contains("the");
        let wanted: Vec<Entry> = session.whole_page().entries.into_iter().filter(is_match).rev().collect();
        let (mut hits, stop) = session.search("THE", 100);
        hits.retain(|hit| hit.kind == EntryKind::Message);
        assert_eq!((hits.len(), stop), (wanted.len(), None), "{name}");
        for (hit, entry) in hits.iter().zip(&wanted) {
            assert_eq!(session.before(&hit.cursor, 2).unwrap().entries.last(), Some(entry), "{name}");
            assert_eq!(session.after(&hit.cursor, 2).unwrap().entries.first(), Some(entry), "{name}");
        }
    }
}

#[test]
fn a_search_says_which_limit_stopped_it() {
    for agent in LOG_AGENTS {
        let session = TestSession::with_log(agent, numbered_prompts(agent, 0..3, " needle"));
        let (hits, stop) = session.search("needle", 2);
        assert_eq!(hits.iter().map(|hit| &hit.snippet).collect::<Vec<_>>(), ["2 needle", "1 needle"]);
        assert_eq!((stop, session.search("needle", 3).1), (Some(StopReason::MatchLimit), None));
        let late = session.providers.search(&session.key, &SearchQuery::new("needle").unwrap(), 10, Instant::now());
        assert_eq!(late.unwrap().1, Some(StopReason::TimeLimit));
    }
}

#[test]
fn a_snippet_is_one_line_around_the_match() {
    let snippet = SearchQuery::new("needle").unwrap().snippet(&format!("{0}\nneedle\n{0}", "世".repeat(100))).unwrap();
    assert!(snippet.starts_with("…世") && snippet.contains("世 needle 世") && snippet.ends_with("世…"), "{snippet}");
}

#[test]
fn errors_questions_commands_and_broken_phrases_are_found() {
    for (name, words) in [
        ("copilot/model-error", "model refused"),
        ("claude/interrupt", "Error: API Error"),
        ("codex/interrupt", "model refused"),
        ("copilot/ask-user-pending", "which colour"),
        ("copilot/ask-user-pending", "blue"),
        ("copilot/approval-pending", "touch notes.txt"),
    ] {
        assert_eq!(TestSession::recorded(name).search(words, 10).0.len(), 1, "{name}");
    }
    let session = TestSession::with_log("claude", prompt("claude", 0, None, "it didn’t\nwork"));
    assert_eq!(session.search("didn't work", 10).0.len(), 1);
}

/// A Copilot transcript of one event.
fn copilot_with(kind: &str, data: serde_json::Value) -> TestSession {
    TestSession::with_log("copilot", format!("{}\n", serde_json::json!({ "type": kind, "id": "e1", "data": data })))
}

#[test]
fn an_answer_is_found_as_it_reads_and_as_it_was_written() {
    let answer = "The **login** test is `flaky`-ish, see [the notes](https://example.org/why).\n\n- one\n- two";
    let session = copilot_with("assistant.message", serde_json::json!({ "content": answer }));
    for words in ["the login test", "is flaky-ish,", "see the notes.", "one two"] {
        let (hits, _) = session.search(words, 10);
        let snippets: Vec<_> = hits.iter().map(|hit| &hit.snippet).collect();
        assert_eq!(snippets, ["The login test is flaky-ish, see the notes. one two"], "{words}");
    }
    for words in ["**login**", "example.org/why"] {
        assert_eq!(session.search(words, 10).0.len(), 1, "{words}");
    }
}

#[test]
fn a_tools_output_is_found_only_if_it_failed() {
    for success in [true, false] {
        let output = serde_json::json!({ "content": "no such file", "message": "no such file" });
        let data = serde_json::json!({ "toolCallId": "c", "success": success, "result": output, "error": output });
        let (hits, _) = copilot_with("tool.execution_complete", data).search("such file", 10);
        assert_eq!(hits.len(), usize::from(!success));
    }
}
