//! The sidecar's log, capped in size.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::Mutex,
};

use crate::platform::files;

/// At this size the log is renamed to `.old`, so two files hold twice this at most.
const MAX_BYTES: u64 = 512 << 10;

struct CappedLog {
    path: PathBuf,
    file: Option<File>,
    /// In the foreground, the user sees it too.
    echo: bool,
}

impl CappedLog {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.file.take().map_or_else(|| files::append_private(&self.path), Ok)?;
        file.write_all(bytes)?;
        match file.metadata()?.len() < MAX_BYTES {
            true => self.file = Some(file),
            false => std::fs::rename(&self.path, self.path.with_extension("log.old"))?,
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

pub fn init(path: PathBuf, echo: bool) {
    let log = Mutex::new(CappedLog { path, file: None, echo });
    let _ =
        tracing_subscriber::fmt().with_writer(log).with_target(false).with_max_level(tracing::Level::INFO).try_init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_stays_within_its_cap() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = CappedLog { path: folder.path().join("spyglass.log"), file: None, echo: false };
        (0..3000).for_each(|_| log.write_all(&[b'x'; 1000]).unwrap());
        let sizes: Vec<u64> =
            std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).collect();
        assert_eq!(sizes.len(), 2);
        assert!(sizes.iter().all(|size| *size < MAX_BYTES + 1000), "{sizes:?}");
    }
}
