//! Copying the user's own settings, instructions and skills into a new task's home.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use errand_agents::{Belongings, scrub};
use errand_api::{Context, Env, Error, Result};
use errand_sandbox::{Host, home_dir, write_home};
use errand_workspace::is_secret;

/// Skills that several agents read.
const SHARED: &str = ".agents/skills";
const MOST_FILES: usize = 10_000;
const MOST_BYTES: u64 = 128 << 20;
/// What a skill's checkout holds that is no part of the skill, or is the agent's own.
const SKIPPED: [&str; 4] = [".git", ".system", ".venv", "node_modules"];

struct Copy<'a> {
    host: &'a Host,
    /// The sandbox's folder, in which nothing has run yet.
    dir: &'a Path,
    /// The real paths that are named for copying, although they lie beside the agent's credentials.
    named: Vec<PathBuf>,
    files: usize,
    bytes: u64,
}

/// Returns a notice for each thing that could not be copied in full. None of them stops the task.
pub fn copy(belongings: &Belongings, host: &Host, owner: &Env, dir: &Path) -> Vec<String> {
    let (source, target) = (belongings.source(host.home(), owner), Path::new(belongings.folder));
    let real = source.canonicalize().unwrap_or(source.clone());
    let named = belongings.others.iter().map(|name| real.join(name)).collect();
    let mut copy = Copy { host, dir, named, files: 0, bytes: 0 };
    let settings = belongings
        .settings
        .iter()
        .filter(|name| source.join(name).is_file())
        .map(|name| (source.join(name), copy_settings(&source, name, dir, target)));
    let others = belongings.others.iter().map(|name| (source.join(name), target.join(name)));
    let others = others.chain([(host.home().join(SHARED), SHARED.into())]).map(|(from, to)| {
        let copied = copy.tree(&from, &to, &mut Vec::new());
        (from, copied)
    });
    let notice = |(path, copied): (PathBuf, Result<()>)| {
        Some(format!("the agent goes without all or part of {}: {}", path.display(), copied.err()?))
    };
    settings.chain(others).filter_map(notice).collect()
}

/// A second copy of the settings, out of the agent's reach, for each turn's start to build on.
pub fn kept_settings(dir: &Path) -> PathBuf {
    dir.with_file_name("own-settings")
}

fn copy_settings(source: &Path, name: &str, dir: &Path, target: &Path) -> Result<()> {
    let (text, mut dangling) = (fs::read_to_string(source.join(name)).context("cannot read it")?, Vec::new());
    let scrubbed = scrub(name, &text, &mut dangling)?;
    write_home(dir, &target.join(name), scrubbed.as_bytes())?;
    fs::write(kept_settings(dir), scrubbed).context("cannot keep it")?;
    match dangling.is_empty() {
        true => Ok(()),
        false => Err(Error::failed(format!("settings that name a file are left out: {}", dangling.join(", ")))),
    }
}

impl Copy<'_> {
    /// Follows links, as people keep these files in a repository, but not to a secret or in a circle.
    fn tree(&mut self, from: &Path, to: &Path, above: &mut Vec<PathBuf>) -> Result<()> {
        let Ok((about, real)) = from.canonicalize().and_then(|real| Ok((real.metadata()?, real))) else {
            return Ok(());
        };
        let is_named = self.named.iter().any(|named| real.starts_with(named));
        let is_open = is_named || self.host.check_reachable(&real).is_ok() && !self.host.home().starts_with(&real);
        if !is_open || is_secret(to) || is_secret(&real) || above.contains(&real) {
            return Ok(());
        }
        (self.files, self.bytes) = (self.files + 1, self.bytes + about.len());
        if self.files > MOST_FILES || self.bytes > MOST_BYTES {
            return Err(Error::limit(format!("at most {MOST_FILES} files and {} MiB are copied", MOST_BYTES >> 20)));
        }
        let doing = || format!("cannot copy {}", from.display());
        if about.is_file() {
            write_home(self.dir, to, &fs::read(&real).with_context(doing)?)?;
            let mode = fs::Permissions::from_mode(0o600 | about.permissions().mode() & 0o100);
            fs::set_permissions(home_dir(self.dir).join(to), mode).with_context(doing)?;
        } else if about.is_dir() {
            let names = fs::read_dir(&real).with_context(doing)?.flatten().map(|entry| entry.file_name());
            above.push(real);
            for name in names.filter(|name| !SKIPPED.iter().any(|skipped| name == skipped)) {
                self.tree(&from.join(&name), &to.join(&name), above)?;
            }
            above.pop();
        }
        Ok(())
    }
}
