//! A scratch home with a fake herdr, in which tests run the real binary with a cleared environment.

#[cfg(unix)]
pub mod acp;
pub mod agents;
pub mod bridge;
#[cfg(target_os = "linux")]
pub mod clock;
pub mod demo;
pub mod device;
pub mod http;
pub mod live;
pub mod png;
#[cfg(unix)]
pub mod pty;
pub mod push;
#[cfg(unix)]
pub mod real;
pub mod schemas;
#[cfg(unix)]
pub mod setup;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    sync::mpsc,
    time::{Duration, Instant, SystemTime},
};

pub use herdr_spyglass::internals::{FakeHerdr, FakePane, InjectedFault};
pub use serde_json::{Value, json};
use tempfile::TempDir;

/// This is generous, because it only limits how long a failing test takes, and is no claim about speed.
pub const TEST_TIMEOUT: Duration = Duration::from_secs(40);
pub const FREE_PORT_CONFIG: &str = "[http]\nlisten = \"127.0.0.1:0\"\n";

pub fn binary() -> PathBuf {
    assert_cmd::cargo::cargo_bin!("herdr-spyglass").into()
}

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(path)
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Calls `poll` until `accept` returns true for its value. At the timeout it panics with the last value.
#[track_caller]
pub fn until<T: std::fmt::Debug>(mut poll: impl FnMut() -> T, accept: impl Fn(&T) -> bool) -> T {
    let deadline = Instant::now() + TEST_TIMEOUT;
    loop {
        let value = poll();
        if accept(&value) {
            return value;
        }
        assert!(Instant::now() < deadline, "still not as expected: {value:#?}");
        std::thread::sleep(Duration::from_millis(40));
    }
}

#[track_caller]
pub fn eventually(condition: impl FnMut() -> bool) {
    until(condition, |holds| *holds);
}

/// Whether `actual` has everything that `expected` has. Arrays must match item by item.
/// A missing key is not null, so a misspelt or removed field fails.
pub fn includes(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(have), Value::Object(want)) => {
            want.iter().all(|(key, value)| have.get(key).is_some_and(|found| includes(found, value)))
        }
        (Value::Array(have), Value::Array(want)) => {
            have.len() == want.len() && have.iter().zip(want).all(|(a, b)| includes(a, b))
        }
        _ => actual == expected,
    }
}

#[track_caller]
pub fn assert_includes(actual: &Value, expected: Value) {
    assert!(includes(actual, &expected), "expected {expected:#}\nin {actual:#}");
}

/// A child that is killed when dropped, with its output read line by line.
pub struct Process {
    pub child: Child,
    lines: mpsc::Receiver<String>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = child.stdout.take().unwrap();
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            for line in BufReader::new(output).lines().map_while(Result::ok) {
                if sender.send(line).is_err() {
                    break;
                }
            }
        });
        Self { child, lines }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    #[track_caller]
    pub fn line(&self) -> String {
        self.lines.recv_timeout(TEST_TIMEOUT).expect("a line of output")
    }

    pub fn try_line(&self) -> Option<String> {
        self.lines.try_recv().ok()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    pub fn write_line(&mut self, line: impl std::fmt::Display) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        until(|| self.child.try_wait().unwrap(), Option::is_some).unwrap().code()
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }
}

