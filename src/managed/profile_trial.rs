//! Trying whether a profile's agent could start, without starting a conversation.

use std::{ffi::OsString, path::Path, process::Stdio, time::Duration};

use tokio::{process::Command, time::timeout};

use super::{
    launch_spec::{find_program, search_path},
    login_shell::{self, LoginShell, ShellEnvironment},
};
use crate::{
    agents::acting::launch::Variables,
    model::{Profile, text::inert_line},
    platform::{Vars, blocking, process},
};

const VERSION_TIMEOUT: Duration = Duration::from_secs(20);

pub struct ProfileProblem {
    pub cause: String,
    pub fix: String,
}

/// Runs the agent with `--version`, in the folder and the environment that a device's `run` would give it. Returns the
/// program and its version. The login shell starts from the sidecar's variables, or from `vars` if none runs.
pub async fn try_profile(profile: &Profile, vars: &Vars, sidecar_pid: Option<u32>) -> Result<String, ProfileProblem> {
    let Profile { agent, cwd, .. } = profile;
    if !cwd.is_dir() {
        let fix = "create it, or change the profile's `cwd` in config.toml".to_owned();
        return Err(ProfileProblem { cause: format!("there is no folder {}", cwd.display()), fix });
    }
    let (own, folder) = (vars.clone(), cwd.clone());
    let environment = blocking(move || agent_environment(own, sidecar_pid, &folder)).await.ok();
    let (variables, shell_problem) = environment.unwrap_or_default();
    let Some(program) = find_program(agent, search_path(&variables).unwrap_or_default()) else {
        let mut cause = format!("{agent} is not on the PATH that a managed agent gets");
        cause.extend(shell_problem.map(|problem| format!(". {problem}")));
        let fix = format!("install {agent}, or add its folder to PATH in your shell's startup files");
        return Err(ProfileProblem { cause, fix });
    };
    let mut command = Command::new(&program);
    command.env_clear().envs(&variables).current_dir(cwd);
    match read_version(command).await {
        Ok(version) => Ok(format!("{} runs in {}: {version}", program.display(), cwd.display())),
        Err(cause) => {
            let fix = format!("make `{agent} --version` work in a new terminal");
            Err(ProfileProblem { cause: format!("`{} --version` {cause}", program.display()), fix })
        }
    }
}

/// Runs the program with `--version`. Returns the first line that it prints, or what went wrong.
pub async fn read_version(mut command: Command) -> Result<String, String> {
    command.arg("--version").stdin(Stdio::null()).kill_on_drop(true);
    let first_words = |bytes: &[u8]| inert_line(&String::from_utf8_lossy(bytes), 200);
    match timeout(VERSION_TIMEOUT, command.output()).await {
        Ok(Ok(output)) if output.status.success() => {
            Ok(first_words(output.stdout.split(|byte| *byte == b'\n').next().unwrap_or_default()))
        }
        Ok(Ok(output)) => Err(format!("ended with {}: {}", output.status, first_words(&output.stderr))),
        Ok(Err(error)) => Err(format!("cannot be run: {error}")),
        Err(_) => Err(format!("did not finish in {} s", VERSION_TIMEOUT.as_secs())),
    }
}

/// Returns the variables, and why they are not those of an interactive shell. Blocks.
fn agent_environment(own: Vars, sidecar_pid: Option<u32>, cwd: &Path) -> (Variables, Option<String>) {
    // Windows has no login shell.
    if cfg!(windows) {
        let as_text = |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
        return (std::env::vars_os().filter_map(as_text).collect(), None);
    }
    let pairs = sidecar_pid.map(process::environment).unwrap_or_default();
    let sidecars = pairs.iter().fold(Vars::default(), |vars, (name, value)| vars.with(name, value));
    let vars = if sidecars.text("HOME").is_some() { sidecars } else { own };
    let mut initial = login_shell::basic_variables(&vars);
    initial.extend(login_shell::session_variables(&vars));
    let output_file = std::env::temp_dir().join(format!("herdr-spyglass-{}.env", uuid::Uuid::new_v4()));
    let ShellEnvironment { variables, problem } =
        LoginShell { initial: initial.clone(), cwd, output_file }.environment();
    (variables.unwrap_or(initial), problem)
}
