//! Uploading the files that `send --attach` names.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::context::CommandContext;
use crate::{
    model::{Code, MAX_ATTACHMENTS, MAX_UPLOAD_BYTES, Result, Upload, UploadParams},
    platform::files,
};

pub async fn upload(context: &CommandContext, paths: &[PathBuf]) -> Result<Vec<Upload>> {
    if paths.len() > MAX_ATTACHMENTS {
        return Err(Upload::too_many());
    }
    let mut uploads = Vec::new();
    for path in paths {
        uploads.push(context.act(read(path)?).await?);
    }
    Ok(uploads)
}

fn read(path: &Path) -> Result<UploadParams> {
    let unreadable = |error: io::Error| {
        let reason = if error.kind() == io::ErrorKind::FileTooLarge { "too_large" } else { "unreadable_file" };
        Code::InvalidRequest.because(reason, format!("{} cannot be attached: {error}", path.display()))
    };
    let bytes = files::read_bytes(path, MAX_UPLOAD_BYTES as u64).map_err(unreadable)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    // JSON cannot carry a path that is not Unicode.
    let path = std::path::absolute(path).ok().filter(|path| path.to_str().is_some());
    Ok(UploadParams { path, ..UploadParams::of_bytes(name, &bytes) })
}
