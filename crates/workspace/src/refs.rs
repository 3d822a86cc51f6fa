//! Reads a clone's branches, tags and stashes as plain files, so that its settings play no part.

use std::collections::BTreeMap;
use std::io::Read;

use crate::disk::Disk;
use crate::object::Oid;
use crate::path::RelPath;
use crate::wire::History;

const MAX_TEXT: u64 = 16 << 20;

/// What cannot be read is taken as absent.
pub(crate) fn read(disk: &mut Disk, git_dir: &RelPath, part: usize) -> History {
    let packed = text(disk, &git_dir.join(b"packed-refs"));
    let packed = packed.lines().filter_map(|line| line.split_once(' '));
    let mut refs: BTreeMap<_, _> =
        packed.filter_map(|(oid, name)| Some((name.to_owned(), Oid::parse(oid).ok()?))).collect();
    let mut todo = vec![git_dir.join(b"refs")];
    while let Some(path) = todo.pop() {
        if let Ok(inner) = disk.list(&path) {
            todo.extend(inner);
        } else if let (Some(name), Ok(oid)) = (path.inside(git_dir), Oid::parse(text(disk, &path).trim())) {
            refs.insert(String::from_utf8_lossy(name).into(), oid);
        }
    }
    let head = text(disk, &git_dir.join(b"HEAD"));
    let head = match head.trim().strip_prefix("ref: ") {
        Some(name) => refs.remove(name),
        None => Oid::parse(head.trim()).ok(),
    };
    let log = text(disk, &git_dir.join(b"logs/refs/stash"));
    let mut stashes: Vec<_> = log.lines().rev().filter_map(|line| Oid::parse(line.split(' ').nth(1)?).ok()).collect();
    if stashes.is_empty() {
        stashes.extend(refs.get("refs/stash"));
    }
    let short = |name: &str| match name.strip_prefix("refs/tags/") {
        Some(tag) => Some(format!("tag-{tag}")),
        None => name.strip_prefix("refs/heads/").map(String::from),
    };
    let stashes = stashes.into_iter().enumerate().map(|(number, oid)| (format!("stash-{number}"), oid));
    let refs = stashes.chain(refs.into_iter().filter_map(|(name, oid)| Some((short(&name)?, oid))));
    History { part, head, refs: refs.collect() }
}

fn text(disk: &mut Disk, path: &RelPath) -> String {
    let mut bytes = Vec::new();
    _ = disk.read(path).and_then(|content| content.bytes.take(MAX_TEXT).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into()
}
