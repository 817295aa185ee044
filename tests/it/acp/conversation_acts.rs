//! Modes, models, and the commands that act on a whole conversation.

use super::*;
use crate::{resuming::add_ended_conversation, support::bridge::settings};

fn offered_commands(client: &AcpClient) -> Vec<String> {
    let newest = client.updates("available_commands_update").pop().unwrap();
    let commands = newest["availableCommands"].as_array().unwrap();
    commands.iter().map(|command| command["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn an_editor_sets_the_mode_and_the_model_and_follows_the_terminal() {
    let (lab, _sidecar, id) = lab();
    let mut bridge = lab.bridge_with_settings("w1:p1", "native");
    let mut client = AcpClient::plain(lab.spawn(&["acp", "--control"]));
    let modes = json!({ "currentModeId": "default", "availableModes": [{ "id": "default" }, { "id": "plan" }] });
    let options = json!([{ "id": "mode" }, { "id": "model", "category": "model", "currentValue": "small" }]);
    assert_includes(&client.load(&id)["result"], json!({ "modes": modes, "configOptions": options }));

    let call = client.send_request("session/set_mode", json!({ "sessionId": id, "modeId": "plan" }));
    assert_includes(&bridge.apply(settings("small", "plan")), json!({ "call": "mode", "args": { "name": "plan" } }));
    assert_eq!(client.reply(call)["result"], json!({}));
    let params = json!({ "sessionId": id, "configId": "model", "value": "large" });
    let call = client.send_request("session/set_config_option", params);
    assert_includes(&bridge.apply(settings("large", "plan")), json!({ "call": "model", "args": { "name": "large" } }));
    let options = json!([{ "currentValue": "plan" }, { "currentValue": "large" }]);
    assert_includes(&client.reply(call)["result"], json!({ "configOptions": options }));

    let call = client.send_request("session/set_mode", json!({ "sessionId": id, "modeId": "default" }));
    let ignored = bridge.next_call();
    bridge.reply(&ignored, "not_changed");
    assert_has(client.reply(call)["error"]["message"].as_str().unwrap(), "refused the change");
    let refusal = client.call("session/set_mode", json!({ "sessionId": id, "modeId": "reckless" }));
    assert_has(refusal["error"]["message"].as_str().unwrap(), "skips approvals");

    bridge.state(settings("large", "reckless"));
    client.wait_for_text("Mode `reckless` · **Skips approvals:**");
    client.wait_for_updates("current_mode_update", 3);
    let seen: Vec<_> = client.updates("current_mode_update").iter().map(|update| &update["currentModeId"]).collect();
    assert_eq!(seen, ["default", "plan", "reckless"]);
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_read_only_session_shows_the_mode_and_changes_nothing() {
    let (lab, _sidecar, id) = lab();
    let mut bridge = lab.bridge_with_settings("w1:p1", "native");
    let mut client = AcpClient::plain(lab.spawn(&["acp"]));
    assert_includes(&client.load(&id)["result"], json!({ "modes": { "availableModes": [{ "id": "default" }] } }));
    let refusal = client.call("session/set_mode", json!({ "sessionId": id, "modeId": "plan" }));
    assert_has(refusal["error"]["message"].as_str().unwrap(), "read-only");
    for command in ["/compact", "/clear", "/mode plan", "/model large", "/resume"] {
        assert_has(&client.prompt(command), "read-only");
    }
    assert_eq!(offered_commands(&client), ["screen", "history", "diff", "follow"]);
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn what_t3code_sets_before_a_prompt_never_reaches_the_agent() {
    let (lab, _sidecar, id) = lab();
    let mut bridge = lab.bridge_with_settings("w1:p1", "native");
    bridge.state(settings("large", "plan"));
    lab.row("native", json!({ "mode": "plan" }));
    let newer = json!({ "protocolVersion": 2, "info": { "name": "t3-code", "version": "0.0.0" } });
    let mut imported = AcpClient::new(lab.spawn(&["acp", "--control"]), newer);
    assert_eq!(imported.load(&id)["result"], json!({}));
    for mut client in [imported, open_thread(&lab)] {
        assert_has(&client.agent_text(), "Model `large` · Mode `plan`");
        let session = client.session.clone();
        client.call("session/set_mode", json!({ "sessionId": session, "modeId": "default" }));
        for (option, value) in [("mode", "default"), ("model", "small")] {
            let params = json!({ "sessionId": session, "configId": option, "value": value });
            assert_eq!(client.call("session/set_config_option", params)["result"], json!({ "configOptions": [] }));
        }
        assert_has(&client.prompt("/mode"), "The mode in use is `plan`.");
        assert!(client.updates("current_mode_update").is_empty() && client.updates("config_option_update").is_empty());
    }
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn the_commands_are_named_acts_and_are_offered_only_while_the_agent_has_them() {
    let (lab, _sidecar, _) = lab();
    let mut bridge = lab.bridge_with_settings("w1:p1", "native");
    let mut client = open_thread(&lab);
    assert!(offered_commands(&client).ends_with(&["compact", "clear", "model", "mode"].map(String::from)));
    let listed = client.prompt("/mode");
    assert_has(&listed, "`/mode plan`");
    assert_lacks(&listed, "reckless");
    assert_has(&client.prompt("/mode reckless"), "**Nothing was done:**");
    assert_has(&client.prompt("/compact keep the tests"), "**Nothing was done:**");

    let turn = client.start_prompt("/model large");
    assert_eq!(bridge.apply(settings("large", "default"))["call"], "model");
    client.reply(turn);
    assert_has(&client.agent_text(), "**Switched** to the model `large`");
    let turn = client.start_prompt("/compact");
    assert_eq!(bridge.apply(json!({ "turn": "c1", "activity": "compacting" }))["call"], "compact");
    client.wait_for_text("**Compacting**");
    bridge.state(json!({}));
    client.reply(turn);

    for command in ["/compact", "/clear", "/model small", "/mode plan", "/resume now"] {
        assert_has(&client.prompt(command), "**Nothing was done:**");
    }
    assert_eq!(offered_commands(&client).last().unwrap(), "interrupt");
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn after_clear_a_thread_shows_the_new_conversation_also_in_a_new_process() {
    let (lab, _sidecar, _) = lab();
    let bridge = lab.bridge_with_settings("w1:p1", "native");
    let mut client = open_thread(&lab);
    let turn = client.start_prompt("/clear");
    let bridge = lab.play_clear(bridge, "w1:p1", "next");
    client.reply(turn);
    assert_has(&client.agent_text(), "**Cleared:**");
    lab.prompt("next", "typed afterwards");
    lab.answer("next", "a fresh answer");
    client.wait_for_text("a fresh answer");
    assert_lacks(&client.agent_text(), "**Ended:**");

    let mut restarted = AcpClient::old_t3code(lab.spawn(&["acp", "--control"]));
    restarted.load(&client.session);
    restarted.start_prompt("go on");
    assert_includes(&bridge.next_call(), json!({ "call": "prompt", "args": { "text": "go on" } }));
}

#[test]
fn only_resume_starts_an_ended_conversation_again() {
    let lab = Lab::new([]);
    lab.configure("[managed]\nmax = 0");
    let _sidecar = lab.serve();
    let (native, row) = add_ended_conversation(&lab);
    let mut client = AcpClient::plain(lab.spawn(&["acp", "--control"]));
    client.load(row["id"].as_str().unwrap());
    assert_has(&client.prompt("go on"), "put /resume before your message");
    assert_eq!(offered_commands(&client).last().unwrap(), "resume");
    assert_eq!(lab.ok(&["status"])["managed"]["queued"], 0);

    assert_in_order(&client.prompt("/resume"), &["**Resuming**", "**Starting:**"]);
    lab.row(&native, json!({ "id": row["id"], "phase": "queued" }));
    assert_eq!(offered_commands(&client).last().unwrap(), "interrupt");
}
