//! Files that go with a prompt.

use std::path::PathBuf;

use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Code, Error};

pub const MAX_UPLOAD_BYTES: usize = 20_000_000;
pub const MAX_ATTACHMENTS: usize = 10;
/// Room for the largest upload in base64, with its name and path.
pub const MAX_UPLOAD_REQUEST_BYTES: usize = MAX_UPLOAD_BYTES / 3 * 4 + (64 << 10);
pub(super) const UPLOAD_ID: &str = "^[0-9a-f]{32}$";

/// Stores a file for a later `prompt.send`. A device uses `POST /v1/uploads` instead.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UploadParams {
    #[schemars(length(max = 1024))]
    pub name: String,
    /// The file's bytes in base64. The file may have at most 20 MB.
    pub data: String,
    /// Where the bytes were read. An agent must give it, and it must be in that agent's own folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
}

impl UploadParams {
    pub fn of_bytes(name: String, bytes: &[u8]) -> Self {
        Self { name, data: BASE64_STANDARD.encode(bytes), path: None }
    }
}

/// A stored file. Only the caller that uploaded it can attach it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Upload {
    /// The same caller gets the same id for the same name and bytes.
    pub id: String,
    /// The name as it is stored, which may differ from the one given.
    pub name: String,
    /// What the bytes are, whatever the name says.
    pub media_type: String,
    pub size: u64,
    /// Whether it goes to the model as an image. Any other file goes by its path.
    pub image: bool,
}

impl Upload {
    pub fn attachment(&self) -> Attachment {
        Attachment { name: self.name.clone(), image: self.image }
    }

    pub fn too_large() -> Error {
        let message = format!("a file may have at most {} MB", MAX_UPLOAD_BYTES / 1_000_000);
        Code::InvalidRequest.because("too_large", message)
    }

    pub fn too_many() -> Error {
        let message = format!("a prompt may have at most {MAX_ATTACHMENTS} attachments");
        Code::InvalidRequest.because("too_many_attachments", message)
    }
}

/// What was attached to a prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Attachment {
    pub name: String,
    pub image: bool,
}

impl Attachment {
    /// For an image whose name the agent does not record.
    pub fn unnamed_image() -> Self {
        Self { name: "image".to_owned(), image: true }
    }

    /// A prompt's text, followed by a line for each of its attachments.
    pub fn list_after(text: &str, attachments: &[Self]) -> String {
        let text = Some(text.to_owned()).filter(|text| !text.is_empty());
        text.into_iter().chain(attachments.iter().map(Self::label)).collect::<Vec<_>>().join("\n")
    }

    /// One line for a person to read.
    pub fn label(&self) -> String {
        if *self == Self::unnamed_image() {
            return "[Attached image]".to_owned();
        }
        format!("[Attached {}: {}]", if self.image { "image" } else { "file" }, self.name)
    }
}
