//! Taking uploads from those who may attach files, and finding them again for a prompt.

use std::{collections::HashSet, path::Path, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use tokio::{sync::OwnedMutexGuard, time::sleep};

use super::{controller::Controller, preconditions::invalid_request};
use crate::{
    access::Operation,
    model::{Call, MAX_UPLOAD_BYTES, Result, Upload, UploadParams},
    platform::{blocking, files},
    store::{Actor, ActorOrigin, IdentifiedBy},
    uploads::{Owner, StoredUpload},
};

const EXPIRY_INTERVAL: Duration = Duration::from_secs(60 * 60);

impl Controller {
    /// `upload.add`.
    pub async fn upload_encoded(&self, actor: &Actor, params: UploadParams) -> Result<Upload> {
        let folder = self.own_folder(actor);
        let decode = move || {
            let not_base64 = |_| invalid_request("invalid_params", "`data` is not base64");
            let bytes = BASE64_STANDARD.decode(params.data).map_err(not_base64)?;
            let place = params.path.zip(folder);
            let is_in_own_folder = place.is_some_and(|(path, folder)| is_file_in(Path::new(&folder), &path, &bytes));
            Ok((bytes, is_in_own_folder))
        };
        let (bytes, is_in_own_folder) = blocking::<Result<_>>(decode).await??;
        self.check_may_upload(actor, is_in_own_folder).await?;
        self.store_upload(actor, params.name, bytes).await
    }

    /// Authorizes an upload before its bytes are read. Each caller sends one at a time, which limits the memory used.
    pub async fn begin_upload(&self, actor: &Actor) -> Result<OwnedMutexGuard<()>> {
        self.check_may_upload(actor, false).await?;
        Ok(self.upload_locks.lock(&owner_of(actor).name).await)
    }

    /// The rights are checked again, since a slow upload must not outlast a revocation.
    pub async fn finish_upload(&self, actor: &Actor, name: String, bytes: Vec<u8>) -> Result<Upload> {
        self.check_may_upload(actor, false).await?;
        self.store_upload(actor, name, bytes).await
    }

    async fn check_may_upload(&self, actor: &Actor, is_in_own_folder: bool) -> Result<()> {
        let line = actor.audit_line(UploadParams::NAME);
        self.authorizer().check_and_log(actor, &Operation::Upload { is_in_own_folder }, line).await
    }

    async fn store_upload(&self, actor: &Actor, name: String, bytes: Vec<u8>) -> Result<Upload> {
        let store = self.deps.uploads.clone();
        let owner = owner_of(actor);
        blocking(move || store.add(&owner, &name, &bytes)).await?
    }

    /// A conversation that only the caller's own variables name could be anyone's, so it gives no folder.
    fn own_folder(&self, actor: &Actor) -> Option<String> {
        let agent = actor.agent().filter(|agent| agent.known_by != IdentifiedBy::Variable)?;
        self.deps.index.view().listing.get(agent.conversation?)?.cwd.clone()
    }

    /// Fails unless every id names an upload of this actor's.
    pub(super) async fn claim_uploads(&self, actor: &Actor, ids: &[String]) -> Result<Vec<StoredUpload>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let store = self.deps.uploads.clone();
        let owner = owner_of(actor);
        let ids = ids.to_vec();
        blocking(move || ids.iter().map(|id| store.claim(&owner, id)).collect()).await?
    }

    pub async fn erase_expired_uploads(self: Arc<Self>) {
        loop {
            let queue = self.store().cache().queue(|_| true);
            let entries = queue.iter().filter_map(|record| record.queue_entry());
            let queued: HashSet<String> = entries.flat_map(|entry| entry.attachments.clone()).collect();
            let store = self.deps.uploads.clone();
            // Without the database, it is not known which prompts are queued.
            if self.store().transact(|_| Ok(())).await.is_ok() {
                let _ = blocking(move || store.erase_expired(&queued)).await;
            }
            sleep(EXPIRY_INTERVAL).await;
        }
    }
}

/// All agents have one share together, because an agent can start others.
fn owner_of(actor: &Actor) -> Owner {
    let (name, share) = match (&actor.origin, actor.client) {
        (ActorOrigin::Device(id), _) => (format!("device {id}"), Some(format!("device {id}"))),
        (ActorOrigin::Agent(agent), _) => {
            (format!("agent {}", agent.conversation.unwrap_or_default()), Some("agents".to_owned()))
        }
        (ActorOrigin::Person, Some(client)) => (client.to_string(), Some(client.to_string())),
        (ActorOrigin::Person, None) => ("person".to_owned(), None),
    };
    Owner { name, share }
}

/// Whether `path` leads to a file below `folder` that has these bytes. A link out of the folder does not.
fn is_file_in(folder: &Path, path: &Path, bytes: &[u8]) -> bool {
    let (Ok(folder), Ok(path)) = (folder.canonicalize(), path.canonicalize()) else { return false };
    path.starts_with(folder) && files::read_bytes(&path, MAX_UPLOAD_BYTES as u64).is_ok_and(|found| found == bytes)
}
