//! Converts files between their bytes on disk and the form that git commits, by the user's attributes and filters.
//!
//! Git does the work, in a scratch working tree that holds only the files concerned.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use errand_api::{Context, Error, Result};
use tempfile::TempDir;

use crate::disk::Disk;
use crate::filter;
use crate::git::{Run, records};
use crate::listing::{Entry, Listing, fields};
use crate::object::Objects;
use crate::path::RelPath;
use crate::repo::Repo;
use crate::unpack::write_files;

pub(crate) const ATTRIBUTES: &[u8] = b".gitattributes";

/// How git converts a file, if it does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Rule {
    /// Line endings, an encoding or `$Id$`.
    Builtin,
    Filter(String),
}

impl Rule {
    pub fn filter(self) -> Option<String> {
        if let Self::Filter(name) = self { Some(name) } else { None }
    }
}

pub(crate) struct Converter<'a> {
    pub repo: &'a Repo,
    pub objects: &'a Objects,
    /// The repository's files, of which the `.gitattributes` count.
    pub files: &'a Listing,
    /// A folder for scratch files.
    pub scratch: PathBuf,
}

/// Whether any file of the repository could be converted.
pub(crate) fn converts<'a>(repo: &Repo, mut paths: impl Iterator<Item = &'a RelPath>) -> bool {
    repo.flag("core.autocrlf") == Some(true) || !repo.attributes().is_empty() || paths.any(|p| p.name() == ATTRIBUTES)
}

