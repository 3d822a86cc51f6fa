//! Starting errand's own two processes.
//!
//! A client starts the keeper as a server would: it hands over the socket and the lock, and hangs up. The keeper
//! takes that for a server's death, and starts one.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use errand_api::{Context, Error, Home, Result, unix};

use crate::{Channel, LISTENER, Order, linux};

const PATIENCE: Duration = Duration::from_secs(15);
const LOG_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy)]
pub enum Role {
    Keeper,
    Server,
}

/// How to start either process of a session.
#[derive(Clone)]
pub struct Daemon {
    pub binary: PathBuf,
    pub home: Home,
}

impl Daemon {
    /// The process gets its link as standard input, and nothing of this one's environment.
    pub fn spawn(&self, role: Role) -> io::Result<(Child, Channel)> {
        self.spawn_through(None, role)
    }

    fn spawn_through(&self, launcher: Option<Command>, role: Role) -> io::Result<(Child, Channel)> {
        let (ours, theirs) = UnixStream::pair()?;
        let log = File::options().create(true).append(true).mode(0o600).open(self.home.log());
        let log = log.inspect(|log| {
            if log.metadata().is_ok_and(|about| about.len() > LOG_BYTES) {
                let _ = log.set_len(0);
            }
        });
        let binary = if self.binary.exists() { &self.binary } else { Path::new(linux::OWN_BINARY) };
        let mut command = launcher.map_or_else(
            || bare(binary),
            |mut launcher| {
                launcher.arg(binary);
                launcher
            },
        );
        command.arg(match role {
            Role::Keeper => "__keeper",
            Role::Server => "__server",
        });
        command.arg(&self.binary).arg(&self.home.root).arg(&self.home.session).arg(&self.home.config);
        command.current_dir("/").stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        // A full disk must not keep the server from starting, or nothing could be removed.
        command.stderr(log.map_or_else(|_| Stdio::null(), Stdio::from));
        linux::detach(&mut command);
        Ok((command.spawn()?, Channel::new(ours)))
    }

    /// In a process that [`Self::spawn`] started: its settings and its link.
    pub fn inherited() -> Result<(Self, Channel)> {
        let arguments: Vec<_> = std::env::args_os().skip(2).collect();
        let [binary, root, session, config] = &arguments[..] else {
            return Err(Error::invalid("errand starts this process by itself").hint("use `errand server start`"));
        };
        let home = Home { root: root.into(), session: session.to_string_lossy().into(), config: config.into() };
        let link = io::stdin().as_fd().try_clone_to_owned().context("cannot take the link")?;
        rustix::stdio::dup2_stdin(File::open("/dev/null").context("cannot open /dev/null")?)
            .context("cannot close standard input")?;
        Ok((Self { binary: binary.into(), home }, Channel::new(link.into())))
    }
}

fn bare(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    command
}

/// Connects to the session's server, and starts it if there is none. However many race, one starts it.
///
/// `launcher` may give a command that runs its last arguments in its own place, with a clean environment.
pub fn connect_or_start(home: &Home, launcher: impl Fn() -> Option<Command>) -> Result<UnixStream> {
    let began = Instant::now();
    loop {
        let cause = match unix::connect(&home.socket()) {
            Ok(socket) => return Ok(socket),
            Err(cause) => cause,
        };
        let state = home.state();
        let doing = || format!("cannot start the server in {}", state.display());
        if began.elapsed() > PATIENCE {
            return Err(Error::failed(format!(
                "{}: its lock is held, but its socket does not answer: {cause}",
                doing()
            )));
        }
        if !start(home, &launcher).with_context(doing)? {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

/// Returns false if another process has the lock. Keeper and server hold it for as long as either lives.
fn start(home: &Home, launcher: impl Fn() -> Option<Command>) -> io::Result<bool> {
    let state = home.state();
    DirBuilder::new().recursive(true).mode(0o700).create(&state)?;
    let folder = File::open(&state)?;
    if folder.metadata()?.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("the folder belongs to another account"));
    }
    match folder.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Ok(false),
        Err(TryLockError::Error(cause)) => return Err(cause),
    }
    rustix::fs::fchmod(&folder, rustix::fs::Mode::RWXU)?;
    let listener = unix::listen(&home.socket())?;
    let daemon = Daemon { binary: std::env::current_exe()?, home: home.clone() };
    let (_keeper, link) = daemon.spawn_through(launcher(), Role::Keeper)?;
    let hold = Order::Hold { key: LISTENER.into(), note: String::new(), pid: None };
    link.send(&hold, &[listener.as_fd(), folder.as_fd()])?;
    Ok(true)
}
