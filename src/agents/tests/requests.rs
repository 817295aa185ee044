//! What an agent asks is shown whole, and as it was asked.

use super::support::*;
use crate::model::{Question, Request, RequestId};

fn requests(session: &TestSession) -> Vec<Request> {
    session.facts().activity.unwrap().requests
}

fn claude_asking(tool: &str, input: Value, reason: &str) -> TestSession {
    let call = json!([{"type": "tool_use", "id": "c1", "name": tool, "input": input}]);
    let session = TestSession::with_log("claude", lines([claude("assistant", "a", None, call)]));
    session.write_holder_file(std::process::id(), json!({"status": "waiting", "waitingFor": reason}));
    session
}

#[test]
fn a_command_keeps_its_line_breaks_spaces_and_end() {
    let command = format!("# list\nrm \"my  file\"\n{} && rm -rf data", "true; ".repeat(1000));
    let activity = claude_asking("Bash", json!({"command": command}), "permission prompt").facts().activity.unwrap();
    assert_eq!(activity.waiting_for.unwrap().command.as_ref(), Some(&command));
    assert_eq!(
        activity.requests,
        [Request {
            id: RequestId::of(ID, "c1"),
            tool: Some("Bash".into()),
            tool_call_id: Some("c1".into()),
            text: command,
            ..Request::default()
        }]
    );
}

#[test]
fn a_request_past_the_cap_says_that_it_is_cut() {
    for input in [json!({"command": "é".repeat(40_000)}), json!({"file_path": "a", "content": "x\n".repeat(40_000)})] {
        let request = requests(&claude_asking("Tool", input, "permission prompt")).remove(0);
        assert!(request.clipped);
        assert_eq!(request.text.len() + request.diff.unwrap_or_default().len(), 64 << 10);
    }
}

#[test]
fn an_edit_is_a_diff_and_an_unknown_tool_shows_all_its_arguments() {
    let edit = json!({"file_path": "a.txt", "old_string": "one\ntwo", "new_string": "one\nthree"});
    let session = claude_asking("Edit", edit, "permission prompt");
    let request = requests(&session).remove(0);
    assert_eq!(request.text, "a.txt");
    let diff = "--- a.txt\n+++ a.txt\n@@ -1,2 +1,2 @@ line numbers are not the file's\n one\n-two\n+three\n";
    assert_eq!(request.diff.as_deref(), Some(diff));
    assert_eq!(session.whole_page().entries[0].diff, request.diff);

    let post = json!({"url": "http://a.example", "body": "secret"});
    assert_eq!(requests(&claude_asking("Post", post.clone(), "permission prompt"))[0].text, post.to_string());
}

