//! What an agent whose process is alive is doing.

use super::support::*;

/// The activity without its turn and requests.
fn outline(facts: FileFacts) -> Option<Activity> {
    facts.activity.map(|activity| Activity { turn: None, requests: Vec::new(), ..activity })
}

fn plain(status: Status) -> Activity {
    Activity { status, ..Activity::default() }
}

fn in_background() -> Activity {
    Activity { background_work: true, ..plain(Status::Idle) }
}

fn waiting(kind: WaitKind, tool: Option<&str>, subject: Option<&str>) -> Activity {
    let subject = subject.map(str::to_owned);
    let (command, question) = if kind == WaitKind::Approval { (subject, None) } else { (None, subject) };
    let waiting_for = Some(WaitingFor { kind, tool: tool.map(str::to_owned), command, question });
    Activity { waiting_for, ..plain(Status::Blocked) }
}

fn approval(tool: &str, command: &str) -> Activity {
    waiting(WaitKind::Approval, Some(tool), Some(command))
}

fn question(tool: &str, text: &str) -> Activity {
    waiting(WaitKind::Question, Some(tool), Some(text))
}

#[test]
fn every_held_recording_shows_what_its_agent_was_doing() {
    for name in recordings(&["copilot", "claude"]) {
        let wanted = match &*name {
            "claude/approval-pending" => approval("Bash", "touch notes.txt && echo created"),
            "copilot/approval-pending" => approval("bash", "touch notes.txt && echo created"),
            "copilot/killed-during-approval" => approval("bash", "touch scratch.txt"),
            "copilot/parallel-approvals" => approval("bash", "touch one.txt"),
            "copilot/subagent-approval-pending" => approval("bash", "touch marker.txt"),
            "copilot/ask-user-pending" => question("ask_user", "Which colour?"),
            "copilot/plan-review-pending" => question("exit_plan_mode", "Add one test."),
            "copilot/background-running" | "copilot/background-agent-running" | "copilot/steering" => in_background(),
            "copilot/working-streaming" | "copilot/working-tool-running" => plain(Status::Working),
            // A process that still holds a session after shutting it down is exiting, not idle.
            "copilot/chat-clean-exit" | "copilot/clear-old" => {
                assert_eq!(outline(TestSession::recorded(&name).held().facts()), None, "{name}");
                continue;
            }
            _ => plain(Status::Idle),
        };
        let is_approval = wanted.waiting_for.as_ref().is_some_and(|asked| asked.kind == WaitKind::Approval);
        assert_eq!(is_approval, expected(&name)["pending_approval"], "{name}");
        assert_eq!(outline(TestSession::recorded(&name).held().facts()), Some(wanted), "{name}");
    }
}

#[test]
fn facts_kept_up_line_by_line_are_those_of_a_first_read() {
    for name in recordings(&["copilot/background", "copilot/resume", "copilot/parallel", "claude/sub", "claude/app"]) {
        let session = TestSession::recorded(&name).held();
        let log = std::fs::read(session.path()).unwrap();
        let mut scanner = session.scanner();
        write(&session.path(), b"");
        for line in log.split_inclusive(|byte| *byte == b'\n') {
            for half in line.chunks(line.len().div_ceil(2)) {
                session.append(half);
                assert_eq!(session.facts_from(&mut scanner), session.facts(), "{name}");
            }
        }
    }
}

#[test]
fn a_rewritten_log_leaves_nothing_of_the_old_one() {
    let session = TestSession::recorded("copilot/approval-pending").held();
    let mut scanner = session.scanner();
    let old = session.facts_from(&mut scanner);
    write(&session.path(), lines([copilot("session.start", json!({}))]).as_bytes());
    let new = session.facts_from(&mut scanner);
    assert_eq!((outline(new.clone()), new.last_message), (Some(plain(Status::Idle)), None));
    assert_ne!(new.revision, old.revision);
}

