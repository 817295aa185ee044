//! Reading the agents' own files. A new agent is one file that implements [`Provider`], and one line in `READERS`.

mod claude;
mod codex;
mod copilot;
mod cursor;
mod digest;
mod entries;
pub mod fuzz;
mod history;
mod home;
mod log;
mod opencode;
mod page;
mod pi;
mod record;
mod search;
mod survey;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

pub use page::PageRequest;
pub use search::{Hit, Query, Stop};
pub use survey::Survey;

use self::{digest::Digest, history::History, home::Home};
use crate::{
    model::{EnvironmentKind, Error, Facts, Integration, Key, Reason, Result, TranscriptPage, fingerprint},
    platform::{
        Vars,
        files::{self, Stamp},
    },
};

/// One agent's way of keeping conversations. Every `id` has passed [`is_valid_id`].
trait Provider: Send + Sync {
    fn home(&self) -> &Home;

    /// The file that `herdr integration install` writes.
    fn herdr_integration(&self) -> PathBuf;

    fn resume_command(&self, id: &str) -> String;

    /// The file that holds the newest part of a conversation.
    fn locate(&self, id: &str) -> Result<PathBuf, Reason>;

    /// Whether the conversation is there. Where many share one file, finding the file does not prove it.
    fn confirm(&self, id: &str) -> Result<(), Reason> {
        self.locate(id).map(drop)
    }

    fn open(&self, id: &str, path: &Path) -> io::Result<Box<dyn History>>;

    /// Brings `digest` up to date after the file has changed.
    fn digest(&self, id: &str, path: &Path, digest: &mut Digest) -> io::Result<()>;

    /// Changes whenever the conversation may have.
    fn revision(&self, path: &Path) -> io::Result<String> {
        Ok(format!("{:?}", Stamp::of(&files::open_regular(path)?)?))
    }

    /// The session id in a transcript's path, which some herdr integrations report instead of the id.
    fn id_in<'a>(&self, file_stem: &'a str) -> &'a str {
        file_stem
    }

    /// Each session id that a live process holds, with that pid. `open` are the ids that we expect.
    fn holders(&self, _open: &[&str]) -> Vec<(String, u32)> {
        Vec::new()
    }

    /// The ids that the agent lists as open without saying who has them.
    fn announced(&self) -> Vec<String> {
        Vec::new()
    }

    /// Adds what the small files beside the transcript say. `holders` are its live pids.
    fn describe(&self, _id: &str, _holders: &[u32], _digest: &Digest, _facts: &mut Facts) {}

    /// Where holders come and go, beside the transcript's own directory.
    fn watched_dirs(&self, _id: &str) -> Vec<PathBuf> {
        Vec::new()
    }
}

type Constructor = fn(&Setup) -> Box<dyn Provider>;

const READERS: &[(&str, Constructor)] = &[
    ("copilot", copilot::reader),
    ("claude", claude::reader),
    ("codex", codex::reader),
    ("opencode", opencode::reader),
    ("pi", pi::reader),
];

/// The providers that have a reader, by herdr's names for them.
pub fn reader_names() -> Vec<&'static str> {
    READERS.iter().map(|(name, _)| *name).collect()
}

/// A provider's places, as the config gives them.
#[derive(Clone, Debug, Default)]
pub struct Places {
    pub home: Option<PathBuf>,
    pub store: Option<PathBuf>,
}

/// What a reader needs in order to find its agent's files.
struct Setup<'a> {
    vars: &'a Vars,
    user_home: &'a Path,
    places: Places,
    kind: EnvironmentKind,
    unpacker: log::Unpacker,
}

impl Setup<'_> {
    /// The config wins over the agent's own variable, which a sidecar does not inherit from a pane.
    fn home(&self, from_variable: Option<PathBuf>, default: &str) -> Home {
        let default = || self.user_home.join(default).components().collect();
        Home::new(self.places.home.clone().or(from_variable).unwrap_or_else(default), self.kind)
    }
}

/// Ids come from herdr as any text, and end up in paths and in a command shown to the user.
fn is_valid_id(id: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    id.len() <= 128 && id.starts_with(|c: char| c.is_ascii_alphanumeric()) && id.bytes().all(is_plain)
}

fn reason_for(error: &io::Error) -> Reason {
    if error.kind() == io::ErrorKind::NotFound { Reason::NotFound } else { Reason::Unreadable }
}

/// Every reader of this environment. All methods block.
pub struct Providers(Vec<(&'static str, Box<dyn Provider>)>);

impl Providers {
    /// Compressed transcripts are unpacked into nameless files in `scratch`.
    pub fn new(
        vars: &Vars,
        user_home: &Path,
        kind: EnvironmentKind,
        places: &BTreeMap<String, Places>,
        scratch: &Path,
    ) -> Self {
        let unpacker = log::Unpacker::new(scratch);
        let build = |(name, reader): &(&'static str, Constructor)| {
            let places = places.get(*name).cloned().unwrap_or_default();
            (*name, reader(&Setup { vars, user_home, places, kind, unpacker: unpacker.clone() }))
        };
        Self(READERS.iter().map(build).collect())
    }

    fn get(&self, name: &str) -> Option<&dyn Provider> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, provider)| provider.as_ref())
    }

    pub fn has_reader(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The id that a reported path stands for. The path itself is never opened: it could lead anywhere.
    pub fn id_in_path(&self, provider: &str, path: &str) -> Option<String> {
        let stem = path.rsplit(['/', '\\']).next()?.strip_suffix(".jsonl")?;
        Some(self.get(provider)?.id_in(stem).to_owned())
    }

    fn checked(&self, key: &Key) -> Result<&dyn Provider, Reason> {
        let provider = self.get(&key.provider).ok_or(Reason::UnsupportedProvider)?;
        if is_valid_id(&key.native_id) { Ok(provider) } else { Err(Reason::InvalidNativeId) }
    }

    fn open(&self, key: &Key) -> Result<Box<dyn History>> {
        let provider = self.checked(key).map_err(Error::no_transcript)?;
        let path = provider.locate(&key.native_id).map_err(Error::no_transcript)?;
        provider.open(&key.native_id, &path).map_err(read_error)
    }

    pub fn page(&self, key: &Key, request: &PageRequest) -> Result<TranscriptPage> {
        let read = || page::read(self.open(key)?.as_mut(), request);
        // The file may have been replaced or cut under us, and the new one is as good.
        read().or_else(|error| if error.details.contains_key("cause") { read() } else { Err(error) })
    }

    /// The newest messages that match, and why the search stopped before the start, if it did.
    pub fn search(
        &self,
        key: &Key,
        query: &Query,
        limit: usize,
        deadline: std::time::Instant,
    ) -> Result<(Vec<Hit>, Option<Stop>)> {
        search::run(self.open(key)?.as_mut(), query, limit, deadline).map_err(read_error)
    }

    pub fn integrations(&self) -> Vec<Integration> {
        let describe = |(name, provider): &(&str, Box<dyn Provider>)| Integration {
            provider: (*name).to_owned(),
            herdr_integration: Some(provider.herdr_integration().is_file()),
            reader: true,
            home: Some(provider.home().path().to_string_lossy().into_owned()),
            home_exists: provider.home().path().is_dir(),
        };
        self.0.iter().map(describe).collect()
    }
}

fn read_error(cause: io::Error) -> Error {
    let mut error = Error::no_transcript(reason_for(&cause)).with("cause", cause.to_string());
    error.message = format!("{} ({cause})", error.message);
    error
}

fn short_hash(bytes: &[u8]) -> String {
    format!("{:010x}", fingerprint(bytes) >> 24)
}
