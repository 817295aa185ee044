//! A damaged line costs that line alone.

use super::support::*;

const ONE_DAMAGED: [(GapKind, Option<u32>); 1] = [(GapKind::Damaged, Some(1))];

#[test]
fn odd_text_stays_one_intact_message() {
    for agent in LOG_AGENTS {
        for (stored, shown) in [
            ("a\u{2028}b\u{2029}".as_bytes(), "a\u{2028}b\u{2029}"),
            (br"cut \ud83d", "cut \u{fffd}"),
            (br"\udc00\ud83d\n\ud83d\ude00\ud55c", "\u{fffd}\u{fffd}\n😀한"),
            (b"bad \xff byte", "bad \u{fffd} byte"),
            (br"nul \u0000", "nul \0"),
        ] {
            let line = prompt(agent, 0, None, "@");
            let (start, end) = line.split_once('@').unwrap();
            let session = TestSession::with_log(agent, [start.as_bytes(), stored, end.as_bytes()].concat());
            assert_eq!((session.messages(), gaps(&session.whole_page())), (vec![shown.to_owned()], vec![]), "{agent}");
        }
    }
}

#[test]
fn a_record_split_by_raw_newlines_is_counted_and_its_neighbours_stay() {
    for agent in LOG_AGENTS {
        let session = TestSession::with_log(agent, prompts(agent, ["a", "x@y@z", "c"]).concat().replace('@', "\n"));
        assert_eq!(session.messages(), ["a", "c"], "{agent}");
        assert_eq!(gaps(&session.whole_page()), [(GapKind::Damaged, Some(3))], "{agent}");
    }
}

