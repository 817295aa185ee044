//! The config, the variables and the machine, resolved into what each part needs.

use std::{net::SocketAddr, path::PathBuf};

use super::{Config, UserPath, default_addresses::DefaultAddresses, last_valid, pin::EnvironmentPin};
use crate::{
    model::{EnvironmentKind, Result},
    platform::{self, Dirs, Vars},
};

pub struct ResolvedConfig {
    pub vars: Vars,
    pub dirs: Dirs,
    pub config: Config,
    pub kind: EnvironmentKind,
    pub distro: Option<String>,
    pub default_addresses: DefaultAddresses,
}

impl ResolvedConfig {
    pub fn load(vars: Vars) -> Result<Self> {
        Self::load_with(vars, Config::load)
    }

    /// While the config file is wrong, this gives the settings that a running sidecar has kept.
    pub fn load_or_last_valid(vars: Vars) -> Result<Self> {
        Self::load_with(vars, |dirs| Config::load(dirs).or_else(|error| last_valid::load(dirs).ok_or(error)))
    }

    fn load_with(vars: Vars, load: impl FnOnce(&Dirs) -> Result<Config>) -> Result<Self> {
        let dirs = Dirs::new(&vars)?;
        let (kind, distro) = platform::detect_environment(&vars);
        // A pin that cannot be loaded is reported when the sidecar starts.
        let stored_pin = || EnvironmentPin::load(&dirs, kind, distro.as_deref()).ok().flatten();
        let has_wsl_ports = kind == EnvironmentKind::Wsl && stored_pin().is_none_or(|pin| pin.has_wsl_ports);
        let default_addresses = if has_wsl_ports { DefaultAddresses::WSL } else { DefaultAddresses::USUAL };
        Ok(Self { config: load(&dirs)?, vars, dirs, kind, distro, default_addresses })
    }

    pub fn resolve_path(&self, setting: &Option<UserPath>) -> Option<PathBuf> {
        setting.as_ref().map(|path| path.resolve(&self.dirs.home))
    }

    pub fn load_pin(&self) -> Result<Option<EnvironmentPin>> {
        EnvironmentPin::load(&self.dirs, self.kind, self.distro.as_deref())
    }

    /// t3code strips its variables from its own terminals, so the config remembers its home.
    pub fn t3code_home(&self) -> PathBuf {
        self.resolve_path(&self.config.t3code.home)
            .or_else(|| self.vars.path("T3CODE_HOME"))
            .unwrap_or_else(|| self.dirs.home.join(".t3"))
    }

    /// Tells the user what t3code's threads may do. Returns `None` if t3code is neither linked nor given control.
    pub fn describe_t3code_control(&self) -> Option<&'static str> {
        if self.config.t3code.control {
            return Some("its threads have control");
        }
        let read_only = "its threads are read-only; `herdr-spyglass t3code link --control` gives them control";
        self.config.t3code.home.is_some().then_some(read_only)
    }

    pub fn publish_dir(&self) -> Option<PathBuf> {
        self.resolve_path(&self.config.t3code.publish)
    }

    pub fn listen_address(&self) -> SocketAddr {
        self.config.http.listen.as_ref().map_or(self.default_addresses.http, |listen| listen.0)
    }

    pub fn devices_listen_address(&self) -> SocketAddr {
        self.config.devices.listen.as_ref().map_or(self.default_addresses.devices, |listen| listen.0)
    }

    /// The listener's own IP address is allowed too, because DNS rebinding cannot give another site that host.
    pub fn allowed_hosts(&self, listen: SocketAddr) -> Vec<String> {
        let mut hosts: Vec<_> = self.config.http.allowed_hosts.iter().map(|host| host.0.clone()).collect();
        if !listen.ip().is_unspecified() {
            hosts.extend(listen.to_string().rsplit_once(':').map(|(host, _)| host.to_owned()));
        }
        hosts
    }

    pub fn session_names(&self) -> Option<Vec<String>> {
        Some(self.config.herdr.sessions.as_ref()?.iter().map(|name| name.0.clone()).collect())
    }

    /// herdr sets `HERDR_SOCKET_PATH` for every plugin command, which must not override the config's list of sessions.
    pub fn extra_socket(&self) -> Option<PathBuf> {
        let is_ignored = self.vars.in_plugin() && self.config.herdr.sessions.is_some();
        if is_ignored { None } else { self.vars.path("HERDR_SOCKET_PATH") }
    }

    /// A shell command that reaches this sidecar from a terminal that has none of our variables.
    pub fn command_line(&self, subcommand: &str) -> String {
        let quote = |path: PathBuf| platform::shell_quote(&path.to_string_lossy());
        let stable = self.dirs.stable_binary();
        let program = if stable.exists() { Some(stable) } else { std::env::current_exe().ok() };
        let program = program.map_or_else(|| "herdr-spyglass".to_owned(), quote);
        let home = self.vars.path("SPYGLASS_HOME").map(|home| format!(" --home {}", quote(home))).unwrap_or_default();
        format!("{}{program}{home} {subcommand}", platform::SHELL_CALL_PREFIX)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn wsl_has_ports_of_its_own_unless_its_state_is_older_or_the_config_names_others() {
        let home = tempfile::tempdir().unwrap();
        let vars = Vars::for_home(home.path()).with("SPYGLASS_HOME", home.path()).with("WSL_DISTRO_NAME", "Ubuntu");
        let ports_with = |file: &str, text: &str| {
            std::fs::write(home.path().join(file), text).unwrap();
            let resolved = ResolvedConfig::load(vars.clone()).unwrap();
            (resolved.listen_address().port(), resolved.devices_listen_address().port())
        };
        assert_eq!(ports_with("config.toml", ""), (4775, 4776));
        assert_eq!(ports_with("environment.json", r#"{"format":1,"id":"x","kind":"wsl"}"#), (4773, 4774));
        let new_pin = r#"{"format":1,"id":"x","kind":"wsl","has_wsl_ports":true}"#;
        assert_eq!(ports_with("environment.json", new_pin), (4775, 4776));
        let chosen = "[http]\nlisten = '127.0.0.1:4773'\n[devices]\nlisten = '127.0.0.1:4774'";
        assert_eq!(ports_with("config.toml", chosen), (4773, 4774));
    }
}
