//! Fetching a secret on the host: from a variable, a file or a command.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use errand_api::{Context, Env, Error, Inert, Result};
use errand_workspace::Exposed;
use serde::{Deserialize, Deserializer, de};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::scope::Scope;
use crate::{Server, blocking};

/// A browser's whole jar of cookies fits.
const LARGEST: u64 = 8 << 20;
/// Time enough to unlock a password manager.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, Clone)]
pub enum Source {
    Env(String),
    File(PathBuf),
    Command(String),
}

/// Serde's own errors quote the value, which here may be the secret itself.
impl<'de> Deserialize<'de> for Source {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let only = value.as_table().filter(|table| table.len() == 1).and_then(|table| table.iter().next());
        match only.map(|(kind, what)| (kind.as_str(), what.as_str())) {
            Some(("env", Some(name))) => Ok(Self::Env(name.into())),
            Some(("file", Some(path))) => Ok(Self::File(path.into())),
            Some(("command", Some(command))) => Ok(Self::Command(command.into())),
            _ => Err(de::Error::custom(
                r#"the settings hold no secret; say where it is: { env = "NAME" }, { file = "PATH" } or { command = "…" }"#,
            )),
        }
    }
}

pub struct Fetcher<'a> {
    pub env: &'a Env,
    /// The folders in which a sandbox may have chosen what there is (P9).
    exposed: Vec<&'a Path>,
    /// Those of earlier sandboxes.
    earlier: Option<Exposed>,
}

impl<'a> Fetcher<'a> {
    pub fn new(env: &'a Env, scope: &'a Scope, server: &Server) -> Self {
        let mounts = scope.mounts.iter().filter(|mount| mount.writable).map(|mount| &*mount.path);
        Self { env, exposed: mounts.chain([&*scope.project]).collect(), earlier: Some(Exposed::open(&server.stores())) }
    }

    /// For when there is no sandbox.
    pub fn unexposed(env: &'a Env) -> Self {
        Self { env, exposed: Vec::new(), earlier: None }
    }

    pub fn variable(&self, name: &str) -> Option<&'a str> {
        self.env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn home(&self) -> &Path {
        Path::new(self.variable("HOME").unwrap_or("/"))
    }

    pub fn locate(&self, path: &Path) -> Result<PathBuf> {
        match path.strip_prefix("~") {
            Ok(rest) => Ok(self.home().canonicalize().unwrap_or(self.home().into()).join(rest)),
            Err(_) if path.is_absolute() => Ok(path.into()),
            Err(_) => {
                Err(Error::invalid(format!("{} is a relative path", path.display())).hint("begin it with / or ~/"))
            }
        }
    }

    /// Whether the way to `path` leads through a folder that a sandbox can write to.
    pub fn is_exposed(&self, path: &Path) -> bool {
        let mut real = path.ancestors().filter_map(|folder| folder.canonicalize().ok());
        real.any(|real| self.exposed.iter().any(|folder| real.starts_with(folder)))
    }

    fn required(&self, name: &str) -> Result<&'a str> {
        let unset =
            || Error::denied(format!("{} is not set", Inert::line(name))).hint("export it where you run errand");
        self.variable(name).ok_or_else(unset)
    }

    fn real_file(&self, path: &Path) -> Result<PathBuf> {
        let path = self.locate(path)?;
        let real = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
        if self.is_exposed(&path) && !self.is_exposed(&real) {
            Err(Error::denied(format!("{} is a link that a sandbox could have made", path.display()))
                .hint("name the file by its real path"))
        } else if real.is_file() {
            Ok(real)
        } else {
            Err(Error::invalid(format!("{} is not a file", path.display())))
        }
    }

    /// Names a source that seems to be there. A command might ask for a password, and its text might hold one.
    pub fn describe(&self, source: &Source) -> Result<String> {
        match source {
            Source::Env(name) => self.required(name).map(|_| format!("the variable {}", Inert::line(name))),
            Source::File(path) => self.real_file(path).map(|path| format!("the file {}", path.display())),
            Source::Command(_) => Ok("a command, which was not run".into()),
        }
    }

    /// Without what an editor or `echo` adds.
    pub async fn text(&self, source: &Source) -> Result<String> {
        let text = String::from_utf8(self.bytes(source).await?).context("it is not UTF-8")?;
        let text = text.trim_prefix('\u{feff}').trim();
        if text.is_empty() { Err(Error::denied("it is empty")) } else { Ok(text.into()) }
    }

    pub async fn bytes(&self, source: &Source) -> Result<Vec<u8>> {
        let bytes = match source {
            Source::Env(name) => self.required(name)?.into(),
            Source::Command(command) => self.run("its command", &["/bin/sh", "-c", command], "").await?,
            Source::File(path) => {
                let (real, doing) = (self.real_file(path)?, format!("cannot read {}", path.display()));
                blocking(move || {
                    let mut bytes = Vec::new();
                    File::open(real).and_then(|file| file.take(LARGEST).read_to_end(&mut bytes)).context(doing)?;
                    Ok(bytes)
                })
                .await?
            }
        };
        if bytes.len() as u64 == LARGEST { Err(Error::limit("it is over 8 MiB")) } else { Ok(bytes) }
    }

    /// Runs a program in the home folder, with nothing on its PATH that a sandbox could write and nobody to ask. Its standard
    /// error is dropped, as that may hold a secret which errand does not know yet.
    pub async fn run(&self, what: &str, argv: &[&str], input: &str) -> Result<Vec<u8>> {
        let path = self.variable("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin");
        let earlier = self.earlier.as_ref().ok_or_else(|| Error::failed(format!("{what} runs only for a sandbox")))?;
        let path: Vec<_> = earlier.trusted_folders(path).filter(|folder| !self.is_exposed(folder.as_ref())).collect();
        let mut command = tokio::process::Command::new(argv[0]);
        command.args(&argv[1..]).current_dir(self.home()).env_clear().envs(self.env).env("PATH", path.join(":"));
        command.env_remove("GIT_DIR").env("GIT_TERMINAL_PROMPT", "0").env("GIT_ASKPASS", "");
        command.env("GCM_INTERACTIVE", "never").env("GH_NO_UPDATE_NOTIFIER", "1");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0).kill_on_drop(true);
        let mut child = command.spawn().with_context(|| format!("cannot run {what}"))?;
        let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
        let converse = async {
            let mut printed = Vec::new();
            if let Some((mut stdin, stdout)) = stdin.zip(stdout) {
                let _ = stdin.write_all(input.as_bytes()).await;
                drop(stdin);
                stdout.take(LARGEST).read_to_end(&mut printed).await?;
            }
            std::io::Result::Ok((child.wait().await?, printed))
        };
        let Ok(ended) = tokio::time::timeout(PATIENCE, converse).await else {
            if let Some(group) = child.id().and_then(|id| rustix::process::Pid::from_raw(id.cast_signed())) {
                let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
            }
            return Err(Error::denied(format!("{what} gave no answer in {} s", PATIENCE.as_secs())));
        };
        match ended.with_context(|| format!("cannot run {what}"))? {
            (status, printed) if status.success() => Ok(printed),
            (status, _) => Err(Error::denied(format!("{what} failed ({status})")).hint("run it yourself to see why")),
        }
    }
}
