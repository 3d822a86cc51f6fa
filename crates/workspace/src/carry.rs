//! Ignored and secret files that the user asks to copy in. They pass through no repository, and never come back.

use std::collections::BTreeSet;
use std::io::{self, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};
use std::time::{Duration, UNIX_EPOCH};

use errand_api::{Context, Error, Result};

use crate::disk::Disk;
use crate::path::RelPath;
use crate::scan::Scan;

/// Finds what the patterns name among the things that were left out, and takes those off that list.
pub(crate) fn select(root: &Path, patterns: &[String], scan: &mut Scan) -> Result<Vec<RelPath>> {
    let (mut disk, mut carried) = (Disk::open(root)?, BTreeSet::new());
    let left_out: BTreeSet<_> = scan.left_out.iter().map(|(path, _)| path.clone()).collect();
    for pattern in patterns {
        let bad = |why: &str| {
            Error::invalid(format_args!("cannot carry `{pattern}`: {why}"))
                .hint("give a path or glob from the project's root, such as `.env` or `config/*.local.json`")
        };
        if pattern.is_empty()
            || Path::new(pattern).components().any(|c| !matches!(c, Component::Normal(_) | Component::CurDir))
        {
            return Err(bad("it is not a path inside the project"));
        }
        let literal = root.join(pattern);
        let matches: Vec<_> = if literal.symlink_metadata().is_ok() {
            vec![literal]
        } else {
            let whole = format!("{}/{pattern}", glob::Pattern::escape(&root.to_string_lossy()));
            glob::glob(&whole).map_err(|error| bad(error.msg))?.flatten().collect()
        };
        if matches.is_empty() {
            scan.notices.insert(format!("nothing matches `{pattern}`, so it was not carried in"));
        }
        for found in matches.iter().filter_map(|path| path.strip_prefix(root).ok()) {
            let path = RelPath::new(found.components().collect::<std::path::PathBuf>().as_os_str().as_bytes());
            if !path.is_safe() || !matches!(disk.stamp(&path), Ok(Some(_))) {
                scan.notices.insert(format!("{path} was not carried in, as it lies in .git or behind a symlink"));
            } else if left_out.contains(&path) || path.folders().any(|folder| left_out.contains(folder)) {
                carried.insert(path);
            } else {
                carried.extend(left_out.range(path.contents()).cloned());
            }
        }
    }
    scan.left_out.retain(|(path, _)| !carried.contains(path));
    Ok(carried.iter().filter(|path| !path.folders().any(|folder| carried.contains(folder))).cloned().collect())
}

/// Copies files, symlinks and whole folders. It keeps permissions and times, which build tools go by.
pub(crate) fn copy(paths: &[RelPath], from: &Path, to: &Path) -> Result<()> {
    let (mut from, mut to, mut todo) = (Disk::open(from)?, Disk::open(to)?, paths.to_vec());
    while let Some(path) = todo.pop() {
        let mut copy = || {
            match from.stamp(&path)? {
                Some(stamp) if stamp.is_folder() => {
                    to.folder(path.bytes(), true)?;
                    todo.extend(from.list(&path)?);
                }
                Some(stamp) if stamp.git_mode().is_some() => {
                    let content = from.read(&path)?;
                    if let Some(file) =
                        to.create(&path, content.mode, &mut BufReader::with_capacity(1 << 16, content.bytes))?
                    {
                        file.set_permissions(PermissionsExt::from_mode(stamp.mode & 0o777))?;
                        file.set_modified(UNIX_EPOCH + Duration::new(stamp.mtime.0.max(0) as u64, stamp.mtime.1))?;
                    }
                }
                _ => {}
            }
            io::Result::Ok(())
        };
        copy().with_context(|| format!("cannot carry {path} in"))?;
    }
    Ok(())
}
