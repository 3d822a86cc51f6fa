//! Bubblewrap's arguments, and what its failures mean.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use errand_api::{Error, Inert, Result};

use crate::Host;
use crate::layout::{Layout, Part};

const INSTALL: &str = "`sudo apt install bubblewrap` (Debian, Ubuntu), `sudo dnf install bubblewrap` (Fedora) or \
                       `sudo pacman -S bubblewrap` (Arch)";

pub const ISOLATE: [&str; 5] = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-net"];

pub fn find(host: &Host, trusted: impl FnMut(&PathBuf) -> bool) -> Result<PathBuf> {
    host.find_all("bwrap").filter(|path| !host.suspects.contains(path)).find(trusted).ok_or_else(|| {
        Error::failed("the sandbox cannot start: bubblewrap (`bwrap`) is not on your PATH")
            .hint(format_args!("install it with {INSTALL}"))
    })
}

/// Only a size and a layer need more than bubblewrap 0.4.
pub fn arguments(layout: &Layout, root: bool) -> Vec<OsString> {
    let mut arguments: Vec<OsString> = ISOLATE.map(OsString::from).into();
    let mut add = |words: &[&dyn AsRef<OsStr>]| arguments.extend(words.iter().map(|word| word.as_ref().to_owned()));
    add(&[&"--as-pid-1", &"--chdir", &"/", &"--cap-drop", &"ALL"]);
    if root {
        // The stage covers up what only root can read, and gives these up before the program starts.
        add(&[&"--cap-add", &"CAP_SYS_ADMIN", &"--cap-add", &"CAP_SETPCAP"]);
    }
    for (target, part) in layout {
        match part {
            Part::Shown(source) => add(&[&"--ro-bind", source, target]),
            Part::Named { source, writable } | Part::Private { source, writable } => {
                add(&[if *writable { &"--bind" } else { &"--ro-bind" }, source, target]);
            }
            Part::Layered { lower, upper, work } => add(&[&"--overlay-src", lower, &"--overlay", upper, work, target]),
            Part::Memory(Some(size)) => add(&[&"--size", &size.to_string(), &"--tmpfs", target]),
            Part::Memory(None) | Part::Hidden { folder: true } => add(&[&"--tmpfs", target]),
            Part::Hidden { folder: false } => add(&[&"--ro-bind", &"/dev/null", target]),
            Part::Link(to) => add(&[&"--symlink", to, target]),
            Part::Processes => add(&[&"--proc", target]),
            Part::Devices => add(&[&"--dev", target]),
        }
    }
    // These are folders in memory, which nothing else would bound.
    for (target, _) in layout.iter().filter(|(_, part)| matches!(part, Part::Devices | Part::Hidden { folder: true })) {
        add(&[&"--remount-ro", target]);
    }
    add(&[&"--remount-ro", &"/"]);
    arguments
}

/// `setting` reads a file in `/proc/sys`.
pub fn failure(words: &str, setting: impl Fn(&str) -> Option<String>) -> Error {
    let words = words.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("; ");
    let says = |parts: &[&str]| parts.iter().any(|part| words.to_lowercase().contains(part));
    let is = |name, value| setting(name).is_some_and(|found| found.trim() == value);
    let cure: String = if says(&["overlay"]) {
        "warm caches need bubblewrap 0.11, Linux 5.11 and errand's state on a local disk: upgrade, or do without a \
         set-up command"
            .into()
    } else if says(&["unknown option"]) {
        format!("this needs a newer bubblewrap: upgrade it with {INSTALL}")
    } else if says(&["mount proc"]) {
        "this container hides parts of /proc: start it with `--security-opt systempaths=unconfined`".into()
    } else if !says(&["namespace", "uid map", "uid_map", "gid map", "loopback", "unshare", "slave", "pivot_root"]) {
        "run `errand doctor`, which checks what the sandbox needs".into()
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        "AppArmor keeps bubblewrap from making user namespaces. Allow it with: echo 'abi <abi/4.0>, profile bwrap \
         /usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r \
         /etc/apparmor.d/bwrap"
            .into()
    } else if is("kernel/unprivileged_userns_clone", "0") {
        "user namespaces are off: turn them on with `sudo sysctl kernel.unprivileged_userns_clone=1`".into()
    } else if is("user/max_user_namespaces", "0") {
        "user namespaces are off: turn them on with `sudo sysctl user.max_user_namespaces=16384`".into()
    } else {
        "the sandbox needs user namespaces: check `sysctl user.max_user_namespaces` and AppArmor's policy, or start \
         this container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`"
            .into()
    };
    let words = if words.is_empty() { "bubblewrap ended without a word" } else { &words };
    Error::failed(format_args!("the sandbox cannot start: {}", Inert::line(words))).hint(cure)
}

pub fn sysctl(name: &str) -> Option<String> {
    std::fs::read_to_string(format!("/proc/sys/{name}")).ok()
}

#[cfg(test)]
mod tests {
    use errand_api::Tier;

    use super::*;
    use crate::toolchains::View;
    use crate::{Caches, Mount, Policy};

    fn shown(tier: Tier) -> String {
        let env = [("HOME".into(), "/home/ann".into())].into();
        let host = Host::new(&env, Vec::new(), "/opt/errand".into()).unwrap();
        let mount = |source: &str, target: &str| Mount { source: source.into(), target: target.into(), writable: true };
        let mut policy = Policy::new(tier, mount("/state/clone", "/home/ann/app"), "/state/t1");
        policy.mounts.push(mount("/data", "/data"));
        policy.caches = Caches::Private { warm: "/state/warm".into() };
        let view = View {
            shown: ["/usr", "/home/ann/.cargo/bin", "/home/ann/app/bin"].map(Into::into).into(),
            links: [("/bin".into(), "usr/bin".into())].into(),
            hidden: [("/usr/local/cargo/credentials".into(), false)].into(),
        };
        let layout = crate::layout::layout(&host, &policy, &view, 512 << 20, |cache| cache.ends_with("npm"));
        arguments(&layout, false).join(OsStr::new(" ")).to_string_lossy().replace(" --", "\n--")
    }

    #[test]
    fn each_tier_has_its_arguments() {
        for tier in [Tier::Strict, Tier::ReadOnly, Tier::Workspace] {
            insta::assert_snapshot!(tier.to_string(), shown(tier));
        }
    }

    #[test]
    fn b4_the_cure_fits_the_cause() {
        let cure = |words, name: &str, value: &str| {
            failure(words, |asked| asked.ends_with(name).then(|| format!("{value}\n"))).hint.unwrap()
        };
        let denied = "bwrap: setting up uid map: Permission denied";
        assert!(cure(denied, "apparmor_restrict_unprivileged_userns", "1").contains("apparmor_parser"));
        assert!(cure(denied, "/unprivileged_userns_clone", "0").contains("unprivileged_userns_clone=1"));
        assert!(cure("bwrap: Unknown option --overlay-src", "none", "").contains("bubblewrap 0.11"));
        assert!(cure("bwrap: Unknown option --size", "none", "").contains("newer bubblewrap"));
        assert!(cure("", "none", "").contains("errand doctor"));
    }
}
