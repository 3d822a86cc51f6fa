//! From what a caller asks for to what a new program gets: its folder, environment, limits and sandbox.

use std::path::{Path, PathBuf};

use errand_api::{Confinement, Context, Env, Error, HostRule, Limits, Origin, Result, SharedFolder, Tier};
use errand_sandbox::{Host, Mount};
use serde::{Deserialize, Serialize};

use crate::Server;
use crate::credentials::{self, Keyring};
use crate::entry::Entry;
use crate::link::key;
use crate::rpc::Peer;

const SANDBOX_OUTPUT: u64 = 16 << 30;

/// What a sandbox may see and reach, which is also the grant of its endpoint. A task has one in every tier.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scope {
    pub tier: Tier,
    /// The project's path, for the user and inside the sandbox.
    pub project: PathBuf,
    /// What stands at that path: a task's clone, or the user's own folder.
    pub source: PathBuf,
    /// The git objects that a clone borrows.
    pub borrowed: Vec<Mount>,
    /// What stands in for the repositories and secret files of the user's own folder.
    pub covers: Vec<Mount>,
    pub mounts: Vec<SharedFolder>,
    pub allow: Vec<HostRule>,
    pub ask: bool,
    /// A person let it, or a sandbox above it, go past the grant of its caller.
    pub approved: bool,
    pub publish: Vec<u16>,
    /// By name. Their secrets are in the [`Owner`].
    pub credentials: Vec<String>,
    pub git_identity: Option<(String, String)>,
    pub warmth: crate::setup::Warmth,
    /// The variables that locate the owner's programs, which are enough to harvest after a reboot.
    pub tools: Env,
}

/// The owner's environment when they called. It may hold keys, so only the server's and the keeper's memory have it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Owner {
    pub env: Env,
    /// Variables that the caller set for the program.
    pub extra: Env,
    pub umask: Option<u32>,
    pub keys: Keyring,
}

pub struct Plan {
    pub cwd: PathBuf,
    pub owner: Owner,
    pub limits: Limits,
    pub scope: Option<Scope>,
}

impl Server {
    pub fn host(&self, env: &Env) -> Result<Host> {
        let home = &self.daemon.home;
        let private = [Some(&*home.root), home.config.parent()].into_iter().flatten().map(PathBuf::from).collect();
        Host::new(env, private, self.daemon.binary.clone())
    }

    /// The real path of a folder that may be a project: not a private one (P3), and one that the settings list.
    pub fn admit_project(&self, host: &Host, folder: &Path) -> Result<PathBuf> {
        let real = host.admit(folder)?;
        match self.listed_folders(host.home()) {
            _ if !real.is_dir() => Err(Error::invalid(format!("{} is not a folder", real.display()))),
            Some(listed) if !listed.iter().any(|listed| real.starts_with(listed)) => {
                Err(Error::denied(format!("{} is not in a folder that tasks may start in", real.display()))
                    .hint(format!("add it to `tasks.folders` in {}", self.daemon.home.config.display())))
            }
            _ => Ok(real),
        }
    }

    /// Those that the settings allow to a sandbox in `cwd`.
    pub fn default_hosts(&self, host: &Host, cwd: &Path) -> Vec<String> {
        [&self.settings.get().sandbox.allow[..], &self.project_settings(host.home(), cwd).allow].concat()
    }

    /// Those that the server holds a sandbox to, unless it is told others.
    pub fn default_limits(&self, is_task: bool) -> Limits {
        let time = is_task.then(|| self.settings.get().tasks.timeout.as_secs_f64().ceil() as u64);
        Limits { output: Some(SANDBOX_OUTPUT), time, ..Limits::default() }
    }

    pub fn listed_folders(&self, home: &Path) -> Option<Vec<PathBuf>> {
        let real = |folder: &PathBuf| home.join(folder.strip_prefix("~").unwrap_or(folder)).canonicalize().ok();
        Some(self.settings.get().tasks.folders.as_ref()?.iter().filter_map(real).collect())
    }
}

impl Entry {
    pub fn hold_owner(&self, owner: &Owner) -> Result<()> {
        let note = serde_json::to_string(owner).context("cannot encode the environment")?;
        self.server.link.hold(&key(self.id, "owner"), note, Vec::new());
        Ok(())
    }

    pub fn owner(&self) -> Owner {
        let held = self.server.link.note(&key(self.id, "owner")).and_then(|note| serde_json::from_str(&note).ok());
        let tools = || self.record().private.scope.as_ref().map(|scope| scope.tools.clone()).unwrap_or_default();
        held.unwrap_or_else(|| Owner { env: tools(), ..Owner::default() })
    }

    pub fn scope(&self) -> Result<Scope> {
        self.record().private.scope.clone().ok_or_else(|| Error::conflict(format!("{} has no sandbox", self.id)))
    }
}

