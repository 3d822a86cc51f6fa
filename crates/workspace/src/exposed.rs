//! The user's folders that a sandbox has been able to write to.
//!
//! A repository there may be the sandbox's work: its settings can name programs, and its links can lead to other
//! repositories. So it counts as a plain folder, whose `.git` nothing reads, until the user vouches for it.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use errand_api::{Context, Error, Result};

use crate::disk::Disk;
use crate::git::{Git, Run, records};
use crate::path::RelPath;
use crate::project::{Project, Repository};
use crate::store::key;

/// A key of the user's global git settings, which no sandbox can write to.
const TRUST: &str = "errand.trust";

/// Holds a link for each such folder, named after its path and after whether its `.git` was sealed.
#[derive(Debug, Clone)]
pub struct Exposed(PathBuf);

impl Exposed {
    pub fn open(stores_dir: &Path) -> Self {
        Self(stores_dir.join("exposed-v1"))
    }

    /// Call this before the sandbox starts. `sealed` says that the folder's own `.git` is read-only in it.
    pub fn add(&self, folder: &Path, sealed: bool) -> Result<()> {
        match fs::create_dir_all(&self.0).and_then(|()| symlink(folder, self.mark(folder, sealed))) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
            added => added.with_context(|| format!("cannot write to {}", self.0.display())),
        }
    }

    fn mark(&self, folder: &Path, sealed: bool) -> PathBuf {
        self.0.join(key(&[folder.as_os_str().as_bytes(), &[u8::from(sealed)]]))
    }

    /// Whether a sandbox may have chosen what is at this real path.
    pub(crate) fn holds(&self, path: &Path) -> bool {
        let has = |folder, sealed| self.mark(folder, sealed).is_symlink();
        path.ancestors().any(|folder| has(folder, false) || has(folder, true) && !path.starts_with(folder.join(".git")))
    }

    /// Whether a sandbox may have chosen what is at any path. A link on the way counts as much as the file at its end.
    pub fn leads_through(&self, file: &Path) -> bool {
        let placed =
            file.ancestors().filter_map(|path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)));
        placed.take(1).chain(file.canonicalize()).any(|path| self.holds(&path))
    }

    /// The folders of a `PATH` in which no sandbox may have chosen the programs.
    pub fn trusted_folders<'a>(&self, path: &'a str) -> impl Iterator<Item = &'a str> {
        path.split(':').filter(|folder| folder.starts_with('/') && !self.leads_through(folder.as_ref()))
    }

    /// A project's own folders are often on `PATH`, as with an active virtual environment.
    pub(crate) fn check_program(&self, git: &Git) -> Result<()> {
        let command = git.command(Path::new("/"));
        let program = Path::new(command.get_program());
        if self.leads_through(program) {
            return Err(Error::denied(format_args!(
                "the git on PATH is {program:?}, which a sandbox could have written"
            ))
            .hint("remove it, or take its folder off PATH"));
        }
        Ok(())
    }

    /// [`Project::find`], for a folder in which a sandbox may have worked.
    pub fn find(&self, git: &Git, cwd: &Path) -> Result<Project> {
        self.check_program(git)?;
        let Some(cwd) = cwd.canonicalize().ok().filter(|cwd| cwd.is_dir() && self.holds(cwd)) else {
            return Project::find(git, cwd);
        };
        let root = cwd.ancestors().find(|folder| folder.join(".git").symlink_metadata().is_ok());
        let Some(root) = root else { return Ok(Project::plain(cwd)) };
        let subfolder = cwd.strip_prefix(root).expect("is an ancestor").into();
        let found = self.vet(git, root)?.unwrap_or_else(|| Project::plain(root.into()));
        Ok(Project { subfolder, ..found }.narrowed(git))
    }

    /// The project as a sandbox has it whose only view is `root`: without a repository that lies elsewhere.
    pub fn find_within(&self, git: &Git, root: &Path) -> Result<Project> {
        let is_within = |place: &Repository| place.git_dir.starts_with(root) && place.common_dir.starts_with(root);
        let found = self.find(git, root)?;
        Ok(if found.root == root && found.repository.iter().all(is_within) {
            found
        } else {
            Project::plain(root.into())
        })
    }

    /// What git finds at `root`, unless that may be a sandbox's doing.
    pub(crate) fn vet(&self, git: &Git, root: &Path) -> Result<Option<Project>> {
        let entry = root.join(".git");
        if !self.holds(root) || entry.symlink_metadata().is_err() {
            return Project::find(git, root).map(Some);
        }
        let found = if self.holds(&entry) { self.follow(git, root) } else { Some(Project::find(git, root)?) };
        match found.filter(|_| !self.is_included(git, root)) {
            None if is_trusted(git, root) => Project::find(git, root).map(Some),
            found => Ok(found),
        }
    }

    /// Whether a repository's settings take in a file that a sandbox could write, even one that is not there yet.
    fn is_included(&self, git: &Git, root: &Path) -> bool {
        let ask = ["config", "-z", "--show-origin", "--path", "--get-regexp", r"^include(if\..*)?\.path$"];
        let listed = git.command(root).args(ask).run().unwrap_or_default();
        let listed: Vec<_> = records(&listed).collect();
        listed.as_chunks().0.iter().any(|[origin, setting]| {
            let origin = root.join(OsStr::from_bytes(origin.strip_prefix(b"file:").unwrap_or(origin)));
            let value = setting.splitn(2, |&byte| byte == b'\n').last().unwrap_or_default();
            let file = origin.parent().unwrap_or(root).join(OsStr::from_bytes(value));
            self.leads_through(&file)
        })
    }

    fn follow(&self, git: &Git, root: &Path) -> Option<Project> {
        // A submodule or linked worktree has only a pointer here. It is sound if its target is, and points back.
        let git_dir = pointer(&root.join(".git")).filter(|git_dir| !self.holds(git_dir))?;
        let text = |name| fs::read_to_string(git_dir.join(name)).unwrap_or_default();
        let (config, linked) = (text("config"), text("gitdir"));
        let work_tree = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "));
        let back = work_tree.or(linked.trim_end().strip_suffix("/.git"));
        git_dir.join(back?).canonicalize().ok().filter(|back| back == root)?;
        // The pointer may have changed since it was read.
        let is_same =
            |found: &Project| found.root == root && found.repository.as_ref().is_some_and(|r| r.git_dir == git_dir);
        Project::find(git, root).ok().filter(is_same)
    }

    /// What the user should hear of a repository that counts as a plain folder.
    pub(crate) fn notice(&self, root: &Path) -> Option<String> {
        let entry = root.join(".git");
        (entry.symlink_metadata().is_ok() && self.holds(root)).then(|| {
            format!(
                "a sandbox could have written the git settings of {root:?}, so the task gets its files without their \
                 history; if you have checked them, run `git config --global --add {TRUST} {root:?}`"
            )
        })
    }
}

/// Where a `.git` file leads.
fn pointer(entry: &Path) -> Option<PathBuf> {
    let mut disk = Disk::open(entry.parent()?).ok()?;
    let text = disk.read(&RelPath::new(".git")).ok()?.into_small()?;
    let target = text.strip_prefix(b"gitdir: ")?.trim_ascii_end();
    entry.parent()?.join(OsStr::from_bytes(target)).canonicalize().ok()
}

pub(crate) fn is_trusted(git: &Git, root: &Path) -> bool {
    let listed = git.command(Path::new("/")).args(["config", "--global", "-z", "--path", "--get-all", TRUST]).run();
    listed.is_ok_and(|listed| records(&listed).any(|path| Path::new(OsStr::from_bytes(path)) == root))
}
