//! Starting the command that reaches a peer.

use std::{process::Stdio, time::Duration};

use tokio::process::{Child, Command};

use crate::{model::Problem, platform};

const WSL: &str = "wsl.exe";
/// Where `setup` links the command, relative to the home directory.
const DEFAULT_COMMAND: [&str; 2] = [".local/bin/herdr-spyglass", "rpc"];
const LIST_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, PartialEq)]
pub struct PeerCommand {
    /// The command runs inside `wsl_distro`, if that is set.
    pub command: Option<Vec<String>>,
    pub wsl_distro: Option<String>,
    /// Whether the sidecar was started without secret variables, because no peer had a command then.
    pub lacks_secrets: bool,
}

fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.kill_on_drop(true);
    platform::hide_window(&mut command);
    command
}

fn cannot_run(program: &str, cause: impl std::fmt::Display) -> Problem {
    Problem::new("command_failed", format!("cannot run {program}: {cause}"))
}

impl PeerCommand {
    pub async fn spawn(&self) -> Result<Child, Problem> {
        let inner = self.command.clone().unwrap_or_else(|| DEFAULT_COMMAND.map(String::from).into());
        let words = match &self.wsl_distro {
            Some(distro) => {
                require_running(distro).await?;
                [WSL, "-d", distro, "--cd", "~", "-e"].map(String::from).into_iter().chain(inner).collect()
            }
            None => inner,
        };
        let (program, arguments) =
            words.split_first().ok_or_else(|| cannot_run("the peer's command", "it is empty"))?;
        let spawned = command(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        spawned.map_err(|error| cannot_run(program, error))
    }
}

/// Running anything in a stopped distro boots it. Listing does not.
async fn require_running(distro: &str) -> Result<(), Problem> {
    let listing =
        command(WSL).args(["--list", "--running", "--quiet"]).env_remove("WSL_UTF8").stdin(Stdio::null()).output();
    let output = tokio::time::timeout(LIST_TIMEOUT, listing)
        .await
        .map_err(|late| cannot_run(WSL, late))?
        .map_err(|error| cannot_run(WSL, error))?;
    // wsl.exe writes UTF-16 unless `WSL_UTF8` is set.
    let (names, ..) = encoding_rs::UTF_16LE.decode(&output.stdout);
    if names.lines().any(|line| line.trim().eq_ignore_ascii_case(distro)) {
        Ok(())
    } else {
        Err(Problem::new("distro_stopped", format!("the WSL distro {distro} is not running, and is left so")))
    }
}
