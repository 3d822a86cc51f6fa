//! The process that listens for phones, and how commands talk to it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, fs, thread};

use errand_api::{Context, Env, Error, Result, Time, rpc, unix};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Folder, address, keys};
use crate::session::Session;

const MOST_CONNECTIONS: usize = 32;
/// From one address, of those that have shown no key yet.
const MOST_STRANGERS: usize = 4;
const LOG_BYTES: u64 = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Serialize, Deserialize)]
pub enum Request {
    Status,
    /// End each connection whose key is not listed.
    Sweep,
    Stop,
    Enter,
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub pid: i32,
    pub address: SocketAddr,
    pub session: String,
    /// The fingerprint of each connection's key.
    pub connections: Vec<String>,
}

/// What `errand mobile` had, so that a phone starts tasks as its shell would. It holds keys, and is never on disk.
#[derive(Serialize, Deserialize)]
pub struct Welcome {
    pub root: PathBuf,
    pub session: String,
    pub config: PathBuf,
    pub cwd: PathBuf,
    pub env: Env,
}

fn ask<T: DeserializeOwned>(line: &UnixStream, request: &Request) -> io::Result<T> {
    line.set_read_timeout(Some(PATIENCE))?;
    (&*line).write_all(&rpc::line(request)?)?;
    let reply = read(line)?;
    line.set_read_timeout(None).map(|()| reply)
}

fn read<T: DeserializeOwned>(line: &UnixStream) -> io::Result<T> {
    let mut text = String::new();
    BufReader::new(line).read_line(&mut text)?;
    Ok(serde_json::from_str(&text)?)
}

/// Gives `None` if no door is open.
pub fn tell(folder: &Folder, request: &Request) -> Result<Option<Status>> {
    let asked = unix::connect(&folder.control()).ok().map(|line| ask(&line, request)).transpose();
    asked
        .context("errand's listener does not answer")
        .map_err(|error| error.hint(format!("read {}", folder.log().display())))
}

/// The stream ends when the door does.
pub fn enter(folder: &Folder) -> Result<(Welcome, UnixStream)> {
    let entered = unix::connect(&folder.control()).and_then(|line| Ok((ask(&line, &Request::Enter)?, line)));
    entered.context("`errand mobile` has stopped")
}

/// Both sockets are bound here, so that the person is told of a failure. The door gets them as descriptors 0 and 1.
pub fn open(folder: &Folder, address: SocketAddr, sshd: &Path, binary: &Path, session: &Session) -> Result<Status> {
    let listener = TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}"))
        .map_err(|error| error.hint("choose another port with --port"))?;
    let start = || {
        let (log, mut command) = (File::options().create(true).append(true).open(folder.log())?, Command::new(binary));
        command.arg("__door").arg(&folder.0).arg(sshd).arg(&session.home.session);
        command.stdin(OwnedFd::from(listener)).stdout(OwnedFd::from(unix::listen(&folder.control())?)).stderr(log);
        errand_keeper::detach(&mut command);
        command.spawn()
    };
    start().context("cannot start errand's listener")?;
    tell(folder, &Request::Status)?
        .ok_or_else(|| Error::failed(format!("the listener ended; read {}", folder.log().display())))
}

struct Connection {
    socket: TcpStream,
    /// Known once sshd has accepted it.
    fingerprint: Option<String>,
}

struct Door {
    folder: Folder,
    sshd: String,
    address: SocketAddr,
    welcome: Welcome,
    connections: Mutex<BTreeMap<SocketAddr, Connection>>,
}

pub fn serve(folder: Folder, sshd: String, session: String) -> Result<()> {
    let Session { home, env, .. } = Session::new(Some(session), false)?;
    let cwd = env::current_dir().unwrap_or_else(|_| "/".into());
    let welcome = Welcome { root: home.root, session: home.session, config: home.config, cwd, env };
    let inherit = || -> io::Result<_> {
        env::set_current_dir("/")?;
        let listener = TcpListener::from(io::stdin().as_fd().try_clone_to_owned()?);
        Ok((listener.local_addr()?, listener, UnixListener::from(io::stdout().as_fd().try_clone_to_owned()?)))
    };
    let (address, listener, control) = inherit().context("`errand mobile` starts this process")?;
    let door = &Door { folder, sshd, address, welcome, connections: Mutex::default() };
    thread::scope(|scope| {
        scope.spawn(move || {
            for line in control.incoming().filter_map(rest_after_error) {
                scope.spawn(move || door.answer(&line));
            }
        });
        for socket in listener.incoming().filter_map(rest_after_error) {
            if let Ok(Some(peer)) = door.admit(&socket) {
                scope.spawn(move || {
                    door.host(peer, socket).unwrap_or_else(|cause| door.log(&format!("cannot run sshd: {cause}")));
                    door.connections().remove(&peer).map(|ended| ended.socket.shutdown(Shutdown::Both))
                });
            }
        }
    });
    Ok(())
}

