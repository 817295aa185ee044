//! The Windows side of the platform layer. Items that `unix.rs` also has are documented there.

use std::{
    ffi::OsString,
    fs::{self, File, OpenOptions},
    io,
    os::windows::{
        fs::{FileExt, OpenOptionsExt},
        io::{AsRawHandle, FromRawHandle, OwnedHandle},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command},
    ptr::null_mut,
    time::Duration,
};

use interprocess::{
    ConnectWaitMode,
    local_socket::{self, GenericNamespaced, ListenerOptions, Name, ToNsName, traits::StreamCommon},
    os::windows::{local_socket::ListenerOptionsExt, named_pipe, security_descriptor::SecurityDescriptor},
};
use widestring::{U16CStr, U16CString};
use windows_sys::Win32::{
    Foundation::{HANDLE, HANDLE_FLAG_INHERIT, INVALID_HANDLE_VALUE, LocalFree, SetHandleInformation},
    Security::{
        Authorization::{
            ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
        },
        DACL_SECURITY_INFORMATION, GetTokenInformation, PROTECTED_DACL_SECURITY_INFORMATION, SetFileSecurityW,
        TOKEN_QUERY, TOKEN_USER, TokenUser,
    },
    Storage::FileSystem::{
        BY_HANDLE_FILE_INFORMATION, FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, GetFileInformationByHandle,
    },
    System::{
        Console::{ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, GetConsoleMode, SetConsoleMode},
        Threading::{
            CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, DETACHED_PROCESS, OpenProcess,
            OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION,
        },
    },
};

use crate::model::fingerprint;

pub const CAN_ATTACH: bool = false;
pub const SCRIPT_SUFFIXES: &[&str] = &["", ".cmd"];
pub const PANE_ID_SUFFIX: &str = "-windows";
pub const SHELL_CALL_PREFIX: &str = "& ";
pub const SOCKETS_ARE_FILES: bool = false;
pub const UNLOCKED_SQLITE_VFS: &str = "win32-none";
pub const HERDR_HOOK_SCRIPT: &str = "herdr-agent-state.ps1";
/// How long to wait for a busy pipe to accept again. The wait blocks a thread, which delays the process's exit.
const BUSY_PIPE_TIMEOUT: Duration = Duration::from_secs(4);

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// `handle` must have just been returned by a call that opens one.
unsafe fn own_handle(handle: HANDLE) -> io::Result<OwnedHandle> {
    check(i32::from(!handle.is_null() && handle != INVALID_HANDLE_VALUE))?;
    // SAFETY: it is valid, and the caller hands it over.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn open_process(pid: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the call takes no pointer.
    unsafe { own_handle(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid)) }
}

/// The SID of the user that runs a process.
fn user_sid(pid: u32) -> io::Result<String> {
    let process = open_process(pid)?;
    // Aligned for `TOKEN_USER`, with room for the longest SID.
    let mut buffer = [0u64; 32];
    // SAFETY: each out-pointer is valid, the buffer has the size that we pass, and `text` is freed after its last use.
    unsafe {
        let mut token = null_mut();
        let mut len = 0;
        let mut text = null_mut();
        check(OpenProcessToken(process.as_raw_handle(), TOKEN_QUERY, &mut token))?;
        let token = own_handle(token)?;
        check(GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            buffer.as_mut_ptr().cast(),
            size_of_val(&buffer) as u32,
            &mut len,
        ))?;
        check(ConvertSidToStringSidW((*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid, &mut text))?;
        let sid = U16CStr::from_ptr_str(text).to_string_lossy();
        LocalFree(text.cast());
        Ok(sid)
    }
}

/// An access list that names this user alone and inherits nothing.
fn owner_only(inheritance: &str) -> io::Result<U16CString> {
    U16CString::from_str(format!("D:P(A;{inheritance};FA;;;{})", user_sid(std::process::id())?))
        .map_err(io::Error::other)
}

pub fn read_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE);
    options
}

pub fn private_options() -> OpenOptions {
    OpenOptions::new()
}

/// A new file inherits its directory's access list, and the published folder may be one that others can read.
pub fn make_new_file_private(path: &Path) -> io::Result<()> {
    restrict(path, "")
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    if path.is_dir() { Ok(()) } else { fs::create_dir_all(path).and_then(|()| make_private(path)) }
}

/// Closes a directory, and what is created in it, to other users.
pub fn make_private(path: &Path) -> io::Result<()> {
    restrict(path, "OICI")
}

fn restrict(path: &Path, inheritance: &str) -> io::Result<()> {
    let path = U16CString::from_os_str(path).map_err(io::Error::other)?;
    let rules = owner_only(inheritance)?;
    let mut descriptor = null_mut();
    // SAFETY: both strings end in NUL, and the descriptor is freed after its last use.
    unsafe {
        check(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            rules.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor,
            null_mut(),
        ))?;
        let outcome = check(SetFileSecurityW(
            path.as_ptr(),
            DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION,
            descriptor,
        ));
        LocalFree(descriptor);
        outcome
    }
}

/// Windows has no call for this. NTFS logs a change to a directory before it makes it.
pub fn sync_directory(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn make_executable(_: &File) -> io::Result<()> {
    Ok(())
}

pub fn file_identity(file: &File) -> io::Result<u64> {
    let mut info = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open and the out-pointer is valid.
    check(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut info) })?;
    Ok(u64::from(info.nFileIndexHigh) << 32 | u64::from(info.nFileIndexLow))
}

