//! Opening a log however it is stored. One that is compressed or in UTF-16 is first turned into plain UTF-8,
//! since neither can be read from the end.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use encoding_rs_io::DecodeReaderBytes;
use ruzstd::decoding::StreamingDecoder;
use tracing::debug;

use super::{branch_paths::BranchPathCache, lines::Log};
use crate::platform::{
    files::{self, FileStamp},
    locked,
};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// Limits both one unpacked file and the total of all cached files.
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
const MAX_CACHED_FILES: usize = 32;
/// How long a copy is kept after its last use, and a failure after it happened.
const CACHE_TTL: Duration = Duration::from_secs(60);
/// The deadline is checked after each chunk of this size.
const CHUNK_BYTES: u64 = 1 << 20;

/// The result of unpacking the file with this stamp.
struct UnpackedFile {
    stamp: FileStamp,
    plain: Result<Arc<File>, String>,
    len: u64,
    expires_at: Instant,
}

#[derive(Clone)]
pub struct Unpacker {
    scratch: PathBuf,
    /// Oldest first.
    cache: Arc<Mutex<Vec<UnpackedFile>>>,
    branch_paths: BranchPathCache,
}

impl Unpacker {
    pub fn new(scratch: &Path) -> Self {
        Self { scratch: scratch.to_owned(), cache: Arc::default(), branch_paths: BranchPathCache::default() }
    }

    pub fn open(&self, path: &Path) -> io::Result<Log> {
        self.open_until(path, None)
    }

    /// Fails with `TimedOut` if unpacking runs past the deadline.
    pub fn open_until(&self, path: &Path, deadline: Option<Instant>) -> io::Result<Log> {
        let mut file = files::open_regular(path)?;
        let stamp = FileStamp::of(&file)?;
        let mut start = [0; 4];
        if stamp.len >= 4 {
            file.read_exact(&mut start)?;
        }
        let is_compressed = start == ZSTD_MAGIC;
        if !is_compressed && !matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Ok(Log::new(file.into(), stamp.len, stamp.identity, self.branch_paths.clone()));
        }
        let plain = match self.cached(stamp) {
            Some(cached) => cached,
            None => {
                debug!(?path, "unpacking");
                match self.unpack(file, is_compressed, deadline) {
                    Err(error) if error.kind() == io::ErrorKind::TimedOut => return Err(error),
                    outcome => self.add_to_cache(stamp, outcome.map(Arc::new).map_err(|error| error.to_string())),
                }
            }
        };
        let plain = plain.map_err(io::Error::other)?;
        let len = plain.metadata()?.len();
        Ok(Log::new(plain, len, stamp.identity, self.branch_paths.clone()))
    }

    /// Closes the copies that nobody has used for a while, which frees their room on the disk.
    pub fn close_unused(&self, now: Instant) {
        locked(&self.cache).retain(|cached| now < cached.expires_at);
    }

    fn cached(&self, stamp: FileStamp) -> Option<Result<Arc<File>, String>> {
        self.close_unused(Instant::now());
        let mut cache = locked(&self.cache);
        let cached = cache.iter_mut().find(|cached| cached.stamp == stamp)?;
        if cached.plain.is_ok() {
            cached.expires_at = Instant::now() + CACHE_TTL;
        }
        Some(cached.plain.clone())
    }

    fn add_to_cache(&self, stamp: FileStamp, plain: Result<Arc<File>, String>) -> Result<Arc<File>, String> {
        let len = plain.as_ref().map_or(0, |file| file.metadata().map_or(0, |metadata| metadata.len()));
        let mut cache = locked(&self.cache);
        cache.push(UnpackedFile { stamp, plain: plain.clone(), len, expires_at: Instant::now() + CACHE_TTL });
        while cache.len() > MAX_CACHED_FILES || cache.iter().map(|cached| cached.len).sum::<u64>() > MAX_UNPACKED_BYTES
        {
            cache.remove(0);
        }
        plain
    }

    fn unpack(&self, mut file: File, is_compressed: bool, deadline: Option<Instant>) -> io::Result<File> {
        let mut output = tempfile::tempfile_in(&self.scratch)?;
        file.rewind()?;
        let mut input = BufReader::new(file);
        if !is_compressed {
            copy_limited(DecodeReaderBytes::new(&mut input), &mut output, deadline)?;
        }
        // The decoder reads one frame, and a file may have many.
        while !input.fill_buf()?.is_empty() {
            copy_limited(StreamingDecoder::new(&mut input).map_err(io::Error::other)?, &mut output, deadline)?;
        }
        Ok(output)
    }
}

fn copy_limited(mut input: impl Read, output: &mut File, deadline: Option<Instant>) -> io::Result<()> {
    while io::copy(&mut input.by_ref().take(CHUNK_BYTES), output)? > 0 {
        if output.stream_position()? > MAX_UNPACKED_BYTES {
            return Err(io::Error::other("it unpacks to more than 1 GiB"));
        }
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(io::ErrorKind::TimedOut.into());
        }
    }
    Ok(())
}
