//! Compacts a thread and sets its model and mode. None of these calls writes Codex's config.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    commands::{OUTCOME_TIMEOUT, ReplyResult, refused, reply_for_error},
    session::ThreadConnection,
    settings::ThreadSettings,
};
use crate::{bridge::registry::AgentReply, model::Refusal};

const READ_BACK_INTERVAL: Duration = Duration::from_millis(50);

impl ThreadConnection {
    /// The daemon would interrupt a running turn in order to compact, so that has to be refused here.
    pub async fn compact(&mut self, is_active: bool) -> ReplyResult {
        if self.state.is_blocked() {
            return refused(Refusal::blocked());
        }
        if is_active || self.state.root_thread().turn.is_some() {
            return refused(Refusal::working());
        }
        let before = self.state.root_thread().compactions;
        if let Err(error) = self.call("thread/compact/start", json!({ "threadId": self.state.root })).await? {
            return Ok(reply_for_error(&error));
        }
        let has_begun = self.wait_until(OUTCOME_TIMEOUT, |state| state.root_thread().compactions > before).await?;
        Ok(has_begun.then_some(AgentReply::Applied { note: None }))
    }

    pub async fn set_model(&mut self, model: &str) -> ReplyResult {
        let update = self.state.settings.model_update(model);
        self.update_settings(update, |settings| settings.model.as_deref() == Some(model)).await
    }

    pub async fn set_mode(&mut self, mode: &str) -> ReplyResult {
        let update = self.state.settings.mode_update(mode);
        self.update_settings(update, |settings| settings.mode.as_deref() == Some(mode)).await
    }

    async fn update_settings(&mut self, mut update: Value, is_set: impl Fn(&ThreadSettings) -> bool) -> ReplyResult {
        update["threadId"] = self.state.root.as_str().into();
        if let Err(error) = self.call("thread/settings/update", update).await? {
            return Ok(reply_for_error(&error));
        }
        let deadline = Instant::now() + OUTCOME_TIMEOUT;
        // Only a subscriber is told of the change, so the thread is also read.
        while !self.wait_until(READ_BACK_INTERVAL, |state| is_set(&state.settings)).await? {
            if Instant::now() >= deadline {
                return Ok(None);
            }
            self.read_thread(&self.state.root.clone()).await?;
        }
        let note = self.state.root_thread().turn.is_some().then(|| "it takes effect with the next turn".to_owned());
        Ok(Some(AgentReply::Applied { note }))
    }
}
