use std::io::{self, Read};
use std::path::PathBuf;

use errand_api::{
    Bytes, CHUNK_BYTES, Context, Done, FileInfo, FileKind, ListFiles, Place, ReadFile, Result, StatFile, WriteFile,
};

use crate::output;
use crate::session::Session;

/// Read, write, list and describe files through the API
///
/// A path stays inside the granted folder, through symlinks too. Secret files, such as .env and keys, are skipped.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a file's exact bytes
    Read(Target),
    /// Replace a file with standard input, whole or not at all
    Write(Target),
    /// List a folder
    #[command(alias = "ls")]
    List(Target),
    /// Print a file's kind and size
    Stat(Target),
}

#[derive(clap::Args)]
pub struct Target {
    /// Relative to the current folder, or with --in to the terminal's
    pub path: PathBuf,
    /// Work in this terminal's folder, or in this task's workspace
    #[arg(long = "in", value_name = "TERMINAL")]
    terminal: Option<String>,
}

impl Target {
    fn place(&self) -> Result<Place> {
        let path = if self.terminal.is_some() { Ok(self.path.clone()) } else { std::path::absolute(&self.path) };
        Ok(Place { id: self.terminal.clone(), path: path.context("cannot find the path")? })
    }

    pub fn names_a_folder(&self, session: &mut Session) -> bool {
        self.place()
            .and_then(|place| session.call(&StatFile { place }))
            .is_ok_and(|about| about.kind == FileKind::Folder)
    }
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    let row = |file: &FileInfo| [file.kind.to_string(), file.size.to_string(), file.name.clone()];
    match args.action {
        Action::Read(target) => read(target.place()?, session),
        Action::Write(target) => write(io::stdin().lock(), false, target, session),
        Action::List(target) => {
            let files = session.call(&ListFiles { place: target.place()? })?;
            session.show(&files, |files| output::table(files.iter().map(row)))
        }
        Action::Stat(target) => {
            let file = session.call(&StatFile { place: target.place()? })?;
            session.show(&file, |file| output::table([row(file)]))
        }
    }
}

/// With --json, each line is one chunk in base64.
fn read(place: Place, session: &mut Session) -> Result<u8> {
    let mut next = ReadFile { place, offset: 0 };
    loop {
        // All chunks come by one connection, which keeps the file open: they are of one file even if it is replaced.
        let chunk = session.connected(next.offset == 0, |client| client.call(&next))?;
        if session.json { output::print(&output::json(&chunk)?) } else { output::write(&chunk.data.0) }?;
        if chunk.end {
            return Ok(0);
        }
        next.offset += chunk.data.0.len() as u64;
    }
}

pub fn write(mut content: impl Read, executable: bool, target: Target, session: &mut Session) -> Result<u8> {
    let mut next = WriteFile { place: target.place()?, data: Bytes::default(), offset: 0, more: true, executable };
    while next.more {
        next.offset += next.data.0.len() as u64;
        next.data.0.clear();
        let count =
            (&mut content).take(CHUNK_BYTES as u64).read_to_end(&mut next.data.0).context("cannot read the content")?;
        next.more = count == CHUNK_BYTES;
        session.call(&next)?;
    }
    session.show(&Done {}, |_| "")
}
