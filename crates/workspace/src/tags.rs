//! The tags in a task's history. Builds take their version from them, and they reveal no other commit.

use std::fs;
use std::os::unix::ffi::OsStrExt;

use errand_api::Result;

use crate::disk::replace;
use crate::git::Run;
use crate::object::Oid;
use crate::repo::Repo;
use crate::store::{Store, key};

const NEWEST: &str = "--count=1000";

impl Store {
    /// Copies in the tags that lead to `commit` or to one before it, and returns them as the lines of `packed-refs`.
    pub(crate) fn import_tags(&self, repo: &Repo, commit: Oid) -> Result<String> {
        let list = |flags: &[&str]| {
            let format = "--format=%(objectname) %(refname)";
            repo.command().args(["for-each-ref", format]).args(flags).arg("refs/tags").run()
        };
        let all = list(&[])?;
        if all.is_empty() {
            return Ok(String::new());
        }
        // Finding out walks the whole history, so the last answer is kept.
        let file = self.cache("tags", &[repo.root.as_os_str().as_bytes()]);
        let stamp = key(&[&all, commit.to_string().as_bytes()]) + "\n";
        if let Some(tags) = fs::read_to_string(&file).unwrap_or_default().strip_prefix(&stamp) {
            return Ok(tags.into());
        }
        let tags = list(&[&format!("--merged={commit}"), "--sort=-creatordate", NEWEST])?;
        let tags = String::from_utf8_lossy(&tags).into_owned();
        let wanted: String = tags.lines().filter_map(|line| Some(format!("{}\n", line.split_once(' ')?.0))).collect();
        self.copy_in(repo, &format!("{wanted}^{commit}\n"))?;
        replace(&file, (stamp + &tags).as_bytes()).map(|()| tags)
    }
}