impl Converter<'_> {
    /// The rules for those of `paths` that have one.
    pub fn rules(&self, paths: &[&RelPath]) -> Result<BTreeMap<RelPath, Rule>> {
        let mut rules = BTreeMap::new();
        if paths.is_empty() || !converts(self.repo, self.files.keys()) {
            return Ok(rules);
        }
        let bench = self.bench(paths)?;
        let asked = ["filter", "text", "crlf", "eol", "ident", "working-tree-encoding"];
        let output = self.command(&bench).args(["check-attr", "-z", "--stdin"]).args(asked).run_with(&list(paths))?;
        let values: Vec<_> = records(&output).skip(2).step_by(3).collect();
        let (filters, autocrlf) = (filter::names(self.repo), self.repo.flag("core.autocrlf") == Some(true));
        for (&path, values) in paths.iter().zip(values.chunks(asked.len())) {
            let name = String::from_utf8_lossy(values[0]);
            if filters.contains(&*name) {
                rules.insert(path.clone(), Rule::Filter(name.into()));
            } else if autocrlf || values[1..].iter().any(|&value| !matches!(value, b"unspecified" | b"unset")) {
                rules.insert(path.clone(), Rule::Builtin);
            }
        }
        Ok(rules)
    }

    /// Cleans the files whose filter can run. A filter that fails must lose no work, so its error is only reported.
    pub fn clean_what_can_be(
        &self,
        files: &BTreeMap<RelPath, (Entry, &Rule)>,
        before: &Listing,
    ) -> (Listing, Option<Error>) {
        let mut refused = filter::names(self.repo);
        refused.retain(|name| filter::obstacle(self.repo, name).is_some());
        let runs = |rule: &Rule| !matches!(rule, Rule::Filter(name) if refused.contains(name.as_str()));
        let exact = files.iter().filter(|(_, (_, rule))| runs(rule)).map(|(path, (entry, _))| (path.clone(), *entry));
        match self.clean(&exact.collect(), before, false) {
            Ok(clean) => (clean, None),
            Err(error) => (Listing::new(), Some(error)),
        }
    }

    /// `before` holds the earlier clean forms: `text=auto` leaves alone a file that was committed with CRLF.
    /// Git LFS puts each file that it cleans in the user's storage only if `publish` is set.
    pub fn clean(&self, exact: &Listing, before: &Listing, publish: bool) -> Result<Listing> {
        let mut clean = Listing::new();
        // Attribute files go apart, so that a changed one does not rule the others.
        let (attributes, others): (Vec<_>, Vec<_>) = exact.iter().partition(|(path, _)| path.name() == ATTRIBUTES);
        for files in [others, attributes].into_iter().filter(|files| !files.is_empty()) {
            let paths: Vec<_> = files.iter().map(|(path, _)| *path).collect();
            let bench = self.bench(&paths)?;
            for path in paths.iter().filter(|path| path.name() == ATTRIBUTES) {
                _ = fs::remove_file(path.under(&bench.path().join("tree")));
            }
            write_files(self.objects, &bench.path().join("tree"), &files, None)?;
            self.stage(&bench, paths.iter().filter_map(|&path| before.get_key_value(path)))?;
            let mut add = self.command(&bench);
            if !publish {
                add.arg("--config-env=lfs.storage=ERRAND_LFS").env("ERRAND_LFS", bench.path().join("lfs"));
            }
            add.args(["update-index", "--add", "-z", "--stdin"]).run_with(&list(&paths))?;
            for record in records(&self.command(&bench).args(["ls-files", "-sz"]).run()?) {
                let ([mode, oid], path) = fields(record)?;
                clean.insert(path, Entry::parse(mode, oid)?);
            }
        }
        Ok(clean)
    }

    pub fn smudge(&self, clean: &Listing) -> Result<Listing> {
        if clean.is_empty() {
            return Ok(Listing::new());
        }
        let bench = self.bench(&clean.keys().collect::<Vec<_>>())?;
        self.stage(&bench, clean.iter())?;
        // An LFS file that the user lacks stays a pointer.
        let offline = ["-c", "lfs.skipDownloadErrors=true", "-c", "lfs.url=file:///dev/null"];
        self.command(&bench).args(offline).args(["checkout-index", "--all", "--force"]).run()?;
        let mut disk = Disk::open(&bench.path().join("tree"))?;
        let store = |(path, entry): (&RelPath, &Entry)| {
            let oid = disk.read(path).and_then(|file| self.objects.write_from("blob", file.size, file.bytes));
            Ok((path.clone(), Entry { oid: oid.with_context(|| format!("cannot store {path}"))?, ..*entry }))
        };
        clean.iter().map(store).collect()
    }

    /// A scratch working tree with the attribute files that bear on `paths`.
    fn bench(&self, paths: &[&RelPath]) -> Result<TempDir> {
        let make = || {
            fs::create_dir_all(&self.scratch)?;
            let bench = TempDir::new_in(&self.scratch)?;
            ["tree", "empty"].iter().try_for_each(|name| fs::create_dir(bench.path().join(name))).map(|()| bench)
        };
        let bench = make().with_context(|| format!("cannot write to {}", self.scratch.display()))?;
        let folders: HashSet<_> = paths.iter().flat_map(|path| path.folders()).chain([&b""[..]]).collect();
        let bears = |(path, entry): &(&RelPath, &Entry)| {
            path.name() == ATTRIBUTES && entry.mode.is_file() && folders.contains(path.split().0)
        };
        write_files(
            self.objects,
            &bench.path().join("tree"),
            &self.files.iter().filter(bears).collect::<Vec<_>>(),
            Some(&self.repo.root),
        )?;
        Ok(bench)
    }

    fn command(&self, bench: &TempDir) -> Command {
        let mut command = self.repo.command_in(&bench.path().join("tree"));
        filter::configure(&mut command, self.repo, Some(&bench.path().join("empty")));
        self.objects.lend(&mut command, None);
        command.env("GIT_INDEX_FILE", bench.path().join("index"));
        command.args(["-c", "core.sparseCheckout=false", "-c", "core.ignoreStat=false"]);
        command
    }

    fn stage<'e>(&self, bench: &TempDir, files: impl Iterator<Item = (&'e RelPath, &'e Entry)>) -> Result<()> {
        let mut input = Vec::new();
        for (path, entry) in files {
            _ = write!(input, "{:o} {}\t", entry.mode as u32, entry.oid);
            input.extend(list(&[path]));
        }
        self.command(bench).args(["update-index", "-z", "--index-info"]).run_with(&input).map(drop)
    }
}

fn list(paths: &[&RelPath]) -> Vec<u8> {
    paths.iter().flat_map(|path| path.bytes().iter().chain(b"\0")).copied().collect()
}
