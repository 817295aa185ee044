//! Everything that differs between operating systems.

mod backoff;
pub mod beneath;
mod blocking;
mod dirs;
pub mod files;
mod health;
pub mod instance;
pub mod ipc;
pub mod lines;
mod locked;
#[cfg(target_os = "macos")]
mod macos_logout;
pub mod process;
mod random;
pub mod restart_record;
pub mod state_file;
mod system;
mod tick;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
mod windows_drives;

pub use backoff::Backoff;
pub use blocking::blocking;
pub use dirs::{Dirs, Vars};
pub use health::HealthRegistry;
pub use locked::locked;
pub use random::random_bytes;
pub use system::{FACTS_OF, System};
pub use tick::next_tick;
#[cfg(unix)]
use unix as os;
#[cfg(windows)]
use windows as os;

pub use os::{
    CAN_ATTACH, HERDR_HOOK_SCRIPT, PANE_ID_SUFFIX, RawInput, SCRIPT_SUFFIXES, SHELL_CALL_PREFIX, SOCKETS_ARE_FILES,
    UNLOCKED_SQLITE_VFS, command_link_path, create_symlink, hide_window, host_name, kill_detached, shell_quote,
    short_temp_dir, spawn_detached, stop_signal, tune_for_serving,
};

use crate::model::EnvironmentKind;

/// The kind of this environment and, in WSL, the distro if the session names it (sshd and systemd do not).
pub fn detect_environment(vars: &Vars) -> (EnvironmentKind, Option<String>) {
    if cfg!(windows) {
        return (EnvironmentKind::Windows, None);
    }
    if cfg!(target_os = "macos") {
        return (EnvironmentKind::Macos, None);
    }
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    linux_kind(&release, vars.text("WSL_DISTRO_NAME"))
}

fn linux_kind(kernel_release: &str, distro: Option<String>) -> (EnvironmentKind, Option<String>) {
    let is_wsl = distro.is_some() || kernel_release.to_lowercase().contains("microsoft");
    (if is_wsl { EnvironmentKind::Wsl } else { EnvironmentKind::Linux }, distro)
}

/// Whether the path is on a Windows drive as seen from WSL, or in a WSL distro as seen from Windows.
pub fn crosses_wsl_boundary(kind: EnvironmentKind, path: &std::path::Path) -> bool {
    match kind {
        EnvironmentKind::Wsl => windows_drives::contains(path),
        EnvironmentKind::Windows => {
            let path = path.to_string_lossy().to_lowercase().replace('\\', "/");
            let shares = ["//wsl$/", "//wsl.localhost/", "//?/unc/wsl$/", "//?/unc/wsl.localhost/"];
            shares.iter().any(|share| path.starts_with(share))
        }
        EnvironmentKind::Linux | EnvironmentKind::Macos => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use EnvironmentKind::{Linux, Windows, Wsl};

    #[test]
    fn wsl_is_known_by_its_kernel_or_its_variable() {
        assert_eq!(linux_kind("5.15.167.4-microsoft-standard-WSL2", None), (Wsl, None));
        assert_eq!(linux_kind("4.4.0-19041-Microsoft", None), (Wsl, None));
        assert_eq!(linux_kind("6.1.0", Some("Ubuntu".into())), (Wsl, Some("Ubuntu".into())));
        assert_eq!(linux_kind("6.1.0", None), (Linux, None));
    }

    #[test]
    fn only_windows_drives_in_wsl_and_wsl_shares_in_windows_cross_the_boundary() {
        for (kind, path, foreign) in [
            (Wsl, "/mnt/c/Users/me/.copilot", true),
            (Wsl, "/mnt/data/.copilot", false),
            (Linux, "/mnt/c/x", false),
            (Windows, r"\\wsl.localhost\Ubuntu\home\me", true),
            (Windows, r"\\WSL$\Ubuntu\home", true),
            (Windows, r"C:\Users\me", false),
        ] {
            assert_eq!(crosses_wsl_boundary(kind, path.as_ref()), foreign, "{path}");
        }
    }
}
