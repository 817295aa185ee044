//! Starting, wiring and stopping the tasks that make up the sidecar.

pub mod binary;
mod file_hints;
pub mod launch;
mod linking;
pub mod log;
mod observer;
mod setting;
mod supervisor;
mod tagging;

use std::{fs::File, net::SocketAddr, sync::Arc, time::Duration};

use serde_json::json;
pub use setting::Setting;
use tokio::{
    net::TcpListener,
    sync::{mpsc, watch},
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use self::{linking::Linking, observer::Observer, supervisor::Supervisor};
use crate::{
    api::Api,
    channel::{
        admin::{self, Report},
        http, local,
        token::TokenFile,
    },
    config::{DEFAULT_LISTEN, Tracked, pin::Pin},
    herdr::{Discovery, Reports, Sessions},
    index::{
        Observation, Reader, State, Writer,
        snapshot::{self, Snapshot},
    },
    model::{Code, Environment, Error, Result, Time, VERSION},
    peers::Peers,
    platform::{
        Dirs, Troubles,
        files::{self, Survive},
        ipc::Address,
    },
};

/// How long the first callers wait for herdr's first answers, rather than see a list that is not loaded yet.
const FIRST_READ_PATIENCE: Duration = Duration::from_millis(1500);
/// For saving, marking the folder offline and clearing tags.
const STOP_PATIENCE: Duration = Duration::from_secs(3);
const MEMORY_RELEASE_SPACING: Duration = Duration::from_secs(25);
const QUEUED_REPORTS: usize = 64;
const RUNTIME_FILE: &str = "runtime.json";

pub fn api_address(dirs: &Dirs) -> Address {
    Address::new(&dirs.state, "api")
}

/// A sidecar that is ready.
pub struct Sidecar {
    pub report: Report,
    dirs: Dirs,
    stop: CancellationToken,
    /// These are simply dropped at the end.
    servers: JoinSet<()>,
    /// These have last work to do once `stop` is cancelled.
    finishers: JoinSet<()>,
    lock: File,
}

impl Sidecar {
    /// `lock` is from [`launch::lock`].
    pub async fn start(setting: Setting, lock: File) -> Result<Self> {
        let (dirs, troubles, stop) = (setting.dirs.clone(), Troubles::default(), CancellationToken::new());
        let runtime_path = dirs.state.join(RUNTIME_FILE);
        let _ = files::remove(&runtime_path);
        files::sweep(&dirs.state);
        let stored_pin = setting.pin()?;
        let (snapshot, damage) = Snapshot::load(&dirs.state)?;
        damage.into_iter().for_each(|message| troubles.recall("snapshot_set_aside", message));
        let mut pin = setting
            .complete_pin(stored_pin.clone(), snapshot.as_ref().map(|snapshot| snapshot.environment_id.as_str()));
        let tcp = bind(setting.listen(), &mut pin).await?;
        if stored_pin.as_ref() != Some(&pin) {
            pin.save(&dirs)?;
        }
        let environment = setting.environment(&pin);
        let mut snapshot = usable(snapshot, &setting, &environment, &troubles)?;
        let token = TokenFile::new(&dirs.state);
        token.get_or_create()?;
        let listen =
            |address: Address| address.listen().map_err(|error| Error::file("listen on", address.path(), error));
        let (api_listener, admin_listener) = (listen(api_address(&dirs))?, listen(admin::address(&dirs))?);

        let needed = snapshot.needed_sessions();
        snapshot.sockets.retain(|name, _| needed.contains(name));
        let mut discovery =
            Discovery::new(&dirs.herdr_config, setting.kind, setting.session_names(), snapshot.sockets.clone());
        setting.extra_socket().into_iter().for_each(|socket| discovery.add(&socket));
        let peers = setting.peers();
        let mut state = State::new(environment.clone(), peers.iter().map(|peer| peer.name.clone()));
        let watched = discovery.sessions(&needed);
        snapshot.keep_sessions(|name| watched.contains_key(name));
        state.expect(watched.into_keys());
        snapshot.restore(&mut state, Time::now());

        let (sessions, providers) = (Sessions::default(), Arc::new(setting.providers()));
        let ((observations, observed), (session_reports, reported)) =
            (mpsc::channel(QUEUED_REPORTS), mpsc::channel(QUEUED_REPORTS));
        let peers = Peers::start(peers, &environment.id, state.peer_ids(), &observations, |name, report| Observation {
            peer: Some((name, report)),
            ..Observation::default()
        });
        let watched = sessions.clone();
        let (writer, index) = Writer::new(state, &dirs.state, Box::new(move || watched.sockets()), troubles.clone());
        let api = Api::new(index.clone(), providers.clone(), sessions.clone(), peers, troubles.clone());
        let address =
            tcp.local_addr().map_err(|error| Code::EnvironmentError.because("listen_failed", error.to_string()))?;
        let report = Report {
            pid: std::process::id(),
            version: VERSION.to_owned(),
            http: url_of(address),
            started_by_herdr: setting.vars.in_plugin(),
            ..Report::default()
        };

        let (mut servers, mut finishers) = (JoinSet::new(), JoinSet::new());
        let ((orders, ordered), (reloads, reloaded), audience) =
            (mpsc::channel(QUEUED_REPORTS), mpsc::channel(QUEUED_REPORTS), index.clone());
        let reports = Reports { sender: session_reports, is_watched: Arc::new(move || audience.is_watched()) };
        servers.spawn(
            Supervisor {
                discovery,
                sessions: sessions.clone(),
                reports,
                reloads,
                index: index.clone(),
                report: report.clone(),
                stop: stop.clone(),
            }
            .run(ordered),
        );
        servers.spawn(
            Observer::new(providers, setting.config.herdr.providers, index.clone(), troubles.clone())
                .run(reported, observations.clone()),
        );
        finishers.spawn(writer.run(observed, stop.clone()));
        // While herdr is answering.
        tokio::task::spawn_blocking(Api::warm_up);
        let _ = timeout(FIRST_READ_PATIENCE, loaded(index.clone())).await;

        let verifier = watch::Sender::default();
        let auth = http::Auth { token, t3code: verifier.subscribe(), allowed_hosts: setting.allowed_hosts() };
        servers.spawn(http::serve(tcp, api.clone(), auth));
        servers.spawn(local::serve(api_listener, api.clone()));
        servers.spawn(admin::serve(admin_listener, orders));
        servers.spawn(keep_releasing_memory());
        if setting.config.herdr.tags != Some(false) {
            finishers.spawn(tagging::run(index, sessions, environment, stop.clone()));
        }
        finishers.spawn(Linking { api, verifier, observations, troubles }.run(setting, reloaded, stop.clone()));
        let runtime = json!({ "pid": report.pid, "version": report.version, "http": report.http });
        files::replace(&runtime_path, format!("{runtime}\n").as_bytes(), Survive::Crash)
            .map_err(|error| Error::file("write", &runtime_path, error))?;
        tracing::info!(version = VERSION, http = report.http, "ready");
        Ok(Self { report, dirs, stop, servers, finishers, lock })
    }

    /// Serves until `signal`, a `stop` command, or the plugin's removal.
    pub async fn run_until(mut self, signal: impl Future<Output = ()>) -> Result<()> {
        // A sidecar that has lost a task would show old rows as current, so it stops instead.
        let has_failed = tokio::select! {
            biased;
            () = self.stop.cancelled() => false,
            () = signal => false,
            // Saving now could overwrite the state of a sidecar that has taken our place.
            () = launch::lock_lost(&self.dirs, &self.lock) => {
                return Err(Code::EnvironmentError.because("state_deleted", format!("{} was deleted", self.dirs.state.display())));
            }
            _ = self.servers.join_next() => true,
            _ = self.finishers.join_next() => true,
        };
        let _ = files::remove(&self.dirs.state.join(RUNTIME_FILE));
        self.stop.cancel();
        let _ = timeout(STOP_PATIENCE, async { while self.finishers.join_next().await.is_some() {} }).await;
        self.finishers.shutdown().await;
        self.servers.shutdown().await;
        tracing::info!("stopped");
        match has_failed {
            true => Err(Code::ServerError
                .because("internal", format!("a task of the sidecar failed; see {}", self.dirs.log_file().display()))),
            false => Ok(()),
        }
    }
}

async fn keep_releasing_memory() {
    loop {
        tokio::time::sleep(MEMORY_RELEASE_SPACING).await;
        crate::platform::release_free_memory();
    }
}

async fn loaded(mut index: Reader) {
    while !index.view().is_loaded {
        index.changed().await;
    }
}

/// The stored rows that still belong here.
fn usable(
    snapshot: Option<Snapshot>,
    setting: &Setting,
    environment: &Environment,
    troubles: &Troubles,
) -> Result<Snapshot> {
    let Some(mut snapshot) = snapshot else { return Ok(Snapshot::default()) };
    if snapshot.environment_id != environment.id {
        let moved = snapshot::set_aside(&setting.dirs.state, "other-environment")?;
        troubles.recall(
            "snapshot_set_aside",
            format!("{} belonged to environment {}; {moved}", snapshot::FILE, snapshot.environment_id),
        );
        return Ok(Snapshot::default());
    }
    // Otherwise they would seem to have ended.
    if setting.config.herdr.providers == Tracked::Supported {
        let readers = crate::providers::reader_names();
        snapshot.conversations.retain(|row| readers.contains(&row.provider.as_str()));
    }
    Ok(snapshot)
}

/// If the default port is taken, takes a free one and keeps it in `pin`.
async fn bind(wanted: SocketAddr, pin: &mut Pin) -> Result<TcpListener> {
    let cannot = |error| {
        Code::EnvironmentError.because(
            "listen_failed",
            format!("cannot listen on {wanted}: {error}; change `listen` under [http] in config.toml"),
        )
    };
    if wanted != DEFAULT_LISTEN {
        return TcpListener::bind(wanted).await.map_err(cannot);
    }
    if let Ok(listener) = TcpListener::bind((wanted.ip(), pin.port.unwrap_or(wanted.port()))).await {
        return Ok(listener);
    }
    let listener = TcpListener::bind((wanted.ip(), 0)).await.map_err(cannot)?;
    pin.port = Some(listener.local_addr().map_err(cannot)?.port());
    Ok(listener)
}

fn url_of(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            std::net::Ipv4Addr::LOCALHOST.into()
        } else {
            std::net::Ipv6Addr::LOCALHOST.into()
        });
    }
    format!("http://{address}")
}
