//! Makes branches of a harvest in the user's repository. Their working tree, index and HEAD are not touched.

use std::io::{self, Write};
use std::path::Path;

use errand_api::{Context, Error, Result, SideRef};

use crate::convert::{Converter, Rule};
use crate::git::Run;
use crate::listing::{Listing, read_tree};
use crate::object::Oid;
use crate::path::some_of;
use crate::receive::Harvest;
use crate::repo::Repo;
use crate::workspace::Workspace;

impl Workspace {
    /// Makes the branch `name`, and `name-…` for each of the harvest's side refs. A submodule that changed gets its own
    /// branches, listed as `PATH:name`. No branch is ever moved: one that already holds the same commit is left alone.
    pub fn branch(&self, harvest: &Harvest, name: &str) -> Result<Vec<SideRef>> {
        let project = &self.store.project;
        if !project.is_repository() {
            return Err(Error::invalid(format_args!("{} is not a git repository", project.root.display()))
                .hint("apply without --branch"));
        }
        let is_valid = self.results.command().args(["check-ref-format", &format!("refs/heads/{name}")]).run().is_ok();
        if !is_valid || name.starts_with('-') || matches!(name, "HEAD" | "@") {
            return Err(Error::invalid(format_args!("`{name}` cannot be the name of a branch"))
                .hint("choose one such as `fix-retry`"));
        }
        if let unclean @ [_, ..] = &[&self.snapshot.unclean[..], &harvest.unclean].concat()[..] {
            return Err(Error::conflict(format_args!(
                "a branch would hold {} unfiltered, as git's filter could not run",
                some_of(unclean)
            ))
            .hint("apply without --branch, and commit the files yourself"));
        }
        let _lock = self.store.lock()?;
        let mut plans = Vec::new();
        for (at, part) in self.snapshot.parts.iter().enumerate() {
            let needed =
                |commit: &Oid| at == 0 || (Some(*commit) != part.origin && (part.is_submodule || *commit != part.base));
            let main = harvest.commits[at]
                .filter(needed)
                .map(|commit| SideRef { name: name.into(), commit: commit.to_string() });
            let sides = harvest.refs.iter().zip(&harvest.ref_parts).filter(|(_, part)| **part == at);
            let sides = sides.map(|(side, _)| SideRef { name: format!("{name}-{}", side.name), ..side.clone() });
            let refs: Vec<_> = main.into_iter().chain(sides).collect();
            if !refs.is_empty() {
                let repo = Repo::open(&self.store, &part.path)?;
                if repo.is_plain {
                    return Err(Error::denied(format_args!(
                        "a sandbox could have written the git settings of {}",
                        repo.root.display()
                    ))
                    .hint("apply without --branch"));
                }
                plans.push((at, new_refs(&repo, &refs)?, refs, repo));
            }
        }
        for (at, _, refs, repo) in &plans {
            self.export(repo, *at, refs)?;
            self.publish_filtered(repo, *at, harvest)?;
        }
        let mut made = Vec::new();
        // Submodules go first, so that no branch names a commit that they do not keep.
        for (at, commands, refs, repo) in plans.into_iter().rev() {
            repo.command().args(["update-ref", "-m", "errand apply", "--stdin"]).run_with(commands.as_bytes())?;
            let path = &self.snapshot.parts[at].path;
            let label =
                |side: SideRef| if at == 0 { side } else { SideRef { name: format!("{path}:{}", side.name), ..side } };
            made.splice(..0, refs.into_iter().map(label));
        }
        Ok(made)
    }

    /// Copies the commits that the repository lacks.
    fn export(&self, repo: &Repo, at: usize, refs: &[SideRef]) -> Result<()> {
        let mut wanted: String = refs.iter().map(|side| format!("{}\n", side.commit)).collect();
        // The user may have rewritten their history and pruned the old one.
        if let Some(origin) = self.snapshot.parts[at].origin
            && repo.commit(&origin.to_string())?.is_some()
        {
            wanted += &format!("^{origin}\n");
        }
        self.results.command().args(["pack-objects", "--revs", "--stdout", "--quiet"]).stream(
            |mut stdin| stdin.write_all(wanted.as_bytes()),
            |mut pack| {
                repo.command().args(["unpack-objects", "-q"]).stream(
                    |mut stdin| io::copy(&mut pack, &mut stdin).map(drop),
                    |mut stdout| io::copy(&mut stdout, &mut io::sink()).map(drop).context("cannot read from git"),
                )
            },
        )
    }

    /// A filter such as LFS keeps content outside git, so it must see each new file that the branch holds.
    fn publish_filtered(&self, repo: &Repo, at: usize, harvest: &Harvest) -> Result<()> {
        let (snapshot, part) = (&self.snapshot, &self.snapshot.parts[at]);
        if !part.converts || harvest.trees.exact == harvest.trees.clean && snapshot.trees.exact == snapshot.trees.clean
        {
            return Ok(());
        }
        let origin = part.origin.map(|origin| read_tree(&self.results, origin)).transpose()?.unwrap_or_default();
        let files = snapshot.share(at, &read_tree(&self.results, snapshot.trees.exact)?, &[]);
        let converter = Converter { repo, objects: &self.results, files: &files, scratch: self.store.scratch() };
        for trees in [snapshot.trees, harvest.trees] {
            let forms = trees.read(&self.results)?;
            let [mut new, clean] = [forms.exact, forms.clean].map(|all| snapshot.share(at, &all, &[]));
            new.retain(|path, exact| clean.get(path) != Some(exact) && clean.get(path) != origin.get(path));
            let rules = converter.rules(&new.keys().collect::<Vec<_>>())?;
            new.retain(|path, _| matches!(rules.get(path), Some(Rule::Filter(_))));
            converter.clean(&new, &Listing::new(), true)?;
        }
        Ok(())
    }
}

/// The commands for `git update-ref`, which makes all of the refs or none.
fn new_refs(repo: &Repo, refs: &[SideRef]) -> Result<String> {
    let list = ["for-each-ref", "--format=%(objectname) %(refname:strip=2)", "refs/heads"];
    let lines = repo.command().args(list).lines()?;
    // The branch that is checked out exists even before its first commit.
    let current = repo.branch();
    let existing: Vec<_> =
        lines.iter().filter_map(|line| line.split_once(' ')).chain(current.as_deref().map(|name| ("", name))).collect();
    let new = refs.iter().filter(|side| !existing.contains(&(&side.commit, &side.name)));
    let command = |side: &SideRef| {
        let wanted = Path::new(&side.name);
        match existing.iter().find(|(_, name)| wanted.starts_with(name) || Path::new(name).starts_with(wanted)) {
            None => Ok(format!("create refs/heads/{} {}\n", side.name, side.commit)),
            Some((_, name)) => {
                Err(Error::conflict(format_args!("{} already has a branch `{name}`", repo.root.display()))
                    .hint("choose another name"))
            }
        }
    };
    new.map(command).collect()
}
