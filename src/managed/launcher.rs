//! The process that herdr starts in a managed pane. It takes the launch file, and stays as the agent's parent.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tokio::{
    process::{Child, Command},
    time::sleep,
};
use uuid::Uuid;

use super::{
    launch_files::LaunchFiles,
    launch_spec::{LaunchSpec, find_program, in_pane, search_path},
    login_shell::{self, LoginShell, ShellEnvironment},
    resume_check,
};
use crate::{
    agents::acting::{
        self,
        launch::{LaunchContext, Variables},
    },
    model::{ConversationKey, Error, Result},
    platform::{
        Dirs,
        files::{self, Survive},
    },
};

/// How long the pane of an agent that has failed stays, so that the sidecar can read its last screen.
const FAILED_PANE_DELAY: Duration = Duration::from_secs(10);
const SOCKET_POLL_INTERVAL: Duration = Duration::from_millis(10);

pub async fn launch(dirs: &Dirs, id: Uuid) -> Result<()> {
    let launch_files = LaunchFiles::new(&dirs.state);
    let path = launch_files.launch_file(id);
    let spec = take(&path).map_err(|error| Error::file("take", &path, error))?;
    let failure = run(&spec, dirs, id).await.err().map(|error| format!("{}: {error}", spec.agent));
    let path = launch_files.exit_file(id);
    files::replace(&path, failure.as_deref().unwrap_or_default().as_bytes(), Survive::Crash)
        .map_err(|error| Error::file("write", &path, error))?;
    if failure.is_some() {
        sleep(FAILED_PANE_DELAY).await;
    }
    Ok(())
}

/// Of two launchers, only one can remove the file.
fn take(path: &Path) -> io::Result<LaunchSpec> {
    let bytes = std::fs::read(path)?;
    std::fs::remove_file(path)?;
    // Or a power cut could bring the file back, and the agent would start a second time.
    files::sync_parent(path)?;
    Ok(serde_json::from_slice(&bytes)?)
}

/// Blocks, which delays nothing in a launcher.
fn inherited_environment(spec: &LaunchSpec, pane: &Variables, output_file: PathBuf) -> ShellEnvironment {
    match &spec.shell_env {
        Some(initial) if cfg!(unix) => {
            LoginShell { initial: in_pane(initial.clone(), pane), cwd: &spec.cwd, output_file }.environment()
        }
        _ => ShellEnvironment { variables: spec.env.clone(), problem: None },
    }
}

fn not_found_error(spec: &LaunchSpec, shell_problem: Option<String>) -> io::Error {
    let mut message = match &spec.shell_env {
        Some(initial) if cfg!(unix) => format!(
            "it is not on PATH. Install it, or add its folder to PATH in the startup files of {}, and start it again",
            login_shell::program(initial)
        ),
        _ => "it is not on PATH. Install it, or add its folder to PATH, and start it again".to_owned(),
    };
    message.extend(shell_problem.map(|problem| format!(". {problem}")));
    io::Error::other(message)
}

async fn run(spec: &LaunchSpec, dirs: &Dirs, id: Uuid) -> io::Result<()> {
    if !spec.cwd.is_dir() {
        return Err(io::Error::other(format!("there is no folder {}", spec.cwd.display())));
    }
    let launch_files = LaunchFiles::new(&dirs.state);
    let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let pane: Variables = own.collect();
    let inherited = inherited_environment(spec, &pane, launch_files.shell_output_file(id));
    let mut variables = spec.variables(inherited.variables.unwrap_or_else(|| pane.clone()), &pane, &dirs.home);
    variables.insert("SPYGLASS_ID".to_owned(), id.to_string());
    let Some(program) = find_program(&spec.agent, search_path(&variables).unwrap_or_default()) else {
        return Err(not_found_error(spec, inherited.problem));
    };
    if let Some(problem) = inherited.problem {
        let _ = writeln!(io::stderr(), "herdr-spyglass: {problem}.");
    }
    let command = |arguments: &[String]| {
        let mut command = Command::new(&program);
        command.args(arguments).env_clear().envs(&variables).current_dir(&spec.cwd);
        command
    };
    let context = LaunchContext {
        dirs,
        variables: &variables,
        cwd: &spec.cwd,
        args: &spec.args,
        is_from_terminal: spec.env.is_some(),
        bridge_folder: launch_files.folder.join(&spec.agent),
        socket: launch_files.server_socket(id),
    };
    let rules = acting::launch_rules(&spec.agent);
    if let Some((resumed, rules)) = spec.resume()
        && let Some(save) = rules.save_permissions
    {
        save(command(&[]).into_std(), &resumed.native_id, spec.permissions, &context)?;
    }
    // The server ends with the pane, because herdr ends a pane's processes together.
    let _server = match rules.server_arguments(&context) {
        Some(arguments) if rules.gives_bridge() => Some(start_server(command(&arguments), &context.socket).await?),
        _ => None,
    };
    let mut agent = command(&spec.arguments(&context)?);
    // This comes last, because another branch may have been checked out while the agent was queued.
    rules.check_repository(&context)?;
    // The login shell and the server may have taken seconds since the sidecar's check.
    if let Some(resumed) = &spec.resumes {
        let key = ConversationKey::new(&spec.agent, &resumed.native_id);
        resume_check::check_command_lines(&key).map_err(|refusal| io::Error::other(refusal.explanation))?;
    }
    let status = agent.status().await?;
    if status.success() { Ok(()) } else { Err(io::Error::other(format!("it ended with {status}"))) }
}

async fn start_server(mut command: Command, socket: &Path) -> io::Result<Child> {
    let mut server = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    while !socket.exists() {
        if let Some(status) = server.try_wait()? {
            return Err(io::Error::other(format!("its server ended with {status}")));
        }
        sleep(SOCKET_POLL_INTERVAL).await;
    }
    Ok(server)
}
