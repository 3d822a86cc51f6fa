//! A task's set-up: find its result or make it, and then start the agent.
//!
//! The driver runs this after the caller has the task's id. A server that dies takes the command with it, and the next
//! one starts it afresh.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use errand_api::{Confined, Error, Happened, Life, Outcome, Phase, Result, Tier, Time};
use errand_sandbox::Caches;
use errand_workspace::Workspace;

use super::chore::{Chore, Finished};
use super::turn::Ending;
use crate::entry::Entry;
use crate::link::key;
use crate::retention::discard;
use crate::scope::Owner;
use crate::setup::{Recipe, Shelf, Warmth, is_lock_file};

/// How much of a failed set-up's output its receipt has.
const LINES_SHOWN: usize = 60;

impl Entry {
    pub fn awaits_setup(&self) -> bool {
        self.record().terminal.life == Life::Queued && self.task().is_ok_and(|task| task.pending.is_some())
    }

    /// Starts a new task's agent, or leaves that to the driver if it is queued or has a set-up.
    pub(super) async fn begin(self: &Rc<Self>, owner: &Owner, prompt: &str) -> Result<()> {
        if self.task()?.pending.is_none() {
            self.make_ready(owner).await?;
        } else {
            self.move_to(owner, Workspace::reserve).await?;
        }
        self.start_or_enqueue(owner, prompt).await
    }

    /// For a turn that has a slot.
    pub(super) async fn start_now(self: &Rc<Self>, owner: &Owner, prompt: &str) -> Result<()> {
        if self.task()?.pending.is_none() {
            return self.start_agent(owner, prompt).await;
        }
        // A prompt may hold a secret, so it waits in memory, with the owner's keys.
        self.hold_owner(owner)?;
        self.server.link.hold(&key(self.id, "prompt"), prompt.into(), Vec::new());
        self.update(None, |_| {})
    }

    /// Gives the task its clone and its caches, with what a set-up made.
    async fn make_ready(&self, owner: &Owner) -> Result<()> {
        let result = self.task()?.snapshot.output.as_deref().and_then(Path::parent).map(PathBuf::from);
        result.as_ref().map(|result| self.borrow_result(result)).transpose()?;
        self.check_out(owner).await?;
        self.warm_up(owner, result).await
    }

    /// Refuses what needs an agent, where the queue or a set-up has kept it from starting.
    pub fn check_started(&self) -> Result<()> {
        let id = self.id;
        if self.is_queued() {
            Err(Error::conflict(format!("{id} is queued")).hint(format!("wait with `errand wait {id}`")))
        } else if self.awaits_setup() {
            Err(Error::conflict(format!("{id} is being set up")).hint(format!("wait with `errand wait {id}`")))
        } else if self.is_resting() && self.record().terminal.pid.is_none() {
            Err(Error::conflict(format!("the agent of {id} never started"))
                .hint(format!("see why with `errand result {id}`, and start a new task")))
        } else {
            Ok(())
        }
    }

    pub(super) async fn set_up_and_start(self: &Rc<Self>) -> Result<()> {
        let Some(recipe) = self.task()?.pending.clone() else { return Ok(()) };
        if !self.awaits_setup() {
            // The last server started the agent, and died before it could say so.
            return self.change_task(|task, summary| (task.pending, summary.phase) = (None, Phase::Working));
        }
        let (owner, folder) = (self.owner(), self.server.folder(self.id));
        let prompt = self.server.link.note(&key(self.id, "prompt"));
        let is_lost = prompt.is_none();
        let started = async {
            let prompt =
                prompt.ok_or_else(|| Error::failed("its set-up ended while no server was running, as at a reboot"))?;
            // A server that was killed may have got as far as the agent.
            self.end_processes().await?;
            self.jot(|record| record.private.task.as_mut().map(|task| task.snapshot.output = None));
            discard(folder.join("sandbox")).await?;
            let result = self.find_or_make(&recipe, &owner).await;
            discard(folder.join("setup")).await?;
            let result = result?;
            self.show_activity("copying what the set-up made");
            self.change_task(|task, _| task.snapshot.output = Some(Shelf::output(&result)))?;
            self.make_ready(&owner).await?;
            self.server.tidy_setups();
            self.change_task(|task, _| task.turn.started = Time::now())?;
            self.start_agent(&owner, &prompt).await
        };
        let started = started.await;
        self.server.link.release(&key(self.id, "prompt"));
        let Err(error) = started else { return self.change_task(|task, _| task.pending = None) };

        // The harvest must not take a clone that is empty or half written for the task's work.
        self.jot(|record| record.private.task.as_mut().map(|task| task.snapshot.output = None));
        self.check_out(&owner).await?;
        let outcome = match self.task()?.turn.cancelled {
            true => Outcome::Cancelled,
            false if is_lost => Outcome::Lost,
            false => Outcome::Failed,
        };
        let cause: Vec<String> = [Some(error.message), error.detail, error.hint].into_iter().flatten().collect();
        self.update(Some(Happened::Exited { exit: None }), |record| {
            (record.terminal.life, record.terminal.ended) = (Life::Exited, Some(Time::now()));
            if let Some((task, _)) = record.task_mut() {
                (task.pending, task.turn.ending) =
                    (None, Some(Ending::halting(outcome, owner.redacted(&cause.join("\n\n")))));
            }
        })
    }

