//! The paired devices and their keys. Each has a file of its own, so that revoking one needs no room on the disk.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Credential, token::new_secret};
use crate::{
    model::{Code, Device, DeviceId, DeviceKey, DeviceRole, Error, Result, Time, short_id, text::digest},
    platform::{HealthRegistry, blocking, files, locked, state_file},
};

/// The last-seen time is exact in memory, but is saved at most this often.
const LAST_SEEN_SAVE_INTERVAL: Duration = Duration::from_secs(300);

#[derive(Serialize, Deserialize)]
struct DeviceFile {
    #[serde(flatten)]
    device: Device,
    key_digest: String,
}

pub struct PairedDevice {
    pub id: DeviceId,
    pub revoked: CancellationToken,
    /// The device's running calls about itself. A revocation waits for them, or one could leave a push subscription.
    pub active_calls: TaskTracker,
    path: PathBuf,
    key_digest: String,
    device: Mutex<Device>,
    saved_at: Mutex<Time>,
    /// Held while the device's file is written or removed, so that a late save cannot bring the file back.
    file_lock: Mutex<()>,
}

impl PairedDevice {
    fn new(directory: &Path, DeviceFile { device, key_digest }: DeviceFile) -> Arc<Self> {
        Arc::new(Self {
            id: device.device_id.clone(),
            revoked: CancellationToken::new(),
            active_calls: TaskTracker::new(),
            path: directory.join(format!("{}.json", device.device_id)),
            key_digest,
            saved_at: Mutex::new(device.last_seen_at),
            device: Mutex::new(device),
            file_lock: Mutex::default(),
        })
    }

    pub fn describe(&self) -> Device {
        locked(&self.device).clone()
    }

    /// Blocks.
    fn save(&self) -> Result<()> {
        let _file_lock = locked(&self.file_lock);
        if self.revoked.is_cancelled() {
            return Ok(());
        }
        files::create_parent(&self.path).map_err(|error| Error::file("write", &self.path, error))?;
        state_file::save(&self.path, &DeviceFile { device: self.describe(), key_digest: self.key_digest.clone() })
    }

    fn update_last_seen(self: &Arc<Self>) {
        let now = Time::now();
        locked(&self.device).last_seen_at = now;
        let mut saved_at = locked(&self.saved_at);
        if now.since(*saved_at) >= LAST_SEEN_SAVE_INTERVAL {
            *saved_at = now;
            let paired = self.clone();
            tokio::task::spawn_blocking(move || paired.save());
        }
    }
}

pub struct DeviceStore {
    directory: PathBuf,
    /// Oldest first.
    devices: Mutex<Vec<Arc<PairedDevice>>>,
}

impl DeviceStore {
    /// Blocks.
    pub fn open(state_dir: &Path, health: &HealthRegistry) -> Result<Self> {
        let directory = state_dir.join("devices");
        let mut device_files: Vec<DeviceFile> = state_file::load_all(&directory, health)?;
        device_files.sort_by_key(|file| file.device.paired_at);
        let devices = device_files.into_iter().map(|file| PairedDevice::new(&directory, file)).collect();
        Ok(Self { directory, devices: Mutex::new(devices) })
    }

    pub fn list(&self) -> Vec<Device> {
        locked(&self.devices).iter().map(|paired| paired.describe()).collect()
    }

    pub fn get(&self, id: &DeviceId) -> Option<Arc<PairedDevice>> {
        locked(&self.devices).iter().find(|paired| paired.id == *id).cloned()
    }

    /// Accepts only a bearer key, since a browser would attach a cookie to a request from any site.
    pub fn authenticate(&self, credential: Option<&Credential>) -> Result<Arc<PairedDevice>> {
        let message = "this device is not paired, or has been revoked";
        let unpaired = || Code::Unauthorized.because("unauthorized", message);
        let Some(Credential::Bearer(key)) = credential else { return Err(unpaired()) };
        let offered = digest(key.as_bytes());
        let devices = locked(&self.devices);
        let paired = devices.iter().find(|paired| paired.key_digest == offered && !paired.revoked.is_cancelled());
        let paired = paired.ok_or_else(unpaired)?;
        paired.update_last_seen();
        Ok(paired.clone())
    }

    pub async fn add(&self, name: String, role: DeviceRole) -> Result<(Device, DeviceKey)> {
        let key = new_secret()?;
        let device_id = DeviceId::from(short_id(uuid::Uuid::new_v4()));
        let now = Time::now();
        let device = Device { device_id: device_id.clone(), name, role, paired_at: now, last_seen_at: now };
        let paired = PairedDevice::new(
            &self.directory,
            DeviceFile { device: device.clone(), key_digest: digest(key.as_bytes()) },
        );
        let paired = blocking(move || paired.save().map(|()| paired)).await??;
        locked(&self.devices).push(paired);
        Ok((device, DeviceKey { device_id, key, role }))
    }

    /// The key stops working at once. If the file cannot be removed the device stays listed, to be revoked again.
    pub async fn remove(&self, paired: &Arc<PairedDevice>) -> Result<()> {
        paired.revoked.cancel();
        let removed = paired.clone();
        let remove_file = move || {
            let _file_lock = locked(&removed.file_lock);
            files::remove_durably(&removed.path).map_err(|error| Error::file("remove", &removed.path, error))
        };
        blocking(remove_file).await??;
        locked(&self.devices).retain(|other| other.id != paired.id);
        Ok(())
    }
}
