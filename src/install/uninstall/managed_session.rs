//! Ending the managed agents, and the herdr session in which they run.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use crate::{
    client::SidecarLauncher,
    herdr::{HerdrClient, HerdrError, program, wire::HerdrPane},
    managed::has_owner_mark,
    model::{Code, Conversation, Error, KillParams, Phase, Result, Status},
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

/// Describes each agent that is in a turn, or that may be. The sidecar's rows know best, and herdr is asked about the rest.
pub async fn busy_agents(sessions: &[PathBuf], rows: &[Conversation]) -> Vec<String> {
    let rows: Vec<_> = rows.iter().filter(|row| row.managed).collect();
    let mut busy: Vec<_> = rows.iter().filter_map(|row| describe_busy_row(row)).collect();
    let mut has_server = false;
    for folder in sessions {
        let session = name(folder);
        match HerdrClient::new(socket(folder)).snapshot().await {
            Ok(snapshot) => {
                has_server = true;
                busy.extend(snapshot.panes.iter().filter_map(|pane| describe_busy_pane(pane, &session, &rows)));
            }
            Err(HerdrError::NotListening) => {}
            Err(error) => busy.push(format!("an agent in session `{session}` may be working ({error})")),
        }
    }
    let unplaced = rows.iter().filter(|row| has_server && has_no_status_or_pane(row));
    busy.extend(unplaced.map(|row| format!("{} has no status and may be working", row.path)));
    busy
}

/// This is so for an agent that has started, for as long as herdr does not recognize it.
fn has_no_status_or_pane(row: &Conversation) -> bool {
    let has_started = matches!(row.phase, Some(Phase::Starting | Phase::Running));
    has_started && row.status == Status::Unknown && row.locations.is_empty()
}

fn describe_busy_row(row: &Conversation) -> Option<String> {
    match row.status {
        Status::Working | Status::Blocked => Some(format!("{} is {}", row.path, row.status)),
        _ => row.background_work.then(|| format!("{} is working in the background", row.path)),
    }
}

fn describe_busy_pane(pane: &HerdrPane, session: &str, rows: &[&Conversation]) -> Option<String> {
    let row = rows.iter().find(|row| row.locations.iter().any(|location| location.terminal_id == pane.terminal_id));
    if row.is_some_and(|row| row.status != Status::Unknown) {
        return None;
    }
    let state = match pane.agent_status.as_deref() {
        Some("idle" | "done") => return None,
        Some(status @ ("working" | "blocked")) => format!("is {status}"),
        _ if row.is_some() || pane.provider().is_some() => "has no status and may be working".to_owned(),
        _ => return None,
    };
    let agent = pane.provider().unwrap_or("the agent");
    Some(format!("{agent} in pane {} of session `{session}` {state}", pane.pane_id))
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
    match ipc::connect(&socket(folder)).await.map(|connection| ipc::peer_pid(&connection)) {
        Ok(pid) => stop_server(vars, folder, pid).await?,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {}
        Err(error) => {
            let cause = format!("{error}; stop that session of herdr yourself, and delete its folder");
            return Err(Error::file("connect to", &socket(folder), cause));
        }
    }
    fs::remove_dir_all(folder).map_err(|error| Error::file("remove", folder, error))?;
    // This fails, as it should, if the user has sessions of their own.
    let _ = folder.parent().map(fs::remove_dir);
    Ok(())
}

async fn stop_server(vars: &Vars, folder: &Path, pid: Option<u32>) -> Result<()> {
    program::run(vars, &["session", "stop", &name(folder)]).map_err(|mut error| {
        error.message.extend(pid.map(|pid| format!("; or end herdr's server (pid {pid}) yourself")));
        error
    })?;
    // The server still writes to its folder after it has closed its socket.
    let deadline = Instant::now() + TIMEOUT;
    while let Some(pid) = pid.filter(|pid| process::find(*pid).is_some()) {
        if Instant::now() > deadline {
            let message = format!("herdr's server (pid {pid}) has not ended; end that process and try again");
            return Err(Code::EnvironmentError.because("herdr_failed", message));
        }
        sleep(EXIT_POLL_INTERVAL).await;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_idle_agent_is_busy_while_it_has_background_work() {
        for background_work in [false, true] {
            let row = Conversation { managed: true, status: Status::Idle, background_work, ..Conversation::default() };
            assert_eq!(busy_agents(&[], &[row]).await.len(), usize::from(background_work));
        }
    }
}