/// Out of descriptors, `accept` would fail in a tight loop.
fn rest_after_error<T>(accepted: io::Result<T>) -> Option<T> {
    accepted.inspect_err(|_| thread::sleep(Duration::from_millis(100))).ok()
}

impl Door {
    fn connections(&self) -> MutexGuard<'_, BTreeMap<SocketAddr, Connection>> {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn log(&self, line: &str) {
        if rustix::fs::fstat(io::stderr()).is_ok_and(|log| log.st_size as u64 > LOG_BYTES) {
            let _ = rustix::fs::ftruncate(io::stderr(), 0);
        }
        crate::output::note(format!("{:.0} {line}", Time::now().0));
    }

    /// A router can forward a public port to a private address, so the caller's address must be private too.
    fn admit(&self, socket: &TcpStream) -> io::Result<Option<SocketAddr>> {
        let (peer, mut connections) = (socket.peer_addr()?, self.connections());
        let strangers =
            connections.iter().filter(|(from, known)| from.ip() == peer.ip() && known.fingerprint.is_none());
        let refusal = match address::is_private(peer.ip()) {
            false => "not a private address",
            true if strangers.count() >= MOST_STRANGERS || connections.len() >= MOST_CONNECTIONS => {
                "too many connections"
            }
            true => {
                connections.insert(peer, Connection { socket: socket.try_clone()?, fingerprint: None });
                return Ok(Some(peer));
            }
        };
        self.log(&format!("Refused {peer}: {refusal}"));
        Ok(None)
    }

    /// Returns when the connection's sshd has ended.
    fn host(&self, peer: SocketAddr, socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut sshd = Command::new(&self.sshd)
            .arg("-ief")
            .arg(self.folder.settings())
            .env_clear()
            .stdin(OwnedFd::from(socket.try_clone()?))
            .stdout(OwnedFd::from(socket))
            .stderr(Stdio::piped())
            .spawn()?;
        for line in
            sshd.stderr.take().into_iter().flat_map(|log| BufReader::new(log).split(b'\n')).map_while(Result::ok)
        {
            let line = String::from_utf8_lossy(&line);
            self.log(line.trim_end());
            // Sshd escapes a caller's words, so none of them starts a line.
            let accepted =
                line.strip_prefix("Accepted publickey ").and_then(|rest| rest.split_whitespace().next_back());
            if let Some((fingerprint, connection)) = accepted.zip(self.connections().get_mut(&peer)) {
                connection.fingerprint.get_or_insert_with(|| fingerprint.into());
            }
        }
        sshd.wait().map(drop)
    }

    fn answer(&self, mut line: &UnixStream) -> io::Result<()> {
        errand_keeper::caller(line)?;
        let request = read(line)?;
        let listed = match request {
            Request::Enter => {
                line.write_all(&rpc::line(&self.welcome)?)?;
                return io::copy(&mut line, &mut io::sink()).map(drop);
            }
            Request::Status => None,
            Request::Sweep => Some(keys::load(&self.folder).unwrap_or_default()),
            Request::Stop => Some(Vec::new()),
        };
        let mut connections = self.connections();
        // One that has shown no key yet may be about to show the one that was removed.
        let is_out = |_: &SocketAddr, connection: &mut Connection| {
            let is_its = |key: &keys::Key| Some(&key.fingerprint) == connection.fingerprint.as_ref();
            listed.as_ref().is_some_and(|listed| !listed.iter().any(is_its))
        };
        connections.extract_if(.., is_out).for_each(|(_, out)| _ = out.socket.shutdown(Shutdown::Both));
        let status = Status {
            pid: std::process::id().cast_signed(),
            address: self.address,
            session: self.welcome.session.clone(),
            connections: connections.values().filter_map(|connection| connection.fingerprint.clone()).collect(),
        };
        let replied = line.write_all(&rpc::line(&status)?);
        if matches!(request, Request::Stop) {
            let _ = fs::remove_file(self.folder.control());
            std::process::exit(0);
        }
        replied
    }
}