#[test]
fn no_argument_that_matters_is_dropped() {
    let edits = json!([{"oldText": "a", "newText": "b"}, {"delete": 3}]);
    for (input, wanted) in [
        (json!({"command": "make", "run_in_background": true}), "Warning: Runs in the background"),
        (json!({"command": "make", "run_in_background": false, "timeout": 9}), "Other arguments: timeout: 9"),
        (json!({"cmd": "make", "env": {"A": "b"}, "yield_time_ms": 9}), r#"Other arguments: env: {"A":"b"}"#),
        (json!({"path": "a", "recursive": true}), "Other arguments: recursive: true"),
        (json!({"path": "a", "content": "b", "append": true}), "Other arguments: append: true"),
        (json!({"path": "a", "edits": edits}), &format!("Other arguments: edits: {edits}")),
    ] {
        assert_eq!(requests(&claude_asking("Tool", input, "permission prompt"))[0].facts.as_text(), wanted);
    }
}

#[test]
fn a_finished_edit_has_the_diff_that_its_result_records() {
    let input = json!({"file_path": "a", "content": "new\n"});
    let call =
        claude("assistant", "a", None, json!([{"type": "tool_use", "id": "c", "name": "Write", "input": input}]));
    let mut result = claude("user", "r", Some("a"), json!([{"type": "tool_result", "tool_use_id": "c"}]));
    let hunk = json!({"oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1, "lines": ["-old", "+new"]});
    result["toolUseResult"] = json!({"type": "update", "filePath": "a", "structuredPatch": [hunk]});
    let session = TestSession::with_log("claude", lines([call, result]));
    let entries = session.whole_page().entries;
    assert_eq!(entries[0].diff.as_deref(), Some("--- a\n+++ a\n@@ -1 +1 @@\n-old\n+new\n"));
    assert_eq!(entries[0].facts.as_ref().unwrap().title.as_deref(), Some("Overwrite file"));
    assert_eq!(entries[1].diff, None);
    assert_eq!(fuzz::backwards(&session.providers, &session.key, 1).unwrap(), entries);
}

#[test]
fn questions_and_plans_are_told_from_approvals() {
    let session = TestSession::recorded("copilot/ask-user-pending").held();
    let request = requests(&session).remove(0);
    assert_eq!(request.kind, RequestKind::Question);
    let options = vec!["red".to_owned(), "blue".to_owned()];
    let wanted =
        Question { text: "Which colour?".into(), options, free_text: true, required: false, ..Question::default() };
    assert_eq!(request.questions, [wanted]);
    assert_eq!(texts(&session.whole_page(), EntryKind::ToolCall), ["Which colour?"]);
    assert_eq!(requests(&TestSession::recorded("copilot/plan-review-pending").held())[0].kind, RequestKind::Plan);
}

#[test]
fn claudes_other_approvals_are_not_blamed_on_a_running_call() {
    for reason in ["sandbox request", "worker request", "goal proposal"] {
        let activity = claude_asking("Bash", json!({"command": "make"}), reason).facts().activity.unwrap();
        let wanted = WaitingFor { kind: WaitKind::Approval, tool: None, command: None, question: None };
        assert_eq!(activity.waiting_for, Some(wanted));
    }
}

#[test]
fn every_open_request_is_listed_under_its_own_id() {
    let session = TestSession::recorded("copilot/parallel-approvals").held();
    let log = std::fs::read_to_string(session.path()).unwrap();
    write(&session.path(), log.split("permission.completed").next().unwrap().as_bytes());
    let mut open = requests(&session);
    open.sort_by_key(|request| request.text.clone());
    assert_eq!(open.iter().map(|request| &request.text).collect::<Vec<_>>(), ["mkdir two", "touch one.txt"]);
    assert_ne!(open[0].id, open[1].id);
    assert!(requests(&TestSession::recorded("copilot/subagent-approval-pending").held())[0].subagent);
    assert_eq!(requests(&TestSession::recorded("codex/approval-pending"))[0].text, "touch notes.txt && echo created");
}

#[test]
fn a_path_dialog_names_its_path() {
    let asked = json!({
        "requestId": "r",
        "permissionRequest": {"kind": "shell", "fullCommandText": "cat ../b"},
        "promptRequest": {"kind": "path", "paths": ["/a/b"]},
    });
    let session = TestSession::with_log("copilot", lines([copilot("permission.requested", asked)])).held();
    let request = requests(&session).remove(0);
    assert_eq!(request.text, "cat ../b");
    assert_eq!(request.facts.warnings, ["May read or write /a/b, outside the allowed paths"]);
}

#[test]
fn an_answer_to_codex_is_hidden_if_its_question_is_not_found() {
    let output = json!({"answers": {"key": {"answers": ["hunter2"]}}}).to_string();
    let payload = json!({"type": "function_call_output", "call_id": "c1", "output": output});
    let log = prompt("codex", 1, None, "Go") + &lines([json!({"type": "response_item", "payload": payload})]);
    let results = texts(&TestSession::with_log("codex", log).whole_page(), EntryKind::ToolResult);
    assert!(results[0].starts_with("The answer is not shown"), "{results:?}");
}
