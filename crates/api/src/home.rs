//! Where a session keeps its state.

use std::path::{self, PathBuf};

use crate::{Context, Env, Error, Inert, Result};

pub const DEFAULT_SESSION: &str = "default";

/// The folders of one session. Its socket lies with its state, because the runtime folder is removed at logout.
#[derive(Debug, Clone)]
pub struct Home {
    /// Holds every session.
    pub root: PathBuf,
    pub session: String,
    pub config: PathBuf,
}

impl Home {
    pub fn locate(env: &Env, session: Option<&str>) -> Result<Self> {
        let var = |name: &str| env.get(name).map(String::as_str).filter(|value| !value.is_empty());
        let session = session.or(var("ERRAND_SESSION")).unwrap_or(DEFAULT_SESSION);
        check_name("session", session)?;
        let xdg = |name: &str, usual: &str| {
            let named = var(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
            let base = named.or_else(|| Some(std::env::home_dir()?.join(usual)));
            base.map(|base| base.join("errand"))
                .ok_or_else(|| Error::failed("there is no home folder").hint("set HOME or ERRAND_HOME"))
        };
        let (root, settings) = match var("ERRAND_HOME") {
            Some(home) => path::absolute(home).map(|home| (home.clone(), home)).context("cannot find ERRAND_HOME")?,
            None => (xdg("XDG_STATE_HOME", ".local/state")?, xdg("XDG_CONFIG_HOME", ".config")?),
        };
        Ok(Self { root, session: session.into(), config: settings.join("config.toml") })
    }

    pub fn state(&self) -> PathBuf {
        self.root.join("sessions").join(&self.session)
    }

    pub fn socket(&self) -> PathBuf {
        self.state().join("socket")
    }

    /// Holds a git store for each project.
    pub fn stores(&self) -> PathBuf {
        self.state().join("projects")
    }

    pub fn log(&self) -> PathBuf {
        self.state().join("server.log")
    }
}

/// Names are safe in a path, a command line and a table.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    let plain = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if plain && (1..=128).contains(&name.len()) && !name.starts_with(['-', '.']) {
        return Ok(());
    }
    let shown: String = name.chars().take(140).collect();
    Err(Error::invalid(format!("`{}` cannot name a {what}", Inert::line(&shown)))
        .hint("use up to 128 letters, digits, `-`, `_` and `.`, and start with a letter or digit"))
}
