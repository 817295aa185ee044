//! The scripted model's replies as server-sent events, in the format of each API.

use serde_json::{Value, json};

use super::model_script::ModelReply;

const OUTPUT_TOKENS: u64 = 30;

/// Takes a reply, a unique key, and the number of input tokens to report.
pub type Encoder = fn(&ModelReply, &str, u64) -> EncodedReply;

pub struct EncodedReply {
    pub opening: String,
    /// A streamed answer has one of these for each word.
    pub pieces: Vec<String>,
    pub ending: String,
    /// What a real server sends in a later packet, when the agent has already begun to carry out a tool call.
    pub closing_events: String,
}

impl EncodedReply {
    fn new(opening: &[Value], pieces: impl IntoIterator<Item = Value>, ending: &[Value]) -> Self {
        Self {
            opening: opening.iter().map(encode_event).collect(),
            pieces: pieces.into_iter().map(|piece| encode_event(&piece)).collect(),
            ending: ending.iter().map(encode_event).collect(),
            closing_events: String::new(),
        }
    }
}

fn encode_event(event: &Value) -> String {
    match event["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    }
}

/// Encodes a reply for the Chat Completions API, which Copilot and OpenCode use.
pub fn chat_completions(reply: &ModelReply, key: &str, input_tokens: u64) -> EncodedReply {
    let mut deltas: Vec<_> =
        reply.pieces().iter().map(|text| json!({ "role": "assistant", "content": text })).collect();
    let mut finish_reason = "stop";
    if let ModelReply::Call { tool, arguments, .. } = reply {
        let function = json!({ "name": tool, "arguments": arguments.to_string() });
        let calls = json!([{ "index": 0, "id": format!("call_{key}"), "type": "function", "function": function }]);
        deltas.push(json!({ "role": "assistant", "tool_calls": calls }));
        finish_reason = "tool_calls";
    }
    let created = jiff::Timestamp::now().as_second();
    let chunk = |choice: Value| json!({ "id": key, "object": "chat.completion.chunk", "created": created, "model": "scripted", "choices": [choice] });
    let pieces = deltas.iter().map(|delta| chunk(json!({ "index": 0, "delta": delta, "finish_reason": null })));
    let mut last = chunk(json!({ "index": 0, "delta": {}, "finish_reason": finish_reason }));
    last["usage"] = json!({
        "prompt_tokens": input_tokens,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": input_tokens + OUTPUT_TOKENS,
    });
    let mut encoded = EncodedReply::new(&[], pieces, &[last]);
    encoded.ending.push_str("data: [DONE]\n\n");
    encoded
}

/// Encodes a reply for the Messages API, which Claude Code uses.
pub fn messages(reply: &ModelReply, key: &str, input_tokens: u64) -> EncodedReply {
    let mut block = json!({ "type": "text", "text": "" });
    let mut deltas: Vec<_> = reply.pieces().iter().map(|text| json!({ "type": "text_delta", "text": text })).collect();
    let mut stop_reason = "end_turn";
    if let ModelReply::Call { tool, arguments, .. } = reply {
        block = json!({ "type": "tool_use", "id": format!("toolu_{key}"), "name": tool, "input": {} });
        deltas.push(json!({ "type": "input_json_delta", "partial_json": arguments.to_string() }));
        stop_reason = "tool_use";
    }
    let message = json!({
        "id": format!("msg_{key}"),
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [],
        "stop_reason": null,
        "usage": { "input_tokens": input_tokens, "output_tokens": 1 },
    });
    let mut opening = vec![json!({ "type": "message_start", "message": message })];
    let mut index = 0;
    if let ModelReply::Call { explanation: Some(text), .. } = reply {
        opening.extend([
            json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
            json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": text } }),
            json!({ "type": "content_block_stop", "index": 0 }),
        ]);
        index = 1;
    }
    opening.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
    let mut encoded = EncodedReply::new(
        &opening,
        deltas.iter().map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        &[json!({ "type": "content_block_stop", "index": index })],
    );
    let usage = json!({ "output_tokens": OUTPUT_TOKENS });
    let stop = json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage });
    encoded.closing_events = encode_event(&stop) + &encode_event(&json!({ "type": "message_stop" }));
    encoded
}

/// Encodes a reply for the Responses API, which Codex uses.
pub fn responses(reply: &ModelReply, key: &str, input_tokens: u64) -> EncodedReply {
    let mut item = if let ModelReply::Call { tool, arguments, .. } = reply {
        let (namespace, tool) = tool.split_once('.').map_or((None, tool.as_str()), |(space, name)| (Some(space), name));
        json!({
            "namespace": namespace,
            "type": "function_call",
            "id": format!("fc_{key}"),
            "call_id": format!("call_{key}"),
            "name": tool,
            "arguments": arguments.to_string(),
        })
    } else {
        let content = json!([{ "type": "output_text", "text": reply.pieces().concat() }]);
        json!({ "type": "message", "id": format!("msg_{key}"), "role": "assistant", "content": content })
    };
    // This tool takes a script in place of arguments.
    if let ModelReply::Call { tool, arguments, .. } = reply
        && tool == "exec"
    {
        item = json!({ "type": "custom_tool_call", "call_id": item["call_id"], "name": tool, "input": arguments });
    }
    if item["name"] == "request_user_input" {
        item["namespace"] = "message_user".into();
    }
    let usage = json!({
        "input_tokens": input_tokens,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": input_tokens + OUTPUT_TOKENS,
    });
    let mut opening = vec![json!({ "type": "response.created", "response": { "id": key } })];
    let mut pieces = Vec::new();
    if let ModelReply::Words(words) = reply {
        let mut empty_item = item.clone();
        empty_item["content"] = json!([]);
        opening.push(json!({ "type": "response.output_item.added", "output_index": 0, "item": empty_item }));
        pieces.extend(words.iter().map(|word| {
            json!({ "type": "response.output_text.delta", "item_id": item["id"], "output_index": 0, "content_index": 0, "delta": word })
        }));
    }
    EncodedReply::new(
        &opening,
        pieces,
        &[
            json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
            json!({ "type": "response.completed", "response": { "id": key, "usage": usage } }),
        ],
    )
}
