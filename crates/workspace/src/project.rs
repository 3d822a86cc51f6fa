//! Finds the project that a folder belongs to.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use errand_api::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::git::{Git, Run};
use crate::object::Format;
use crate::repo::Repo;

/// A repository's working tree, or a plain folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    /// Absolute, with no symlink in it.
    pub root: PathBuf,
    /// Where the caller is, relative to `root`. Empty at the root.
    pub subfolder: PathBuf,
    pub(crate) repository: Option<Repository>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Repository {
    pub git_dir: PathBuf,
    /// What linked worktrees share.
    pub common_dir: PathBuf,
    pub format: Format,
}

impl Project {
    /// Writes nothing. Where a sandbox may have worked, use [`Exposed::find`](crate::Exposed::find).
    pub fn find(git: &Git, cwd: impl AsRef<Path>) -> Result<Self> {
        let cwd = cwd.as_ref();
        let unusable =
            |why: &dyn std::fmt::Display| Error::invalid(format_args!("cannot work in {}: {why}", cwd.display()));
        let cwd = cwd.canonicalize().map_err(|error| unusable(&error))?;
        if !cwd.is_dir() {
            return Err(unusable(&"it is not a folder"));
        }
        let question = ["--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format"];
        let answer = match git.command(&cwd).args(["rev-parse", "--path-format=absolute"]).args(question).run() {
            Ok(answer) => answer,
            Err(error) if error.message.contains("not a git repository (or any") => {
                return Ok(Self::plain(cwd));
            }
            Err(error) if error.kind == ErrorKind::NotFound => return Err(error),
            Err(error) => return Err(unusable(&error).hint("run errand in a working tree where `git status` works")),
        };
        let lines: Vec<_> = answer.split(|&byte| byte == b'\n').collect();
        let [root, git_dir, common_dir, format, b""] = lines[..] else {
            return Err(unusable(&"its path holds a line break, or git is older than 2.31"));
        };
        let path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
        let format = if format == b"sha256" { Format::Sha256 } else { Format::Sha1 };
        let subfolder = cwd.strip_prefix(path(root)).map_err(|_| unusable(&"core.worktree points somewhere else"))?;
        let repository = Repository { git_dir: path(git_dir), common_dir: path(common_dir), format };
        Ok(Self { root: path(root), subfolder: subfolder.into(), repository: Some(repository) }.narrowed(git))
    }

    /// A snapshot of the repository would hold none of an ignored folder's files, and no harvest would take any.
    pub(crate) fn narrowed(self, git: &Git) -> Self {
        let Some(place) = self.repository.as_ref().filter(|_| self.subfolder != Path::new("")) else { return self };
        let cwd = self.root.join(&self.subfolder);
        let mut command = git.command(&cwd);
        command.env("GIT_DIR", &place.git_dir).env("GIT_WORK_TREE", &self.root);
        if command.args(["check-ignore", "-q", "."]).run().is_ok() { Self::plain(cwd) } else { self }
    }

    /// The files of `root` alone, whatever repository it lies in.
    pub fn part(root: PathBuf, cwd: &Path) -> Self {
        Self { subfolder: cwd.strip_prefix(&root).map(PathBuf::from).unwrap_or_default(), root, repository: None }
    }

    pub(crate) fn plain(root: PathBuf) -> Self {
        Self { root, subfolder: PathBuf::new(), repository: None }
    }

    pub fn is_repository(&self) -> bool {
        self.repository.is_some()
    }

    pub(crate) fn format(&self) -> Format {
        self.repository.as_ref().map_or(Format::Sha1, |repository| repository.format)
    }
}

impl Git {
    /// The name and email address that the user commits with in this project.
    pub fn identity(&self, project: &Project) -> Option<(String, String)> {
        let folder = if project.is_repository() { &project.root } else { Path::new("/") };
        crate::repo::identity(self, &Repo::read_config(self.command(folder)).ok()?)
    }
}
