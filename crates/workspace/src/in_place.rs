//! What a sandbox must have covered when it works in the user's own folder.
//!
//! Each `.git` gives way to the one of the task's clone, and each secret file to an empty one. Only what is already
//! there gets a cover, so no mount point is made in the folder.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use errand_api::{Context, Error, Result};

use crate::disk::{Disk, replace};
use crate::path::{RelPath, is_dot_git};
use crate::receive::Harvest;
use crate::secret::is_secret;
use crate::wire::{self, Manifest};
use crate::workspace::{SHARED_RESULTS, SHARED_STORE, Workspace};

const MOST_COVERS: usize = 500;
/// Installed packages hold certificates and test keys that they need, and none of the user's secrets.
const PACKAGES: [&[u8]; 2] = [b"node_modules", b"site-packages"];
/// Where a private repository is mounted when the user's `.git` is a file.
const OWN_GIT: &str = "/run/errand/git/own";

/// Something of errand's to mount at `target`.
pub struct Cover {
    pub source: PathBuf,
    pub target: PathBuf,
    pub writable: bool,
}

impl Workspace {
    /// Call this after [`Self::check_out`], before each start of the agent. `last` is its latest harvest.
    pub fn covers(&self, last: Option<&Harvest>) -> Result<Vec<Cover>> {
        let (root, file) = (&self.store.project.root, self.results.git_dir.join(wire::MANIFEST));
        let places = self.store.project.repository.iter().flat_map(|found| [&found.git_dir, &found.common_dir]);
        if let Some(place) = places.into_iter().find(|at| at.starts_with(root) && !at.starts_with(root.join(".git"))) {
            return Err(refuse(format!("its repository lies in {}", place.display())));
        }
        let mut manifest: Manifest = wire::decode(&fs::read(&file).context("cannot read the manifest")?)?;
        let mut known = self.snapshot.trees.read(&self.results)?.exact;
        known
            .extend(last.map(|last| last.trees.read(&self.results)).transpose()?.into_iter().flat_map(|all| all.exact));
        let is_wanted = |path: &RelPath| {
            known.contains_key(path)
                || known.range(path.contents()).next().is_some()
                || self
                    .snapshot
                    .carried
                    .iter()
                    .any(|carried| path.is_at_or_inside(carried) || carried.inside(path).is_some())
        };
        let found = find_covered(root, &manifest.hollow, is_wanted)?;

        let stock = self.clone_dir().join("run/errand/covers");
        let is_fresh = !stock.exists();
        let (mut covers, mut masked) = (Vec::new(), Vec::new());
        let prepare = || {
            fill(&stock)?;
            for (path, is_folder) in found {
                let (target, own) = (path.under(root), path.under(&self.tree_dir()));
                match self.snapshot.parts.iter().position(|part| part.path.join(b".git") == path) {
                    Some(_) if is_folder => covers.push(Cover { source: own, target, writable: true }),
                    Some(at) => {
                        let (pointer, inside) = (stock.join(at.to_string()), format!("{OWN_GIT}/{at}"));
                        fs::write(&pointer, format!("gitdir: {inside}\n"))?;
                        covers.push(Cover { source: pointer, target, writable: false });
                        covers.push(Cover { source: own, target: inside.into(), writable: true });
                    }
                    None => {
                        covers.push(mask(&stock, target, is_folder));
                        masked.extend((path.is_safe() && !manifest.hollow.contains(&path)).then_some(path));
                    }
                }
            }
            // Once an agent has had these repositories, the host writes nothing in them.
            if is_fresh { self.adapt_repositories(&masked) } else { Ok(()) }
        };
        ({ prepare })().context("cannot prepare the work in place")?;
        // The harvest passes over what was carried in, and so it must over a mask.
        manifest.carried = [&self.snapshot.carried[..], &masked].concat();
        replace(&file, &wire::encode(&manifest))?;
        Ok(covers)
    }

    /// Makes the clone's repositories work wherever they are mounted, and keeps masks out of their commits.
    fn adapt_repositories(&self, masked: &[RelPath]) -> io::Result<()> {
        for part in &self.snapshot.parts {
            let git_dir = part.path.under(&self.tree_dir()).join(".git");
            fs::write(
                git_dir.join("objects/info/alternates"),
                format!("/{SHARED_STORE}\n/{SHARED_RESULTS}/objects\n"),
            )?;
            let mut exclude = fs::File::options().create(true).append(true).open(git_dir.join("info/exclude"))?;
            for path in masked.iter().filter_map(|path| path.inside(&part.path)) {
                exclude.write_all(&[b"\n", &RelPath::new(path).pattern()[..], b"\n"].concat())?;
            }
        }
        Ok(())
    }
}

/// Each `.git`, each `hollow` submodule and each secret that is not wanted, with whether it is a folder.
fn find_covered(root: &Path, hollow: &[RelPath], is_wanted: impl Fn(&RelPath) -> bool) -> Result<Vec<(RelPath, bool)>> {
    let (mut disk, mut found) = (Disk::open(root)?, Vec::new());
    let mut todo = disk.list(&RelPath::default()).context("cannot read the project")?;
    while let Some(path) = todo.pop() {
        let Ok(Some(stamp)) = disk.stamp(&path) else { continue };
        let (is_folder, is_link) = (stamp.is_folder(), stamp.git_mode() == Some(crate::listing::Mode::Symlink));
        // A virtual environment is often named `.env`, so a folder is judged by what would lie in it.
        let judged = if is_folder { path.join(b"-") } else { path.clone() };
        // Git runs what it finds in a submodule's folder, also in one that was empty.
        if is_dot_git(path.name()) || hollow.contains(&path) {
            if is_link {
                return Err(refuse(format!("{path} is a link, which a sandbox could replace")));
            }
            found.push((path, is_folder));
        } else if !is_link && is_secret(judged.as_path()) && !is_wanted(&path) {
            found.push((path, is_folder));
        } else if is_folder && !PACKAGES.contains(&path.name()) {
            match disk.list(&path) {
                Ok(inside) => todo.extend(inside),
                // Its owner could open it, and what it holds is not known.
                Err(_) => found.push((path, true)),
            }
        }
        if found.len() > MOST_COVERS {
            return Err(refuse(format!("it has over {MOST_COVERS} secret files and repositories")));
        }
    }
    Ok(found)
}

/// Hides every repository and secret file under `root`, behind an empty folder and file that it makes in `stock`.
pub fn masks(root: &Path, stock: &Path) -> Result<Vec<Cover>> {
    fill(stock).context("cannot mask the secret files")?;
    let found =
        find_covered(root, &[], |_| false).map_err(|error| error.hint("start a task, which works on a clone"))?;
    Ok(found.into_iter().map(|(path, is_folder)| mask(stock, path.under(root), is_folder)).collect())
}

fn fill(stock: &Path) -> io::Result<()> {
    fs::create_dir_all(stock.join("folder")).and_then(|()| fs::write(stock.join("file"), ""))
}

fn mask(stock: &Path, target: PathBuf, is_folder: bool) -> Cover {
    Cover { source: stock.join(if is_folder { "folder" } else { "file" }), target, writable: false }
}

fn refuse(why: String) -> Error {
    Error::denied(format!("cannot work in this folder itself: {why}")).hint("leave out --in-place, to work on a clone")
}
