//! The parts that `t3code link` and `unlink` turn on and off while the sidecar runs.

use std::sync::Arc;

use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use super::Setting;
use crate::{
    api::Api,
    index::Observation,
    model::Result,
    platform::Troubles,
    t3code::{Folder, Publisher, Verifier},
};

pub struct Linking {
    pub api: Arc<Api>,
    pub verifier: watch::Sender<Option<Arc<Verifier>>>,
    pub observations: mpsc::Sender<Observation>,
    pub troubles: Troubles,
}

impl Linking {
    /// Each request to read the config again is answered, by dropping it, once the new settings hold.
    pub async fn run(
        self,
        mut setting: Setting,
        mut reloads: mpsc::Receiver<oneshot::Sender<()>>,
        stop: CancellationToken,
    ) {
        let mut request = None;
        while !stop.is_cancelled() {
            let (mut publisher, stop_publishing) = (JoinSet::new(), stop.child_token());
            self.verifier.send_replace(setting.linked_t3code().map(|t3code| Arc::new(Verifier::new(t3code))));
            let _ = self
                .observations
                .send(Observation { t3code_id: Some(setting.t3code_id()), ..Observation::default() })
                .await;
            let prepared = self.publisher(&setting, stop_publishing.clone());
            self.troubles.report(
                "publish_failed",
                prepared.as_ref().err().map(|error| format!("{error}; mend that and restart")),
            );
            prepared.into_iter().flatten().for_each(|ready| _ = publisher.spawn(ready.run()));
            drop(request);
            request = tokio::select! {
                request = stop.run_until_cancelled(reloads.recv()) => request.flatten(),
                Some(Err(_)) = publisher.join_next() => return,
            };
            stop_publishing.cancel();
            publisher.join_next().await;
            match Setting::load(setting.vars.clone()) {
                Ok(fresh) => setting = fresh,
                Err(error) => tracing::warn!("keeping the old settings: {error}"),
            }
        }
    }

    fn publisher(&self, setting: &Setting, stop: CancellationToken) -> Result<Option<Publisher>> {
        let mut folder = Folder::load(&setting.dirs.state)?;
        let Some(directory) = setting.publish() else { return folder.remove_all().map(|()| None) };
        folder.move_to(&directory)?;
        Ok(Some(Publisher::new(self.api.clone(), folder, setting.command_line("top"), self.troubles.clone(), stop)))
    }
}
