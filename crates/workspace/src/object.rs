//! Git objects. Errand hashes and writes loose ones itself, which saves a process for each step; git reads them.

use std::collections::HashSet;
use std::fmt::{self, Debug, Display};
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use errand_api::{Context, Error, Result};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::Digest;

use crate::git::{Git, Run, quote};

/// Larger files are seldom text, so compressing them costs time and saves little.
const MAX_COMPRESSED: u64 = 8 << 20;

/// A repository's hash function.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    Sha1,
    Sha256,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Oid {
    Sha1([u8; 20]),
    Sha256([u8; 32]),
}

impl Format {
    pub fn digest(self, bytes: &[u8]) -> Oid {
        match self {
            Self::Sha1 => Oid::Sha1(sha1::Sha1::digest(bytes).into()),
            Self::Sha256 => Oid::Sha256(sha2::Sha256::digest(bytes).into()),
        }
    }

    pub fn id(self, kind: &str, content: &[u8]) -> Oid {
        self.digest(&[format!("{kind} {}\0", content.len()).as_bytes(), content].concat())
    }

    /// Hashes an object of `size` bytes, and copies it with its header to `copy`.
    pub fn hash(self, kind: &str, size: u64, content: impl Read, mut copy: impl Write) -> io::Result<Oid> {
        let header = format!("{kind} {size}\0");
        let mut object = BufReader::new(header.as_bytes().chain(content.take(size)));
        let (mut sha1, mut sha256, mut seen) = (sha1::Sha1::new(), sha2::Sha256::new(), 0);
        while let chunk @ [_, ..] = object.fill_buf()? {
            match self {
                Self::Sha1 => sha1.update(chunk),
                Self::Sha256 => sha256.update(chunk),
            }
            copy.write_all(chunk)?;
            let length = chunk.len();
            seen += length as u64;
            object.consume(length);
        }
        if seen != header.len() as u64 + size {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it ended early"));
        }
        Ok(match self {
            Self::Sha1 => Oid::Sha1(sha1.finalize().into()),
            Self::Sha256 => Oid::Sha256(sha256.finalize().into()),
        })
    }

    /// Lays out an empty repository, as `git init` would. `config` is added to its settings.
    pub fn init(self, git_dir: &Path, head: &str, config: &str) -> io::Result<()> {
        for folder in ["objects/pack", "objects/info", "refs/heads", "info"] {
            fs::create_dir_all(git_dir.join(folder))?;
        }
        let format = match self {
            Self::Sha1 => "[core]\n\trepositoryformatversion = 0\n",
            Self::Sha256 => "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n",
        };
        fs::write(git_dir.join("config"), format!("{format}{config}"))?;
        fs::write(git_dir.join("HEAD"), format!("{head}\n"))
    }
}

impl Oid {
    pub fn parse(hex: impl AsRef<[u8]>) -> Result<Self> {
        let hex = hex.as_ref();
        let parsed = match hex.len() {
            40 => hex::FromHex::from_hex(hex).map(Self::Sha1),
            _ => hex::FromHex::from_hex(hex).map(Self::Sha256),
        };
        parsed.map_err(|_| Error::invalid(format_args!("`{}` is not an object id", hex.escape_ascii())))
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Sha1(bytes) => bytes,
            Self::Sha256(bytes) => bytes,
        }
    }
}

impl Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = &mut [0; 64][..self.bytes().len() * 2];
        hex::encode_to_slice(self.bytes(), digits).map_err(|_| fmt::Error)?;
        f.write_str(str::from_utf8(digits).map_err(|_| fmt::Error)?)
    }
}

impl Debug for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Serialize for Oid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_bytes(self.bytes())
        }
    }
}

impl<'de> Deserialize<'de> for Oid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return Self::parse(String::deserialize(deserializer)?).map_err(de::Error::custom);
        }
        let bytes = <&[u8]>::deserialize(deserializer)?;
        bytes.try_into().map(Self::Sha1).or_else(|_| bytes.try_into().map(Self::Sha256)).map_err(de::Error::custom)
    }
}

/// A repository of Errand's own: a project's store, or a task's results, which also reads the store.
#[derive(Debug, Clone)]
pub(crate) struct Objects {
    pub git: Git,
    pub format: Format,
    pub git_dir: PathBuf,
    pub borrowed: Vec<PathBuf>,
}

impl Objects {
    pub fn dir(&self) -> PathBuf {
        self.git_dir.join("objects")
    }

