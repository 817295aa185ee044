//! Describes MCP's elicitations. Codex also uses one to ask whether an MCP server's tool may be called.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    approvals::session_rule,
    dialog_kind::DialogKind,
    fields::{items, stated_text, text},
};
use crate::{
    agents::codex::reader::calls::{MCP_PREFIX, stated_fields},
    model::RequestKind,
    transcript::{call_details::CallDetails, form, record::JsonRecord},
};

pub const METHOD: &str = "mcpServer/elicitation/request";
/// The fields of `_meta` that a request shows in another place, or that are not meant for a person.
const KNOWN_META_FIELDS: &[&str] = &[
    "codex_approval_kind",
    "persist",
    "progressToken",
    "tool_annotations",
    "tool_description",
    "tool_name",
    "tool_params_display",
];

/// Whether the elicitation asks to approve this item. The daemon gives no id that would link the two.
pub fn asks_to_approve(params: &Value, item: &Value) -> bool {
    let meta = &params["_meta"];
    let arguments: HashMap<_, _> = stated_fields(&item["arguments"]).collect();
    meta["codex_approval_kind"] == "mcp_tool_call"
        && item["type"] == "mcpToolCall"
        && item["status"] == "inProgress"
        && item["server"] == params["serverName"]
        && meta.get("tool_name").is_none_or(|name| *name == item["tool"])
        && arguments == stated_fields(&meta["tool_params"]).collect::<HashMap<_, _>>()
}

/// `item` is the call that the elicitation asks to approve, or null.
pub fn describe(params: &Value, item: &Value) -> (DialogKind, CallDetails) {
    let message = text(&params["message"]);
    let meta = &params["_meta"];
    let schema = params["requestedSchema"].to_string();
    let mut details = CallDetails::approval("", message);
    details.facts.source = stated_text(&params["serverName"]);
    let mut kind = DialogKind::Elicitation;
    match text(&params["mode"]) {
        "form" => details.questions = form::questions(message, &JsonRecord::parse(&schema).unwrap_or_default()),
        "url" => {
            details.text = format!("{message}\n{}", text(&params["url"]));
            // To accept is to say that the link was visited, which the terminal sees to.
            details.is_deny_only = true;
        }
        _ => {
            details.text = params.to_string();
            return (DialogKind::TerminalOnly, details);
        }
    }
    if !details.questions.is_empty() {
        details.kind = RequestKind::Question;
    } else if meta["codex_approval_kind"] == "mcp_tool_call" && !details.is_deny_only {
        describe_tool_call(&mut details, params, item);
        kind = DialogKind::McpToolCall;
    } else if !meta["codex_approval_kind"].is_null() {
        // The terminal does more than accept such a request. It installs a suggested plugin, for example.
        details.is_deny_only = true;
    }
    let is_shown =
        |name: &str| KNOWN_META_FIELDS.contains(&name) || (name == "tool_params" && kind == DialogKind::McpToolCall);
    let others = stated_fields(meta).filter(|(name, _)| !is_shown(name));
    details.facts.warnings.extend(others.map(|(name, value)| format!("{name}: {}", form::as_text(value))));
    (kind, details)
}

fn describe_tool_call(details: &mut CallDetails, params: &Value, item: &Value) {
    let meta = &params["_meta"];
    let name = item["tool"].as_str().unwrap_or_else(|| text(&meta["tool_name"]));
    details.tool = format!("{MCP_PREFIX}{}__{name}", text(&params["serverName"]));
    details.facts.title = stated_text(&params["message"]);
    details.text = if meta["tool_params"].is_null() { "{}".to_owned() } else { meta["tool_params"].to_string() };
    let can_remember = meta["persist"] == "session" || items(&meta["persist"]).iter().any(|scope| scope == "session");
    details.facts.rule = can_remember.then(|| session_rule("any call of this tool"));
}
