//! Which herdr sessions there are, and what they are called.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::Instant;

use crate::{
    model::{EnvironmentKind, fingerprint},
    platform,
};

const DEFAULT_SESSION: &str = "default";
const SOCKET_FILE: &str = "herdr.sock";
/// An added socket that has gone and has no open conversation is watched this much longer, in case herdr is restarting.
const FORGET_AFTER: Duration = Duration::from_secs(60);

pub struct SessionDiscovery {
    herdr_config: PathBuf,
    kind: EnvironmentKind,
    /// The sessions that the config names, if it does.
    configured: Option<Vec<String>>,
    /// Sockets from `HERDR_SOCKET_PATH`.
    added: BTreeMap<String, PathBuf>,
    /// When each added socket was last seen to exist or to be needed.
    added_seen_at: BTreeMap<String, Instant>,
    /// The sessions that have open conversations. Giving such a name to another socket would seem to end them.
    in_use: BTreeMap<String, PathBuf>,
    /// The result of the last refresh, or at first the sessions that the previous sidecar saved.
    last_found: BTreeMap<String, PathBuf>,
}

impl SessionDiscovery {
    pub fn new(
        herdr_config: &Path,
        kind: EnvironmentKind,
        configured: Option<Vec<String>>,
        in_use: BTreeMap<String, PathBuf>,
    ) -> Self {
        Self {
            herdr_config: herdr_config.to_owned(),
            kind,
            configured,
            added: BTreeMap::new(),
            added_seen_at: BTreeMap::new(),
            last_found: in_use.clone(),
            in_use,
        }
    }

    fn default_socket(&self, name: &str) -> PathBuf {
        if name == DEFAULT_SESSION {
            self.herdr_config.join(SOCKET_FILE)
        } else {
            self.herdr_config.join("sessions").join(name).join(SOCKET_FILE)
        }
    }

    pub fn is_restricted(&self) -> bool {
        self.configured.is_some()
    }

    /// Adds a socket at any path, unless it is on the other side of the boundary between Windows and WSL.
    pub fn add(&mut self, socket: &Path) {
        if platform::crosses_wsl_boundary(self.kind, socket) {
            return tracing::warn!(socket = %socket.display(), "ignoring a herdr socket on the other side of WSL");
        }
        let is_same = |other: &Path| {
            other == socket || other.canonicalize().is_ok_and(|real| socket.canonicalize().is_ok_and(|own| own == real))
        };
        let folder = socket.parent().filter(|folder| folder.parent().is_some_and(|above| above.ends_with("sessions")));
        let base_name =
            folder.and_then(Path::file_name).map_or(DEFAULT_SESSION.into(), |name| name.to_string_lossy()).into_owned();
        let default_path = self.default_socket(&base_name);
        let known = self.added.iter().chain(&self.in_use).find(|(_, path)| is_same(path)).map(|(name, _)| name.clone());
        let is_taken = self.added.contains_key(&base_name) || self.in_use.contains_key(&base_name);
        let is_free = !is_taken && (is_same(&default_path) || !default_path.exists());
        let name = match known {
            Some(name) => name,
            None if is_free => base_name,
            None => unique_name(&base_name, socket),
        };
        self.added.entry(name).or_insert_with(|| if is_same(&default_path) { default_path } else { socket.to_owned() });
    }

    /// Returns the sessions to watch now. `needed` names those in which a conversation was last seen.
    pub fn refresh(&mut self, needed: &BTreeSet<String>) -> BTreeMap<String, PathBuf> {
        let still_needed = needed.iter().filter_map(|name| Some((name.clone(), self.last_found.get(name)?.clone())));
        self.in_use = still_needed.collect();
        self.prune_added(needed);
        self.last_found = self.find();
        self.last_found.clone()
    }

    /// A socket that has never existed is kept, because the sidecar may start before herdr. A socket is also kept if it
    /// might reappear at a path that discovery does not search.
    fn prune_added(&mut self, needed: &BTreeSet<String>) {
        for (name, socket) in &self.added {
            let would_be_found = !self.is_restricted() && *socket == self.default_socket(name);
            let may_return = !would_be_found && socket.parent().is_some_and(Path::exists);
            if needed.contains(name) || socket.exists() || may_return {
                self.added_seen_at.insert(name.clone(), Instant::now());
            }
        }
        for (name, _) in self.added_seen_at.extract_if(.., |_, seen| seen.elapsed() > FORGET_AFTER) {
            tracing::debug!(session = name, "its socket has gone");
            self.added.remove(&name);
        }
    }

