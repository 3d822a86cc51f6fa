//! An owner with a scratch home, and the keeper's part in starting a sandbox.

use std::collections::BTreeMap;
use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::process::{Output, Stdio};
use std::sync::{Arc, Mutex};

use errand_api::{LimitHit, Result, Tier};
use errand_sandbox::{Egress, Host, Launch, Mount, Observer, Policy, Rules, Sandbox, Traffic, prepare};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub const PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin";

pub struct Owner {
    _scratch: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    pub state: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl Drop for Owner {
    fn drop(&mut self) {
        errand_workspace::remove_tree(&self.state).unwrap();
    }
}

impl Owner {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let home = root.join("home");
        let (project, state) = (home.join("my code/café"), home.join(".local/state/errand"));
        [&project, &state].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        let env = [("HOME", home.to_str().unwrap()), ("PATH", PATH)].map(|(name, value)| (name.into(), value.into()));
        Self { _scratch: scratch, root, home, project, state, env: env.into() }
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.env.insert(name.into(), value.as_ref().to_str().unwrap().into());
    }

    /// Writes a file, by its path from the home. A script can be run.
    pub fn write(&self, path: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        let mode = if text.starts_with("#!") { 0o755 } else { 0o644 };
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        path
    }

    pub fn host(&self) -> Host {
        Host::new(&self.env, vec![self.state.clone()], env!("CARGO_BIN_EXE_errand-sandbox-test-stage").into()).unwrap()
    }

    pub fn policy(&self, tier: Tier) -> Policy {
        Policy::new(tier, mount(&self.project, true), self.state.join("t1"))
    }

    pub async fn launch(&self, policy: &Policy, argv: &[&str], stdin: Stdio) -> Result<Running> {
        let argv: Vec<_> = argv.iter().map(|word| word.to_string()).collect();
        let (launch, starting) = prepare(&self.host(), policy, &argv)?;
        let child = spawn(launch, stdin);
        Ok(Running { sandbox: starting.started().await?, child })
    }

    pub async fn start(&self, policy: &Policy, script: &str) -> Running {
        self.launch(policy, &["sh", "-c", script], Stdio::piped()).await.unwrap()
    }

    pub async fn run(&self, policy: &Policy, script: &str) -> Ran {
        self.start(policy, script).await.finish(Rules::default()).await
    }

    /// Runs a script in the workspace tier.
    pub async fn inside(&self, script: &str) -> Ran {
        self.run(&self.policy(Tier::Workspace), script).await
    }

    /// Runs a script with no sandbox.
    pub async fn outside(&self, script: &str) -> Ran {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).env_clear().envs(&self.env).current_dir(&self.project);
        Ran::new(command.output().await.unwrap())
    }
}

pub fn mount(path: &Path, writable: bool) -> Mount {
    Mount { source: path.into(), target: path.into(), writable }
}

pub fn spawn(launch: Launch, stdin: Stdio) -> Child {
    let fds: Vec<_> = launch.fds.iter().map(|fd| rustix::io::fcntl_dupfd_cloexec(fd, 100).unwrap()).collect();
    let mut command = Command::new(&launch.argv[0]);
    command.args(&launch.argv[1..]).env_clear().envs(&launch.env);
    // SAFETY: `setsid` and `dup2` are safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            libc::setsid();
            libc::dup2(2, Launch::STDERR as i32);
            for (number, fd) in (3..).zip(&fds) {
                libc::dup2(fd.as_raw_fd(), if number == Launch::STDERR { 2 } else { number as i32 });
            }
            Ok(())
        })
    };
    command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[derive(Debug)]
pub struct Running {
    pub sandbox: Sandbox,
    pub child: Child,
}

impl Running {
    pub async fn finish(self, rules: Rules) -> Ran {
        self.finish_with(rules, Arc::default()).await
    }

    pub async fn finish_with(self, rules: Rules, log: Arc<Log>) -> Ran {
        let Self { sandbox, child } = self;
        let watch = async {
            sandbox.watch().await;
            std::future::pending().await
        };
        let ran = tokio::select! {
            output = child.wait_with_output() => Ran::new(output.unwrap()),
            () = sandbox.serve(Egress::new(rules, log.clone())) => unreachable!(),
            () = watch => unreachable!(),
        };
        Ran { hit: sandbox.finish(ran.code), traffic: log.traffic.lock().unwrap().clone(), ..ran }
    }
}

/// Waits for a line of a program's output.
pub async fn line(child: &mut Child) -> String {
    let mut line = String::new();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).await.unwrap();
    line.trim_end().into()
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
    pub hit: Option<LimitHit>,
    pub traffic: Vec<Traffic>,
}

impl Ran {
    pub fn new(output: Output) -> Self {
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).trim_end().into());
        Self { code: output.status.code(), out, err, hit: None, traffic: Vec::new() }
    }

    /// The output of a script that succeeded.
    #[track_caller]
    pub fn ok(&self) -> &str {
        assert_eq!((self.code, self.hit), (Some(0), None), "{self:#?}");
        &self.out
    }
}

#[derive(Default)]
pub struct Log {
    pub traffic: Mutex<Vec<Traffic>>,
    /// Each is good for one question.
    pub approvals: Mutex<Vec<String>>,
}

impl Observer for Log {
    fn saw(&self, event: Traffic) {
        self.traffic.lock().unwrap().push(event);
    }

    fn ask(&self, host: &str, port: u16) -> Pin<Box<dyn Future<Output = bool> + Send>> {
        let approved = self.approvals.lock().unwrap().pop_if(|approved| *approved == format!("{host}:{port}"));
        Box::pin(std::future::ready(approved.is_some()))
    }
}

/// Starts a Python server that prints its port first.
pub async fn python_server(arguments: &[&str]) -> (Child, u16) {
    let mut command = Command::new("python3");
    command.arg("-u").args(arguments).env_clear().env("PATH", PATH).stdout(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    let port = line(&mut child).await.parse().unwrap();
    (child, port)
}

/// A web server on loopback that shows each request as it arrived. With a certificate and its key, it has TLS.
pub async fn echo_server(tls: &[&str]) -> (Child, u16) {
    python_server(&[&[concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sandbox/echo.py")], tls].concat()).await
}

pub fn allow(patterns: &[&str]) -> Rules {
    Rules { allow: patterns.iter().map(|pattern| pattern.parse().unwrap()).collect(), ..Rules::default() }
}

/// Runs the calling test again in a network of its own, after the shell commands of `set_up`, with `hosts` as its
/// `/etc/hosts`. It is true in that second run.
pub fn in_own_network(set_up: &str, hosts: &str) -> bool {
    if std::env::var_os("ERRAND_TEST_NETWORK").is_some() {
        return true;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("127.0.0.1 localhost\n{hosts}\n")).unwrap();
    let script =
        format!("set -e; chmod 644 \"$0\"; mount --bind \"$0\" /etc/hosts; ip link set lo up; {set_up}; exec \"$@\"");
    let mut command = std::process::Command::new("unshare");
    command.args(["--map-root-user", "--net", "--mount", "sh", "-c", &script]).arg(file.path());
    command.arg(std::env::current_exe().unwrap()).args(["--exact", std::thread::current().name().unwrap()]);
    let ran = Ran::new(command.env("PATH", PATH).env("ERRAND_TEST_NETWORK", "1").output().unwrap());
    assert!(ran.out.contains("1 passed"), "{}\n{}", ran.out, ran.err);
    false
}
