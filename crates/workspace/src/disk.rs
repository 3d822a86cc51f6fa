//! Files on disk, reached without following any symlink.

use std::fs::{self, File};
use std::io::{self, BufRead, Cursor, Read, Write};
use std::num::NonZero;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::thread;

use errand_api::{Context, Result};
use rustix::fs::{AtFlags, Dir, FileType, Mode as Permissions, OFlags, Stat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::listing::{Entry, Mode};
use crate::object::Format;
use crate::path::RelPath;

/// A file up to this size is read in one go, so that it is whole even while something writes to it.
const SMALL: u64 = 1 << 20;

/// What `lstat` says of a file. No write leaves it the same, as no program can set `ctime`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub mode: u32,
    pub inode: u64,
    pub size: u64,
    pub mtime: (i64, u32),
    pub ctime: (i64, u32),
}

impl From<Stat> for Stamp {
    fn from(stat: Stat) -> Self {
        Self {
            mode: stat.st_mode as _,
            inode: stat.st_ino as _,
            size: stat.st_size as _,
            mtime: (stat.st_mtime as _, stat.st_mtime_nsec as _),
            ctime: (stat.st_ctime as _, stat.st_ctime_nsec as _),
        }
    }
}

impl Stamp {
    pub fn is_folder(&self) -> bool {
        FileType::from_raw_mode(self.mode as _) == FileType::Directory
    }

    /// `None` for what git cannot hold: a folder, socket, FIFO or device.
    pub fn git_mode(&self) -> Option<Mode> {
        match FileType::from_raw_mode(self.mode as _) {
            FileType::RegularFile if self.mode & 0o100 != 0 => Some(Mode::Executable),
            FileType::RegularFile => Some(Mode::File),
            FileType::Symlink => Some(Mode::Symlink),
            _ => None,
        }
    }
}

/// A file's bytes, or a symlink's target.
pub(crate) struct Content {
    pub mode: Mode,
    pub size: u64,
    pub bytes: Bytes,
}

pub(crate) enum Bytes {
    Small(Cursor<Vec<u8>>),
    Large(File),
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Small(bytes) => bytes.read(buffer),
            Self::Large(file) => file.read(buffer),
        }
    }
}

impl Content {
    pub fn into_small(self) -> Option<Vec<u8>> {
        if let Bytes::Small(bytes) = self.bytes { Some(bytes.into_inner()) } else { None }
    }

    pub fn hash(self, format: Format) -> io::Result<Entry> {
        Ok(Entry { mode: self.mode, oid: format.hash("blob", self.size, self.bytes, io::sink())? })
    }
}

/// A folder. It keeps the folders on the last path open, so that visiting sorted paths is quick.
pub(crate) struct Disk {
    root: OwnedFd,
    open: Vec<(Vec<u8>, OwnedFd)>,
}

impl Disk {
    pub fn open(root: &Path) -> Result<Self> {
        let root = File::open(root).with_context(|| format!("cannot open {}", root.display()))?;
        Ok(Self { root: root.into(), open: Vec::new() })
    }

    pub fn beneath(&mut self, path: &[u8]) -> io::Result<Self> {
        Ok(Self { root: self.folder(path, false)?.try_clone_to_owned()?, open: Vec::new() })
    }

    /// Needed after a folder is moved or removed.
    pub fn forget(&mut self) {
        self.open.clear();
    }

