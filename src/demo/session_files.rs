//! A made-up Copilot's files, in the real one's format.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use uuid::Uuid;

use crate::model::Time;

pub struct SessionFiles {
    pub id: String,
    folder: PathBuf,
}

impl SessionFiles {
    pub fn start(home: &Path, cwd: &str, holder: u32) -> io::Result<Self> {
        let id = Uuid::new_v4().to_string();
        let session = Self { folder: home.join(".copilot/session-state").join(&id), id };
        fs::create_dir_all(&session.folder)?;
        fs::write(session.folder.join(format!("inuse.{holder}.lock")), "")?;
        let context = json!({ "cwd": cwd, "branch": "main" });
        session.log("session.start", json!({ "selectedModel": "made-up", "context": context }))?;
        Ok(session)
    }

    /// Appends an event to the transcript, and returns it.
    pub fn log(&self, kind: &str, data: Value) -> io::Result<Value> {
        let event = event(kind, data);
        let mut file = fs::File::options().create(true).append(true).open(self.folder.join("events.jsonl"))?;
        file.write_all(format!("{event}\n").as_bytes())?;
        Ok(event)
    }
}

pub fn event(kind: &str, data: Value) -> Value {
    json!({ "type": kind, "data": data, "id": Uuid::new_v4(), "timestamp": Time::now() })
}
