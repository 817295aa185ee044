//! Says where a call's path really leads, as Claude Code's dialog does.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// Links in `cwd` itself are not reported, since every path of the conversation has them.
pub fn warning(path: &Path, cwd: &Path) -> Option<String> {
    let link = path.ancestors().take_while(|part| !cwd.starts_with(part)).find(|part| part.is_symlink())?;
    // Neither the file nor the link's destination has to exist.
    let destination = fs::canonicalize(link).or_else(|_| fs::read_link(link)).ok()?;
    let real_path: PathBuf = destination.iter().chain(path.strip_prefix(link).ok()?).collect();
    let is_outside = real_path.is_absolute() && fs::canonicalize(cwd).is_ok_and(|cwd| !real_path.starts_with(cwd));
    let place = if is_outside { ", outside the working directory" } else { "" };
    Some(format!("Via a symlink, this is {}{place}", real_path.display()))
}