pub fn read_at(file: &File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        match file.seek_read(buffer, offset)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => {
                buffer = &mut buffer[read..];
                offset += read as u64;
            }
        }
    }
    Ok(())
}

pub fn socket_name(path: &Path) -> io::Result<Name<'_>> {
    path.as_os_str().to_ns_name::<GenericNamespaced>()
}

/// We use interprocess's pipe types, as its local sockets ignore timeouts and would hang on a frozen server.
fn pipe_path(path: &Path) -> OsString {
    OsString::from_iter([r"\\.\pipe\".as_ref(), path.as_os_str()])
}

/// The socket's path is also the pipe's name.
pub async fn connect(path: &Path) -> io::Result<local_socket::tokio::Stream> {
    let wait = ConnectWaitMode::Timeout(BUSY_PIPE_TIMEOUT);
    let pipe = named_pipe::tokio::DuplexPipeStream::connect_by_path_with_wait_mode(&*pipe_path(path), wait).await?;
    Ok(named_pipe::local_socket::tokio::Stream::from(pipe).into())
}

/// Writes nothing, because a pipe that the runtime owns can only be written through the runtime.
pub fn try_write(_: &local_socket::tokio::Stream, _: &[u8]) -> usize {
    0
}

pub fn connect_blocking(path: &Path, timeout: Duration) -> io::Result<local_socket::Stream> {
    let wait = ConnectWaitMode::Timeout(timeout);
    let pipe = named_pipe::DuplexPipeStream::connect_by_path_with_wait_mode(&*pipe_path(path), wait)?;
    Ok(named_pipe::local_socket::Stream::from(pipe).into())
}

pub fn own_socket_path(state: &Path, name: &str) -> PathBuf {
    let state = state.canonicalize().unwrap_or_else(|_| state.to_owned());
    format!("herdr-spyglass-{:016x}-{name}", fingerprint(state.to_string_lossy().to_lowercase().as_bytes())).into()
}

/// interprocess refuses remote clients unless told otherwise.
pub fn listen(path: &Path, options: ListenerOptions<'_>) -> io::Result<local_socket::tokio::Listener> {
    let listener = options.security_descriptor(SecurityDescriptor::deserialize(&owner_only("")?)?).create_tokio()?;
    // A pipe that is named after a file, as the fake herdr's is, is announced by a marker in that file.
    if path.is_absolute() {
        fs::write(path, format!("{}:0", std::process::id()))?;
    }
    Ok(listener)
}

/// Pipe names are shared by all users, so a client must check who is serving.
pub fn is_same_user(stream: &local_socket::tokio::Stream) -> bool {
    let peer = peer_pid(stream);
    peer.and_then(|pid| user_sid(pid).ok()).is_some_and(|user| user_sid(std::process::id()).is_ok_and(|me| me == user))
}

/// The pipe's access list has already checked the user. A check by pid would refuse a hook that has already exited.
pub fn admits_client(_: &local_socket::tokio::Stream) -> bool {
    true
}

/// Starts a process that outlives this one, its console and herdr.
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    // A child inherits these handles even if its streams are redirected, and herdr waits until every copy is closed.
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: an invalid handle only makes the call fail.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    let flags = DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP;
    // A job object may forbid breaking away, so the spawn is retried without that flag.
    command.creation_flags(flags | CREATE_BREAKAWAY_FROM_JOB).spawn().or_else(|_| command.creation_flags(flags).spawn())
}

/// Ends a child of [`spawn_detached`].
pub fn kill_detached(child: &mut Child) {
    let _ = child.kill();
    let _ = child.wait();
}

/// A detached process has no console, so Windows would open one for each child.
pub fn hide_window(command: &mut tokio::process::Command) {
    command.creation_flags(CREATE_NO_WINDOW);
}

pub fn host_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_else(|_| "windows".to_owned())
}

pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    let mut close = tokio::signal::windows::ctrl_close()?;
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = close.recv() => {} }
    })
}

pub fn tune_for_serving() {}

/// Windows has no usual directory for a user's commands, and links need a privilege.
pub fn command_link_path(_: &Path) -> Option<PathBuf> {
    None
}

pub fn create_symlink(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Quotes a word for PowerShell, which also ends a string at a typographic quote.
pub fn shell_quote(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || r"\/._-+=:".contains(c));
    let doubled = word.chars().flat_map(|c| std::iter::repeat_n(c, if "'‘’‚‛".contains(c) { 2 } else { 1 }));
    if is_plain { word.to_owned() } else { format!("'{}'", doubled.collect::<String>()) }
}

/// While this lives, a console on stdin neither echoes nor edits lines.
pub struct RawInput(Option<u32>);

impl RawInput {
    pub fn enable() -> Self {
        let input = io::stdin().as_raw_handle();
        let mut mode = 0;
        // SAFETY: the out-pointer is valid; a handle that is no console only makes the calls fail.
        let changed = unsafe {
            GetConsoleMode(input, &mut mode) != 0
                && SetConsoleMode(input, mode & !(ENABLE_ECHO_INPUT | ENABLE_LINE_INPUT)) != 0
        };
        Self(changed.then_some(mode))
    }
}

impl Drop for RawInput {
    fn drop(&mut self) {
        if let Some(mode) = self.0 {
            // SAFETY: the call takes no pointer.
            unsafe { SetConsoleMode(io::stdin().as_raw_handle(), mode) };
        }
    }
}

pub fn short_temp_dir() -> PathBuf {
    std::env::temp_dir()
}

pub fn peer_pid(stream: &local_socket::tokio::Stream) -> Option<u32> {
    stream.peer_creds().ok()?.pid()
}
