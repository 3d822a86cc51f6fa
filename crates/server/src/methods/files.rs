//! Files, inside the folders that a grant allows (P11).

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use errand_api::{
    Bytes, CHUNK_BYTES, Chunk, Context, Done, Error, FileInfo, ListFiles, Place, ReadFile, Result, Serve, StatFile,
    WriteFile,
};
use errand_workspace::{Folder, Upload};

use crate::blocking;
use crate::rpc::Peer;

/// The file that a connection is part of the way through.
pub enum Transfer {
    Reading(Place, File),
    Writing(Place, u64, Upload),
}

impl Peer {
    /// The folder that holds a place, and the path within it.
    fn locate(&self, Place { id, path }: &Place) -> Result<(Folder, PathBuf)> {
        if let Some(client) = self.client.as_ref().filter(|_| id.is_none()) {
            let path = client.locate(path);
            // A token outlives its folder, and whoever can write beside that could put a link in its place.
            let is_real = |folder: &&Path| folder.canonicalize().ok().is_none_or(|real| real == *folder);
            let folder = client.folder_of(&path).filter(is_real).ok_or_else(|| outside(&path))?;
            return Ok((Folder::open(folder)?, path.strip_prefix(folder).map_err(|_| outside(&path))?.into()));
        }
        let entry = id
            .as_ref()
            .map(|id| self.server.find(id))
            .or(self.grant.holder().map(|id| self.server.entry(id)))
            .transpose()?;
        let cwd = entry.as_ref().map(|entry| entry.record().terminal.cwd.clone());
        if let Some((scope, cwd)) = entry.and_then(|entry| entry.scope().ok()).zip(cwd.as_ref()) {
            let path = cwd.join(path);
            let within = path.strip_prefix(&scope.project).map_err(|_| outside(&path))?;
            let covered = scope.covers().into_iter().map(|cover| cover.target);
            return Ok((Folder::open(&scope.source)?.hiding(covered), within.into()));
        }
        // A link may lead anywhere that the owner's grant does, so the rules are applied to where the path really ends.
        let asked = cwd.as_ref().map_or_else(|| path.clone(), |cwd| cwd.join(path));
        let real = real_path(&asked)
            .ok_or_else(|| Error::invalid(format!("{} is not a plain absolute path", asked.display())))?;
        if errand_workspace::is_secret(&asked) {
            return Err(Error::denied(format!("{} is a secret file", asked.display())));
        }
        let host = self.server.host(&Default::default())?;
        host.check_reachable(&real)?;
        let folders =
            cwd.map(|cwd| cwd.canonicalize().into_iter().collect()).or_else(|| self.server.listed_folders(host.home()));
        if folders.is_some_and(|folders: Vec<PathBuf>| !folders.iter().any(|folder| real.starts_with(folder))) {
            return Err(outside(&asked));
        }
        Ok((Folder::open("/")?, real))
    }

    /// The real path of a client's place, unless that is in a task's clone.
    fn users_file(&self, Place { id, path }: &Place) -> Result<Option<PathBuf>> {
        let Some(client) = &self.client else { return Ok(None) };
        let file = match id.as_ref().map(|id| self.server.find(id)).transpose()? {
            None => client.locate(path),
            Some(entry) if entry.scope().is_ok_and(|scope| scope.source != scope.project) => return Ok(None),
            Some(entry) => entry.record().terminal.cwd.join(path),
        };
        real_path(&file).map(Some).ok_or_else(|| outside(&file))
    }
}

fn outside(path: &Path) -> Error {
    Error::denied(format!("{} leads outside the granted folder", path.display()))
}

/// Resolves the links in as much of a path as exists.
fn real_path(path: &Path) -> Option<PathBuf> {
    let (known, real) = path
        .ancestors()
        .filter(|known| known.is_absolute())
        .find_map(|known| Some((known, known.canonicalize().ok()?)))?;
    let rest = path.strip_prefix(known).ok()?;
    let is_plain =
        rest.iter().all(|name| name != "..") && rest.iter().next().is_none_or(|next| !real.join(next).is_symlink());
    is_plain.then(|| real.iter().chain(rest).collect())
}

impl Serve<StatFile> for Peer {
    async fn serve(&self, StatFile { place }: StatFile) -> Result<FileInfo> {
        let (folder, path) = self.locate(&place)?;
        blocking(move || folder.stat(&path)).await
    }
}

impl Serve<ListFiles> for Peer {
    async fn serve(&self, ListFiles { place }: ListFiles) -> Result<Vec<FileInfo>> {
        let (folder, path) = self.locate(&place)?;
        blocking(move || folder.list(&path)).await
    }
}

impl Serve<ReadFile> for Peer {
    async fn serve(&self, ReadFile { place, offset }: ReadFile) -> Result<Chunk> {
        let mut file = match self.transfer.take() {
            Some(Transfer::Reading(open, file)) if open == place && offset > 0 => file,
            _ => self.locate(&place).and_then(|(folder, path)| folder.read(&path))?,
        };
        let (file, data) = blocking(move || {
            let mut data = Vec::with_capacity(CHUNK_BYTES);
            let read = file
                .seek(SeekFrom::Start(offset))
                .and_then(|_| (&file).take(CHUNK_BYTES as u64).read_to_end(&mut data));
            read.context("cannot read the file").map(|_| (file, data))
        })
        .await?;
        let end = data.len() < CHUNK_BYTES;
        self.transfer.replace((!end).then_some(Transfer::Reading(place, file)));
        Ok(Chunk { data: Bytes(data), end })
    }
}

impl Serve<WriteFile> for Peer {
    async fn serve(&self, WriteFile { place, data, offset, more, executable }: WriteFile) -> Result<Done> {
        let mut upload = match self.transfer.take() {
            _ if offset == 0 => {
                let (folder, path) = self.locate(&place)?;
                let upload = folder.write(&path)?;
                self.users_file(&place)?.iter().try_for_each(|file| self.server.note_write(file))?;
                upload
            }
            Some(Transfer::Writing(open, written, upload)) if open == place && written == offset => upload,
            _ => {
                return Err(Error::conflict("the write was cut off, and the file is as it was")
                    .hint("write it again from its start"));
            }
        };
        let written = offset + data.0.len() as u64;
        let unfinished = blocking(move || {
            upload.write_all(&data.0).context("cannot write the file")?;
            if executable {
                upload.make_executable().context("cannot make the file executable")?;
            }
            if more { Ok(Some(upload)) } else { upload.finish().map(|()| None) }
        });
        self.transfer.replace(unfinished.await?.map(|upload| Transfer::Writing(place, written, upload)));
        Ok(Done {})
    }
}
