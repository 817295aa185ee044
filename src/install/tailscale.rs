//! Tailscale's command line: this machine's name in the tailnet, and what it serves there.

use std::{collections::BTreeMap, process::Stdio, time::Duration};

use serde::Deserialize;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

use crate::model::{Code, Error, Result, text::inert_line};

/// The Mac app puts no command on `PATH`, and WSL uses the command of Windows, which its `PATH` may leave out.
const PROGRAMS: [&str; 4] = [
    "tailscale",
    "tailscale.exe",
    "/Applications/Tailscale.app/Contents/MacOS/Tailscale",
    "/mnt/c/Program Files/Tailscale/tailscale.exe",
];
const STATUS_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a change may take when nobody is there to enable HTTPS for the tailnet.
pub const CHANGE_TIMEOUT: Duration = Duration::from_secs(15);
const DEFAULT_HTTPS_PORT: u16 = 443;
const HTTPS_PORTS: [u16; 3] = [DEFAULT_HTTPS_PORT, 8443, 10000];
const OPERATOR_FIX: &str = "run `sudo tailscale set --operator=$USER` once";

/// A Tailscale that is running and logged in.
pub struct Tailnet {
    name: String,
}

/// What `tailscale serve status --json` prints.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServeConfig {
    #[serde(rename = "TCP")]
    ports: BTreeMap<u16, Value>,
    /// The keys of this and the next are `name:port`.
    web: BTreeMap<String, Value>,
    allow_funnel: BTreeMap<String, bool>,
    /// What is served only while a `tailscale serve` without `--bg` runs.
    foreground: BTreeMap<String, ServeConfig>,
}

impl Tailnet {
    /// Fails unless Tailscale is installed and connected.
    pub async fn find() -> Result<Self> {
        let printed = run(&["status", "--json", "--peers=false"], STATUS_TIMEOUT, &|_| {}).await?;
        let status: Value = serde_json::from_str(&printed).unwrap_or_default();
        let name = status["Self"]["DNSName"].as_str().unwrap_or_default().trim_end_matches('.');
        if status["BackendState"] != "Running" {
            return Err(failure("Tailscale is not connected; run `tailscale up`, or connect in its app"));
        }
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-')) {
            return Err(failure("this machine has no name in its tailnet; enable MagicDNS in Tailscale's settings"));
        }
        Ok(Self { name: name.to_owned() })
    }

    pub fn url(&self, https_port: u16) -> String {
        match https_port {
            DEFAULT_HTTPS_PORT => format!("https://{}", self.name),
            port => format!("https://{}:{port}", self.name),
        }
    }

    /// The HTTPS port that leads to this local port.
    pub fn https_port_of(&self, config: &ServeConfig, port: u16) -> Option<u16> {
        config.entries_of(port).find(|(name, _)| *name == self.name).map(|(_, https_port)| https_port)
    }

    /// Serves a local port at an HTTPS port that must be free. If the tailnet has no HTTPS yet, Tailscale prints a link
    /// that enables it and waits, so `show` is given each line.
    pub async fn serve(&self, port: u16, https_port: u16, limit: Duration, show: &dyn Fn(&str)) -> Result<()> {
        if ServeConfig::read().await?.uses(https_port) {
            return Err(failure(format!("something else is now served at {}", self.url(https_port))));
        }
        let printed = run(&["serve", "--bg", &format!("--https={https_port}"), &port.to_string()], limit, show).await?;
        // Tailscale also exits with 0 when it has only printed that link.
        if self.https_port_of(&ServeConfig::read().await?, port).is_none() {
            return Err(failure(format!("Tailscale did not begin to serve: {}", inert_line(&printed, 400))));
        }
        Ok(())
    }
}

impl ServeConfig {
    pub async fn read() -> Result<Self> {
        let printed = run(&["serve", "status", "--json"], STATUS_TIMEOUT, &|_| {}).await?;
        let config: Option<Self> = serde_json::from_str(&printed)
            .map_err(|error| failure(format!("cannot read what `tailscale serve status --json` printed: {error}")))?;
        Ok(config.unwrap_or_default())
    }

    /// An HTTPS port at which nothing is served, under any path.
    pub fn free_https_port(&self) -> Result<u16> {
        let message = "Tailscale already serves something else at ports 443, 8443 and 10000; free one of them";
        HTTPS_PORTS.into_iter().find(|port| !self.uses(*port)).ok_or_else(|| failure(message))
    }

    fn uses(&self, https_port: u16) -> bool {
        let mut addresses = self.web.keys().chain(self.allow_funnel.keys());
        self.ports.contains_key(&https_port)
            || addresses.any(|address| address.ends_with(&format!(":{https_port}")))
            || self.foreground.values().any(|config| config.uses(https_port))
    }

