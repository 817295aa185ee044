//! The rules that a permission dialog offers to remember. We show and grant the same list.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::wire::HookRequest;
use crate::model::Rule;

/// A rule belongs to the process, so it outlives `/clear`.
const LASTS: &str = "until this Claude Code exits";

/// A rule with a field that we do not know is left out, because we could not show all that it grants.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct SuggestedRule {
    tool_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule_content: Option<String>,
}

impl SuggestedRule {
    fn text(&self) -> String {
        match (self.tool_name.as_str(), &self.rule_content) {
            ("Bash", Some(pattern)) => pattern.clone(),
            (tool, Some(pattern)) => format!("{tool}({pattern})"),
            (tool, None) => tool.to_owned(),
        }
    }
}

/// Suggestions to change the mode or to add a folder allow far more than the call, and are not rules.
fn suggested_rules(request: &HookRequest) -> Vec<SuggestedRule> {
    let allows = |suggestion: &&Value| suggestion["type"] == "addRules" && suggestion["behavior"] == "allow";
    let offers = request.suggestions.iter().flatten().filter(allows);
    let rules = offers.filter_map(|offer| offer["rules"].as_array()).flatten();
    rules.filter_map(|rule| SuggestedRule::deserialize(rule).ok()).collect()
}

pub fn describe(request: &HookRequest) -> Option<Rule> {
    let texts: Vec<String> = suggested_rules(request).iter().map(SuggestedRule::text).collect();
    (!texts.is_empty()).then(|| Rule { text: texts.join(", "), lasts: LASTS.to_owned() })
}

/// The suggestion's own destination is not used, because Claude Code would write that settings file.
pub fn grant(request: &HookRequest) -> Value {
    json!({ "type": "addRules", "rules": suggested_rules(request), "behavior": "allow", "destination": "session" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_rules_that_are_shown_are_granted_and_none_is_saved() {
        let npm = json!({ "toolName": "Bash", "ruleContent": "npm run *" });
        let fetch = json!({ "toolName": "WebFetch", "ruleContent": "domain:a.example" });
        let unknown = json!({ "toolName": "Bash", "ruleContent": "ls", "scope": "wider" });
        let offer = |behavior: &str, rules: Value| json!({ "type": "addRules", "behavior": behavior, "rules": rules, "destination": "localSettings" });
        let suggestions = vec![
            offer("allow", json!([npm, unknown])),
            json!({ "type": "setMode", "mode": "acceptEdits", "destination": "session" }),
            json!({ "type": "addDirectories", "directories": ["/"], "destination": "session" }),
            offer("deny", json!([{ "toolName": "Read" }])),
            offer("allow", json!([fetch])),
        ];
        let request = HookRequest { suggestions: Some(suggestions), ..HookRequest::default() };
        assert_eq!(describe(&request).unwrap().text, "npm run *, WebFetch(domain:a.example)");
        let granted =
            json!({ "type": "addRules", "behavior": "allow", "rules": [npm, fetch], "destination": "session" });
        assert_eq!(grant(&request), granted);
    }
}
