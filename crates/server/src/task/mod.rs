//! Tasks: snapshot, clone, confine, start, watch, harvest, check, receipt, apply.

mod answer;
mod chore;
mod chronicle;
mod conversation;
mod delegate;
mod driver;
mod gateway;
mod hook;
mod in_place;
mod key;
mod notify;
mod offer;
mod queue;
mod race;
mod results;
mod retry;
mod role;
mod settle;
mod setup;
mod start;
mod succession;
mod tests_changed;
mod turn;

use std::cell::Ref;
use std::collections::BTreeMap;

use conversation::Conversation;
use errand_api::{Env, Error, Phase, Result, TaskSummary, TerminalId};
use errand_workspace::{Git, Project, Snapshot, Store, Workspace};
pub use key::Keys;
pub use notify::{Notify, headline, notifies_terminal};
pub use queue::Queue;
use serde::{Deserialize, Serialize};
use turn::Turn;

use crate::blocking;
use crate::entry::Entry;
use crate::record::Record;

#[derive(Serialize, Deserialize)]
pub struct Task {
    agent: String,
    model: Option<String>,
    check: Option<String>,
    /// The set-up, until the agent has started.
    pending: Option<crate::setup::Recipe>,
    project: Project,
    snapshot: Snapshot,
    conversation: Conversation,
    pub turn: Turn,
    ticket: Option<queue::Ticket>,
    /// The harvest that was last merged into the working tree, and the last that became a branch.
    applied: Option<errand_workspace::Harvest>,
    branched: Option<errand_workspace::Harvest>,
    /// The harvest that was last merged into the tree of each sandbox above it.
    handed: BTreeMap<TerminalId, errand_workspace::Harvest>,
    /// Its program has ended, and all that it left has been harvested.
    pub closed: bool,
    in_place: bool,
    /// It is in a race that the first success ends.
    stops_rivals: bool,
    retries: Option<retry::Retries>,
}

impl Record {
    /// The private and the public side of a task.
    fn task_mut(&mut self) -> Option<(&mut Task, &mut TaskSummary)> {
        self.private.task.as_mut().zip(self.terminal.task.as_mut())
    }
}

impl Entry {
    fn task(&self) -> Result<Ref<'_, Task>> {
        Ref::filter_map(self.record(), |record| record.private.task.as_ref()).map_err(|_| {
            Error::conflict(format!("{} is a terminal, not a task", self.id)).hint("`errand do` starts a task")
        })
    }

    fn change_task(&self, change: impl FnOnce(&mut Task, &mut TaskSummary)) -> Result<()> {
        self.update(None, |record| _ = record.task_mut().map(|(task, summary)| change(task, summary)))
    }

    fn show_activity(&self, activity: &str) {
        let activity = activity.lines().next().unwrap_or_default().chars().take(200).collect();
        self.jot(|record| record.terminal.task.as_mut().map(|summary| summary.activity = Some(activity)));
    }

    pub fn is_resting(&self) -> bool {
        self.record().phase() == Some(Phase::Resting)
    }

    /// Runs `work` off this thread, with the git that `env` finds.
    async fn in_workspace<T: Send + 'static>(
        &self,
        env: &Env,
        work: impl FnOnce(Workspace) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (project, snapshot) = self.task().map(|task| (task.project.clone(), task.snapshot.clone()))?;
        let (stores, dir, git) = (self.server.stores(), self.server.folder(self.id).join("work"), Git::new(env));
        blocking(move || work(Store::open(&stores, &git, &project)?.task(&snapshot, &dir))).await
    }
}
