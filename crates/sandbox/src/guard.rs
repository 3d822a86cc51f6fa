//! The places that no sandbox may see (P3).

use std::fs;
use std::path::{Path, PathBuf};

use errand_api::{Error, Result};

use crate::Host;

/// Folders of credentials, relative to a home.
#[rustfmt::skip]
const FOLDERS: &[&str] = &[
    ".ssh", ".gnupg", ".password-store", ".local/share/keyrings", ".local/share/kwalletd", ".config/op", ".config/sops",
    ".aws", ".azure", ".config/gcloud", ".oci", ".config/doctl", ".config/rclone", ".terraform.d",
    ".kube", ".docker", ".config/containers", ".config/gh", ".config/glab-cli", ".config/github-copilot",
    ".claude", ".codex", ".gemini", ".pi", ".local/share/opencode", ".config/opencode",
    ".mozilla", ".config/google-chrome", ".config/chromium",
];

/// Folders of credentials wherever they are.
const KEYS: &[&str] = &[".ssh", ".gnupg"];

/// Files of credentials, in folders that are harmless without them.
#[rustfmt::skip]
const FILES: &[&str] = &[
    ".netrc", ".git-credentials", ".config/git/credentials", ".claude.json", ".npmrc", ".pypirc", ".pgpass",
    ".vault-token", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml",
    ".gradle/gradle.properties", ".cache/huggingface/token", ".local/share/uv/credentials", ".Xauthority",
];

/// Variables that move a folder of the home elsewhere. The more particular come first.
pub(crate) const MOVED: &[(&str, &str)] = &[
    (".gnupg", "GNUPGHOME"),
    (".azure", "AZURE_CONFIG_DIR"),
    (".config/gcloud", "CLOUDSDK_CONFIG"),
    (".docker", "DOCKER_CONFIG"),
    (".config/gh", "GH_CONFIG_DIR"),
    (".claude", "CLAUDE_CONFIG_DIR"),
    (".codex", "CODEX_HOME"),
    (".gemini", "GEMINI_CLI_HOME"),
    (".pi", "PI_CODING_AGENT_DIR"),
    (".cargo", "CARGO_HOME"),
    (".config", "XDG_CONFIG_HOME"),
    (".local/share", "XDG_DATA_HOME"),
];

/// Variables that list files of credentials.
const LISTS: &[&str] =
    &["KUBECONFIG", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "SSH_AUTH_SOCK", "XAUTHORITY"];

/// The kernel's and the daemons' folders.
const SYSTEM: &[&str] = &["/proc", "/sys", "/dev", "/run", "/boot", "/etc", "/tmp/.X11-unix", "/var/lib/docker"];
/// Folders that hold everyone's things. What lies in them can be a project.
const SHARED: &[&str] = &["/home", "/root", "/tmp", "/var/tmp", "/usr"];
/// Where agents install themselves, beside their logins.
const INSTALLATIONS: &[&str] = &[".claude/local", ".codex/packages"];

pub(crate) fn reads(name: &str) -> bool {
    MOVED.iter().any(|(_, moves)| *moves == name)
        || LISTS.contains(&name)
        || matches!(name, "TMPDIR" | "XDG_RUNTIME_DIR" | "HOME")
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Home,
    Shared,
    System,
    State,
    Credentials,
    /// A file of credentials that is not there, so the folders above it are harmless.
    Absent,
}

/// The forbidden places, as they are at this moment, with links resolved.
pub(crate) struct Guard {
    places: Vec<(PathBuf, Kind)>,
    installations: Vec<PathBuf>,
}

