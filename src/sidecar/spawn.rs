//! The last step of a start: the tasks, and the channels between them.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{mpsc, watch},
    time::timeout,
};

use super::{
    joining,
    linking::Linking,
    listen::{Doors, Listeners},
    orders::Orders,
    parts,
    restore::Restored,
    tagging,
    tasks::Tasks,
};
use crate::{
    access::{Doorkeeper, Grant, Roster},
    agents,
    api::Api,
    bridge::{self, Bridges, ThreadSource},
    config::{Resolved, Tracked},
    control::{ApprovalModes, Authorizer, Controller, Parts},
    devices::{self, Devices, Door},
    herdr::{Lead, Sessions, Supervisor},
    index::{Reader, Saver, Writer},
    managed::{self, Manager},
    model::{BRIEF_START_VARIABLE, Environment, Report, Result},
    observation::{Audience, Observation},
    peers::Peers,
    platform::Troubles,
    providers::{Observer, Providers},
    push::Push,
    server::{self, admin, control::Acting, local},
    store::Store,
};

/// How long the first callers wait for herdr's first answers, rather than see a list that is not loaded yet.
const FIRST_READ_PATIENCE: Duration = Duration::from_millis(1500);
/// A temporary sidecar holds its queues for this long, because its stop could cut a queued prompt off halfway.
const BRIEF_START_DELAY: Duration = Duration::from_secs(30);
const QUEUED: usize = 64;

/// The running index and its sources, as the servers need them.
pub struct Core {
    environment: Environment,
    index: Reader,
    api: Arc<Api>,
    sessions: Sessions,
    leads: mpsc::Sender<Lead>,
    observations: mpsc::Sender<Observation>,
    troubles: Troubles,
    providers: Arc<Providers>,
    /// This and the next field follow the config when it is reloaded.
    joins_threads: watch::Sender<bool>,
    t3code_has_control: watch::Sender<bool>,
}

/// Starts the index's writer and everything that feeds it.
pub fn core(tasks: &mut Tasks, resolved: &Resolved, restored: Restored, troubles: Troubles) -> Core {
    let Restored { environment, state, store, discovery, .. } = restored;
    let (observations, observation_receiver) = mpsc::channel(QUEUED);

    let (peers, followers) = Peers::new(parts::peers(resolved), &environment.id, state.peer_ids(), &observations);
    for follower in followers {
        tasks.servers.spawn(follower.run());
    }

    let audience = Audience::default();
    let writer = Writer::new(state, Saver::new(store, troubles.clone()));
    let index = writer.reader(audience.clone());

    let sessions = Sessions::default();
    let (leads, hint_receiver) = mpsc::channel(QUEUED);
    let (reports, report_receiver) = mpsc::channel(QUEUED);
    let questions = writer.questions();
    let supervisor =
        Supervisor { discovery, sessions: sessions.clone(), leads: hint_receiver, questions, reports, audience };
    tasks.servers.spawn(supervisor.run());

    let providers = Arc::new(parts::providers(resolved));
    let observer = Observer {
        providers: providers.clone(),
        tracks_all: resolved.config.herdr.providers == Tracked::All,
        reports: report_receiver,
        questions: writer.questions(),
        observations: observations.clone(),
        troubles: troubles.clone(),
    };
    tasks.servers.spawn(observer.run());
    tasks.finishers.spawn(writer.run(observation_receiver, tasks.stop.clone()));

    let api = Api::new(index.clone(), providers.clone(), sessions.clone(), peers, troubles.clone());
    Core {
        environment,
        index,
        api,
        sessions,
        leads,
        observations,
        troubles,
        providers,
        joins_threads: watch::Sender::default(),
        t3code_has_control: watch::Sender::new(resolved.config.t3code.control),
    }
}

impl Core {
    /// Returns once every herdr session has answered or failed, or the timeout has passed.
    pub async fn first_reads(&self) {
        // The warm-up uses the time in which we wait for herdr.
        tokio::task::spawn_blocking(Api::warm_up);
        let mut index = self.index.clone();
        let loaded = async {
            while !index.view().is_loaded {
                index.changed().await;
            }
        };
        if timeout(FIRST_READ_PATIENCE, loaded).await.is_err() {
            tracing::debug!("serving before every herdr session has answered");
        }
    }
}

