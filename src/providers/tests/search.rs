//! Finding words in messages.

use std::time::Instant;

use super::support::*;

#[test]
fn words_match_in_any_case_however_they_are_stored() {
    for agent in LOG_AGENTS {
        let log = prompts(agent, ["Fix the Login test", "ÉCOLE Привет 世界", r#"say "a/b" c:\d (.*)"#, "@"]).concat();
        let session = Session::with_log(agent, log.replace('@', r"caf\u00e9 x\/y"));
        for words in ["LOGIN TEST", "école", "пРИВЕТ", "世界", r#""a/b" c:\"#, ".*", "CAFÉ", "x/y"] {
            assert_eq!(session.search(words, 10).0.len(), 1, "{agent}: {words}");
        }
        for words in ["timestamp", "user", "logout"] {
            assert_eq!(session.search(words, 10).0.len(), 0, "{agent}: {words}");
        }
    }
    assert!(Query::new(" ").is_err());
}

#[test]
fn undone_turns_are_not_found() {
    for name in ["claude/rewind", "codex/rewind-twice", "opencode/compact-undo", "pi/branch"] {
        assert_eq!(Session::recorded(name).search("pears", 10).0.len(), 0, "{name}");
    }
}

#[test]
fn a_search_finds_each_matching_message_and_its_cursor_opens_there_in_both_directions() {
    for name in recordings(&[""]) {
        let session = Session::recorded(&name);
        let is_match = |entry: &Entry| entry.kind == EntryKind::Message && entry.text.to_lowercase().contains("the");
        let wanted: Vec<Entry> = session.whole().entries.into_iter().filter(is_match).rev().collect();
        let (hits, stop) = session.search("THE", 100);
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
        let session = Session::with_log(agent, numbered_prompts(agent, 0..3, " needle"));
        let (hits, stop) = session.search("needle", 2);
        assert_eq!(hits.iter().map(|hit| &hit.snippet).collect::<Vec<_>>(), ["2 needle", "1 needle"]);
        assert_eq!((stop, session.search("needle", 3).1), (Some(Stop::MatchLimit), None));
        let late = session.providers.search(&session.key, &Query::new("needle").unwrap(), 10, Instant::now());
        assert_eq!(late.unwrap().1, Some(Stop::TimeLimit));
    }
}

#[test]
fn a_snippet_is_one_line_around_the_match() {
    let snippet = Query::new("needle").unwrap().snippet(&format!("{0}\nneedle\n{0}", "世".repeat(100))).unwrap();
    assert!(snippet.starts_with("…世") && snippet.contains("世 needle 世") && snippet.ends_with("世…"), "{snippet}");
}
