//! Shapes of Pi and oh-my-pi that the recordings lack.

use super::support::*;
use crate::model::TurnOutcome;

/// Gives the records ids, and makes each the child of the one before.
fn chain(records: impl IntoIterator<Item = Value>) -> String {
    lines(records.into_iter().enumerate().map(|(index, mut record)| {
        record["id"] = json!(format!("r{index}"));
        record["parentId"] = json!(index.checked_sub(1).map(|parent| format!("r{parent}")));
        record["timestamp"] = json!(index * 1000);
        record
    }))
}

fn message(fields: Value) -> Value {
    json!({"type": "message", "message": fields})
}

fn typed(text: &str) -> Value {
    message(json!({"role": "user", "content": text, "attribution": "user"}))
}

fn answer(text: &str) -> Value {
    message(json!({"role": "assistant", "content": [{"type": "text", "text": text}], "stopReason": "stop"}))
}

fn result(bytes: usize) -> Value {
    message(json!({"role": "toolResult", "content": "x".repeat(bytes)}))
}

fn with_records(agent: &str, records: impl IntoIterator<Item = Value>) -> TestSession {
    let session = TestSession::without_files(agent);
    write(&session.home().join("sessions/-demo/2026_s1.jsonl"), chain(records).as_bytes());
    session
}

#[test]
fn a_skill_reads_as_the_command_that_called_it() {
    let skill = "<skill name=\"tidy\" location=\"/s/SKILL.md\">\nLong skill body.\n</skill>";
    for (text, wanted) in [
        (format!("{skill}\n\nQ1"), "/skill:tidy Q1"),
        (skill.to_owned(), "/skill:tidy"),
        ("<skill name=\"tidy\"> is a tag".to_owned(), "<skill name=\"tidy\"> is a tag"),
    ] {
        let session = with_records("pi", [typed(&text)]);
        assert_eq!(session.messages(), [wanted]);
        assert_eq!(session.facts().title.as_deref(), Some(wanted));
    }
}

#[test]
fn a_rename_and_the_prompt_are_found_in_the_middle_of_a_long_log() {
    for (agent, rename) in [
        ("pi", json!({"type": "session_info", "name": "Named"})),
        ("omp", json!({"type": "title_change", "title": "Named", "source": "user"})),
    ] {
        let mut records = vec![typed("Q1"), result(100_000), answer("A1"), rename, typed("Q2")];
        records.extend(std::iter::repeat_n(result(100_000), 7));
        records.push(answer("A2"));
        let facts = with_records(agent, records).facts();
        assert_eq!(facts.title.as_deref(), Some("Named"), "{agent}");
        assert_eq!(facts.last_turn.unwrap().prompt_id.as_deref(), Some("r4"), "{agent}");
    }
}

#[test]
fn a_first_prompt_far_into_the_log_is_the_title() {
    let system = message(json!({"role": "system", "content": "x".repeat(100_000)}));
    let records = [system, typed("Q1")].into_iter().chain(std::iter::repeat_n(result(100_000), 7));
    assert_eq!(with_records("pi", records).facts().title.as_deref(), Some("Q1"));
}

#[test]
fn a_prompt_steers_only_if_it_was_typed_while_the_tool_ran() {
    for (typed_at, steering) in [(500, true), (1500, false)] {
        let late = message(json!({"role": "user", "content": "Q2", "timestamp": typed_at}));
        let page = with_records("pi", [typed("Q1"), result(1), late]).whole_page();
        assert_eq!(page.entries.last().unwrap().steering, steering);
    }
}

#[test]
fn a_reminder_in_the_users_role_is_no_prompt() {
    let reminder = message(json!({"role": "user", "content": "Go on", "attribution": "agent"}));
    let session = with_records("omp", [typed("Q1"), reminder, answer("A1")]);
    assert_eq!(session.messages(), ["Q1", "A1"]);
    assert_eq!(session.facts().last_turn.unwrap().prompt_id.as_deref(), Some("r0"));
}

#[test]
fn a_retry_that_succeeds_mends_the_turn() {
    let failure = message(json!({"role": "assistant", "stopReason": "error", "errorMessage": "429"}));
    let last = with_records("pi", [typed("Q1"), failure, answer("A1")]).facts().last_turn.unwrap();
    assert_eq!(last.outcome, TurnOutcome::Completed);
    assert_eq!(last.prompt_id.as_deref(), Some("r0"));
}
