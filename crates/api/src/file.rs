//! Files, inside the folders that a grant allows.

use std::path::PathBuf;

use crate::{Bytes, wire};

/// The most bytes that one call reads.
pub const CHUNK_BYTES: usize = 1 << 20;

wire! { params:
    #[derive(PartialEq, Eq)]
    pub struct Place {
        /// A terminal: the path then lies in its folder, or in a task's workspace.
        pub id: Option<String>,
        /// Absolute, unless `id` is given.
        pub path: PathBuf,
    }

    /// Describes a file.
    pub struct StatFile {
        pub place: Place,
    }

    /// Lists a folder, less its secret files.
    pub struct ListFiles {
        pub place: Place,
    }

    /// Reads up to 1 MiB of a file.
    pub struct ReadFile {
        pub place: Place,
        #[serde(default)]
        pub offset: u64,
    }

    /// Writes a file in one or more calls on one connection. It appears whole at the last, or not at all.
    pub struct WriteFile {
        pub place: Place,
        pub data: Bytes,
        /// How many bytes the earlier calls wrote.
        #[serde(default)]
        pub offset: u64,
        /// Another call follows.
        #[serde(default)]
        pub more: bool,
        /// Let whoever can read the file run it.
        #[serde(default)]
        pub executable: bool,
    }
}
