//! Log shapes from public bug reports, in which a message used to go missing.

use super::support::*;

fn parent(id: &str) -> Option<&str> {
    (id != "-").then_some(id)
}

fn user(id: &str, after: &str, text: &str) -> Value {
    claude("user", id, parent(after), json!(text))
}

fn answer(id: &str, after: &str, text: &str) -> Value {
    claude("assistant", id, parent(after), json!(text))
}

fn system(id: &str, after: &str, subtype: &str) -> Value {
    json!({"type": "system", "uuid": id, "parentUuid": parent(after), "subtype": subtype})
}

/// The prompt `Qn` with the id `un`, and the answer `An` with the id `an`.
fn turn(n: u8, after: &str) -> Vec<Value> {
    vec![user(&format!("u{n}"), after, &format!("Q{n}")), answer(&format!("a{n}"), &format!("u{n}"), &format!("A{n}"))]
}

/// A compaction whose last record has the id `sn`.
fn compaction(n: u8, last: &str) -> Vec<Value> {
    let mut boundary = system(&format!("b{n}"), "-", "compact_boundary");
    boundary["logicalParentUuid"] = json!(last);
    let mut summary = user(&format!("s{n}"), &format!("b{n}"), "summary");
    summary["isCompactSummary"] = json!(true);
    vec![boundary, summary]
}

#[track_caller]
fn assert_reads(agent: &str, records: &[Vec<Value>], wanted: &str) -> TestSession {
    let session = TestSession::with_log(agent, lines(records.concat()));
    let whole = session.whole_page();
    assert_eq!(session.messages().join(" "), wanted);
    assert_eq!(gaps(&whole), []);
    assert_eq!(fuzz::backwards(&session.providers, &session.key, 1).unwrap(), whole.entries);
    assert_eq!(fuzz::forwards(&session.providers, &session.key, 1).unwrap(), whole.entries);
    session
}

#[test]
fn bookkeeping_that_hangs_off_an_older_record_undoes_nothing() {
    let progress = json!({"type": "progress", "uuid": "e", "parentUuid": "u1"});
    for record in [system("e", "u1", "api_error"), system("e", "u1", "stop_hook_summary"), progress] {
        let beside = vec![record];
        assert_reads("claude", &[turn(1, "-"), beside.clone()], "Q1 A1");
        assert_reads("claude", &[turn(1, "-"), beside.clone(), turn(2, "e")], "Q1 A1 Q2 A2");
        assert_reads("claude", &[turn(1, "-"), turn(2, "a1"), beside], "Q1 A1 Q2 A2");
    }
}

#[test]
fn a_rewind_undoes_only_from_the_prompt_that_it_drops() {
    let asked = vec![user("u1", "-", "Q1"), system("e", "u1", "api_error"), answer("a1", "u1", "A1")];
    assert_reads("claude", &[asked, turn(2, "e"), turn(3, "e")], "Q1 A1 Q3 A3");
    assert_reads("claude", &[turn(1, "-"), turn(2, "a1"), compaction(1, "a1"), turn(3, "s1")], "Q1 A1 Q3 A3");
    assert_reads("claude", &[turn(1, "-"), turn(2, "-")], "Q2 A2");
}

#[test]
fn turns_between_two_compactions_stay_whatever_the_second_links_to() {
    let start = [turn(1, "-"), compaction(1, "a1"), turn(2, "s1")].concat();
    let hook = vec![system("h", "a1", "stop_hook_summary")];
    for copies in [turn(1, "-"), Vec::new()] {
        assert_reads(
            "claude",
            &[start.clone(), copies, hook.clone(), compaction(2, "h"), turn(3, "s2")],
            "Q1 A1 Q2 A2 Q3 A3",
        );
    }
}

#[test]
fn a_stretch_that_is_written_again_after_a_compaction_comes_once() {
    let start = turn(1, "-");
    let stretch = [compaction(1, "a1"), turn(2, "s1"), turn(3, "a2")].concat();
    let longer = [stretch.clone(), compaction(2, "a3")].concat();
    let wanted = "Q1 A1 Q2 A2 Q3 A3 Q4 A4";
    assert_reads("claude", &[start.clone(), stretch.clone(), stretch.clone(), turn(4, "a3")], wanted);
    assert_reads("claude", &[start.clone(), stretch.clone(), stretch.clone(), stretch.clone(), turn(4, "a3")], wanted);
    assert_reads("claude", &[start.clone(), longer.clone(), longer, turn(4, "s2")], wanted);
    assert_reads("claude", &[start, stretch, compaction(1, "a1"), turn(4, "s1")], wanted);
}

#[test]
fn copies_with_no_parent_are_no_rewind() {
    let copies = vec![user("u1", "-", "Q1"), answer("a1", "-", "A1")];
    assert_reads("claude", &[turn(1, "-"), compaction(1, "a1"), turn(2, "s1"), copies], "Q1 A1 Q2 A2");
    assert_reads("claude", &[turn(1, "-"), vec![answer("x", "-", "more")]], "Q1 A1 more");
}

