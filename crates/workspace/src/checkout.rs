//! Writes a clone: its files, and a `.git` of its own that borrows the store's objects.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use errand_api::{Context, Result};

use crate::disk::{Disk, Stamp, replace};
use crate::git::quote;
use crate::listing::{Forms, Listing, Mode};
use crate::object::Oid;
use crate::path::RelPath;
use crate::receive::Harvest;
use crate::remove::remove_tree;
use crate::snapshot::Part;
use crate::unpack::write_files;
use crate::wire::{self, Manifest};
use crate::workspace::{SHARED_RESULTS, SHARED_STORE, Workspace};
use crate::{carry, index};

/// The user's filters may need keys or a network, so in a clone this one stands in for them. It swaps the two forms
/// of a file by a table of the pairs that the snapshot knows, and passes anything else through.
const STAND_IN: &str = r#"id=$(git hash-object -w --stdin) && to=$(sed -n "s/^$id //p" "$(git rev-parse --git-common-dir)/errand/KIND" | head -n 1) && git cat-file blob ${to:-$id}"#;

impl Workspace {
    /// Copies in what the snapshot has from elsewhere: the carried files, and what another task handed down. Returns
    /// the place of the clone, which is empty until [`Self::check_out`].
    pub fn reserve(&self) -> Result<PathBuf> {
        self.prepare()?;
        self.keep_carried()?;
        fs::create_dir_all(self.tree_dir()).context("cannot make a place for the clone")?;
        Ok(self.tree_dir())
    }

    /// Makes the task's clone, in place of any earlier one, and returns its path.
    pub fn check_out(&self) -> Result<PathBuf> {
        self.prepare()?;
        self.drop_checkout()?;
        self.keep_carried()?;
        let files = self.snapshot.trees.read(&self.results)?;
        let commits: Vec<_> = self.snapshot.parts.iter().map(|part| Some(part.base)).collect();
        let (tree, stamps, output) = self.write_clone(&self.clone_dir(), &files, &commits)?;

        // The file system's clock has passed every stamp that is older than the last file written.
        let clock = rustix::fs::stat(tree.join(".git/index")).context("cannot read the new clone")?;
        let clock = Stamp::from(clock).ctime;
        let hollow = files.clean.into_iter().filter(|(_, entry)| entry.mode == Mode::Submodule);
        let manifest = Manifest {
            format: self.results.format,
            clock,
            files: files.exact.into_iter().zip(stamps).map(|((path, entry), stamp)| (path, entry, stamp)).collect(),
            hollow: hollow.map(|(path, _)| path).collect(),
            carried: self.snapshot.carried.clone(),
            output,
            subfolder: self.subfolder(),
            parts: self.snapshot.parts.clone(),
        };
        replace(&self.results.git_dir.join(wire::MANIFEST), &wire::encode(&manifest))?;
        Ok(tree)
    }

    /// Makes a fresh clone of harvested work, with the carried files, somewhere inside the folder `into`.
    /// Returns the clone's path, which is what to mount at the project's root.
    pub fn check_out_result(&self, harvest: &Harvest, into: &Path) -> Result<PathBuf> {
        Ok(self.write_clone(into, &harvest.trees.read(&self.results)?, &harvest.commits)?.0)
    }

    pub(crate) fn subfolder(&self) -> RelPath {
        RelPath::new(self.store.project.subfolder.as_os_str().as_encoded_bytes())
    }

    fn keep_carried(&self) -> Result<()> {
        let (kept, draft) = (self.dir.join("carried"), self.dir.join("carried.new"));
        if self.snapshot.carried.is_empty() || kept.exists() {
            return Ok(());
        }
        remove_tree(&draft)?;
        fs::create_dir(&draft).context("cannot keep the carried files")?;
        let lent = self.snapshot.lender.as_ref().map(|lender| lender.join("carried"));
        carry::copy(&self.snapshot.carried, lent.as_ref().unwrap_or(&self.store.project.root), &draft)?;
        fs::rename(draft, kept).context("cannot keep the carried files")
    }

