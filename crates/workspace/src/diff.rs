//! What changed between the snapshot, or one harvest, and another harvest.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::process::{ChildStdout, Command};

use errand_api::{Bytes, Change, Context, Error, FileChange, Patch, Result};

use crate::git::{Run, records};
use crate::listing::{Entry, Forms};
use crate::object::Oid;
use crate::path::RelPath;
use crate::receive::Harvest;
use crate::workspace::Workspace;

/// A patch is held in memory, several times over on its way to the caller.
const PATCH_BYTES: u64 = 64 << 20;

pub(crate) struct Delta {
    pub path: RelPath,
    /// The earlier path of a renamed file.
    pub from: Option<RelPath>,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    /// Lines added and removed. `None` for a binary file.
    lines: (Option<u64>, Option<u64>),
}

impl Workspace {
    /// A patch that `git apply` accepts, from `since`, or else from the snapshot.
    pub fn diff(&self, since: Option<&Harvest>, to: &Harvest) -> Result<Vec<u8>> {
        let read = |stdout: ChildStdout| {
            let mut patch = Vec::new();
            stdout.take(PATCH_BYTES + 1).read_to_end(&mut patch).context("cannot read from git")?;
            if patch.len() as u64 > PATCH_BYTES {
                return Err(Error::limit(format!("the patch is over {} MiB", PATCH_BYTES >> 20))
                    .hint("make a branch of it with `errand apply --branch`, and read that with git"));
            }
            Ok(patch)
        };
        self.diff_tree(self.start(since).clean, to.trees.clean).args(["--patch", "--binary"]).stream(|_| Ok(()), read)
    }

    /// Some bytes of [`Self::diff`]. The last patch that was read in part is kept, so that git makes it only once.
    pub fn piece_of_diff(&self, since: Option<&Harvest>, to: &Harvest, piece: Range<u64>) -> Result<Patch> {
        let (kept, label) = (self.dir.join("patch"), format!("{} {}\n", self.start(since).clean, to.trees.clean));
        let within = |total: u64| piece.start.min(total) as usize..piece.end.min(total) as usize;
        let read_kept = || {
            let (file, mut own) = (File::open(&kept).ok()?, vec![0; label.len()]);
            file.read_exact_at(&mut own, 0).ok().filter(|()| own == label.as_bytes())?;
            let total_bytes = file.metadata().ok()?.len() - label.len() as u64;
            let mut bytes = vec![0; within(total_bytes).len()];
            file.read_exact_at(&mut bytes, (label.len() + within(total_bytes).start) as u64).ok()?;
            Some(Patch { patch: Bytes(bytes), total_bytes })
        };
        if let Some(patch) = read_kept() {
            return Ok(patch);
        }
        let mut patch = self.diff(since, to)?;
        let total_bytes = patch.len() as u64;
        if within(total_bytes).len() < patch.len() {
            // On a full disk, the next piece is only slower.
            _ = tempfile::NamedTempFile::new_in(&self.dir).and_then(|mut draft| {
                draft.write_all(label.as_bytes())?;
                draft.write_all(&patch)?;
                draft.as_file().sync_data()?;
                Ok(draft.persist(&kept)?)
            });
            patch = patch[within(total_bytes)].into();
        }
        Ok(Patch { patch: Bytes(patch), total_bytes })
    }

    pub fn files(&self, since: Option<&Harvest>, to: &Harvest) -> Result<Vec<FileChange>> {
        let (from, to) = (self.start(since), to.trees);
        let mut deltas = self.deltas(from.clean, to.clean)?;
        if (from.exact, to.exact) != (from.clean, to.clean) {
            // A change that git would not commit, such as one of line endings, is still applied.
            let listed: HashSet<_> =
                deltas.iter().flat_map(|delta| delta.from.iter().chain([&delta.path])).cloned().collect();
            deltas.extend(self.deltas(from.exact, to.exact)?.into_iter().filter(|delta| !listed.contains(&delta.path)));
            deltas.sort_by(|a, b| a.path.cmp(&b.path));
        }
        Ok(deltas.iter().map(Delta::summary).collect())
    }