#[test]
fn a_newer_stub_does_not_hide_the_transcript() {
    let session = TestSession::with_log("claude", lines(turn(1, "-")));
    std::fs::File::options().write(true).open(session.path()).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let stub = lines([json!({"type": "file-history-snapshot", "messageId": "m", "snapshot": {}})]);
    write(&session.home().join("projects/-demo-tree/s1.jsonl"), stub.as_bytes());
    assert_eq!(session.messages(), ["Q1", "A1"]);
    assert_eq!(session.facts().title.unwrap(), "Q1");
}

#[test]
fn a_slash_command_that_goes_to_the_model_is_a_prompt() {
    let typed = "<command-message>review</command-message>\n<command-name>/review</command-name>\n<command-args>the parser</command-args>";
    let mut skill = user("m", "u1", "skill body");
    skill["isMeta"] = json!(true);
    let session = assert_reads(
        "claude",
        &[vec![user("u1", "-", typed), skill, answer("a1", "m", "A1")]],
        "/review the parser A1",
    );
    assert_eq!(session.facts().title.unwrap(), "/review the parser");
    assert_eq!(session.search("/review the parser", 5).0.len(), 1);
}

#[test]
fn an_editors_context_is_no_part_of_the_prompt() {
    for origin in [json!(null), json!({"kind": "human"})] {
        let mut asked =
            user("u1", "-", "<ide_opened_file>a.py is open</ide_opened_file> <ide_selection>x</ide_selection> Q1");
        asked["origin"] = origin;
        assert_eq!(assert_reads("claude", &[vec![asked]], "Q1").facts().title.unwrap(), "Q1");
    }
    let asked = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nQ1";
    let session = TestSession::with_log("codex", prompt("codex", 0, None, asked));
    assert_eq!(session.messages(), ["Q1"]);
    assert_eq!(session.facts().title.unwrap(), "Q1");
}

#[test]
fn a_mid_turn_prompt_needs_no_uuid() {
    let queued = json!({"type": "attachment", "attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": "Q2"}});
    let session = assert_reads("claude", &[vec![user("u1", "-", "Q1"), queued, answer("a1", "u1", "A1")]], "Q1 Q2 A1");
    assert!(session.whole_page().entries[1].steering);
}

#[test]
fn a_title_is_found_anywhere_in_a_long_log() {
    let filler =
        |kilobytes: usize| lines([json!({"type": "progress", "data": "x".repeat(10_000)})]).repeat(kilobytes / 10);
    let named = lines([json!({"type": "custom-title", "customTitle": "Named"})]);
    let asked = lines(turn(1, "-"));
    for (log, title) in [
        ([asked.clone(), filler(100), named, filler(600)].concat(), "Named"),
        ([filler(100), asked, filler(600)].concat(), "Q1"),
    ] {
        assert_eq!(TestSession::with_log("claude", log).facts().title.unwrap(), title);
    }
}

#[test]
fn a_title_far_back_is_sought_in_steps_and_never_replaces_a_newer_one() {
    let filler = lines([json!({"type": "progress", "data": "x".repeat(10_000)})]);
    let named = |title| lines([json!({"type": "custom-title", "customTitle": title})]);
    let log = [lines(turn(1, "-")), filler.repeat(10), named("Old"), filler.repeat(300)].concat();
    for (appended, title) in [(Default::default(), "Old"), (named("New"), "New")] {
        let session = TestSession::with_log("claude", &log);
        let mut scanner = session.scanner();
        assert_eq!(session.facts_from(&mut scanner).title, None);
        session.append(appended);
        assert_eq!(session.facts_from(&mut scanner).title.as_deref(), Some(title));
    }
}

#[test]
fn a_codex_plan_is_in_its_answer_once() {
    let event = |item| json!({"type": "event_msg", "payload": {"type": "item_completed", "item": item}});
    let said = |text| event(json!({"type": "AgentMessage", "content": [{"type": "text", "text": text}]}));
    let plan = || event(json!({"type": "Plan", "text": "1. Step\n"}));
    let whole = |before, after| {
        let text = format!("{before}<proposed_plan>\n1. Step\n</proposed_plan>{after}");
        json!({"type": "response_item", "payload": {"type": "message", "role": "assistant", "content": [{"text": text}]}})
    };
    assert_reads("codex", &[vec![said("Intro.\n"), plan(), whole("Intro.\n", "")]], "Intro.\n\n1. Step");
    assert_reads(
        "codex",
        &[vec![plan(), said("Intro.\nEnd."), whole("Intro.\n", "\nEnd.")]],
        "Intro.\n\n1. Step\n\nEnd.",
    );
    assert_reads("codex", &[vec![plan(), whole("", "")]], "1. Step");
}

#[test]
fn a_codex_thread_has_its_newest_name() {
    let session = TestSession::with_log("codex", prompt("codex", 0, None, "Q1"));
    let names =
        [(ID, "first"), (ID, "Renamed"), ("s2", "other")].map(|(id, name)| json!({"id": id, "thread_name": name}));
    write(&session.home().join("session_index.jsonl"), &[b"\xff\n", lines(names).as_bytes()].concat());
    assert_eq!(session.facts().title.unwrap(), "Renamed");
}
