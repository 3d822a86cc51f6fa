//! Package caches that are warm from the start, and that no sandbox can change for another or for the owner (B2).

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use errand_api::{Context, Error, Result};

use crate::guard::Guard;
use crate::layout::{CACHES, Layout, Part};
use crate::{Host, Policy, home_dir};

/// The parts of the owner's caches that hold packages and nothing else. Their neighbours hold URLs, request headers and
/// git remotes, where a login can be.
const OWNERS: &[&str] = &[
    ".cargo/registry",
    ".npm/_cacache/content-v2",
    ".yarn/berry/cache",
    ".cache/pip/wheels",
    "go/pkg/mod/cache/download",
];

impl Host {
    /// Whether [`Policy::owners_caches`] would show anything.
    pub fn has_caches(&self) -> bool {
        OWNERS.iter().any(|place| self.locate(place).is_dir())
    }
}

/// Adds a copy-on-write view of each of the owner's caches that would otherwise start empty.
pub(crate) fn add_owners(layout: &mut Layout, host: &Host, policy: &Policy, guard: &Guard) {
    for place in OWNERS.iter().filter(|_| policy.owners_caches && !policy.is_strict()) {
        let (target, usual) = (host.home.join(place), host.locate(place));
        let is_taken = layout.iter().any(|(other, _)| {
            other.starts_with(&target)
                || target.starts_with(other) && other.starts_with(&host.home) && *other != host.home
        });
        let layer = policy.dir.join("layers/owners").join(place.replace('/', "-"));
        let is_copied = !layer.exists() && home_dir(&policy.dir).join(place).exists();
        // Where a sandbox can write, it could put a link to anything.
        let is_trusted = |real: &PathBuf| {
            real.is_dir() && !policy.exposes(&usual) && !policy.exposes(real) && guard.admit(real).is_ok()
        };
        if let Some(lower) = fs::canonicalize(&usual).ok().filter(|real| !is_taken && !is_copied && is_trusted(real)) {
            layout.push((target, Part::Layered { lower, upper: layer.join("upper"), work: layer.join("work") }));
        }
    }
    layout.sort_by(|(one, _), (other, _)| one.cmp(other));
}

/// Stands in for [`crate::Caches::Private`] where there are no overlays. No sandbox may have used `dir` yet. It blocks.
pub fn copy_caches(warm: &Path, dir: &Path) -> Result<()> {
    for (name, place) in CACHES.iter().filter(|(name, _)| warm.join(name).is_dir()) {
        let to = home_dir(dir).join(place);
        fs::create_dir_all(&to).context("cannot copy the warm caches")?;
        let copied = Command::new("/bin/cp").arg("-a").arg(warm.join(name).join(".")).arg(to).output();
        let copied = copied.context("cannot run cp")?;
        if !copied.status.success() {
            let said = String::from_utf8_lossy(&copied.stderr);
            return Err(Error::failed(format!("cannot copy the warm caches: {}", said.lines().next().unwrap_or(""))));
        }
    }
    Ok(())
}
