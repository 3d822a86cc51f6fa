//! A snapshot: the project as the user has it, kept in the store for tasks to start from.

mod outer;

use std::collections::BTreeMap;
use std::path::PathBuf;

use errand_api::{Bytes, Error, Omitted, Result};
use serde::{Deserialize, Serialize};

use crate::convert::converts;
use crate::git::Run;
use crate::listing::{Entry, Forms, Listing, Mode, write_tree};
use crate::object::Oid;
use crate::path::{RelPath, bounded};
use crate::repo::{Commit, Repo, identity};
use crate::scan::Scan;
use crate::store::Store;

/// The user's settings that a clone needs, for its git to see the files as theirs does.
const INHERITED: [&str; 3] = ["autocrlf", "eol", "filemode"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotOptions {
    /// Start from this commit, without uncommitted work.
    pub base: Option<String>,
    /// Ignored or secret files to copy in, as paths or globs from the project's root. They never come back.
    pub carry: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The commit that tasks start from: the user's own, or one on top of it that holds their uncommitted work.
    pub base: String,
    /// The user's HEAD. `None` before the first commit, and in a plain folder.
    pub head: Option<String>,
    /// The branch that the task is on. `None` when it is detached.
    pub branch: Option<String>,
    /// Whether uncommitted work came along.
    pub uncommitted: bool,
    pub left_out: Vec<Omitted>,
    /// What the user should hear before the task starts.
    pub notices: Vec<String>,
    /// What a set-up made, from [`crate::Workspace::keep_output`]. Each checkout gets a copy.
    pub output: Option<PathBuf>,
    pub(crate) version: u32,
    pub(crate) trees: Forms<Oid>,
    /// The project's own repository, then those nested in it, each before the ones that it holds.
    pub(crate) parts: Vec<Part>,
    pub(crate) carried: Vec<RelPath>,
    /// Files that a filter converts, such as LFS files.
    pub(crate) filtered: Vec<RelPath>,
    pub(crate) unclean: Vec<RelPath>,
    pub(crate) author: (String, String),
    /// The folder of the task whose work this is, if it is not the user's own.
    pub(crate) lender: Option<PathBuf>,
}

/// One repository within a snapshot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub path: RelPath,
    /// Whether the repository around it records its commit.
    pub is_submodule: bool,
    /// The user's commit that `base` is, or follows.
    pub origin: Option<Oid>,
    pub base: Oid,
    pub tree: Oid,
    pub branch: Option<String>,
    /// As the lines of `packed-refs`.
    pub tags: String,
    pub shallow: String,
    pub excludes: Bytes,
    pub attributes: Bytes,
    pub settings: BTreeMap<String, String>,
    pub converts: bool,
}

/// Which of the repositories at `paths` a file belongs to.
pub(crate) fn owner<'a>(
    paths: impl DoubleEndedIterator<Item = &'a RelPath> + ExactSizeIterator,
    file: &RelPath,
) -> usize {
    paths.enumerate().rfind(|(_, path)| file.inside(path).is_some()).map_or(0, |(at, _)| at)
}

impl Snapshot {
    pub(crate) fn owner(&self, file: &RelPath) -> usize {
        owner(self.parts.iter().map(|part| &part.path), file)
    }

    /// One repository's share of the project's files, by its own paths. `commits` has those of its submodules.
    pub(crate) fn share(&self, at: usize, files: &Listing, commits: &[Option<Oid>]) -> Listing {
        let submodules = self.parts.iter().zip(commits).skip(at + 1).filter(|(part, _)| part.is_submodule);
        let links =
            submodules.filter_map(|(part, oid)| Some((&part.path, Entry { mode: Mode::Submodule, oid: (*oid)? })));
        let all =
            files.iter().map(|(path, entry)| (path, *entry)).chain(links).filter(|(path, _)| self.owner(path) == at);
        all.filter_map(|(path, entry)| Some((RelPath::new(path.inside(&self.parts[at].path)?), entry))).collect()
    }
}

/// Gathers the scans of a project's repositories into one.
struct Survey<'a> {
    store: &'a Store,
    author: (String, String),
    parts: Vec<Part>,
    whole: Scan,
}

impl Store {
    /// Reads the user's repository and files, and changes none of them.
    pub fn snapshot(&self, options: &SnapshotOptions) -> Result<Snapshot> {
        let _lock = self.lock()?;
        self.inherit_ignores()?;
        let repo = Repo::open(self, &RelPath::default())?;
        let head = repo.commit("HEAD")?;
        let start = match &options.base {
            None => head,
            Some(name) => Some(self.find_base(&repo, name)?),
        };
        let author = identity(&repo.git, &repo.config).unwrap_or_else(|| ("Errand".into(), "errand@localhost".into()));
        let mut survey = Survey { store: self, author, parts: Vec::new(), whole: Scan::default() };
        let (base, tree) = survey.visit(&repo, RelPath::default(), false, start, options.base.is_some())?;
        let Survey { author, mut parts, mut whole, .. } = survey;
        parts.sort_by(|a, b| a.path.cmp(&b.path));
        let carried = crate::carry::select(&self.project.root, &options.carry, &mut whole)?;
        let is_plain = parts.len() == 1 && whole.files.exact == whole.files.clean;
        Ok(Snapshot {
            base: base.to_string(),
            head: head.map(|head| head.id.to_string()),
            branch: parts[0].branch.clone().filter(|_| self.project.is_repository()),
            uncommitted: match start {
                Some(start) => start.id != base,
                None => self.project.is_repository() && !whole.files.exact.is_empty(),
            },
            left_out: bounded(whole.left_out.iter().map(|(path, reason)| path.omitted(reason)).collect()),
            notices: whole.notices.into_iter().collect(),
            output: None,
            version: 1,
            trees: if is_plain { Forms { exact: tree, clean: tree } } else { whole.files.write(&self.objects)? },
            parts,
            carried,
            filtered: whole.filtered,
            unclean: whole.unclean,
            author,
            lender: None,
        })
    }

