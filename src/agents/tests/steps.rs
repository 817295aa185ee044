//! The step and the tasks that transcripts show.

use super::support::*;
use crate::{
    model::Time,
    observation::RunningWork,
    providers::running_work::{ToolRoles, running_work},
    transcript::digest::Digest,
};

fn outline(work: RunningWork) -> Vec<String> {
    let step = work.step.map(|step| format!("{}: {}", step.tool, step.text));
    let tasks = work.foreground_tasks.into_iter().chain(work.background_tasks);
    step.into_iter().chain(tasks.map(|task| format!("{} {}", task.kind, task.name))).collect()
}

fn busy_claude(name: &str, pid_file: Value) -> TestSession {
    let session = TestSession::recorded(name);
    session.remove_holder_files();
    session.write_holder_file(std::process::id(), pid_file);
    session
}

#[test]
fn copilots_tasks_are_named_until_they_end() {
    let recorded = |name| outline(TestSession::recorded(name).held().facts().work);
    assert_eq!(recorded("copilot/background-running"), ["command Slow job"]);
    assert_eq!(recorded("copilot/background-agent-running"), ["subagent Inspect readme"]);
    assert!(recorded("copilot/background-done").is_empty());

    // The subagent's own command is not the main agent's step.
    let session = TestSession::recorded("copilot/subagent").held();
    let rest = session.cut_after(r#""toolName":"bash""#);
    assert_eq!(outline(session.facts().work), ["subagent Count files"]);
    session.append(rest);
    assert!(outline(session.facts().work).is_empty());
}

#[test]
fn a_step_begins_when_it_is_allowed_and_ends_with_its_result() {
    for (session, marker, tool) in [
        (TestSession::recorded("copilot/tool-approved").held(), "permission.completed", "bash"),
        (busy_claude("claude/tool-approved", json!({ "status": "busy" })), "call-started", "Bash"),
    ] {
        let rest = session.cut_after(marker);
        let log = std::fs::read_to_string(session.path()).unwrap();
        let allowed: Value = serde_json::from_str(log.lines().next_back().unwrap()).unwrap();
        let work = session.facts().work;
        assert!(work.is_step_start_exact);
        assert_eq!(work.step.as_ref().unwrap().started_at, Time::parse(allowed["timestamp"].as_str().unwrap()));
        assert_eq!(outline(work), [format!("{tool}: touch notes.txt && echo created")]);
        session.append(rest);
        assert_eq!(session.facts().work.step, None);
    }
}

#[test]
fn claudes_subagent_ends_with_its_notification_or_its_process() {
    let session = busy_claude("claude/subagent", json!({ "status": "busy" }));
    let rest = session.cut_after("async_launched");
    assert_eq!(outline(session.facts().work), ["subagent Count files"]);
    session.write_holder_file(std::process::id(), json!({ "status": "busy", "startedAt": "2026-12-26T00:00:00Z" }));
    assert!(outline(session.facts().work).is_empty());
    session.write_holder_file(std::process::id(), json!({ "status": "busy" }));
    session.append(rest);
    assert!(outline(session.facts().work).is_empty());
}

#[test]
fn a_running_call_in_a_database_is_a_step() {
    let step = TestSession::recorded("opencode/v2-approval-pending").facts().work.step.unwrap();
    assert_eq!((&*step.tool, &*step.text), ("shell", r#"# list echo "two spaces""#));
    assert_eq!(TestSession::recorded("opencode/v2-tools").facts().work.step, None);
}

#[test]
fn codexs_command_is_one_step_across_its_polls_and_its_tasks_end() {
    let session = TestSession::recorded("codex/approval-pending");
    let add = |kind: &str, payload: Value| {
        session.append(lines([json!({ "timestamp": "2026-12-25T04:00:00Z", "type": kind, "payload": payload })]));
        let mut digest = Digest::default();
        let provider = session.providers.get("codex").unwrap();
        provider.update_digest(&session.key.native_id, &session.path(), &mut digest).unwrap();
        outline(running_work(
            &digest.turn,
            &ToolRoles { subagent_tools: &[], task_id_argument: Some("session_id") },
            None,
        ))
    };
    let output = |id: &str| {
        let text = "Wall time: 0.5 seconds\nProcess running with session ID 7\nOutput:\n";
        add("response_item", json!({ "type": "function_call_output", "call_id": id, "output": text }))
    };
    let complete = |item: Value| add("event_msg", json!({ "type": "item_completed", "item": item }));

    let command = "touch notes.txt && echo created";
    assert_eq!(output("call_e5f33682e4ac4a99"), [format!("command {command}")]);
    let poll = json!({ "type": "function_call", "name": "write_stdin", "call_id": "poll", "arguments": r#"{"session_id":7}"# });
    assert_eq!(add("response_item", poll), [format!("write_stdin: {command}")]);
    assert_eq!(output("poll"), [format!("command {command}")]);
    // Nothing writes this thread any more, so its command has gone.
    assert!(outline(session.facts().work).is_empty());
    assert!(complete(json!({ "type": "CommandExecution", "process_id": "7" })).is_empty());

    let agents = json!([{ "thread_id": "child", "agent_nickname": "Ada" }]);
    let spawn =
        json!({ "type": "CollabAgentToolCall", "tool": "spawn_agent", "receiver_agents": agents, "prompt": "Count" });
    assert_eq!(complete(spawn), ["subagent Ada: Count"]);
    let text = "<subagent_notification>\n{\"agent_path\":\"child\",\"status\":{\"completed\":\"2\"}}\n</subagent_notification>";
    let notice = json!({ "type": "message", "role": "user", "content": [{ "type": "input_text", "text": text }] });
    assert!(add("response_item", notice).is_empty());
}
