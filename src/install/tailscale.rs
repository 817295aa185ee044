//! This machine's name in a tailnet.

use std::{process::Stdio, time::Duration};

use serde_json::Value;
use tokio::{process::Command, time::timeout};

const STATUS_TIMEOUT: Duration = Duration::from_secs(3);

/// The URL that `tailscale serve` would use, or `None` unless Tailscale is installed and running.
pub async fn url() -> Option<String> {
    let mut command = Command::new("tailscale");
    command.args(["status", "--json", "--peers=false"]).stdin(Stdio::null()).kill_on_drop(true);
    let output = timeout(STATUS_TIMEOUT, command.output()).await.ok()?.ok()?;
    let status: Value = serde_json::from_slice(&output.stdout).ok()?;
    let name = status["Self"]["DNSName"].as_str()?.trim_end_matches('.');
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'));
    (is_name && status["BackendState"] != "Stopped").then(|| format!("https://{name}"))
}
