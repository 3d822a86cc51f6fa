//! A user with a home and a project, and tasks whose agent is a shell script.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use errand_api::{Omitted, Result};
use errand_workspace::{Git, Harvest, Project, Snapshot, SnapshotOptions, Store, Workspace, collect_in, remove_tree};

pub struct World {
    pub dir: PathBuf,
    pub root: PathBuf,
    pub env: BTreeMap<String, String>,
}

pub struct Task<'a> {
    world: &'a World,
    pub snapshot: Snapshot,
    pub workspace: Workspace,
    pub dir: PathBuf,
    pub tree: PathBuf,
}

impl World {
    /// A plain folder, in which `script` has run.
    pub fn folder(script: &str) -> Self {
        let dir = tempfile::tempdir().unwrap().keep().canonicalize().unwrap();
        let (home, root) = (dir.join("home"), dir.join("my prøject"));
        [&home, &root].into_iter().try_for_each(fs::create_dir).unwrap();
        let config = "[user]\nname = Test User\nemail = user@example.com\n[init]\ndefaultBranch = main\n\
                      [protocol \"file\"]\nallow = always\n[advice]\ndetachedHead = false\n";
        fs::write(home.join(".gitconfig"), config).unwrap();
        let env = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", home.display().to_string()),
            ("WORLD", dir.display().to_string()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        let world = Self { dir, root, env: env.into_iter().map(|(name, value)| (name.into(), value)).collect() };
        world.sh(script);
        world
    }

    /// A repository whose one commit holds what `script` made.
    pub fn repo(script: &str) -> Self {
        Self::folder(&format!("git init -q\n{script}\ngit add -A; git commit -qm first"))
    }

    pub fn sh(&self, script: &str) -> String {
        self.sh_in(&self.root, script)
    }

    pub fn sh_in(&self, dir: &Path, script: &str) -> String {
        let output = Command::new("bash").args(["-ec", script]).current_dir(dir).env_clear().envs(&self.env).output();
        let output = output.unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !stderr.contains("error:"), "`{script}` failed: {stderr}");
        String::from_utf8_lossy(&output.stdout).trim_end().into()
    }

    pub fn git(&self) -> Git {
        Git::new(&self.env)
    }

    pub fn stores(&self) -> PathBuf {
        self.dir.join("state/stores")
    }

    pub fn store(&self, cwd: &Path) -> Store {
        Store::open(&self.stores(), &self.git(), &Project::find(&self.git(), cwd).unwrap()).unwrap()
    }

    pub fn task(&self) -> Task<'_> {
        self.try_task(&self.root, &SnapshotOptions::default()).unwrap()
    }

    pub fn task_carrying(&self, carry: &[&str]) -> Task<'_> {
        let options = SnapshotOptions { carry: carry.iter().map(|&path| path.into()).collect(), base: None };
        self.try_task(&self.root, &options).unwrap()
    }

    pub fn task_from(&self, base: &str) -> Result<Task<'_>> {
        self.try_task(&self.root, &SnapshotOptions { base: Some(base.into()), carry: Vec::new() })
    }

    pub fn try_task(&self, cwd: &Path, options: &SnapshotOptions) -> Result<Task<'_>> {
        let store = self.store(cwd);
        let snapshot = stored(&store.snapshot(options)?);
        let dir = tempfile::tempdir_in(self.dir.join("state")).unwrap().keep();
        let workspace = store.task(&snapshot, &dir);
        let tree = workspace.check_out()?;
        Ok(Task { world: self, snapshot, workspace, dir, tree })
    }
}

impl Drop for World {
    fn drop(&mut self) {
        remove_tree(&self.dir).unwrap();
    }
}

impl Task<'_> {
    pub fn sh(&self, script: &str) -> String {
        self.world.sh_in(&self.tree, script)
    }

    pub fn collect(&self) -> Vec<u8> {
        let mut stream = Vec::new();
        collect_in(&self.tree, &self.workspace.harvest_request(), &mut stream).unwrap();
        stream
    }

    /// Runs the agent for one turn, and harvests.
    pub fn turn(&self, script: &str) -> Harvest {
        self.sh(script);
        stored(&self.workspace.receive(&self.collect()[..]).unwrap())
    }

    pub fn apply(&self, harvest: &Harvest) {
        self.workspace.apply(None, harvest).unwrap();
    }

    pub fn diff(&self, harvest: &Harvest) -> String {
        String::from_utf8_lossy(&self.workspace.diff(None, harvest).unwrap()).into()
    }

    pub fn result(&self, harvest: &Harvest) -> PathBuf {
        self.workspace.check_out_result(harvest, &tempfile::tempdir_in(&self.world.dir).unwrap().keep()).unwrap()
    }
}

/// The server keeps these as JSON.
fn stored<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

/// Such as `added a, modified b`.
pub fn changes(harvest: &Harvest) -> String {
    harvest.files.iter().map(|file| format!("{} {}", file.change, file.path)).collect::<Vec<_>>().join(", ")
}

/// Such as `.env: secret, target: ignored`.
pub fn named(omitted: &[Omitted]) -> String {
    omitted.iter().map(|item| format!("{}: {}", item.path, item.reason)).collect::<Vec<_>>().join(", ")
}

/// Every file, symlink and folder outside `.git`, with its content and whether it is executable.
pub fn files(root: &Path) -> BTreeMap<PathBuf, String> {
    let mut all = everything(root);
    all.retain(|path, _| !path.iter().any(|name| name == ".git"));
    all
}

pub fn everything(root: &Path) -> BTreeMap<PathBuf, String> {
    let (mut all, mut todo) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = todo.pop() {
        let metadata = path.symlink_metadata().unwrap();
        let text = if metadata.is_dir() {
            todo.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            "folder".into()
        } else if metadata.is_file() {
            format!("{:o} {}", metadata.permissions().mode() & 0o100, fs::read(&path).unwrap().escape_ascii())
        } else {
            format!("link {:?}", fs::read_link(&path).ok())
        };
        all.insert(path.strip_prefix(root).unwrap().into(), text);
    }
    all
}

/// Makes file permissions bind on this thread, even for root.
pub fn without_privileges<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let unprivileged = || {
        let sets = rustix::thread::capabilities(None).unwrap();
        let effective = rustix::thread::CapabilitySet::empty();
        rustix::thread::set_capabilities(None, rustix::thread::CapabilitySets { effective, ..sets }).unwrap();
        work()
    };
    std::thread::scope(|scope| scope.spawn(unprivileged).join().unwrap())
}
