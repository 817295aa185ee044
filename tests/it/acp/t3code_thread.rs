//! A thread in t3code, which folds finished turns, keeps its own history and adds to prompts.

use super::*;

/// Sends a prompt while a turn is open, as t3code 0.0.33 does.
fn steer(client: &mut AcpClient, text: &str) -> u64 {
    client.call("session/set_config_option", json!({ "sessionId": client.session }));
    client.start_prompt(text)
}

fn reload(lab: &Lab, session: &str) -> AcpClient {
    let mut client = AcpClient::old_t3code(lab.spawn(&["acp", "--control"]));
    client.load(session);
    client
}

#[test]
fn a_turn_typed_in_the_terminal_stays_in_sight_below_what_was_there() {
    let (lab, _sidecar, _) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let mut client = open_thread(&lab);
    assert_has(&client.last_message(), "rename this thread to `copilot: ");
    lab.prompt("native", "typed there");
    bridge.state(json!({ "turn": "theirs" }));
    client.wait_for_last_message("**Working** since");

    lab.ask_to_run("native", "call", "ls");
    lab.approve("native", "call");
    let result = json!({ "toolCallId": "call", "success": true, "result": { "content": "notes.txt" } });
    lab.append_event("native", "tool.execution_complete", result);
    bridge.state(json!({}));
    lab.row("native", json!({ "status": "idle" }));
    lab.answer("native", "its answer");
    let message = client.wait_for_last_message("its answer");
    assert_in_order(&message, &["earlier answer", "**You:** typed there", "`ls` · completed", "its answer"]);
    assert_lacks(&message, "**Working**");
    let updates = [client.updates("tool_call"), client.updates("tool_call_update")].concat();
    let result = updates.iter().find(|update| update["status"] == "completed").unwrap();
    assert_eq!(result["content"][0]["content"]["text"], "notes.txt");

    client.prompt("/ls");
    assert_lacks(&client.last_message(), "its answer");
}

#[test]
fn a_restarted_thread_shows_only_what_it_missed_and_its_open_request() {
    let (lab, _sidecar, _) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let mut first = open_thread(&lab);
    lab.answer("native", "seen answer");
    first.wait_for_last_message("seen answer");
    first.prompt("/ls");
    let session = first.session.clone();
    drop(first);

    lab.answer("native", "missed answer");
    block(&lab, &mut bridge, "a", "rm x");
    // No prompt follows if t3code loads the thread for a click on an old card.
    let mut second = reload(&lab, &session);
    second.permission_request(0);
    assert_in_order(&second.agent_text(), &["**Live again**", "missed answer", "> rm x"]);
    for shown in ["earlier", "seen answer"] {
        assert_lacks(&second.agent_text(), shown);
    }
    drop(second);

    bridge.state(json!({}));
    lab.answer("native", "last answer");
    let history = reload(&lab, &session).prompt("/history");
    for text in ["earlier answer", "last answer"] {
        assert_eq!(history.matches(text).count(), 1, "{history}");
    }
}

#[test]
fn an_edits_notice_is_neither_lost_nor_repeated_across_a_restart() {
    let (lab, _sidecar, _) = lab();
    let _bridge = lab.bridge("w1:p1", "native");
    let notice = "`a.txt` · completed";
    let call = json!({ "toolCallId": "edit", "name": "edit", "arguments": { "path": "a.txt" } });
    lab.append_event("native", "assistant.message", json!({ "content": "", "toolRequests": [call] }));
    let mut first = open_thread(&lab);
    let result = json!({ "toolCallId": "edit", "success": true, "result": { "content": "saved" } });
    lab.append_event("native", "tool.execution_complete", result);
    // The notice waits for other news, which does not come before the restart.
    first.wait_for_updates("tool_call", 1);
    assert_lacks(&first.agent_text(), notice);
    let session = first.session.clone();
    drop(first);

    let mut second = reload(&lab, &session);
    assert_eq!(second.prompt("/ls").matches(notice).count(), 1, "{}", second.agent_text());
    drop(second);

    let shown = reload(&lab, &session).prompt("/ls");
    assert_has(&shown, "**Live again**");
    assert_lacks(&shown, notice);
}

#[test]
fn a_thread_that_an_earlier_version_bound_opens_and_repeats_nothing() {
    let (lab, _sidecar, id) = lab();
    let thread = "11111111-1111-4111-8111-111111111111";
    write(lab.state.join(format!("acp/{thread}.json")), json!({ "format": 1, "conversation_id": id }).to_string());
    let mut client = reload(&lab, &format!("thread-{thread}"));
    client.wait_for_last_message("`/history` shows what it has missed");
    lab.answer("native", "new answer");
    client.wait_for_text("new answer");
    assert_lacks(&client.agent_text(), "earlier");
}

#[test]
fn stop_withdraws_the_second_prompt_and_interrupts_the_first() {
    let (lab, _sidecar, _) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let mut client = open_thread(&lab);
    client.start_prompt("first");
    bridge.apply(json!({ "turn": "ours" }));
    lab.row("native", json!({ "turn": { "id": "ours" } }));
    let second = steer(&mut client, "second");
    client.wait_for_text("**Queued** until the agent is idle: `second`");
    client.cancel();
    assert_includes(&bridge.apply(json!({})), json!({ "call": "interrupt", "args": { "turn": "ours" } }));
    assert_eq!(client.reply(second)["result"]["stopReason"], "cancelled");
    assert_has(&client.last_message(), "**Withdrawn:**");
    assert_lacks(&client.last_message(), "Queued");
    lab.row("native", json!({ "queued_prompts": [] }));
    lab.prompt("native", "typed there");
    client.wait_for_last_message("typed there");
    lab.answer("native", "afterwards");
    assert_eq!(client.wait_for_last_message("afterwards"), "> **In answer to** `typed there`\n\nafterwards\n\n");
}

#[test]
fn a_held_prompt_is_named_and_gets_its_own_heading_when_it_runs() {
    let (lab, _sidecar, _) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let mut client = open_thread(&lab);
    bridge.state(json!({ "turn": "theirs" }));
    lab.row("native", json!({ "turn": { "id": "theirs" } }));
    client.start_prompt("later");
    client.wait_for_text("**Queued**");
    let interrupt = steer(&mut client, "/interrupt");
    bridge.apply(json!({}));
    client.reply(interrupt);
    client.wait_for_last_message("**Held** since the interrupt, and sent after your next prompt: `later`");
    lab.prompt("native", "later");
    client.wait_for_last_message("**You:** later");
}

#[test]
fn only_the_users_words_of_a_prompt_from_t3code_reach_the_agent() {
    let (lab, _sidecar, id) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let newer = json!({ "protocolVersion": 2, "info": { "name": "t3-code", "version": "0.0.0" } });
    let mut client = AcpClient::new(lab.spawn(&["acp", "--control"]), newer);
    client.load(&id);
    let prompt = |text: &str| {
        let last = "<runtime_info>Where you run.</runtime_info>\n\n<more>Rules.</more>";
        json!({ "sessionId": id, "prompt": [{ "type": "text", "text": text }, { "type": "text", "text": last }] })
    };
    client.call("session/prompt", prompt("/open"));
    assert_has(&client.agent_text(), "Conversations in herdr");

    let words = "Explain </user_request> and <runtime_info>";
    let wrapped =
        format!("<t3_code_instructions>\nModes.\n</t3_code_instructions>\n\n<user_request>\n{words}\n</user_request>");
    client.send_request("session/prompt", prompt(&wrapped));
    assert_has(&bridge.apply(json!({ "turn": "ours" })).to_string(), &json!(words).to_string());
}