    pub(super) async fn stopped(&self) -> Error {
        self.server.until(|| self.task().ok()?.turn.cancelled.then(|| Error::failed("it was stopped on request"))).await
    }

    async fn find_or_make(&self, recipe: &Recipe, owner: &Owner) -> Result<PathBuf> {
        let (server, scope, locks) = (self.server, self.scope()?, recipe.locks.clone());
        let about = format!("{:?}", (&recipe.command, &recipe.subfolder, &owner.extra, &scope.mounts));
        let key = self.in_workspace(&owner.env, move |workspace| {
            workspace.fingerprint(about.as_bytes(), |path| is_lock_file(path, &locks))
        });
        let (key, shelf) = (key.await?, server.shelf(&scope.project));
        // Where an agent chose the files or the command, the task may use the owner's result, but shares none of its own.
        let is_owners = self.record().private.masters().is_empty() && !self.task()?.snapshot.is_handed_down();
        let result = match shelf.place(&key) {
            shared if is_owners || shared.exists() => shared,
            _ => shelf.place(&format!("{key}-{}", self.id)),
        };

        let maker = || server.setups.making.borrow().get(&result).copied();
        while let Some(other) = maker() {
            self.show_activity(&format!("waiting for the set-up of {other}"));
            tokio::select! {
                () = server.until(|| (maker() != Some(other)).then_some(())) => {}
                stopped = self.stopped() => return Err(stopped),
            }
        }
        self.borrow_result(&result)?;
        if !result.exists() {
            server.setups.making.borrow_mut().insert(result.clone(), self.id);
            let draft = server.folder(self.id).join("setup/result");
            let made = self.make(recipe, owner, &draft).await.and_then(|()| shelf.put(&draft, &result));
            server.setups.making.borrow_mut().remove(&result);
            server.changed.notify_waiters();
            made?;
        }
        if is_owners {
            shelf.set_latest(&result)?;
        }
        Ok(result)
    }

    async fn make(&self, recipe: &Recipe, owner: &Owner, draft: &Path) -> Result<()> {
        self.show_activity(&format!("setting up: {}", owner.redacted(&recipe.command)));
        self.end_chore().await?;
        let folder = self.server.folder(self.id).join("setup");
        discard(folder.clone()).await?;
        let tree =
            self.in_workspace(&owner.env, move |workspace| workspace.check_out_base(&folder.join("clone"))).await?;

        let (mut scope, limits) = (self.scope()?, self.record().private.limits);
        let (network, cwd) = (scope.tier != Tier::Strict, scope.project.iter().chain(&recipe.subfolder).collect());
        (scope.tier, scope.source) = (Tier::Workspace, tree.clone());
        scope.warmth = Warmth { caches: Caches::Fill { warm: Shelf::caches(draft) }, ..Warmth::default() };
        scope.mounts.iter_mut().for_each(|mount| mount.writable = false);
        // The receipt names the hosts that the set-up reached or was refused.
        self.jot(|record| _ = record.terminal.confined.get_or_insert(Confined { limits, ..Confined::default() }));

        let argv = ["/bin/sh", "-c", "--", &recipe.command].map(String::from).into();
        let chore = Chore { argv, scope, cwd, env: owner.extra.clone(), limits, network, builds: true, stdout: None };
        let Finished { exit, output } = self.run_chore(chore, self.stopped()).await?;
        if !matches!(exit, Ok(0)) {
            let why =
                exit.map_or_else(|error| format!("did not finish: {error}"), |code| format!("exited with {code}"));
            let lines: Vec<&str> = output.lines().collect();
            let detail =
                format!("$ {}\n{}", recipe.command, lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n"));
            return Err(Error { detail: Some(detail), ..Error::failed(format!("the set-up {why}")) });
        }
        let output = Shelf::output(draft);
        self.in_workspace(&owner.env, move |workspace| workspace.keep_output(&tree, &output)).await
    }
}
