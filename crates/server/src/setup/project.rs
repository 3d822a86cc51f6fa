//! `[projects."PATH"]` in the owner's settings. No file of a repository is read for these, so none widens anything (P9).

use std::path::{Component, Path, PathBuf};

use errand_api::{Error, Result, Tier};
use serde::{Deserialize, Serialize};

use crate::Server;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectSettings {
    setup: Option<String>,
    /// More files and folders whose change has the set-up run again, from the project's root.
    locks: Vec<PathBuf>,
    check: Option<String>,
    pub carry: Vec<String>,
    pub allow: Vec<String>,
    /// The folder that they are for, with no link in it.
    #[serde(skip)]
    folder: PathBuf,
}

/// A task's set-up.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    pub command: String,
    /// Where it runs, from the project's root.
    pub subfolder: PathBuf,
    pub locks: Vec<PathBuf>,
}

impl Server {
    /// Those of the nearest folder at or above `cwd` that has any.
    pub fn project_settings(&self, home: &Path, cwd: &Path) -> ProjectSettings {
        let settings = self.settings.get();
        let real = settings.projects.iter().filter_map(|(folder, project)| {
            Some((home.join(folder.strip_prefix("~").unwrap_or(folder)).canonicalize().ok()?, project))
        });
        let nearest =
            real.filter(|(folder, _)| cwd.starts_with(folder)).max_by_key(|(folder, _)| folder.iter().count());
        nearest.map(|(folder, project)| ProjectSettings { folder, ..project.clone() }).unwrap_or_default()
    }
}

impl ProjectSettings {
    /// Their commands run in their own folder, or at the project's root if that folder holds many projects.
    fn subfolder(&self, root: &Path) -> PathBuf {
        self.folder.strip_prefix(root).map(PathBuf::from).unwrap_or_default()
    }

    /// The check, for a task that starts in `subfolder` of the project at `root`.
    pub fn check(&self, root: &Path, subfolder: &Path) -> Option<String> {
        let check = self.check.as_ref().filter(|check| !check.trim().is_empty())?;
        Some(match subfolder.iter().count().saturating_sub(self.subfolder(root).iter().count()) {
            0 => check.clone(),
            depth => format!("cd {} || exit; {check}", "../".repeat(depth)),
        })
    }

    /// The set-up that was `asked` for, or else theirs. An empty one is none.
    pub fn recipe(&self, asked: Option<String>, tier: Tier, root: &Path, subfolder: &Path) -> Result<Option<Recipe>> {
        let chosen = asked.map(|command| (command, subfolder.into()));
        let chosen = chosen.or_else(|| Some((self.setup.clone()?, self.subfolder(root))));
        let Some((command, subfolder)) = chosen.filter(|(command, _)| !command.trim().is_empty()) else {
            return Ok(None);
        };
        if tier == Tier::None {
            // Only in a sandbox does every clone have the same path, and what a set-up makes has that path in it.
            return Err(Error::invalid("a set-up command needs a sandbox")
                .hint("leave `--sandbox none` out, or pass `--setup ''` to do without the set-up"));
        }
        if command.contains('\0') {
            return Err(Error::invalid("the set-up command holds a NUL character"));
        }
        let plain = |path: &Path| path.components().filter(|part| *part != Component::CurDir).collect::<PathBuf>();
        if let Some(path) = self.locks.iter().find(|path| path.is_absolute() || path.iter().any(|part| part == "..")) {
            return Err(Error::invalid(format!("`locks` names {}, which is not inside the project", path.display()))
                .hint("give a path from the project's root"));
        }
        // A script that the command names decides what is installed, as much as the command does.
        let words = command.split(|c: char| c.is_whitespace() || ";&|()<>'\"=".contains(c));
        let scripts =
            words.map(|word| plain(&Path::new(&subfolder).join(word))).filter(|path| root.join(path).is_file());
        let locks = self.locks.iter().map(|path| plain(path)).chain(scripts).collect();
        Ok(Some(Recipe { command, subfolder, locks }))
    }
}