/// Starts everything that can act on agents. Nothing else is given the `grant`.
pub async fn control(
    tasks: &mut Tasks,
    resolved: &Resolved,
    core: &Core,
    sockets: Doors,
    report: &Report,
    grant: Grant,
) -> Result<Arc<Devices>> {
    let bridges = Bridges::default();
    let (store, agents) = Store::open(&resolved.dirs.state, &core.troubles);
    let roster = Arc::new(Roster::open(&resolved.dirs.state, &core.troubles)?);
    let authorizer = Authorizer {
        index: core.index.clone(),
        store: store.clone(),
        roster: roster.clone(),
        approval_modes: ApprovalModes {
            index: core.index.clone(),
            store: store.clone(),
            sessions: core.sessions.clone(),
            providers: core.providers.clone(),
        },
        agents_may_respond: resolved.config.control.agents_may_respond,
        t3code_has_control: core.t3code_has_control.subscribe(),
    };
    let parts = Parts {
        grant: grant.clone(),
        api: core.api.clone(),
        index: core.index.clone(),
        sessions: core.sessions.clone(),
        bridges: bridges.clone(),
        observations: core.observations.clone(),
        store: store.clone(),
        authorizer,
    };
    let controller = Controller::new(parts);
    let stop = tasks.stop.clone();
    tasks.finishers.spawn(async move {
        stop.cancelled().await;
        store.flush().await;
    });
    let threads = watch::Sender::default();
    let source = ThreadSource { providers: core.providers.clone(), wanted: threads.subscribe() };
    tasks.servers.spawn(bridge::serve(sockets.bridge, bridges.clone(), agents::acting::bridges(), source));
    tasks.servers.spawn(joining::run(core.index.clone(), core.joins_threads.subscribe(), threads));
    tasks.servers.spawn(bridges.inform(core.observations.clone()));
    let parts = managed::Parts {
        grant,
        controller: controller.clone(),
        index: core.index.clone(),
        sessions: core.sessions.clone(),
        leads: core.leads.clone(),
        observations: core.observations.clone(),
    };
    let manager = Manager::open(resolved, agents, parts);
    let (listener_sender, listener_receiver) = mpsc::channel(1);
    let push = Push::open(&resolved.dirs.state, resolved.config.devices.clone(), core.index.clone(), &core.troubles)?;
    let parts = devices::Parts {
        roster,
        door: Door::new(resolved, core.troubles.clone(), listener_sender)?,
        push: push.clone(),
        controller: controller.clone(),
        manager: manager.clone(),
        environment_id: core.environment.id.clone(),
        report: report.clone(),
    };
    let devices = Devices::open(parts).await;
    let delay = resolved.vars.text(BRIEF_START_VARIABLE).map(|_| BRIEF_START_DELAY);
    tasks.servers.spawn(after(delay, controller.clone().run_background()));
    tasks.servers.spawn(after(delay, manager.clone().keep()));
    tasks.servers.spawn(push.keep());
    let acting = Acting { controller, manager, devices: devices.clone() };
    tasks.servers.spawn(server::control::serve(sockets.control, acting.clone()));
    tasks.servers.spawn(server::control::serve_devices(listener_receiver, core.api.clone(), acting));
    Ok(devices)
}

async fn after(delay: Option<Duration>, task: impl Future<Output = ()>) {
    if let Some(delay) = delay {
        tokio::time::sleep(delay).await;
    }
    task.await;
}

/// Starts the read-only servers, the admin socket, the sidebar tags and the publisher.
pub fn channels(tasks: &mut Tasks, resolved: Resolved, core: Core, listeners: Listeners, report: &Report) {
    let Core {
        environment,
        index,
        api,
        sessions,
        leads,
        observations,
        troubles,
        joins_threads,
        t3code_has_control,
        ..
    } = core;
    let stop = tasks.stop.clone();

    let verifier = watch::Sender::default();
    let allowed_hosts = resolved.allowed_hosts(resolved.listen());
    let authenticator = Doorkeeper::Readers { token: listeners.token, t3code: verifier.subscribe() };
    tasks.servers.spawn(server::read::serve_http(listeners.http, api.clone(), authenticator, allowed_hosts));
    tasks.servers.spawn(local::serve(listeners.api, {
        let api = api.clone();
        move |_| api.clone()
    }));

    let (admin_sender, admin_receiver) = mpsc::channel(QUEUED);
    let (reloads, reload_receiver) = mpsc::channel(QUEUED);
    let admin_handler =
        Orders { sessions: sessions.clone(), leads, reloads, report: report.clone(), stop: stop.clone() };
    tasks.servers.spawn(admin::serve(listeners.admin, admin_sender));
    tasks.servers.spawn(admin_handler.run(admin_receiver));

    if resolved.config.herdr.tags != Some(false) {
        tasks.finishers.spawn(tagging::run(index, sessions, environment, stop.clone()));
    }
    let linking = Linking { api, verifier, observations, troubles, joins_threads, t3code_has_control };
    tasks.finishers.spawn(linking.run(resolved, reload_receiver, stop));
}