impl Guard {
    pub fn new(host: &Host) -> Self {
        let mut places = Vec::new();
        let mut add = |path: PathBuf, kind, if_absent| {
            let real = path.exists().then(|| fs::canonicalize(&path).ok()).flatten();
            let kind = if real.is_some() { kind } else { if_absent };
            places.extend(real.filter(|real| *real != path).into_iter().chain([path]).map(|path| (path, kind)));
        };
        // The account's own home counts too, when HOME names another.
        let account = std::env::home_dir().filter(|home| *home != host.home);
        for home in std::iter::once(&host.home).chain(&account) {
            add(home.clone(), Kind::Home, Kind::Home);
        }
        host.private.iter().for_each(|path| add(path.clone(), Kind::State, Kind::State));
        for (names, if_absent) in [(FOLDERS, Kind::Credentials), (FILES, Kind::Absent)] {
            for name in names {
                let (usual, moved) = (host.home.join(name), host.locate(name));
                let others = (moved != usual).then_some(moved).into_iter().chain(account.iter().map(|a| a.join(name)));
                others.chain([usual]).for_each(|path| add(path, Kind::Credentials, if_absent));
            }
        }
        let listed = LISTS.iter().filter_map(|name| host.env.get(*name)).flat_map(std::env::split_paths);
        listed.filter(|path| path.is_absolute()).for_each(|path| add(path, Kind::Credentials, Kind::Absent));
        let system = SYSTEM.iter().map(Path::new).chain(host.variable("XDG_RUNTIME_DIR"));
        system.for_each(|path| add(path.into(), Kind::System, Kind::System));
        let shared = SHARED.iter().map(Path::new).chain(host.variable("TMPDIR"));
        shared.for_each(|path| add(path.into(), Kind::Shared, Kind::Shared));
        Self { places, installations: INSTALLATIONS.iter().map(|name| host.home.join(name)).collect() }
    }

    /// Takes a path with no links in it.
    pub fn admit(&self, real: &Path) -> Result<()> {
        let held = || self.places.iter().find(|(place, kind)| *kind != Kind::Absent && place.starts_with(real));
        // Other people's homes and old copies of one's own are known only by what they hold.
        let keys = || KEYS.iter().map(|name| real.join(name)).find(|folder| folder.is_dir());
        let why = (self.around(real))
            .or_else(|| held().map(|(place, kind)| relation(real, place, *kind)))
            .or_else(|| keys().map(|place| relation(real, &place, Kind::Credentials)))
            .or_else(|| (!real.is_dir() && !real.is_file()).then(|| "it is neither a folder nor a plain file".into()));
        why.map_or(Ok(()), |why| {
            Err(Error::denied(format_args!("a sandbox may not see {}: {why}", real.display()))
                .hint("name a folder that holds only the work, such as the project's own"))
        })
    }

    pub fn check_reachable(&self, real: &Path) -> Result<()> {
        let refuse = |why| Err(Error::denied(format_args!("{} is out of bounds: {why}", real.display())));
        self.around(real).map_or(Ok(()), refuse)
    }

    /// Whether a toolchain may be shown at this path, which has no links in it.
    pub fn admits_toolchain(&self, real: &Path) -> bool {
        self.installations.iter().any(|folder| real.starts_with(folder)) || self.admit(real).is_ok()
    }

    /// Says which place a path is in, of those that are forbidden all through.
    fn around(&self, real: &Path) -> Option<String> {
        // Desktops mount removable drives at /run/media/USER/DRIVE.
        let drive = real.starts_with("/run/media") && real.components().count() > 4;
        let closed = |kind| !matches!(kind, Kind::Home | Kind::Shared) && !(kind == Kind::System && drive);
        let known = self.places.iter().find(|(place, kind)| closed(*kind) && real.starts_with(place));
        let keys = || real.ancestors().find(|folder| KEYS.iter().any(|name| folder.ends_with(name)));
        (known.map(|(place, kind)| relation(real, place, *kind)))
            .or_else(|| keys().map(|place| relation(real, place, Kind::Credentials)))
    }

    /// What must be covered up where it lies inside a system folder.
    pub fn secrets(&self) -> impl Iterator<Item = &Path> {
        let secret = |kind| matches!(kind, Kind::Home | Kind::State | Kind::Credentials);
        self.places.iter().filter(move |(_, kind)| secret(*kind)).map(|(place, _)| place.as_path())
    }

    /// Whether `path` is spelled as a part of errand's own state.
    pub fn is_own(&self, path: &Path) -> bool {
        self.places.iter().any(|(place, kind)| *kind == Kind::State && path.starts_with(place) && path != place)
    }
}

fn relation(path: &Path, place: &Path, kind: Kind) -> String {
    let what = match kind {
        Kind::Home => "your home folder",
        Kind::Shared => "a folder that other programs share",
        Kind::System => "a system folder",
        Kind::State => "errand's own state",
        Kind::Credentials | Kind::Absent => "a store of credentials",
    };
    match (path.starts_with(place), place.starts_with(path)) {
        (true, true) => format!("it is {what}"),
        (true, false) => format!("it is inside {}, {what}", place.display()),
        _ => format!("it contains {}, {what}", place.display()),
    }
}
