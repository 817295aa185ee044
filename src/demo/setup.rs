//! Sets up the demo's two homes: their settings, herdr sessions and recorded conversations.

use std::{
    io,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Arc,
};

use serde_json::json;

use super::{
    fake_herdr::{FakeHerdr, FakePane, InjectedFault},
    managed_session,
    process::AGENT_SUBCOMMAND,
    projects::{self, write},
    recordings::{self, Recording},
    screen,
};
use crate::managed::OWNER_MARK;

/// The sidecar's directory in each home.
pub const STATE_DIR: &str = "spyglass";
const ENDING_PANE: &str = "w7:p1";
const RECORDED_FOLDER: &str = "/home/user/demo";
const MANAGED_CONFIG: &str = "
[managed]
max = 3

[[managed.profiles]]
name = 'api'
cwd = '~/api'

[[managed.profiles]]
name = 'shop'
cwd = '~/shop'
";

pub struct DemoSessions {
    pub main: FakeHerdr,
    pub managed: FakeHerdr,
    stuck: FakeHerdr,
    vanishing: FakeHerdr,
    _peer_main: FakeHerdr,
    _lock_holders: IdleProcesses,
}

/// Idle processes whose pids go in the recordings' lock files.
#[derive(Default)]
struct IdleProcesses(Vec<Child>);

impl IdleProcesses {
    fn spawn(&mut self) -> io::Result<u32> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(AGENT_SUBCOMMAND).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(self.0.push_mut(command.spawn()?).id())
    }
}

impl Drop for IdleProcesses {
    fn drop(&mut self) {
        for child in &mut self.0 {
            let _ = child.wait();
        }
    }
}

impl DemoSessions {
    pub fn create(own: &Path, peer: &Path, devices_port: u16) -> io::Result<Self> {
        write_configs(own, peer, devices_port)?;
        projects::create(own)?;
        let mut holders = IdleProcesses::default();
        let mut install =
            |home, pane_id, recording, status| install_recording(home, &mut holders, pane_id, recording, status);
        let own_panes = vec![
            install(own, "w6:p1", &recordings::CLAUDE, "idle")?,
            pane_without_transcript(own, "w6:p2", "gemini", "working", "An agent that has no reader"),
            pane_without_transcript(own, "w6:p3", "codex", "idle", "Just started, no id yet"),
            install(own, ENDING_PANE, &recordings::PI, "idle")?,
        ];
        let peer_panes = vec![
            install(peer, "w1:p1", &recordings::QUESTION, "idle")?,
            install(peer, "w1:p2", &recordings::BACKGROUND, "idle")?,
        ];
        let nightly_panes = vec![install(own, "w1:p1", &recordings::CODEX_COMPACTED, "working")?];
        let review_panes = vec![install(peer, "w1:p1", &recordings::CODEX_CHAT, "idle")?];
        let managed = own.join(".config/herdr/sessions/spyglass");
        write(&managed.join(OWNER_MARK), own.join(STATE_DIR).as_os_str().as_encoded_bytes())?;
        Ok(Self {
            main: start_herdr(&own.join(".config/herdr"), own_panes)?,
            managed: start_herdr(&managed, Vec::new())?,
            stuck: start_herdr(&own.join(".config/herdr/sessions/nightly"), nightly_panes)?,
            vanishing: start_herdr(&peer.join(".config/herdr/sessions/review"), review_panes)?,
            _peer_main: start_herdr(&peer.join(".config/herdr"), peer_panes)?,
            _lock_holders: holders,
        })
    }

    /// Ends one conversation, makes one session hang and stops another. Call this once the sidecars have seen them.
    pub fn inject_faults(&mut self) {
        self.main.state().close(ENDING_PANE);
        let refusal = r#"{"error":{"code":"demo","message":"this session plays one that is stuck"}}"#;
        self.stuck.state().fault = InjectedFault::RepliesWith(refusal.to_owned());
        self.stuck.state().generation += 1;
        self.vanishing.stop();
    }
}

fn write_configs(own: &Path, peer: &Path, devices_port: u16) -> io::Result<()> {
    let common = |label| format!("[environment]\nlabel = \"{label}\"\n[http]\nlisten = \"127.0.0.1:0\"\n");
    let program = std::env::current_exe()?;
    let command =
        json!([program.to_string_lossy(), "--home", peer.join(STATE_DIR).to_string_lossy(), "--no-start", "rpc"]);
    let peers = format!("[[peers]]\nname = \"demo devbox\"\ncommand = {command}\n");
    let devices = format!("[devices]\nlisten = \"127.0.0.1:{devices_port}\"\n");
    write(&peer.join(STATE_DIR).join("config.toml"), common("demo devbox"))?;
    write(
        &own.join(STATE_DIR).join("config.toml"),
        format!("{}{peers}{devices}{MANAGED_CONFIG}", common("demo laptop")),
    )
}

fn start_herdr(folder: &Path, panes: Vec<FakePane>) -> io::Result<FakeHerdr> {
    // The path must be spelled as the sidecar will spell it, because on Windows it is the pipe's name.
    let mut herdr = FakeHerdr::new(&folder.join("herdr.sock").components().collect::<PathBuf>());
    herdr.state().forgets_requests = true;
    herdr.state().interceptor = Some(Arc::new(|_, method, _| managed_session::refuse_typing(method)));
    herdr.state().panes = panes;
    herdr.start()?;
    Ok(herdr)
}

fn pane_without_transcript(home: &Path, id: &str, agent: &str, status: &str, title: &str) -> FakePane {
    FakePane {
        screen: screen::for_recording(agent, status),
        title: Some(title.to_owned()),
        cwd: Some(folder_of_recordings(home)),
        ..FakePane::agent(id, agent, status, None)
    }
}

/// The folder that the recordings name may exist on this machine, and the demo must not show its changes.
fn folder_of_recordings(home: &Path) -> String {
    home.join("demo").to_string_lossy().into_owned()
}

/// Puts a recording in a home, and returns its pane.
fn install_recording(
    home: &Path,
    holders: &mut IdleProcesses,
    pane_id: &str,
    recording: &Recording,
    status: &str,
) -> io::Result<FakePane> {
    let file = home.join(recording.file);
    let mut pane = FakePane::agent(pane_id, recording.provider, status, Some(recording.id));
    let folder = folder_of_recordings(home);
    write(&file, recording.lines.replace(RECORDED_FOLDER, json!(folder).to_string().trim_matches('"')))?;
    pane.cwd = Some(folder);
    pane.screen = screen::for_recording(recording.provider, status);
    if matches!(recording.provider, "copilot" | "claude") {
        let pid = holders.spawn()?;
        pane.foreground = vec![pid];
        if recording.provider == "copilot" {
            write(&file.with_file_name(format!("inuse.{pid}.lock")), "")?;
        } else {
            let pid_file = json!({ "sessionId": recording.id, "status": status });
            write(&home.join(format!(".claude/sessions/{pid}.json")), pid_file.to_string())?;
        }
    }
    Ok(pane)
}
