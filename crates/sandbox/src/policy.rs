//! The one value that describes a sandbox.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use errand_api::{Bytes, Error, Limits, Result, Tier};
use serde::{Deserialize, Serialize};

/// Errand's own folder inside a sandbox.
pub(crate) const OWN: &str = "/run/errand";
/// The folder of the `errand` binary inside a sandbox.
pub(crate) const OWN_BIN: &str = "/run/errand/bin";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    pub writable: bool,
}

/// A secret file, which the sandbox has in memory alone.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryFile {
    /// A relative path.
    pub name: PathBuf,
    pub content: Bytes,
    /// Where a link to it stands.
    pub link: Option<PathBuf>,
}

impl MemoryFile {
    /// Where it is inside.
    pub fn path(&self) -> PathBuf {
        Path::new("/dev/shm/errand").join(&self.name)
    }
}

impl std::fmt::Debug for MemoryFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("MemoryFile").field("name", &self.name).finish_non_exhaustive()
    }
}

/// What the package caches hold at the start. They are always writable, and never the user's own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Caches {
    /// Nothing.
    #[default]
    None,
    /// A copy-on-write view of `warm`, which must not change meanwhile.
    Private { warm: PathBuf },
    /// `warm` itself, for the set-up command on the user's own snapshot.
    Fill { warm: PathBuf },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    /// Never [`Tier::None`].
    pub tier: Tier,
    /// The tier decides whether it is writable.
    pub project: Mount,
    /// Holds the private home, temp and cache layers, from one launch to the next.
    pub dir: PathBuf,
    pub cwd: PathBuf,
    /// Paths from [`crate::Host::admit`], or errand's own parts. The strict tier makes all of them read-only.
    pub mounts: Vec<Mount>,
    /// Errand's own parts, to put over what exists in a project that is the user's own folder.
    pub covers: Vec<Mount>,
    /// Programs whose installation is visible, read-only, wherever it lies.
    pub programs: Vec<PathBuf>,
    /// Whether the owner's version managers, and what their PATH leads to, are visible too.
    pub toolchains: bool,
    /// Added to the clean environment.
    pub env: BTreeMap<String, String>,
    pub files: Vec<MemoryFile>,
    /// Whether standard input is a PTY that becomes the controlling terminal.
    pub terminal: bool,
    /// Keeps the `.git` at the top of a writable project read-only. In the user's own folder, what is written there
    /// would run on the host at their next git command (P9).
    pub seal_git: bool,
    /// Whether there is a proxy. The strict tier has none.
    pub network: bool,
    pub limits: Limits,
    /// Ports to open on the host's loopback.
    pub publish: Vec<u16>,
    pub caches: Caches,
    /// Whether the caches that would start empty start with a copy-on-write view of the packages in the owner's.
    pub owners_caches: bool,
    /// Name and email address.
    pub git_identity: Option<(String, String)>,
}

impl Policy {
    pub fn new(tier: Tier, project: Mount, dir: impl Into<PathBuf>) -> Self {
        Self {
            tier,
            cwd: project.target.clone(),
            project,
            dir: dir.into(),
            mounts: Vec::new(),
            covers: Vec::new(),
            programs: Vec::new(),
            toolchains: true,
            env: BTreeMap::new(),
            files: Vec::new(),
            terminal: false,
            seal_git: false,
            network: tier != Tier::Strict,
            limits: Limits::default(),
            publish: Vec::new(),
            caches: Caches::None,
            owners_caches: false,
            git_identity: None,
        }
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.tier == Tier::Strict
    }

    pub(crate) fn has_proxy(&self) -> bool {
        self.network && !self.is_strict()
    }

    /// The project and the mounts, each as writable as the tier lets it be.
    pub(crate) fn named(&self) -> impl Iterator<Item = Mount> {
        let project = Mount { writable: self.tier == Tier::Workspace, ..self.project.clone() };
        let mount = |mount: &Mount| Mount { writable: mount.writable && !self.is_strict(), ..mount.clone() };
        std::iter::once(project).chain(self.mounts.iter().map(mount))
    }

    /// Whether a sandbox may have chosen what is at `path` on the host.
    pub(crate) fn exposes(&self, path: &Path) -> bool {
        let mounts = std::iter::once(&self.project).chain(self.mounts.iter().filter(|mount| mount.writable));
        mounts.flat_map(|mount| [&mount.source, &mount.target]).any(|folder| path.starts_with(folder))
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.tier == Tier::None {
            return Err(Error::invalid("the tier `none` has no sandbox to prepare"));
        }
        for Mount { target, .. } in self.named() {
            if !target.is_absolute() || target.components().any(|part| part == Component::ParentDir) {
                return Err(Error::invalid(format_args!("{} is not a plain absolute path", target.display())));
            }
        }
        if let Some(mount) = self.mounts.iter().find(|mount| mount.target.starts_with(&self.project.target)) {
            return Err(Error::invalid(format_args!("the mount {} is inside the project", mount.target.display()))
                .hint("leave it out: a mount there would leave phantom files in the project"));
        }
        if self.is_strict() && !self.publish.is_empty() {
            return Err(Error::invalid("the strict tier has no network, so it cannot publish a port")
                .hint("use `--sandbox read-only`"));
        }
        if let Some(port) = self.publish.iter().find(|&&port| port == 0 || port == crate::egress::PORT) {
            return Err(Error::invalid(format_args!("port {port} cannot be published")).hint("use another port"));
        }
        if self.publish.len() > 64 {
            return Err(Error::limit("a sandbox can publish at most 64 ports"));
        }
        if let Some(name) = self.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(Error::invalid(format_args!("{name:?} cannot name an environment variable")));
        }
        let Limits { memory, processes, scratch, .. } = self.limits;
        if [memory, processes, scratch].contains(&Some(0)) {
            return Err(Error::invalid("no program can run with a memory, processes or scratch limit of 0")
                .hint("leave the limit out to get its default"));
        }
        Ok(())
    }
}
