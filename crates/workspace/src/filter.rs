//! Which of the user's clean and smudge filters may run on the host.
//!
//! A program in the project may have been written by an agent. So a filter that names one is refused, and the rest
//! run in an empty folder with the project taken off `PATH`, where `python -m tidy` cannot find one either.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::git::find_program;
use crate::repo::Repo;

const KINDS: [&str; 3] = ["clean", "smudge", "process"];

/// How a command finds the working tree without naming it.
const WAYS_TO_THE_ROOT: [&str; 5] = ["--show-toplevel", "--show-cdup", "GIT_WORK_TREE", "PWD", "pwd"];

/// The filters that have a command.
pub(crate) fn names(repo: &Repo) -> BTreeSet<&str> {
    let keys = repo.config.iter().filter(|(_, command)| !command.is_empty());
    let keys = keys.filter_map(|(key, _)| key.strip_prefix("filter.")?.rsplit_once('.'));
    keys.filter(|(_, kind)| KINDS.contains(kind)).map(|(name, _)| name).collect()
}

/// Why the filter cannot run, if it cannot.
pub(crate) fn obstacle(repo: &Repo, name: &str) -> Option<String> {
    let in_project =
        |path: PathBuf| path.canonicalize().is_ok_and(|path| path.is_file() && path.starts_with(&repo.project));
    KINDS.iter().filter_map(|kind| repo.setting(&format!("filter.{name}.{kind}"))).find_map(|command| {
        let words = command.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=".contains(c));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let program = words.first().filter(|word| word.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)));
        let program = program.filter(|word| !command.contains(&format!("{word}=")));
        let found =
            program.map(|program| find_program(program, std::env::split_paths(repo.git.var("PATH").unwrap_or(""))));
        let names_project = |word: &&str| {
            word.contains(['/', '.']) && in_project(repo.expand(&word.replace("${HOME}", "~").replace("$HOME", "~")))
        };
        let mut ways_in = WAYS_TO_THE_ROOT.into_iter().chain(repo.project.to_str());
        if ways_in.any(|way| command.contains(way))
            || words.iter().any(names_project)
            || found.clone().flatten().is_some_and(in_project)
        {
            return Some("its program lies in the project".into());
        }
        program.filter(|_| found == Some(None)).map(|program| format!("`{program}` is not installed"))
    })
}

/// Lets the filters that are safe run in the folder `empty`. Without a folder, none runs.
pub(crate) fn configure(command: &mut Command, repo: &Repo, empty: Option<&Path>) {
    let mut settings = Vec::new();
    for name in names(repo) {
        let runs = empty.is_some() && obstacle(repo, name).is_none();
        for kind in KINDS {
            let key = format!("filter.{name}.{kind}");
            match repo.setting(&key).filter(|line| !line.is_empty()) {
                Some(line) if runs => settings.push((key, format!("cd \"$ERRAND_EMPTY\" || exit; {line}"))),
                Some(_) => settings.push((key, String::new())),
                None if runs && kind != "process" => settings.push((key, "cat".into())),
                None => {}
            }
        }
        // When a filter that is not required fails, git takes the file as it is and reports success.
        settings.push((format!("filter.{name}.required"), runs.to_string()));
    }
    for (number, (key, value)) in settings.iter().enumerate() {
        // Unlike `-c`, this takes a filter's name with `=` in it.
        command.arg(format!("--config-env={key}=ERRAND_FILTER_{number}")).env(format!("ERRAND_FILTER_{number}"), value);
    }
    if let Some(empty) = empty {
        let outside =
            |dir: &PathBuf| dir.is_absolute() && dir.canonicalize().is_ok_and(|dir| !dir.starts_with(&repo.project));
        let path = std::env::split_paths(repo.git.var("PATH").unwrap_or("")).filter(outside);
        command.env("ERRAND_EMPTY", empty).env("PATH", std::env::join_paths(path).unwrap_or_default());
    }
}
