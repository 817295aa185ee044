//! Reading a git working tree, through the `git` program.

mod base;
mod change;
mod diff;
pub mod git;
mod image;
mod list;
mod repo_path;
#[cfg(all(test, unix))]
mod tests;
mod tracked;
mod unchanged;
mod unchecked;
mod untracked;
mod work_tree;
mod working_file;

pub use base::Base;
pub use change::Change;
pub use image::Image;
pub use list::version;
pub use work_tree::{WorkTree, resolve_links, root_of};
