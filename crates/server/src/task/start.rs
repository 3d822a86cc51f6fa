//! Starting a task, and starting its agent for a turn.

use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use errand_agents::{Agent, Brief};
use errand_api::{Context, Error, Life, Outcome, Phase, Result, Serve, Size, StartTask, TaskSummary, Terminal, Tier};
use errand_sandbox::{Host, Mount, home_dir, write_home};
use errand_workspace::{Git, Project, SnapshotOptions, Store};
use tokio::task::spawn_local;

use super::Task;
use super::turn::{Ending, Turn};
use crate::blocking;
use crate::confine::BINARY_INSIDE;
use crate::entry::Entry;
use crate::program::Launch;
use crate::record::Draft;
use crate::rpc::Peer;
use crate::scope::{Owner, Plan};

/// How much of a prompt a terminal's record shows.
const PROMPT_SHOWN: usize = 200;

impl Serve<StartTask> for Peer {
    async fn serve(&self, params: StartTask) -> Result<Terminal> {
        let StartTask { agent, prompt, origin, env, name, labels, keep, model, check, base, mut carry, sandbox } =
            params;
        let (server, agent) = (self.server, errand_agents::find(&agent)?);
        errand_agents::check_prompt(&prompt)?;
        if check.as_ref().is_some_and(|check| check.trim().is_empty()) {
            return Err(Error::invalid("the check is empty, so it would always pass")
                .hint("give a command, or leave --check out"));
        }
        let Plan { cwd, owner, limits, scope } = self.plan(origin, env, sandbox, true)?;
        let mut scope = scope.ok_or_else(|| Error::failed("a task has no scope"))?;
        let host = server.host(&owner.env)?;
        find_program(agent, &host)?;
        if let Some(route) = agent.route(&owner.env)? {
            route.check()?;
            if scope.tier == Tier::Strict {
                return Err(Error::invalid(format!(
                    "the strict tier has no network, so {} could not reach its model",
                    agent.name()
                ))
                .hint("use `--sandbox read-only --offline`"));
            }
        }
        name.as_deref().map(|name| server.check_free(name)).transpose()?;

        let (git, folder) = (Git::new(&owner.env), cwd.clone());
        let (git, project) = blocking(move || Project::find(&git, folder).map(|project| (git, project))).await?;
        scope.project = server.admit_project(&host, &project.root)?;
        carry.extend(server.settings.get().tasks.carry.clone());
        let stores = server.stores();
        let (project, snapshot, identity) = blocking(move || {
            let snapshot = Store::open(&stores, &git, &project)?.snapshot(&SnapshotOptions { base, carry })?;
            Ok((git.identity(&project), project)).map(|(identity, project)| (project, snapshot, identity))
        })
        .await?;
        scope.git_identity = identity;

        let command = vec![agent.name().into(), prompt.chars().take(PROMPT_SHOWN).collect()];
        let entry = self.create(Draft {
            command,
            cwd,
            name,
            labels,
            size: Some(Size::default()),
            keep,
            limits,
            scope: Some(scope),
        })?;
        entry.jot(|record| {
            let (agent, notices) = (agent.name().to_string(), snapshot.notices.clone());
            let (activity, outcome, conversation, applied, branched) = Default::default();
            let summary = TaskSummary {
                agent: agent.clone(),
                turn: 1,
                phase: Phase::Preparing,
                activity,
                outcome,
                unapplied: false,
                notices,
            };
            let task = Task {
                agent,
                model,
                check,
                project,
                snapshot,
                conversation,
                turn: Turn::new(1),
                applied,
                branched,
                closed: false,
            };
            (record.terminal.task, record.private.task) = (Some(summary), Some(task));
        });
        let started = async {
            entry.check_out(&owner).await?;
            entry.start_agent(&owner, &prompt).await
        };
        if let Err(error) = started.await {
            entry.abandon().await;
            return Err(error);
        }
        spawn_local(Rc::clone(&entry).drive());
        Ok(entry.describe())
    }
}

