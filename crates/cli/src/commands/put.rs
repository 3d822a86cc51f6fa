use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use errand_api::{Context, Error, Result};

use super::file;
use crate::session::Session;

/// Copy a file to where a terminal or a task can use it
#[derive(clap::Args)]
pub struct Args {
    /// The file to copy
    source: PathBuf,
    #[command(flatten)]
    target: file::Target,
}

pub fn run(Args { source, mut target }: Args, session: &mut Session) -> Result<u8> {
    let opened = File::open(&source).and_then(|content| Ok((content.metadata()?, content)));
    let (about, content) = opened.with_context(|| format!("cannot read {}", source.display()))?;
    if about.is_dir() {
        return Err(
            Error::invalid(format!("{} is a folder", source.display())).hint("put its files, or an archive of it")
        );
    }
    if target.path.as_os_str().as_encoded_bytes().ends_with(b"/") || target.names_a_folder(session) {
        target.path.extend(source.file_name());
    }
    file::write(content, about.permissions().mode() & 0o100 != 0, target, session)
}
