//! Starting a task.

use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use errand_api::{Context, Error, Phase, Result, Serve, Size, StartTask, TaskSummary, Terminal, Tier};
use errand_sandbox::Mount;
use errand_workspace::{Exposed, Git, SnapshotOptions, Store, Workspace};
use tokio::task::spawn_local;

use super::Task;
use super::conversation::find_program;
use super::turn::Turn;
use crate::blocking;
use crate::entry::Entry;
use crate::record::Draft;
use crate::rpc::Peer;
use crate::scope::{Owner, Plan};

/// How much of a prompt a terminal's record shows.
const PROMPT_SHOWN: usize = 200;

impl Serve<StartTask> for Peer {
    async fn serve(&self, params: StartTask) -> Result<Terminal> {
        let StartTask { agent, prompt, origin, env, name, labels, keep, model, check, setup, base, carry, sandbox } =
            params;
        let (server, agent) = (self.server, self.server.agent(&agent)?);
        errand_agents::check_prompt(&prompt)?;
        if check.as_ref().is_some_and(|check| check.trim().is_empty()) {
            return Err(Error::invalid("the check is empty, so it would always pass")
                .hint("give a command, or leave --check out"));
        }
        let Plan { cwd, owner, limits, scope } = self.plan(origin, env, sandbox, true)?;
        let mut scope = scope.ok_or_else(|| Error::failed("a task has no scope"))?;
        let host = server.host(&owner.env)?;
        find_program(&*agent, &host)?;
        let owner = server.unlock(owner, Some(&scope), Some((&*agent, model.as_deref())), self.grant.holder()).await?;
        if owner.keys.route.is_some() && scope.tier == Tier::Strict {
            return Err(Error::invalid(format!(
                "the strict tier has no network, so {} could not reach its model",
                agent.name()
            ))
            .hint("use `--sandbox read-only --offline`"));
        }
        name.as_deref().map(|name| server.check_free(name)).transpose()?;

        let settings = server.project_settings(host.home(), &cwd);
        let mut options = SnapshotOptions { base, carry };
        let (project, mut snapshot) = if let Some(parent) = self.grant.holder() {
            server.entry(parent)?.lend_files(&cwd, options).await?
        } else {
            let (git, folder, stores) = (Git::new(&owner.env), cwd.clone(), server.stores());
            let exposed = Exposed::open(&stores);
            let (git, project) = blocking(move || exposed.find(&git, &folder).map(|project| (git, project))).await?;
            scope.project = server.admit_project(&host, &project.root)?;
            options.carry.extend(server.settings.get().tasks.carry.iter().chain(&settings.carry).cloned());
            let take = move || {
                Ok((Store::open(&stores, &git, &project)?.snapshot(&options)?, git.identity(&project), project))
            };
            let (snapshot, identity, project) = blocking(take).await?;
            scope.git_identity = identity;
            (project, snapshot)
        };

        let pending = settings.recipe(setup, scope.tier, &project.root, &project.subfolder)?;
        let check = check.or_else(|| settings.check(&project.root, &project.subfolder));
        // A set-up of its own takes the place of the one that was handed down.
        snapshot.output.take_if(|_| pending.is_some());

        let command = vec![agent.name().into(), owner.redacted(&prompt).chars().take(PROMPT_SHOWN).collect()];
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
                questions: Vec::new(),
            };
            let task = Task {
                agent,
                model,
                check,
                pending,
                project,
                snapshot,
                conversation,
                turn: Turn::new(1),
                applied,
                branched,
                handed: Default::default(),
                closed: false,
            };
            (record.terminal.task, record.private.task) = (Some(summary), Some(task));
        });
        if let Err(error) = entry.begin(&owner, &prompt).await {
            entry.abandon().await;
            return Err(error);
        }
        spawn_local(Rc::clone(&entry).drive());
        Ok(entry.describe())
    }
}

impl Entry {
    pub(super) async fn check_out(&self, owner: &Owner) -> Result<()> {
        self.move_to(owner, Workspace::check_out).await
    }

    /// Puts the tree that `make` gives at the project's path.
    pub(super) async fn move_to(&self, owner: &Owner, make: fn(&Workspace) -> Result<PathBuf>) -> Result<()> {
        let folder = self.server.folder(self.id).join("work");
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let checkout = self.in_workspace(&owner.env, move |workspace| Ok((make(&workspace)?, workspace.shared())));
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
}
