//! The last step of a start: the tasks, and the channels between them.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{mpsc, watch},
    time::timeout,
};

use super::{
    admin_handler::AdminHandler,
    config_watcher::ConfigWatcher,
    from_config, joining,
    listen::{ControlSockets, Listeners},
    reload::{LiveSettings, Reloader},
    restore::RestoredState,
    tagging,
    tasks::Tasks,
};
use crate::{
    access::{Authenticator, DeviceStore, Grant},
    agents,
    api::Api,
    bridge::{self, Bridges, ThreadSource},
    config::{ResolvedConfig, TrackedProviders},
    control::{ApprovalModes, Authorizer, Controller, ControllerDeps},
    devices::{self, DeviceListener, Devices},
    dialogs::DialogWatcher,
    herdr::{SocketHint, WatcherSet, WatcherSupervisor},
    index::{IndexReader, IndexWriter, SaveScheduler},
    live::LiveAnswers,
    managed::{self, Manager},
    model::{BRIEF_START_VARIABLE, Environment, Result, SidecarStatus},
    observation::{Observation, ViewerTracker},
    peers::PeerSupervisor,
    platform::HealthRegistry,
    providers::{Observer, Providers},
    push::PushDispatcher,
    server::{self, admin, control::ControlServices, local_socket},
    store::Store,
    uploads::UploadStore,
};

/// How long the first callers wait for herdr's first answers, rather than see a list that is not loaded yet.
const FIRST_READ_TIMEOUT: Duration = Duration::from_millis(1500);
/// A temporary sidecar holds its queues for this long, because its stop could cut a queued prompt off halfway.
const BRIEF_START_DELAY: Duration = Duration::from_secs(30);
const CHANNEL_CAPACITY: usize = 64;

/// The running index and its sources, as the servers need them.
pub struct Core {
    environment: Environment,
    index: IndexReader,
    api: Arc<Api>,
    sessions: WatcherSet,
    dialogs: Arc<DialogWatcher>,
    socket_hints: mpsc::Sender<SocketHint>,
    observations: mpsc::Sender<Observation>,
    health: HealthRegistry,
    providers: Arc<Providers>,
    settings: LiveSettings,
    live_answers: LiveAnswers,
}

/// Starts the index's writer and everything that feeds it.
pub fn start_core(
    tasks: &mut Tasks,
    resolved: &ResolvedConfig,
    restored: RestoredState,
    health: HealthRegistry,
) -> Core {
    let RestoredState { environment, state, store, discovery, .. } = restored;
    let (observations, observation_receiver) = mpsc::channel(CHANNEL_CAPACITY);

    let settings = LiveSettings::new(resolved);
    let peer_supervisor = PeerSupervisor::new(&environment.id, state.peer_ids(), observations.clone());
    let peers = peer_supervisor.peers();
    tasks.background.spawn(peer_supervisor.run(settings.peers.subscribe()));

    let audience = ViewerTracker::default();
    let writer = IndexWriter::new(state, SaveScheduler::new(store, health.clone()));
    let index = writer.reader(audience.clone());

    let sessions = WatcherSet::default();
    let (socket_hints, hint_receiver) = mpsc::channel(CHANNEL_CAPACITY);
    let (reports, report_receiver) = mpsc::channel(CHANNEL_CAPACITY);
    let watch_list = writer.watch_list();
    let supervisor = WatcherSupervisor {
        discovery,
        sessions: sessions.clone(),
        socket_hints: hint_receiver,
        watch_list,
        reports,
        audience,
    };
    tasks.background.spawn(supervisor.run());

    let providers = Arc::new(from_config::providers(resolved));
    let observer = Observer {
        providers: providers.clone(),
        tracks_all: resolved.config.herdr.providers == TrackedProviders::All,
        reports: report_receiver,
        watch_list: writer.watch_list(),
        observations: observations.clone(),
        health: health.clone(),
    };
    tasks.background.spawn(observer.run());
    tasks.graceful.spawn(writer.run(observation_receiver, tasks.stop.clone()));

    let dialogs = DialogWatcher::new(index.clone(), sessions.clone());
    tasks.background.spawn(dialogs.clone().run(observations.clone()));

    let live_answers = LiveAnswers::default();
    let api = Api::new(
        index.clone(),
        providers.clone(),
        sessions.clone(),
        peers,
        live_answers.clone(),
        health.clone(),
        resolved.dirs.clone(),
    );
    Core {
        environment,
        index,
        api,
        live_answers,
        sessions,
        dialogs,
        socket_hints,
        observations,
        health,
        providers,
        settings,
    }
}

impl Core {
    /// Returns once every herdr session has answered or failed, or the timeout has passed.
    pub async fn wait_for_first_reads(&self) {
        // The warm-up uses the time in which we wait for herdr.
        tokio::task::spawn_blocking(Api::warm_up);
        let mut index = self.index.clone();
        let loaded = async {
            while !index.view().is_loaded {
                index.changed().await;
            }
            self.dialogs.check_idle_rows().await;
        };
        if timeout(FIRST_READ_TIMEOUT, loaded).await.is_err() {
            tracing::debug!("serving before every herdr session has answered");
        }
    }
}