    /// The paths whose new content `matches`, in the files or anywhere in the task's commits. An empty path stands for
    /// a commit itself.
    pub fn search(
        &self,
        harvest: &Harvest,
        matches: impl Fn(&mut dyn BufRead) -> io::Result<bool>,
    ) -> Result<BTreeSet<String>> {
        let new = harvest.commits.iter().flatten().chain([&harvest.trees.exact]).map(Oid::to_string);
        let old = self.snapshot.parts.iter().map(|part| part.base).chain([self.snapshot.trees.exact]);
        let tips =
            new.chain(harvest.refs.iter().map(|side| side.commit.clone())).chain(old.map(|oid| format!("^{oid}")));
        let tips: String = tips.map(|tip| tip + "\n").collect();
        let lines = self.results.command().args(["rev-list", "--objects", "--stdin"]).lines_with(&tips)?;
        let (oids, paths): (Vec<_>, Vec<_>) =
            lines.iter().map(|line| line.split_once(' ').unwrap_or((line, ""))).unzip();
        let mut found = BTreeSet::new();
        self.results.read_each(&oids.iter().map(Oid::parse).collect::<Result<Vec<_>>>()?, |at, content| {
            let read = matches(content).and_then(|matched| io::copy(content, &mut io::sink()).map(|_| matched));
            found.extend(read.context("cannot read from git")?.then(|| paths[at].to_owned()));
            Ok(())
        })?;
        Ok(found)
    }

    pub(crate) fn start(&self, since: Option<&Harvest>) -> Forms<Oid> {
        since.map_or(self.snapshot.trees, |harvest| harvest.trees)
    }

    pub(crate) fn deltas(&self, from: Oid, to: Oid) -> Result<Vec<Delta>> {
        if from == to {
            return Ok(Vec::new());
        }
        let output = self.diff_tree(from, to).args(["-z", "--raw", "--numstat"]).run()?;
        let (mut records, mut deltas) = (records(&output).peekable(), Vec::new());
        while let Some(header) = records.next_if(|record| record.starts_with(b":")) {
            let fields: Vec<_> = header[1..].split(|&byte| byte == b' ').collect();
            let entry =
                |at: usize| (fields[at] != b"000000").then(|| Entry::parse(fields[at], fields[at + 2])).transpose();
            let mut path = || RelPath::new(records.next().unwrap_or_default());
            let from = fields[4].starts_with(b"R").then(&mut path);
            deltas.push(Delta { path: path(), from, old: entry(0)?, new: entry(1)?, lines: (None, None) });
        }
        for delta in &mut deltas {
            let counts = String::from_utf8_lossy(records.next().unwrap_or_default());
            let mut counts = counts.split('\t').map(|count| count.parse().ok());
            delta.lines = (counts.next().flatten(), counts.next().flatten());
            if delta.from.is_some() {
                records.nth(1);
            }
        }
        Ok(deltas)
    }

    fn diff_tree(&self, from: Oid, to: Oid) -> Command {
        let mut command = self.results.command();
        command.args(["-c", "core.bigFileThreshold=32m", "diff-tree", "-r", "-M", &from.to_string(), &to.to_string()]);
        command
    }
}

impl Delta {
    fn summary(&self) -> FileChange {
        let change = match (&self.from, self.old, self.new) {
            (Some(_), ..) => Change::Renamed,
            (_, None, _) => Change::Added,
            (_, _, None) => Change::Deleted,
            _ => Change::Modified,
        };
        let (added, removed) = self.lines;
        FileChange {
            path: self.path.to_string(),
            change,
            from: self.from.as_ref().map(RelPath::to_string),
            added,
            removed,
        }
    }
}
