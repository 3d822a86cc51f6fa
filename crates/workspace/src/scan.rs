//! Reads one repository's working tree into the store. A file whose stamp is unchanged is not read again.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;
use std::{fs, io, thread};

use errand_api::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use crate::convert::{ATTRIBUTES, Converter};
use crate::disk::{Stamp, in_parallel, replace};
use crate::git::{Run, records};
use crate::listing::{Entry, Forms, Listing, Mode, clashes, fields, read_tree};
use crate::object::Oid;
use crate::path::{RelPath, some_of};
use crate::repo::Repo;
use crate::secret::is_secret;
use crate::store::Store;
use crate::wire::{self, MAX_FILE};

pub(crate) const MAX_FILES: usize = 1_000_000;

/// One repository's files, with paths relative to its own root.
#[derive(Default)]
pub(crate) struct Scan {
    pub files: Forms<Listing>,
    /// Submodules, with the commit that each is pinned to, and repositories that merely lie inside.
    pub nested: Vec<(RelPath, Option<Oid>)>,
    pub left_out: Vec<(RelPath, &'static str)>,
    pub filtered: Vec<RelPath>,
    /// Files that stand as they are on disk, because their filter could not run.
    pub unclean: Vec<RelPath>,
    pub notices: BTreeSet<String>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Cache {
    /// The settings and attributes under which the clean forms were made.
    rules: Vec<u8>,
    files: BTreeMap<RelPath, Seen>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Seen {
    stamp: Stamp,
    staged: Option<Entry>,
    forms: Forms<Entry>,
    filter: Option<String>,
}

/// A path that git lists.
struct Listed {
    path: RelPath,
    staged: Option<Entry>,
    /// Git's tag: `H` for an ordinary tracked file, `S` for skip-worktree, lower case for assume-unchanged.
    tag: u8,
}

impl Scan {
    pub fn working_tree(store: &Store, repo: &Repo) -> Result<Self> {
        repo.place.refuse_if_busy(&repo.root)?;
        let (mut scan, began) = (Self::default(), jiff::Timestamp::now());
        let cache_file = store.cache("files", &[repo.root.as_os_str().as_bytes()]);
        let (found, ignored, cache) = thread::scope(|scope| {
            let rest = scope.spawn(|| {
                let cache = fs::read(&cache_file).ok().and_then(|bytes| wire::decode::<Cache>(&bytes).ok());
                (ignored(repo), cache.unwrap_or_default())
            });
            let found = scan.find(repo);
            let (ignored, cache) = rest.join().expect("listing does not panic");
            (found, ignored, cache)
        });
        let found = found?;
        scan.left_out.extend(ignored?);

        let settings: Vec<_> =
            repo.config.iter().filter(|(k, _)| k.starts_with("core.") || k.starts_with("filter.")).collect();
        let attributes: Vec<_> =
            found.iter().filter(|(file, _)| file.path.name() == ATTRIBUTES).map(|(_, s)| s).collect();
        let rules =
            repo.place.format.digest(&wire::encode(&(settings, repo.attributes(), attributes))).bytes().to_vec();
        let (mut known, mut fresh) = (Vec::new(), Vec::new());
        for (file, stamp) in found {
            match cache.files.get(&file.path) {
                Some(seen) if cache.rules == rules && seen.stamp == stamp && seen.staged == file.staged => {
                    known.push((file.path, seen.clone()));
                }
                _ => fresh.push((file, stamp)),
            }
        }
        let mut now = Cache { rules, files: known.into_iter().collect() };
        scan.read(store, repo, fresh, &mut now.files)?;

        scan.files.exact = now.files.iter().map(|(path, seen)| (path.clone(), seen.forms.exact)).collect();
        let clean = now.files.iter().map(|(path, seen)| (path.clone(), seen.forms.clean));
        let sparse = std::mem::replace(&mut scan.files.clean, clean.collect());
        scan.files.clean.extend(sparse.into_iter().filter(|(path, _)| !clashes(&scan.files.exact, path)));
        let filtered = now.files.iter().filter_map(|(path, seen)| Some((path.clone(), seen.filter.clone()?)));
        scan.note_filters(repo, filtered.collect());

        now.files.retain(|path, seen| is_settled(seen.stamp, began) && scan.unclean.binary_search(path).is_err());
        if now != cache {
            replace(&cache_file, &wire::encode(&now))?;
        }
        Ok(scan)
    }

    /// The files of a commit, as a checkout of it would write them.
    pub fn commit(store: &Store, repo: &Repo, commit: Oid) -> Result<Self> {
        let mut scan = Self { left_out: ignored(repo)?, ..Self::default() };
        let mut clean = read_tree(&store.objects, commit)?;
        if let Some(path) = clean.keys().find(|path| !path.is_safe()) {
            return Err(Error::invalid(format_args!("{commit} holds {path}, which git cannot check out")));
        }
        let submodules = clean.extract_if(.., |_, entry| entry.mode == Mode::Submodule);
        scan.nested = submodules.map(|(path, entry)| (path, Some(entry.oid))).collect();
        if repo.is_partial() && !store.objects.missing(clean.values().map(|entry| entry.oid))?.is_empty() {
            return Err(Error::not_found(format_args!("this partial clone lacks some files of {commit}"))
                .hint("check that commit out, and start the task there"));
        }
        let others = repo.command().args(["ls-files", "-z", "--others", "--exclude-standard"]).run()?;
        scan.left_out
            .extend(records(&others).map(RelPath::new).filter(|p| is_secret(p.as_path())).map(|p| (p, "secret")));
        scan.left_out.retain(|(path, _)| !clean.contains_key(path) && !clashes(&clean, path));

        let converter = Converter { repo, objects: &store.objects, files: &clean, scratch: store.scratch() };
        let rules =
            converter.rules(&clean.iter().filter(|(_, e)| e.mode.is_file()).map(|(p, _)| p).collect::<Vec<_>>())?;
        let mut exact = clean.clone();
        exact.extend(converter.smudge(&rules.keys().map(|path| (path.clone(), clean[path])).collect())?);
        scan.files = Forms { exact, clean };
        scan.note_filters(repo, rules.into_iter().filter_map(|(path, rule)| Some((path, rule.filter()?))).collect());
        Ok(scan)
    }

    /// The files that belong in the snapshot, with their stamps.
    fn find(&mut self, repo: &Repo) -> Result<Vec<(Listed, Stamp)>> {
        let (listed, mut found) = (list(repo)?, Vec::new());
        let stamps = in_parallel(&listed, |files| {
            let mut disk = repo.disk()?;
            Ok(files.iter().map(|file| disk.stamp(&file.path)).collect())
        })?;
        for (file, stamp) in listed.into_iter().zip(stamps) {
            let path = &file.path;
            if let Some(folder) = path.bytes().strip_suffix(b"/") {
                self.nested.push((RelPath::new(folder), None));
                continue;
            }
            let stamp = match stamp {
                Err(error) if file.staged.is_some() => return Err(error).context(format_args!("cannot read {path}")),
                stamp => stamp,
            };
            match (file.staged, stamp) {
                _ if !path.is_safe() => self.left_out.push((file.path, "git cannot hold this name")),
                (_, Err(_)) => self.left_out.push((file.path, "unreadable")),
                (Some(entry), Ok(None)) if file.tag.eq_ignore_ascii_case(&b'S') => {
                    _ = self.files.clean.insert(file.path, entry)
                }
                (_, Ok(None)) => {}
                (Some(Entry { mode: Mode::Submodule, oid }), Ok(Some(stamp))) if stamp.is_folder() => {
                    self.nested.push((file.path, Some(oid)));
                }
                // Git lists what is in a folder that took a file's place, unless the folder is a repository.
                (_, Ok(Some(stamp))) if stamp.is_folder() => {
                    if path.under(&repo.root).join(".git").exists() {
                        self.nested.push((file.path, None));
                    }
                }
                (_, Ok(Some(stamp))) if stamp.git_mode().is_none() => {
                    self.left_out.push((file.path, "not a regular file"))
                }
                (None, _) if is_secret(path.as_path()) => self.left_out.push((file.path, "secret")),
                (None, Ok(Some(stamp))) if stamp.size > MAX_FILE => self.left_out.push((file.path, "too large")),
                (_, Ok(Some(stamp))) => found.push((file, stamp)),
            }
        }
        self.nested.sort();
        self.nested.dedup();
        Ok(found)
    }

    /// Stores the files that are new or changed, in both forms, and adds them to `seen`.
    fn read(
        &mut self,
        store: &Store,
        repo: &Repo,
        fresh: Vec<(Listed, Stamp)>,
        seen: &mut BTreeMap<RelPath, Seen>,
    ) -> Result<()> {
        let objects = &store.objects;
        let staged: Listing = fresh.iter().filter_map(|(file, _)| Some((file.path.clone(), file.staged?))).collect();
        let missing = objects.missing(staged.values().map(|entry| entry.oid))?;
        let stored = |file: &Listed| file.staged.filter(|entry| !missing.contains(&entry.oid));
        let entries = in_parallel(&fresh, |files| {
            let mut disk = repo.disk()?;
            let mut read = |file: &Listed| {
                // Most files are as they were committed, and so came with the history.
                if let Some(stored) = stored(file)
                    && let entry = disk.read(&file.path)?.hash(objects.format)?
                    && entry.oid == stored.oid
                {
                    return Ok(Some(entry));
                }
                let content = match disk.read(&file.path) {
                    Err(_) if file.staged.is_none() => return Ok(None),
                    content => content?,
                };
                io::Result::Ok(Some(Entry {
                    mode: content.mode,
                    oid: objects.write_from("blob", content.size, content.bytes)?,
                }))
            };
            files
                .iter()
                .map(|(file, _)| read(file).with_context(|| format!("cannot take a snapshot of {}", file.path)))
                .collect()
        })?;

        let mut read = Vec::new();
        for ((file, stamp), exact) in fresh.iter().zip(entries) {
            let Some(exact) = exact else {
                self.left_out.push((file.path.clone(), "unreadable"));
                continue;
            };
            let staged_mode = file.staged.map(|entry| entry.mode).filter(|mode| *mode != Mode::Submodule);
            let keeps_mode = exact.mode.is_file() && repo.flag("core.filemode") == Some(false);
            let mode = if keeps_mode { staged_mode.unwrap_or(Mode::File) } else { exact.mode };
            let forms = Forms { exact, clean: Entry { mode, ..exact } };
            seen.insert(file.path.clone(), Seen { stamp: *stamp, staged: file.staged, forms, filter: None });
            read.extend(exact.mode.is_file().then_some((file, stored(file))));
        }
        self.convert(store, repo, &read, &staged, seen)
    }

    /// Finds the clean forms of files that were just read. Each comes with its staged form, if the store has that.
    fn convert(
        &mut self,
        store: &Store,
        repo: &Repo,
        read: &[(&Listed, Option<Entry>)],
        staged: &Listing,
        seen: &mut BTreeMap<RelPath, Seen>,
    ) -> Result<()> {
        let attributes = seen.iter().filter(|(path, _)| path.name() == ATTRIBUTES);
        let attributes = attributes.map(|(path, seen)| (path.clone(), seen.forms.exact)).collect();
        let converter = Converter { repo, objects: &store.objects, files: &attributes, scratch: store.scratch() };
        let rules = converter.rules(&read.iter().map(|(file, _)| &file.path).collect::<Vec<_>>())?;
        if rules.is_empty() {
            return Ok(());
        }
        let edited = repo.command().args(["diff-files", "-z", "--name-only", "--ignore-submodules"]).run()?;
        let edited: HashSet<_> = records(&edited).collect();
        let mut todo = BTreeMap::new();
        for (file, stored) in read {
            let Some(rule) = rules.get(&file.path) else { continue };
            let seen = seen.get_mut(&file.path).expect("was just added");
            seen.filter = rule.clone().filter();
            // Where the user's index knows the clean form, gigabytes of LFS files need not be filtered again.
            let untouched = file.tag == b'H' && !edited.contains(file.path.bytes());
            match stored.filter(|entry| untouched || entry.oid == seen.forms.exact.oid) {
                Some(entry) => seen.forms.clean.oid = entry.oid,
                None => _ = todo.insert(file.path.clone(), (seen.forms.exact, rule)),
            }
        }
        let (clean, trouble) = converter.clean_what_can_be(&todo, staged);
        for path in todo.into_keys() {
            match clean.get(&path) {
                Some(entry) => seen.get_mut(&path).expect("was just added").forms.clean.oid = entry.oid,
                None => self.unclean.push(path),
            }
        }
        self.notices
            .extend(trouble.map(|error| format!("{} could not be converted for git: {error}", some_of(&self.unclean))));
        Ok(())
    }

    fn note_filters(&mut self, repo: &Repo, filtered: Vec<(RelPath, String)>) {
        for name in filtered.iter().map(|(_, name)| name).collect::<BTreeSet<_>>() {
            if let Some(why) = crate::filter::obstacle(repo, name) {
                self.notices
                    .insert(format!("the `{name}` filter cannot run ({why}), so its files are taken as they are"));
            }
        }
        let is_pointer =
            |(path, name): &&(RelPath, String)| name == "lfs" && self.files.exact[path] == self.files.clean[path];
        let pointers: Vec<_> = filtered
            .iter()
            .filter(is_pointer)
            .map(|(path, _)| path)
            .filter(|p| self.unclean.binary_search(p).is_err())
            .collect();
        if !pointers.is_empty() {
            self.notices.insert(format!(
                "only an LFS pointer is here for {}; `git lfs pull` fetches the content",
                some_of(&pointers)
            ));
        }
        self.filtered = filtered.into_iter().map(|(path, _)| path).collect();
    }
}

/// A file that was written within the clock's last tick could be written again and keep its stamp.
fn is_settled(stamp: Stamp, began: jiff::Timestamp) -> bool {
    let tick = if stamp.ctime.1 == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
    jiff::Timestamp::new(stamp.ctime.0, stamp.ctime.1 as i32).is_ok_and(|ctime| ctime < began - tick)
}

/// Tracked files, and untracked ones that are not ignored. A nested repository ends with `/`.
fn list(repo: &Repo) -> Result<Vec<Listed>> {
    let output = repo.command().args(["ls-files", "-zsv", "--cached", "--others", "--exclude-standard"]).run()?;
    if records(&output).nth(MAX_FILES).is_some() {
        return Err(Error::limit(format_args!("{} holds more than {MAX_FILES} files", repo.root.display()))
            .hint("start in a smaller folder, or add what the task does not need to .gitignore"));
    }
    let parse = |record: &[u8]| {
        if let Some(path) = record.strip_prefix(b"? ") {
            return Ok(Listed { path: RelPath::new(path), staged: None, tag: b'?' });
        }
        let ([tag, mode, oid, stage], path) = fields(record)?;
        if stage != b"0" {
            return Err(
                Error::conflict(format_args!("{path} has a merge conflict")).hint("resolve it, and `git add` the file")
            );
        }
        Ok(Listed { path, staged: Some(Entry::parse(mode, oid)?), tag: tag[0] })
    };
    records(&output).map(parse).collect()
}

/// Ignored files. An ignored folder is named, and not entered.
fn ignored(repo: &Repo) -> Result<Vec<(RelPath, &'static str)>> {
    let output =
        repo.command().args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]).run()?;
    let paths: Vec<_> = records(&output).map(|path| RelPath::new(path.strip_suffix(b"/").unwrap_or(path))).collect();
    // A folder that is not ignored itself is listed too when all its files are, just before them.
    let holds_next = |at: usize| paths.get(at + 1).is_some_and(|next| next.inside(&paths[at]).is_some());
    Ok((0..paths.len()).filter(|&at| !holds_next(at)).map(|at| (paths[at].clone(), "ignored")).collect())
}
