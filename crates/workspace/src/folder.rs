//! File access that stays inside one folder, and away from its secrets.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use cap_std::fs::{Dir, Metadata, OpenOptions};
use errand_api::{Error, ErrorKind, FileInfo, FileKind, Result};
use rustix::fs::{Mode, OFlags};

use crate::disk::open_folder;
use crate::path::is_dot_git;
use crate::secret::is_secret;

/// Paths are relative to the folder, or absolute and inside it. A symlink is followed only while it stays inside.
#[derive(Debug)]
pub struct Folder {
    root: PathBuf,
    dir: Dir,
    hidden: Vec<PathBuf>,
}

/// A file being written. Nothing changes until [`Upload::finish`], and dropping it leaves nothing behind.
#[derive(Debug)]
pub struct Upload {
    file: File,
    dir: Dir,
    draft: String,
    /// The draft gets its name only at the end, so that a kill leaves nothing behind either.
    unnamed: bool,
    name: OsString,
}

impl Folder {
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        let root = root.as_ref();
        let dir = Dir::open_ambient_dir(root, cap_std::ambient_authority()).map_err(|error| explain(root, error))?;
        Ok(Self { root: root.into(), dir, hidden: Vec::new() })
    }

    /// Also keeps away from these absolute paths, and from all that is in them.
    pub fn hiding(self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { hidden: paths.into_iter().collect(), ..self }
    }

    pub fn stat(&self, path: &Path) -> Result<FileInfo> {
        let real = self.resolve(path)?;
        let metadata = self.dir.symlink_metadata(Path::new(".").join(real)).map_err(|error| explain(path, error))?;
        Ok(info(path.file_name().unwrap_or(".".as_ref()).to_string_lossy().into(), &metadata))
    }

    /// Sorted by name, without secret files.
    pub fn list(&self, path: &Path) -> Result<Vec<FileInfo>> {
        let real = self.resolve(path)?;
        let mut files = Vec::new();
        for entry in
            descend(&self.dir, &real, false).and_then(|dir| dir.entries()).map_err(|error| explain(path, error))?
        {
            let entry = entry.map_err(|error| explain(path, error))?;
            if let Ok(metadata) = entry.metadata()
                && !is_secret(&real.join(entry.file_name()))
            {
                files.push(info(entry.file_name().to_string_lossy().into(), &metadata));
            }
        }
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }

    pub fn read(&self, path: &Path) -> Result<File> {
        let real = self.resolve(path)?;
        let open = || {
            let name = real.file_name().ok_or(io::ErrorKind::IsADirectory)?;
            let dir = descend(&self.dir, real.parent().unwrap_or(&real), false)?;
            // Merely opening a device can have effects, so the kind is checked both before and after.
            require_file(&dir.symlink_metadata(name)?)?;
            let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
            let file = File::from(rustix::fs::openat(dir, name, flags, Mode::empty())?);
            require_file(&Metadata::from_file(&file)?).map(|()| file)
        };
        open().map_err(|error| explain(path, error))
    }

    /// Missing folders on the way are made.
    pub fn write(&self, path: &Path) -> Result<Upload> {
        static UPLOADS: AtomicU64 = AtomicU64::new(0);
        let real = self.resolve(path)?;
        if real.iter().chain(path).chain(&self.root).any(|name| is_dot_git(name.as_encoded_bytes())) {
            return Err(Error::denied(format_args!(
                "{} is inside .git, where a file can make git run programs",
                path.display()
            )));
        }
        let start = || {
            if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            // The draft waits in the deepest folder that exists, so that an abandoned upload makes none.
            let exists = |folder: &&Path| descend(&self.dir, folder, false).is_ok();
            let base = real.ancestors().skip(1).find(exists).ok_or(io::ErrorKind::IsADirectory)?;
            let (dir, name) = (descend(&self.dir, base, false)?, real.strip_prefix(base).expect("is an ancestor"));
            let old = match dir.symlink_metadata(name) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                old => Some(old.and_then(|old| require_file(&old).map(|()| old))?),
            };
            let number = UPLOADS.fetch_add(1, Ordering::Relaxed);
            let draft = format!(".errand-upload-{:x}-{number}", jiff::Timestamp::now().as_nanosecond());
            let (file, unnamed) = match crate::linux::unnamed_file(&dir) {
                Ok(file) => (file, true),
                Err(_) => (dir.open_with(&draft, OpenOptions::new().write(true).create_new(true))?.into_std(), false),
            };
            let upload = Upload { file, dir, draft, unnamed, name: name.into() };
            if let Some(old) = old {
                upload.file.set_permissions(PermissionsExt::from_mode(cap_std::fs::MetadataExt::mode(&old) & 0o777))?;
            }
            Ok(upload)
        };
        start().map_err(|error| explain(path, error))
    }

    /// The path with its symlinks resolved. Its last names need not exist.
    fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let asked = path.strip_prefix(&self.root).unwrap_or(path);
        let mut real = Err(io::ErrorKind::NotFound.into());
        for known in asked.ancestors() {
            let rest = asked.strip_prefix(known).expect("is an ancestor");
            real = self.dir.canonicalize(Path::new(".").join(known)).map(|known| known.join(rest));
            let is_missing = real.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
            if !is_missing || known.file_name().is_none() || self.dir.symlink_metadata(known).is_ok() {
                break;
            }
        }
        let real = real.map_err(|error| explain(path, error))?;
        let real: PathBuf = real.components().filter(|name| *name != Component::CurDir).collect();
        if is_secret(asked) || is_secret(&real) {
            return Err(Error::denied(format_args!("{} is a secret file", path.display())));
        } else if self.hidden.iter().any(|hidden| self.root.join(&real).starts_with(hidden)) {
            return Err(Error::denied(format_args!("{} is hidden from this sandbox", path.display())));
        }
        Ok(real)
    }
}

