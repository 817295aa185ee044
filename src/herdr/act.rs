//! Every write to herdr except the tags. Each needs a [`Grant`].

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{HerdrClient, HerdrError, transport};
use crate::{access::Grant, model::PaneId};

async fn write(_: &Grant, herdr: &HerdrClient, method: &str, params: Value) -> Result<(), HerdrError> {
    tracing::debug!(method, "writing to herdr");
    transport::call::<IgnoredAny>(herdr.socket(), method, params).await.map(drop)
}

pub async fn close_pane(grant: &Grant, herdr: &HerdrClient, pane: &PaneId) -> Result<(), HerdrError> {
    write(grant, herdr, "pane.close", json!({ "pane_id": pane })).await
}

/// Pastes the text, and presses nothing.
pub async fn paste(grant: &Grant, herdr: &HerdrClient, pane: &PaneId, text: &str) -> Result<(), HerdrError> {
    write(grant, herdr, "pane.send_input", json!({ "pane_id": pane, "text": text })).await
}

/// Sends the characters as if each had been pressed, and not as a paste.
pub async fn type_keys(grant: &Grant, herdr: &HerdrClient, pane: &PaneId, text: &str) -> Result<(), HerdrError> {
    write(grant, herdr, "pane.send_text", json!({ "pane_id": pane, "text": text })).await
}

/// Moves to the end of the input line, and deletes back to its start.
pub async fn erase_line(grant: &Grant, herdr: &HerdrClient, pane: &PaneId) -> Result<(), HerdrError> {
    write(grant, herdr, "pane.send_keys", json!({ "pane_id": pane, "keys": ["ctrl+e", "ctrl+u"] })).await
}

pub async fn press_enter(grant: &Grant, herdr: &HerdrClient, pane: &PaneId) -> Result<(), HerdrError> {
    write(grant, herdr, "pane.send_keys", json!({ "pane_id": pane, "keys": ["enter"] })).await
}

/// `key` is herdr's name for it, such as `ctrl+s`.
pub async fn press_key(grant: &Grant, herdr: &HerdrClient, pane: &PaneId, key: &str) -> Result<(), HerdrError> {
    write(grant, herdr, "pane.send_keys", json!({ "pane_id": pane, "keys": [key] })).await
}

pub async fn focus_pane(grant: &Grant, herdr: &HerdrClient, pane: &PaneId) -> Result<(), HerdrError> {
    write(grant, herdr, "pane.focus", json!({ "pane_id": pane })).await
}

/// A tab whose one pane runs a command, with no shell.
pub struct NewTab<'a> {
    pub label: &'a str,
    pub pane_label: &'a str,
    pub cwd: &'a str,
    pub command: &'a [String],
}

impl NewTab<'_> {
    fn layout(&self, place: &str, id: &Value) -> Value {
        let root = json!({ "type": "pane", "label": self.pane_label, "cwd": self.cwd, "command": self.command });
        json!({ place: id, "tab_label": self.label, "root": root })
    }
}

pub async fn open_tab(
    grant: &Grant,
    herdr: &HerdrClient,
    workspace_id: &str,
    tab: NewTab<'_>,
) -> Result<(), HerdrError> {
    write(grant, herdr, "layout.apply", tab.layout("workspace_id", &workspace_id.into())).await
}

/// herdr creates a workspace with a shell in its first tab, which `tab` then replaces.
pub async fn open_workspace(
    grant: &Grant,
    herdr: &HerdrClient,
    label: &str,
    tab: NewTab<'_>,
) -> Result<(), HerdrError> {
    let params = json!({ "label": label, "cwd": tab.cwd });
    let created: Value = transport::call(herdr.socket(), "workspace.create", params).await?;
    write(grant, herdr, "layout.apply", tab.layout("tab_id", &created["root_pane"]["tab_id"])).await
}

/// A new tab in the workspace `workspace_id`, or else in a new workspace called `label`.
pub struct PaneDestination<'a> {
    pub workspace_id: Option<&'a str>,
    pub label: &'a str,
    pub tab_label: &'a str,
}

pub async fn move_pane(
    grant: &Grant,
    herdr: &HerdrClient,
    pane: &PaneId,
    to: PaneDestination<'_>,
) -> Result<(), HerdrError> {
    let destination = match to.workspace_id {
        Some(id) => json!({ "type": "new_tab", "workspace_id": id, "label": to.tab_label }),
        None => json!({ "type": "new_workspace", "label": to.label, "tab_label": to.tab_label }),
    };
    write(grant, herdr, "pane.move", json!({ "pane_id": pane, "destination": destination })).await
}

/// Whether a client is attached to the session. herdr says so only in its reply to a change of the window's title, so
/// this resets that title, and must be used only on our own session.
pub async fn has_client(_: &Grant, herdr: &HerdrClient) -> Result<bool, HerdrError> {
    let reply: Value = transport::call(herdr.socket(), "client.window_title.clear", json!({})).await?;
    Ok(reply["reason"] != "no_foreground_client")
}
