use std::{
    fs::{self, File, OpenOptions, Permissions},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command},
    time::Duration,
};

use interprocess::{
    ConnectWaitMode,
    local_socket::{self, ConnectOptions, GenericFilePath, ListenerOptions, Name, ToFsName, traits::StreamCommon},
};
use rustix::{
    process::{Resource, geteuid, getrlimit, setrlimit},
    termios::{self, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios},
};
use tokio::signal::unix::{SignalKind, signal};

use crate::model::fingerprint;

/// Whether herdr has an interactive attach here.
pub const CAN_ATTACH: bool = true;
/// The suffixes that a command installed by npm may have.
pub const SCRIPT_SUFFIXES: &[&str] = &[""];
/// The plugin's manifest declares each pane twice, for Unix and for Windows, with this suffix on its id.
pub const PANE_ID_SUFFIX: &str = "";
/// What a shell needs before a quoted program name.
pub const SHELL_CALL_PREFIX: &str = "";
pub const SOCKETS_ARE_FILES: bool = true;
pub const UNLOCKED_SQLITE_VFS: &str = "unix-none";
pub const HERDR_HOOK_SCRIPT: &str = "herdr-agent-state.sh";
/// macOS allows 103 bytes, Linux 107.
const MAX_SOCKET_PATH: usize = 103;

pub fn read_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
    options
}

pub fn private_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// [`private_options`] has already set the mode.
pub fn make_new_file_private(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Closes a directory to other users.
pub fn make_private(path: &Path) -> io::Result<()> {
    let mode = fs::metadata(path)?.mode();
    if mode & 0o077 == 0 { Ok(()) } else { fs::set_permissions(path, Permissions::from_mode(mode & !0o077)) }
}

pub fn sync_directory(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some network and shared folders cannot sync a directory, and the change itself has been made.
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        outcome => outcome,
    }
}

pub fn make_executable(file: &File) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(0o700))
}

pub fn file_identity(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.ino())
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

pub fn socket_name(path: &Path) -> io::Result<Name<'_>> {
    path.to_fs_name::<GenericFilePath>()
}

pub async fn connect(path: &Path) -> io::Result<local_socket::tokio::Stream> {
    ConnectOptions::new().name(socket_name(path)?).connect_tokio().await
}

/// Writes without waiting for the runtime, and returns how much went out. The next write reports any error.
pub fn try_write(stream: &local_socket::tokio::Stream, bytes: &[u8]) -> usize {
    let local_socket::tokio::Stream::UdSocket(socket) = stream;
    rustix::io::write(socket, bytes).unwrap_or(0)
}

pub fn connect_blocking(path: &Path, timeout: Duration) -> io::Result<local_socket::Stream> {
    ConnectOptions::new().name(socket_name(path)?).wait_mode(ConnectWaitMode::Timeout(timeout)).connect_sync()
}

/// This ignores `TMPDIR`, because a shell, sshd and herdr must all find the same directory.
fn short_socket_dir() -> PathBuf {
    format!("/tmp/herdr-spyglass-{}", geteuid().as_raw()).into()
}

pub fn own_socket_path(state: &Path, name: &str) -> PathBuf {
    let state = state.canonicalize().unwrap_or_else(|_| state.to_owned());
    let path = state.join(format!("{name}.sock"));
    if path.as_os_str().len() <= MAX_SOCKET_PATH {
        return path;
    }
    short_socket_dir().join(format!("{:016x}-{name}.sock", fingerprint(state.as_os_str().as_bytes())))
}

pub fn listen(path: &Path, options: ListenerOptions<'_>) -> io::Result<local_socket::tokio::Listener> {
    let shared = short_socket_dir();
    if path.starts_with(&shared) {
        create_private_dir(&shared)?;
        let found = fs::symlink_metadata(&shared)?;
        if !found.is_dir() || found.uid() != geteuid().as_raw() {
            let message = format!("{} belongs to another user; use a shorter SPYGLASS_HOME", shared.display());
            return Err(io::Error::other(message));
        }
        make_private(&shared)?;
    }
    // The error can be ignored: if the old socket is still there, listening fails too.
    let _ = fs::remove_file(path);
    let listener = options.create_tokio()?;
    // Until this runs, the directory's mode and the peer check keep others out. macOS cannot set a mode before binding.
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    Ok(listener)
}

