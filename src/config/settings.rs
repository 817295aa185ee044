//! `config.toml`.

use std::{collections::BTreeMap, io, ops::Range, path::Path};

use serde::Deserialize;
use toml::Spanned;

use super::{
    devices::DeviceSettings,
    managed::ManagedSettings,
    values::{HostName, ListenAddress, Name, SessionName, UserPath},
};
use crate::{
    agents,
    model::{Code, Error, Result},
    platform::{Dirs, files},
};

pub const MAX_CONFIG_BYTES: u64 = 1 << 20;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub environment: EnvironmentSettings,
    pub herdr: HerdrSettings,
    pub http: HttpSettings,
    pub t3code: T3codeSettings,
    pub control: ControlSettings,
    pub managed: ManagedSettings,
    pub devices: DeviceSettings,
    pub providers: BTreeMap<Spanned<String>, ProviderSettings>,
    pub peers: Vec<Spanned<PeerSettings>>,
    /// The text that these settings were read from.
    #[serde(skip)]
    pub text: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ControlSettings {
    pub agents_may_respond: bool,
    /// Whether to connect to an agent's shared daemon, and follow the threads that panes show.
    #[serde(rename = "codex")]
    pub joins_threads: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EnvironmentSettings {
    pub id: Option<Name>,
    pub label: Option<Name>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HerdrSettings {
    pub sessions: Option<Vec<SessionName>>,
    pub providers: TrackedProviders,
    pub tags: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrackedProviders {
    #[default]
    All,
    Supported,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpSettings {
    pub listen: Option<ListenAddress>,
    pub allowed_hosts: Vec<HostName>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct T3codeSettings {
    pub publish: Option<UserPath>,
    pub home: Option<UserPath>,
    pub environment_id: Option<Name>,
    /// Lets t3code's threads act. It is kept here because every client of t3code can edit t3code's own settings.
    pub control: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderSettings {
    pub home: Option<UserPath>,
    /// Further homes, which are read in addition to `home`.
    pub homes: Vec<UserPath>,
    /// The agent's database or session directory, for an agent that can keep it outside its home.
    pub store: Option<UserPath>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PeerSettings {
    pub name: Name,
    pub command: Option<Vec<String>>,
    pub wsl: Option<Name>,
    #[serde(default)]
    pub share: bool,
}

impl Config {
    /// A missing file gives the defaults.
    pub fn load(dirs: &Dirs) -> Result<Self> {
        match Self::read(&dirs.config_file()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            other => other.map_err(|error| Error::file("read", &dirs.config_file(), error))?,
        }
    }

    /// The outer error is the file's, and the inner one is a mistake in its text.
    pub(super) fn read(path: &Path) -> io::Result<Result<Self>> {
        let text = files::read_text(path, MAX_CONFIG_BYTES)?;
        Ok(match Self::parse(&text) {
            Ok(config) => Ok(Self { text, ..config }),
            Err((span, cause)) => Err(invalid_config_error(path, &text, span, &cause)),
        })
    }

    fn parse(text: &str) -> Result<Self, (Range<usize>, String)> {
        let config: Self =
            toml::from_str(text).map_err(|error| (error.span().unwrap_or_default(), error.message().to_owned()))?;
        let readers: Vec<&str> = agents::readers().into_iter().map(|(name, _)| name).collect();
        if let Some(name) = config.providers.keys().find(|name| !readers.contains(&name.get_ref().as_str())) {
            let message = format!("no reader is called `{}`; expected one of {}", name.get_ref(), readers.join(", "));
            return Err((name.span(), message));
        }
        for (index, entry) in config.peers.iter().enumerate() {
            let peer = entry.get_ref();
            let name = &peer.name.0;
            let has_command = match &peer.command {
                Some(command) => !command.is_empty(),
                None => peer.wsl.is_some(),
            };
            if !has_command {
                return Err((entry.span(), format!("peer `{name}` needs a `command`, or `wsl` with a distro's name")));
            }
            if name == "local" || config.peers[..index].iter().any(|earlier| earlier.get_ref().name.0 == *name) {
                return Err((entry.span(), format!("the `name` \"{name}\" is taken; give this peer another")));
            }
        }
        Ok(config)
    }
}

/// An error that names the file, the line and the key.
pub fn invalid_config_error(path: &Path, text: &str, span: Range<usize>, cause: &str) -> Error {
    let line = text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1;
    let lines: Vec<&str> = text.lines().take(line).collect();
    // A value may go on for several lines below its key.
    let owner = lines.iter().rev().map(|line| line.trim()).find(|line| line.starts_with('[') || line.contains('='));
    let key = owner.or(lines.last().copied()).unwrap_or_default().split(['=', '#']).next().unwrap_or_default().trim();
    let hint = if cause.contains("escape") || cause.contains("unicode") {
        "; write a path with backslashes in 'single quotes'"
    } else {
        ""
    };
    Code::EnvironmentError
        .because("invalid_config", format!("{}, line {line}, key `{key}`: {cause}{hint}", path.display()))
        .with("file", path.to_string_lossy())
        .with("line", line)
        .with("key", key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::Vars;

    fn load(bytes: &[u8]) -> Result<Config> {
        let home = tempfile::tempdir().unwrap();
        let dirs = Dirs::new(&Vars::default().with("SPYGLASS_HOME", home.path())).unwrap();
        std::fs::write(dirs.config_file(), bytes).unwrap();
        Config::load(&dirs)
    }

    #[test]
    fn a_mistake_names_its_file_line_and_key() {
        for (text, expected) in [
            ("[http]\n\nlisen = \"x\"", "line 3, key `lisen`: unknown field"),
            ("[http]\nlisten = 4773", "line 2, key `listen`"),
            ("[http]\nlisten = \"nope\"", "line 2, key `listen`: expected an IP address"),
            ("[http]\nallowed_hosts = [\n \"https://a\",\n]", "key `allowed_hosts`: expected a host name"),
            ("[herdr]\nproviders = \"some\"", "line 2, key `providers`: unknown variant"),
            ("[herdr]\nsessions = [\"../x\"]", "line 2, key `sessions`"),
            ("[t3code]\npublish = \"relative\"", "line 2, key `publish`: expected an absolute path"),
            ("[t3code]\npublish = \"C:\\Users\\me\"", "in 'single quotes'"),
            ("[t3code]\npublish = \"C:\\temp\\new\"", "in 'single quotes'"),
            ("[devices]\npush_contact = \"mailto:me@box.local\"", "key `push_contact`: expected a public address"),
            ("[devices]\npush_contact = \"https://a.invalid/me\"", "key `push_contact`: expected a public address"),
            ("[devices]\npush_contact = \"mailto:me@localhost\"", "key `push_contact`: expected a public address"),
            ("[nope]", "line 1, key `[nope]`"),
            ("\n[providers.gemini]", "line 2, key `[providers.gemini]`: no reader"),
            ("[[peers]]\nname = \"a\"", "line 1, key `[[peers]]`: peer `a` needs a `command`"),
            (
                "[[peers]]\nname = \"a\"\nwsl = \"U\"\n[[peers]]\nname = \"a\"\nwsl = \"V\"",
                "line 4, key `[[peers]]`: the `name`",
            ),
        ] {
            let message = load(text.as_bytes()).unwrap_err().message;
            assert!(message.contains("config.toml, ") && message.contains(expected), "{message}");
        }
    }

    #[test]
    fn a_file_reads_the_same_however_an_editor_saved_it() {
        let text = "\u{feff}\r\n[environment]\r\nlabel = \"bücher\"\r\n\r\n";
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), &little, &big] {
            assert_eq!(load(bytes).unwrap().environment.label.unwrap().0, "bücher");
        }
    }
}
