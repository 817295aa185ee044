//! Describes a permission dialog from what the hook and the mod know about it.

use super::{
    rules,
    wire::{HookRequest, PermissionCall},
};
use crate::{
    agents::claude::calls,
    model::RequestKind,
    transcript::{call_details::CallDetails, turn::OpenCall},
};

/// Claude Code gives this reason only for an MCP tool whose server insists on a person.
const PERSON_ONLY_REASON: &str = "MCPTool requires permission.";
/// A reason that begins or ends like this says only that approval is needed. Its middle may quote the call.
const ROUTINE_BEGINNING: &str = "This Bash command contains multiple operations.";
const ROUTINE_ENDINGS: &[&str] = &[
    PERSON_ONLY_REASON,
    "but you haven't granted it yet.",
    "This command requires approval",
    "and Claude Code asks before a shell command creates, changes or removes files there.",
    "to let it run without asking.",
    "Review dynamic workflow before running",
];
const SKILL_WARNING: &str = "A skill brings its own instructions, code and files";
const WORKFLOW_WARNING: &str = "A workflow can run many subagents at once, which counts against your usage limit";

/// `check` is the mod's account of the same call, which is missing where mods are forbidden.
pub fn tool_call(request: &HookRequest, check: Option<&PermissionCall>) -> OpenCall {
    let mut details = calls::describe(&request.tool, &request.input.to_string());
    if details.kind == RequestKind::Approval {
        add_hook_facts(&mut details, request);
        if let Some(check) = check {
            add_mod_facts(&mut details, check);
        }
        details.is_deny_only = needs_person(request, check);
    }
    let id = request.call.clone().unwrap_or_default();
    OpenCall { id, details, at: Some(request.asked_at), ..OpenCall::default() }.clipped()
}

fn add_hook_facts(details: &mut CallDetails, request: &HookRequest) {
    let facts = &mut details.facts;
    facts.rule = rules::describe(request);
    // The tool's name has the server's only in a simplified spelling.
    facts.source = request.server.clone().or(facts.source.take());
    if let Some(change) = &request.change {
        facts.title = change.title.clone().or(facts.title.take());
        facts.warnings.extend_from_slice(&change.warnings);
        details.diff = change.diff.clone().or(details.diff.take());
    }
    facts.warnings.extend(request.link_warning.clone());
    let depends_on_folder = ["command", "pattern"].iter().any(|key| request.input[key].is_string());
    if depends_on_folder && facts.source.is_none() {
        facts.cwd.clone_from(&request.cwd);
    }
    match request.tool.as_str() {
        "Workflow" => facts.warnings.push(WORKFLOW_WARNING.to_owned()),
        "Skill" => facts.warnings.push(SKILL_WARNING.to_owned()),
        _ => {}
    }
}

fn add_mod_facts(details: &mut CallDetails, check: &PermissionCall) {
    let facts = &mut details.facts;
    facts.title = facts.title.take().or(check.description.clone().filter(|text| !text.trim().is_empty()));
    let is_informative = |reason: &String| {
        !reason.starts_with(ROUTINE_BEGINNING) && !ROUTINE_ENDINGS.iter().any(|ending| reason.ends_with(ending))
    };
    facts.warnings.extend(check.reason.clone().filter(is_informative));
    facts.warnings.extend(check.rule.iter().map(|rule| format!("The rule {rule} says to ask")));
    // A rule that asks outranks one that allows, so remembering would have no effect.
    if check.rule.is_some() {
        facts.rule = None;
    }
}

/// Claude Code ignores a hook's approval of such a tool, and so offers no rule for it either.
fn needs_person(request: &HookRequest, check: Option<&PermissionCall>) -> bool {
    let suggests_nothing = request.suggestions.as_ref().map(Vec::is_empty);
    match check.and_then(|check| check.reason.as_deref()) {
        Some(reason) => reason == PERSON_ONLY_REASON && suggests_nothing != Some(false),
        None => request.tool.starts_with("mcp__") && suggests_nothing == Some(true),
    }
}
