//! One changed path, as git has listed it.

use super::repo_path::RepoPath;
use crate::model::{ChangedFile, FileStatus};

const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

/// What git records a path as.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Absent,
    File,
    Executable,
    Link,
    Submodule,
}

impl Mode {
    pub fn parse(octal: &str) -> Self {
        [Self::Absent, Self::Executable, Self::Link, Self::Submodule]
            .into_iter()
            .find(|mode| mode.octal() == octal)
            .unwrap_or(Self::File)
    }

    pub fn octal(self) -> &'static str {
        match self {
            Self::Absent => "000000",
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
            Self::Submodule => "160000",
        }
    }

    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Lines {
    Counted {
        added: u32,
        removed: u32,
    },
    Binary,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub struct Change {
    pub path: RepoPath,
    pub old_path: Option<RepoPath>,
    pub status: FileStatus,
    pub old_mode: Mode,
    pub new_mode: Mode,
    pub old_id: String,
    /// The working file differs from the index in its time stamp at least, so git has not hashed it.
    pub is_unhashed: bool,
    pub lines: Lines,
    /// git would pass the file through a filter before comparing it.
    pub is_filtered: bool,
    pub version: String,
}

impl Change {
    /// Whether the path and the mode are as they were, so that only the content can differ.
    pub fn is_content_only(&self) -> bool {
        self.status == FileStatus::Modified && self.old_mode == self.new_mode
    }

    pub fn is_submodule(&self) -> bool {
        self.old_mode == Mode::Submodule || self.new_mode == Mode::Submodule
    }

    pub fn is_image(&self) -> bool {
        let extension = self.path.0.rsplit(|byte| *byte == b'.').next().unwrap_or_default();
        let has_name = IMAGE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known.as_bytes()));
        has_name && (self.old_mode.is_file() || self.new_mode.is_file())
    }

    pub fn to_file(&self, edited_here: bool) -> ChangedFile {
        let (added, removed) = match self.lines {
            Lines::Counted { added, removed } if !self.is_submodule() => (Some(added), Some(removed)),
            _ => (None, None),
        };
        ChangedFile {
            path: self.path.to_string(),
            old_path: self.old_path.as_ref().map(RepoPath::to_string),
            status: self.status,
            added,
            removed,
            binary: self.lines == Lines::Binary,
            submodule: self.is_submodule(),
            image: self.is_image(),
            edited_here,
            version: self.version.clone(),
        }
    }
}
