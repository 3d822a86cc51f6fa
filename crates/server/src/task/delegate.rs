//! Tasks that a sandbox starts: the files that they start from, and the dialogs that it may not answer for them.

use std::path::Path;
use std::rc::Rc;

use errand_api::{BlockedOn, Error, ErrorKind, FileKind, Phase, Result, Status};
use errand_workspace::{Exposed, Folder, Git, Project, Snapshot, SnapshotOptions, Store};

use crate::blocking;
use crate::entry::Entry;

impl Entry {
    /// The task whose clone this sandbox has at its project's path. There is none if no task is above it.
    pub(super) fn clone_owner(&self) -> Result<Option<Rc<Self>>> {
        if self.scope()?.borrowed.is_empty() {
            return Ok(None);
        }
        let mut lineage = self.lineage().into_iter().rev().map_while(|id| self.server.entry(id).ok());
        let task = lineage.find(|entry| entry.task().is_ok());
        task.map(Some).ok_or_else(|| Error::conflict(format!("the task that started {} is gone", self.id)))
    }

    /// A snapshot of this sandbox's files as they are now, for a task that it starts in `cwd`.
    pub(super) async fn lend_files(&self, cwd: &Path, options: SnapshotOptions) -> Result<(Project, Snapshot)> {
        // The host would look these up among the user's own branches and files.
        if options.base.is_some() {
            return Err(Error::denied("a sandbox's task starts from the sandbox's present files, not from --base")
                .hint("check that commit out first"));
        } else if !options.carry.is_empty() {
            return Err(Error::denied("only the owner can --carry; a task gets the files carried into its parent")
                .hint("pass on an ignored file of a task's with `git add -f`"));
        }
        let (scope, env) = (self.scope()?, self.owner().env);
        let subfolder = cwd.strip_prefix(&scope.project).map_err(Error::denied)?.to_owned();
        if Folder::open(&scope.source)?.stat(&subfolder)?.kind != FileKind::Folder {
            return Err(Error::not_found(format!("{} is not a folder", cwd.display())).hint("check the path"));
        }
        let lender = self.clone_owner()?;
        let _bench = lender.as_deref().unwrap_or(self).bench.lock().await;
        // Calls that wait here take no snapshot that could not be used.
        self.check_room()?;
        let (mut project, snapshot) = match &lender {
            Some(task) => {
                let activity = task.record().terminal.task.as_ref().and_then(|summary| summary.activity.clone());
                let harvest = task.harvest().await;
                task.jot(|record| record.terminal.task.as_mut().map(|summary| summary.activity = activity));
                let (harvest, project) = (harvest?, task.task()?.project.clone());
                (project, task.in_workspace(&env, move |workspace| workspace.hand_down(&harvest)).await?)
            }
            None => {
                let (stores, git) = (self.server.stores(), Git::new(&env));
                let take = move || {
                    let project = Exposed::open(&stores).find_within(&git, &scope.project)?;
                    Store::open(&stores, &git, &project)?.snapshot(&options).map(|snapshot| (project, snapshot))
                };
                blocking(take).await?
            }
        };
        project.subfolder = subfolder;
        Ok((project, snapshot))
    }

    /// Refuses input from a grant that may not approve, unless it surely answers no dialog but a plain question.
    pub fn check_no_dialog(self: &Rc<Self>, presses_keys: bool) -> Result<()> {
        self.drain();
        let (record, is_agent) = (self.record(), self.agent().is_ok_and(|agent| agent.converses()));
        let (id, terminal) = (self.id, &record.terminal);
        let why = match terminal.status {
            _ if terminal.has_ended() => return Ok(()),
            Status::Blocked if terminal.blocked_on == Some(BlockedOn::Question) => return Ok(()),
            Status::Blocked => "shows a dialog",
            _ if record.phase() == Some(Phase::Blocked) => "may show a dialog",
            Status::Unknown if is_agent && !self.is_resting() => "may show a dialog",
            // Keys wait until the agent reads them, and by then it may show one.
            _ if is_agent && presses_keys => {
                return Err(Error::denied(format!("{id} asks no question, so it takes keys only from a person"))
                    .hint("use `errand send` or `errand interrupt`"));
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Blocked, format!("{id} {why}, which only a person may answer"))
            .hint(format!("nothing was sent; the owner answers with `errand attach {id}`")))
    }
}
