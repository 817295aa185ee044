//! Runs the `git` program so that it starts no program that a repository or the user's config names.
//!
//! This turns off hooks, filters, the file monitor, fetching and the optional writes to the index. A command that
//! compares files must also pass `--no-ext-diff`, `--no-textconv` and `--ignore-submodules=dirty`: a submodule has
//! filters of its own, which are not turned off. `git diff` writes the index regardless; `diff-index` and `status` do not.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

use crate::{
    model::{Code, Error, Result, text::inert_line},
    platform,
};

pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(10);
const DEFAULT_MAX_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: usize = 8 << 10;

/// git reads settings from variables since 2.31. If it does not list this one, it has ignored the others too.
const PROOF_SETTING: &str = "spyglass.guarded";
const SETTINGS: [(&str, &str); 8] = [
    (PROOF_SETTING, "true"),
    ("core.hooksPath", "/dev/null"),
    // Before 2.36, git would run `false` as the monitor's program.
    ("core.fsmonitor", ""),
    ("core.quotePath", "false"),
    ("submodule.recurse", "false"),
    ("log.showSignature", "false"),
    ("maintenance.auto", "false"),
    ("gc.auto", "0"),
];
const VARIABLES: [(&str, &str); 6] = [
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_NO_LAZY_FETCH", "1"),
    // An older git ignores the variable above. This list of protocols overrides the config, and names none that exists.
    ("GIT_ALLOW_PROTOCOL", "-"),
    ("LC_ALL", "C"),
];

/// git, as it runs in one folder.
#[derive(Clone, Debug)]
pub struct Git {
    folder: PathBuf,
    /// The settings that turn off what this folder's config names.
    overrides: Vec<(OsString, &'static str)>,
    filters: BTreeSet<Vec<u8>>,
}

/// One run of git. Dropping its future ends the process.
pub struct GitCommand {
    command: Command,
    input: Vec<u8>,
    time_limit: Duration,
    max_bytes: usize,
}

#[derive(Debug)]
pub struct GitOutput {
    pub stdout: Vec<u8>,
    pub stderr: String,
    /// `None` if git was ended, as it is when its output is cut.
    pub code: Option<i32>,
    pub is_cut: bool,
}

impl Git {
    /// Reads the config that applies in `folder`, with its includes. Make a new one for each task: a filter that is
    /// named later is not turned off.
    pub async fn at(folder: &Path) -> Result<Self> {
        let mut git = Self { folder: folder.to_owned(), overrides: Vec::new(), filters: BTreeSet::new() };
        let names = git.command(["config", "--list", "--name-only", "-z"]).bytes().await?;
        let names: BTreeSet<&[u8]> = names.split(|byte| *byte == 0).collect();
        if !names.contains(PROOF_SETTING.as_bytes()) {
            return Err(Code::Unsupported.because("git_too_old", "git is too old; install version 2.31 or newer"));
        }
        git.filters = subsections(&names, "filter.");
        for filter in git.filters.clone() {
            for (key, value) in [(".clean", ""), (".smudge", ""), (".process", ""), (".required", "false")] {
                git.overrides.push((os_string(&[b"filter.", &filter[..], key.as_bytes()].concat()), value));
            }
        }
        // A newer git also runs hooks that the config names, whatever `core.hooksPath` is.
        for hook in subsections(&names, "hook.") {
            git.overrides.push((os_string(&[b"hook.", &hook[..], b".enabled"].concat()), "false"));
        }
        Ok(git)
    }

    /// The names of the filters that the config has, all of which are turned off.
    pub fn filters(&self) -> &BTreeSet<Vec<u8>> {
        &self.filters
    }

    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> GitCommand {
        let mut command = Command::new("git");
        // If the process began in the folder, a relative entry of `PATH` could find a `git` of the repository's own.
        command.arg("-C").arg(&self.folder).arg("--no-pager").args(arguments);
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().to_uppercase().starts_with("GIT_") {
                command.env_remove(name);
            }
        }
        command.envs(VARIABLES);
        // Unlike `-c`, these variables can carry a name that has `=` in it.
        let fixed = SETTINGS.iter().map(|(key, value)| (OsStr::new(key), *value));
        let overrides = self.overrides.iter().map(|(key, value)| (key.as_os_str(), *value));
        for (number, (key, value)) in fixed.chain(overrides).enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{number}"), key);
            command.env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        command.env("GIT_CONFIG_COUNT", (SETTINGS.len() + self.overrides.len()).to_string());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        platform::hide_window(&mut command);
        GitCommand { command, input: Vec::new(), time_limit: DEFAULT_TIME_LIMIT, max_bytes: DEFAULT_MAX_BYTES }
    }
}

