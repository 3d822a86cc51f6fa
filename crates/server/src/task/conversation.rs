//! Starting a task's agent, for its first turn and for each one after.

mod belongings;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use errand_agents::{Agent, Brief, Settings};
use errand_api::{Env, Error, ErrorKind, Life, Outcome, Phase, Result, Tier};
use errand_sandbox::{Host, home_dir, write_home};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_local;

use super::turn::{Ending, Turn};
use crate::Server;
use crate::confine::BINARY_INSIDE;
use crate::entry::Entry;
use crate::program::Launch;
use crate::rpc::Peer;
use crate::scope::Owner;

#[derive(Default, Serialize, Deserialize)]
pub struct Conversation {
    /// The agent's own name for it, to resume it by.
    pub id: Option<String>,
    /// The agent's settings at the first turn. An edit of `config.toml` must not strand the task.
    settings: Option<BTreeMap<String, Settings>>,
}

impl Server {
    pub fn agent(&self, name: &str) -> Result<Arc<dyn Agent>> {
        errand_agents::find(name, &self.settings_of(name)?)
    }
}

impl Peer {
    /// Only the owner's variables can name a route or a program.
    pub fn owner_env(&self, env: Env) -> Option<Env> {
        (self.grant.id().is_none() && !env.is_empty()).then_some(env)
    }
}

pub(super) fn find_program(agent: &dyn Agent, host: &Host) -> Result<Option<PathBuf>> {
    let missing = |name: &str, install: &str| {
        Error::not_found(format!("`{name}` is not on PATH")).hint(format!("install it: {install}"))
    };
    agent.program().map(|(name, install)| host.find(name).ok_or_else(|| missing(name, install))).transpose()
}

impl Entry {
    pub fn agent(&self) -> Result<Arc<dyn Agent>> {
        let task = self.task()?;
        match &task.conversation.settings {
            Some(settings) => errand_agents::find(&task.agent, settings),
            None => self.server.agent(&task.agent),
        }
    }

    pub(super) async fn start_agent(self: &Rc<Self>, owner: &Owner, prompt: &str) -> Result<()> {
        self.cover(owner).await?;
        let (agent, scope, host) = (self.agent()?, self.scope()?, self.server.host(&owner.env)?);
        let (dir, cwd) = (self.server.folder(self.id).join("sandbox"), self.record().terminal.cwd.clone());
        let (errand, home, project, cwd) = match scope.tier {
            Tier::None => {
                (self.server.daemon.binary.clone(), home_dir(&dir), scope.source.clone(), scope.on_host(&cwd))
            }
            _ => (BINARY_INSIDE.into(), host.home().into(), scope.project.clone(), cwd),
        };
        let program = find_program(&*agent, &host)?;
        let route = owner.keys.route.as_ref();
        let gateway = route.map(|route| self.open_gateway(route, scope.tier)).transpose()?;
        self.chronicle_prompt(owner, prompt)?;
        if self.task()?.conversation.settings.is_none() {
            self.move_in(&*agent, &host, owner, &dir).await?;
        }
        let (model, resume) = self.task().map(|task| (task.model.clone(), task.conversation.id.clone()))?;
        let launch = agent.launch(&Brief {
            prompt,
            model: model.as_deref(),
            program: program.as_deref(),
            errand: &errand,
            home: &home,
            project: &project,
            cwd: &cwd,
            gateway: gateway.as_ref().map(|(url, token)| (&**url, &**token)),
            route,
            resume: resume.as_deref(),
            own_settings: &std::fs::read_to_string(belongings::kept_settings(&dir)).unwrap_or_default(),
        });
        for (path, content) in &launch.files {
            write_home(&dir, path, content.as_bytes())?;
        }
        self.show_activity(&if agent.converses() {
            "starting".into()
        } else {
            format!("running {}", owner.redacted(prompt))
        });
        self.launch(
            owner,
            Launch { argv: launch.argv, env: launch.env, stdio: None, programs: program.into_iter().collect() },
        )
        .await?;
        self.change_task(|_, summary| summary.phase = Phase::Working)
    }

    async fn move_in(&self, agent: &dyn Agent, host: &Host, owner: &Owner, dir: &Path) -> Result<()> {
        let settings = self.server.settings_of(agent.name())?.remove(agent.name()).unwrap_or_default();
        let mut notices = Vec::new();
        if let Some(belongings) = agent.belongings().filter(|_| settings.copy_settings != Some(false)) {
            let (host, env, dir) = (host.clone(), owner.env.clone(), dir.to_owned());
            notices = crate::blocking(move || Ok(belongings::copy(&belongings, &host, &env, &dir))).await?;
        }
        self.jot(|record| {
            let Some((task, summary)) = record.task_mut() else { return };
            task.conversation.settings = Some([(agent.name().into(), settings)].into());
            summary.notices.extend(notices);
        });
        Ok(())
    }

    /// Pasted into an agent, a message would join its turn, answer its dialog, or run as a command.
    fn check_can_follow(self: &Rc<Self>) -> Result<()> {
        let id = self.id;
        let refusal = match self.record().phase() {
            Some(Phase::Resting) if !self.has_draft() => return self.check_alone(),
            Some(Phase::Resting) => Error::conflict(format!("someone has typed in {id} and not sent it"))
                .hint(format!("nothing was sent; wait for them, or clear the draft with `errand keys {id} ctrl+u`")),
            Some(Phase::Blocked) => Error::new(ErrorKind::Blocked, format!("{id} needs a person")).hint(format!(
                "nothing was sent; reply with `errand answer {id}` or `errand attach {id}`, or `errand interrupt {id}`"
            )),
            _ => Error::conflict(format!("{id} is in the middle of a turn"))
                .hint(format!("nothing was sent; run `errand wait {id}` or `errand interrupt {id}`, and send again")),
        };
        Err(refusal.detail(self.screen_text()))
    }

    pub(super) fn begin_turn(&self, phase: Phase) -> Result<()> {
        self.jot(|record| record.terminal.confined.as_mut().map(|confined| confined.network = Default::default()));
        self.change_task(|task, summary| {
            (task.turn, task.closed) = (Turn::new(task.turn.number + 1), false);
            (summary.turn, summary.phase) = (task.turn.number, phase);
        })
    }

    /// Starts a new turn of a task that is at rest. The agent starts afresh, with its conversation.
    pub async fn follow_up(self: &Rc<Self>, prompt: &str, offered: Option<Env>) -> Result<()> {
        if self.record().phase() == Some(Phase::Working) && !self.agent()?.converses() {
            return self.submit(prompt).await;
        }
        errand_agents::check_prompt(prompt)?;
        self.check_started()?;
        // Of two that send at once, the second must not end the turn of the first.
        let _keyboard = self.keyboard.lock().await;
        self.check_can_follow()?;
        let owner = self.unlock_again(offered).await?;
        self.kill().await?;
        let _bench = self.bench.lock().await;
        if !self.task()?.closed {
            return Err(
                Error::conflict(format!("{} is busy with another turn", self.id)).hint("wait for it, and send again")
            );
        }
        let phase = self.first_phase()?;
        self.jot(|record| (record.terminal.life, record.terminal.exit) = (Life::Queued, None));
        let started = async {
            self.begin_turn(phase)?;
            self.start_or_enqueue(&owner, prompt).await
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
