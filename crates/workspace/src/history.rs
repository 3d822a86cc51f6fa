//! Decides which of a task's own commits may come back.

use std::fs::File;
use std::io::{self, Seek};

use errand_api::{Context, Omitted, Result, SideRef};

use crate::convert::{Converter, Rule};
use crate::git::{Run, records};
use crate::listing::Listing;
use crate::object::{Oid, resolve};
use crate::path::RelPath;
use crate::repo::{Commit, Repo};
use crate::wire::History;
use crate::workspace::Workspace;

pub(crate) struct Commits {
    /// What the harvest's commit follows.
    pub head: Commit,
    /// How many commits the task made on the way to `head`.
    pub count: usize,
    pub refs: Vec<SideRef>,
    pub left_behind: Vec<Omitted>,
}

impl Workspace {
    pub(crate) fn take_pack(&self, mut pack: File) -> Result<()> {
        pack.rewind().context("cannot read the pack")?;
        let mut command = self.results.command();
        // A few bytes of delta can claim to make an object of any size.
        command.env("GIT_ALLOC_LIMIT", "1100m").args([
            "-c",
            "core.bigFileThreshold=32m",
            "index-pack",
            "--strict",
            "--stdin",
        ]);
        command.stream(
            |mut stdin| io::copy(&mut pack, &mut stdin).map(drop),
            |mut stdout| io::copy(&mut stdout, &mut io::sink()).map(drop).context("cannot read from git"),
        )
    }

    pub(crate) fn vet(&self, at: usize, history: Option<History>, files: &Listing) -> Result<Commits> {
        let part = &self.snapshot.parts[at];
        let base = Commit { id: part.base, tree: part.tree };
        let mut commits = Commits { head: base, count: 0, refs: Vec::new(), left_behind: Vec::new() };
        let Some(history) = history else { return Ok(commits) };
        let head = history.head.map(|oid| (true, "head".to_owned(), oid));
        for (is_head, name, oid) in
            head.into_iter().chain(history.refs.into_iter().map(|(name, oid)| (false, name, oid)))
        {
            let mut name = ref_name(&name);
            let path = if is_head {
                part.path.join(b".git/HEAD")
            } else {
                part.path.join(format!(".git ({name})").as_bytes())
            };
            let found = resolve(self.results.command(), &[format!("{oid}^{{commit}}"), format!("{oid}^{{tree}}")])?;
            let [Some(id), Some(tree)] = found[..] else {
                commits.left_behind.push(path.omitted("commits that are damaged or too large"));
                continue;
            };
            let range = [id.to_string(), format!("^{}", base.id), format!("^{}", commits.head.id)];
            let count = self.results.command().arg("rev-list").args(&range).lines().map(|ids| ids.len());
            if count == Ok(0) && !is_head {
                continue;
            }
            let (count, objection) = match count.and_then(|count| Ok((count, self.objection(at, &range, files)?))) {
                Ok(verdict) => verdict,
                Err(_) => (0, Some("commits that cannot be checked".into())),
            };
            if let Some(reason) = objection {
                commits.left_behind.push(path.omitted(&reason));
            } else if is_head && self.is_related(id, base.id) {
                (commits.head, commits.count) = (Commit { id, tree }, count);
            } else {
                while commits.refs.iter().any(|known| known.name == name) {
                    name.push('_');
                }
                commits.refs.push(SideRef { name, commit: id.to_string() });
            }
        }
        Ok(commits)
    }

    fn is_related(&self, one: Oid, other: Oid) -> bool {
        self.results.command().args(["merge-base", &one.to_string(), &other.to_string()]).run().is_ok()
    }

    /// A commit must not bring a carried file into the user's repository, nor one that their filter would have
    /// encrypted or put in LFS.
    fn objection(&self, at: usize, range: &[String], files: &Listing) -> Result<Option<String>> {
        let (snapshot, part) = (&self.snapshot, &self.snapshot.parts[at]);
        if snapshot.carried.is_empty() && !part.converts {
            return Ok(None);
        }
        let log = ["log", "-z", "-m", "--root", "--format=", "--name-only", "--no-renames", "--diff-filter=d"];
        let output = self.results.command().args(log).args(range).arg("--").run()?;
        let mut paths: Vec<_> = records(&output).map(RelPath::new).filter(RelPath::is_safe).collect();
        paths.sort();
        paths.dedup();
        let is_carried = |path: &&RelPath| {
            snapshot.carried.iter().any(|carried| part.path.join(path.bytes()).is_at_or_inside(carried))
        };
        if let Some(path) = paths.iter().find(is_carried) {
            return Ok(Some(format!("commits that hold {path}, which was carried in")));
        }
        if !part.converts {
            return Ok(None);
        }
        let (repo, files) = (Repo::open(&self.store, &part.path)?, snapshot.share(at, files, &[]));
        let converter = Converter { repo: &repo, objects: &self.results, files: &files, scratch: self.scratch() };
        let mut rules = converter.rules(&paths.iter().collect::<Vec<_>>())?.into_iter();
        Ok(rules
            .find(|(_, rule)| matches!(rule, Rule::Filter(_)))
            .map(|(path, _)| format!("commits that hold {path} unfiltered")))
    }
}

/// A name that is safe to print, and to use as the end of a branch's name.
fn ref_name(name: &str) -> String {
    let name: String =
        name.chars().take(60).map(|c| if c.is_alphanumeric() || "_.".contains(c) { c } else { '-' }).collect();
    let name = name.replace("..", "-").replace(".lock", "-lock");
    format!("{}{}", name, if name.is_empty() || name.ends_with('.') { "_" } else { "" })
}
