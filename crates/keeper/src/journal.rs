//! A terminal's journal: one checkpoint of its screen, then all the output since.
//!
//! The file is `ERRANDJ`, a version byte, the checkpoint's length as 8 little-endian bytes, the checkpoint, and raw
//! output to its end. A new checkpoint replaces the whole file, which bounds it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

const MAGIC: &[u8; 7] = b"ERRANDJ";
const VERSION: u8 = 1;
const HEADER: usize = 16;

pub struct Journal {
    pub(crate) file: File,
    pub(crate) length: u64,
    /// Where output starts.
    start: u64,
}

impl Journal {
    /// Puts a journal that holds only `checkpoint` at `path`, atomically.
    pub fn create(path: &Path, checkpoint: &[u8]) -> io::Result<Self> {
        let draft = path.with_extension("new");
        let header = [&MAGIC[..], &[VERSION], &(checkpoint.len() as u64).to_le_bytes()].concat();
        let mut file = File::options().read(true).write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        (file.write_all(&header).and_then(|()| file.write_all(checkpoint)).and_then(|()| fs::rename(&draft, path)))
            .inspect_err(|_| drop(fs::remove_file(&draft)))?;
        let length = (HEADER + checkpoint.len()) as u64;
        Ok(Self { file, length, start: length })
    }

    /// Opens a journal, and gives its checkpoint and the output after it to `replay`.
    pub fn open<T>(path: &Path, replay: impl FnOnce(&[u8], &[u8]) -> T) -> io::Result<(Self, T)> {
        let mut file = File::options().read(true).write(true).open(path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let damaged = || io::Error::new(io::ErrorKind::InvalidData, "the journal is damaged");
        let (version, rest) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first).ok_or_else(damaged)?;
        if *version != VERSION {
            return Err(io::Error::other(format!("the journal has format {version}, which needs a newer errand")));
        }
        let (length, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        let (checkpoint, output) = rest.split_at_checked(u64::from_le_bytes(*length) as usize).ok_or_else(damaged)?;
        let journal = Self { file, length: bytes.len() as u64, start: (HEADER + checkpoint.len()) as u64 };
        Ok((journal, replay(checkpoint, output)))
    }

    /// For output that cannot come straight from the siphon.
    pub fn append(&mut self, output: &[u8]) -> io::Result<()> {
        self.file.write_all_at(output, self.length).map(|()| self.length += output.len() as u64)
    }

    /// The bytes of output since the checkpoint.
    pub fn backlog(&self) -> u64 {
        self.length - self.start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_cut_anywhere_in_its_checkpoint_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        Journal::create(&path, b"screen").unwrap().file.write_all(b"output").unwrap();
        let read = || Journal::open(&path, |checkpoint, output| (checkpoint.to_vec(), output.to_vec()));
        assert_eq!(read().unwrap().1, (b"screen".to_vec(), b"output".to_vec()));

        let whole = fs::read(&path).unwrap();
        for length in 0..HEADER + 6 {
            fs::write(&path, &whole[..length]).unwrap();
            assert_eq!(read().err().unwrap().to_string(), "the journal is damaged");
        }
    }
}
