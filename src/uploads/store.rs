//! Keeping uploads on the disk. Each is `uploads/ID/NAME`, and exists once its record `uploads/ID.json` does.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use super::{
    file_name::safe_name,
    media_type::{find_image, of_other_file},
};
use crate::{
    model::{
        Code, Error, MAX_UPLOAD_BYTES, NOTHING_WAS_DONE, Result, Upload,
        text::{digest, json_line},
    },
    platform::{
        files::{self, Survive},
        locked,
    },
};

const FOLDER: &str = "uploads";
const ID_LENGTH: usize = 32;
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const MAX_TOTAL_BYTES: u64 = 1_000_000_000;
const MAX_SHARE_BYTES: u64 = 250_000_000;
/// A smaller file counts as this much, which limits the number of files too.
const MIN_COUNTED_BYTES: u64 = 250_000;
/// Agents shrink an image, but must decode it first. A small file can claim a size that would exhaust their memory.
const MAX_IMAGE_SIDE: u32 = 10_000;
const MAX_RECORD_BYTES: u64 = 4 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    /// Only a caller with the same name can attach the upload.
    pub name: String,
    /// The share of the total that the upload counts against. A person at this machine may use the whole total.
    pub share: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    owner: Owner,
    upload: Upload,
}

#[derive(Clone, Debug)]
pub struct StoredUpload {
    pub upload: Upload,
    pub path: PathBuf,
}

/// Every method waits for the disk.
pub struct UploadStore {
    folder: PathBuf,
    /// It is held for each change, so that an upload is not erased while it is being added or attached.
    lock: Mutex<()>,
}

impl UploadStore {
    pub fn new(state: &Path) -> Self {
        Self { folder: state.join(FOLDER), lock: Mutex::default() }
    }

    /// The id follows from the owner, the name and the bytes. So a command that is repeated names the same uploads, and
    /// is known as the same act.
    pub fn add(&self, owner: &Owner, given_name: &str, bytes: &[u8]) -> Result<Upload> {
        let upload = describe(owner, given_name, bytes)?;
        let _lock = locked(&self.lock);
        self.check_room(owner, &upload)?;
        let path = self.folder.join(&upload.id).join(&upload.name);
        let record = json_line(&Record { owner: owner.clone(), upload: upload.clone() });
        let write = || {
            files::create_private_dir(&self.folder)?;
            files::create_parent(&path)?;
            files::replace(&path, bytes, Survive::PowerLoss)?;
            files::replace(&self.record_path(&upload.id), record.as_bytes(), Survive::PowerLoss)
        };
        write().map_err(|error| Error::file("write", &path, error))?;
        Ok(upload)
    }

    /// Finds an upload for a prompt, and keeps it for 7 days from now. Another owner's is reported as missing.
    pub fn claim(&self, owner: &Owner, id: &str) -> Result<StoredUpload> {
        let gone = || {
            let message = format!("this caller has no upload {id}; upload the file again{NOTHING_WAS_DONE}");
            Code::NotFound.because("upload_gone", message).with("upload", id)
        };
        let _lock = locked(&self.lock);
        let Record { upload, .. } = self.read(id).filter(|record| record.owner == *owner).ok_or_else(gone)?;
        let path = self.folder.join(id).join(&upload.name);
        if !path.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() == upload.size) {
            return Err(gone());
        }
        let record = self.record_path(id);
        let renew = || fs::File::options().write(true).open(&record)?.set_modified(SystemTime::now());
        renew().map_err(|error| Error::file("write", &record, error))?;
        Ok(StoredUpload { upload, path })
    }

    /// Erases the uploads whose time is over, except those in `queued`, and what a crash has left half written.
    pub fn erase_expired(&self, queued: &HashSet<String>) {
        let _lock = locked(&self.lock);
        files::remove_stale_temp_files(&self.folder);
        for id in ids_in(&self.folder).difference(queued) {
            let is_over = match fs::metadata(self.record_path(id)).and_then(|record| record.modified()) {
                Ok(used_at) => used_at.elapsed().is_ok_and(|age| age > KEPT_FOR),
                Err(error) => error.kind() == io::ErrorKind::NotFound,
            };
            if is_over && let Err(error) = erase(&self.folder, id) {
                tracing::warn!("the upload {id} cannot be erased: {error}");
            }
        }
    }

    fn record_path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    fn read(&self, id: &str) -> Option<Record> {
        let path = is_id(id).then(|| self.record_path(id))?;
        serde_json::from_slice(&files::read_bytes(&path, MAX_RECORD_BYTES).ok()?).ok()
    }

    fn check_room(&self, owner: &Owner, new: &Upload) -> Result<()> {
        let counted = |upload: &Upload| upload.size.max(MIN_COUNTED_BYTES);
        let mut total = counted(new);
        let mut share = counted(new);
        for record in ids_in(&self.folder).iter().filter(|id| **id != new.id).filter_map(|id| self.read(id)) {
            total += counted(&record.upload);
            if record.owner.share == owner.share {
                share += counted(&record.upload);
            }
        }
        let (whose, limit) = if owner.share.is_some() && share > MAX_SHARE_BYTES {
            ("this caller's", MAX_SHARE_BYTES)
        } else if total > MAX_TOTAL_BYTES {
            ("all", MAX_TOTAL_BYTES)
        } else {
            return Ok(());
        };
        let message = format!(
            "{whose} uploads together may take {} MB; each is erased 7 days after its last use",
            limit / 1_000_000
        );
        Err(Code::StateConflict.because("uploads_full", message).with("limit", limit))
    }
}

