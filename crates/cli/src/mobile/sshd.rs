//! The system's sshd: finding it, its settings and its host key. The settings in /etc/ssh are not used.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use errand_api::{Context, Error, Home, Result};
use errand_workspace::Exposed;

use super::Folder;
use super::keys::Key;

/// Debian's sshd needs this empty folder when it runs as root, and only its system service makes it.
const PRIVILEGE_SEPARATION: &str = "/run/sshd";

/// The folder is private, so sshd's own check of every folder above it (`StrictModes`) would only refuse good homes.
const FIXED: &str = "\
AuthenticationMethods publickey
PubkeyAcceptedAlgorithms ssh-ed25519
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitRootLogin prohibit-password
StrictModes no
DisableForwarding yes
PermitTunnel no
PermitUserRC no
PermitUserEnvironment no
PrintMotd no
PrintLastLog no
LoginGraceTime 20
MaxSessions 4
ClientAliveInterval 60
ClientAliveCountMax 10
LogLevel INFO
FingerprintHash sha256
";

/// A project's own folders are often on `PATH`, so one that a sandbox could have written is passed over (P9).
fn find(program: &str, home: &Home) -> Result<PathBuf> {
    let (path, exposed) = (env::var_os("PATH").unwrap_or_default(), Exposed::open(&home.stores()));
    let folders = env::split_paths(&path).chain(["/usr/sbin", "/usr/bin", "/sbin"].map(PathBuf::from));
    let is_fit = |path: &PathBuf| path.is_absolute() && path.is_file() && !exposed.leads_through(path);
    let found = folders.map(|folder| folder.join(program)).find(is_fit);
    found.ok_or_else(|| {
        Error::not_found(format!("{program} is not installed"))
            .hint("install OpenSSH's server, as with `sudo apt install openssh-server`; its own service need not run")
    })
}

fn run(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {name}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
        false => Err(Error::failed(format!("{name} failed: {}", String::from_utf8_lossy(&output.stderr).trim()))),
    }
}

/// This account's name. A static program cannot ask a directory service for it.
pub fn user(home: &Home) -> Result<String> {
    run(Command::new(find("id", home)?).arg("-un"))
}

/// The host key's public half. The key is made once, and kept.
pub fn host_key(folder: &Folder, home: &Home) -> Result<Key> {
    let (keygen, path) = (find("ssh-keygen", home)?, folder.host_key());
    if !path.exists() {
        run(Command::new(&keygen).args(["-q", "-t", "ed25519", "-N", "", "-C", "errand", "-f"]).arg(&path))?;
    }
    Key::parse(&run(Command::new(&keygen).arg("-yf").arg(&path))?)
}

/// A path that reads the same between quotes to sshd and to every shell.
fn plain(path: &Path) -> Result<&str> {
    path.to_str().filter(|text| !text.contains(|c: char| c.is_control() || "\"\\".contains(c))).ok_or_else(|| {
        Error::invalid(format!("sshd cannot be given the path {}", path.display()))
            .hint("keep errand and its state in folders without a double quote or backslash in their names")
    })
}

/// Writes the settings, has sshd check them, and gives sshd's path.
pub fn prepare(folder: &Folder, binary: &Path, home: &Home) -> Result<PathBuf> {
    let (sshd, user, is_root) = (find("sshd", home)?, user(home)?, rustix::process::geteuid().is_root());
    if is_root {
        let _ = fs::DirBuilder::new().mode(0o755).create(PRIVILEGE_SEPARATION);
    }
    // Without PAM, sshd takes a locked password for a locked account. With it, it wants a whole login session.
    let is_locked = |shadow: String| shadow.lines().any(|line| line.starts_with(&format!("{user}:!")));
    let pam = if is_root && fs::read_to_string("/etc/shadow").is_ok_and(is_locked) { "UsePAM yes\n" } else { "" };
    let word = |path| plain(path).map(|text| format!("'{}'", text.replace('\'', r"'\''")));
    let settings = format!(
        "# Written by `errand mobile` at each start.\n{FIXED}{pam}AllowUsers \"{user}\"\nHostKey \"{}\"\n\
         AuthorizedKeysFile \"{}\"\nForceCommand exec {} __phone {}\n",
        plain(&folder.host_key())?,
        plain(&folder.authorized_keys())?.replace('%', "%%"),
        word(binary)?,
        word(&folder.0)?,
    );
    fs::write(folder.settings(), settings).with_context(|| format!("cannot write {}", folder.settings().display()))?;
    run(Command::new(&sshd).arg("-tf").arg(folder.settings())).map(|_| sshd)
}
