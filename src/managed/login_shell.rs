//! The environment of the user's interactive login shell, for an agent whose caller has no terminal to pass on.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::{
    agents::acting::launch::Variables,
    platform::{
        self, Vars,
        files::{self, Survive},
    },
};

/// The only variables that every login shell of ours inherits, because any process may have started the sidecar.
const BASIC_VARIABLES: &str = "HOME USER LOGNAME SHELL PATH LANG TMPDIR XDG_CONFIG_HOME XDG_STATE_HOME XDG_DATA_HOME \
    XDG_RUNTIME_DIR HERDR_CONFIG_PATH SPYGLASS_HOME WSL_DISTRO_NAME";
/// A terminal gets these from the desktop or from sshd, so no startup file may have them.
const SESSION_VARIABLES: &str = "SSH_AUTH_SOCK SSH_AGENT_PID DBUS_SESSION_BUS_ADDRESS DISPLAY WAYLAND_DISPLAY XAUTHORITY \
    WSL_INTEROP HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy";
/// These describe the shell's own process.
const SHELL_VARIABLES: [&str; 3] = ["_", "SHLVL", "OLDPWD"];
const TIME_LIMIT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

fn select(vars: &Vars, names: &str) -> Variables {
    names.split_whitespace().filter_map(|name| Some((name.to_owned(), vars.text(name)?))).collect()
}

pub fn basic_variables(vars: &Vars) -> Variables {
    select(vars, BASIC_VARIABLES)
}

/// The ssh agent, the proxy and the desktop.
pub fn session_variables(vars: &Vars) -> Variables {
    select(vars, SESSION_VARIABLES)
}

pub fn program(variables: &Variables) -> &str {
    variables.get("SHELL").map_or("/bin/sh", String::as_str)
}

pub struct LoginShell<'a> {
    /// The variables with which the shell is started.
    pub initial: Variables,
    pub cwd: &'a Path,
    /// The shell writes its variables here, because its startup files may print anything or redirect its output.
    pub output_file: PathBuf,
}

pub struct ShellEnvironment {
    /// `None` if no shell gave any.
    pub variables: Option<Variables>,
    /// Why they are not those of an interactive shell.
    pub problem: Option<String>,
}

impl LoginShell<'_> {
    /// Blocks. An interactive shell may hang or replace itself with another program, so a plain login shell is next.
    pub fn environment(&self) -> ShellEnvironment {
        match self.read(&["-l", "-i"]) {
            Ok(variables) => ShellEnvironment { variables: Some(variables), problem: None },
            Err(error) => {
                let shell = program(&self.initial);
                let problem = format!("The startup files of an interactive {shell} were left out, because {error}");
                ShellEnvironment { variables: self.read(&["-l"]).ok(), problem: Some(problem) }
            }
        }
    }

    fn read(&self, flags: &[&str]) -> io::Result<Variables> {
        // The file is created first, so that only its owner can read it.
        files::replace(&self.output_file, b"", Survive::Crash)?;
        let output = self.run(flags).and_then(|()| fs::read(&self.output_file));
        let _ = files::remove(&self.output_file);
        let mut variables = parse(&output?);
        if variables.is_empty() {
            return Err(io::Error::other("the shell ended before it ran a command"));
        }
        variables.retain(|name, _| !SHELL_VARIABLES.contains(&name.as_str()));
        add_missing_folders(&mut variables, &self.initial);
        Ok(variables)
    }

    fn run(&self, flags: &[&str]) -> io::Result<()> {
        let line = format!("/usr/bin/env -0 >> {}", platform::shell_quote(&self.output_file.to_string_lossy()));
        let mut command = Command::new(program(&self.initial));
        command.args(flags).args(["-c", &line]).env_clear().envs(&self.initial).current_dir(self.cwd);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // In our session an interactive shell would take the pane's terminal.
        let mut shell = platform::spawn_detached(&mut command)?;
        let deadline = Instant::now() + TIME_LIMIT;
        while shell.try_wait()?.is_none() {
            if Instant::now() > deadline {
                platform::kill_detached(&mut shell);
                return Err(io::Error::other(format!("they took more than {} s", TIME_LIMIT.as_secs())));
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }
}

fn parse(output: &[u8]) -> Variables {
    let pairs = output.split(|byte| *byte == 0).filter_map(|pair| str::from_utf8(pair).ok()?.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// A system's profile may replace `PATH`. The lost folders go last, so that the shell's own choice of a program wins.
fn add_missing_folders(variables: &mut Variables, initial: &Variables) {
    let folders_of = |variables: &Variables| -> Vec<PathBuf> {
        variables.get("PATH").into_iter().flat_map(std::env::split_paths).collect()
    };
    let mut folders = folders_of(variables);
    for folder in folders_of(initial) {
        if folder.is_absolute() && !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    if let Ok(path) = std::env::join_paths(folders) {
        variables.insert("PATH".to_owned(), path.to_string_lossy().into_owned());
    }
}
