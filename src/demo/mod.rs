//! Two real sidecars against stand-in herdrs, playing recordings in a temporary home. Nothing of the user's is touched.

mod cast;
pub mod stand_in;

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use serde_json::json;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use self::{
    cast::Recording,
    stand_in::{Fault, Pane, StandIn},
};
use crate::{
    model::{Error, Result},
    platform::Vars,
    sidecar::{Setting, Sidecar, launch},
};

const PACE: Duration = Duration::from_millis(900);
/// How many beats the finished conversation rests before it is played again.
const REST_BEATS: usize = 12;
const REMOVAL_TRIES: usize = 40;
const REMOVAL_PAUSE: Duration = Duration::from_millis(50);
const ENDING_PANE: &str = "w3:p1";
const PLAYING_PANE: &str = "w1:p2";

pub struct Demo {
    /// What a command needs in order to reach this demo.
    pub vars: Vars,
    pub http: String,
    sidecars: [Sidecar; 2],
    /// This environment's two sessions, then the peer's two.
    herdrs: [StandIn; 4],
    played_file: PathBuf,
    _agents: Agents,
    _root: Root,
}

/// The temporary home.
struct Root(TempDir);

impl Drop for Root {
    fn drop(&mut self) {
        // Windows keeps a folder while a file in it is open, and a `stop` that is watching the lock has one.
        for _ in 0..REMOVAL_TRIES {
            if fs::remove_dir_all(self.0.path()).is_ok() || !self.0.path().exists() {
                return;
            }
            std::thread::sleep(REMOVAL_PAUSE);
        }
    }
}

/// Idle processes whose pids go in the lock files. Each ends when our end of its stdin closes, however we end.
#[derive(Default)]
struct Agents(Vec<Child>);

impl Agents {
    fn spawn(&mut self) -> io::Result<u32> {
        let child = Command::new(std::env::current_exe()?)
            .arg("demo-agent")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(self.0.push_mut(child).id())
    }
}

impl Drop for Agents {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| _ = child.wait());
    }
}

fn write(path: &Path, content: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, content)
}

/// Puts a recording in a home, and returns its pane.
fn stage(home: &Path, agents: &mut Agents, pane_id: &str, recording: &Recording, status: &str) -> io::Result<Pane> {
    let (file, mut pane) =
        (home.join(recording.file), Pane::agent(pane_id, recording.provider, status, Some(recording.id)));
    write(&file, recording.lines)?;
    pane.screen = cast::plain_screen(recording.provider, status);
    if matches!(recording.provider, "copilot" | "claude") {
        let pid = agents.spawn()?;
        pane.foreground = vec![pid];
        match recording.provider {
            "copilot" => write(&file.with_file_name(format!("inuse.{pid}.lock")), "")?,
            _ => write(
                &home.join(format!(".claude/sessions/{pid}.json")),
                &json!({ "sessionId": recording.id, "status": status }).to_string(),
            )?,
        }
    }
    Ok(pane)
}

fn set_the_scene(own: &Path, peer: &Path, agents: &mut Agents) -> io::Result<[StandIn; 4]> {
    let bare =
        |id, agent, status| Pane { screen: cast::plain_screen(agent, status), ..Pane::agent(id, agent, status, None) };
    let own_panes = vec![
        Pane { screen: cast::APPROVAL_SCREEN.to_owned(), ..stage(own, agents, "w1:p1", &cast::APPROVAL, "blocked")? },
        stage(own, agents, PLAYING_PANE, &cast::SUBAGENT, "idle")?,
        stage(own, agents, "w2:p1", &cast::CLAUDE, "idle")?,
        Pane { title: Some("An agent that has no reader".to_owned()), ..bare("w2:p2", "gemini", "working") },
        Pane { title: Some("Just started, no id yet".to_owned()), ..bare("w2:p3", "codex", "idle") },
        stage(own, agents, ENDING_PANE, &cast::PI, "idle")?,
    ];
    let peer_panes = vec![
        stage(peer, agents, "w1:p1", &cast::QUESTION, "blocked")?,
        stage(peer, agents, "w1:p2", &cast::BACKGROUND, "idle")?,
    ];
    let sessions = [
        (own.join(".config/herdr"), own_panes),
        (
            own.join(".config/herdr/sessions/nightly"),
            vec![stage(own, agents, "w1:p1", &cast::CODEX_COMPACTED, "working")?],
        ),
        (peer.join(".config/herdr"), peer_panes),
        (peer.join(".config/herdr/sessions/review"), vec![stage(peer, agents, "w1:p1", &cast::CODEX_CHAT, "idle")?]),
    ];
    let mut herdrs = sessions.map(|(folder, panes)| {
        // Spelled as the sidecar will spell it: on Windows the path is the pipe's name.
        let herdr = StandIn::new(&folder.join("herdr.sock").components().collect::<PathBuf>());
        herdr.world().forgets_requests = true;
        herdr.world().panes = panes;
        herdr
    });
    herdrs.iter_mut().try_for_each(StandIn::start)?;

    let config = |label| format!("[environment]\nlabel = \"{label}\"\n[http]\nlisten = \"127.0.0.1:0\"\n");
    let command = json!([
        std::env::current_exe()?.to_string_lossy(),
        "--home",
        peer.join("spyglass").to_string_lossy(),
        "--no-start",
        "rpc"
    ]);
    write(&peer.join("spyglass/config.toml"), &config("demo devbox"))?;
    write(
        &own.join("spyglass/config.toml"),
        &format!("{}[[peers]]\nname = \"demo devbox\"\ncommand = {command}\n", config("demo laptop")),
    )?;
    Ok(herdrs)
}