    pub fn folder(&mut self, path: &[u8], create: bool) -> io::Result<BorrowedFd<'_>> {
        let mut depth = 0;
        for name in path.split(|&byte| byte == b'/').filter(|name| !name.is_empty()) {
            if self.open.get(depth).is_none_or(|(open, _)| open != name) {
                self.open.truncate(depth);
                let parent = self.open.last().map_or(&self.root, |(_, fd)| fd);
                if create
                    && let Err(error) = rustix::fs::mkdirat(parent, name, Permissions::from(0o777))
                    && error != Errno::EXIST
                {
                    return Err(error.into());
                }
                self.open.push((name.into(), open_folder(parent, name)?));
            }
            depth += 1;
        }
        Ok(self.open[..depth].last().map_or(&self.root, |(_, fd)| fd).as_fd())
    }

    /// `None` if nothing is there, or if a file or symlink stands where a folder on the way should.
    pub fn stamp(&mut self, path: &RelPath) -> io::Result<Option<Stamp>> {
        let (folder, name) = path.split();
        match self.folder(folder, false).and_then(|fd| Ok(rustix::fs::statat(fd, name, AtFlags::SYMLINK_NOFOLLOW)?)) {
            Ok(stat) => Ok(Some(stat.into())),
            Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// The paths in a folder, sorted.
    pub fn list(&mut self, folder: &RelPath) -> io::Result<Vec<RelPath>> {
        let mut paths: Vec<_> = names(self.folder(folder.bytes(), false)?)?.iter().map(|n| folder.join(n)).collect();
        paths.sort_unstable();
        Ok(paths)
    }

    pub fn read(&mut self, path: &RelPath) -> io::Result<Content> {
        let (folder, name) = path.split();
        let folder = self.folder(folder, false)?;
        let whole =
            |mode, bytes: Vec<u8>| Content { mode, size: bytes.len() as u64, bytes: Bytes::Small(Cursor::new(bytes)) };
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = match rustix::fs::openat(folder, name, flags, Permissions::empty()) {
            Err(Errno::LOOP) => {
                return Ok(whole(Mode::Symlink, rustix::fs::readlinkat(folder, name, [])?.into_bytes()));
            }
            opened => File::from(opened?),
        };
        let stamp = Stamp::from(rustix::fs::fstat(&file)?);
        let mode = stamp.git_mode().ok_or_else(|| io::Error::other("not a regular file"))?;
        if stamp.size > SMALL {
            return Ok(Content { mode, size: stamp.size, bytes: Bytes::Large(file) });
        }
        let mut bytes = Vec::with_capacity(stamp.size as usize);
        file.take(stamp.size).read_to_end(&mut bytes)?;
        Ok(whole(mode, bytes))
    }

    /// Makes a new file or symlink, and the folders on its way. Returns the file, still open.
    pub fn create(&mut self, path: &RelPath, mode: Mode, content: &mut dyn BufRead) -> io::Result<Option<File>> {
        let (folder, name) = path.split();
        let folder = self.folder(folder, true)?;
        if mode == Mode::Symlink {
            let mut target = Vec::new();
            content.read_to_end(&mut target)?;
            rustix::fs::symlinkat(target, folder, name)?;
            return Ok(None);
        }
        let permissions = Permissions::from(if mode == Mode::Executable { 0o777 } else { 0o666 });
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::openat(folder, name, flags, permissions)?);
        while let chunk @ [_, ..] = content.fill_buf()? {
            file.write_all(chunk)?;
            let length = chunk.len();
            content.consume(length);
        }
        Ok(Some(file))
    }
}

pub(crate) fn open_folder(parent: impl AsFd, name: &[u8]) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat(parent, name, flags, Permissions::empty())
}

pub(crate) fn names(folder: impl AsFd) -> io::Result<Vec<Vec<u8>>> {
    let mut names = Vec::new();
    for entry in Dir::read_from(folder)? {
        names.push(entry?.file_name().to_bytes().to_vec());
    }
    names.retain(|name| name != b"." && name != b"..");
    Ok(names)
}

/// Writes a file of Errand's own so that a reader sees all of it or none. The caller is its only writer.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = path.with_extension("new");
    let written = fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, path));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Splits a long job among the cores, and joins the results in order.
pub(crate) fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&[T]) -> Result<Vec<R>> + Sync,
) -> Result<Vec<R>> {
    const WORTH_A_THREAD: usize = 500;
    if items.len() < 2 * WORTH_A_THREAD {
        return work(items);
    }
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(8).min(items.len() / WORTH_A_THREAD);
    thread::scope(|scope| {
        let jobs: Vec<_> =
            items.chunks(items.len().div_ceil(threads)).map(|chunk| scope.spawn(|| work(chunk))).collect();
        let mut results = Vec::with_capacity(items.len());
        for job in jobs {
            results.extend(job.join().expect("a worker does not panic")?);
        }
        Ok(results)
    })
}
