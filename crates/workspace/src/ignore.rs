//! Asks git which of a clone's new files are ignored, without reading the clone's own settings.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use errand_api::{Context, Result};

use crate::git::{Run, records, start};
use crate::object::Objects;
use crate::path::RelPath;

/// One repository's rules: its `.gitignore` files as they are now, and the user's excludes.
pub(crate) struct Ignore {
    git: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
    /// What the task has added to its index, perhaps by force. It is read only once a file is found to be ignored.
    staged: LazyCell<BTreeSet<RelPath>, Box<dyn FnOnce() -> BTreeSet<RelPath>>>,
}

impl Ignore {
    /// `scratch` is an empty repository that stands in for the one at `root`.
    pub fn start(scratch: &Objects, root: &Path, excludes: &[u8]) -> Result<Self> {
        fs::write(scratch.git_dir.join("info/exclude"), excludes).context("cannot write a scratch file")?;
        let [mut check, mut list] = [scratch.command(), scratch.command()];
        for command in [&mut check, &mut list] {
            command.current_dir(root).env("GIT_WORK_TREE", root);
        }
        let index = root.join(".git/index");
        // The index can only add to the harvest, so one that is broken or gone is no loss.
        let staged = move || {
            let staged = index.is_file().then(|| list.env("GIT_INDEX_FILE", index).args(["ls-files", "-z"]).run());
            records(&staged.and_then(Result::ok).unwrap_or_default()).map(RelPath::new).collect()
        };
        let ask = ["check-ignore", "-z", "--stdin", "--no-index", "--verbose", "--non-matching"];
        let (git, questions, answers) = start(check.args(ask).stderr(Stdio::null()))?;
        Ok(Self { git, questions, answers: BufReader::new(answers), staged: LazyCell::new(Box::new(staged)) })
    }

    pub fn ignores(&mut self, path: &RelPath) -> Result<bool> {
        Ok(self.matches(path)? && !self.staged.contains(path) && self.staged.range(path.contents()).next().is_none())
    }

    fn matches(&mut self, path: &RelPath) -> Result<bool> {
        let mut ask = || {
            // Without `./`, a leading colon would be read as pathspec magic.
            self.questions.write_all(&[b"./", path.bytes(), b"\0"].concat())?;
            let mut fields: [Vec<u8>; 4] = Default::default();
            for field in &mut fields {
                if self.answers.read_until(0, field)? == 0 {
                    return Err(io::Error::other("git ended"));
                }
            }
            let [_source, _line, pattern, _path] = fields;
            Ok(!matches!(pattern[0], 0 | b'!'))
        };
        ask().with_context(|| format!("cannot tell whether {path} is ignored"))
    }
}

impl Drop for Ignore {
    fn drop(&mut self) {
        _ = self.git.kill();
        _ = self.git.wait();
    }
}
