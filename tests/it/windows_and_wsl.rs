//! One machine's two sides: the Windows build under Wine, and the Linux build that takes itself for WSL.
//! They have the same label, pane id and native id. `.ci/windows/run` builds the programs and names them.

use std::{
    env, fs, io,
    net::{Shutdown, TcpListener},
    os::fd::OwnedFd,
    path::Path,
    process::Stdio,
};

use crate::support::{http::Http, *};

const ID: &str = "11111111-2222-4333-8444-555555555555";
const LABEL: &str = "[environment]\nlabel = \"box\"\n";

fn required_var(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run .ci/windows/run"))
}

/// Wine shows the host's root as a drive.
fn on_drive(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', r"\")
}

struct WindowsSide {
    /// This lab is used only for its files.
    lab: Lab,
    /// `env` and its arguments, up to the program's name, so that it can also be a peer's command.
    wine: Vec<String>,
}

impl WindowsSide {
    fn new() -> Self {
        let lab = Lab::without_herdr();
        lab.configure(LABEL);
        lab.prompt(ID, "asked on Windows");
        let mut wine = vec!["/usr/bin/env".to_owned(), "-i".to_owned(), format!("STAND_IN_SESSION={ID}")];
        let paths = [
            ("SPYGLASS_HOME", &*lab.state),
            ("COPILOT_HOME", &lab.home.join(".copilot")),
            ("HERDR_SOCKET_PATH", lab.herdr.socket()),
            ("STAND_IN_WSL", &lab.home),
        ];
        wine.extend(paths.map(|(name, path)| format!("{name}={}", on_drive(path))));
        wine.extend(
            ["HOME", "PATH", "WINEPREFIX", "WINEPATH", "WINEDEBUG"]
                .map(|name| format!("{name}={}", required_var(name))),
        );
        wine.push("wine".to_owned());
        Self { lab, wine }
    }

    fn spawn(&self, program: &str, args: &[&str]) -> Process {
        Process::spawn(self.lab.program(&self.wine[0]).args(&self.wine[1..]).arg(required_var(program)).args(args))
    }

    /// Starts the Windows side's herdr and sidecar.
    fn serve(&self) -> [Process; 2] {
        let herdr = self.spawn("WINDOWS_TESTS", &["--ignored", "--exact", "windows::serve_as_herdr"]);
        eventually(|| self.lab.herdr.socket().exists());
        let sidecar = self.spawn("WINDOWS_BINARY", &["serve", "--json"]);
        assert_includes(&sidecar.json(), json!({ "ok": true }));
        [herdr, sidecar]
    }

    fn http(&self) -> Http {
        let address = read_json(self.lab.state.join("runtime.json"))["http"].as_str().unwrap().replace("http://", "");
        let token = self.spawn("WINDOWS_BINARY", &["token"]).line();
        Http { headers: vec![("Host".to_owned(), address.clone())], address }.bearer(&token)
    }
}

fn wsl() -> Lab {
    let pane = FakePane { screen: "WSL screen".into(), ..FakePane::agent("w1:p1", "copilot", "idle", Some(ID)) };
    let lab = Lab::new([pane]).with("WSL_DISTRO_NAME", "Ubuntu");
    lab.configure(LABEL);
    lab.prompt(ID, "asked in WSL");
    lab
}

/// Waits until the side of this kind has one row with this availability, and returns the row's URL.
#[track_caller]
fn row_of(http: &Http, kind: &str, availability: &str) -> String {
    let find = |listing: &Value| {
        let side = listing["environments"].as_array()?.iter().find(|side| side["kind"] == kind)?;
        let expected = json!({ "environment_id": side["id"], "native_session_id": ID, "availability": availability });
        let row = listing["conversations"].as_array()?.iter().find(|row| includes(row, &expected))?;
        Some(format!("/v1/conversations/{}", row["id"].as_str()?))
    };
    find(&until(|| http.ok("/v1/conversations"), |listing| find(listing).is_some())).unwrap()
}

