//! Shapes that the recordings lack: those of older versions, and ones that others have reported.

use super::support::*;

fn event(kind: &str, message: &str) -> Value {
    json!({"type": "event_msg", "payload": {"type": kind, "message": message}})
}

fn bare(role: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "content": [{"type": "output_text", "text": text}]})
}

fn item(role: &str, text: &str) -> Value {
    json!({"type": "response_item", "payload": bare(role, text)})
}

#[test]
fn claude_prompts_without_an_origin_are_told_from_injected_text() {
    let contents = [
        json!("typed"),
        json!("<command-name>/cost</command-name>"),
        json!("<local-command-stdout>$1</local-command-stdout>"),
        json!("<bash-input>ls</bash-input>"),
        json!("<task-notification>done</task-notification>"),
        json!([{"type": "text", "text": "[Request interrupted by user]"}]),
        json!([{"type": "tool_result", "content": "output"}, {"type": "text", "text": "context"}]),
        json!([{"type": "text", "text": "<ide_opened_file>a</ide_opened_file>"}, {"type": "text", "text": "<b>too</b>"}]),
    ];
    let mut records: Vec<Value> = contents.into_iter().map(|content| claude("user", "", None, content)).collect();
    for flag in ["isMeta", "isCompactSummary"] {
        records.push(json!({"type": "user", flag: true, "message": {"content": "not typed"}}));
    }
    for (id, record) in records.iter_mut().enumerate() {
        record["uuid"] = json!(id.to_string());
        record["parentUuid"] = json!(id.checked_sub(1).map(|parent| parent.to_string()));
    }
    records.push(
        json!({"type": "user", "uuid": "s", "parentUuid": null, "isSidechain": true, "message": {"content": "sub"}}),
    );
    let session = TestSession::with_log("claude", lines(records));
    assert_eq!(session.messages(), ["typed", "<b>too</b>"]);
    assert_eq!(texts(&session.whole_page(), EntryKind::Notice), ["/cost", "! ls", "Interrupted"]);
}

#[test]
fn two_replies_to_one_prompt_are_both_shown() {
    let reply = |id| claude("assistant", id, Some("r0"), json!([{"type": "text", "text": id}]));
    let rest = lines([reply("first"), reply("second"), claude("user", "u", Some("second"), json!("go on"))]);
    let session = TestSession::with_log("claude", prompt("claude", 0, None, "hi") + &rest);
    assert_eq!(session.messages(), ["hi", "first", "second", "go on"]);
}

#[test]
fn each_codex_message_appears_once_however_it_was_recorded() {
    let user = |text| event("user_message", text);
    let agent = |text| event("agent_message", text);
    let context = || item("user", "<environment_context>x</environment_context>");
    let undo = json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}});
    let turn = |text| vec![item("user", text), user(text), agent("ok"), item("assistant", "ok")];
    for (records, wanted) in [
        (vec![user("hi"), agent("hello")], &["hi", "hello"][..]),
        (vec![context(), item("developer", "rules"), item("user", "hi"), item("assistant", "hello")], &["hi", "hello"]),
        ([turn("hi"), vec![item("assistant", "alone")]].concat(), &["hi", "ok", "alone"]),
        ([turn("again"), turn("again")].concat(), &["again", "ok", "again", "ok"]),
        (vec![item("assistant", "same"), agent("same"), item("assistant", "same"), agent("same")], &["same", "same"]),
        ([turn("a"), turn("b"), vec![undo.clone()], turn("c")].concat(), &["a", "ok", "c", "ok"]),
        ([turn("a"), turn("b"), turn("c"), vec![undo.clone(), undo]].concat(), &["a", "ok"]),
        (
            vec![
                json!({"id": ID, "instructions": null}),
                json!({"record_type": "state"}),
                bare("user", "hi"),
                bare("assistant", "yes"),
            ],
            &["hi", "yes"],
        ),
    ] {
        assert_eq!(TestSession::with_log("codex", lines(records)).messages(), wanted);
    }
}

#[test]
fn a_codex_history_whose_base_is_gone_or_is_itself_says_what_is_missing() {
    for base in ["gone", ID, "../x"] {
        let header =
            json!({"type": "session_meta", "payload": {"history_base": {"thread_id": base, "end_byte_offset": 9}}});
        let session = TestSession::with_log("codex", lines([header, event("user_message", "hi")]));
        assert_eq!(session.messages(), ["hi"]);
        assert_eq!(gaps(&session.whole_page()), [(GapKind::Missing, None)]);
    }
}

#[test]
fn pis_first_format_has_no_links_and_reads_in_file_order() {
    let message =
        |role| json!({"type": "message", "message": {"role": role, "content": [{"type": "text", "text": role}]}});
    let session = TestSession::with_log(
        "pi",
        lines([json!({"type": "session", "id": ID}), message("user"), message("assistant")]),
    );
    assert_eq!(session.messages(), ["user", "assistant"]);
    assert_eq!(fuzz::forwards(&session.providers, &session.key, 1).unwrap(), session.whole_page().entries);
}
