//! The files of a project at one moment, and the git trees that record them.

use std::collections::BTreeMap;
use std::io::Write;

use errand_api::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::git::{Run, records};
use crate::object::{Objects, Oid};
use crate::path::RelPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mode {
    File = 0o100644,
    Executable = 0o100755,
    Symlink = 0o120000,
    Submodule = 0o160000,
}

impl Mode {
    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub mode: Mode,
    pub oid: Oid,
}

impl Entry {
    pub fn parse(mode: &[u8], oid: &[u8]) -> Result<Self> {
        let mode = match mode {
            b"100755" => Mode::Executable,
            b"120000" => Mode::Symlink,
            b"160000" => Mode::Submodule,
            _ => Mode::File,
        };
        Ok(Self { mode, oid: Oid::parse(oid)? })
    }
}

pub(crate) type Listing = BTreeMap<RelPath, Entry>;

/// The same files in two forms. Both hold the files of submodules as ordinary ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Forms<T> {
    /// The bytes on disk. A task gets these, and `apply` writes these.
    pub exact: T,
    /// What git would commit, after line endings and filters. Diffs and branches hold these.
    pub clean: T,
}

impl Forms<Listing> {
    pub fn write(&self, objects: &Objects) -> Result<Forms<Oid>> {
        let exact = write_tree(objects, &self.exact)?;
        Ok(Forms { exact, clean: if self.clean == self.exact { exact } else { write_tree(objects, &self.clean)? } })
    }
}

impl Forms<Oid> {
    pub fn read(&self, objects: &Objects) -> Result<Forms<Listing>> {
        let exact = read_tree(objects, self.exact)?;
        let clean = if self.clean == self.exact { exact.clone() } else { read_tree(objects, self.clean)? };
        Ok(Forms { exact, clean })
    }
}

/// Whether `path` cannot be a file in `listing`, because it is a folder there or lies inside a file.
pub(crate) fn clashes(listing: &Listing, path: &RelPath) -> bool {
    listing.range(path.contents()).next().is_some() || path.folders().any(|folder| listing.contains_key(folder))
}

/// Splits a record of `ls-tree` or `ls-files --stage` into its first fields and its path.
pub(crate) fn fields<const N: usize>(record: &[u8]) -> Result<([&[u8]; N], RelPath)> {
    let tab = record.iter().position(|&byte| byte == b'\t');
    let tab = tab.ok_or_else(|| Error::failed(format_args!("git listed `{}`", record.escape_ascii())))?;
    let mut fields = record[..tab].split(|&byte| byte == b' ');
    Ok((std::array::from_fn(|_| fields.next().unwrap_or_default()), RelPath::new(&record[tab + 1..])))
}

pub(crate) fn read_tree(objects: &Objects, tree: Oid) -> Result<Listing> {
    let output = objects.command().args(["ls-tree", "-rz", &tree.to_string()]).run()?;
    let entry = |record| fields(record).and_then(|([mode, _, oid], path)| Ok((path, Entry::parse(mode, oid)?)));
    records(&output).map(entry).collect()
}

pub(crate) fn write_tree(objects: &Objects, listing: &Listing) -> Result<Oid> {
    write_folder(objects, &listing.iter().map(|(path, entry)| (path.bytes(), entry)).collect::<Vec<_>>(), 0)
}

/// Sorted whole paths are already in the order of git's trees. Each path here shares its first `skip` bytes.
fn write_folder(objects: &Objects, mut files: &[(&[u8], &Entry)], skip: usize) -> Result<Oid> {
    let mut tree = Vec::new();
    while let [(path, entry), ..] = files {
        let (mode, name, oid, count) = match path[skip..].iter().position(|&byte| byte == b'/') {
            None => (entry.mode as u32, &path[skip..], entry.oid, 1),
            Some(length) => {
                let folder = &path[..=skip + length];
                let count = files.partition_point(|(path, _)| path.starts_with(folder));
                (0o40000, &path[skip..skip + length], write_folder(objects, &files[..count], folder.len())?, count)
            }
        };
        _ = write!(tree, "{mode:o} ");
        tree.extend([name, b"\0", oid.bytes()].into_iter().flatten());
        files = &files[count..];
    }
    objects.write("tree", &tree)
}