#[track_caller]
fn assert_each_side_is_read_from_its_own_home(http: &Http) {
    for (kind, said, screen) in
        [("windows", "asked on Windows", "Windows screen"), ("wsl", "asked in WSL", "WSL screen")]
    {
        let row = row_of(http, kind, "live");
        assert_eq!(messages_in(&http.ok(&format!("{row}/transcript"))), [said]);
        assert_eq!(http.ok(&format!("{row}/terminal"))["text"], screen);
    }
    assert_eq!(http.ok("/v1/conversations")["conversations"].as_array().unwrap().len(), 2);
    assert_eq!(http.get(&format!("/v1/conversations/{ID}")).json()["error"]["code"], "ambiguous_target");
}

#[test]
#[ignore = "needs Wine and the Windows build; .ci/windows/run runs it"]
fn wsl_follows_windows_and_mixes_nothing() {
    let windows = WindowsSide::new();
    let wsl = wsl();
    let [_herdr, mut sidecar] = windows.serve();
    let command = [&windows.wine[..], &[required_var("WINDOWS_BINARY"), "--no-start".into(), "rpc".into()]].concat();
    wsl.configure(&format!("{LABEL}[[peers]]\nname = \"windows\"\ncommand = {}\n", json!(command)));
    let near = wsl.http();
    let far = windows.http();
    assert_each_side_is_read_from_its_own_home(&near);

    for (server, other) in [(&near, &far), (&far, &near)] {
        server.ok("/v1/environment");
        let (_, bearer) = other.headers.iter().find(|(name, _)| name == "Authorization").unwrap();
        assert_eq!(server.with("Authorization", bearer).get("/v1/environment").status, 401);
    }

    // WSL has a transcript with this id, which must not be served in place of the missing Windows one.
    fs::remove_dir_all(windows.lab.copilot_dir(ID)).unwrap();
    let row = row_of(&near, "windows", "live");
    assert_eq!(near.get(&format!("{row}/transcript")).json()["error"]["details"]["reason"], "not_found");

    assert_eq!(windows.spawn("WINDOWS_BINARY", &["stop"]).exit_code(), Some(0));
    assert_eq!(sidecar.exit_code(), Some(0));
    assert_eq!(row_of(&near, "windows", "offline"), row);
    wsl.wait_for_snapshots(2);
    assert_includes(&near.ok(&row)["conversation"], json!({ "availability": "offline", "status": "unknown" }));
    row_of(&near, "wsl", "live");
}

#[test]
#[ignore = "needs Wine and the Windows build; .ci/windows/run runs it"]
fn windows_follows_a_running_distro_and_boots_no_stopped_one() {
    let windows = WindowsSide::new();
    let wsl = wsl();
    windows.lab.configure(&format!("{LABEL}[[peers]]\nname = \"ubuntu\"\nwsl = \"Ubuntu\"\n"));
    // These files are described in .ci/windows/wsl.c.
    let bridge = TcpListener::bind("127.0.0.1:0").unwrap();
    let file = |name| windows.lab.home.join(name);
    let set_running =
        |list: &str| write(file("running"), Vec::from_iter(list.encode_utf16().flat_map(u16::to_le_bytes)));
    write(file("port"), bridge.local_addr().unwrap().port().to_string());
    set_running("Debian\r\nUbuntu\r\n");
    let _far = wsl.serve();
    let _near = windows.serve();

    bridge.set_nonblocking(true).unwrap();
    let (link, _) = until(|| bridge.accept(), io::Result::is_ok).unwrap();
    let end = || Stdio::from(OwnedFd::from(link.try_clone().unwrap()));
    let mut rpc = wsl.command(&["--no-start", "rpc"]).stdin(end()).stdout(end()).spawn().unwrap();
    let http = windows.http();
    assert_each_side_is_read_from_its_own_home(&http);

    set_running("Debian\r\n");
    link.shutdown(Shutdown::Both).unwrap();
    rpc.wait().unwrap();
    let is_stopped = |listing: &Value| listing["environments"][1]["problem"]["kind"] == "distro_stopped";
    until(|| http.ok("/v1/conversations"), is_stopped);
    row_of(&http, "wsl", "offline");
    let calls = fs::read_to_string(file("calls")).unwrap();
    let boots: Vec<_> = calls.lines().filter(|call| *call != "--list --running --quiet").collect();
    assert_eq!(boots, ["-d Ubuntu --cd ~ -e .local/bin/herdr-spyglass rpc"]);
}