    /// The name and the HTTPS port of each entry whose root leads to this local port.
    fn entries_of(&self, port: u16) -> impl Iterator<Item = (&str, u16)> {
        let targets = ["127.0.0.1", "localhost"].map(|host| format!("http://{host}:{port}"));
        self.web.iter().filter_map(move |(address, server)| {
            let proxy = server["Handlers"]["/"]["Proxy"].as_str()?.trim_end_matches('/');
            let (name, https_port) = address.rsplit_once(':')?;
            let https_port = https_port.parse().ok()?;
            let is_https = self.ports.get(&https_port)?["HTTPS"] == true;
            (is_https && targets.iter().any(|target| target == proxy)).then_some((name, https_port))
        })
    }
}

/// The URL that leads to this local port, or else the one that `tailscale serve` would use.
pub async fn url(port: u16) -> Option<String> {
    let tailnet = Tailnet::find().await.ok()?;
    let config = ServeConfig::read().await.unwrap_or_default();
    let https_port = tailnet.https_port_of(&config, port).or_else(|| config.free_https_port().ok())?;
    Some(tailnet.url(https_port))
}

/// Removes each entry that leads to this local port, and nothing else. It is safe to repeat.
pub async fn stop_serving(port: u16) -> Result<()> {
    let config = match ServeConfig::read().await {
        Err(error) if error.reason() == Some("tailscale_not_found") => return Ok(()),
        config => config?,
    };
    if config.entries_of(port).next().is_none() {
        return Ok(());
    }
    // The command acts on this machine's present name, so an entry under an earlier name must not lead to it.
    let tailnet = Tailnet::find().await?;
    for (_, https_port) in config.entries_of(port).filter(|(name, _)| *name == tailnet.name) {
        // Without a path, Tailscale would remove every path at that port.
        run(&["serve", &format!("--https={https_port}"), "--set-path=/", "off"], CHANGE_TIMEOUT, &|_| {}).await?;
    }
    Ok(())
}

fn failure(message: impl Into<String>) -> Error {
    Code::EnvironmentError.because("tailscale_failed", message)
}

fn spawn(arguments: &[&str]) -> Result<Child> {
    let start = |program: &&str| {
        let mut command = Command::new(program);
        // Without this variable the Mac app may open its window.
        command.args(arguments).env("TAILSCALE_BE_CLI", "1").kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().ok()
    };
    let not_found = || Code::EnvironmentError.because("tailscale_not_found", "Tailscale is not installed");
    PROGRAMS.iter().find_map(start).ok_or_else(not_found)
}

/// Runs one of Tailscale's commands, and returns what it printed.
async fn run(arguments: &[&str], limit: Duration, show: &dyn Fn(&str)) -> Result<String> {
    let mut child = spawn(arguments)?;
    let mut printed = String::new();
    let finish = async {
        if let Some(stdout) = child.stdout.take() {
            let mut lines = BufReader::new(stdout).lines();
            while let Some(line) = lines.next_line().await? {
                show(&line);
                printed += &line;
                printed.push('\n');
            }
        }
        child.wait_with_output().await
    };
    let outcome = timeout(limit, finish).await;
    let cause = match outcome {
        Ok(Ok(output)) if output.status.success() => return Ok(printed),
        Ok(Ok(output)) => String::from_utf8_lossy(&output.stderr).into_owned() + &printed,
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("it did not finish in {} s. {printed}", limit.as_secs()),
    };
    let command = format!("tailscale {}", arguments.join(" "));
    if cause.contains("--operator") {
        return Err(failure(format!("only root may run `{command}` here; {OPERATOR_FIX}")));
    }
    Err(failure(format!("`{command}` failed: {}", inert_line(&cause, 400))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_https_root_that_leads_to_the_port_is_ours() {
        let to =
            |path: &str, port: u16| json!({ "Handlers": { path: { "Proxy": format!("http://127.0.0.1:{port}") } } });
        let printed = json!({
            "TCP": { "80": { "HTTP": true }, "443": { "HTTPS": true }, "444": { "HTTPS": true }, "8443": { "HTTPS": true } },
            "Web": { "box:80": to("/", 47), "box:443": to("/", 470), "box:444": to("/a", 47), "box:8443": to("/", 47) },
        });
        let config: ServeConfig = serde_json::from_str(&printed.to_string()).unwrap();
        assert_eq!(config.entries_of(47).collect::<Vec<_>>(), [("box", 8443)]);
        assert_eq!(config.free_https_port().unwrap(), 10000);
    }
}
