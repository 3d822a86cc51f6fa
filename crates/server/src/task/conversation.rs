//! Starting a task's agent, for its first turn and for each one after.

use std::path::PathBuf;
use std::rc::Rc;

use errand_agents::{Agent, Brief};
use errand_api::{Error, Life, Outcome, Phase, Result, Tier};
use errand_sandbox::{Host, home_dir, write_home};
use tokio::task::spawn_local;

use super::turn::{Ending, Turn};
use crate::confine::BINARY_INSIDE;
use crate::entry::Entry;
use crate::program::Launch;
use crate::scope::Owner;

pub(super) fn find_program(agent: &dyn Agent, host: &Host) -> Result<Option<PathBuf>> {
    let missing = |name: &str, install: &str| {
        Error::not_found(format!("`{name}` is not on PATH")).hint(format!("install it: {install}"))
    };
    agent.program().map(|(name, install)| host.find(name).ok_or_else(|| missing(name, install))).transpose()
}

impl Entry {
    pub(super) async fn start_agent(self: &Rc<Self>, owner: &Owner, prompt: &str) -> Result<()> {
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