    fn find_base(&self, repo: &Repo, name: &str) -> Result<Commit> {
        if !self.project.is_repository() {
            return Err(Error::invalid(format_args!(
                "{} is not a git repository, so it has no `{name}`",
                repo.root.display()
            ))
            .hint("leave out --base"));
        }
        // A name such as `:/text` takes no suffix, so it is resolved by itself first.
        let id = repo.command().args(["rev-parse", "-q", "--verify", "--end-of-options", name]).lines();
        let id = id.ok().and_then(|lines| Oid::parse(lines.first()?).ok());
        id.map(|id| repo.commit(&id.to_string())).transpose()?.flatten().ok_or_else(|| {
            Error::not_found(format_args!("`{name}` is not a commit in {}", repo.root.display()))
                .hint("name a branch, tag or commit; `git branch --all` lists the branches")
        })
    }
}

impl Survey<'_> {
    /// Adds a repository and those inside it, and returns its commit and tree. `pinned` leaves out uncommitted work.
    fn visit(
        &mut self,
        repo: &Repo,
        path: RelPath,
        is_submodule: bool,
        start: Option<Commit>,
        pinned: bool,
    ) -> Result<(Oid, Oid)> {
        let store = self.store;
        if let Some(start) = start {
            store.import(repo, start.id)?;
        }
        let mut scan = match start {
            Some(start) if pinned => Scan::commit(store, repo, start.id)?,
            _ => Scan::working_tree(store, repo)?,
        };
        if repo.is_plain {
            scan.notices.extend(store.exposed().notice(&repo.root));
        }
        if repo.is_partial() {
            scan.notices.insert(
                "this is a partial clone, so the task cannot read old versions that you have not fetched".into(),
            );
        }
        let mut own = scan.files.clean.clone();
        for (inner, pin) in std::mem::take(&mut scan.nested) {
            let full = path.join(inner.bytes());
            let opened = Repo::open(store, &full).and_then(|repo| match pin.filter(|_| pinned) {
                None => Ok((repo.commit("HEAD")?, repo)),
                Some(pin) => match repo.commit(&pin.to_string())? {
                    None => Err(Error::not_found(format_args!("{full} lacks the commit {pin}"))),
                    commit => Ok((commit, repo)),
                },
            });
            match (opened, pin) {
                (Ok((start, repo)), _) => {
                    let (oid, _) = self.visit(&repo, full, pin.is_some(), start, pinned)?;
                    own.extend(pin.map(|_| (inner, Entry { mode: Mode::Submodule, oid })));
                }
                (Err(why), Some(oid)) => {
                    scan.notices.insert(format!(
                        "the submodule {full} is empty in the task ({why}); `git submodule update --init` fills it"
                    ));
                    own.insert(inner.clone(), Entry { mode: Mode::Submodule, oid });
                    scan.files.clean.insert(inner, Entry { mode: Mode::Submodule, oid });
                }
                (Err(_), None) => scan.left_out.push((inner, "a repository that cannot be read")),
            }
        }
        let tree = write_tree(&store.objects, &own)?;
        let base = match start {
            Some(start) if start.tree == tree => start.id,
            _ => store.objects.commit(
                tree,
                start.map(|start| start.id),
                &self.author,
                "Uncommitted work from before the task",
            )?,
        };
        let settings =
            INHERITED.iter().filter_map(|&key| Some((key.into(), repo.setting(&format!("core.{key}"))?.into())));
        self.parts.push(Part {
            path: path.clone(),
            is_submodule,
            origin: start.map(|start| start.id),
            base,
            tree,
            branch: if pinned { None } else { repo.branch() },
            tags: start.map(|start| store.import_tags(repo, start.id)).transpose()?.unwrap_or_default(),
            shallow: repo.shallow(),
            excludes: Bytes(repo.excludes()),
            attributes: Bytes(repo.attributes()),
            settings: settings.collect(),
            converts: converts(repo, own.keys()),
        });
        self.add(&path, scan);
        Ok((base, tree))
    }

    fn add(&mut self, at: &RelPath, scan: Scan) {
        let full = |path: RelPath| if at.is_root() { path } else { at.join(path.bytes()) };
        for (whole, part) in
            [(&mut self.whole.files.exact, scan.files.exact), (&mut self.whole.files.clean, scan.files.clean)]
        {
            whole.append(&mut part.into_iter().map(|(path, entry)| (full(path), entry)).collect());
        }
        self.whole.left_out.extend(scan.left_out.into_iter().map(|(path, reason)| (full(path), reason)));
        self.whole.filtered.extend(scan.filtered.into_iter().map(full));
        self.whole.unclean.extend(scan.unclean.into_iter().map(full));
        self.whole.notices.extend(scan.notices);
    }
}
