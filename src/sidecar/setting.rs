//! The config, the variables and the machine, resolved into what each part needs.

use std::{net::SocketAddr, path::PathBuf};

use crate::{
    config::{Config, DEFAULT_LISTEN, UserPath, pin::Pin},
    model::{Environment, EnvironmentKind, Result},
    peers::{Launch, PeerSetup},
    platform::{self, Dirs, Vars},
    providers::{self, Places, Providers},
    t3code::Installation,
};

pub struct Setting {
    pub vars: Vars,
    pub dirs: Dirs,
    pub config: Config,
    pub kind: EnvironmentKind,
    pub distro: Option<String>,
}

impl Setting {
    pub fn load(vars: Vars) -> Result<Self> {
        let (dirs, (kind, distro)) = (Dirs::new(&vars)?, platform::detect_environment(&vars));
        Ok(Self { config: Config::load(&dirs, &providers::reader_names())?, vars, dirs, kind, distro })
    }

    fn path(&self, setting: &Option<UserPath>) -> Option<PathBuf> {
        setting.as_ref().map(|path| path.resolve(&self.dirs.home))
    }

    pub fn pin(&self) -> Result<Option<Pin>> {
        Pin::load(&self.dirs, self.kind, self.distro.as_deref())
    }

    /// On the first run, chooses the id. `earlier_id` is the snapshot's, for when only the pin was lost.
    pub(super) fn complete_pin(&self, stored: Option<Pin>, earlier_id: Option<&str>) -> Pin {
        let mut pin = stored.unwrap_or_else(|| {
            let chosen = self.config.environment.id.as_ref().map(|id| id.0.clone()).or(earlier_id.map(str::to_owned));
            let id = chosen
                .or_else(|| Some(self.t3code()?.environment_id))
                .unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
            Pin { id, kind: self.kind, distro: None, port: None }
        });
        pin.distro = pin.distro.or_else(|| self.distro.clone());
        pin
    }

    pub(super) fn environment(&self, pin: &Pin) -> Environment {
        // WSL has Windows' host name.
        let default_label = || {
            pin.distro
                .as_ref()
                .map_or_else(platform::host_name, |distro| format!("{} ({distro})", platform::host_name()))
        };
        Environment {
            id: pin.id.clone(),
            kind: Some(pin.kind),
            label: self.config.environment.label.as_ref().map_or_else(default_label, |label| label.0.clone()),
            distro: pin.distro.clone(),
            t3code_environment_id: self.t3code_id(),
        }
    }

    /// t3code strips its variables from its own terminals, so the config remembers its home.
    pub fn t3code_home(&self) -> PathBuf {
        self.path(&self.config.t3code.home).unwrap_or_else(|| Installation::default_home(&self.vars, &self.dirs.home))
    }

    pub fn t3code(&self) -> Option<Installation> {
        Installation::at(self.t3code_home(), self.kind)
    }

    pub(super) fn t3code_id(&self) -> Option<String> {
        self.linked_t3code().or_else(|| self.t3code()).map(|t3code| t3code.environment_id)
    }

    /// The t3code whose credentials are accepted.
    pub fn linked_t3code(&self) -> Option<Installation> {
        let home = self.path(&self.config.t3code.home).filter(|home| !platform::is_other_side(self.kind, home))?;
        Some(Installation { home, environment_id: self.config.t3code.environment_id.as_ref()?.0.clone() })
    }

    pub fn publish(&self) -> Option<PathBuf> {
        self.path(&self.config.t3code.publish)
    }

    pub fn listen(&self) -> SocketAddr {
        self.config.http.listen.as_ref().map_or(DEFAULT_LISTEN, |listen| listen.0)
    }

    /// Includes the listener's own address, which no other site can be rebound to.
    pub(super) fn allowed_hosts(&self) -> Vec<String> {
        let own = self
            .listen()
            .to_string()
            .rsplit_once(':')
            .map(|(host, _)| host.to_owned())
            .filter(|_| !self.listen().ip().is_unspecified());
        self.config.http.allowed_hosts.iter().map(|host| host.0.clone()).chain(own).collect()
    }

    pub fn session_names(&self) -> Option<Vec<String>> {
        Some(self.config.herdr.sessions.as_ref()?.iter().map(|name| name.0.clone()).collect())
    }

    /// herdr sets the variable for every plugin command, which must not undo a list of sessions in the config.
    pub fn extra_socket(&self) -> Option<PathBuf> {
        self.vars.path("HERDR_SOCKET_PATH").filter(|_| !self.vars.in_plugin() || self.config.herdr.sessions.is_none())
    }

    pub fn providers(&self) -> Providers {
        let places = self.config.providers.iter().map(|(name, given)| {
            (name.get_ref().clone(), Places { home: self.path(&given.home), store: self.path(&given.store) })
        });
        Providers::new(&self.vars, &self.dirs.home, self.kind, &places.collect(), &self.dirs.state)
    }

    pub(super) fn peers(&self) -> Vec<PeerSetup> {
        let peers = self.config.peers.iter().map(|peer| peer.get_ref().clone());
        peers
            .map(|peer| PeerSetup {
                name: peer.name.0,
                launch: Launch { command: peer.command, wsl_distro: peer.wsl.map(|distro| distro.0) },
                share: peer.share,
            })
            .collect()
    }

    /// A shell command that reaches this sidecar from a terminal that has none of our variables.
    pub fn command_line(&self, subcommand: &str) -> String {
        let quote = |path: PathBuf| platform::shell_quote(&path.to_string_lossy());
        let program =
            Some(self.dirs.stable_binary()).filter(|stable| stable.exists()).or_else(|| std::env::current_exe().ok());
        let home = self.vars.path("SPYGLASS_HOME").map(|home| format!(" --home {}", quote(home))).unwrap_or_default();
        format!(
            "{}{}{home} {subcommand}",
            platform::SHELL_CALL_PREFIX,
            program.map_or_else(|| "herdr-spyglass".to_owned(), quote)
        )
    }
}
