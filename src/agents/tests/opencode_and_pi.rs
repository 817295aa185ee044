//! Turns, requests and outcomes in the recordings of OpenCode, Pi and their forks.

use super::support::*;
use crate::model::{Outcome, RequestKind, TurnOutcome};

const FAMILIES: [&str; 4] = ["opencode", "kilo", "pi", "omp"];

fn scenario(name: &str) -> &str {
    name.split_once('/').unwrap().1.trim_start_matches("v2-")
}

/// One scenario, as OpenCode 2, Kilo and oh-my-pi recorded it.
fn of_each_fork(scenario: &str) -> [(&'static str, TestSession); 3] {
    ["opencode/v2-", "kilo/", "omp/"].map(|fork| (fork, TestSession::recorded(&format!("{fork}{scenario}"))))
}

#[test]
fn every_recording_shows_what_its_agent_was_doing() {
    for name in recordings(&FAMILIES) {
        let wanted = match scenario(&name) {
            // Nothing on disk tells the dialog from a command that runs.
            "approval-pending" => Some(Status::Working),
            "question-pending" => Some(Status::Blocked),
            // oh-my-pi may still retry the model call.
            "model-error" if name.starts_with("omp") => None,
            _ => Some(Status::Idle),
        };
        let activity = TestSession::recorded(&name).facts().activity;
        assert_eq!(activity.as_ref().map(|activity| activity.status), wanted, "{name}");
        let activity = activity.unwrap_or_default();
        let is_in_turn = name.ends_with("-pending");
        assert_eq!(activity.turn.is_some(), is_in_turn, "{name}");
        assert_eq!(activity.requests.len(), usize::from(is_in_turn), "{name}");
    }
}

#[test]
fn every_recording_shows_how_its_last_turn_ended_and_for_which_prompt() {
    for name in recordings(&FAMILIES) {
        let session = TestSession::recorded(&name);
        let mut prompts: Vec<Entry> = session.whole_page().entries.into_iter().filter(Entry::is_prompt).collect();
        if name.ends_with("-pending") {
            prompts.pop();
        }
        let last = session.facts().last_turn;
        let Some(prompt) = prompts.pop() else {
            assert_eq!(last, None, "{name}");
            continue;
        };
        let last = last.unwrap_or_else(|| panic!("{name}"));
        let wanted = match (&*name, scenario(&name)) {
            ("opencode/interrupt" | "pi/interrupt" | "omp/tools", _) => TurnOutcome::Completed,
            (_, "interrupt" | "tools" | "dismissed-shell") => TurnOutcome::Interrupted,
            (_, "model-error") => TurnOutcome::Failed,
            _ => TurnOutcome::Completed,
        };
        assert_eq!(last.outcome, wanted, "{name}");
        let has_words = last.error.is_some_and(|error| error.contains("Scripted failure 400"));
        assert_eq!(has_words, wanted == TurnOutcome::Failed, "{name}");
        assert_eq!(last.prompt_id, Some(prompt.id), "{name}");
        assert!(last.ended_at > prompt.at, "{name}");
    }
}

#[test]
fn an_open_command_is_given_verbatim() {
    for (fork, session) in of_each_fork("approval-pending") {
        let request = session.facts().activity.unwrap().requests.remove(0);
        assert_eq!(request.kind, RequestKind::Approval, "{fork}");
        assert_eq!(request.text, "# list\necho \"two  spaces\"", "{fork}");
        assert_eq!(session.whole_page().entries.pop().unwrap().outcome, Some(Outcome::Running), "{fork}");
    }
}

#[test]
fn a_question_comes_with_its_options() {
    for (fork, session) in of_each_fork("question-pending") {
        let activity = session.facts().activity.unwrap();
        let questions = activity.requests[0].questions.clone();
        let shown: Vec<_> = questions.iter().map(|question| (&*question.text, question.options.join(" "))).collect();
        assert_eq!(shown, [("Which colour?", "Red Blue".to_owned())], "{fork}");
        assert_eq!(activity.waiting_for.unwrap().question.as_deref(), Some("Which colour?"), "{fork}");
        assert_eq!(session.whole_page().entries.pop().unwrap().questions, questions, "{fork}");
    }
}

fn outcomes(session: &TestSession, kind: EntryKind) -> Vec<Outcome> {
    session.whole_page().entries.iter().filter(|entry| entry.kind == kind).filter_map(|entry| entry.outcome).collect()
}

#[test]
fn a_result_says_how_its_call_went_and_an_edit_has_its_diff() {
    use Outcome::{Completed, Failed, Interrupted, Rejected};
    for (fork, session) in of_each_fork("tools") {
        assert_eq!(outcomes(&session, EntryKind::ToolResult), [Completed, Completed, Failed, Rejected], "{fork}");
        let diffs: Vec<String> = session.whole_page().entries.into_iter().filter_map(|entry| entry.diff).collect();
        assert!(matches!(&diffs[..], [diff] if diff.ends_with("\n+new line\n")), "{fork}: {diffs:?}");
    }
    for (name, wanted) in [
        ("opencode/v2-dismissed-shell", &[Rejected][..]),
        ("kilo/dismissed-shell", &[Rejected, Completed]),
        ("omp/interrupt", &[Rejected, Interrupted]),
    ] {
        assert_eq!(outcomes(&TestSession::recorded(name), EntryKind::ToolResult), wanted, "{name}");
    }
}

#[test]
fn a_turn_that_went_wrong_has_one_notice() {
    for (fork, session) in of_each_fork("model-error") {
        assert_eq!(outcomes(&session, EntryKind::Notice), [Outcome::Failed], "{fork}");
    }
    for name in ["opencode/v2-interrupt", "kilo/interrupt"] {
        assert_eq!(outcomes(&TestSession::recorded(name), EntryKind::Notice), [Outcome::Interrupted], "{name}");
    }
}

#[test]
fn only_a_prompt_that_joined_a_turn_is_steering() {
    for name in recordings(&FAMILIES) {
        let entries = TestSession::recorded(&name).whole_page().entries;
        let steering: Vec<&str> = entries.iter().filter(|entry| entry.steering).map(|entry| &*entry.text).collect();
        // Kilo queues the prompt, and gives it a turn of its own.
        let has_joined = matches!(&*name, "opencode/v2-steering" | "omp/steering" | "pi/skill-steering");
        assert_eq!(steering, if has_joined { vec!["say: Steered."] } else { vec![] }, "{name}");
    }
}
