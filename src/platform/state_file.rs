//! State files, each marked with the format that it is written in.

use std::{
    io::{self, BufWriter, Read, Write},
    path::Path,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    model::{Code, Error, Result},
    platform::{
        HealthRegistry,
        files::{self, Survive},
    },
};

const FORMAT: u64 = 1;

pub enum StateFile<T> {
    Absent,
    Found(T),
    Damaged(String),
}

/// A file of a newer format is an error, so that no caller overwrites it.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<StateFile<T>> {
    #[derive(Deserialize)]
    struct FormatHeader {
        format: u64,
    }
    let mut bytes = Vec::new();
    match files::open_regular(path).and_then(|mut file| file.read_to_end(&mut bytes)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(StateFile::Absent),
        other => other.map_err(|error| Error::file("read", path, error))?,
    };
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let parsed = match serde_json::from_slice(json) {
        Ok(FormatHeader { format }) if format > FORMAT => {
            let message = format!(
                "{} has format {format}, but this version reads format {FORMAT}; upgrade herdr-spyglass",
                path.display()
            );
            return Err(Code::EnvironmentError.because("newer_format", message));
        }
        header => header.and_then(|_| serde_json::from_slice(json)),
    };
    Ok(parsed.map_or_else(|error| StateFile::Damaged(error.to_string()), StateFile::Found))
}

/// Loads every JSON file in a directory. A damaged file is skipped and reported.
pub fn load_all<T: DeserializeOwned>(directory: &Path, health: &HealthRegistry) -> Result<Vec<T>> {
    let entries = match std::fs::read_dir(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.map_err(|error| Error::file("read", directory, error))?,
    };
    let mut found = Vec::new();
    let paths = entries.flatten().map(|entry| entry.path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "json")) {
        match load(&path)? {
            StateFile::Found(content) => found.push(content),
            StateFile::Damaged(cause) => {
                health.report_transient(
                    "damaged_file",
                    format!("{} is damaged and is left out: {cause}", path.display()),
                );
            }
            StateFile::Absent => {}
        }
    }
    Ok(found)
}

pub fn save(path: &Path, content: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct WithFormat<T> {
        format: u64,
        #[serde(flatten)]
        content: T,
    }
    let write = |file: &mut std::fs::File| {
        let mut writer = BufWriter::with_capacity(64 << 10, file);
        serde_json::to_writer(&mut writer, &WithFormat { format: FORMAT, content })?;
        writer.write_all(b"\n")?;
        writer.flush()
    };
    files::replace_with(path, Survive::PowerLoss, write).map_err(|error| Error::file("write", path, error))
}
