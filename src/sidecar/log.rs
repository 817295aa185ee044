//! The sidecar's log, capped in size.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::Mutex,
};

use tracing::Level;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use crate::{
    model::{Code, Result},
    platform::{Vars, files},
};

const FILTER_VARIABLE: &str = "SPYGLASS_LOG";

/// At this size the log is renamed to `.old`, so two files hold twice this at most.
const MAX_BYTES: u64 = 512 << 10;

struct CappedLog {
    path: PathBuf,
    file: Option<File>,
    /// Whether to copy the log to stderr, for a sidecar in the foreground.
    echo: bool,
}

impl CappedLog {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.file.take().map_or_else(|| files::append_private(&self.path), Ok)?;
        file.write_all(bytes)?;
        if file.metadata()?.len() < MAX_BYTES {
            self.file = Some(file)
        } else {
            std::fs::rename(&self.path, self.path.with_extension("log.old"))?
        }
        Ok(())
    }
}

impl Write for CappedLog {
    /// Never fails: a full disk must not stop the sidecar.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _ = self.append(bytes);
        if self.echo {
            let _ = io::stderr().write_all(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What to log: `info` and above, unless `SPYGLASS_LOG` says otherwise.
pub fn filter(vars: &Vars) -> Result<Targets> {
    let Some(text) = vars.text(FILTER_VARIABLE) else { return Ok(Targets::new().with_default(Level::INFO)) };
    // A misspelt level parses as the name of a module, and would silence the log.
    let is_ours = |targets: &Targets| targets.iter().all(|(target, _)| target.starts_with(env!("CARGO_CRATE_NAME")));
    text.parse().ok().filter(is_ours).ok_or_else(|| {
        let message = format!(
            "{FILTER_VARIABLE} is {text:?}; give a level (off, error, warn, info, debug or trace), \
             or a list such as info,herdr_spyglass::peers=debug"
        );
        Code::EnvironmentError.because("invalid_log_filter", message)
    })
}

pub fn init(path: PathBuf, echo: bool, filter: Targets) {
    let log = Mutex::new(CappedLog { path, file: None, echo });
    let format = tracing_subscriber::fmt().with_writer(log).with_target(false).with_max_level(Level::TRACE);
    let _ = format.finish().with(filter).try_init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_stays_within_its_cap() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = CappedLog { path: folder.path().join("spyglass.log"), file: None, echo: false };
        for _ in 0..3000 {
            log.write_all(&[b'x'; 1000]).unwrap();
        }
        let sizes: Vec<u64> =
            std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).collect();
        assert_eq!(sizes.len(), 2);
        assert!(sizes.iter().all(|size| *size < MAX_BYTES + 1000), "{sizes:?}");
    }
}
