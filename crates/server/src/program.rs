//! Starting a terminal's program, and looking after it until it has ended.

use std::future::pending;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use errand_api::{Confined, Context, DEFAULT_SESSION, Env, Error, Happened, Life, Limit, LimitHit, Result, Tier, Time};
use errand_keeper::{Mark, Program};
use errand_sandbox::{Host, Policy, Sandbox};
use tokio::task::spawn_local;

use crate::confine::SOCKET_INSIDE;
use crate::entry::Entry;
use crate::link::{Fds, key, shared};
use crate::rpc::Pipe;
use crate::scope::Owner;
use crate::{Server, sleep_until};

/// These describe the caller's terminal, which the program is not in.
const TERMINAL_VARIABLES: &[&str] = &[
    "COLUMNS",
    "LINES",
    "STY",
    "TERMCAP",
    "TERM_PROGRAM_VERSION",
    "TERM_SESSION_ID",
    "TMUX",
    "TMUX_PANE",
    "WINDOW",
    "ZELLIJ",
];

/// A program to start, with three descriptors.
pub struct Job {
    pub argv: Vec<String>,
    pub stdio: Fds,
    pub place: Place,
}

pub enum Place {
    Host { cwd: PathBuf, env: Env, terminal: bool },
    Sandbox(Box<(Host, Policy)>),
}

/// What a terminal's own program needs beyond its record.
#[derive(Default)]
pub struct Launch {
    pub argv: Vec<String>,
    pub env: Env,
    /// Without them, it gets a PTY.
    pub stdio: Option<[OwnedFd; 3]>,
    pub programs: Vec<PathBuf>,
}

impl Server {
    /// Has the keeper start a job and hold it under `key`. A sandbox has confined itself when this returns.
    pub async fn start(&self, key: &str, job: Job, mark: Mark, umask: Option<u32>) -> Result<(i32, Option<Sandbox>)> {
        let Job { argv, mut stdio, place } = job;
        match place {
            Place::Host { cwd, env, terminal } => {
                let program = Program { argv, env, cwd, umask, controlling: terminal, mark };
                Ok((self.link.spawn(key, program, &stdio).await?, None))
            }
            Place::Sandbox(sandbox) => {
                let ((host, policy), exposed) = (*sandbox, errand_workspace::Exposed::open(&self.stores()));
                errand_sandbox::unmounted(&policy.dir).await;
                let host = host.suspecting(|path| exposed.leads_through(path));
                let (launch, starting) = errand_sandbox::prepare(&host, &policy, &argv)?;
                let program =
                    Program { argv: launch.argv, env: launch.env, cwd: "/".into(), umask, controlling: false, mark };
                stdio.extend(shared(launch.fds));
                stdio.swap(2, errand_sandbox::Launch::STDERR);
                let pid = self.link.spawn(key, program, &stdio).await?;
                // Our copies would hide the death of a sandbox that fails to start.
                drop(stdio);
                Ok((pid, Some(starting.started().await.inspect_err(|_| self.link.release(key))?)))
            }
        }
    }
}

