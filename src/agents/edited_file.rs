//! Reading the file that an agent asks to change, so that its request can show what would be lost.

use std::{io, path::Path};

use crate::platform::files;

pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// Returns `None` if there is no such file. An error's words are fit for [`not_compared_warning`].
pub fn read(path: &Path) -> io::Result<Option<String>> {
    let bytes = match files::read_bytes(path, MAX_FILE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
            return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
        }
        read => read?,
    };
    let text = files::decode_text(&bytes).filter(|text| !text.contains('\0'));
    text.map(Some).ok_or_else(|| io::Error::other("it is not text"))
}

pub fn not_compared_warning(error: &io::Error) -> String {
    format!("Not compared with the file that is there: {error}")
}
