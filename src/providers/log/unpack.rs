//! Opening a log however it is stored. One that is compressed or in UTF-16 is first turned into plain UTF-8,
//! since neither can be read from the end.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use super::Log;
use crate::platform::files::{self, Stamp};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
/// Enough to page through a history of a few files without unpacking them again.
const KEPT_FILES: usize = 4;

/// The plain copy of the file with this stamp.
type Unpacked = (Stamp, Arc<File>);

#[derive(Clone)]
pub struct Unpacker {
    scratch: PathBuf,
    kept: Arc<Mutex<VecDeque<Unpacked>>>,
}

impl Unpacker {
    pub fn new(scratch: &Path) -> Self {
        Self { scratch: scratch.to_owned(), kept: Arc::default() }
    }

    pub fn open(&self, path: &Path) -> io::Result<Log> {
        let mut file = files::open_regular(path)?;
        let stamp = Stamp::of(&file)?;
        let mut start = [0; 4];
        if stamp.len >= 4 {
            file.read_exact(&mut start)?;
        }
        if start != ZSTD_MAGIC && files::utf16_order(&start).is_none() {
            return Ok(Log::new(file.into(), stamp.len, stamp.identity));
        }
        let kept = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let known = kept().iter().find(|(known, _)| *known == stamp).map(|(_, plain)| plain.clone());
        let plain = match known {
            Some(plain) => plain,
            None => {
                let plain = Arc::new(self.unpack(file, start)?);
                let mut kept = kept();
                kept.push_front((stamp, plain.clone()));
                kept.truncate(KEPT_FILES);
                plain
            }
        };
        Ok(Log::new(plain.clone(), plain.metadata()?.len(), stamp.identity))
    }

    fn unpack(&self, mut file: File, start: [u8; 4]) -> io::Result<File> {
        let mut output = BufWriter::new(tempfile::tempfile_in(&self.scratch).map_err(io::Error::other)?);
        file.rewind()?;
        let mut input = BufReader::new(file);
        if let Some((unit, _)) = files::utf16_order(&start) {
            let mut pair = [0; 2];
            let units = std::iter::from_fn(|| input.read_exact(&mut pair).ok().map(|()| unit(pair)));
            for c in char::decode_utf16(units) {
                output.write_all(c.unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(&mut [0; 4]).as_bytes())?;
            }
        }
        let mut room = MAX_UNPACKED_BYTES;
        while start == ZSTD_MAGIC && !input.fill_buf()?.is_empty() {
            let frame = ruzstd::decoding::StreamingDecoder::new(&mut input).map_err(io::Error::other)?;
            room -= io::copy(&mut frame.take(room), &mut output)?;
            if room == 0 {
                return Err(io::Error::other("it unpacks to more than 1 GiB"));
            }
        }
        output.into_inner().map_err(io::IntoInnerError::into_error)
    }
}
