//! A copy of a task's changed files that is safe to open (P9).
//!
//! Editors and file managers run what they find by its name: `.git/config`, `.vscode/tasks.json`, `build.rs`,
//! `eslint.config.js`, a `.desktop` file. No list of those is ever whole, so here no file keeps its name, and only the
//! endings of plain source text are kept. There are no links, and nothing is executable.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use errand_api::{Client, Context, Error, ErrorKind, FileKind, Get, GetReceipt, Place, ReadFile, Result, StatFile};

const MOST_FILES: usize = 5000;
const FILE_BYTES: u64 = 16 << 20;
const TOTAL_BYTES: u64 = 256 << 20;
/// Leaves room for the mark and the ending, in a name of 255 bytes.
const STEM_BYTES: usize = 200;

/// No tool runs a file, or takes it for a project, because it ends in one of these.
const PLAIN: &[&str] = &[
    "c", "cc", "cpp", "cs", "css", "go", "h", "hpp", "java", "js", "json", "jsx", "kt", "lua", "md", "mjs", "php",
    "py", "rb", "rs", "sh", "sql", "swift", "toml", "ts", "tsx", "txt", "yaml", "yml",
];

pub struct Copied {
    /// The user's own folder that the task came from.
    pub project: PathBuf,
    pub files: usize,
    /// How many were too large, secret or not plain files.
    pub skipped: usize,
}

pub fn make(client: &mut Client, id: &str, folder: &Path) -> Result<Copied> {
    let terminal = client.call(&Get { id: id.into() })?;
    let latest = client.call(&GetReceipt { id: id.into(), turn: None })?.turn;
    let mut paths = BTreeSet::new();
    for turn in 1..=latest {
        let receipt = client.call(&GetReceipt { id: id.into(), turn: Some(turn) })?;
        paths.extend(receipt.files.into_iter().flatten().map(|file| file.path));
    }
    if paths.len() > MOST_FILES {
        return Err(Error::limit(format!("it changed more than {MOST_FILES} files")).hint("read its diff instead"));
    }

    let place = |path: &Path| Place { id: Some(id.into()), path: path.into() };
    // A receipt's paths start at the top of the project, which is as far up as the task's files can be reached.
    let is_inside = |path: &&Path| {
        !client.call(&StatFile { place: place(path) }).is_err_and(|error| error.kind == ErrorKind::Denied)
    };
    let project = terminal.cwd.ancestors().take_while(is_inside).last().unwrap_or(&terminal.cwd).to_owned();
    let (mut copied, mut room) = (Copied { project, files: 0, skipped: 0 }, TOTAL_BYTES);
    for path in &paths {
        match read(client, place(&copied.project.join(path)), room.min(FILE_BYTES)) {
            Ok(content) => {
                write(folder, path, &content).with_context(|| format!("cannot write to {}", folder.display()))?;
                (copied.files, room) = (copied.files + 1, room - content.len() as u64);
            }
            Err(error) if error.kind == ErrorKind::Disconnected => return Err(error),
            Err(error) if error.kind == ErrorKind::NotFound => {}
            Err(_) => copied.skipped += 1,
        }
    }
    if copied.files == 0 {
        return Err(Error::conflict("it has no changed file that can be opened").hint("its diff shows what it did"));
    }
    Ok(copied)
}

fn read(client: &mut Client, place: Place, most: u64) -> Result<Vec<u8>> {
    let info = client.call(&StatFile { place: place.clone() })?;
    let unfit = || Error::limit("it is too large, or not a plain file");
    if info.kind != FileKind::File || info.size > most {
        return Err(unfit());
    }
    let mut content = Vec::new();
    // The task may still be writing, so the size is checked as it comes too.
    loop {
        let chunk = client.call(&ReadFile { place: place.clone(), offset: content.len() as u64 })?;
        content.extend(chunk.data.0);
        if content.len() as u64 > most {
            return Err(unfit());
        } else if chunk.end {
            return Ok(content);
        }
    }
}

/// Read-only, because an edit here would reach nothing.
fn write(folder: &Path, path: &str, content: &[u8]) -> io::Result<()> {
    let mut number = 1;
    loop {
        let path = folder.join(harmless(path, number));
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        match File::options().write(true).create_new(true).mode(0o400).open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => number += 1,
            file => return file?.write_all(content),
        }
    }
}

/// `src/retry.rs` becomes `src/retry~copy.rs`. `number` tells apart the paths that would become the same.
fn harmless(path: &str, number: usize) -> PathBuf {
    let plain = |name: &str| {
        let name = name[..name.floor_char_boundary(STEM_BYTES)].chars();
        name.map(|c| if c.is_alphanumeric() || c == '-' { c } else { '_' }).collect::<String>()
    };
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    // Python's test runners import `test*.py` to list its tests.
    let is_kept = |(stem, ending): &(&str, &str)| {
        PLAIN.contains(ending) && !(*ending == "py" && stem.to_lowercase().starts_with("test"))
    };
    let (stem, ending) = name.rsplit_once('.').filter(is_kept).unwrap_or((name, "txt"));
    let number = if number == 1 { String::new() } else { number.to_string() };
    folders.split('/').map(plain).chain([format!("{}~copy{number}.{ending}", plain(stem))]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p9_no_file_keeps_a_name_that_a_tool_looks_for() {
        for (path, copy) in [
            ("src/retry.rs", "src/retry~copy.rs"),
            ("café menu.md", "café_menu~copy.md"),
            (".vscode/tasks.json", "_vscode/tasks~copy.json"),
            (".envrc", "_envrc~copy.txt"),
            ("bare.git/HEAD", "bare_git/HEAD~copy.txt"),
            ("CMakeLists.txt", "CMakeLists~copy.txt"),
            ("vitest.config.ts", "vitest_config~copy.ts"),
            ("test_a.py", "test_a_py~copy.txt"),
            ("run.desktop", "run_desktop~copy.txt"),
            ("A.app/a.csproj", "A_app/a_csproj~copy.txt"),
            ("/../../etc/x\n", "__/__/etc/x_~copy.txt"),
        ] {
            assert_eq!(harmless(path, 1), Path::new(copy));
        }
    }

    #[test]
    fn paths_that_become_the_same_are_both_written() {
        let folder = tempfile::tempdir().unwrap();
        for path in ["a.b.rs", "a_b.rs", &"é".repeat(127)] {
            write(folder.path(), path, path.as_bytes()).unwrap();
        }
        assert_eq!(fs::read_to_string(folder.path().join("a_b~copy.rs")).unwrap(), "a.b.rs");
        assert_eq!(fs::read_to_string(folder.path().join("a_b~copy2.rs")).unwrap(), "a_b.rs");
    }
}
