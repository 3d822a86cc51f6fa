//! The owner's machine, as their environment described it when they called.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use errand_api::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use crate::egress::UpstreamProxy;
use crate::guard::{self, Guard};
use crate::{environment, toolchains};

/// Keeps only the variables that a sandbox depends on. The password of the owner's proxy is the one secret among them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    pub(crate) env: BTreeMap<String, String>,
    /// With links resolved.
    pub(crate) home: PathBuf,
    pub(crate) private: Vec<PathBuf>,
    pub(crate) errand: PathBuf,
    pub(crate) proxy: UpstreamProxy,
    /// Programs on PATH that must not be taken for bubblewrap.
    pub(crate) suspects: Vec<PathBuf>,
}

impl Host {
    /// `env` is the owner's environment, `private` has errand's state and settings folders, and `errand` is this binary.
    pub fn new(env: &BTreeMap<String, String>, private: Vec<PathBuf>, errand: PathBuf) -> Result<Self> {
        let home = env.get("HOME").map(PathBuf::from).filter(|home| home.is_absolute()).or_else(std::env::home_dir);
        let home = home.ok_or_else(|| Error::invalid("HOME is not set").hint("set it to your home folder"))?;
        let home = fs::canonicalize(&home).unwrap_or(home);
        // Containers give an unknown user the home `/`, which nothing can be mounted over.
        let home = if home.parent().is_none() { "/home/errand".into() } else { home };
        let needed = |name: &str| environment::passes(name) || guard::reads(name) || toolchains::reads(name);
        let proxy = UpstreamProxy::new(env);
        let env = env.iter().filter(|(name, value)| needed(name) && !value.is_empty());
        let env = env.map(|(name, value)| (name.clone(), value.clone())).collect();
        Ok(Self { env, home, private, errand, proxy, suspects: Vec::new() })
    }

    /// Passes over a bubblewrap that a sandbox may have written, as it would run outside (P9).
    #[must_use]
    pub fn suspecting(self, is_exposed: impl Fn(&Path) -> bool) -> Self {
        Self { suspects: self.find_all("bwrap").take_while(|path| is_exposed(path)).collect(), ..self }
    }

    /// The real path of a folder that may be a project or a mount (P3).
    pub fn admit(&self, folder: &Path) -> Result<PathBuf> {
        let real = real_path(folder)?;
        Guard::new(self).admit(&real)?;
        Ok(real)
    }

    /// Refuses a path in errand's state, a store of credentials or a system folder. It need not exist, and must have
    /// no links in it.
    pub fn check_reachable(&self, real: &Path) -> Result<()> {
        Guard::new(self).check_reachable(real)
    }

    /// The owner's home, which is also where the private home appears inside.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Where a program is on the owner's PATH. It has the same path inside.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        self.find_all(program).next()
    }

    pub(crate) fn find_all(&self, program: &str) -> impl Iterator<Item = PathBuf> {
        let searched = program.starts_with('/') || !program.contains('/');
        self.path().filter(move |_| searched).map(move |folder| folder.join(program)).filter(|path| {
            path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
        })
    }

    /// The owner's PATH, less the entries that depend on the working directory.
    pub(crate) fn path(&self) -> impl Iterator<Item = &Path> {
        let path = self.env.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
        path.split(':').map(Path::new).filter(|folder| folder.is_absolute())
    }

    /// The absolute path that a variable holds.
    pub(crate) fn variable(&self, name: &str) -> Option<&Path> {
        self.env.get(name).map(Path::new).filter(|path| path.is_absolute())
    }

    /// Where the owner keeps what is by default at `relative` in their home.
    pub(crate) fn locate(&self, relative: &str) -> PathBuf {
        let moved = guard::MOVED.iter().find_map(|(usual, name)| {
            let rest = Path::new(relative).strip_prefix(usual).ok()?;
            Some(self.variable(name)?.components().chain(rest.components()).collect())
        });
        moved.unwrap_or_else(|| self.home.join(relative))
    }
}

pub(crate) fn real_path(path: &Path) -> Result<PathBuf> {
    match fs::canonicalize(path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
            Err(Error::not_found(format_args!("{} does not exist", path.display())).hint("check the path"))
        }
        found => found.with_context(|| format!("cannot open {}", path.display())),
    }
}