/// Starts everything that can act on agents. Nothing else is given the `grant`.
pub async fn start_control(
    tasks: &mut Tasks,
    resolved: &ResolvedConfig,
    core: &Core,
    sockets: ControlSockets,
    report: &SidecarStatus,
    grant: Grant,
) -> Result<Arc<Devices>> {
    let bridges = Bridges::new(core.live_answers.clone());
    let (store, agents) = Store::open(&resolved.dirs.state, &core.health);
    let device_store = Arc::new(DeviceStore::open(&resolved.dirs.state, &core.health)?);
    let authorizer = Authorizer {
        index: core.index.clone(),
        store: store.clone(),
        devices: device_store.clone(),
        approval_modes: ApprovalModes {
            index: core.index.clone(),
            store: store.clone(),
            sessions: core.sessions.clone(),
            providers: core.providers.clone(),
        },
        agents_may_respond: resolved.config.control.agents_may_respond,
        t3code_has_control: core.settings.t3code_has_control.subscribe(),
    };
    let deps = ControllerDeps {
        grant: grant.clone(),
        api: core.api.clone(),
        index: core.index.clone(),
        sessions: core.sessions.clone(),
        bridges: bridges.clone(),
        dialogs: core.dialogs.clone(),
        observations: core.observations.clone(),
        store: store.clone(),
        uploads: Arc::new(UploadStore::new(&resolved.dirs.state)),
        authorizer,
    };
    let controller = Controller::new(deps);
    tasks.background.spawn(controller.clone().erase_expired_uploads());
    let stop = tasks.stop.clone();
    tasks.graceful.spawn(async move {
        stop.cancelled().await;
        store.flush().await;
    });
    let threads = watch::Sender::default();
    let source = ThreadSource { providers: core.providers.clone(), wanted: threads.subscribe() };
    tasks.background.spawn(bridge::serve(sockets.bridge, bridges.clone(), agents::acting::bridges(), source));
    tasks.background.spawn(joining::run(core.index.clone(), core.settings.joins_threads.subscribe(), threads));
    tasks.background.spawn(bridges.forward_reports(core.observations.clone()));
    let deps = managed::ManagerDeps {
        grant,
        controller: controller.clone(),
        index: core.index.clone(),
        sessions: core.sessions.clone(),
        socket_hints: core.socket_hints.clone(),
        observations: core.observations.clone(),
        providers: core.providers.clone(),
        settings: core.settings.managed.subscribe(),
    };
    let manager = Manager::open(resolved, agents, deps);
    let (listener_sender, listener_receiver) = mpsc::channel(1);
    let push =
        PushDispatcher::open(&resolved.dirs.state, resolved.config.devices.clone(), core.index.clone(), &core.health)?;
    let deps = devices::DevicesDeps {
        store: device_store,
        listener: DeviceListener::new(resolved, core.health.clone(), listener_sender)?,
        push: push.clone(),
        controller: controller.clone(),
        manager: manager.clone(),
        environment_id: core.environment.id.clone(),
        report: report.clone(),
    };
    let devices = Devices::open(deps).await;
    let delay = resolved.vars.text(BRIEF_START_VARIABLE).map(|_| BRIEF_START_DELAY);
    tasks.background.spawn(run_after(delay, controller.clone().run_background_loop()));
    tasks.background.spawn(run_after(delay, manager.clone().supervise()));
    tasks.background.spawn(run_after(delay, manager.clone().clean_up_worktrees()));
    tasks.background.spawn(push.run());
    let acting = ControlServices { controller, manager, devices: devices.clone() };
    tasks.background.spawn(server::control::serve(sockets.control, acting.clone()));
    tasks.background.spawn(server::control::serve_devices(listener_receiver, core.api.clone(), acting));
    Ok(devices)
}

async fn run_after(delay: Option<Duration>, task: impl Future<Output = ()>) {
    if let Some(delay) = delay {
        tokio::time::sleep(delay).await;
    }
    task.await;
}

/// Starts the read-only servers, the admin socket, the sidebar tags and the publisher.
pub fn start_servers(
    tasks: &mut Tasks,
    resolved: ResolvedConfig,
    core: Core,
    listeners: Listeners,
    report: &SidecarStatus,
) {
    let Core { environment, index, api, sessions, socket_hints, observations, health, settings, .. } = core;
    let stop = tasks.stop.clone();

    let verifier = watch::Sender::default();
    let allowed_hosts = resolved.allowed_hosts(resolved.listen_address());
    let authenticator = Authenticator::Readers { token: listeners.token, t3code: verifier.subscribe() };
    tasks.background.spawn(server::read::serve_http(listeners.http, api.clone(), authenticator, allowed_hosts));
    tasks.background.spawn(local_socket::serve(listeners.api, {
        let api = api.clone();
        move |_| api.clone()
    }));

    let (admin_sender, admin_receiver) = mpsc::channel(CHANNEL_CAPACITY);
    let (reloads, reload_receiver) = mpsc::channel(CHANNEL_CAPACITY);
    let admin_handler =
        AdminHandler { sessions: sessions.clone(), socket_hints, reloads, report: report.clone(), stop: stop.clone() };
    tasks.background.spawn(admin::serve(listeners.admin, admin_sender));
    tasks.background.spawn(admin_handler.run(admin_receiver));

    if resolved.config.herdr.tags != Some(false) {
        tasks.graceful.spawn(tagging::run(index, sessions, environment, stop.clone()));
    }
    let resolved = Arc::new(resolved);
    let watcher = ConfigWatcher::new(resolved.clone(), health.clone());
    let reloader = Reloader { api, verifier, observations, health, settings, watcher, requests: reload_receiver };
    tasks.graceful.spawn(reloader.run(resolved, stop));
}
