//! Starting a task, or the tasks of a race.

use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use errand_api::{Context, Error, Phase, Result, Serve, Size, StartTask, TaskSummary, Terminal, Tier};
use errand_sandbox::Mount;
use errand_workspace::{Exposed, Git, Project, Snapshot, SnapshotOptions, Store, Workspace};
use tokio::task::spawn_local;

use super::conversation::find_program;
use super::retry::Retries;
use super::turn::Turn;
use super::{Task, race, role};
use crate::blocking;
use crate::entry::Entry;
use crate::record::Draft;
use crate::rpc::Peer;
use crate::scope::{Owner, Plan};

/// How much of a prompt a terminal's record shows.
const PROMPT_SHOWN: usize = 200;

/// A request for one agent, which has passed every check that needs no snapshot.
struct Order {
    params: StartTask,
    plan: Plan,
}

/// The files that tasks start from.
struct Source {
    project: Project,
    snapshot: Snapshot,
    git_identity: Option<(String, String)>,
    /// What an agent should know of them.
    introduction: Option<String>,
}

impl Serve<StartTask> for Peer {
    async fn serve(&self, params: StartTask) -> Result<Terminal> {
        let key = self.take_key(&params).await?;
        if let Some(key) = &key
            && let Some(task) = key.task().await?
        {
            return Ok(task);
        }
        self.check_in_place(&params)?;
        let mut orders = Vec::new();
        for entrant in race::entrants(&params)? {
            orders.push(self.vet(entrant).await?);
        }
        let source = self.take_snapshot(&orders[0]).await?;

        let (mut entries, mut openings) = (Vec::new(), Vec::new());
        let started = async {
            for order in &orders {
                let opening = openings.push_mut(role::opening(&order.params, source.introduction.clone())?);
                entries.push_mut(self.enter(order, &source, opening)?).line_up()?;
            }
            race::join(&entries, params.first);
            key.iter().try_for_each(|key| key.give_to(&entries[0]))?;
            for ((entry, order), opening) in entries.iter().zip(&orders).zip(&openings) {
                entry.begin(&order.plan.owner, opening).await?;
            }
            key.iter().try_for_each(|key| key.confirm(&entries[0]))
        };
        if let Err(error) = started.await {
            for entry in &entries {
                entry.abandon().await;
            }
            return Err(error);
        }
        entries.iter().for_each(|entry| _ = spawn_local(Rc::clone(entry).drive()));
        Ok(entries[0].describe())
    }
}

impl Peer {
    async fn vet(&self, params: StartTask) -> Result<Order> {
        let (server, agent) = (self.server, self.server.agent(&params.agent)?);
        errand_agents::check_prompt(&params.prompt)?;
        if params.check.as_ref().is_some_and(|check| check.trim().is_empty()) {
            return Err(Error::invalid("the check is empty, so it would always pass")
                .hint("give a command, or leave --check out"));
        } else if params.model.is_some() && !agent.takes_model() {
            return Err(Error::invalid(format!("{} takes no --model", agent.name()))
                .hint("leave it out, or give the agent `model_args` in config.toml"));
        }
        let mut plan = self.plan(params.origin.clone(), params.env.clone(), params.sandbox.clone(), true)?;
        find_program(&*agent, &server.host(&plan.owner.env)?)?;
        let user = Some((&*agent, params.model.as_deref()));
        plan.owner = server.unlock(plan.owner, plan.scope.as_ref(), user, self.grant.holder()).await?;
        if plan.owner.keys.route.is_some() && plan.scope.as_ref().is_some_and(|scope| scope.tier == Tier::Strict) {
            return Err(Error::invalid(format!(
                "the strict tier has no network, so {} could not reach its model",
                agent.name()
            ))
            .hint("use `--sandbox read-only --offline`"));
        }
        params.name.as_deref().map(|name| server.check_free(name)).transpose()?;
        Ok(Order { params, plan })
    }

