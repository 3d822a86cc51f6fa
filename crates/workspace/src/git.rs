//! Runs the user's own `git`, with nothing switched on that would run other programs.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::thread;

use errand_api::{Context, Error, Result};

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The most output that is held in memory from one call.
const MAX_OUTPUT: u64 = 1 << 30;

const OVERRIDES: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.safecrlf=false",
    "maintenance.auto=false",
    "gc.auto=0",
];

/// The caller's git: its program, and the variables that locate its settings.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Git {
    /// Empty if there is none.
    program: Arc<Path>,
    env: Arc<BTreeMap<String, String>>,
}

impl Git {
    /// Takes what git needs from the caller's environment. Without `PATH`, the system's folders are searched.
    /// If git is missing, the first call that needs it says so.
    pub fn new(env: &BTreeMap<String, String>) -> Self {
        let wanted = |name: &str| {
            matches!(name, "PATH" | "HOME" | "XDG_CONFIG_HOME" | "EMAIL" | "SUDO_UID" | "GIT_CEILING_DIRECTORIES")
                || matches!(name, "GIT_AUTHOR_NAME" | "GIT_AUTHOR_EMAIL")
                || name.starts_with("GIT_CONFIG_")
        };
        let mut env = env.clone();
        env.retain(|name, _| wanted(name));
        let path = env.entry("PATH".into()).or_insert_with(|| SYSTEM_PATH.into());
        let program = find_program("git", std::env::split_paths(path)).unwrap_or_default();
        Self { program: program.into(), env: env.into() }
    }

    pub(crate) fn var(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A call that reads the user's settings.
    pub(crate) fn command(&self, cwd: &Path) -> Command {
        let mut command = Command::new(&*self.program);
        command.env_clear().envs(&*self.env).current_dir(cwd);
        command.envs([("LC_ALL", "C"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0")]);
        command.env("GIT_NO_REPLACE_OBJECTS", "1");
        // A partial clone would otherwise fetch what it lacks. Unlike `protocol.allow`, no setting overrides this.
        command.env("GIT_ALLOW_PROTOCOL", "");
        command.args(OVERRIDES.iter().flat_map(|setting| ["-c", setting]));
        command
    }

    /// A call in a repository of Errand's own, which no setting of the user's affects.
    pub(crate) fn isolated(&self, git_dir: &Path) -> Command {
        let mut command = Command::new(&*self.program);
        command.env_clear().current_dir(git_dir).env("GIT_DIR", git_dir).envs(self.var("PATH").map(|p| ("PATH", p)));
        command.envs([("LC_ALL", "C"), ("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1")]);
        command
    }
}

/// Relative folders are skipped: they would name programs in the project.
pub(crate) fn find_program(name: &str, folders: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.metadata().is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0);
    folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join(name)).find(runs)
}

pub(crate) trait Run {
    /// Runs the call while `feed` writes its input and `read` takes its output.
    fn stream<T>(
        &mut self,
        feed: impl FnOnce(ChildStdin) -> io::Result<()> + Send,
        read: impl FnOnce(ChildStdout) -> Result<T>,
    ) -> Result<T>;

    fn run_with(&mut self, input: &[u8]) -> Result<Vec<u8>> {
        self.stream(
            |mut stdin| stdin.write_all(input),
            |stdout| {
                let mut output = Vec::new();
                stdout.take(MAX_OUTPUT + 1).read_to_end(&mut output).context("cannot read from git")?;
                if output.len() as u64 > MAX_OUTPUT {
                    return Err(Error::limit("git's output is larger than 1 GiB"));
                }
                Ok(output)
            },
        )
    }

    fn run(&mut self) -> Result<Vec<u8>> {
        self.run_with(b"")
    }

    fn lines_with(&mut self, input: &str) -> Result<Vec<String>> {
        Ok(String::from_utf8_lossy(&self.run_with(input.as_bytes())?).lines().map(String::from).collect())
    }

    fn lines(&mut self) -> Result<Vec<String>> {
        self.lines_with("")
    }
}

impl Run for Command {
    fn stream<T>(
        &mut self,
        feed: impl FnOnce(ChildStdin) -> io::Result<()> + Send,
        read: impl FnOnce(ChildStdout) -> Result<T>,
    ) -> Result<T> {
        let (mut child, stdin, stdout) = start(self.stderr(Stdio::piped()))?;
        let mut stderr = child.stderr.take().expect("piped");
        let (value, complaint) = thread::scope(|scope| {
            // A failed write means that git has ended, and its status says why.
            scope.spawn(|| feed(stdin));
            let complaint = scope.spawn(move || {
                let mut text = Vec::new();
                _ = stderr.by_ref().take(4096).read_to_end(&mut text);
                _ = io::copy(&mut stderr, &mut io::sink());
                text
            });
            let value = read(stdout);
            if value.is_err() {
                _ = child.kill();
            }
            (value, complaint.join().unwrap_or_default())
        });
        let status = child.wait().context("cannot wait for git")?;
        let complaint = String::from_utf8_lossy(&complaint).trim().replace("fatal: ", "").replace('\n', "; ");
        match value {
            Ok(value) if status.success() => Ok(value),
            Err(error) if complaint.is_empty() => Err(error),
            _ if complaint.is_empty() => Err(Error::failed(format_args!("git failed ({status})"))),
            _ => Err(Error::failed(format_args!("git failed: {complaint}"))),
        }
    }
}

pub(crate) fn start(command: &mut Command) -> Result<(Child, ChildStdin, ChildStdout)> {
    if command.get_program().is_empty() {
        return Err(Error::not_found("git is not installed, or not on PATH")
            .hint("install it, for example with `sudo apt install git`"));
    }
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start git")?;
    let (stdin, stdout) = (child.stdin.take().expect("piped"), child.stdout.take().expect("piped"));
    Ok((child, stdin, stdout))
}

/// The records of output made with `-z`.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|&byte| byte == 0).map(|record| &record[..record.len() - 1])
}

/// Quotes bytes as git reads them in attribute files and lists of folders.
pub(crate) fn quote(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}
