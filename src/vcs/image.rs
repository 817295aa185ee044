//! One side of a listed image.

use super::{list::not_listed, work_tree::WorkTree, working_file::WorkingFile};
use crate::{
    model::{Code, Error, ImageFormat, ImageSide, Result},
    platform::blocking,
};

const MAX_IMAGE_BYTES: usize = 8 << 20;

/// Bytes that begin as a PNG, JPEG, GIF or WebP does. A browser runs no script in those.
pub struct Image {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

impl Image {
    pub fn new(bytes: Vec<u8>) -> Result<Self> {
        let media_type = ImageFormat::of_bytes(&bytes).ok_or_else(not_an_image)?.media_type();
        Ok(Self { media_type, bytes })
    }
}

impl WorkTree {
    pub async fn image(&self, against: &str, path: &str, side: ImageSide) -> Result<Image> {
        let change = self.find(against, path).await?;
        let mode = if side == ImageSide::Old { change.old_mode } else { change.new_mode };
        // An ignored file may lie at the path of a deleted one, and must not pass for its new side.
        if !mode.is_file() {
            return Err(not_listed());
        }
        if !change.is_image() {
            return Err(not_an_image());
        }
        let (bytes, is_whole) = match side {
            ImageSide::Old => {
                let command = self.git.command(["cat-file", "blob", &change.old_id]);
                let output = command.max_bytes(MAX_IMAGE_BYTES).output_up_to_limit().await?;
                (output.stdout, !output.is_cut)
            }
            ImageSide::New => {
                let root = self.root.clone();
                let read = blocking(move || WorkingFile::read(&root, &change.path, |_| MAX_IMAGE_BYTES as u64)).await?;
                let file = read.ok().filter(|file| file.mode.is_file()).ok_or_else(not_listed)?;
                let is_whole = file.is_whole();
                (file.bytes, is_whole)
            }
        };
        if !is_whole {
            let message = format!("the image is larger than {} MiB", MAX_IMAGE_BYTES >> 20);
            return Err(Code::StateConflict.because("too_large", message));
        }
        Image::new(bytes)
    }
}

fn not_an_image() -> Error {
    Code::StateConflict.because("not_an_image", "that side of the file is not a PNG, JPEG, GIF or WebP image")
}
