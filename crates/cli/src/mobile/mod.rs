//! The dashboard on a phone, through the system's sshd.
//!
//! A small process, the door, listens and gives each connection to an `sshd -i` of its own. So it can end any one of
//! them by closing its socket. Sshd checks the key, and can run one thing: the dashboard.

pub mod address;
pub mod door;
pub mod keys;
pub mod sshd;

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::{env, io};

use errand_api::{Context, Error, Home, Result};

use crate::session::Session;

/// Where the phone's state lies. All sessions share it, so that the host key is one.
#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// Makes it, and keeps other commands out of it for as long as the file is held.
    pub fn lock(home: &Home) -> Result<(Self, File)> {
        let path = home.root.join("mobile");
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            let folder = File::open(&path)?;
            if folder.metadata()?.uid() != rustix::process::geteuid().as_raw() {
                return Err(io::Error::other("it belongs to another account"));
            }
            rustix::fs::fchmod(&folder, rustix::fs::Mode::RWXU)?;
            folder.lock().map(|()| folder)
        };
        open().with_context(|| format!("cannot use {}", path.display())).map(|lock| (Self(path), lock))
    }

    pub fn authorized_keys(&self) -> PathBuf {
        self.0.join("authorized_keys")
    }

    pub fn host_key(&self) -> PathBuf {
        self.0.join("host_key")
    }

    pub fn settings(&self) -> PathBuf {
        self.0.join("sshd_config")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    fn control(&self) -> PathBuf {
        self.0.join("control")
    }
}

/// What sshd runs for a phone, whatever the phone asked for.
pub fn land(folder: &Folder) -> Result<u8> {
    if env::var_os("SSH_ORIGINAL_COMMAND").is_some() || !io::IsTerminal::is_terminal(&io::stdin()) {
        return Err(
            Error::denied("this address serves only the dashboard").hint("connect with a terminal and no command")
        );
    }
    let (welcome, mut line) = door::enter(folder)?;
    // Without the door, nothing could end this connection when its key is removed.
    std::thread::spawn(move || {
        let _ = io::copy(&mut line, &mut io::sink());
        signal_hook::low_level::raise(signal_hook::consts::SIGHUP)
    });
    let door::Welcome { root, session: name, config, cwd, env } = welcome;
    let _ = env::set_current_dir(cwd);
    let mut session = Session::new(Some(name.clone()), false)?;
    (session.home, session.env) = (Home { root, session: name, config }, env);
    crate::dashboard::run(&mut session)
}
