//! Unix sockets: paths of any length, and lines that carry descriptors.

use std::collections::VecDeque;
use std::fs::{self, File, Permissions};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

/// The most descriptors that one line carries.
const DESCRIPTORS: usize = 253;

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    shortened(path, |path| UnixStream::connect(path))
}

/// Listens at `path`, in place of any socket that was left there. Its folder must be private.
pub fn listen(path: &Path) -> io::Result<UnixListener> {
    let _ = fs::remove_file(path);
    let listener = shortened(path, |path| UnixListener::bind(path))?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    Ok(listener)
}

/// An address holds about 100 bytes, so a longer path goes by way of its folder's descriptor.
fn shortened<T>(path: &Path, open: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    match (SocketAddr::from_pathname(path), path.parent(), path.file_name()) {
        (Err(_), Some(folder), Some(name)) => {
            let folder = File::open(folder)?;
            open(&Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
        }
        _ => open(path),
    }
}

/// Writes a whole line, with its descriptors, to a blocking socket.
pub fn send(socket: impl AsFd, mut line: &[u8], fds: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(DESCRIPTORS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(fds)) {
        return Err(io::Error::other("too many descriptors"));
    }
    while !line.is_empty() {
        let sent =
            retry_on_intr(|| rustix::net::sendmsg(&socket, &[IoSlice::new(line)], &mut control, SendFlags::NOSIGNAL))?;
        control.clear();
        line = &line[sent..];
    }
    Ok(())
}

/// What has arrived on a socket. Descriptors arrive no later than the line that they belong to.
#[derive(Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    /// No line ends before this.
    scanned: usize,
    pub fds: VecDeque<OwnedFd>,
}

impl Inbox {
    /// Reads once, and says whether the peer may send more.
    pub fn fill(&mut self, socket: impl AsFd, flags: RecvFlags) -> io::Result<bool> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(DESCRIPTORS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut chunk = [0; 32 << 10];
        let flags = flags | RecvFlags::CMSG_CLOEXEC;
        let read =
            retry_on_intr(|| rustix::net::recvmsg(&socket, &mut [IoSliceMut::new(&mut chunk)], &mut control, flags))?;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(fds) = message {
                self.fds.extend(fds);
            }
        }
        self.bytes.drain(..self.start);
        (self.scanned, self.start) = (self.scanned - self.start, 0);
        self.bytes.extend_from_slice(&chunk[..read.bytes]);
        Ok(read.bytes > 0)
    }

    pub fn line(&mut self) -> Option<Vec<u8>> {
        let Some(length) = memchr::memchr(b'\n', &self.bytes[self.scanned..]) else {
            self.scanned = self.bytes.len();
            return None;
        };
        let end = self.scanned + length;
        let line = self.bytes[self.start..end].to_vec();
        (self.start, self.scanned) = (end + 1, end + 1);
        if self.start == self.bytes.len() {
            self.discard();
        }
        Some(line)
    }

    /// Blocks until a line is there, or the peer has closed.
    pub fn next(&mut self, socket: impl AsFd) -> io::Result<Option<Vec<u8>>> {
        loop {
            if let Some(line) = self.line() {
                return Ok(Some(line));
            }
            if !self.fill(&socket, RecvFlags::empty())? {
                return Ok(None);
            }
        }
    }

    /// The length of the unfinished line.
    pub fn pending(&self) -> usize {
        self.bytes.len() - self.start
    }

    /// Takes the unfinished line.
    pub fn rest(&mut self) -> Vec<u8> {
        let rest = self.bytes.split_off(self.start);
        self.discard();
        rest
    }

    /// Drops the unfinished line, and its memory.
    pub fn discard(&mut self) {
        (self.bytes, self.start, self.scanned) = (Vec::new(), 0, 0);
    }

    pub fn take_fds(&mut self, count: usize) -> io::Result<Vec<OwnedFd>> {
        if count > self.fds.len() {
            return Err(io::Error::other("descriptors were lost on the way; too many files may be open"));
        }
        Ok(self.fds.drain(..count).collect())
    }
}