impl Peer {
    /// The grant's check has passed by now. A task's project is its folder until git has been asked.
    pub fn plan(&self, origin: Origin, extra: Env, asked: Confinement, is_task: bool) -> Result<Plan> {
        let (server, settings) = (self.server, self.server.settings.get());
        let parent = self.grant.holder().map(|id| server.entry(id)).transpose()?;
        let outer = parent.as_ref().map(|parent| parent.scope()).transpose()?;
        let tier = asked.tier.or(outer.as_ref().map(|outer| outer.tier));
        let tier = tier.unwrap_or(if is_task { Tier::Workspace } else { Tier::None });
        // A sandbox's own variables count for nothing outside it: they could name a route or a program.
        let env = parent.as_ref().map_or(origin.env, |parent| parent.owner().env);
        let owner = Owner { env, extra, umask: origin.umask, keys: Keyring::default() };
        check_text(&owner)?;
        if !origin.cwd.is_absolute() || (outer.is_none() && !origin.cwd.is_dir()) {
            return Err(Error::not_found(format!("{} is not a folder", origin.cwd.display())).hint("check the path"));
        }
        if tier == Tier::Strict && !asked.allow.is_empty() {
            return Err(Error::invalid("the strict tier has no network, so --allow would do nothing")
                .hint("use `--sandbox read-only`"));
        } else if tier == Tier::None {
            check_unconfined(&asked)?;
            if !is_task {
                return Ok(Plan { cwd: origin.cwd, owner, limits: asked.limits, scope: None });
            }
        }

        let host = server.host(&owner.env)?;
        let inherited = parent.as_ref().map_or(settings.sandbox.limits, |parent| parent.record().private.limits);
        let admit = |folder: SharedFolder| Ok(SharedFolder { path: host.admit(&folder.path)?, ..folder });
        let (cwd, mut scope) = match outer {
            Some(outer) => (origin.cwd, outer),
            None => {
                let cwd = server.admit_project(&host, &origin.cwd)?;
                let repository =
                    cwd.ancestors().find(|folder| folder.join(".git").exists()).filter(|root| *root != cwd);
                let project = repository.and_then(|root| server.admit_project(&host, root).ok()).unwrap_or(cwd.clone());
                let (borrowed, mounts, publish, credentials, git_identity, warmth) = Default::default();
                let (allow, tools) = (errand_sandbox::expand(&server.default_hosts(&host, &cwd))?, tools(&owner.env));
                let source = project.clone();
                (
                    cwd,
                    Scope {
                        tier,
                        project,
                        source,
                        borrowed,
                        covers: Vec::new(),
                        mounts,
                        allow,
                        ask: false,
                        approved: false,
                        publish,
                        credentials,
                        git_identity,
                        warmth,
                        tools,
                    },
                )
            }
        };
        self.client.as_ref().map(|client| client.narrow(&mut scope, &cwd)).transpose()?;
        scope.allow.extend(errand_sandbox::expand(&asked.allow)?);
        scope.credentials = credentials::choose(&settings, &asked, tier, self.grant.id().is_none())?;
        scope.ask |= asked.ask;
        scope.approved |= asked.approved;
        if asked.offline {
            (scope.allow, scope.ask) = (Vec::new(), false);
        }
        (scope.tier, scope.publish) = (tier, asked.publish);
        scope.mounts = asked.mounts.into_iter().map(admit).collect::<Result<_>>()?;
        Ok(Plan {
            cwd,
            owner,
            limits: asked.limits.or(inherited).or(server.default_limits(is_task)),
            scope: Some(scope),
        })
    }
}

fn tools(env: &Env) -> Env {
    let names =
        ["PATH", "HOME", "LANG", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];
    names.into_iter().filter_map(|name| Some((name.into(), env.get(name)?.clone()))).collect()
}

fn check_text(owner: &Owner) -> Result<()> {
    match owner.extra.keys().find(|name| name.is_empty() || name.contains('=')) {
        Some(name) => Err(Error::invalid(format!("{name:?} cannot name a variable"))),
        None => Ok(()),
    }
}

/// Whoever asks for a part of a sandbox believes that there is one.
fn check_unconfined(asked: &Confinement) -> Result<()> {
    let flags = [
        ("--allow", !asked.allow.is_empty()),
        ("--offline", asked.offline),
        ("--mount", !asked.mounts.is_empty()),
        ("--publish", !asked.publish.is_empty()),
        ("--credential", asked.credentials.iter().any(|name| name != credentials::NONE)),
        ("--limit", Limits { time: None, ..asked.limits } != Limits::default()),
    ];
    match flags.iter().find(|(_, given)| *given) {
        Some((flag, _)) => Err(Error::invalid(format!("{flag} needs a sandbox")).hint("add `--sandbox workspace`")),
        None => Ok(()),
    }
}

impl Scope {
    /// A copy, such as a check's or a child task's, needs none.
    pub fn covers(&self) -> Vec<Mount> {
        if self.source == self.project { self.covers.clone() } else { Vec::new() }
    }

    /// Where a path of the project lies for a program that has no sandbox.
    pub fn on_host(&self, path: &Path) -> PathBuf {
        self.source.iter().chain(path.strip_prefix(&self.project).unwrap_or(Path::new(""))).collect()
    }
}
