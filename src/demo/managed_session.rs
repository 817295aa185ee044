//! The fake herdr's session for managed agents. Each new pane gets a made-up agent, whatever its command.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::herdr_state::{FakeHerdrState, FakePane, FakeResult, Interceptor};

/// Sends each new pane to `launches`, for its agent to take over.
pub fn interceptor(launches: mpsc::UnboundedSender<FakePane>) -> Interceptor {
    let last_pane = AtomicU64::new(0);
    Arc::new(move |herdr, method, params| {
        let pane_in = |workspace: &str| format!("{workspace}:p{}", last_pane.fetch_add(1, Ordering::Relaxed) + 1);
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let answer: FakeResult = match method {
            "workspace.create" => {
                let workspace = new_workspace(herdr, &params["label"]);
                Ok(json!({ "root_pane": { "tab_id": format!("{workspace}:t1") } }))
            }
            "layout.apply" => {
                let workspace = params["workspace_id"].as_str().or(params["tab_id"].as_str())?.split(':').next()?;
                let root = &params["root"];
                let pane = FakePane {
                    label: text(&root["label"]),
                    cwd: text(&root["cwd"]),
                    ..FakePane::shell(&pane_in(workspace))
                };
                herdr.open(pane.clone());
                launches.send(pane).map(|()| json!({ "type": "ok" })).map_err(|_| "shutting_down")
            }
            "pane.move" => {
                let to = &params["destination"];
                let workspace = text(&to["workspace_id"]).unwrap_or_else(|| new_workspace(herdr, &to["label"]));
                herdr.update(params["pane_id"].as_str()?, |pane| pane.id = pane_in(&workspace));
                Ok(json!({ "type": "ok" }))
            }
            _ => return refuse_typing(method),
        };
        Some(answer)
    })
}

/// Refuses typed input, because nothing in the demo's panes reads it and a lost prompt would look like a bug.
pub fn refuse_typing(method: &str) -> Option<FakeResult> {
    (method == "pane.send_input").then_some(Err("demo: nothing can be typed here; give a Copilot agent a plain prompt"))
}

fn new_workspace(herdr: &mut FakeHerdrState, label: &Value) -> String {
    let id = format!("w{}", herdr.labels.len() + 1);
    herdr.labels.insert(id.clone(), label.as_str().unwrap_or_default().to_owned());
    id
}
