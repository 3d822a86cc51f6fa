//! Adds errand to a client's settings, and keeps the rest of that file as it is.

mod clients;
mod edit;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, iter};

pub use clients::CLIENTS;
use errand_api::{Context, Env, Error, Result};
use serde::Serialize;

#[derive(Serialize)]
pub struct Installed {
    pub file: PathBuf,
    pub changed: bool,
}

/// `program` and `flags` are how the client is to start `errand mcp`. `env` is the owner's.
pub fn install(client: &str, program: &Path, flags: Vec<String>, env: &Env) -> Result<Installed> {
    let program = program.to_str().ok_or_else(|| Error::failed("this program's path is not UTF-8"))?;
    let args = iter::once("mcp".into()).chain(flags).collect();
    let place = clients::place(client, program, args, env)?;
    // Settings are often a link into a folder of dotfiles, which must stay one.
    let link = || Some(place.file.parent()?.join(fs::read_link(&place.file).ok()?));
    let file = fs::canonicalize(&place.file).ok().or_else(link).unwrap_or_else(|| place.file.clone());
    let old = match fs::read_to_string(&file) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => String::new(),
        old => old.with_context(|| format!("cannot read {}", file.display()))?,
    };
    let text = old.trim_prefix('\u{feff}');
    let edit = if place.file.extension().is_some_and(|kind| kind == "toml") { edit::toml } else { edit::json };
    let new = edit(text, place.table, &place.entry).map_err(|cause| {
        Error::failed(format!("cannot edit {}: {cause}", file.display())).hint("it is unchanged; mend it and try again")
    })?;
    let new = old[..old.len() - text.len()].to_owned() + &new;
    if new != old {
        replace(&file, &new).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(Installed { file: place.file, changed: new != old })
}

/// Whole or not at all. A new file is private, since clients keep secrets in theirs.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let folder = file.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(file) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(file).map(drop).map_err(io::Error::from)
}
