//! Ending the managed agents, and the herdr session in which they run.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use crate::{
    client::SidecarLauncher,
    herdr::{HerdrClient, program, wire::HerdrPane},
    managed::has_owner_mark,
    model::{Code, Conversation, Error, KillParams, Result, Status},
    platform::{Vars, ipc, process},
};

pub const TIMEOUT: Duration = Duration::from_secs(10);
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(20);

fn socket(folder: &Path) -> PathBuf {
    folder.join("herdr.sock")
}

fn name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The folders of the sessions that we own. There are several if the name in the config has been changed.
pub fn find(launcher: &SidecarLauncher) -> Result<Vec<PathBuf>> {
    let all = fs::read_dir(launcher.dirs.herdr_config.join("sessions")).into_iter().flatten().flatten();
    let ours: Vec<_> =
        all.map(|entry| entry.path()).filter(|folder| has_owner_mark(folder, &launcher.dirs.state)).collect();
    let own_socket = launcher.vars.path("HERDR_SOCKET_PATH");
    if let Some(folder) = ours.iter().find(|folder| own_socket == Some(socket(folder))) {
        let message =
            format!("this terminal is in herdr's session `{}`, which would be stopped; use another", name(folder));
        return Err(Code::StateConflict.because("in_managed_session", message));
    }
    Ok(ours)
}

/// The sidecar's rows say best who is working. herdr is asked about each pane that has no row.
pub async fn busy_agents(sessions: &[PathBuf], rows: &[Conversation]) -> Vec<String> {
    let is_busy = |row: &&Conversation| row.managed && matches!(row.status, Status::Working | Status::Blocked);
    let mut busy: Vec<_> = rows.iter().filter(is_busy).map(|row| format!("{} is {}", row.path, row.status)).collect();
    let locations: Vec<_> = rows.iter().filter(|row| row.managed).flat_map(|row| &row.locations).collect();
    for folder in sessions {
        let Ok(snapshot) = HerdrClient::new(socket(folder)).snapshot().await else { continue };
        let has_row = |pane: &&HerdrPane| locations.iter().any(|location| location.terminal_id == pane.terminal_id);
        for pane in snapshot.panes.iter().filter(|pane| !has_row(pane)) {
            if let Some(status @ ("working" | "blocked")) = pane.agent_status.as_deref() {
                let agent = pane.provider().unwrap_or("the agent");
                busy.push(format!("{agent} in pane {} of session `{}` is {status}", pane.pane_id, name(folder)));
            }
        }
    }
    busy
}

/// This lets the state that is kept show the agents as closed, and not as lost.
pub async fn close_agents(launcher: &SidecarLauncher, rows: &[Conversation]) -> Result<()> {
    let launcher = SidecarLauncher { may_start: false, ..launcher.clone() };
    for row in rows {
        let command_id = uuid::Uuid::new_v4().to_string().into();
        // An agent that this fails for, as with an older sidecar, ends with the session.
        let _ = launcher.act(KillParams { command_id, target: row.id.to_string(), force: false }).await;
    }
    Ok(())
}

pub async fn remove(vars: &Vars, folder: &Path) -> Result<()> {
    let server = ipc::connect(&socket(folder)).await.map(|connection| ipc::peer_pid(&connection));
    if let Ok(pid) = server {
        program::run(vars, &["session", "stop", &name(folder)])?;
        // The server still writes to its folder after it has closed its socket.
        let deadline = Instant::now() + TIMEOUT;
        while let Some(pid) = pid.filter(|pid| process::find(*pid).is_some()) {
            if Instant::now() > deadline {
                let message = format!("herdr's server (pid {pid}) has not ended; end that process and try again");
                return Err(Code::EnvironmentError.because("herdr_failed", message));
            }
            sleep(EXIT_POLL_INTERVAL).await;
        }
    }
    fs::remove_dir_all(folder).map_err(|error| Error::file("remove", folder, error))?;
    // This fails, as it should, if the user has sessions of their own.
    let _ = folder.parent().map(fs::remove_dir);
    Ok(())
}
