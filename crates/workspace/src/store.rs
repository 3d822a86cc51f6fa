//! A project's store: the history and snapshots that its tasks start from.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use errand_api::{Context, Result};

use crate::disk::replace;
use crate::exposed::Exposed;
use crate::git::{Git, Run};
use crate::journal;
use crate::object::{Format, Objects, Oid};
use crate::project::Project;
use crate::remove::remove_tree;
use crate::repo::Repo;

/// Part of each store's name, so that a new layout starts a new store.
const VERSION: u32 = 1;

/// How many imported commits are remembered. Forgetting one costs only a larger import.
const MAX_TIPS: usize = 64;

/// With more packs than this, the small ones are merged.
const MAX_PACKS: usize = 32;

#[derive(Debug, Clone)]
pub struct Store {
    pub(crate) dir: PathBuf,
    pub(crate) project: Project,
    pub(crate) objects: Objects,
}

impl Store {
    pub fn open(stores_dir: &Path, git: &Git, project: &Project) -> Result<Self> {
        Exposed::open(stores_dir).check_program(git)?;
        let format = project.format();
        let name = format!("v{VERSION}-{}", key(&[project.root.as_os_str().as_bytes(), &[format as u8]]));
        let dir = std::path::absolute(stores_dir.join(name)).context("cannot find the folder for stores")?;
        let objects = Objects { git: git.clone(), format, git_dir: dir.join("git"), borrowed: Vec::new() };
        let store = Self { dir, project: project.clone(), objects };
        if !store.objects.git_dir.exists() {
            store.create().with_context(|| format!("cannot make a store in {}", stores_dir.display()))?;
        }
        Ok(store)
    }

    /// The repository appears whole, however many callers race.
    fn create(&self) -> std::io::Result<()> {
        fs::create_dir_all(self.dir.join("cache"))?;
        let draft = tempfile::tempdir_in(&self.dir)?;
        self.objects.format.init(draft.path(), "ref: refs/heads/main", "")?;
        fs::rename(&draft, &self.objects.git_dir)
            .or_else(|e| if self.objects.git_dir.exists() { Ok(()) } else { Err(e) })
    }

    /// Finishes or undoes every apply that was interrupted. With none, it lists one empty folder.
    pub fn recover(stores_dir: &Path, _git: &Git) -> Result<()> {
        let pending = fs::read_dir(stores_dir.join(journal::FOLDER)).into_iter().flatten().flatten();
        let stores = pending.filter_map(|entry| Some(stores_dir.join(entry.path().file_stem()?)));
        // One project's trouble does not keep the others waiting.
        stores.map(|dir| lock(&dir).map(drop)).collect::<Vec<_>>().into_iter().collect()
    }

    /// The store's own folder. It can be removed once the project has no tasks.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Keeps other snapshots and applies of this project out, and clears up after one that was killed.
    pub(crate) fn lock(&self) -> Result<File> {
        let lock = lock(&self.dir)?;
        // A child of a server that was killed may still be writing there.
        _ = remove_tree(&self.scratch());
        Ok(lock)
    }

    pub(crate) fn exposed(&self) -> Exposed {
        Exposed::open(self.dir.parent().expect("lies among the stores"))
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.dir.join("scratch")
    }

    pub(crate) fn cache(&self, kind: &str, about: &[&[u8]]) -> PathBuf {
        self.dir.join("cache").join(format!("{kind}-{}", key(about)))
    }

    /// Copies a commit and its history from the user's repository, and nothing else.
    pub(crate) fn import(&self, repo: &Repo, commit: Oid) -> Result<()> {
        // Once a shallow clone is deepened, the earlier imports no longer vouch for a commit's history.
        let file = self.cache("tips", &[repo.root.as_os_str().as_bytes(), repo.shallow().as_bytes()]);
        let known = fs::read_to_string(&file).unwrap_or_default();
        let known: Vec<_> = known.lines().filter_map(|line| Oid::parse(line).ok()).collect();
        if known.contains(&commit) {
            return Ok(());
        }
        let not: String = known.iter().map(|tip| format!("^{tip}\n")).collect();
        self.copy_in(repo, &format!("{commit}\n{not}"))?;
        let tips: String = [commit].iter().chain(&known).take(MAX_TIPS).map(|tip| format!("{tip}\n")).collect();
        replace(&file, tips.as_bytes())
    }

    /// Copies the objects that `revisions`, one to a line, lead to.
    pub(crate) fn copy_in(&self, repo: &Repo, revisions: &str) -> Result<()> {
        self.tidy()?;
        let mut pack = repo.command();
        self.objects.lend(&mut pack, Some(&repo.place.common_dir.join("objects")));
        pack.args(["pack-objects", "--revs", "--quiet", "--non-empty", "--delta-base-offset"]);
        pack.args(repo.is_partial().then_some("--missing=allow-any")).arg(self.objects.dir().join("pack/pack"));
        pack.run_with(revisions.as_bytes()).map(drop)
    }

    fn tidy(&self) -> Result<()> {
        let mut packs = 0;
        for entry in fs::read_dir(self.objects.dir().join("pack")).context("cannot read the store")?.flatten() {
            let name = entry.file_name();
            if name.as_bytes().starts_with(b"tmp_") {
                _ = fs::remove_file(entry.path());
            }
            packs += usize::from(name.as_bytes().ends_with(b".pack"));
        }
        if packs > MAX_PACKS {
            // A geometric repack keeps every object, reachable or not. If it fails, the store is only slower.
            _ = self.objects.command().args(["repack", "--geometric=2", "-d", "-n", "-q"]).run();
        }
        Ok(())
    }
}

/// The kernel frees the lock when its holder dies, and git's children do not inherit it.
fn lock(store: &Path) -> Result<File> {
    let lock = || {
        fs::create_dir_all(store)?;
        let file = File::options().create(true).append(true).open(store.join("lock"))?;
        file.lock().map(|()| file)
    };
    let file = lock().with_context(|| format!("cannot lock {}", store.display()))?;
    journal::recover(store)?;
    Ok(file)
}

pub(crate) fn key(about: &[&[u8]]) -> String {
    Format::Sha256.digest(&about.join(&0)).to_string()[..20].into()
}
