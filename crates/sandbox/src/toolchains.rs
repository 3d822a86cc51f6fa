//! Finds what must be visible, read-only, for the owner's programs to run inside as they do outside (B6).

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::environment::CERTIFICATES;
use crate::guard::Guard;
use crate::{Host, Policy};

#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store",
    "/sys/devices/system/cpu",
];

/// Version managers: the variable that moves each, and its usual place in the home.
const MANAGERS: &[(&str, &str)] = &[
    ("RUSTUP_HOME", ".rustup"),
    ("NVM_DIR", ".nvm"),
    ("FNM_DIR", ".local/share/fnm"),
    ("VOLTA_HOME", ".volta"),
    ("NODENV_ROOT", ".nodenv"),
    ("PYENV_ROOT", ".pyenv"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("RBENV_ROOT", ".rbenv"),
    ("GOENV_ROOT", ".goenv"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("SDKMAN_DIR", ".sdkman"),
    ("ELAN_HOME", ".elan"),
    ("DOTNET_ROOT", ""),
    ("GOROOT", ""),
    ("JAVA_HOME", ""),
];

/// A folder above `bin` that has one of these is an installation and nothing else.
const MARKS: &[&str] = &["pyvenv.cfg", "conda-meta", "Cellar", "go.env", "pkg/tool", "lib/modules", "include/node"];
/// What a program in `bin` may need of any other folder above it.
const SIBLINGS: &[&str] = &["lib", "lib64", "libexec", "include", "share"];
/// Credentials that people keep at the top of an installation.
const CREDENTIALS: &[&str] = &[".env", ".netrc", ".npmrc", ".condarc", "credentials", "credentials.toml"];

/// Has pyenv rewrite its shims after each `pip install`, and fail the command because they are read-only.
const REHASH_HOOK: &str = "pyenv.d/exec";

pub(crate) fn passes(name: &str) -> bool {
    MANAGERS.iter().any(|(variable, _)| *variable == name)
}

pub(crate) fn reads(name: &str) -> bool {
    name == "WSL_DISTRO_NAME"
}

/// The parts of the host that every sandbox of this owner sees.
#[derive(Debug, Default)]
pub(crate) struct View {
    /// Folders and files, none inside another.
    pub shown: BTreeSet<PathBuf>,
    /// The links that lead to them, with what each says.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// What is covered up inside them, and whether it is a folder.
    pub hidden: BTreeMap<PathBuf, bool>,
}

pub(crate) fn survey(host: &Host, policy: &Policy, guard: &Guard) -> View {
    let mut survey = Survey { host, policy, guard, view: View::default(), seen: BTreeSet::new() };
    // Root could read the secrets of whatever is installed in /opt, so it gets only what its PATH leads to.
    let optional = (!rustix::process::geteuid().is_root()).then_some("/opt");
    for folder in SYSTEM.iter().copied().chain(optional) {
        let real = survey.follow(Path::new(folder));
        survey.view.shown.extend(real);
    }
    if let Some(home) = host.variable("HOME") {
        survey.follow(home);
    }
    for (variable, usual) in MANAGERS.iter().filter(|_| policy.toolchains) {
        let usual = (!usual.is_empty()).then(|| host.locate(usual));
        host.variable(variable).or(usual.as_deref()).inspect(|folder| survey.show(folder));
    }
    for name in CERTIFICATES {
        host.variable(name).inspect(|path| survey.show(path));
    }
    // Windows drives are on every PATH under WSL.
    let windows = |folder: &Path| host.env.contains_key("WSL_DISTRO_NAME") && folder.starts_with("/mnt");
    host.path().filter(|folder| policy.toolchains && !windows(folder)).for_each(|folder| survey.path_entry(folder));
    for program in &policy.programs {
        survey.program(program);
        interpreter(program).inspect(|interpreter| survey.program(interpreter));
    }
    survey.finish()
}

struct Survey<'a> {
    host: &'a Host,
    policy: &'a Policy,
    guard: &'a Guard,
    view: View,
    seen: BTreeSet<PathBuf>,
}

impl Survey<'_> {
    /// Resolves a path and keeps its links. One that passes where a sandbox can write leads nowhere, or a sandbox could
    /// choose what the next one sees.
    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        fs::metadata(path).ok()?;
        let (mut real, mut rest, mut links) = (PathBuf::new(), path.to_owned(), Vec::new());
        loop {
            let mut parts = rest.components();
            let Some(part) = parts.next() else { break };
            let mut next = parts.as_path().to_owned();
            match part {
                Component::ParentDir => drop(real.pop()),
                Component::CurDir => {}
                part => real.push(part),
            }
            if self.policy.exposes(&real) || links.len() > 40 {
                return None;
            }
            if let Ok(target) = fs::read_link(&real) {
                next = target.join(next);
                links.push((real.clone(), target));
                real.pop();
            }
            rest = next;
        }
        self.view.links.extend(links);
        Some(real)
    }

    fn is_shown(&self, real: &Path) -> bool {
        real.ancestors().any(|folder| self.view.shown.contains(folder))
    }

    fn show(&mut self, path: &Path) {
        let Some(real) = self.follow(path) else { return };
        if !self.is_shown(&real) && !self.policy.project.target.starts_with(&real) && self.guard.admits_toolchain(&real)
        {
            self.view.shown.insert(real);
        }
    }

    fn path_entry(&mut self, folder: &Path) {
        let Some(real) = self.follow(folder) else { return };
        // The distribution's own folders are large, and their links stay within the system.
        let packaged = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].iter().any(|system| real == Path::new(system));
        if packaged || !self.seen.insert(real.clone()) {
            return;
        }
        self.installation(&real);
        if !self.is_shown(&real) {
            return;
        }
        for entry in fs::read_dir(&real).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink())
                && fs::read_link(entry.path()).is_ok_and(|target| target.components().count() > 1)
            {
                self.program(&entry.path());
            }
        }
    }

    fn program(&mut self, path: &Path) {
        let Some(real) = self.follow(path).filter(|real| !self.is_shown(real) && real.is_file()) else { return };
        let folder = real.parent().unwrap_or(&real);
        if folder.ends_with("bin") || folder.iter().any(|part| part == "node_modules") {
            self.installation(folder);
        }
        self.show(&real);
    }

    /// Shows a folder of programs, and as much around it as they need.
    fn installation(&mut self, folder: &Path) {
        if self.is_shown(folder) {
            return;
        }
        if let Some(packages) = folder.ancestors().filter(|folder| folder.ends_with("node_modules")).last() {
            self.show(packages);
        } else if let Some(prefix) = folder.parent().filter(|prefix| *prefix != self.host.home) {
            if folder.ends_with("shims") || MARKS.iter().any(|mark| prefix.join(mark).exists()) {
                self.show(prefix);
            } else if prefix == self.host.home.join(".local") {
                // Its `share` is where every program keeps the user's data.
                self.show(&prefix.join("lib"));
            } else if folder.ends_with("bin") {
                SIBLINGS.iter().for_each(|name| self.show(&prefix.join(name)));
            }
        }
        self.show(folder);
    }

    fn finish(self) -> View {
        let View { shown, mut links, .. } = self.view;
        let inside = |path: &Path| path.ancestors().skip(1).any(|folder| shown.contains(folder));
        links.retain(|link, _| !inside(link));
        let secrets = self.guard.secrets().filter(|path| inside(path) && *path != self.host.home).map(PathBuf::from);
        let toolchains = shown.iter().filter(|path| !SYSTEM.iter().any(|system| path.starts_with(system)));
        let files = toolchains.flat_map(|folder| CREDENTIALS.iter().map(|name| folder.join(name)));
        let mut hidden = BTreeMap::<PathBuf, bool>::new();
        let hooks = shown.iter().map(|folder| folder.join(REHASH_HOOK)).filter(|path| path.is_dir());
        for path in secrets.chain(files.filter(|path| path.is_file())).chain(hooks).collect::<BTreeSet<_>>() {
            let covered = path.starts_with(&self.host.home) && inside(&self.host.home)
                || hidden.keys().any(|above| path.starts_with(above));
            if !covered && fs::canonicalize(&path).is_ok_and(|real| real == path) {
                hidden.insert(path.clone(), path.is_dir());
            }
        }
        View { shown: shown.iter().filter(|path| !inside(path)).cloned().collect(), links, hidden }
    }
}

/// The program that a script's first line names.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = [0; 256];
    let length = script.is_file().then(|| fs::File::open(script))?.ok()?.read(&mut start).ok()?;
    let line = String::from_utf8_lossy(start[..length].strip_prefix(b"#!")?);
    line.split_whitespace().next().map(PathBuf::from).filter(|path| path.is_absolute())
}
