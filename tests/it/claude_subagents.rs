//! What a subagent of Claude Code waits for, from its own log and then from the screen.

use crate::{dialog_answers::recording, support::*};

#[test]
fn a_subagents_request_comes_from_its_log_until_the_screen_shows_its_dialog() {
    let lab = Lab::new([]);
    let session = lab.install_scenario("claude/subagent");
    let subagents = lab.home.join(format!(".claude/projects/-home-user-demo/{session}/subagents"));
    let call = json!({ "type": "tool_use", "id": "call", "name": "Bash", "input": { "command": "touch sub" } });
    let record = json!({ "type": "assistant", "uuid": "asks", "isSidechain": true, "message": { "content": [call] } });
    write(subagents.join("agent-waiting.jsonl"), format!("{record}\n"));
    let agent = lab.agent_process();
    let pid_file = json!({ "sessionId": session, "status": "waiting", "waitingFor": "permission prompt" });
    lab.write_claude_pid_file(agent.pid(), &pid_file);
    let pane = FakePane::agent("w1:p1", "claude", "blocked", Some(&session));
    lab.herdr.state().open(FakePane { foreground: vec![agent.pid()], ..pane });
    let from_log = json!({ "kind": "approval", "text": "touch sub", "subagent": true, "answerable": false });
    lab.row(&session, json!({ "status": "blocked", "requests": [from_log] }));

    lab.herdr.state().pane("w1:p1").unwrap().screen = recording("claude-subagent-approval");
    lab.row(&session, json!({ "requests": [{ "kind": "dialog", "subagent": true, "answerable": true }] }));
}
