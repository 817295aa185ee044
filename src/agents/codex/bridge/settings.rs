//! A thread's model, mode and permissions, as the daemon reports them. This module does no I/O.

use serde_json::{Value, json};

use super::fields::{items, stated_text, text};
use crate::model::{Choice, Choices};

const MODES: [(&str, &str); 2] =
    [("default", "Works on the task"), ("plan", "Makes a plan before it changes anything")];

#[derive(Default)]
pub struct ThreadSettings {
    pub model: Option<String>,
    effort: Value,
    /// The daemon tells the mode and the permissions only to a subscriber.
    pub mode: Option<String>,
    pub skips_approvals: bool,
    /// The entries of `model/list`.
    catalogue: Vec<Value>,
    /// The catalogue lacks a custom provider's models, and the user must be able to go back to one.
    used_models: Vec<String>,
}

impl ThreadSettings {
    /// Applies a thread as `thread/read` gives it.
    pub fn apply_thread(&mut self, thread: &Value) {
        self.apply_model(&thread["model"], &thread["reasoningEffort"]);
    }

    pub fn apply_subscription(&mut self, reply: &Value) {
        self.apply_model(&reply["model"], &reply["reasoningEffort"]);
        self.apply_mode_and_permissions(reply, &reply["sandbox"]);
    }

    pub fn apply_update(&mut self, settings: &Value) {
        self.apply_model(&settings["model"], &settings["effort"]);
        self.apply_mode_and_permissions(settings, &settings["sandboxPolicy"]);
    }

    pub fn apply_catalogue(&mut self, reply: &Value) {
        self.catalogue = items(&reply["data"]).iter().filter(|entry| entry["model"].is_string()).cloned().collect();
    }

    fn apply_model(&mut self, model: &Value, effort: &Value) {
        let Some(model) = stated_text(model) else { return };
        if !self.used_models.contains(&model) {
            self.used_models.push(model.clone());
        }
        self.model = Some(model);
        self.effort = effort.clone();
    }

    /// Codex runs a command without asking wherever its sandbox allows that, unless its policy is `untrusted`.
    fn apply_mode_and_permissions(&mut self, settings: &Value, sandbox: &Value) {
        self.mode = stated_text(&settings["collaborationMode"]["mode"]);
        let has_no_sandbox = matches!(text(&sandbox["type"]), "dangerFullAccess" | "externalSandbox");
        let has_model_reviewer = settings["approvalsReviewer"].as_str().is_some_and(|reviewer| reviewer != "user");
        self.skips_approvals = has_model_reviewer || (has_no_sandbox && settings["approvalPolicy"] != "untrusted");
    }

    fn catalogue_entry(&self, model: &str) -> Option<&Value> {
        self.catalogue.iter().find(|entry| entry["model"] == model)
    }

    pub fn can_set_model(&self) -> bool {
        self.model.is_some() && !self.catalogue.is_empty()
    }

    /// Codex sends images to a model unless its catalogue says that the model takes none.
    pub fn reads_images(&self) -> bool {
        let entry = self.model.as_deref().and_then(|model| self.catalogue_entry(model));
        let kinds = entry.and_then(|entry| entry["inputModalities"].as_array());
        kinds.is_none_or(|kinds| kinds.iter().any(|kind| kind == "image"))
    }

    pub fn can_set_mode(&self) -> bool {
        self.model.is_some() && self.mode.is_some()
    }

    pub fn choices(&self) -> Choices {
        let choice = |name: &str, description| Choice { name: name.to_owned(), description, skips_approvals: false };
        let unlisted = self.used_models.iter().filter(|name| self.catalogue_entry(name).is_none());
        let listed =
            self.catalogue.iter().map(|entry| choice(text(&entry["model"]), stated_text(&entry["description"])));
        Choices {
            model: self.model.clone(),
            mode: self.mode.clone(),
            models: unlisted.map(|name| choice(name, None)).chain(listed).collect(),
            modes: MODES.map(|(name, description)| choice(name, Some(description.to_owned()))).into(),
        }
    }

    /// The fields of an update that sets the model. The effort stays, unless the new model does not have it.
    pub fn model_update(&self, model: &str) -> Value {
        let mut update = json!({ "model": model });
        if let Some(entry) = self.catalogue_entry(model).filter(|_| !self.effort.is_null()) {
            let supported = items(&entry["supportedReasoningEfforts"]);
            if supported.iter().all(|option| option["reasoningEffort"] != self.effort) {
                update["effort"] = entry["defaultReasoningEffort"].clone();
            }
        }
        update
    }

    /// The fields of an update that sets the mode. It sets the model and the effort too, so it repeats them.
    pub fn mode_update(&self, mode: &str) -> Value {
        let settings = json!({ "model": self.model, "reasoning_effort": self.effort, "developer_instructions": null });
        json!({ "collaborationMode": { "mode": mode, "settings": settings } })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_effort_is_kept_unless_the_new_model_lacks_it() {
        let entry = |model: &str, effort: &str| {
            let efforts = json!([{ "reasoningEffort": effort }]);
            json!({ "model": model, "supportedReasoningEfforts": efforts, "defaultReasoningEffort": "medium" })
        };
        let mut settings = ThreadSettings::default();
        settings.apply_catalogue(&json!({ "data": [entry("large", "high"), entry("small", "medium")] }));
        settings.apply_update(&json!({ "model": "own", "effort": "high" }));
        assert_eq!(settings.model_update("large"), json!({ "model": "large" }));
        assert_eq!(settings.model_update("small"), json!({ "model": "small", "effort": "medium" }));
        let kept = json!({ "model": "own", "reasoning_effort": "high", "developer_instructions": null });
        assert_eq!(settings.mode_update("plan")["collaborationMode"]["settings"], kept);
    }

    #[test]
    fn approvals_are_skipped_with_no_sandbox_or_with_a_model_as_reviewer() {
        for (sandbox, policy, reviewer, expected) in [
            ("workspaceWrite", "never", "user", false),
            ("dangerFullAccess", "on-request", "user", true),
            ("dangerFullAccess", "untrusted", "user", false),
            ("readOnly", "on-request", "auto_review", true),
        ] {
            let mut settings = ThreadSettings::default();
            let update = json!({ "sandboxPolicy": { "type": sandbox }, "approvalPolicy": policy, "approvalsReviewer": reviewer });
            settings.apply_update(&update);
            assert_eq!(settings.skips_approvals, expected, "{update}");
        }
    }
}
