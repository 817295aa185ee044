//! The process that herdr starts in a managed pane. It takes the launch file, and stays as the agent's parent.

use std::{io, path::Path, process::Stdio, time::Duration};

use tokio::{
    process::{Child, Command},
    time::sleep,
};
use uuid::Uuid;

use super::{
    launch_files::LaunchFiles,
    recipe::{Environment, Recipe, find_program, is_bridged},
};
use crate::{
    model::{Error, Result},
    platform::{
        Dirs,
        files::{self, Survive},
    },
};

/// How long the pane of an agent that has failed stays, so that the sidecar can read its last screen.
const LINGER: Duration = Duration::from_secs(10);
const LOOK_FOR_SOCKET: Duration = Duration::from_millis(10);

pub async fn launch(dirs: &Dirs, id: Uuid) -> Result<()> {
    let launch_files = LaunchFiles::new(&dirs.state);
    let path = launch_files.launch_file(id);
    let recipe = take(&path).map_err(|error| Error::file("take", &path, error))?;
    let failure = run(&recipe, dirs, id).await.err().map(|error| format!("{}: {error}", recipe.agent));
    let path = launch_files.exit_file(id);
    files::replace(&path, failure.as_deref().unwrap_or_default().as_bytes(), Survive::Crash)
        .map_err(|error| Error::file("write", &path, error))?;
    if failure.is_some() {
        sleep(LINGER).await;
    }
    Ok(())
}

/// Of two launchers, only one can remove the file.
fn take(path: &Path) -> io::Result<Recipe> {
    let bytes = std::fs::read(path)?;
    std::fs::remove_file(path)?;
    // Or a power cut could bring the file back, and the agent would start a second time.
    files::sync_parent(path)?;
    Ok(serde_json::from_slice(&bytes)?)
}

async fn run(recipe: &Recipe, dirs: &Dirs, id: Uuid) -> io::Result<()> {
    let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut env = recipe.environment(&own.collect::<Environment>());
    env.insert("SPYGLASS_ID".to_owned(), id.to_string());
    let search = env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH")).map_or("", |(_, path)| path);
    let program = find_program(&recipe.agent, search).ok_or_else(|| io::Error::other("it is not on PATH"))?;
    let command = || {
        let mut command = Command::new(&program);
        command.env_clear().envs(&env).current_dir(&recipe.cwd);
        command
    };
    let mut agent = command();
    // It ends with the pane, whose processes herdr ends together.
    let mut _server = None;
    if recipe.agent == "codex" && is_bridged("codex") {
        let socket = LaunchFiles::new(&dirs.state).socket(id);
        _server = Some(serve_codex(command(), &socket).await?);
        agent.arg("--remote").arg(format!("unix://{}", socket.display()));
    }
    agent.args(recipe.arguments(dirs, &env)?);
    // This comes last, because another branch may have been checked out while the agent was queued.
    recipe.check_repository(dirs, &env)?;
    let status = agent.status().await?;
    if status.success() { Ok(()) } else { Err(io::Error::other(format!("it ended with {status}"))) }
}

/// Codex's shared daemon would run commands in its first terminal's environment, and outlive the pane.
async fn serve_codex(mut codex: Command, socket: &Path) -> io::Result<Child> {
    codex.args(["app-server", "--listen"]).arg(format!("unix://{}", socket.display()));
    let mut server = codex.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    while !socket.exists() {
        if let Some(status) = server.try_wait()? {
            return Err(io::Error::other(format!("`codex app-server` ended with {status}")));
        }
        sleep(LOOK_FOR_SOCKET).await;
    }
    Ok(server)
}