impl Entry {
    pub async fn launch(self: &Rc<Self>, owner: &Owner, launch: Launch) -> Result<()> {
        let (server, id) = (self.server, self.id);
        if launch.argv.first().is_none_or(String::is_empty) {
            return Err(Error::invalid("there is no program to run"));
        }
        let terminal = launch.stdio.is_none();
        let stdio = match launch.stdio {
            Some(stdio) => shared(stdio.into()),
            None => vec![self.open_console()?.slave; 3],
        };
        if !terminal {
            server.link.hold(&key(id, "leash"), String::new(), stdio[1..].into());
        }
        let mut env = Env::from([("ERRAND_TERMINAL".into(), id.to_string())]);
        if terminal {
            let names = [("TERM", "xterm-256color"), ("COLORTERM", "truecolor"), ("TERM_PROGRAM", "errand")];
            env.extend(names.map(|(name, value)| (name.into(), value.into())));
        }
        env.extend(launch.env.into_iter().chain(owner.extra.clone()));

        let scope = self.scope().ok();
        if scope.is_some() {
            self.hold_owner(owner)?;
            self.open_endpoint()?;
        }
        let (cwd, limits, mark) = {
            let record = self.record();
            (record.terminal.cwd.clone(), record.private.limits, record.private.mark)
        };
        let place = match scope {
            Some(scope) if scope.tier != Tier::None => {
                env.insert("ERRAND_SOCKET".into(), SOCKET_INSIDE.into());
                let mut policy = scope.policy(server.folder(id).join("sandbox"), cwd, limits);
                policy.mounts.push(errand_sandbox::Mount {
                    source: self.endpoint(),
                    target: SOCKET_INSIDE.into(),
                    writable: true,
                });
                // In the user's own folder, what is in .git would run on the host at their next git command.
                policy.seal_git = scope.source == scope.project && scope.source.join(".git").exists();
                scope.note_exposure(server, policy.seal_git)?;
                let mut policy = Policy { env, terminal, programs: launch.programs, publish: scope.publish, ..policy };
                self.equip(&mut policy, &owner.keys)?;
                Place::Sandbox((server.host(&owner.env)?, policy).into())
            }
            Some(scope) => {
                env.insert("ERRAND_SOCKET".into(), self.endpoint().to_string_lossy().into());
                Place::Host { cwd: scope.on_host(&cwd), env: server.inherited(owner, env, terminal), terminal }
            }
            None => Place::Host { cwd, env: server.inherited(owner, env, terminal), terminal },
        };
        let (pid, sandbox) =
            server.start(&key(id, "program"), Job { argv: launch.argv, stdio, place }, mark, owner.umask).await?;
        sandbox.as_ref().map(|sandbox| self.hold_sandbox(sandbox)).transpose()?;
        self.update(Some(Happened::Started), |record| {
            let terminal = &mut record.terminal;
            (terminal.life, terminal.pid, terminal.exit, terminal.ended, terminal.limit) =
                (Life::Running, Some(pid), None, None, None);
            // A task's set-up may have reached some hosts already.
            let network = terminal.confined.take().unwrap_or_default().network;
            terminal.confined =
                sandbox.as_ref().map(|sandbox| Confined { limits, published: sandbox.published(), network });
        })?;
        spawn_local(Rc::clone(self).supervise(sandbox.map(Box::new)));
        Ok(())
    }

    /// Takes up a terminal that an earlier server left unfinished.
    pub fn recover(self: &Rc<Self>) {
        let (entry, life) = (Rc::clone(self), self.record().terminal.life);
        if self.awaits_start() {
            spawn_local(entry.drive());
            return;
        }
        if life == Life::Queued && self.record().terminal.task.as_ref().is_none_or(|task| task.turn == 1) {
            // Nobody was told that it had started.
            spawn_local(async move { entry.abandon().await });
            return;
        }
        if life == Life::Running && self.server.link.pid(&key(self.id, "program")).is_some() {
            let sandbox = self.held_sandbox().inspect_err(|error| tracing::error!("{}: {error}", self.id));
            spawn_local(entry.supervise(sandbox.ok().flatten().map(Box::new)));
        } else if !self.record().terminal.has_ended() {
            self.conclude(Life::Lost, None, None);
        }
        if self.size().is_ok() && !self.record().terminal.has_ended() {
            self.catch_up();
        }
        if self.record().private.task.is_some() {
            spawn_local(Rc::clone(self).drive());
        }
    }

    async fn supervise(self: Rc<Self>, sandbox: Option<Box<Sandbox>>) {
        let (limits, has_screen) = (self.record().private.limits, self.size().is_ok());
        let program = key(self.id, "program");
        let pump = async {
            // Reading stops at the limit, which also holds the program still until it is ended.
            match self.pump(limits.output).await {
                Ok(()) => {
                    Box::pin(self.end_for(LimitHit { limit: Limit::Output, value: limits.output.unwrap_or(0) })).await
                }
                Err(cause) => tracing::error!("{}: cannot read its terminal: {cause}", self.id),
            }
            pending().await
        };
        // Most terminals have nothing more to watch, and this is large.
        let watched = self.record().private.scope.is_some() || limits.time.is_some() || !has_screen;
        let guard = async { if watched { Box::pin(self.guard(sandbox.as_deref())).await } else { pending().await } };
        let exit = tokio::select! {
            biased;
            exit = pump => exit,
            exit = self.server.link.exit(&program) => exit,
            exit = guard => exit,
        };
        let mut hit = None;
        if let Some(sandbox) = sandbox {
            Box::pin(sandbox.end()).await;
            hit = sandbox.finish(exit);
        }
        self.drain_to_the_end().await;
        self.conclude(Life::Exited, exit, hit);
    }

