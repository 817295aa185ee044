use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use crate::model::{Code, PLUGIN_ID, Result};

const HOME_VARIABLE: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };

/// Environment variables, passed as a value so that `demo` can run a sidecar that sees none of the user's.
#[derive(Clone, Debug, Default)]
pub struct Vars(BTreeMap<String, OsString>);

impl Vars {
    pub fn from_process() -> Self {
        let named = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        Self(named.map(|(name, value)| (if cfg!(windows) { name.to_uppercase() } else { name }, value)).collect())
    }

    /// Variables that put every directory under `home`, on any system.
    pub fn for_home(home: &Path) -> Self {
        let vars = Self::default().with("HOME", home).with("USERPROFILE", home);
        vars.with("APPDATA", home.join(".config")).with("LOCALAPPDATA", home.join(".local").join("state"))
    }

    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    /// An empty variable counts as unset.
    pub fn text(&self, name: &str) -> Option<String> {
        self.0.get(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
    }

    /// A leading `~` is the user's home, as it is to herdr.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        let value = Path::new(self.0.get(name)?);
        let home = self.0.get(HOME_VARIABLE);
        let in_home = value.strip_prefix("~").ok().zip(home).map(|(rest, home)| Path::new(home).join(rest));
        std::path::absolute(in_home.as_deref().unwrap_or(value)).ok()
    }

    /// The variables that name a home, directory or socket, made absolute.
    pub fn path_variables(&self) -> impl Iterator<Item = (&String, PathBuf)> {
        let names =
            self.0.keys().filter(|name| ["_HOME", "_DIR", "_SOCKET_PATH"].iter().any(|suffix| name.ends_with(suffix)));
        names.filter_map(|name| Some((name, self.path(name)?)))
    }

    /// The names of the variables that, going by those names, hold a secret.
    pub fn secret_names(&self) -> impl Iterator<Item = &String> {
        const WORDS: [&str; 7] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "KEY", "APIKEY", "CREDENTIALS"];
        self.0.keys().filter(|name| name.to_uppercase().split('_').any(|word| WORDS.contains(&word)))
    }

    /// Whether herdr is running this process as a command of our plugin.
    pub fn in_plugin(&self) -> bool {
        self.text("HERDR_PLUGIN_ID").is_some_and(|id| id == PLUGIN_ID)
    }
}

#[derive(Clone, Debug)]
pub struct Dirs {
    pub home: PathBuf,
    pub herdr_config: PathBuf,
    pub config: PathBuf,
    pub state: PathBuf,
}

impl Dirs {
    pub fn new(vars: &Vars) -> Result<Self> {
        let own = vars.path("SPYGLASS_HOME");
        // There is no fallback to the password database: a cleared environment must not lead to the real home.
        let home = vars.path(HOME_VARIABLE).or_else(|| own.clone()).ok_or_else(|| {
            Code::EnvironmentError
                .because("no_home", format!("cannot tell where your files are; set {HOME_VARIABLE} or SPYGLASS_HOME"))
        })?;
        let herdr_base = |xdg, (windows, windows_default), unix_default: &str| {
            let default = if cfg!(windows) {
                vars.path(windows).unwrap_or_else(|| home.join(windows_default))
            } else {
                home.join(unix_default)
            };
            vars.path(xdg).unwrap_or(default).join("herdr")
        };
        let herdr_config = herdr_base("XDG_CONFIG_HOME", ("APPDATA", r"AppData\Roaming"), ".config");
        let herdr_state = herdr_base("XDG_STATE_HOME", ("LOCALAPPDATA", r"AppData\Local"), ".local/state");
        // A shell in another plugin's pane carries that plugin's directories.
        let is_ours = vars.in_plugin() || vars.text("HERDR_PLUGIN_ID").is_none();
        let given = |name| if own.is_none() && is_ours { vars.path(name) } else { own.clone() };
        Ok(Self {
            config: given("HERDR_PLUGIN_CONFIG_DIR")
                .unwrap_or_else(|| herdr_config.join("plugins").join("config").join(PLUGIN_ID)),
            state: given("HERDR_PLUGIN_STATE_DIR").unwrap_or_else(|| herdr_state.join("plugins").join(PLUGIN_ID)),
            home,
            herdr_config,
        })
    }

    /// The directories that herdr gives the plugin, whatever `SPYGLASS_HOME` says.
    pub fn usual(vars: &Vars) -> Result<Self> {
        Self::new(&vars.clone().with("SPYGLASS_HOME", ""))
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn log_file(&self) -> PathBuf {
        self.state.join("spyglass.log")
    }

    /// The copy of the binary that neither herdr nor cargo will move or delete.
    pub fn stable_binary(&self) -> PathBuf {
        self.state.join("bin").join(format!("herdr-spyglass{}", std::env::consts::EXE_SUFFIX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_and_herdr_find_the_same_directories_and_other_plugins_are_ignored() {
        let home = std::path::absolute("/h").unwrap();
        let shell = Dirs::new(&Vars::for_home(&home)).unwrap();
        assert_eq!(shell.config, home.join(".config/herdr/plugins/config/spyglass"));
        assert_eq!(shell.state, home.join(".local/state/herdr/plugins/spyglass"));
        let other = Vars::for_home(&home).with("HERDR_PLUGIN_ID", "other").with("HERDR_PLUGIN_STATE_DIR", "/x");
        assert_eq!(Dirs::new(&other).unwrap().state, shell.state);
        assert_eq!(Dirs::new(&other.with("SPYGLASS_HOME", home.join("own"))).unwrap().state, home.join("own"));
    }
}