/// Makes a process's writes fail beyond this file size, as on a full disk. A process that has ended is ignored.
#[cfg(target_os = "linux")]
pub fn limit_file_size(pid: u32, bytes: Option<u64>) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let _ = prlimit(
        Some(Pid::from_raw(pid.cast_signed()).unwrap()),
        Resource::Fsize,
        Rlimit { current: bytes, maximum: None },
    );
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Lab {
    pub herdr: FakeHerdr,
    pub vars: Vec<(&'static str, OsString)>,
    pub home: PathBuf,
    pub state: PathBuf,
    _root: TempDir,
}

impl Lab {
    /// A lab whose fake herdr is not listening yet.
    pub fn without_herdr() -> Self {
        let root = tempfile::Builder::new()
            .prefix("sg")
            .tempdir_in(if cfg!(unix) { "/tmp".into() } else { std::env::temp_dir() })
            .unwrap();
        let home = root.path().to_owned();
        let state = home.join("spyglass");
        let mut vars: Vec<(_, OsString)> =
            vec![("HOME", (&home).into()), ("USERPROFILE", (&home).into()), ("SPYGLASS_HOME", (&state).into())];
        vars.push(("APPDATA", home.join(".config").into()));
        // Windows cannot open a socket without this variable.
        vars.extend(std::env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root)));
        let lab = Self {
            herdr: FakeHerdr::new(&home.join(".config").join("herdr").join("herdr.sock")),
            vars,
            home,
            state,
            _root: root,
        };
        lab.configure("");
        lab
    }

    pub fn new(panes: impl IntoIterator<Item = FakePane>) -> Self {
        let mut lab = Self::without_herdr();
        for pane in panes {
            lab.herdr.state().open(pane);
        }
        lab.herdr.start().unwrap();
        lab
    }

    /// Starts another herdr session in this home.
    pub fn session(&self, name: &str, panes: impl IntoIterator<Item = FakePane>) -> FakeHerdr {
        let mut herdr = FakeHerdr::new(&self.herdr.socket().with_file_name("sessions").join(name).join("herdr.sock"));
        herdr.state().panes.extend(panes);
        herdr.start().unwrap();
        herdr
    }

    /// Writes the config file, in which `more` follows the `[http]` table.
    pub fn configure(&self, more: &str) {
        write(self.state.join("config.toml"), format!("{FREE_PORT_CONFIG}{more}"));
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.vars.push((name, value.into()));
        self
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.vars.iter().cloned()).current_dir(&self.home);
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.run_with_input(args, b"")
    }

    pub fn run_with_input(&self, args: &[&str], input: &[u8]) -> Output {
        assert_cmd::Command::from_std(self.command(args)).write_stdin(input).timeout(TEST_TIMEOUT).output().unwrap()
    }

    pub fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(&mut self.command(args))
    }

    /// Starts a sidecar in the foreground, and waits until it is ready.
    #[track_caller]
    pub fn serve(&self) -> Process {
        let sidecar = self.spawn(&["serve", "--json"]);
        assert_includes(&sidecar.json(), json!({ "ok": true }));
        sidecar
    }

    /// What a successful command prints for people.
    #[track_caller]
    pub fn text(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The exit code and the `--json` envelope.
    #[track_caller]
    pub fn envelope(&self, args: &[&str]) -> (i32, Value) {
        let output = self.run(&[&["--json"], args].concat());
        let envelope = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        (output.status.code().unwrap_or(-1), envelope)
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Value {
        let (code, mut envelope) = self.envelope(args);
        assert!(code == 0 && envelope["ok"] == true, "{args:?} gave {code}: {envelope:#}");
        envelope["result"].take()
    }

    /// Runs an act whose receipt must be `unconfirmed`, with the exit code 8. Returns the receipt.
    #[track_caller]
    pub fn unconfirmed(&self, args: &[&str]) -> Value {
        let (code, mut envelope) = self.envelope(args);
        assert_includes(&envelope, json!({ "ok": true, "result": { "state": "unconfirmed" } }));
        assert_eq!(code, 8);
        envelope["result"].take()
    }

    /// The receipt of an act that may be `unconfirmed`, for which the command exits with 8.
    #[track_caller]
    pub fn receipt(&self, args: &[&str]) -> Value {
        let (code, mut envelope) = self.envelope(args);
        let expected = if envelope["result"]["state"] == "unconfirmed" { 8 } else { 0 };
        assert!(code == expected && envelope["ok"] == true, "{args:?} gave {code}: {envelope:#}");
        envelope["result"].take()
    }

    /// Runs a command that must fail with this exit code, error code and reason. Returns the error.
    #[track_caller]
    pub fn fails(&self, args: &[&str], exit: i32, code: &str, reason: &str) -> Value {
        let (actual, mut envelope) = self.envelope(args);
        assert_includes(&envelope, json!({ "ok": false, "error": { "code": code, "details": { "reason": reason } } }));
        assert_eq!(actual, exit);
        schemas::check("error", &envelope["error"]);
        envelope["error"].take()
    }

    /// Every row, ended ones too.
    #[track_caller]
    pub fn rows(&self) -> Vec<Value> {
        let listing = self.ok(&["ls", "--all"]);
        schemas::check("conversation.list.result", &listing);
        listing["conversations"].as_array().unwrap().clone()
    }

    /// Waits until the row includes `expected`.
    #[track_caller]
    pub fn row(&self, target: &str, expected: Value) -> Value {
        let fits =
            |envelope: &Value| envelope["ok"] == true && includes(&envelope["result"]["conversation"], &expected);
        let mut envelope = until(|| self.envelope(&["show", target]).1, fits);
        envelope["result"]["conversation"].take()
    }

    /// What kind of environment this machine is.
    pub fn environment_kind(&self) -> Value {
        self.ok(&["ls"])["environments"][0]["kind"].take()
    }

    /// The texts of the messages in a transcript.
    #[track_caller]
    pub fn messages(&self, target: &str) -> Vec<String> {
        messages_in(&self.ok(&["logs", target]))
    }

    /// The parameters of each request for this method that herdr has received.
    pub fn herdr_requests(&self, method: &str) -> Vec<Value> {
        self.herdr
            .state()
            .requests
            .iter()
            .filter(|request| request["method"] == method)
            .map(|request| request["params"].clone())
            .collect()
    }

    /// Waits until the sidecar has asked herdr for this many more snapshots, so that a bug has had time to show.
    pub fn wait_for_snapshots(&self, times: usize) {
        let before = self.herdr_requests("session.snapshot").len();
        eventually(|| self.herdr_requests("session.snapshot").len() >= before + times);
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let _ = self.command(&["stop"]).output();
    }
}

pub fn messages_in(page: &Value) -> Vec<String> {
    let messages = page["entries"].as_array().unwrap().iter().filter(|entry| entry["kind"] == "message");
    messages.map(|entry| entry["text"].as_str().unwrap().to_owned()).collect()
}

/// Every file below a directory, with its content and modification time.
pub fn files_in(directory: &Path) -> BTreeMap<PathBuf, (Vec<u8>, SystemTime)> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(directory).into_iter().flatten() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_in(&path));
        } else if let Ok(bytes) = fs::read(&path)
            && let Ok(modified) = path.metadata().and_then(|metadata| metadata.modified())
        {
            files.insert(path, (bytes, modified));
        }
    }
    files
}