fn find_program(agent: &dyn Agent, host: &Host) -> Result<Option<PathBuf>> {
    let missing = |name: &str, install: &str| {
        Error::not_found(format!("`{name}` is not on PATH")).hint(format!("install it: {install}"))
    };
    agent.program().map(|(name, install)| host.find(name).ok_or_else(|| missing(name, install))).transpose()
}

impl Entry {
    async fn check_out(&self, owner: &Owner) -> Result<()> {
        let (folder, subfolder) = (self.server.folder(self.id).join("work"), self.task()?.project.subfolder.clone());
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let checkout = self.in_workspace(&owner.env, move |workspace| {
            let tree = workspace.check_out()?;
            super::make_subfolder(&tree, &subfolder)?;
            Ok((tree, workspace.shared()))
        });
        let (tree, shared) = checkout.await?;
        self.jot(|record| {
            record.private.scope.as_mut().map(|scope| {
                scope.source = tree;
                scope.borrowed =
                    shared.into_iter().map(|(source, target)| Mount { source, target, writable: false }).collect();
            })
        });
        Ok(())
    }

    async fn start_agent(self: &Rc<Self>, owner: &Owner, prompt: &str) -> Result<()> {
        let (agent, scope, host) = (self.agent()?, self.scope()?, self.server.host(&owner.env)?);
        let (dir, cwd) = (self.server.folder(self.id).join("sandbox"), self.record().terminal.cwd.clone());
        let (errand, home, project, cwd) = match scope.tier {
            Tier::None => {
                (self.server.daemon.binary.clone(), home_dir(&dir), scope.source.clone(), scope.on_host(&cwd))
            }
            _ => (BINARY_INSIDE.into(), host.home().into(), scope.project.clone(), cwd),
        };
        let program = find_program(agent, &host)?;
        let gateway = agent.route(&owner.env)?.map(|route| self.open_gateway(&route, scope.tier)).transpose()?;
        let (model, resume, is_first) =
            self.task().map(|task| (task.model.clone(), task.conversation.clone(), task.turn.number == 1))?;
        let launch = agent.launch(&Brief {
            prompt,
            model: model.as_deref(),
            program: program.as_deref(),
            errand: &errand,
            home: &home,
            project: &project,
            cwd: &cwd,
            gateway: gateway.as_ref().map(|(url, token)| (&**url, &**token)),
            resume: resume.as_deref(),
        });
        for (path, content) in launch.files.iter().filter(|_| is_first) {
            write_home(&dir, path, content.as_bytes())?;
        }
        self.show_activity(&if agent.converses() { "starting".into() } else { format!("running {prompt}") });
        self.launch(
            owner,
            Launch { argv: launch.argv, env: launch.env, stdio: None, programs: program.into_iter().collect() },
        )
        .await?;
        self.change_task(|_, summary| summary.phase = Phase::Working)
    }

    pub(super) fn begin_turn(&self, phase: Phase) -> Result<()> {
        self.jot(|record| record.terminal.confined.as_mut().map(|confined| confined.network = Default::default()));
        self.change_task(|task, summary| {
            (task.turn, task.closed) = (Turn::new(task.turn.number + 1), false);
            (summary.turn, summary.phase) = (task.turn.number, phase);
        })
    }

    /// Starts a new turn of a task that is at rest. The agent starts afresh, with its conversation.
    pub async fn follow_up(self: &Rc<Self>, prompt: &str) -> Result<()> {
        errand_agents::check_prompt(prompt)?;
        let owner = self.owner();
        self.route()?;
        self.kill().await?;
        let _bench = self.bench.lock().await;
        if !self.task()?.closed {
            return Err(
                Error::conflict(format!("{} is busy with another turn", self.id)).hint("wait for it, and send again")
            );
        }
        self.jot(|record| (record.terminal.life, record.terminal.exit) = (Life::Queued, None));
        let started = async {
            self.begin_turn(Phase::Preparing)?;
            self.start_agent(&owner, prompt).await
        };
        let started = started.await.inspect_err(|error| {
            self.jot(|record| record.terminal.life = Life::Exited);
            let _ =
                self.change_task(|task, _| task.turn.ending = Some(Ending::halting(Outcome::Failed, &error.message)));
        });
        spawn_local(Rc::clone(self).drive());
        started
    }
}