    /// Serves a program's sandbox and holds it to its limits. It never returns.
    async fn guard(self: &Rc<Self>, sandbox: Option<&Sandbox>) -> Option<i32> {
        let report = |outcome: Result<()>| outcome.unwrap_or_else(|error| tracing::error!("{}: {error}", self.id));
        tokio::join!(
            async { report(self.serve_endpoint().await) },
            async { report(self.serve_egress(sandbox).await) },
            async { report(self.follow_leash().await) },
            async {
                if let Some(sandbox) = sandbox {
                    self.end_for(sandbox.watch().await).await;
                }
            },
            async {
                // A task's time is counted for each turn, by its driver.
                let (seconds, started) = (self.record().private.limits.time, self.record().terminal.started);
                if let Some(value) = seconds.filter(|_| self.record().private.task.is_none()) {
                    sleep_until(Some(started.after(Duration::from_secs(value)))).await;
                    self.end_for(LimitHit { limit: Limit::Time, value }).await;
                }
            },
        );
        pending().await
    }

    async fn serve_egress(&self, sandbox: Option<&Sandbox>) -> Result<()> {
        if self.record().private.scope.is_none() {
            return Ok(());
        }
        let egress = self.signing_egress()?;
        self.egress.replace(Some(egress.clone()));
        match sandbox {
            Some(sandbox) => tokio::join!(sandbox.serve(egress.clone()), self.serve_https(egress)).1?,
            None => self.serve_gateway(egress).await?,
        }
        Ok(())
    }

    /// Ends a program that `exec` started when nobody is left to read it.
    async fn follow_leash(&self) -> Result<()> {
        let outputs = self.server.link.fds(&key(self.id, "leash"));
        for output in &outputs {
            Pipe::hung_up(output).await.context("cannot watch its output")?;
        }
        if outputs.is_empty() { Ok(()) } else { self.end_processes().await }
    }

    async fn end_for(&self, hit: LimitHit) {
        let _ = self.update(None, |record| _ = record.terminal.limit.get_or_insert(hit));
        let _ = self.end_processes().await;
    }

    fn conclude(self: &Rc<Self>, life: Life, exit: Option<i32>, hit: Option<LimitHit>) {
        let (server, id) = (self.server, self.id);
        self.close_console();
        self.egress.take();
        ["leash", "sandbox", "endpoint", "gateway", "https"]
            .iter()
            .for_each(|part| server.link.release(&key(id, part)));
        let happened = if life == Life::Lost { Happened::Lost } else { Happened::Exited { exit } };
        let stored = self.update(Some(happened), |record| {
            let terminal = &mut record.terminal;
            (terminal.life, terminal.exit, terminal.ended) = (life, exit, Some(Time::now()));
            terminal.limit = terminal.limit.or(hit);
        });
        if stored.is_ok() {
            server.link.release(&key(id, "program"));
        }
        spawn_local(Rc::clone(self).tidy(stored.is_ok()));
    }

    /// The keeper holds the exit status until the store has it.
    async fn tidy(self: Rc<Self>, mut stored: bool) {
        let (server, id) = (self.server, self.id);
        while !stored && !self.is_removed() {
            tokio::time::sleep(Duration::from_secs(1)).await;
            stored = self.update(None, |_| {}).is_ok();
        }
        // A task's next turn may be starting by now, under the same key.
        if self.record().terminal.has_ended() {
            server.link.release(&key(id, "program"));
        }
        if self.record().private.scope.is_some() {
            // Nothing that a sandbox starts outlives it.
            for child in
                server.unfinished().into_iter().filter(|child| child.record().private.creators.last() == Some(&id))
            {
                spawn_local(async move { child.kill().await });
            }
            if self.record().private.task.is_none() {
                server.link.release(&key(id, "owner"));
                let _ = crate::retention::discard(server.folder(id)).await;
            }
        }
        server.sweep();
    }
}

impl Server {
    /// The environment of a program outside a sandbox: its caller's, less what would mislead it.
    pub fn inherited(&self, owner: &Owner, added: Env, terminal: bool) -> Env {
        let mut env = owner.env.clone();
        env.retain(|name, _| {
            !errand_agents::identifies_an_agent(name) && !(terminal && TERMINAL_VARIABLES.contains(&&**name))
        });
        let home = &self.daemon.home;
        if env.contains_key("ERRAND_HOME") {
            env.insert("ERRAND_HOME".into(), home.root.to_string_lossy().into());
        }
        if home.session != DEFAULT_SESSION || env.contains_key("ERRAND_SESSION") {
            env.insert("ERRAND_SESSION".into(), home.session.clone());
        }
        env.extend(added);
        env
    }
}
