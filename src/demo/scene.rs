//! Sets up the demo's two homes: their settings, herdr sessions and recorded conversations.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Arc,
};

use serde_json::json;

use super::{
    cast::{self, Recording},
    process::AGENT,
    screen,
    stand_in::{Fault, Pane, StandIn},
    yard,
};
use crate::managed::OWNER_MARK;

/// The sidecar's directory in each home.
pub const STATE: &str = "spyglass";
const ENDING_PANE: &str = "w6:p1";
const MANAGED: &str = "
[managed]
max = 3

[[managed.profiles]]
name = 'api'
cwd = '~/api'

[[managed.profiles]]
name = 'shop'
cwd = '~/shop'
";

pub struct Scene {
    pub desk: StandIn,
    pub yard: StandIn,
    stuck: StandIn,
    vanishing: StandIn,
    _far_desk: StandIn,
    _holders: Holders,
}

/// Idle processes whose pids go in the recordings' lock files.
#[derive(Default)]
struct Holders(Vec<Child>);

impl Holders {
    fn spawn(&mut self) -> io::Result<u32> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(AGENT).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(self.0.push_mut(command.spawn()?).id())
    }
}

impl Drop for Holders {
    fn drop(&mut self) {
        for child in &mut self.0 {
            let _ = child.wait();
        }
    }
}

impl Scene {
    pub fn set(own: &Path, peer: &Path, devices_port: u16) -> io::Result<Self> {
        configure(own, peer, devices_port)?;
        let mut holders = Holders::default();
        let mut install = |home, pane_id, recording, status| stage(home, &mut holders, pane_id, recording, status);
        let own_panes = vec![
            install(own, "w5:p1", &cast::CLAUDE, "idle")?,
            unread("w5:p2", "gemini", "working", "An agent that has no reader"),
            unread("w5:p3", "codex", "idle", "Just started, no id yet"),
            install(own, ENDING_PANE, &cast::PI, "idle")?,
        ];
        let peer_panes =
            vec![install(peer, "w1:p1", &cast::QUESTION, "idle")?, install(peer, "w1:p2", &cast::BACKGROUND, "idle")?];
        let nightly_panes = vec![install(own, "w1:p1", &cast::CODEX_COMPACTED, "working")?];
        let review_panes = vec![install(peer, "w1:p1", &cast::CODEX_CHAT, "idle")?];
        let managed = own.join(".config/herdr/sessions/spyglass");
        write(&managed.join(OWNER_MARK), own.join(STATE).as_os_str().as_encoded_bytes())?;
        Ok(Self {
            desk: session(&own.join(".config/herdr"), own_panes)?,
            yard: session(&managed, Vec::new())?,
            stuck: session(&own.join(".config/herdr/sessions/nightly"), nightly_panes)?,
            vanishing: session(&peer.join(".config/herdr/sessions/review"), review_panes)?,
            _far_desk: session(&peer.join(".config/herdr"), peer_panes)?,
            _holders: holders,
        })
    }

    /// Ends one conversation, makes one session hang and stops another. Call this once the sidecars have seen them.
    pub fn let_time_pass(&mut self) {
        self.desk.world().close(ENDING_PANE);
        let refusal = r#"{"error":{"code":"demo","message":"this session plays one that is stuck"}}"#;
        self.stuck.world().fault = Fault::Says(refusal.to_owned());
        self.stuck.world().generation += 1;
        self.vanishing.stop();
    }
}

fn write(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, content)
}

fn configure(own: &Path, peer: &Path, devices_port: u16) -> io::Result<()> {
    let common = |label| format!("[environment]\nlabel = \"{label}\"\n[http]\nlisten = \"127.0.0.1:0\"\n");
    let program = std::env::current_exe()?;
    let command = json!([program.to_string_lossy(), "--home", peer.join(STATE).to_string_lossy(), "--no-start", "rpc"]);
    let peers = format!("[[peers]]\nname = \"demo devbox\"\ncommand = {command}\n");
    let devices = format!("[devices]\nlisten = \"127.0.0.1:{devices_port}\"\n");
    write(&peer.join(STATE).join("config.toml"), common("demo devbox"))?;
    write(&own.join(STATE).join("config.toml"), format!("{}{peers}{devices}{MANAGED}", common("demo laptop")))?;
    fs::create_dir(own.join("api"))?;
    fs::create_dir(own.join("shop"))
}

fn session(folder: &Path, panes: Vec<Pane>) -> io::Result<StandIn> {
    // The path must be spelled as the sidecar will spell it, because on Windows it is the pipe's name.
    let mut herdr = StandIn::new(&folder.join("herdr.sock").components().collect::<PathBuf>());
    herdr.world().forgets_requests = true;
    herdr.world().interceptor = Some(Arc::new(|_, method, _| yard::refuse_keys(method)));
    herdr.world().panes = panes;
    herdr.start()?;
    Ok(herdr)
}

fn unread(id: &str, agent: &str, status: &str, title: &str) -> Pane {
    Pane { screen: screen::still(agent, status), title: Some(title.to_owned()), ..Pane::agent(id, agent, status, None) }
}

/// Puts a recording in a home, and returns its pane.
fn stage(home: &Path, holders: &mut Holders, pane_id: &str, recording: &Recording, status: &str) -> io::Result<Pane> {
    let file = home.join(recording.file);
    let mut pane = Pane::agent(pane_id, recording.provider, status, Some(recording.id));
    write(&file, recording.lines)?;
    pane.screen = screen::still(recording.provider, status);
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
