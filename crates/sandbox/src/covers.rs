//! Mounts over parts of a project that is the user's own folder.

use std::collections::BTreeSet;

use errand_api::{Error, Result, Tier};

use crate::{Mount, Policy};

/// Adds the covers to the mounts. Each folder on the way to one becomes a mount point too, as then it cannot be renamed
/// away and made afresh without its cover.
pub(crate) fn apply(policy: &Policy) -> Result<Policy> {
    let (mut covered, mut pinned) = (policy.clone(), BTreeSet::new());
    let (project, writable) = (&policy.project, policy.tier == Tier::Workspace);
    let sealed = seal(policy)?;
    for cover in policy.covers.iter().chain(&sealed) {
        if let Ok(path) = cover.target.strip_prefix(&project.target) {
            let place = project.source.join(path);
            // Bubblewrap would make what is missing, and follow a link.
            if place.symlink_metadata().is_err() {
                continue;
            } else if !place.canonicalize().is_ok_and(|real| real == place) {
                return Err(Error::denied(format_args!("{} has become a link", place.display())));
            }
            pinned.extend(path.ancestors().skip(1).filter(|folder| writable && folder.parent().is_some()));
        }
        covered.mounts.push(Mount { writable: cover.writable && writable, ..cover.clone() });
    }
    let pin = |folder| Mount { source: project.source.join(folder), target: project.target.join(folder), writable };
    covered.mounts.extend(pinned.into_iter().map(pin));
    Ok(covered)
}

/// Covers the project's `.git` with itself, read-only, unless something else covers it.
fn seal(policy: &Policy) -> Result<Option<Mount>> {
    let (source, target) = (policy.project.source.join(".git"), policy.project.target.join(".git"));
    if !policy.seal_git || policy.tier != Tier::Workspace || policy.covers.iter().any(|cover| cover.target == target) {
        return Ok(None);
    } else if source.is_symlink() {
        return Err(Error::denied(format_args!("{} is a link, which a sandbox could replace", source.display()))
            .hint("use `--sandbox read-only`, or a task, which works on a clone"));
    }
    Ok(Some(Mount { source, target, writable: false }))
}
