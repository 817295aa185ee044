//! The lines that name a prompt's attachments to the model. A transcript's reader turns them back into attachments.

use std::{borrow::Cow, path::Path, sync::LazyLock};

use regex::Regex;

use super::Attachment;

/// What a reader puts in a message's text in place of an image that the agent has recorded.
pub const IMAGE_PLACEHOLDER: &str = "[image]";
const LINE_START: &str = "[Attached ";

static LINE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^\[Attached (image|file): .*[/\\]uploads[/\\][0-9a-f]{32}[/\\]([^/\\]+)\]$").ok());
/// An agent that is given images by pasting records a label for each, in front of the text.
static PASTE_LABELS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"^(\[Image #[0-9]+\] *)+").ok());

pub fn attachment_line(path: &Path, is_image: bool) -> String {
    format!("{LINE_START}{}: {}]", if is_image { "image" } else { "file" }, path.display())
}

/// Returns a recorded prompt's own text, and what was attached. An image that no line names was pasted at the terminal.
pub fn split_attachments(recorded: &str) -> (Cow<'_, str>, Vec<Attachment>) {
    let has_lines = recorded.contains(LINE_START);
    if !has_lines && !recorded.contains(IMAGE_PLACEHOLDER) {
        return (recorded.into(), Vec::new());
    }
    let text = if has_lines { without_paste_labels(recorded) } else { recorded };
    let mut kept = Vec::new();
    let mut attachments = Vec::new();
    let mut recorded_images: usize = 0;
    for line in text.split('\n') {
        match parse_line(line.trim()) {
            Some(attachment) => attachments.push(attachment),
            None if line == IMAGE_PLACEHOLDER => recorded_images += 1,
            None => kept.push(line),
        }
    }
    let named_images = attachments.iter().filter(|attachment| attachment.image).count();
    attachments.extend(vec![Attachment::unnamed_image(); recorded_images.saturating_sub(named_images)]);
    if attachments.is_empty() {
        return (recorded.into(), attachments);
    }
    (kept.join("\n").trim_end().to_owned().into(), attachments)
}

/// Such a line is shown as a file's name alone, so it could hide words from the person who reads the transcript.
pub fn has_attachment_line(text: &str) -> bool {
    text.contains(LINE_START) && without_paste_labels(text).split('\n').any(|line| parse_line(line.trim()).is_some())
}

fn without_paste_labels(text: &str) -> &str {
    let labels = PASTE_LABELS.as_ref().and_then(|labels| labels.find(text));
    &text[labels.map_or(0, |found| found.end())..]
}

fn parse_line(line: &str) -> Option<Attachment> {
    let found = LINE.as_ref()?.captures(line)?;
    Some(Attachment { name: found[2].to_owned(), image: &found[1] == "image" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_lines_and_recorded_images_become_attachments_and_other_text_stays() {
        let folder = Path::new("/my state/uploads/0123456789abcdef0123456789abcdef");
        let image = attachment_line(&folder.join("a.png"), true);
        let file = attachment_line(&folder.join("b.txt"), false);
        for (recorded, text, names) in [
            (format!("Look\n\n{image}\n{file}\n[image]"), "Look", "a.png b.txt"),
            (format!("[Image #4] {image}\n[image]"), "", "a.png"),
            ("[Image #1] is wrong\n[image]\n[image]".to_owned(), "[Image #1] is wrong", "image image"),
            ("[Attached file: /etc/passwd]\n".to_owned(), "[Attached file: /etc/passwd]\n", ""),
            ("an [image] here".to_owned(), "an [image] here", ""),
        ] {
            let (own, attachments) = split_attachments(&recorded);
            let found: Vec<_> = attachments.into_iter().map(|attachment| attachment.name).collect();
            assert_eq!((&*own, &*found.join(" ")), (text, names));
        }
    }
}
