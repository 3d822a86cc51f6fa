//! Roles: named defaults for a task. Three are built in, and the rest are files in `roles/`, beside `config.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{fs, iter};

use errand_agents::Settings;
use errand_api::{Context, Error, OfferedRole, Request, Result, StartTask, Tier, check_name};
use serde::Deserialize;

use crate::Server;

const LONGEST_FILE: u64 = 64 << 10;
/// Starts the name of the agent that a role's `command` defines.
const OWN_AGENT: &str = "role/";

/// Name, tier, description and instructions.
const BUILT_IN: &[(&str, Option<Tier>, &str, &str)] = &[
    (
        "worker",
        None,
        "Makes a change and runs the tests",
        "You work unattended. Make the change that is asked for and no other, and run the tests that bear on it. \
         End with what you changed, what you ran and what is left undone.",
    ),
    (
        "reviewer",
        Some(Tier::ReadOnly),
        "Reports faults, with file and line",
        "You are a reviewer, and the project is read-only. Look for wrong behaviour, security faults and missing \
         tests. Report each finding with its file, line and reason, the gravest first. If you find none, say so.",
    ),
    (
        "researcher",
        Some(Tier::ReadOnly),
        "Answers a question, with its sources",
        "You are a researcher, and the project is read-only. Give the answer first, then the files, lines and \
         sources that it rests on. Keep what you verified apart from what you infer.",
    ),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Role {
    description: Option<String>,
    agent: Option<String>,
    /// A program in place of an agent, as in an `[agents.NAME]` table.
    command: Vec<String>,
    model: Option<String>,
    /// The tier, which a caller can only narrow.
    #[serde(alias = "sandbox")]
    tier: Option<Tier>,
    instructions: Option<String>,
    check: Option<String>,
}

impl Server {
    fn roles_folder(&self) -> PathBuf {
        self.daemon.home.config.with_file_name("roles")
    }

    /// Writes a role's settings into a request. This comes before the grant's check, which so sees all that is asked.
    pub fn resolve_role(&self, request: &mut Request) -> Result<()> {
        let Request::StartTask(task) = request else { return Ok(()) };
        let Some(name) = task.role.clone() else { return Ok(()) };
        Role::load(&self.roles_folder(), &name)?.fill(&name, task)
    }

    pub(super) fn roles(&self) -> Vec<OfferedRole> {
        let folder = self.roles_folder();
        let offer = |name: String| match Role::load(&folder, &name) {
            Ok(role) => {
                let (agent, Role { description, model, tier, .. }) = (role.agent(&name), role);
                OfferedRole { name, description, agent, model, tier, error: None }
            }
            Err(error) => OfferedRole { name, error: Some(error.message), ..OfferedRole::default() },
        };
        names(&folder).into_iter().map(offer).collect()
    }

    /// The settings in which to find an agent: those of `config.toml`, or the one that a role's command makes.
    pub(super) fn settings_of(&self, agent: &str) -> Result<BTreeMap<String, Settings>> {
        let Some(name) = agent.strip_prefix(OWN_AGENT) else { return Ok(self.settings.get().agents.clone()) };
        let Role { command, .. } = Role::load(&self.roles_folder(), name)?;
        Ok([(agent.into(), Settings { command, ..Settings::default() })].into())
    }
}

impl Role {
    fn load(folder: &Path, name: &str) -> Result<Self> {
        check_name("role", name)?;
        let path = folder.join(format!("{name}.toml"));
        let built_in = BUILT_IN.iter().find(|(known, ..)| *known == name);
        let text = match read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
                built_in.map(|_| String::new()).ok_or_else(|| unknown(folder, name))?
            }
            text => text.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let mut role: Self = crate::config::parse(&text.replace("\r\n", "\n"), &path)?;
        if !role.command.is_empty() && (role.agent.is_some() || role.model.is_some()) {
            return Err(Error::failed(format!("{} has `command` together with `agent` or `model`", path.display()))
                .hint("keep one or the other"));
        }
        // A file that only gives the reviewer a model must not make it writable.
        if let Some((_, tier, description, instructions)) = built_in {
            role.tier = role.tier.or(*tier);
            role.description.get_or_insert((*description).into());
            role.instructions.get_or_insert((*instructions).into());
        }
        Ok(role)
    }

    fn agent(&self, name: &str) -> Option<String> {
        if self.command.is_empty() { self.agent.clone() } else { Some(format!("{OWN_AGENT}{name}")) }
    }

    /// What the caller says wins, except for a wider tier.
    fn fill(self, name: &str, task: &mut StartTask) -> Result<()> {
        if let Some((asked, most)) = task.sandbox.tier.zip(self.tier).filter(|(asked, most)| asked > most) {
            return Err(Error::invalid(format!("the role {name} is {most}, so it cannot have `--sandbox {asked}`"))
                .hint("leave one of the two out"));
        }
        let own = self.agent(name);
        if task.agent.is_empty() {
            task.agent = own.clone().ok_or_else(|| {
                Error::invalid(format!("the role {name} names no agent"))
                    .hint(format!("name one, as in `errand do claude --role {name} PROMPT`"))
            })?;
        }
        // A model's name means nothing to another agent, and one that the caller chose wins.
        for agent in iter::once(&mut task.agent).chain(&mut task.rivals) {
            let is_its_agent = own.as_ref().map_or(!agent.contains(':'), |own| own == agent);
            if let Some(model) = self.model.as_ref().filter(|_| is_its_agent && task.model.is_none()) {
                *agent += &format!(":{model}");
            }
        }
        task.sandbox.tier = task.sandbox.tier.or(self.tier);
        task.check = task.check.take().or(self.check);
        task.instructions = paragraphs([self.instructions, task.instructions.take()]);
        Ok(())
    }
}

/// The server has one thread, so it opens nothing that could keep it waiting.
fn read(path: &Path) -> io::Result<String> {
    match fs::metadata(path)? {
        about if !about.is_file() => Err(io::Error::other("it is not a file")),
        about if about.len() > LONGEST_FILE => Err(io::Error::other(format!("it is over {} KiB", LONGEST_FILE >> 10))),
        _ => io::read_to_string(fs::File::open(path)?.take(LONGEST_FILE)),
    }
}

fn names(folder: &Path) -> BTreeSet<String> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let own = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
    BUILT_IN.iter().map(|(name, ..)| (*name).into()).chain(own.filter(|name| !name.starts_with('.'))).collect()
}

fn unknown(folder: &Path, name: &str) -> Error {
    let known = Vec::from_iter(names(folder)).join(", ");
    Error::invalid(format!("there is no role `{name}`"))
        .hint(format!("choose from {known}; or write {name}.toml in {}", folder.display()))
}

/// The first message of a task: its instructions, what it should know of its files, and the prompt.
pub(super) fn opening(task: &StartTask, introduction: Option<String>) -> Result<String> {
    // The shell would run them.
    let preface = paragraphs([task.instructions.clone(), introduction]).filter(|_| task.agent != "shell");
    let opening = paragraphs([preface, Some(task.prompt.clone())]).unwrap_or_default();
    errand_agents::check_prompt(&opening).map(|()| opening)
}

fn paragraphs(parts: [Option<String>; 2]) -> Option<String> {
    let parts = parts.into_iter().flatten().filter(|part| !part.trim().is_empty());
    parts.reduce(|one, other| format!("{}\n\n{other}", one.trim_end()))
}
