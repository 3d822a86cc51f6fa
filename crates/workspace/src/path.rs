//! Paths within a project, as git has them: bytes, with `/` between the names.

use std::borrow::Borrow;
use std::ffi::OsStr;
use std::fmt::{self, Debug, Display};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use errand_api::Omitted;
use serde::{Deserialize, Serialize};

const MAX_LENGTH: usize = 4000;
const MAX_DEPTH: usize = 128;

/// How many omitted paths a snapshot or harvest names.
pub(crate) const MAX_OMITTED: usize = 200;

/// The empty path is the project's root. Paths sort as they do in git's index.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct RelPath(Vec<u8>);

impl RelPath {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(bytes.into())
    }

    /// Whether this names a file that stays in the project and out of `.git`, on any file system.
    pub fn is_safe(&self) -> bool {
        let names = || self.0.split(|&byte| byte == b'/');
        self.0.len() <= MAX_LENGTH
            && !self.0.contains(&0)
            && names().count() <= MAX_DEPTH
            && names().all(|name| !matches!(name, b"" | b"." | b"..") && name.len() <= 255 && !is_dot_git(name))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub fn under(&self, root: &Path) -> PathBuf {
        if self.is_root() { root.into() } else { root.join(self.as_path()) }
    }

    pub fn join(&self, rest: &[u8]) -> Self {
        if self.is_root() || rest.is_empty() {
            Self([&self.0, rest].concat())
        } else {
            Self([&self.0[..], b"/", rest].concat())
        }
    }

    /// The folder and the last name.
    pub fn split(&self) -> (&[u8], &[u8]) {
        match self.0.iter().rposition(|&byte| byte == b'/') {
            Some(at) => (&self.0[..at], &self.0[at + 1..]),
            None => (b"", &self.0),
        }
    }

    pub fn name(&self) -> &[u8] {
        self.split().1
    }

    /// The folders that hold this path, outermost first, without the root.
    pub fn folders(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.iter().enumerate().filter(|(_, byte)| **byte == b'/').map(|(at, _)| &self.0[..at])
    }

    /// The rest of this path, if it lies inside `folder`.
    pub fn inside(&self, folder: &Self) -> Option<&[u8]> {
        if folder.is_root() { Some(&self.0) } else { self.0.strip_prefix(&folder.0[..])?.strip_prefix(b"/") }
    }

    pub fn is_at_or_inside(&self, other: &Self) -> bool {
        self == other || self.inside(other).is_some()
    }

    /// The range of sorted paths that lie inside this folder.
    pub fn contents(&self) -> std::ops::Range<Self> {
        Self([&self.0[..], b"/"].concat())..Self([&self.0[..], b"0"].concat())
    }

    /// An ignore or attribute pattern that matches this path alone.
    pub fn pattern(&self) -> Vec<u8> {
        let escape = |&byte: &u8| match byte {
            b'*' | b'?' | b'[' | b'\\' | b' ' => vec![b'\\', byte],
            b'\n' | b'\r' => vec![b'?'],
            _ => vec![byte],
        };
        b"/".iter().copied().chain(self.0.iter().flat_map(escape)).collect()
    }

    pub fn omitted(&self, reason: &str) -> Omitted {
        Omitted { path: self.to_string(), reason: reason.into() }
    }
}

/// Covers the spellings that macOS and Windows take for `.git`, all of which git refuses.
pub(crate) fn is_dot_git(name: &[u8]) -> bool {
    let invisible = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    if !name.iter().any(|byte| byte.eq_ignore_ascii_case(&b'g')) {
        return false;
    }
    let name: String = String::from_utf8_lossy(name).chars().filter(|c| !invisible(c)).collect();
    name.split('\\').any(|name| {
        let stem = name.split(':').next().unwrap_or(name).trim_end_matches(['.', ' ']);
        stem.eq_ignore_ascii_case(".git") || stem.eq_ignore_ascii_case("git~1")
    })
}

/// Shortens a list for a receipt. Ignored files go last, as they are the least surprising.
pub(crate) fn bounded(mut omitted: Vec<Omitted>) -> Vec<Omitted> {
    omitted.sort_by(|a, b| (a.reason == "ignored", &a.path).cmp(&(b.reason == "ignored", &b.path)));
    if omitted.len() > MAX_OMITTED {
        let more = omitted.drain(MAX_OMITTED..).count();
        omitted.push(Omitted { path: "…".into(), reason: format!("{more} more") });
    }
    omitted
}

/// Names a few things in a message.
pub(crate) fn some_of(things: &[impl Display]) -> String {
    let named = things.iter().take(10).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if things.len() > 10 { format!("{named} and {} more", things.len() - 10) } else { named }
}

impl Borrow<[u8]> for RelPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

/// Bytes that are not UTF-8 show as `\xNN`, so that two such names stay apart.
impl Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.utf8_chunks().try_for_each(|chunk| write!(f, "{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
    }
}

impl Debug for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Debug::fmt(self.as_path(), f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_that_stay_in_the_project_and_out_of_git_are_safe() {
        for path in ["a", ".gitignore", "a/.github/b", "...", "a\\b", "-x", "a\nb"] {
            assert!(RelPath::new(path).is_safe(), "{path}");
        }
        let dot_git = [".git/config", "a/.GIT/x", ".git. /x", "GIT~1/x", ".g\u{200c}it/x", "a\\.git", ".git::$X/y"];
        for path in ["", "/a", "a/", "a//b", "../a", "a/./b", "a\0b"].into_iter().chain(dot_git) {
            assert!(!RelPath::new(path).is_safe(), "{path}");
        }
    }
}