    fn find(&self) -> BTreeMap<String, PathBuf> {
        let mut sessions = self.added.clone();
        let mut include = |name: &str, socket: PathBuf| {
            if !sessions.values().any(|known| *known == socket) {
                let name = if sessions.contains_key(name) { unique_name(name, &socket) } else { name.to_owned() };
                sessions.insert(name, socket);
            }
        };
        if let Some(configured) = &self.configured {
            for name in configured {
                include(name, self.default_socket(name));
            }
            return sessions;
        }
        for (name, socket) in &self.in_use {
            include(name, socket.clone());
        }
        let folders = std::fs::read_dir(self.herdr_config.join("sessions")).into_iter().flatten().flatten();
        let names = folders.filter_map(|entry| entry.file_name().into_string().ok());
        for name in std::iter::once(DEFAULT_SESSION.to_owned()).chain(names) {
            let socket = self.default_socket(&name);
            if socket.exists() {
                include(&name, socket);
            }
        }
        // No herdr at all must read as "offline", not as "no agents".
        if sessions.is_empty() {
            sessions.insert(DEFAULT_SESSION.to_owned(), self.default_socket(DEFAULT_SESSION));
        }
        sessions
    }
}

fn unique_name(name: &str, socket: &Path) -> String {
    format!("{name}-{:04x}", fingerprint(socket.as_os_str().as_encoded_bytes()) >> 48)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(discovery: &mut SessionDiscovery, needed: &[&str]) -> Vec<String> {
        discovery.refresh(&needed.iter().map(|name| name.to_string()).collect()).into_keys().collect()
    }

    #[test]
    fn sessions_are_found_as_they_appear_and_kept_while_needed() {
        let config = tempfile::tempdir().unwrap();
        let mut discovery = SessionDiscovery::new(config.path(), EnvironmentKind::Linux, None, BTreeMap::new());
        assert_eq!(names(&mut discovery, &[]), ["default"]);
        let work = discovery.default_socket("work");
        std::fs::create_dir_all(work.parent().unwrap()).unwrap();
        std::fs::write(&work, "").unwrap();
        assert_eq!(names(&mut discovery, &[]), ["work"]);
        std::fs::remove_file(&work).unwrap();
        assert_eq!(names(&mut discovery, &["work"]), ["work"]);
        discovery.add(&work);
        discovery.add(&config.path().join("elsewhere/a.sock"));
        discovery.add(&config.path().join("elsewhere/b.sock"));
        discovery.add(&config.path().join("elsewhere/b.sock"));
        let found = names(&mut discovery, &[]);
        assert!(
            matches!(&found[..], [a, b, c] if a == "default" && b.starts_with("default-") && c == "work"),
            "{found:?}"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn an_added_session_that_was_deleted_is_forgotten_unless_it_is_needed() {
        let config = tempfile::tempdir().unwrap();
        let mut discovery = SessionDiscovery::new(config.path(), EnvironmentKind::Linux, None, BTreeMap::new());
        let socket = discovery.default_socket("passing");
        std::fs::create_dir_all(socket.parent().unwrap()).unwrap();
        std::fs::write(&socket, "").unwrap();
        discovery.add(&socket);
        assert_eq!(names(&mut discovery, &[]), ["passing"]);
        std::fs::remove_file(&socket).unwrap();
        for (seconds, needed, found) in [(100, &["passing"][..], "passing"), (50, &[], "passing"), (20, &[], "default")]
        {
            tokio::time::advance(Duration::from_secs(seconds)).await;
            assert_eq!(names(&mut discovery, needed), [found]);
        }
    }

    #[test]
    fn a_name_with_open_conversations_keeps_its_socket() {
        let config = tempfile::tempdir().unwrap();
        let default_path = config.path().join(SOCKET_FILE);
        let other = config.path().join("other.sock");
        std::fs::write(&default_path, "").unwrap();
        for (owner, newcomer) in [(&default_path, &other), (&other, &default_path)] {
            let mut discovery = SessionDiscovery::new(
                config.path(),
                EnvironmentKind::Linux,
                None,
                [(DEFAULT_SESSION.into(), owner.clone())].into(),
            );
            discovery.add(newcomer);
            let sessions = discovery.refresh(&[DEFAULT_SESSION.into()].into());
            assert_eq!((&sessions[DEFAULT_SESSION], sessions.len()), (owner, 2));
        }
    }

    #[test]
    fn wsl_does_not_watch_a_socket_on_a_windows_drive() {
        let mut discovery =
            SessionDiscovery::new("/none".as_ref(), EnvironmentKind::Wsl, Some(vec![]), BTreeMap::new());
        discovery.add("/mnt/c/Users/me/AppData/Roaming/herdr/herdr.sock".as_ref());
        assert!(names(&mut discovery, &[]).is_empty());
    }
}