async fn start_sidecar(home: &Path) -> Result<(Vars, Sidecar)> {
    let vars = Vars::under(home).with("SPYGLASS_HOME", home.join("spyglass"));
    let setting = Setting::load(vars.clone())?;
    let lock = launch::lock(&setting.dirs).await?;
    Ok((vars, Sidecar::start(setting, lock).await?))
}

impl Demo {
    pub async fn start() -> Result<Self> {
        let cannot = |error| Error::file("set up the demo in", &std::env::temp_dir(), error);
        let root = tempfile::Builder::new()
            .prefix("spyglass-demo-")
            .tempdir_in(crate::platform::short_temp_dir())
            .map_err(cannot)?;
        let (own, peer, mut agents) = (root.path().join("a"), root.path().join("b"), Agents::default());
        let herdrs = set_the_scene(&own, &peer, &mut agents).map_err(cannot)?;
        let (_, far) = start_sidecar(&peer).await?;
        let (vars, near) = start_sidecar(&own).await?;
        let (http, played_file) = (near.report.http.clone(), own.join(cast::SUBAGENT.file));
        let mut demo =
            Self { vars, http, sidecars: [near, far], herdrs, played_file, _agents: agents, _root: Root(root) };
        // Now that each has been seen: one ends, one session gets stuck, and one goes away.
        demo.herdrs[0].world().close(ENDING_PANE);
        demo.herdrs[1].world().fault =
            Fault::Says(r#"{"error":{"code":"demo","message":"this session plays one that is stuck"}}"#.to_owned());
        demo.herdrs[1].world().generation += 1;
        demo.herdrs[3].stop();
        Ok(demo)
    }

    /// Plays until `signal`, or until the demo's sidecar is stopped.
    pub async fn play_until(self, signal: impl Future<Output = ()>) -> Result<()> {
        let ([near, far], over) = (self.sidecars, CancellationToken::new());
        let play = async {
            let lines: Vec<&str> = cast::SUBAGENT.lines.split_inclusive('\n').collect();
            // The first prompt stays, so that the title does.
            let opening = lines.iter().position(|line| line.contains("\"user.message\"")).map_or(0, |at| at + 1);
            for beat in (opening..lines.len() + REST_BEATS).cycle() {
                let _ = match lines.get(beat) {
                    _ if beat == opening => fs::write(&self.played_file, lines[..=opening].concat()),
                    Some(line) => fs::File::options()
                        .append(true)
                        .open(&self.played_file)
                        .and_then(|mut file| file.write_all(line.as_bytes())),
                    None => Ok(()),
                };
                let status = if beat + 1 < lines.len() { "working" } else { "idle" };
                self.herdrs[0].world().set_status(PLAYING_PANE, status);
                self.herdrs[0].world().update(PLAYING_PANE, |pane| pane.screen = cast::plain_screen("copilot", status));
                tokio::time::sleep(PACE).await;
            }
        };
        let lead = async {
            let outcome = near.run_until(signal).await;
            over.cancel();
            outcome
        };
        let (near, far, _) = tokio::join!(lead, far.run_until(over.cancelled()), over.run_until_cancelled(play));
        near.and(far)
    }
}