pub fn is_same_user(stream: &local_socket::tokio::Stream) -> bool {
    stream.peer_creds().is_ok_and(|peer| peer.euid() == Some(geteuid().as_raw()))
}

/// The process at the other end. This uses tokio's call, because `interprocess` gives no pid on macOS.
pub fn peer_pid(stream: &local_socket::tokio::Stream) -> Option<u32> {
    let local_socket::tokio::Stream::UdSocket(socket) = stream;
    let pid = socket.inner().peer_cred().ok()?.pid()?;
    // Linux gives 0 for a process in a pid namespace that we cannot see.
    u32::try_from(pid).ok().filter(|pid| *pid != 0)
}

pub fn admits_client(client: &local_socket::tokio::Stream) -> bool {
    is_same_user(client)
}

/// Starts a process that outlives this one, its terminal and herdr.
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    // SAFETY: `setsid` is async-signal-safe and the closure allocates nothing.
    unsafe { command.pre_exec(|| rustix::process::setsid().map(drop).map_err(Into::into)) };
    #[cfg(target_os = "macos")]
    return super::macos_logout::with_user_services(|| command.spawn());
    #[cfg(not(target_os = "macos"))]
    command.spawn()
}

/// Ends a child of [`spawn_detached`] that has not been waited for, together with the commands that it runs.
pub fn kill_detached(child: &mut Child) {
    let _ = rustix::process::kill_process_group(rustix::process::Pid::from_child(child), rustix::process::Signal::KILL);
    let _ = child.wait();
}

pub fn hide_window(_: &mut tokio::process::Command) {}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Resolves when the process is asked to end. The handlers are installed by this call, not by the first poll.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {}, _ = hangup.recv() => {} }
    })
}

/// Adjusts resource limits, signals and the allocator for a long-running server.
pub fn tune_for_serving() {
    // The usual 1,024 (256 on macOS) is below the sum of our stated connection limits.
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.current.max(Some(files.maximum.unwrap_or(u64::MAX).min(4096)));
    let _ = setrlimit(Resource::Nofile, files);
    // SAFETY: ignoring a signal installs no handler. A file-size limit must fail a write, not end the sidecar.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    // glibc would keep an arena for each thread, and every large buffer that it has ever handed out.
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` only sets allocator parameters.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 20);
    }
}

/// The path of the link through which shells and ssh find our command.
pub fn command_link_path(home: &Path) -> Option<PathBuf> {
    Some(home.join(".local/bin/herdr-spyglass"))
}

pub fn create_symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub fn shell_quote(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+=:@".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// While this lives, a terminal on stdin neither echoes nor cuts lines at 4 KiB.
pub struct RawInput(Option<Termios>);

impl RawInput {
    pub fn enable() -> Self {
        let saved = termios::tcgetattr(io::stdin()).ok();
        if let Some(mut raw) = saved.clone() {
            raw.local_modes.remove(LocalModes::ECHO | LocalModes::ICANON);
            raw.output_modes.remove(OutputModes::OPOST);
            raw.special_codes[SpecialCodeIndex::VMIN] = 1;
            raw.special_codes[SpecialCodeIndex::VTIME] = 0;
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw);
        }
        Self(saved)
    }
}

impl Drop for RawInput {
    fn drop(&mut self) {
        if let Some(saved) = &self.0 {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, saved);
        }
    }
}

/// A temporary directory that leaves room for a socket's path below it. macOS's own does not.
pub fn short_temp_dir() -> PathBuf {
    let usual = std::env::temp_dir();
    if usual.as_os_str().len() < MAX_SOCKET_PATH / 3 { usual } else { "/tmp".into() }
}
