//! What the host and the inner stage say to each other, as JSON packets with descriptors attached.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::path::PathBuf;

use errand_api::Error;
use rustix::io::Errno;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, SocketFlags, SocketType,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// The stage's end of the socket that the sandbox's life hangs on.
pub const LIFELINE: RawFd = 3;
/// The program's standard error. Until the stage puts it back, descriptor 2 carries bubblewrap's complaints to the host.
pub const STDERR: RawFd = 4;
/// A file with the [`Plan`], which is too private for a command line.
pub const PLAN: RawFd = 5;
/// A file with bubblewrap's arguments.
pub const ARGUMENTS: RawFd = 6;
/// The cgroup's folder, if the plan has one.
pub const CGROUP: RawFd = 7;

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub files: Vec<crate::policy::MemoryFile>,
    pub cwd: PathBuf,
    pub terminal: bool,
    pub proxy: bool,
    pub cgroup: bool,
    pub processes: u64,
    pub file_size: u64,
    pub writable: Vec<PathBuf>,
    pub overlays: Vec<PathBuf>,
    /// What to cover up, if the owner is root.
    pub root_only: Vec<OsString>,
    /// The device and inode that the host checked, for each named mount.
    pub expected: Vec<(PathBuf, u64, u64)>,
}

/// The stage's first packet. It carries the stage's pidfd, `/proc`, `/tmp`, `/dev/shm`, the proxy's listener, if any,
/// and each overlay.
pub type Start = Result<Ready, Error>;

#[derive(Serialize, Deserialize)]
pub struct Ready {
    pub in_cgroup: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Send this signal to the program's process group.
    Signal(i32),
    /// Make an IPv4 and an IPv6 socket, and send them through the attached one.
    Sockets,
}

/// The stage's last packet.
#[derive(Serialize, Deserialize)]
pub struct Ended {
    pub signal: Option<i32>,
    /// The most processes and threads that the stage has seen at once, those that the program left included.
    pub tasks: u64,
}

pub fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?)
}

/// Never blocks.
pub fn send(socket: impl AsFd, message: &impl Serialize, fds: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(32))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(fds));
    let packet = serde_json::to_vec(message)?;
    rustix::net::sendmsg(socket, &[IoSlice::new(&packet)], &mut attached, SendFlags::NOSIGNAL | SendFlags::DONTWAIT)?;
    Ok(())
}

/// Never blocks. The end of the stream is `UnexpectedEof`.
pub fn receive<T: DeserializeOwned>(socket: impl AsFd, flags: RecvFlags) -> io::Result<(T, Vec<OwnedFd>)> {
    let (mut packet, mut space) = ([0; 16 << 10], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(32))]);
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let flags = flags | RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
    let length = loop {
        match rustix::net::recvmsg(&socket, &mut [IoSliceMut::new(&mut packet)], &mut attached, flags) {
            // A peer that left packets unread is reported once, ahead of what it sent.
            Err(Errno::CONNRESET) => {}
            received => break received?.bytes,
        }
    };
    let mut fds = Vec::new();
    for message in attached.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            fds.extend(rights);
        }
    }
    Ok((serde_json::from_slice(&packet[..length])?, fds))
}

pub async fn next<T: DeserializeOwned>(socket: BorrowedFd<'_>) -> io::Result<(T, Vec<OwnedFd>)> {
    register(socket)?.async_io(Interest::READABLE, |socket| receive(socket, RecvFlags::empty())).await
}

/// Lets the runtime wait for a descriptor. It gets a copy, as it takes each number only once.
pub fn register(fd: BorrowedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: the copy stays open for as long as the value that owns it.
    Ok(unsafe { AsyncFd::register_with_interest(fd.try_clone_to_owned()?, Interest::READABLE) }?)
}
