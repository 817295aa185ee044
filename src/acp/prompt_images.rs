//! The images in a client's prompt.

use agent_client_protocol::v1::schema::ContentBlock;

use super::t3code_quirks;
use crate::model::UploadParams;

/// Takes the images out of a prompt, and returns them with the blocks that remain.
pub fn take(blocks: Vec<ContentBlock>) -> (Vec<UploadParams>, Vec<ContentBlock>) {
    let mut images = Vec::new();
    let mut others = Vec::new();
    let mut listed_names = Vec::new();
    for block in blocks {
        if let ContentBlock::Text(content) = &block {
            listed_names.extend(t3code_quirks::image_names(&content.text).map(str::to_owned));
        }
        match block {
            ContentBlock::Image(image) => {
                // A `data:` address holds the whole image, and no name.
                let uri = image.uri.filter(|uri| !uri.starts_with("data:")).unwrap_or_default();
                let name = uri.rsplit('/').next().unwrap_or_default().to_owned();
                images.push(UploadParams { name, data: image.data, path: None });
            }
            other => others.push(other),
        }
    }
    if listed_names.len() == images.len() {
        for (image, name) in images.iter_mut().zip(listed_names) {
            image.name = name;
        }
    }
    (images, others)
}
