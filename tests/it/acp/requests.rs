//! Showing and answering requests, with and without t3code's card.

use super::*;

const DEAD_CARD: &str = "The card below is out of date";

fn card_text(card: &Value) -> &str {
    card["params"]["toolCall"]["rawInput"]["command"].as_str().unwrap()
}

/// Makes the agent wait for a form with one field, and returns the request's short id.
fn ask(lab: &Lab, bridge: &mut FakeBridge, question: &str, field: Value) -> String {
    let schema = json!({ "properties": { "field": field }, "required": ["field"] });
    let data = json!({ "requestId": question, "message": question, "requestedSchema": schema });
    bridge.state(json!({ "turn": "t1", "requests": [{ "type": "elicitation.requested", "data": data }] }));
    let row = lab.row("native", json!({ "requests": [{ "answerable": true, "questions": [{ "text": question }] }] }));
    row["requests"][0]["id"].as_str().unwrap()[..8].to_owned()
}

fn colours() -> Value {
    json!({ "type": "string", "enum": ["Red", "Blue"], "description": "![for the door](http://images.test/a.png)" })
}

#[test]
fn a_card_has_no_allow_option_and_stands_only_under_its_own_request() {
    let (lab, _sidecar, _) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let mut client = open_thread(&lab);
    bridge.report_approvals(&[("a", "rm first"), ("b", "rm second")]);
    let first = client.permission_request(0);
    assert_lacks(&client.last_message(), "earlier answer");
    assert_includes(&first["params"], json!({ "options": [{ "kind": "reject_once" }] }));
    assert_eq!(card_text(&first), "rm first");

    assert_in_order(&client.last_message(), &["> rm first", "Another request waits"]);

    // The prompt reaches the transcript only after its request was shown.
    lab.prompt("native", "late prompt");
    bridge.report_approvals(&[("a", "rm first"), ("b", "rm second"), ("x", "rm more")]);
    let message = client.wait_for_last_message("2 other requests wait");
    assert_in_order(&message, &["> rm first", "on the card below"]);
    assert_lacks(&message, "/approve");

    // The requests are answered in the agent's terminal.
    block(&lab, &mut bridge, "b", "rm second");
    client.wait_for_last_message(DEAD_CARD);
    block(&lab, &mut bridge, "c", "rm third");
    lab.answer("native", "some words");
    let message = client.wait_for_last_message("some words");
    assert_in_order(&message, &["some words", DEAD_CARD, "Another request waits"]);
    assert_lacks(&message, "rm ");
    assert_eq!(client.permission_requests().len(), 1);

    client.choose_option(&first, "allow-once");
    let third = client.permission_request(1);
    assert_eq!(card_text(&third), "rm third");
    assert_in_order(&client.last_message(), &["**Nothing was done:** that request has been answered", "> rm third"]);
    client.choose_option(&third, "allow-always");
    assert_has(&bridge.apply(json!({})).to_string(), "\"c\"");
    let message = client.wait_for_last_message("**Approved** `rm third`");
    assert_in_order(&message, &["earlier answer", "late prompt", "some words"]);
    assert_lacks(&message, "Waits for");
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn only_the_cards_always_button_grants_the_rule() {
    let (lab, _sidecar, _) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let mut client = open_thread(&lab);
    for (number, button, answer) in [(0, "allow-once", "approve-once"), (1, "allow-always", "approve-for-session")] {
        bridge.report_approval_with_rule(button);
        let card = client.permission_request(number);
        assert_has(&client.last_message(), "until Copilot exits");
        client.choose_option(&card, button);
        assert_eq!(bridge.apply(json!({}))["args"]["answer"]["kind"], answer);
    }
}

#[test]
fn a_short_card_hides_no_warning_and_a_request_that_is_cut_gets_none() {
    let (lab, _sidecar, _) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let mut client = open_thread(&lab);
    let cut_command = "x".repeat(300_000);
    bridge.report_approvals(&[("a", &cut_command)]);
    assert_lacks(&client.wait_for_last_message("Only the agent's terminal can approve it"), "card below");

    let permission = json!({ "kind": "shell", "fullCommandText": "ls", "requestSandboxBypass": true });
    let data = json!({ "requestId": "b", "permissionRequest": permission });
    bridge.state(json!({ "turn": "t1", "requests": [{ "type": "permission.requested", "data": data }] }));
    let card = client.permission_request(0);
    assert_in_order(card_text(&card), &["read it above", "a warning", "\nls"]);
    assert_in_order(&client.last_message(), &["Warning", "sandbox", "> ls"]);
}

#[test]
fn the_only_question_takes_a_plain_reply_or_an_answer_without_its_id() {
    let (lab, _sidecar, _) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let mut client = open_thread(&lab);
    let mut earlier_id = "0".repeat(8);
    for (question, reply) in [("Door?", "Blue"), ("Wall?", "2"), ("Roof?", "/answer Blue"), ("Gate?", "/answer ID 2")] {
        let id = ask(&lab, &mut bridge, question, colours());
        let message = client.wait_for_last_message(&format!("`/deny {id}`"));
        assert_in_order(&message, &["> ```text", question, "for the door", "2. Blue", "> ```", "Reply with your"]);
        for mistake in [&format!("/answer {earlier_id} Red"), "/anwser Red", "7"] {
            client.prompt(mistake);
            assert_in_order(&client.last_message(), &["Nothing was done", question]);
        }
        let turn = client.start_prompt(&reply.replace("ID", &id));
        assert_has(&bridge.apply(json!({})).to_string(), r#"{"field":"Blue"}"#);
        client.reply(turn);
        earlier_id = id;
    }
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn an_id_that_is_cut_short_does_not_become_part_of_the_answer() {
    let (lab, _sidecar, _) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let id = ask(&lab, &mut bridge, "Name?", json!({ "type": "string" }));
    let mut client = open_thread(&lab);
    for length in [4, 7] {
        assert_has(&client.prompt(&format!("/answer {} Grace", &id[..length])), "that id is cut short");
    }
    client.start_prompt(&format!("/answer {id} Ada"));
    assert_has(&bridge.apply(json!({})).to_string(), r#"{"field":"Ada"}"#);
}

#[test]
fn a_prompt_does_not_answer_a_question_that_its_thread_had_not_shown() {
    let (lab, _sidecar, _) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let session = open_thread(&lab).session;
    ask(&lab, &mut bridge, "Name?", json!({ "type": "string" }));
    let mut client = AcpClient::old_t3code(lab.spawn(&["acp", "--control"]));
    client.load(&session);
    client.prompt("now run the tests");
    assert_in_order(&client.last_message(), &["Nothing was done", "Name?"]);
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_secret_is_not_taken_through_a_thread() {
    let (lab, _sidecar, _) = lab();
    let mut bridge = lab.bridge("w1:p1", "native");
    let id = ask(&lab, &mut bridge, "Token?", json!({ "type": "string", "writeOnly": true }));
    let mut client = open_thread(&lab);
    assert_has(&client.last_message(), "it asks for a secret");
    for text in ["hunter2", "/answer hunter2", &format!("/answer {id} hunter2")] {
        assert_has(&client.prompt(text), "a secret can only be answered in the terminal");
    }
    assert_lacks(&client.agent_text(), "hunter2");
    bridge.assert_nothing_was_sent(&lab);
}