fn describe(owner: &Owner, given_name: &str, bytes: &[u8]) -> Result<Upload> {
    if bytes.len() > MAX_UPLOAD_BYTES {
        return Err(Upload::too_large());
    }
    let image = find_image(bytes);
    if image.is_some_and(|image| image.longer_side > MAX_IMAGE_SIDE) {
        let message = format!("the image has a side of more than {MAX_IMAGE_SIDE} pixels; shrink or crop it");
        return Err(Code::InvalidRequest.because("image_too_large", message));
    }
    let format = image.map(|image| image.format);
    let name = safe_name(given_name, format);
    let mut id = digest(json_line(&(&owner.name, &name, digest(bytes))).as_bytes());
    id.truncate(ID_LENGTH);
    let media_type = format.map_or_else(|| of_other_file(bytes), |format| format.media_type()).to_owned();
    Ok(Upload { id, name, media_type, size: bytes.len() as u64, image: image.is_some() })
}

fn is_id(text: &str) -> bool {
    text.len() == ID_LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A `--home` folder may have an `uploads` of someone else's, so only what is named by an id counts.
fn ids_in(folder: &Path) -> HashSet<String> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|it| it.file_name().into_string().ok());
    names.map(|name| name.trim_end_matches(".json").to_owned()).filter(|id| is_id(id)).collect()
}

fn erase(folder: &Path, id: &str) -> io::Result<()> {
    files::remove(&folder.join(format!("{id}.json")))?;
    match fs::remove_dir_all(folder.join(id)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// Erases every upload in a state directory. No sidecar may be running.
pub fn erase_all(state: &Path) -> Result<()> {
    let folder = state.join(FOLDER);
    for id in ids_in(&folder) {
        erase(&folder, &id).map_err(|error| Error::file("remove", &folder.join(&id), error))?;
    }
    files::remove_stale_temp_files(&folder);
    let _ = fs::remove_dir(folder);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(name: &str) -> Owner {
        Owner { name: name.to_owned(), share: Some(name.to_owned()) }
    }

    #[test]
    fn an_upload_is_erased_7_days_after_its_last_use_unless_it_is_queued() {
        let state = tempfile::tempdir().unwrap();
        let store = UploadStore::new(state.path());
        let owner = device("a");
        let [old, queued, used] = ["old", "queued", "used"].map(|name| {
            let id = store.add(&owner, name, b"text").unwrap().id;
            let record = fs::File::options().write(true).open(store.record_path(&id)).unwrap();
            record.set_modified(SystemTime::now() - KEPT_FOR - Duration::from_secs(60)).unwrap();
            id
        });
        store.claim(&owner, &used).unwrap();
        store.erase_expired(&HashSet::from([queued.clone()]));
        assert_eq!(ids_in(&store.folder), HashSet::from([queued, used]));
        assert_eq!(store.claim(&owner, &old).unwrap_err().reason(), Some("upload_gone"));
    }

    #[test]
    fn a_full_share_stops_only_its_owner_and_a_full_total_stops_everyone() {
        let state = tempfile::tempdir().unwrap();
        let store = UploadStore::new(state.path());
        let fill_share = |owner: Owner| {
            let upload = Upload { size: MAX_SHARE_BYTES, ..store.add(&owner, "large", b"").unwrap() };
            fs::write(store.record_path(&upload.id), json_line(&Record { owner, upload })).unwrap();
        };
        fill_share(device("a"));
        assert_eq!(store.add(&device("a"), "more", b"").unwrap_err().reason(), Some("uploads_full"));
        for name in ["b", "c", "d"] {
            fill_share(device(name));
        }
        let person = Owner { name: "person".to_owned(), share: None };
        assert_eq!(store.add(&person, "more", b"").unwrap_err().reason(), Some("uploads_full"));
    }
}
