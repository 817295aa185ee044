//! The files that callers have uploaded to attach to prompts.

mod file_name;
mod media_type;
mod store;

pub use store::{Owner, StoredUpload, UploadStore, erase_all};