    /// Of another task's changes, of the calling sandbox's files, or of the user's folder.
    async fn take_snapshot(&self, Order { params, plan }: &Order) -> Result<Source> {
        let server = self.server;
        let mut options = SnapshotOptions { base: params.base.clone(), carry: params.carry.clone() };
        if let Some(from) = &params.from {
            let from = server.find(from)?;
            let (project, snapshot) = from.pass_on(&plan.cwd, params).await?;
            let introduction = Some(from.introduce(&snapshot)?);
            return Ok(Source { project, snapshot, git_identity: from.scope()?.git_identity, introduction });
        } else if let Some(parent) = self.grant.holder() {
            let parent = server.entry(parent)?;
            let (project, snapshot) = parent.lend_files(&plan.cwd, options).await?;
            return Ok(Source { project, snapshot, git_identity: parent.scope()?.git_identity, introduction: None });
        }
        let (git, folder, stores) = (Git::new(&plan.owner.env), plan.cwd.clone(), server.stores());
        let exposed = Exposed::open(&stores);
        let (git, mut project) = blocking(move || exposed.find(&git, &folder).map(|project| (git, project))).await?;
        if let Some(part) = self.client.as_ref().and_then(|client| client.part_of(&project.root, &plan.cwd)) {
            project = Project::part(part, &plan.cwd);
        }
        let host = server.host(&plan.owner.env)?;
        server.admit_project(&host, &project.root)?;
        let settings = server.project_settings(host.home(), &plan.cwd);
        options.carry.extend(server.settings.get().tasks.carry.iter().chain(&settings.carry).cloned());
        blocking(move || {
            let snapshot = Store::open(&stores, &git, &project)?.snapshot(&options)?;
            Ok(Source { git_identity: git.identity(&project), project, snapshot, introduction: None })
        })
        .await
    }

    /// Makes a task's record.
    fn enter(&self, Order { params, plan }: &Order, source: &Source, opening: &str) -> Result<Rc<Entry>> {
        let StartTask { agent, name, labels, keep, model, check, setup, in_place, retries, .. } = params.clone();
        let mut scope = plan.scope.clone().ok_or_else(|| Error::failed("a task has no scope"))?;
        let (project, mut snapshot) = (source.project.clone(), source.snapshot.clone());
        let host = self.server.host(&plan.owner.env)?;
        if self.grant.holder().is_none() {
            scope.project = self.server.admit_project(&host, &project.root)?;
        }
        scope.git_identity.clone_from(&source.git_identity);

        let settings = self.server.project_settings(host.home(), &plan.cwd);
        let pending = settings.recipe(setup, scope.tier, &project.root, &project.subfolder)?;
        let check = check.or_else(|| settings.check(&project.root, &project.subfolder));
        let retries = Retries::new(retries, check.is_some(), plan.owner.redacted(opening))?;
        // A set-up of its own takes the place of the one that was handed down.
        snapshot.output.take_if(|_| pending.is_some());

        let command = vec![agent.clone(), plan.owner.redacted(&params.prompt).chars().take(PROMPT_SHOWN).collect()];
        let (cwd, size, limits) = (plan.cwd.clone(), Some(Size::default()), plan.limits);
        let entry = self.create(Draft { command, cwd, name, labels, size, keep, limits, scope: Some(scope) })?;
        let summary = TaskSummary {
            agent: agent.clone(),
            turn: 1,
            phase: Phase::Preparing,
            activity: None,
            outcome: None,
            check_failed: false,
            unapplied: false,
            notices: snapshot.notices.clone(),
            questions: Vec::new(),
            race: Vec::new(),
        };
        let task = Task {
            agent,
            model,
            check,
            pending,
            project,
            snapshot,
            conversation: Default::default(),
            turn: Turn::new(1),
            ticket: None,
            applied: None,
            branched: None,
            handed: Default::default(),
            closed: false,
            in_place,
            stops_rivals: false,
            retries,
        };
        entry.jot(|record| (record.terminal.task, record.private.task) = (Some(summary), Some(task)));
        Ok(entry)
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
