//! The file system that a sandbox sees, decided with no system call.

use std::path::{Path, PathBuf};

use crate::policy::OWN_BIN;
use crate::toolchains::View;
use crate::{Caches, Host, Mount, Policy, home_dir};

/// Package caches: the name of each in a folder of warm caches, and its place in the home.
pub(crate) const CACHES: &[(&str, &str)] = &[
    ("cache", ".cache"),
    ("cargo-registry", ".cargo/registry"),
    ("cargo-git", ".cargo/git"),
    ("npm", ".npm"),
    ("yarn", ".yarn/berry"),
    ("bun", ".bun/install/cache"),
    ("go", "go/pkg/mod"),
    ("maven", ".m2/repository"),
    ("gradle", ".gradle"),
    ("nuget", ".nuget/packages"),
];

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Part {
    /// A part of the host, read-only.
    Shown(PathBuf),
    /// The project, or a mount that the policy names.
    Named {
        source: PathBuf,
        writable: bool,
    },
    /// A folder that errand keeps for sandboxes, whose content they chose.
    Private {
        source: PathBuf,
        writable: bool,
    },
    /// A view of `lower` whose changes go to `upper`.
    Layered {
        lower: PathBuf,
        upper: PathBuf,
        work: PathBuf,
    },
    /// A folder in memory, of at most this many bytes.
    Memory(Option<u64>),
    Link(PathBuf),
    Hidden {
        folder: bool,
    },
    Processes,
    Devices,
}

impl Part {
    pub fn is_writable(&self) -> bool {
        match self {
            Self::Named { writable, .. } | Self::Private { writable, .. } => *writable,
            Self::Layered { .. } | Self::Memory(_) | Self::Processes | Self::Devices => true,
            Self::Shown(_) | Self::Link(_) | Self::Hidden { .. } => false,
        }
    }
}

/// What goes where, each folder before what lies in it.
pub(crate) type Layout = Vec<(PathBuf, Part)>;

/// `scratch` is the size of the strict tier's folder, and `is_warm` says whether a cache has anything in it.
pub(crate) fn layout(
    host: &Host,
    policy: &Policy,
    view: &View,
    scratch: u64,
    is_warm: impl Fn(&Path) -> bool,
) -> Layout {
    let strict = policy.is_strict();
    let temp = Part::Private { source: policy.dir.join("tmp"), writable: true };
    let mut parts: Layout = vec![
        ("/proc".into(), Part::Processes),
        ("/dev".into(), Part::Devices),
        ("/dev/shm".into(), Part::Memory(strict.then_some(scratch / 8 + 1))),
        ("/tmp".into(), if strict { Part::Memory(Some(scratch)) } else { temp }),
        ("/var/tmp".into(), Part::Link("../tmp".into())),
        (host.home.clone(), Part::Private { source: home_dir(&policy.dir), writable: !strict }),
        (Path::new(OWN_BIN).join("errand"), Part::Shown(host.errand.clone())),
    ];
    // What is mounted beneath /var/tmp needs a real folder above it.
    let named: Vec<Mount> = policy.named().collect();
    let targets = named.iter().map(|mount| &mount.target).chain(&view.shown).chain(view.links.keys());
    if targets.chain([&host.home]).any(|target| target.starts_with("/var/tmp")) {
        parts.retain(|(target, _)| target != Path::new("/var/tmp"));
    }

    parts.extend(view.shown.iter().map(|path| (path.clone(), Part::Shown(path.clone()))));
    parts.extend(view.links.iter().map(|(path, target)| (path.clone(), Part::Link(target.clone()))));
    parts.extend(view.hidden.iter().map(|(path, &folder)| (path.clone(), Part::Hidden { folder })));
    for (name, place) in CACHES.iter().filter(|_| !strict) {
        let (target, layer) = (host.home.join(place), policy.dir.join("layers").join(name));
        if view
            .shown
            .iter()
            .chain(view.links.keys())
            .any(|path| target.starts_with(path) && path.starts_with(&host.home))
        {
            continue;
        }
        match &policy.caches {
            Caches::Fill { warm } => parts.push((target, Part::Private { source: warm.join(name), writable: true })),
            Caches::Private { warm } if is_warm(&warm.join(name)) => {
                let (upper, work) = (layer.join("upper"), layer.join("work"));
                parts.push((target, Part::Layered { lower: warm.join(name), upper, work }));
            }
            _ => {}
        }
    }

    for (link, file) in policy.files.iter().filter_map(|file| Some((file.link.as_ref()?, file))) {
        parts.retain(|(target, _)| target != link);
        parts.push((link.clone(), Part::Link(file.path())));
    }

    // Nothing is mounted inside the project or a named mount, but another named mount.
    parts.retain(|(target, _)| !named.iter().any(|mount| target.starts_with(&mount.target)));
    parts
        .extend(named.into_iter().map(|Mount { source, target, writable }| (target, Part::Named { source, writable })));
    parts.sort_by(|(one, _), (other, _)| one.cmp(other));
    parts
}
