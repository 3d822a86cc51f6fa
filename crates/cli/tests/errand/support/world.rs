//! A scratch home, project and server.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use rustix::process::{Pid, Signal};
use serde_json::Value;
use tempfile::TempDir;

/// The tests also run from an archive, so paths come from the runner and not from the compiler.
pub fn binary() -> PathBuf {
    env::var_os("NEXTEST_BIN_EXE_errand").map_or(env!("CARGO_BIN_EXE_errand").into(), PathBuf::from)
}

pub fn repository() -> PathBuf {
    Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).ancestors().nth(2).unwrap().into()
}

pub struct World {
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    /// `ERRAND_HOME`.
    pub state: PathBuf,
    pub env: Vec<(String, String)>,
    _scratch: TempDir,
}

impl World {
    /// The project is an empty folder.
    pub fn new() -> Self {
        let scratch = tempfile::Builder::new().prefix("errand-test-").tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let [home, project, state] = ["home", "project", "state"].map(|name| root.join(name));
        for folder in [&home, &project, &state] {
            fs::create_dir(folder).unwrap();
        }
        fs::write(
            home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        )
        .unwrap();
        let node = env::split_paths(&env::var_os("PATH").unwrap()).find(|folder| folder.join("node").exists());
        let folders =
            [binary().parent().map(PathBuf::from), Some(repository().join("tests/kit/node_modules/.bin")), node];
        let path = folders.iter().flatten().map(|folder| format!("{}:", folder.display())).collect::<String>()
            + "/usr/bin:/bin:/usr/sbin:/sbin";
        let env = [("PATH", &*path), ("LANG", "C.UTF-8"), ("TERM", "xterm-256color"), ("SHELL", "/bin/bash")];
        let env = env.map(|(name, value)| (name.into(), value.into())).into();
        Self { root, home, project, state, env, _scratch: scratch }
    }

    /// The project is a repository with one commit of these files.
    pub fn with_repository(files: &[(&str, &str)]) -> Self {
        let world = Self::new();
        files.iter().for_each(|(path, content)| world.write(path, content));
        world.sh("git init -q && git add -A && git commit -qm first --allow-empty");
        world
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.env.retain(|(known, _)| known != name);
        self.env.push((name.into(), value.into()));
    }

    /// Runs in the project, with only this world's environment.
    pub fn program(&self, program: impl AsRef<Path>, args: &[&str]) -> Call {
        let mut command = Command::new(program.as_ref());
        command.args(args).current_dir(&self.project).env_clear().envs(self.env.clone());
        command.env("HOME", &self.home).env("ERRAND_HOME", &self.state);
        Call { command, input: None }
    }

    pub fn errand(&self, args: &[&str]) -> Call {
        self.program(binary(), args)
    }

    /// Runs a script on the host, and gives its output.
    pub fn sh(&self, script: &str) -> String {
        self.program("/bin/sh", &["-ec", script]).ok()
    }

    /// Starts a script in a terminal, and gives its id.
    pub fn run(&self, script: &str) -> String {
        self.errand(&["run", "--", "sh", "-c", script]).ok().trim().into()
    }

    pub fn wait_for(&self, id: &str, pattern: &str) {
        let waited = self.errand(&["wait", id, "--output", pattern, "--timeout", "60"]).output();
        assert_eq!(waited.code, 0, "{pattern:?}: {}\n{}", waited.stderr, self.errand(&["read", id]).output().stdout);
    }

    pub fn get(&self, id: &str) -> Value {
        self.errand(&["get", id, "--json"]).json()
    }

    /// Runs a `shell` task, and gives its receipt whatever the outcome.
    pub fn task(&self, script: &str, flags: &[&str]) -> Value {
        self.errand(&[&["do", "--json", "shell", script], flags].concat()).output().json()
    }

    /// The path is relative to the project, or absolute.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn write_program(&self, path: impl AsRef<Path>, content: &str) {
        self.write(&path, content);
        fs::set_permissions(self.project.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    pub fn configure(&self, settings: &str) {
        self.write(self.state.join("config.toml"), settings);
    }

    pub fn session(&self) -> PathBuf {
        self.state.join("sessions/default")
    }

    /// `which` is `server_pid` or `keeper_pid`.
    pub fn pid(&self, which: &str) -> i64 {
        self.errand(&["server", "start", "--json"]).json()[which].as_i64().unwrap()
    }

    /// Kills the server or the keeper, and returns when the other has brought it back.
    pub fn crash(&self, which: &str) {
        let old = self.pid(which);
        signal(old, Signal::KILL);
        eventually("its replacement", || self.pid(which) != old);
    }

    /// Kills the server and the keeper at once.
    pub fn reboot(&self) {
        let pids = ["keeper_pid", "server_pid"].map(|which| self.pid(which));
        for step in [Signal::STOP, Signal::KILL] {
            pids.iter().for_each(|pid| signal(*pid, step));
        }
        eventually("their end", || !pids.iter().any(|pid| is_alive(*pid)));
    }
}

impl Drop for World {
    fn drop(&mut self) {
        for session in fs::read_dir(self.state.join("sessions")).into_iter().flatten().flatten() {
            let mut stop =
                self.errand(&["server", "stop", "--kill", "--session", session.file_name().to_str().unwrap()]);
            stop.command.current_dir("/");
            let stopped = stop.output();
            let log = fs::read_to_string(session.path().join("server.log")).unwrap_or_default();
            if std::thread::panicking() {
                eprintln!("server.log:\n{log}");
            } else {
                assert_eq!(stopped.code, 0, "{}", stopped.stderr);
                assert!(!log.contains("panicked"), "{log}");
            }
        }
        let _ = errand_workspace::remove_tree(&self.root);
    }
}

pub struct Call {
    pub command: Command,
    input: Option<Vec<u8>>,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

impl Call {
    pub fn env(mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn cwd(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(bytes.into()), ..self }
    }

    pub fn spawn(mut self) -> Child {
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        let mut child = self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        if let Some((mut stdin, input)) = child.stdin.take().zip(self.input) {
            std::thread::spawn(move || stdin.write_all(&input));
        }
        child
    }

    pub fn output(self) -> Output {
        Output::of(self.spawn())
    }

    /// Standard output, of a command that must succeed.
    #[track_caller]
    pub fn ok(self) -> String {
        let (shown, output) = (format!("{:?}", self.command.get_args()), self.output());
        assert_eq!(output.code, 0, "{shown}\n{}\n{}", output.stdout, output.stderr);
        output.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Standard error, of a command that must exit with `code`.
    #[track_caller]
    pub fn fails(self, code: i32) -> String {
        let output = self.output();
        assert_eq!(output.code, code, "{}\n{}", output.stdout, output.stderr);
        output.stderr
    }
}

impl Output {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Self { code: output.status.code().unwrap_or(-1), bytes: output.stdout, stdout, stderr }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{}\n{}", self.stdout, self.stderr))
    }
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// For what `errand wait` cannot wait on.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn signal(pid: i64, signal: Signal) {
    rustix::process::kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

pub fn is_alive(pid: i64) -> bool {
    errand_keeper::Process::open(pid as i32).is_ok_and(|process| !process.wait(0))
}
