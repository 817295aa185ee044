//! Who tried what, and what came of it. It holds digests, never the text of a prompt or an answer.

use std::{
    path::{Path, PathBuf},
    sync::Mutex,
};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    model::{CommandId, Decision, DeviceId, Error, RequestId, Result, Time, TurnId},
    platform::{append_log, files::Survive, locked},
};

pub const FILE: &str = "audit.jsonl";
const OLDER_FILE: &str = "audit.old.jsonl";
/// At this size the log becomes the older file, so the two hold twice this at most.
const MAX_BYTES: u64 = 2 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AuditLine {
    pub at: Time,
    /// `attempt`, `refused`, or the receipt's state.
    pub event: String,
    pub who: String,
    /// The device that acted, or that was paired or revoked.
    pub device_id: Option<DeviceId>,
    pub method: String,
    pub command_id: CommandId,
    pub conversation_id: Option<Uuid>,
    pub request_id: Option<RequestId>,
    pub decision: Option<Decision>,
    pub turn_id: Option<TurnId>,
    /// SHA-256 of the prompt, the message or the answers.
    pub digest: Option<String>,
    pub reason: Option<String>,
}

pub struct Audit {
    state_dir: PathBuf,
    writing: Mutex<()>,
}

impl Audit {
    pub fn new(state_dir: &Path) -> Self {
        Self { state_dir: state_dir.to_owned(), writing: Mutex::default() }
    }

    /// Blocks.
    pub fn write(&self, line: &AuditLine) -> Result<()> {
        let _writing = locked(&self.writing);
        let path = self.state_dir.join(FILE);
        let cannot = |error| Error::file("write", &path, error);
        if append_log::append(&path, line, Survive::Crash).map_err(cannot)? >= MAX_BYTES {
            std::fs::rename(&path, self.state_dir.join(OLDER_FILE)).map_err(cannot)?;
        }
        Ok(())
    }

    /// Oldest first.
    pub fn read(&self) -> Result<Vec<AuditLine>> {
        let mut lines = Vec::new();
        for name in [OLDER_FILE, FILE] {
            let path = self.state_dir.join(name);
            lines.extend(append_log::read(&path).map_err(|error| Error::file("read", &path, error))?);
        }
        Ok(lines)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_stays_within_its_cap_and_keeps_the_newest_lines() {
        let folder = tempfile::tempdir().unwrap();
        let audit = Audit::new(folder.path());
        for number in 0..100 {
            let line = AuditLine { event: number.to_string(), who: "x".repeat(60_000), ..AuditLine::default() };
            audit.write(&line).unwrap();
        }
        let lines = audit.read().unwrap();
        assert!((35..=70).contains(&lines.len()), "{}", lines.len());
        assert_eq!(lines.last().unwrap().event, "99");
    }
}