/// Follows no symlink, so that one which is swapped in after a path was checked leads nowhere.
fn descend(from: &Dir, real: &Path, create: bool) -> io::Result<Dir> {
    real.iter().try_fold(from.try_clone()?, |dir, name| {
        if create {
            _ = dir.create_dir(name);
        }
        Ok(open_folder(&dir, name.as_encoded_bytes())?.into())
    })
}

impl Upload {
    /// Lets whoever can read the file run it.
    pub fn make_executable(&self) -> io::Result<()> {
        let mode = self.file.metadata()?.permissions().mode();
        self.file.set_permissions(PermissionsExt::from_mode(mode | (mode & 0o444) >> 2))
    }

    /// Puts the file in place, in one step.
    pub fn finish(self) -> Result<()> {
        let path = Path::new(&self.name);
        let finish = || {
            self.file.sync_all()?;
            let folder = descend(&self.dir, path.parent().unwrap_or(path), true)?;
            if self.unnamed {
                crate::linux::name_file(&self.file, &self.dir, &self.draft)?;
            }
            self.dir.rename(&self.draft, &folder, path.file_name().unwrap_or_default())
        };
        finish().map_err(|error| explain(path, error))
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        _ = self.dir.remove_file(&self.draft);
    }
}

fn require_file(metadata: &Metadata) -> io::Result<()> {
    if metadata.is_file() { Ok(()) } else { Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file")) }
}

fn info(name: String, metadata: &Metadata) -> FileInfo {
    let kind = match metadata.file_type() {
        kind if kind.is_file() => FileKind::File,
        kind if kind.is_dir() => FileKind::Folder,
        kind if kind.is_symlink() => FileKind::Symlink,
        _ => FileKind::Other,
    };
    let modified = metadata.modified().ok().and_then(|time| time.into_std().try_into().ok());
    FileInfo { name, kind, size: metadata.len(), modified }
}

fn explain(path: &Path, error: io::Error) -> Error {
    use io::ErrorKind::{InvalidFilename, InvalidInput, IsADirectory, NotADirectory, NotFound, PermissionDenied};
    let kind = match error.kind() {
        // This is how cap-std reports a path that leaves the folder.
        PermissionDenied if error.raw_os_error().is_none() => {
            return Error::denied(format_args!("{} leads outside the folder", path.display()));
        }
        PermissionDenied => ErrorKind::Denied,
        NotFound => ErrorKind::NotFound,
        InvalidFilename | InvalidInput | IsADirectory | NotADirectory => ErrorKind::Invalid,
        _ => ErrorKind::Failed,
    };
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    Error::new(kind, format_args!("{}: {error}", path.display()))
}