    /// Returns its path, the stamps of `files`, and the paths of a set-up's output.
    pub(crate) fn write_clone(
        &self,
        mirror: &Path,
        files: &Forms<Listing>,
        commits: &[Option<Oid>],
    ) -> Result<(PathBuf, Vec<Stamp>, Vec<RelPath>)> {
        let (tree, failed) = (self.mirrored(mirror), || format!("cannot make a clone in {}", mirror.display()));
        fs::create_dir_all(&tree).with_context(failed)?;
        for (host, inside) in self.shared() {
            let link = mirror.join(inside.strip_prefix("/").expect("is absolute"));
            fs::create_dir_all(link.parent().expect("has a folder")).with_context(failed)?;
            std::os::unix::fs::symlink(host, link).with_context(failed)?;
        }
        let stamps =
            write_files(&self.results, &tree, &files.exact.iter().collect::<Vec<_>>(), Some(&self.store.project.root))?;
        let mut carried = self.snapshot.carried.clone();
        carried.retain(|path| !crate::listing::clashes(&files.exact, path));
        if !carried.is_empty() {
            carry::copy(&carried, &self.dir.join("carried"), &tree)?;
        }
        let output = self.add_output(&files.exact, &tree)?;
        let mut disk = Disk::open(&tree)?;
        for (path, _) in files.clean.iter().filter(|(_, entry)| entry.mode == Mode::Submodule) {
            disk.folder(path.bytes(), true).with_context(failed)?;
        }
        // The user may be in a folder that is empty or ignored. A task may also have put a file in its place.
        _ = disk.folder(self.subfolder().bytes(), true);

        let by_path: BTreeMap<_, _> = files.exact.keys().map(RelPath::bytes).zip(&stamps).collect();
        for (at, part) in self.snapshot.parts.iter().enumerate().rev() {
            let Some(commit) = commits[at] else { continue };
            disk.folder(part.path.bytes(), true).with_context(failed)?;
            let git_dir = part.path.under(&tree).join(".git");
            let stamp = |path: &RelPath| by_path.get(part.path.join(path.bytes()).bytes()).map(|&&stamp| stamp);
            let index = index::encode(self.results.format, &self.snapshot.share(at, &files.clean, commits), stamp);
            self.write_git_dir(&git_dir, at, commit, files, &output).with_context(failed)?;
            fs::write(git_dir.join("index"), index).with_context(failed)?;
        }
        Ok((tree, stamps, output))
    }

    fn write_git_dir(
        &self,
        git_dir: &Path,
        at: usize,
        commit: Oid,
        files: &Forms<Listing>,
        output: &[RelPath],
    ) -> io::Result<()> {
        let (snapshot, part) = (&self.snapshot, &self.snapshot.parts[at]);
        let own = |path: &RelPath| path.inside(&part.path).filter(|_| snapshot.owner(path) == at).map(RelPath::new);
        let head = part.branch.as_ref().map_or(commit.to_string(), |branch| format!("ref: refs/heads/{branch}"));
        self.results.format.init(git_dir, &head, &self.config(part))?;
        let write = |name: &str, content: &[u8]| {
            fs::create_dir_all(git_dir.join(name).parent().expect("has a folder"))?;
            if content.is_empty() { Ok(()) } else { fs::write(git_dir.join(name), content) }
        };
        if let Some(branch) = &part.branch {
            write(&format!("refs/heads/{branch}"), format!("{commit}\n").as_bytes())?;
        }
        let up = format!("../../{}{}", "../".repeat(part.path.as_path().iter().count()), self.way_to_root());
        write("objects/info/alternates", format!("{up}{SHARED_STORE}\n{up}{SHARED_RESULTS}/objects\n").as_bytes())?;
        write("packed-refs", part.tags.as_bytes())?;
        write("shallow", part.shallow.as_bytes())?;
        fs::create_dir(git_dir.join("hooks"))?;

        let carried = snapshot
            .carried
            .iter()
            .chain(output)
            .filter_map(own)
            .flat_map(|path| [path.pattern(), b"\n".into()].concat());
        write("info/exclude", &part.excludes.0.iter().copied().chain(carried).collect::<Vec<_>>())?;

        let (mut attributes, mut clean, mut smudge) = (part.attributes.0.clone(), String::new(), String::new());
        for path in &snapshot.filtered {
            if let (Some(own), Some(exact), Some(stored)) = (own(path), files.exact.get(path), files.clean.get(path)) {
                attributes.extend(format!("{} filter=errand\n", quote(&own.pattern())).bytes());
                clean += &format!("{} {}\n", exact.oid, stored.oid);
                smudge += &format!("{} {}\n", stored.oid, exact.oid);
            }
        }
        if !clean.is_empty() {
            write("errand/clean", clean.as_bytes())?;
            write("errand/smudge", smudge.as_bytes())?;
        }
        write("info/attributes", &attributes)
    }

    fn config(&self, part: &Part) -> String {
        let line = |key: &str, value: &str| {
            format!("\t{key} = \"{}\"\n", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
        };
        let mut config = format!("[core]\n{}", line("bare", "false"));
        config.extend(part.settings.iter().map(|(key, value)| line(key, value)));
        let (name, email) = &self.snapshot.author;
        // Maintenance in the background would race with the harvest.
        config += &format!(
            "[user]\n{}{}[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n",
            line("name", name),
            line("email", email)
        );
        if !self.snapshot.filtered.is_empty() {
            config += "[filter \"errand\"]\n";
            config.extend(["clean", "smudge"].map(|kind| line(kind, &STAND_IN.replace("KIND", kind))));
        }
        config
    }
}
