//! What an edit would do to the file that is on disk. Only the hook reads it, so a slow disk cannot stall the sidecar.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::wire::{FileChange, HookRequest};
use crate::{
    agents::{
        claude::calls::{self, CREATE_TITLE, OVERWRITE_TITLE},
        edited_file::{self, MAX_FILE_BYTES},
    },
    transcript::{diff, record::JsonRecord},
};

/// This is more than a request may have, so the sidecar marks a diff that is cut here as clipped.
const MAX_DIFF_BYTES: usize = 256 << 10;

/// The file that the request's call would change, if its tool is one that edits.
pub fn target(request: &HookRequest) -> Option<PathBuf> {
    let key = match request.tool.as_str() {
        "Write" | "Edit" => "file_path",
        "NotebookEdit" => "notebook_path",
        _ => return None,
    };
    Some(Path::new(request.cwd.as_deref().unwrap_or_default()).join(request.input[key].as_str()?))
}

/// If the outcome is not certain, the change has no diff, and a warning that says why.
pub fn predict(tool: &str, input: &Value, path: &Path) -> FileChange {
    let title = match tool {
        "Write" => path.try_exists().ok().map(|exists| if exists { OVERWRITE_TITLE } else { CREATE_TITLE }),
        "Edit" => Some("Edit file"),
        _ => None,
    };
    let mut change = FileChange { title: title.map(str::to_owned), ..FileChange::default() };
    let diff = edited_file::read(path).map(Option::unwrap_or_default).and_then(|old| match tool {
        "NotebookEdit" => notebook_diff(&old, input).ok_or_else(|| io::Error::other("the cell was not found")),
        _ => file_diff(tool, &old, input, path, &mut change.warnings),
    });
    match diff {
        Ok(diff) => change.diff = Some(diff[..diff.floor_char_boundary(MAX_DIFF_BYTES)].to_owned()),
        Err(error) => change.warnings.push(edited_file::not_compared_warning(&error)),
    }
    change
}

/// Line endings are left out of the comparison, as in Claude Code's dialog. An edit keeps them, but a write does not.
fn file_diff(tool: &str, old: &str, input: &Value, path: &Path, warnings: &mut Vec<String>) -> io::Result<String> {
    let with_lf = |text: &str| text.replace("\r\n", "\n");
    let new = if tool == "Write" {
        let content = input["content"].as_str().ok_or_else(|| io::Error::other("the call has no content"))?;
        warnings.extend(line_ending_change(old, content).map(str::to_owned));
        content.to_owned()
    } else {
        // Claude Code also accepts a near match, such as one with other quotation marks, and then adapts the new text.
        edited(&with_lf(old), input).ok_or_else(|| io::Error::other("the text to replace has no exact match"))?
    };
    Ok(diff::with_header(&path.to_string_lossy(), &diff::file_hunks(&with_lf(old), &with_lf(&new))))
}

fn line_ending_change(old: &str, new: &str) -> Option<&'static str> {
    let has_crlf = |text: &str| text.contains('\n').then(|| text.contains("\r\n"));
    match (has_crlf(old)?, has_crlf(new)?) {
        (true, false) => Some("Line endings change from CRLF to LF"),
        (false, true) => Some("Line endings change from LF to CRLF"),
        _ => None,
    }
}

fn edited(text: &str, input: &Value) -> Option<String> {
    let old = input["old_string"].as_str()?;
    let new = input["new_string"].as_str()?;
    if old.is_empty() {
        return text.trim().is_empty().then(|| new.to_owned());
    }
    let count = text.matches(old).count();
    let is_repeated = input["replace_all"] == true;
    let is_too_large = count.saturating_mul(new.len()) as u64 > MAX_FILE_BYTES;
    if count == 0 || (count > 1 && !is_repeated) || is_too_large {
        return None;
    }
    // Claude Code removes the line break after a text that it deletes.
    let with_break = format!("{old}\n");
    let takes_break = new.is_empty() && !old.ends_with('\n') && text.contains(&with_break);
    Some(text.replace(if takes_break { &with_break } else { old }, new))
}

/// A cell is named by its id, or else as `cell-N` by its position.
fn notebook_diff(notebook: &str, input: &Value) -> Option<String> {
    let input = input.to_string();
    let edit = JsonRecord::parse(&input)?;
    if edit.str("edit_mode") == "insert" {
        return calls::cell_diff(&edit, None);
    }
    let id = edit.text("cell_id")?;
    let cells: Vec<JsonRecord> = JsonRecord::parse(notebook)?.items("cells").collect();
    let by_position = || cells.get(id.strip_prefix("cell-")?.parse::<usize>().ok()?);
    let cell = cells.iter().find(|cell| cell.str("id") == id).or_else(by_position)?;
    let source = cell.text("source").unwrap_or_else(|| cell.strings("source").concat().into());
    calls::cell_diff(&edit, Some(&source))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Returns the hunks, and the title followed by the warnings.
    fn predicted(file: Option<&[u8]>, tool: &str, input: Value) -> (Option<String>, Vec<String>) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        if let Some(bytes) = file {
            std::fs::write(&path, bytes).unwrap();
        }
        let change = predict(tool, &input, &path);
        let hunks = change.diff.map(|diff| diff.splitn(3, '\n').last().unwrap().to_owned());
        (hunks, change.title.into_iter().chain(change.warnings).collect())
    }

    #[test]
    fn a_write_shows_what_it_destroys_or_says_why_not() {
        let write = |file| predicted(file, "Write", json!({ "content": "a\nz\n" }));
        assert_eq!(write(None), (Some("@@ -0,0 +1,2 @@\n+a\n+z\n".into()), vec!["Create file".into()]));
        let (hunks, notes) = write(Some(b"a\r\nb\r\n"));
        assert_eq!(hunks.unwrap(), "@@ -1,2 +1,2 @@\n a\n-b\n+z\n");
        assert_eq!(notes, ["Overwrite file", "Line endings change from CRLF to LF"]);
        let huge = vec![b'x'; MAX_FILE_BYTES as usize + 1];
        for (file, why) in [(&b"a\0b"[..], "not text"), (b"\xe9\n", "not text"), (&huge, "larger than 8 MiB")] {
            let (hunks, notes) = write(Some(file));
            assert_eq!(hunks, None);
            assert_eq!(notes, ["Overwrite file", &format!("Not compared with the file that is there: it is {why}")]);
        }
    }

    #[test]
    fn an_edit_has_the_files_line_numbers_unless_its_outcome_is_uncertain() {
        let edit = |file: &str, old: &str, new: &str| {
            predicted(Some(file.as_bytes()), "Edit", json!({ "old_string": old, "new_string": new })).0
        };
        let file = "1\r1\r\n2\r\n3\r\n4\r\n5\r\n6\r\n";
        assert_eq!(edit(file, "5\n6", "x").unwrap(), "@@ -2,5 +2,4 @@\n 2\n 3\n 4\n-5\n-6\n+x\n");
        assert_eq!(edit("a\nb\n", "a", "").unwrap(), "@@ -1,2 +1 @@\n-a\n b\n");
        assert_eq!(edit("“a”\n", "\"a\"", "b"), None);
        assert_eq!(edit("a a\n", "a", "b"), None);
    }
}