    pub fn command(&self) -> Command {
        let mut command = self.git.isolated(&self.git_dir);
        self.lend(&mut command, None);
        command
    }

    /// Makes a call in another repository keep its objects here. It may also read those in `extra`.
    pub fn lend(&self, command: &mut Command, extra: Option<&Path>) {
        let folders = self.borrowed.iter().map(PathBuf::as_path).chain(extra);
        let folders: Vec<_> = folders.map(|folder| quote(folder.as_os_str().as_bytes())).collect();
        command.env("GIT_OBJECT_DIRECTORY", self.dir()).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", folders.join(":"));
    }

    pub fn write(&self, kind: &str, content: &[u8]) -> Result<Oid> {
        let size = content.len() as u64;
        let oid = self.format.id(kind, content);
        // A power cut can leave a loose object empty.
        let has = |dir: &PathBuf| loose(dir, oid).metadata().is_ok_and(|file| file.len() > 0);
        if !self.borrowed.iter().any(has) && !has(&self.dir()) {
            self.write_from(kind, size, content)
                .with_context(|| format!("cannot write to {}", self.git_dir.display()))?;
        }
        Ok(oid)
    }

    pub fn write_from(&self, kind: &str, size: u64, content: impl Read) -> io::Result<Oid> {
        let dir = self.dir();
        let file = tempfile::Builder::new().prefix("tmp_").tempfile_in(dir.join("pack"))?;
        let level = if size > MAX_COMPRESSED { Compression::none() } else { Compression::fast() };
        let mut zlib = ZlibEncoder::new(file.as_file(), level);
        let oid = self.format.hash(kind, size, content, &mut zlib)?;
        zlib.finish()?;
        let path = loose(&dir, oid);
        fs::create_dir_all(path.parent().expect("has a folder"))?;
        file.persist(path)?;
        Ok(oid)
    }

    pub fn commit(&self, tree: Oid, parent: Option<Oid>, author: &(String, String), message: &str) -> Result<Oid> {
        let plain = |text: &str| text.replace(['<', '>', '\n', '\0'], "");
        let who = format!("{} <{}> {} +0000", plain(&author.0), plain(&author.1), jiff::Timestamp::now().as_second());
        let parent = parent.map(|parent| format!("parent {parent}\n")).unwrap_or_default();
        self.write("commit", format!("tree {tree}\n{parent}author {who}\ncommitter {who}\n\n{message}\n").as_bytes())
    }

    pub fn missing(&self, oids: impl Iterator<Item = Oid>) -> Result<HashSet<Oid>> {
        let oids: Vec<_> = oids.collect();
        let found = resolve(self.command(), &oids)?;
        Ok(oids.into_iter().zip(found).filter(|(_, found)| found.is_none()).map(|(oid, _)| oid).collect())
    }

    /// Hands each blob to `take`, with its position in `oids`.
    pub fn read_each(&self, oids: &[Oid], mut take: impl FnMut(usize, &mut dyn BufRead) -> Result<()>) -> Result<()> {
        if oids.is_empty() {
            return Ok(());
        }
        let wanted: String = oids.iter().map(|oid| format!("{oid}\n")).collect();
        self.command().args(["cat-file", "--batch=%(objectsize)", "--buffer"]).stream(
            |mut stdin| stdin.write_all(wanted.as_bytes()),
            |stdout| {
                let (mut stdout, mut header) = (BufReader::with_capacity(1 << 16, stdout), String::new());
                for (at, oid) in oids.iter().enumerate() {
                    header.clear();
                    stdout.read_line(&mut header).context("cannot read from git")?;
                    let size = header.trim().parse().map_err(|_| Error::failed(format_args!("{oid} is missing")))?;
                    take(at, &mut stdout.by_ref().take(size))?;
                    stdout.read_exact(&mut [0]).context("cannot read from git")?;
                }
                Ok(())
            },
        )
    }
}

/// Looks up names such as `HEAD^{tree}` in one call.
pub(crate) fn resolve(mut command: Command, names: &[impl Display]) -> Result<Vec<Option<Oid>>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let input: String = names.iter().map(|name| format!("{name}\n")).collect();
    let lines = command.args(["cat-file", "--batch-check=%(objectname)", "--buffer"]).lines_with(&input)?;
    Ok(lines.iter().map(|line| Oid::parse(line).ok()).collect())
}

fn loose(dir: &Path, oid: Oid) -> PathBuf {
    let hex = oid.to_string();
    dir.join(&hex[..2]).join(&hex[2..])
}