#[test]
fn a_whole_record_behind_a_torn_one_is_recovered_once_wherever_the_tear_is() {
    for agent in LOG_AGENTS {
        let [a, b, c] = prompts(agent, ["a", r#"b {"x": "}\"#, "c"]);
        let session = TestSession::with_log(agent, "");
        for tear in 1..b.len() - 1 {
            write(&session.path(), [&a, &b[..tear], &b, &c].concat().as_bytes());
            assert_eq!(session.messages(), ["a", r#"b {"x": "}\"#, "c"], "{agent}: {}", &b[..tear]);
            assert_eq!(gaps(&session.whole_page()), ONE_DAMAGED, "{agent}: {}", &b[..tear]);
        }
    }
}

#[test]
fn joined_records_are_all_read() {
    for agent in LOG_AGENTS {
        let joined = prompts(agent, ["a", "b", "c"]).concat().replacen('\n', "", 2);
        let torn = format!("[{}", r#"{"k":1},"#.repeat(500));
        for (start, wanted) in [("", &[][..]), (&torn, &ONE_DAMAGED)] {
            let session = TestSession::with_log(agent, [start, &joined].concat());
            assert_eq!(session.messages(), ["a", "b", "c"], "{agent}");
            assert_eq!(gaps(&session.whole_page()), wanted, "{agent}");
        }
    }
}

#[test]
fn nul_padding_hides_nothing_before_or_after_it() {
    for (agent, padding) in LOG_AGENTS.into_iter().flat_map(|agent| [(agent, 1728), (agent, 2 << 20)]) {
        let [a, b, c, d] = prompts(agent, ["a", "b", "c", "d"]);
        let session = TestSession::with_log(agent, [a, b, c, "\0".repeat(padding)].concat());
        let page = session.whole_page();
        assert_eq!((page.entries.len(), page.complete), (3, true), "{agent}");
        session.append(d);
        assert_eq!(texts(&session.after(&page.after, 5).unwrap(), EntryKind::Message), ["d"], "{agent}");
        assert_eq!(gaps(&session.whole_page()), ONE_DAMAGED, "{agent}");
    }
}

#[test]
fn a_half_written_last_line_is_damage_only_once_it_has_ended() {
    for agent in LOG_AGENTS {
        let [a, b] = prompts(agent, ["a", "b"]);
        assert!(TestSession::with_log(agent, &a[..20]).whole_page().complete, "{agent}");
        let session = TestSession::with_log(agent, a + &b[..20]);
        assert!(session.whole_page().complete, "{agent}");
        session.append("\n");
        assert_eq!(session.messages(), ["a"], "{agent}");
        assert_eq!(gaps(&session.whole_page()), ONE_DAMAGED, "{agent}");
    }
}

#[test]
fn deep_nesting_is_harmless() {
    let open = r#"{"k":["#.repeat(50_000);
    let close = "]}".repeat(50_000);
    for agent in LOG_AGENTS {
        let [a, b] = prompts(agent, ["a", "b"]);
        let session = TestSession::with_log(agent, format!("{a}{open}{{}}\n{{\"deep\":{open}{close},{}", &b[1..]));
        assert_eq!(session.messages(), ["a", "b"], "{agent}");
        assert_eq!(gaps(&session.whole_page()), ONE_DAMAGED, "{agent}");
    }
}

#[test]
fn a_parent_cycle_or_a_lost_parent_ends_as_missing_history() {
    for agent in TREE_AGENTS {
        for parents in [[Some(1), Some(0)], [Some(0), Some(1)], [None, Some(9)]] {
            let session =
                TestSession::with_log(agent, prompt(agent, 0, parents[0], "a") + &prompt(agent, 1, parents[1], "b"));
            assert_eq!(session.messages(), ["a", "b"], "{agent} {parents:?}");
            assert_eq!(gaps(&session.whole_page()), [(GapKind::Missing, None)], "{agent} {parents:?}");
        }
    }
}

#[test]
fn unknown_records_are_skipped_but_a_file_of_nothing_else_is_unreadable() {
    let unknown = lines([json!({"type": "novel", "data": {}})]);
    for agent in LOG_AGENTS {
        let session = TestSession::with_log(agent, prompts(agent, ["a", "b"]).join(&unknown) + &unknown);
        assert_eq!((session.whole_page().entries.len(), session.whole_page().complete), (2, true), "{agent}");
        assert!(TestSession::with_log(agent, "").whole_page().complete, "{agent}");
        for content in [unknown.as_bytes(), b"plain text", b"[1]\n", b"\x89PNG\r\n\x1a\n\0\0", b"\x28\xb5\x2f\xfdx"] {
            let session = TestSession::with_log(agent, content);
            assert_eq!(session.refusal(), "unreadable", "{agent}");
            assert_eq!(session.after(START_CURSOR, 5).unwrap_err().reason(), Some("unreadable"), "{agent}");
        }
    }
}

#[test]
fn an_unreadable_file_stays_so_until_it_changes() {
    let session = TestSession::with_log("copilot", "plain text\n");
    let mut scanner = session.scanner();
    for _ in 0..2 {
        assert_eq!(session.facts_from(&mut scanner).no_transcript, Some(Reason::Unreadable));
    }
    session.append(prompt("copilot", 0, None, "a"));
    assert_eq!(session.facts_from(&mut scanner).no_transcript, None);
}

#[test]
fn a_file_replaced_in_mid_read_gives_the_old_one_and_one_cut_gives_an_error() {
    let request = PageRequest { limit: 5, ..PageRequest::default() };
    for agent in LOG_AGENTS {
        let session = TestSession::with_log(agent, prompt(agent, 0, None, "old"));
        let mut history = session.providers.open(&session.key, None).unwrap();
        write(&session.home().join("next"), prompt(agent, 0, None, "new").as_bytes());
        std::fs::rename(session.home().join("next"), session.path()).unwrap();
        let page = crate::transcript::page::read(history.as_mut(), &request).unwrap();
        assert_eq!(texts(&page, EntryKind::Message), ["old"], "{agent}");

        let mut history = session.providers.open(&session.key, None).unwrap();
        write(&session.path(), b"");
        let failure = crate::transcript::page::read(history.as_mut(), &request).unwrap_err();
        assert_eq!(crate::model::Error::from(failure).reason(), Some("unreadable"));
    }
}
