//! Owner-only files of JSON lines that grow at the end. A crash can tear only the last line.

use std::{
    io::{self, BufWriter, Read, Write},
    path::Path,
};

use serde::{Serialize, de::DeserializeOwned};

use super::files::{self, Survive};

/// Returns the file's new size.
pub fn append(path: &Path, record: &impl Serialize, survive: Survive) -> io::Result<u64> {
    let mut file = files::append_private(path)?;
    let size = file.metadata()?.len();
    let mut line = Vec::new();
    if size > 0 && !ends_with_newline(path, size)? {
        line.push(b'\n');
    }
    serde_json::to_writer(&mut line, record)?;
    line.push(b'\n');
    let written =
        file.write_all(&line).and_then(|()| if survive == Survive::Crash { Ok(()) } else { file.sync_data() });
    if written.is_err() {
        // A line that lacks only its end would be read back as if it had been written.
        let _ = file.set_len(size);
    }
    written?;
    Ok(size + line.len() as u64)
}

fn ends_with_newline(path: &Path, size: u64) -> io::Result<bool> {
    let mut last = [0];
    files::read_at(&files::open_regular(path)?, &mut last, size - 1)?;
    Ok(last == *b"\n")
}

/// A file that does not exist has no records. A line that cannot be read is logged and left out.
pub fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Vec<T>> {
    let mut bytes = Vec::new();
    match files::open_regular(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        file => file?.read_to_end(&mut bytes)?,
    };
    let text = String::from_utf8_lossy(&bytes);
    let mut records = Vec::new();
    for line in text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty()) {
        match serde_json::from_str(line) {
            Ok(record) => records.push(record),
            Err(error) => tracing::warn!("skipping a damaged line of {}: {error}", path.display()),
        }
    }
    Ok(records)
}

/// Replaces the whole file, or leaves it as it was. Returns its new size.
pub fn rewrite(path: &Path, records: &[impl Serialize]) -> io::Result<u64> {
    let mut size = 0;
    files::replace_with(path, Survive::PowerLoss, |file| {
        let mut writer = BufWriter::new(file);
        for record in records {
            serde_json::to_writer(&mut writer, record)?;
            writer.write_all(b"\n")?;
        }
        size = writer.into_inner()?.metadata()?.len();
        Ok(())
    })?;
    Ok(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_line_costs_that_line_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        std::fs::write(&path, "\u{feff}[1]\r\n\r\n[2").unwrap();
        append(&path, &[3], Survive::Crash).unwrap();
        assert_eq!(read::<[u8; 1]>(&path).unwrap(), [[1], [3]]);
    }

    #[test]
    fn a_rewrite_replaces_every_line_and_gives_the_new_size() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        append(&path, &[1], Survive::Crash).unwrap();
        assert_eq!(rewrite(&path, &[[2], [3]]).unwrap(), 8);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "[2]\n[3]\n");
    }
}
