//! Which turn runs, how the last one ended, and how each call went.

use super::support::*;
use crate::model::Time;

/// Replays a recording line by line. Describes each turn's end by its prompt, the newest entry then, and its outcome.
fn endings(name: &str) -> Vec<String> {
    let session = TestSession::recorded(name);
    let log = std::fs::read(session.path()).unwrap();
    let mut scanner = session.scanner();
    let mut seen = None;
    let mut endings = Vec::new();
    write(&session.path(), b"");
    for line in log.split_inclusive(|byte| *byte == b'\n') {
        session.append(line);
        let Some(last) = session.facts_from(&mut scanner).last_turn.filter(|last| Some(last) != seen.as_ref()) else {
            continue;
        };
        let entries = session.whole_page().entries;
        let prompt = entries.iter().find(|entry| Some(&entry.id) == last.prompt_id.as_ref()).unwrap();
        assert_eq!(last.error.is_some(), last.outcome == TurnOutcome::Failed);
        let first_word = |entry: &Entry| entry.text.split(' ').next().unwrap().to_owned();
        endings.push(format!("{} > {} {}", first_word(prompt), first_word(entries.last().unwrap()), last.outcome));
        seen = Some(last);
    }
    endings
}

#[test]
fn a_turn_ends_once_and_only_when_its_answer_can_be_read() {
    for (name, wanted) in [
        ("copilot/interrupt", &["Write > Interrupted interrupted", "Never > Hi completed"][..]),
        ("copilot/model-error", &["Summarise > Error: failed"]),
        ("copilot/steering", &["Also > Here completed"]),
        ("copilot/autopilot", &["Tidy > Task completed"]),
        ("claude/parallel-and-queued", &["Look > Both completed", "Also > Here completed"]),
        ("claude/subagent", &["Ask > The completed", "Ask > The completed"]),
        (
            "claude/interrupt",
            &[
                "Write > Interrupted interrupted",
                "Delete > Interrupted interrupted",
                "Summarise > Error: failed",
                "Never > Hi completed",
            ],
        ),
        ("codex/interrupt", &["Write > Interrupted interrupted", "Summarise > Error: failed", "Never > Hi completed"]),
        ("codex/tool-approved", &["Create > Done, completed"]),
    ] {
        assert_eq!(endings(name), wanted, "{name}");
    }
}

#[test]
fn a_turn_too_long_to_read_whole_keeps_its_id_and_its_prompt() {
    let noise = lines([json!({"type": "model.note", "data": "x".repeat(10_000)})]).repeat(60);
    for name in ["copilot/tool-approved", "claude/tool-approved", "codex/tool-approved"] {
        let session = TestSession::recorded(name).held();
        let log = std::fs::read_to_string(session.path()).unwrap();
        let mut lines: Vec<&str> = log.split_inclusive('\n').collect();
        let call = lines.iter().position(|line| line.contains("touch notes.txt")).unwrap();
        let earlier = prompt(&session.key.provider, 0, None, "first");
        lines.insert(call, &noise);
        lines.splice(1..1, [earlier.as_str(), &noise]);
        write(&session.path(), lines.concat().as_bytes());
        let asked = session.whole_page().entries.into_iter().rfind(Entry::is_prompt).unwrap();
        assert_eq!(session.facts().last_turn.unwrap().prompt_id, Some(asked.id), "{name}");
    }
}

#[test]
fn claude_is_not_idle_while_its_turn_may_still_be_written() {
    let session = TestSession::with_log("claude", prompt("claude", 0, None, "go"));
    let status = |idle_since: i64| {
        session.write_holder_file(
            std::process::id(),
            json!({"status": "idle", "promptedAt": 1000, "statusUpdatedAt": idle_since}),
        );
        session.facts().activity.unwrap().status
    };
    let just_now = Time::now().millis() + 600_000;
    assert_eq!(status(just_now), Status::Working);
    // An early Esc writes no end.
    assert_eq!(status(2000), Status::Idle);
    assert_eq!(session.facts().last_turn, None);
    session.append(lines([json!({"type": "system", "subtype": "turn_duration"})]));
    assert_eq!(status(just_now), Status::Idle);
}

#[test]
fn a_call_has_the_outcome_of_its_result_on_any_page() {
    use Outcome::*;
    for (name, wanted) in [
        ("copilot/tool-approved", &[Completed; 4][..]),
        ("copilot/tool-denied-feedback", &[Rejected; 4]),
        ("copilot/tool-denied-escape", &[Interrupted; 3]),
        ("copilot/approval-pending", &[Running; 2]),
        ("claude/interrupt", &[Rejected; 2]),
        ("claude/parallel-and-queued", &[Completed; 6]),
        ("codex/tool-approved", &[Completed; 2]),
        ("codex/approval-pending", &[Running]),
    ] {
        let session = TestSession::recorded(name);
        let entries = fuzz::forwards(&session.providers, &session.key, 1).unwrap();
        let of_calls = entries.iter().filter(|entry| entry.tool_call_id.is_some());
        assert_eq!(of_calls.map(|entry| entry.outcome.unwrap()).collect::<Vec<_>>(), wanted, "{name}");
    }
}

#[test]
fn steering_prompts_and_closing_words_are_marked() {
    let marked = |name, is_marked: fn(&Entry) -> bool| -> Vec<String> {
        TestSession::recorded(name).whole_page().entries.into_iter().filter(is_marked).map(|entry| entry.text).collect()
    };
    for name in ["copilot/steering", "claude/parallel-and-queued"] {
        assert_eq!(marked(name, |entry| entry.steering), ["Also tell me a joke."]);
    }
    assert_eq!(marked("codex/compact-resume", |entry| entry.steering), [""; 0]);
    assert_eq!(marked("copilot/autopilot", |entry| entry.concludes), ["Task complete: Already tidy."]);
}

#[test]
fn a_copied_prompt_begins_no_turn_but_one_after_the_clock_went_back_does() {
    let at = |id, parent, time| prompt("claude", id, parent, "go").replace("03:04:05", time);
    let session = TestSession::with_log("claude", at(0, None, "03:00:00") + &at(1, Some(0), "04:00:00"));
    session.write_holder_file(std::process::id(), json!({"status": "busy"}));
    for (line, turn) in [(at(0, None, "03:00:00"), "r1"), (at(2, Some(1), "02:00:00"), "r2")] {
        session.append(line);
        assert_eq!(session.facts().activity.unwrap().turn, Some(turn.into()));
    }
}