/// The `NAME` of each setting `SECTION.NAME.key`. It may be empty, and may have dots.
fn subsections(names: &BTreeSet<&[u8]>, section: &str) -> BTreeSet<Vec<u8>> {
    let subsection = |name: &&[u8]| {
        let rest = name.strip_prefix(section.as_bytes())?;
        Some(rest[..memchr::memrchr(b'.', rest)?].to_vec())
    };
    names.iter().filter_map(subsection).collect()
}

/// A name that git has printed. On Windows, git prints UTF-8.
pub fn os_string(bytes: &[u8]) -> OsString {
    #[cfg(unix)]
    return <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).to_owned();
    #[cfg(not(unix))]
    String::from_utf8_lossy(bytes).into_owned().into()
}

impl GitCommand {
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    /// Gives git this file as its input. A lock on the file then lasts until git exits, even if we crash first.
    pub fn holding(mut self, file: std::fs::File) -> Self {
        self.command.stdin(file);
        self
    }

    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    /// What git printed, whatever its exit code. Only a git that cannot start or takes too long is an error.
    pub async fn output(mut self) -> Result<GitOutput> {
        let child = self.command.spawn().map_err(cannot_run)?;
        let Ok(output) = tokio::time::timeout(self.time_limit, collect(child, self.input, self.max_bytes)).await else {
            let message = format!("git did not finish within {} s", self.time_limit.as_secs());
            return Err(Code::Timeout.because("git_time_limit", message));
        };
        output.map_err(cannot_run)
    }

    /// The output of a git that succeeded, or that was ended because it printed more than its limit.
    pub async fn output_up_to_limit(self) -> Result<GitOutput> {
        let output = self.output().await?;
        if output.succeeded() || output.is_cut { Ok(output) } else { Err(output.error()) }
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        self.output().await?.into_bytes()
    }

    pub async fn text(self) -> Result<String> {
        self.output().await?.into_text()
    }
}

impl GitOutput {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// The whole output of a git that succeeded.
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        if self.succeeded() { Ok(self.stdout) } else { Err(self.error()) }
    }

    /// The same as text, without its last line break.
    pub fn into_text(self) -> Result<String> {
        let bytes = self.into_bytes()?;
        Ok(String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(&bytes)).into_owned())
    }

    /// The error for a run that did not succeed.
    pub fn error(&self) -> Error {
        if self.is_cut {
            let message = format!("git printed more than {} bytes", self.stdout.len());
            return Code::ServerError.because("git_output_limit", message);
        }
        Code::EnvironmentError.because("git_failed", format!("git failed: {}", inert_line(self.stderr.trim(), 400)))
    }
}

fn cannot_run(error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::NotFound {
        return Code::Unsupported.because("git_missing", "git is not installed, or is not on the sidecar's PATH");
    }
    Code::EnvironmentError.because("git_failed", format!("cannot run git: {error}"))
}

async fn collect(mut child: Child, input: Vec<u8>, max_bytes: usize) -> io::Result<GitOutput> {
    let (stdin, Some(stdout), Some(mut stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take()) else {
        return Err(io::Error::other("it has no pipes"));
    };
    let write_input = async move {
        let Some(mut stdin) = stdin else { return Ok(()) };
        // A git that stops reading says why in its exit code.
        let _ = stdin.write_all(&input).await;
        Ok(())
    };
    let read_errors = async {
        let start = read_at_most(&mut stderr, MAX_ERROR_BYTES).await?;
        tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
        Ok(start)
    };
    let read_output = async {
        let bytes = read_at_most(stdout, max_bytes + 1).await?;
        if bytes.len() > max_bytes {
            child.start_kill()?;
        }
        io::Result::Ok(bytes)
    };
    let ((), stderr, mut stdout) = tokio::try_join!(write_input, read_errors, read_output)?;
    let is_cut = stdout.len() > max_bytes;
    stdout.truncate(max_bytes);
    let code = child.wait().await?.code().filter(|_| !is_cut);
    Ok(GitOutput { stdout, stderr: String::from_utf8_lossy(&stderr).into_owned(), code, is_cut })
}

async fn read_at_most(reader: impl AsyncRead + Unpin, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(max_bytes as u64).read_to_end(&mut bytes).await?;
    Ok(bytes)
}
