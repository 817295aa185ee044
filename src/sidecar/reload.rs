//! Applying the settings that can change while the sidecar runs.

use std::sync::Arc;

use tokio::{
    sync::{mpsc, oneshot, watch},
    task::{JoinSet, spawn_blocking},
};
use tokio_util::sync::CancellationToken;

use super::{config_watcher::ConfigWatcher, from_config};
use crate::{
    access::{T3codeInstallation, T3codeVerifier},
    api::Api,
    config::{ManagedSettings, ResolvedConfig},
    model::Result,
    observation::Observation,
    peers::PeerSetup,
    platform::HealthRegistry,
    publish::{PublishedFolder, Publisher},
};

/// The settings that other tasks follow.
pub struct LiveSettings {
    pub joins_threads: watch::Sender<bool>,
    pub t3code_has_control: watch::Sender<bool>,
    pub managed: watch::Sender<ManagedSettings>,
    pub peers: watch::Sender<Vec<PeerSetup>>,
}

impl LiveSettings {
    pub fn new(resolved: &ResolvedConfig) -> Self {
        let settings = Self {
            joins_threads: watch::Sender::default(),
            t3code_has_control: watch::Sender::default(),
            managed: watch::Sender::default(),
            peers: watch::Sender::default(),
        };
        settings.update(resolved);
        settings
    }

    fn update(&self, resolved: &ResolvedConfig) {
        self.joins_threads.send_replace(resolved.config.control.joins_threads);
        self.t3code_has_control.send_replace(resolved.config.t3code.control);
        self.managed.send_replace(resolved.config.managed.clone());
        let peers = from_config::peers(resolved);
        if *self.peers.borrow() != peers {
            self.peers.send_replace(peers);
        }
    }
}

pub struct Reloader {
    pub api: Arc<Api>,
    pub verifier: watch::Sender<Option<Arc<T3codeVerifier>>>,
    pub observations: mpsc::Sender<Observation>,
    pub health: HealthRegistry,
    pub settings: LiveSettings,
    pub watcher: ConfigWatcher,
    /// Each sender from here is dropped once the new settings are in effect, which wakes the requester.
    pub requests: mpsc::Receiver<oneshot::Sender<()>>,
}

impl Reloader {
    /// Each round links t3code and runs the publisher, until either has to be set up again.
    pub async fn run(mut self, mut resolved: Arc<ResolvedConfig>, stop: CancellationToken) {
        let mut request = None;
        while !stop.is_cancelled() {
            self.verifier.send_replace(
                T3codeInstallation::linked(&resolved).map(|t3code| Arc::new(T3codeVerifier::new(t3code))),
            );
            // Unlinking deletes up to 5,000 files, which must not pause the clients.
            let current = resolved.clone();
            let prepare = move || (T3codeInstallation::find_environment_id(&current), prepare_folder(&current));
            let Ok((environment_id, folder)) = spawn_blocking(prepare).await else { return };
            let _ = self.observations.send(Observation::T3code { environment_id }).await;
            let failure = folder.as_ref().err().map(|error| format!("{error}; fix that and restart"));
            self.health.report("publish_failed", failure);

            let mut publishing = JoinSet::new();
            let stop_publishing = stop.child_token();
            if let Ok(Some((folder, top_command))) = folder {
                let health = self.health.clone();
                publishing.spawn(
                    Publisher::new(self.api.clone(), folder, top_command, health, stop_publishing.clone()).run(),
                );
            }
            drop(request);
            request = tokio::select! {
                request = stop.run_until_cancelled(self.reload_until_relink(&mut resolved)) => request.flatten(),
                Some(Err(_)) = publishing.join_next() => return,
            };
            stop_publishing.cancel();
            publishing.join_next().await;
        }
    }

    /// Applies each change of the config. Returns when `[t3code]` has changed, or with a command's request to relink.
    async fn reload_until_relink(&mut self, resolved: &mut Arc<ResolvedConfig>) -> Option<oneshot::Sender<()>> {
        loop {
            let request = tokio::select! {
                Some(request) = self.requests.recv() => Some(request),
                () = self.watcher.changed() => None,
            };
            let before = resolved.clone();
            if let Some(fresh) = self.watcher.read().await {
                self.settings.update(&fresh);
                *resolved = fresh;
            }
            if before.config.text != resolved.config.text {
                tracing::info!("reloaded the config");
            }
            if request.is_some() || before.config.t3code != resolved.config.t3code {
                return request;
            }
        }
    }
}

/// The folder to publish to, if any, and the command that its project runs. Blocks.
fn prepare_folder(resolved: &ResolvedConfig) -> Result<Option<(PublishedFolder, String)>> {
    let mut folder = PublishedFolder::load(&resolved.dirs.state)?;
    let directory = resolved.publish_dir();
    tracing::debug!(?directory, "publishing");
    let Some(directory) = directory else { return folder.remove_all().map(|()| None) };
    folder.move_to(&directory)?;
    Ok(Some((folder, resolved.command_line("top"))))
}
