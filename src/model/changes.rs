//! What has changed in the git working tree of a conversation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Problem;

/// `uncommitted` compares the working tree with the last commit. `branch` compares it with the commit at which the
/// branch left its base, so it includes what is uncommitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeScope {
    #[default]
    Uncommitted,
    Branch,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangesParams {
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    /// Default `uncommitted`.
    pub scope: Option<ChangeScope>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    pub scope: ChangeScope,
    /// The top folder of the working tree. Every path is relative to it.
    pub root: String,
    /// Null if no branch is checked out.
    pub branch: Option<String>,
    /// What the scope `branch` compares with: a branch's name or a commit's id. Given in both scopes. Null if there is none.
    pub base: Option<String>,
    /// How many commits the branch has beyond its base. Given in both scopes.
    pub commits: u32,
    /// In the order of their paths.
    pub files: Vec<ChangedFile>,
    /// The other conversations that have not ended and work in the same working tree.
    pub shared_with: Vec<Uuid>,
    /// Opaque; changes whenever the list or a listed file's content does.
    pub revision: String,
    /// What the list leaves out or cannot tell.
    pub gaps: Vec<Problem>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    /// With `/` between folders. A name that is not UTF-8, or begins with `"`, is quoted as git quotes it.
    pub path: String,
    /// The path that a renamed file had.
    pub old_path: Option<String>,
    pub status: FileStatus,
    /// Lines. This and `removed` are null for a binary file or a submodule, and where they were not counted.
    pub added: Option<u32>,
    pub removed: Option<u32>,
    pub binary: bool,
    /// A submodule, or another repository inside this one.
    pub submodule: bool,
    /// Its name is that of a PNG, JPEG, GIF or WebP file, which `changes.image` serves.
    pub image: bool,
    /// An edit of this file by one of the conversation's own calls succeeded. What a shell command wrote is not known.
    pub edited_here: bool,
    /// Opaque; changes whenever this file's diff does.
    pub version: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FileStatus {
    Added,
    Deleted,
    Renamed,
    Untracked,
    Conflicted,
    TypeChanged,
    #[default]
    #[serde(other)]
    Modified,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileDiffParams {
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    /// A file's `path`, exactly as `changes.list` gives it.
    #[schemars(length(min = 1, max = 16384))]
    pub path: String,
    /// Default `uncommitted`.
    pub scope: Option<ChangeScope>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FileDiff {
    pub path: String,
    pub old_path: Option<String>,
    /// A unified diff with git's headers. A file whose type changed has two: its removal, then its addition.
    pub diff: String,
    /// The file's `version`, as `changes.list` would give it now.
    pub version: String,
    /// What the diff leaves out.
    pub gaps: Vec<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ImageSide {
    Old,
    New,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangedImageParams {
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    /// A file's `path`, exactly as `changes.list` gives it, for either side.
    #[schemars(length(min = 1, max = 16384))]
    pub path: String,
    /// Default `uncommitted`.
    pub scope: Option<ChangeScope>,
    pub side: ImageSide,
}

/// Over HTTP the answer is the image itself.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ChangedImage {
    /// `image/png`, `image/jpeg`, `image/gif` or `image/webp`, going by the file's first bytes.
    pub media_type: String,
    /// Base64.
    pub data: String,
}