#[test]
fn copilot_follows_dialogs_and_shells_event_by_event() {
    let start = |id: &str, tool: &str, arguments| {
        copilot("tool.execution_start", json!({"toolCallId": id, "toolName": tool, "arguments": arguments}))
    };
    let run = |id: &str| start(id, "bash", json!({"command": id}));
    let ask =
        |id: &str| copilot("permission.requested", json!({"requestId": id, "permissionRequest": {"toolCallId": id}}));
    let answer = |id: &str| copilot("permission.completed", json!({"requestId": id}));
    let result =
        |text: &str| copilot("tool.execution_complete", json!({"toolCallId": "x", "result": {"content": text}}));
    let notify = |kind: &str| copilot("system.notification", json!({"kind": {"type": kind, "shellId": "7"}}));
    let event = |kind| copilot(kind, json!({}));
    let started = || result("<command started in background with shellId: 7>");
    let steps = [
        (vec![event("user.message"), event("assistant.turn_start")], plain(Status::Working)),
        (vec![run("one"), run("two"), run("three"), ask("three"), ask("one"), ask("two")], approval("bash", "three")),
        (vec![answer("three")], approval("bash", "one")),
        (vec![copilot("session.resume", json!({"sessionWasActive": true}))], approval("bash", "one")),
        (vec![event("abort"), event("assistant.turn_end")], plain(Status::Idle)),
        (vec![started()], in_background()),
        (vec![notify("shell_completed")], plain(Status::Idle)),
        (vec![started(), start("y", "stop_bash", json!({"shellId": "7"}))], plain(Status::Idle)),
        (vec![result("<command started in detached background with shellId: 7>")], in_background()),
        (vec![notify("shell_detached_completed")], plain(Status::Idle)),
        (vec![started(), result("done\n<shellId: 7 completed with exit code 0>")], plain(Status::Idle)),
        (vec![started(), event("session.resume")], plain(Status::Idle)),
    ];
    let session = TestSession::with_log("copilot", "").held();
    for (index, (events, wanted)) in steps.into_iter().enumerate() {
        session.append(lines(events));
        assert_eq!(outline(session.facts()), Some(wanted), "step {index}");
    }
}

#[test]
fn copilots_own_flag_settles_background_work_that_the_log_cannot() {
    let flag = |session: &TestSession, working| {
        let state =
            json!({session.key.native_id.as_str(): {"working": working, "refreshedAt": "2099-01-01T00:00:00Z"}});
        write(&session.home().join("open-sessions-state.json"), state.to_string().as_bytes());
        outline(session.facts()).unwrap()
    };
    assert_eq!(flag(&TestSession::recorded("copilot/background-running").held(), false), plain(Status::Idle));

    let noise =
        prompt("copilot", 0, None, "go") + &lines([copilot("model.note", json!("x".repeat(40_000)))]).repeat(30);
    let long = TestSession::with_log("copilot", noise + &lines([copilot("assistant.turn_end", json!({}))])).held();
    assert_eq!((flag(&long, true), flag(&long, false)), (in_background(), plain(Status::Idle)));
}

#[test]
fn claude_is_doing_what_its_pid_file_says_with_details_from_its_log() {
    let call = |name: &str, input| {
        claude("assistant", "a", None, json!([{"type": "tool_use", "id": name, "name": name, "input": input}]))
    };
    let bash = || call("Bash", json!({"command": "make"}));
    let ask = call("AskUserQuestion", json!({"questions": [{"question": "Which colour?"}]}));
    let task = || json!({"type": "user", "toolUseResult": {"isAsync": true, "agentId": "t1"}, "timestamp": 2000});
    let done = json!({"type": "queue-operation", "content": "<task-notification><task-id>t1</task-id>"});
    let stop = call("TaskStop", json!({"task_id": "t1"}));
    let waits_for = |what| json!({"status": "waiting", "waitingFor": what});
    let idle_since = |millis| json!({"status": "idle", "startedAt": millis});
    for (state, log, wanted) in [
        (json!({"status": "busy"}), vec![bash()], Some(plain(Status::Working))),
        (json!({"status": "shell"}), vec![], Some(in_background())),
        (json!({"status": "something new"}), vec![], None),
        (waits_for("permission prompt"), vec![bash()], Some(approval("Bash", "make"))),
        (waits_for("permission prompt"), vec![], Some(waiting(WaitKind::Approval, None, None))),
        (waits_for("input needed"), vec![bash(), ask], Some(question("AskUserQuestion", "Which colour?"))),
        (waits_for("dialog open"), vec![bash()], Some(waiting(WaitKind::Question, None, None))),
        (idle_since(1000), vec![task()], Some(in_background())),
        (idle_since(3000), vec![task()], Some(plain(Status::Idle))),
        (idle_since(1000), vec![task(), done], Some(plain(Status::Idle))),
        (idle_since(1000), vec![task(), stop], Some(plain(Status::Idle))),
    ] {
        let session = TestSession::with_log("claude", lines(log));
        session.write_holder_file(std::process::id(), state.clone());
        assert_eq!(outline(session.facts()), wanted, "{state}");
    }
}

#[test]
fn a_chosen_title_outranks_a_generated_one_and_the_first_prompt() {
    let session = TestSession::with_log("claude", prompt("claude", 0, None, "typed"));
    for (record, title) in [
        (json!({"type": "ai-title", "aiTitle": "generated"}), "generated"),
        (json!({"type": "custom-title", "customTitle": "chosen"}), "chosen"),
        (json!({"type": "ai-title", "aiTitle": "generated again"}), "chosen"),
    ] {
        session.append(lines([record]));
        assert_eq!(session.facts().title.as_deref(), Some(title));
    }
}
