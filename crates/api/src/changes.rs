//! What a task changed, and what did not travel.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Added,
    Modified,
    Deleted,
    Renamed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    pub path: String,
    pub change: Change,
    /// The earlier path of a renamed file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Lines added. `null` for a binary file.
    pub added: Option<u64>,
    /// Lines removed. `null` for a binary file.
    pub removed: Option<u64>,
}

/// A path that did not go into a task, or did not come back from it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Omitted {
    pub path: String,
    /// A few words for a person, such as `ignored` or `secret`.
    pub reason: String,
}

/// Commits that a task left outside its working tree: a side branch, a tag or a stash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SideRef {
    pub name: String,
    pub commit: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FileKind {
    File,
    Folder,
    Symlink,
    /// A socket, FIFO or device.
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileInfo {
    pub name: String,
    pub kind: FileKind,
    /// In bytes.
    pub size: u64,
    #[schemars(with = "Option<String>")]
    pub modified: Option<jiff::Timestamp>,
}

crate::named!(Change, FileKind);
