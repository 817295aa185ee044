//! Reloading the settings that `t3code link`, `control enable` and their opposites change while the sidecar runs.

use std::sync::Arc;

use tokio::{
    sync::{mpsc, oneshot, watch},
    task::{JoinSet, spawn_blocking},
};
use tokio_util::sync::CancellationToken;

use crate::{
    access::{T3codeInstallation, T3codeVerifier},
    api::Api,
    config::ResolvedConfig,
    model::Result,
    observation::Observation,
    platform::HealthRegistry,
    publish::{PublishedFolder, Publisher},
};

pub struct Reloader {
    pub api: Arc<Api>,
    pub verifier: watch::Sender<Option<Arc<T3codeVerifier>>>,
    pub observations: mpsc::Sender<Observation>,
    pub health: HealthRegistry,
    pub joins_threads: watch::Sender<bool>,
    pub t3code_has_control: watch::Sender<bool>,
}

impl Reloader {
    /// Each sender from `reloads` is dropped once the new settings are in effect, which wakes the requester.
    pub async fn run(
        self,
        mut resolved: ResolvedConfig,
        mut reloads: mpsc::Receiver<oneshot::Sender<()>>,
        stop: CancellationToken,
    ) {
        let mut request = None;
        while !stop.is_cancelled() {
            self.joins_threads.send_replace(resolved.config.control.joins_threads);
            self.t3code_has_control.send_replace(resolved.config.t3code.control);
            self.verifier.send_replace(
                T3codeInstallation::linked(&resolved).map(|t3code| Arc::new(T3codeVerifier::new(t3code))),
            );
            // Unlinking deletes up to 5,000 files, which must not pause the clients.
            let prepare =
                move || (T3codeInstallation::find_environment_id(&resolved), prepare_folder(&resolved), resolved);
            let Ok((environment_id, folder, current)) = spawn_blocking(prepare).await else { return };
            let _ = self.observations.send(Observation::T3code { environment_id }).await;
            let failure = folder.as_ref().err().map(|error| format!("{error}; mend that and restart"));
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
                request = stop.run_until_cancelled(reloads.recv()) => request.flatten(),
                Some(Err(_)) = publishing.join_next() => return,
            };
            stop_publishing.cancel();
            publishing.join_next().await;
            let Ok(fresh) = spawn_blocking(move || reload(current)).await else { return };
            resolved = fresh;
        }
    }
}

fn reload(old: ResolvedConfig) -> ResolvedConfig {
    ResolvedConfig::load(old.vars.clone()).unwrap_or_else(|error| {
        tracing::warn!("keeping the old settings: {error}");
        old
    })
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
