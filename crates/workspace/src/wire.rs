//! What passes between the host and `collect`: the manifest one way, and a stream of items the other.

use std::io::{self, Read, Write};

use errand_api::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::disk::Stamp;
use crate::listing::{Entry, Mode};
use crate::object::{Format, Oid};
use crate::path::RelPath;
use crate::snapshot::Part;

const VERSION: u8 = 1;
pub(crate) const MANIFEST: &str = "manifest";

/// The largest untracked file that goes into a task, and the largest file that comes back.
pub(crate) const MAX_FILE: u64 = 1 << 30;
/// The most that the files of one harvest may hold, and also its commits.
pub(crate) const MAX_BYTES: u64 = 4 << 30;
/// The most files that one harvest may add or change.
pub(crate) const MAX_CHANGES: usize = 200_000;
/// The most side branches, tags and stashes of one repository.
pub(crate) const MAX_REFS: usize = 100;
const MAX_ITEM: usize = 4 << 20;

/// What was checked out. The task can read it, and cannot change it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub format: Format,
    /// When the checkout ended. A stamp from this tick of the clock proves nothing.
    pub clock: (i64, u32),
    /// Sorted by path.
    pub files: Vec<(RelPath, Entry, Stamp)>,
    /// Submodules that are not checked out.
    pub hollow: Vec<RelPath>,
    pub carried: Vec<RelPath>,
    /// What a set-up made, sorted.
    pub output: Vec<RelPath>,
    pub subfolder: RelPath,
    pub parts: Vec<Part>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Item {
    /// Followed by `size` bytes.
    File {
        path: RelPath,
        mode: Mode,
        size: u64,
    },
    Deleted(RelPath),
    LeftBehind(Vec<errand_api::Omitted>),
    /// A piece of the pack for the `History` that follows.
    Pack(Vec<u8>),
    History(History),
    End,
}

/// Where the refs of one repository point.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct History {
    pub part: usize,
    pub head: Option<Oid>,
    pub refs: Vec<(String, Oid)>,
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, vec![VERSION]).expect("plain data can be encoded")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match bytes {
        [VERSION, rest @ ..] => postcard::from_bytes(rest).map_err(|_| Error::invalid("it is damaged")),
        _ => Err(Error::invalid("it is damaged, or from another version of errand")),
    }
}

impl Item {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let bytes = encode(self);
        out.write_all(&(bytes.len() as u32).to_be_bytes())?;
        out.write_all(&bytes)
    }

    pub fn read(from: &mut impl Read) -> Result<Self> {
        let cut = |_| Error::invalid("it was cut short");
        let mut length = [0; 4];
        from.read_exact(&mut length).map_err(cut)?;
        let length = u32::from_be_bytes(length) as usize;
        if length > MAX_ITEM {
            return Err(Error::invalid("it is damaged"));
        }
        let mut bytes = vec![0; length];
        from.read_exact(&mut bytes).map_err(cut)?;
        decode(&bytes)
    }
}

/// Whether git can check out such a file, and its `fsck` accepts a tree that holds it.
pub(crate) fn can_hold(path: &RelPath, mode: Mode) -> bool {
    let is_gitmodules = |name: &[u8]| name.eq_ignore_ascii_case(b".gitmodules");
    path.is_safe() && mode != Mode::Submodule && (mode.is_file() || !is_gitmodules(path.name()))
}
