//! Remembers who the user is to git in each folder, as asking takes longer than starting a sandbox.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use crate::exposed::Exposed;
use crate::git::{Git, Run, records};
use crate::project::Project;

const MOST_KNOWN: usize = 256;
/// A file that was written this lately can change again and keep its times.
const TICK: Duration = Duration::from_millis(50);

/// A name and an email address.
type Identity = Option<(String, String)>;
/// A file's inode and the time of its last change.
type State = Result<(u64, Duration), ErrorKind>;

struct Answer {
    identity: Identity,
    /// Each file that had a say, or would have if it were there.
    files: Vec<(PathBuf, State)>,
}

#[derive(Clone, Default)]
pub struct Identities(Arc<Mutex<HashMap<(Git, PathBuf), Answer>>>);

impl Identities {
    /// The last answer for `folder`, if none of git's settings has changed since. It runs nothing.
    pub fn recall(&self, git: &Git, folder: &Path) -> Option<Identity> {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Answer { identity, files } = known.get(&(git.clone(), folder.into()))?;
        files.iter().all(|(file, was)| state(file) == *was).then(|| identity.clone())
    }

    pub fn ask(&self, exposed: &Exposed, git: &Git, folder: &Path) -> Identity {
        let began = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let project = exposed.find(git, folder).ok()?;
        let cwd = if project.is_repository() { &project.root } else { Path::new("/") };
        let listed = git.command(cwd).args(["config", "--list", "-z", "--show-origin"]).run().ok()?;

        let (mut config, mut files) = (crate::repo::Config::default(), usual_files(git, folder, &project));
        for [origin, setting] in records(&listed).collect::<Vec<_>>().as_chunks().0 {
            let setting = String::from_utf8_lossy(setting);
            let (key, value) = setting.split_once('\n').unwrap_or((&setting, "true"));
            config.insert(key.into(), value.into());
            let Some(file) = origin.strip_prefix(b"file:").map(|file| cwd.join(OsStr::from_bytes(file))) else {
                continue;
            };
            if key.starts_with("include") && key.ends_with(".path") {
                let in_home = value.strip_prefix("~/").zip(git.var("HOME"));
                files.push(
                    in_home.map_or(file.with_file_name("").join(value), |(rest, home)| [home, rest].iter().collect()),
                );
            }
            files.push(file);
        }
        files.sort_unstable();
        files.dedup();
        let files: Vec<_> = files.into_iter().map(|file| (file.clone(), state(&file))).collect();

        let identity = crate::repo::identity(git, &config);
        if files.iter().flat_map(|(_, state)| state).all(|(_, changed)| *changed + TICK < began) {
            let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if known.len() >= MOST_KNOWN {
                known.clear();
            }
            known.insert((git.clone(), folder.into()), Answer { identity: identity.clone(), files });
        }
        identity
    }
}

fn usual_files(git: &Git, folder: &Path, project: &Project) -> Vec<PathBuf> {
    let mut files: Vec<_> = folder.ancestors().map(|folder| folder.join(".git/config")).collect();
    for (variable, rest) in [("HOME", ".gitconfig"), ("HOME", ".config/git/config"), ("XDG_CONFIG_HOME", "git/config")]
    {
        files.extend(git.var(variable).map(|folder| Path::new(folder).join(rest)));
    }
    files.extend(git.var("GIT_CONFIG_GLOBAL").map(PathBuf::from));
    files.push(git.var("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig").into());
    if let Some(place) = &project.repository {
        // Settings can depend on the branch.
        files.extend([
            place.common_dir.join("config"),
            place.git_dir.join("config.worktree"),
            place.git_dir.join("HEAD"),
        ]);
    }
    files
}

fn state(file: &Path) -> State {
    let found = file.metadata().map_err(|cause| cause.kind())?;
    Ok((found.ino(), Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec() as u32)))
}
