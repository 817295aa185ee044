//! `/diff`: the changes of the conversation's working tree, as Markdown.

use super::slash_commands::split_first_word;
use crate::{
    client::SidecarClient,
    model::{
        ChangeScope, ChangesParams, Code, FileDiffParams, Result,
        markdown::{code, fenced, fenced_as},
        visible_diff,
    },
};

/// A chat client keeps a message whole, and is slow to show a long one.
const MAX_DIFF_BYTES: usize = 64 << 10;
const MAX_LIST_BYTES: usize = 16 << 10;
const MAX_DIFFS: usize = 30;

/// `arguments` are `[branch] [PATH]`.
pub async fn render(client: &mut SidecarClient, target: &str, arguments: &str) -> Result<String> {
    let (scope, path) = match split_first_word(arguments) {
        ("branch" | "--branch", path) => (Some(ChangeScope::Branch), path),
        _ => (None, arguments),
    };
    let mut changes = client.call(ChangesParams { target: target.to_owned(), scope }).await?;
    changes.files.retain(|file| file.is_at_or_below(path));
    if changes.files.is_empty() && !path.is_empty() {
        return Err(Code::NotFound.because("not_listed", "that path is not among the changed files"));
    }
    let head = [vec![changes.heading()], changes.notes("send /diff branch")].concat().join("\n");
    let (mut out, is_cut) = fenced(&format!("{head}\n\n{}", changes.file_lines()), MAX_LIST_BYTES);
    if is_cut {
        out += "\nThe list is cut short.\n";
    }
    let mut room = MAX_DIFF_BYTES;
    for (shown, file) in changes.files.iter().enumerate() {
        if room == 0 || shown == MAX_DIFFS {
            let command = if scope.is_some() { "/diff branch PATH" } else { "/diff PATH" };
            out += &format!("\nOther files ({}) are left out. `{command}` shows one.\n", changes.files.len() - shown);
            break;
        }
        let name = code(&file.path);
        let diff = match client.call(FileDiffParams { target: target.to_owned(), path: file.path.clone(), scope }).await
        {
            Err(error) if error.reason() == Some("not_listed") => {
                out += &format!("\n{name} is no longer changed.\n");
                continue;
            }
            answer => answer?,
        };
        let text = visible_diff(&diff.diff);
        let kept = &text[..text.floor_char_boundary(room)];
        room = room.saturating_sub(text.len());
        if !kept.is_empty() {
            out += &format!("\n{}", fenced_as("diff", kept));
        }
        if kept.len() < text.len() {
            out += &format!("\nThe diff of {name} is cut short.\n");
        }
        for gap in &diff.gaps {
            out += &format!("\n{name}: {}\n", code(&gap.message));
        }
    }
    Ok(out)
}
