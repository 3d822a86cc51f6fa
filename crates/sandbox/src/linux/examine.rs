//! What this machine gives a sandbox, for `doctor`.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use errand_api::{Context, Finding, Result};

use super::{bwrap, cgroup, confine};
use crate::Host;

impl Host {
    /// Tries what a sandbox needs. `state` is the folder that holds sandboxes. It blocks for some milliseconds.
    pub fn examine(&self, state: &Path) -> Vec<Finding> {
        let mut findings = Vec::new();
        match self.bwrap(&["--version"]) {
            Err(error) => findings.push(Finding::error("bubblewrap", error)),
            Ok(version) => {
                findings.push(Finding::ok("bubblewrap", version.trim()));
                match self.probe(&["--proc", "/proc", "--dev", "/dev"]) {
                    Err(error) => findings.push(Finding::error("user namespaces", error)),
                    Ok(()) => findings.extend([Finding::ok("user namespaces", "allowed"), self.overlays(state)]),
                }
            }
        }
        findings.extend([seccomp(), landlock(confine::landlock_version()), self.limits()]);
        if rustix::process::geteuid().is_root() {
            let message = "root's secrets are covered up in /etc and /usr/local/etc but not elsewhere in /usr, and a \
                           sandbox sees only the parts of /opt that PATH leads to";
            findings.push(Finding::warning("account", message, "run errand as an ordinary user"));
        }
        findings
    }

    /// Whether [`crate::Caches::Private`] works for sandboxes in the folder `state`, whose file system has a say. It
    /// blocks for some milliseconds.
    pub fn has_overlays(&self, state: &Path) -> bool {
        let folder = state.join(format!("probe-{}", super::unique()));
        let layers = ["lower", "upper", "work"].map(|name| folder.join(name).to_string_lossy().into_owned());
        let [lower, upper, work] = &layers;
        let works = layers.iter().all(|layer| fs::create_dir_all(layer).is_ok())
            && self.probe(&["--overlay-src", lower, "--overlay", upper, work, lower]).is_ok();
        // The kernel leaves an empty folder there that nobody may open.
        let _ = fs::remove_dir(folder.join("work/work"));
        let _ = fs::remove_dir_all(&folder);
        works
    }

    /// A command that runs its further arguments in a systemd user scope, where sandboxes get cgroups. There is none
    /// where they get them anyway, or where `user` does not linger: systemd would end the scope at their logout.
    pub fn scope(&self, user: &str) -> Option<Command> {
        let runtime = self.variable("XDG_RUNTIME_DIR").filter(|folder| folder.join("systemd/private").exists())?;
        let needs = [Path::new("/sys/fs/cgroup/cgroup.controllers"), &Path::new("/var/lib/systemd/linger").join(user)];
        let wanted = needs.iter().all(|path| path.is_file()) && cgroup::delegated().is_none();
        let program = self.find("systemd-run").filter(|_| wanted)?;
        let command = || {
            let mut command = Command::new(&program);
            command.env_clear().env("XDG_RUNTIME_DIR", runtime).args([
                "--user",
                "--scope",
                "--collect",
                "--quiet",
                "--",
            ]);
            command
        };
        command().arg("/bin/true").output().is_ok_and(|probe| probe.status.success()).then(command)
    }

    fn bwrap(&self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(bwrap::find(self, |_| true)?);
        let output = command.args(arguments).env_clear().stdin(Stdio::null()).output().context("cannot run bwrap")?;
        if !output.status.success() {
            return Err(bwrap::failure(&String::from_utf8_lossy(&output.stderr), bwrap::sysctl));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn probe(&self, mounts: &[&str]) -> Result<()> {
        self.bwrap(&[&bwrap::ISOLATE[..], &["--ro-bind", "/", "/"], mounts, &["/bin/sh", "-c", ":"]].concat()).map(drop)
    }

    fn overlays(&self, state: &Path) -> Finding {
        if self.has_overlays(state) {
            return Finding::ok("overlays", "tasks can share warm caches");
        }
        let fix = "use bubblewrap 0.11 and Linux 5.11, and keep errand's state on a local disk";
        Finding::warning(
            "overlays",
            "your own package caches are not shared, and a set-up's are copied for each task",
            fix,
        )
    }

    fn limits(&self) -> Finding {
        let always = "file size and the strict tier's scratch space";
        if cgroup::delegated().is_some() {
            return Finding::ok(
                "limits",
                format_args!("hard: memory, processes, {always}; watched: other scratch space"),
            );
        }
        let message = if confine::counts_processes_apart() && !rustix::process::geteuid().is_root() {
            format!("hard: processes, {always}; watched, so briefly passable: memory, other scratch space")
        } else {
            format!("hard: {always}; watched, so briefly passable: memory, processes, other scratch space")
        };
        let fix = "for hard limits, use cgroup v2, run `loginctl enable-linger`, and stop errand's server once";
        Finding::warning("limits", message, fix)
    }
}

fn seccomp() -> Finding {
    if fs::exists("/proc/sys/kernel/seccomp/actions_avail").unwrap_or_default() {
        return Finding::ok("seccomp", "system calls are filtered");
    }
    let error = errand_api::Error::failed("this kernel cannot filter system calls, so no sandbox starts");
    Finding::error("seccomp", error.hint("use a kernel built with CONFIG_SECCOMP_FILTER"))
}

fn landlock(version: libc::c_long) -> Finding {
    let sockets = "a daemon's socket that lies in a project or mount can be reached";
    match version {
        9.. => Finding::ok("Landlock", format_args!("version {version}")),
        2.. => Finding::warning(
            "Landlock",
            format_args!("version {version} guards writes, but {sockets}"),
            "keep such sockets elsewhere, or use a kernel with Landlock version 9",
        ),
        _ => Finding::warning(
            "Landlock",
            format_args!("missing, so the mounts alone guard writes, and {sockets}"),
            "use Linux 5.19 or later, with `landlock` in its `lsm=` boot parameter",
        ),
    }
}
