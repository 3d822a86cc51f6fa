//! Starting the user's browser, editor and file manager, with no shell.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use errand_api::{Client, Context, Env, Error, Home, Inert, Result};
use errand_workspace::Exposed;
use rustix::fs::Access;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::process::Command;

use crate::copy;

/// Editors with a window of their own. `$EDITOR` mostly names one that needs a terminal.
const EDITORS: &[&str] = &["code", "codium", "cursor", "zed", "zeditor", "subl", "idea", "kate", "gvim"];
const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
/// A program that still runs after this long has opened its window.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Viewer {
    Editor,
    Files,
}

#[derive(Serialize)]
pub struct Opened {
    files: usize,
    skipped: usize,
}

pub struct Desktop {
    editor: Option<Vec<String>>,
    env: Env,
    exposed: Exposed,
    folder: PathBuf,
    /// They are removed when the panel ends.
    copies: RefCell<Vec<TempDir>>,
}

impl Desktop {
    pub fn new(editor: Option<&str>, home: &Home, env: &Env) -> Result<Self> {
        let split = |line: &str| shlex::split(line).filter(|words| !words.is_empty());
        let unreadable = || Error::invalid("--editor is empty, or has an open quote").hint("try --editor 'code -n'");
        let named = editor.map(|line| split(line).ok_or_else(unreadable)).transpose()?;
        let has_window = |words: &Vec<String>| EDITORS.iter().any(|known| Path::new(&words[0]).ends_with(known));
        let usual = ["VISUAL", "EDITOR"].iter().filter_map(|name| split(env.get(*name)?)).find(has_window);
        let (exposed, folder) = (Exposed::open(&home.stores()), home.state().join("copies"));
        Ok(Self { editor: named.or(usual), env: env.clone(), exposed, folder, copies: RefCell::default() })
    }

    pub async fn browse(&self, link: &str) -> Result<()> {
        let started = self.start(&[OPENER.into()], link.as_ref(), None).await;
        started.context("cannot open a browser")
    }

    pub async fn open(&self, mut client: Client, id: String, with: Viewer) -> Result<Opened> {
        let folder = fs::create_dir_all(&self.folder)
            .and_then(|()| tempfile::Builder::new().prefix("task-").tempdir_in(&self.folder))
            .with_context(|| format!("cannot write to {}", self.folder.display()))?;
        let path = folder.path().to_owned();
        let made = tokio::task::spawn_blocking(move || copy::make(&mut client, &id, &path));
        let copy::Copied { project, files, skipped } = made.await.context("cannot copy the files")??;
        let command = match (with, &self.editor) {
            (Viewer::Files, _) => vec![OPENER.into()],
            (Viewer::Editor, Some(editor)) => editor.clone(),
            (Viewer::Editor, None) => {
                let found = EDITORS.iter().find(|name| self.find(name, Some(&project)).is_some());
                let none = || Error::not_found("no editor was found").hint("start the panel with --editor COMMAND");
                vec![found.ok_or_else(none)?.to_string()]
            }
        };
        self.start(&command, folder.path().as_ref(), Some(&project)).await?;
        self.copies.borrow_mut().push(folder);
        Ok(Opened { files, skipped })
    }

    /// A project's own folders are often on `PATH`, and an agent's work gets there (P9).
    fn is_trusted(&self, path: &Path, project: Option<&Path>) -> bool {
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        let is_in_project = project.is_some_and(|project| path.starts_with(project) || real.starts_with(project));
        path.is_absolute() && !is_in_project && !self.exposed.leads_through(path)
    }

    fn search_path(&self, project: Option<&Path>) -> Vec<PathBuf> {
        let all = self.env.get("PATH").into_iter().flat_map(env::split_paths);
        all.filter(|folder| self.is_trusted(folder, project)).collect()
    }

    fn find(&self, program: &str, project: Option<&Path>) -> Option<PathBuf> {
        let can_run = |path: &PathBuf| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok();
        let mut places = self.search_path(project).into_iter().map(|folder| folder.join(program));
        places.find(|path| can_run(path) && self.is_trusted(path, project))
    }

    async fn start(&self, command: &[String], target: &OsStr, project: Option<&Path>) -> Result<()> {
        let name = Inert::line(&command[0]);
        let program = self.find(&command[0], project).ok_or_else(|| {
            Error::not_found(format!("`{name}` was not found")).hint("install it on PATH, outside the project")
        })?;
        let mut child = Command::new(program)
            .args(&command[1..])
            .arg(target)
            .current_dir("/")
            .env("PATH", env::join_paths(self.search_path(project)).context("cannot use PATH")?)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Ctrl+C is for the panel, not for the windows that it opened.
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start `{name}`"))?;
        match tokio::time::timeout(PATIENCE, tokio::spawn(async move { child.wait().await })).await {
            Ok(Ok(Ok(status))) if !status.success() => {
                Err(Error::failed(format!("`{name}` failed ({status})")).hint("it needs a desktop on this machine"))
            }
            _ => Ok(()),
        }
    }
}
