//! The process that herdr starts in a managed pane. It takes the launch file, and stays as the agent's parent.

use std::{io, path::Path, process::Stdio, time::Duration};

use tokio::{
    process::{Child, Command},
    time::sleep,
};
use uuid::Uuid;

use super::{
    launch_files::LaunchFiles,
    launch_spec::{LaunchSpec, find_program, search_path},
};
use crate::{
    agents::acting::{self, launch::LaunchContext},
    model::{Error, Result},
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

async fn run(spec: &LaunchSpec, dirs: &Dirs, id: Uuid) -> io::Result<()> {
    let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut variables = spec.variables(&own.collect());
    variables.insert("SPYGLASS_ID".to_owned(), id.to_string());
    let search = search_path(&variables).unwrap_or_default();
    let program = find_program(&spec.agent, search).ok_or_else(|| io::Error::other("it is not on PATH"))?;
    let command = |arguments: &[String]| {
        let mut command = Command::new(&program);
        command.args(arguments).env_clear().envs(&variables).current_dir(&spec.cwd);
        command
    };
    let launch_files = LaunchFiles::new(&dirs.state);
    let context = LaunchContext {
        dirs,
        variables: &variables,
        cwd: &spec.cwd,
        args: &spec.args,
        bridge_folder: launch_files.folder.join(&spec.agent),
        socket: launch_files.server_socket(id),
    };
    let rules = acting::launch_rules(&spec.agent);
    // The server ends with the pane, because herdr ends a pane's processes together.
    let _server = match rules.server_arguments(&context) {
        Some(arguments) if rules.gives_bridge() => Some(start_server(command(&arguments), &context.socket).await?),
        _ => None,
    };
    let mut agent = command(&spec.arguments(&context)?);
    // This comes last, because another branch may have been checked out while the agent was queued.
    rules.check_repository(&context)?;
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
