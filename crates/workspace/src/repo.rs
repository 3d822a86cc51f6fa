//! One of the user's repositories: the project's own, or one nested in it. Only `branch` writes to it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use errand_api::{Context, Error, Result};

use crate::disk::Disk;
use crate::exposed::is_trusted;
use crate::git::{Git, Run, records};
use crate::object::{Oid, resolve};
use crate::path::RelPath;
use crate::project::{Project, Repository};
use crate::store::Store;

pub(crate) type Config = BTreeMap<String, String>;

pub(crate) struct Repo {
    pub git: Git,
    /// The outermost project's root.
    pub project: PathBuf,
    pub root: PathBuf,
    pub place: Repository,
    /// Whether the store stands in for it.
    pub is_plain: bool,
    pub config: Config,
}

#[derive(Clone, Copy)]
pub(crate) struct Commit {
    pub id: Oid,
    pub tree: Oid,
}

impl Repo {
    /// The repository at `path` in the project. For a plain folder, and for one that a sandbox may have written,
    /// the store stands in, with its empty index.
    pub fn open(store: &Store, path: &RelPath) -> Result<Self> {
        let (git, root) = (store.objects.git.clone(), path.under(&store.project.root));
        let exposed = store.exposed();
        let own = if path.is_root() {
            store.project.repository.clone()
        } else {
            match exposed.vet(&git, &root)? {
                Some(Project { root: found, repository: Some(place), .. }) if found == root => Some(place),
                Some(_) => return Err(Error::not_found(format_args!("{path} is not checked out"))),
                None => None,
            }
        };
        let own = own.filter(|place| !exposed.holds(&place.common_dir) || is_trusted(&git, &root));
        let (dir, format, is_plain) = (&store.objects.git_dir, store.objects.format, own.is_none());
        let place = own.unwrap_or_else(|| Repository { git_dir: dir.clone(), common_dir: dir.clone(), format });
        if place.format != store.objects.format {
            return Err(Error::invalid(format_args!("{path} uses another hash function than the project")));
        }
        let mut repo = Self { git, project: store.project.root.clone(), root, place, is_plain, config: Config::new() };
        repo.config = Self::read_config(repo.command())?;
        Ok(repo)
    }

    /// Its working tree. A sandbox that is still running could put a link in the place of a nested one.
    pub fn disk(&self) -> Result<Disk> {
        let path = self.root.strip_prefix(&self.project).expect("lies in the project");
        let disk = Disk::open(&self.project)?.beneath(path.as_os_str().as_encoded_bytes());
        disk.with_context(|| format!("cannot open {}", self.root.display()))
    }

    pub fn read_config(mut command: Command) -> Result<Config> {
        let output = command.args(["config", "--list", "-z"]).run()?;
        let setting = |record| {
            let text = String::from_utf8_lossy(record);
            let (key, value) = text.split_once('\n').unwrap_or((&text, "true"));
            (key.to_owned(), value.to_owned())
        };
        Ok(records(&output).map(setting).collect())
    }

    /// A call that can run no filter.
    pub fn command(&self) -> Command {
        let mut command = self.command_in(&self.root);
        crate::filter::configure(&mut command, self, None);
        command
    }

    pub fn command_in(&self, work_tree: &Path) -> Command {
        let mut command = self.git.command(work_tree);
        command.env("GIT_DIR", &self.place.git_dir).env("GIT_WORK_TREE", work_tree);
        command
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        self.config.get(key).map(String::as_str)
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.setting(key).map(|value| !matches!(&*value.to_ascii_lowercase(), "false" | "no" | "off" | "0" | ""))
    }

    pub fn is_partial(&self) -> bool {
        self.config.keys().any(|key| key == "extensions.partialclone" || key.ends_with(".promisor"))
    }

    pub fn commit(&self, name: &str) -> Result<Option<Commit>> {
        let found = resolve(self.command(), &[format!("{name}^{{commit}}"), format!("{name}^{{tree}}")])?;
        let [Some(id), Some(tree)] = found[..] else { return Ok(None) };
        Ok(Some(Commit { id, tree }))
    }

    /// `None` when HEAD is detached.
    pub fn branch(&self) -> Option<String> {
        let head = self.command().args(["symbolic-ref", "-q", "HEAD"]).lines().ok()?.pop()?;
        head.strip_prefix("refs/heads/").map(String::from)
    }

    /// The commits at which a shallow clone's history stops.
    pub fn shallow(&self) -> String {
        fs::read_to_string(self.place.common_dir.join("shallow")).unwrap_or_default()
    }

    /// The ignore rules that are in no `.gitignore`.
    pub fn excludes(&self) -> Vec<u8> {
        self.rules("core.excludesfile", "ignore", "info/exclude")
    }

    /// The attributes that are in no `.gitattributes`.
    pub fn attributes(&self) -> Vec<u8> {
        self.rules("core.attributesfile", "attributes", "info/attributes")
    }

    fn rules(&self, key: &str, default: &str, local: &str) -> Vec<u8> {
        let config_home = self.git.var("XDG_CONFIG_HOME").unwrap_or("~/.config");
        let global = self.expand(self.setting(key).unwrap_or(&format!("{config_home}/git/{default}")));
        let texts = [global, self.place.common_dir.join(local)].map(|file| fs::read(file).unwrap_or_default());
        let texts = texts.iter().map(|text| text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text));
        texts.filter(|text| !text.is_empty()).flat_map(|text| [text, b"\n"].concat()).collect()
    }

    /// A path from the settings, which may start with `~/` or be relative to the working tree.
    pub fn expand(&self, path: &str) -> PathBuf {
        match (path.strip_prefix("~/"), self.git.var("HOME")) {
            (Some(rest), Some(home)) => Path::new(home).join(rest),
            _ => self.root.join(path),
        }
    }
}

pub(crate) fn identity(git: &Git, config: &Config) -> Option<(String, String)> {
    let get = |variable, field| {
        let setting = |section| config.get(&format!("{section}.{field}")).map(String::as_str);
        git.var(variable).or(setting("author")).or(setting("user")).filter(|value| !value.is_empty())
    };
    Some((get("GIT_AUTHOR_NAME", "name")?.into(), get("GIT_AUTHOR_EMAIL", "email").or(git.var("EMAIL"))?.into()))
}

impl Repository {
    /// Half-way through one of these, the working tree is neither the old state nor the new.
    pub fn refuse_if_busy(&self, root: &Path) -> Result<()> {
        let markers = [
            ("rebase-merge", "rebase"),
            ("rebase-apply/applying", "am"),
            ("rebase-apply", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
        ];
        match markers.iter().find(|(marker, _)| self.git_dir.join(marker).exists()) {
            None => Ok(()),
            Some((_, verb)) => {
                Err(Error::conflict(format_args!("{} is in the middle of a git {verb}", root.display()))
                    .hint(format_args!("finish it with `git {verb} --continue`, or drop it with `git {verb} --abort`")))
            }
        }
    }
}
