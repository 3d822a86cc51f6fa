//! Programs that errand runs for a task, each in a fresh sandbox: the harvest and the check.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Duration;

use errand_api::{Context, Env, Error, Limit, LimitHit, Limits, Result, Tier, Time};
use errand_sandbox::Policy;

use crate::ending::by_force;
use crate::entry::Entry;
use crate::link::{key, shared};
use crate::program::{Job, Place};
use crate::retention::discard;
use crate::scope::Scope;
use crate::{blocking, sleep_until};

/// How much of the end of a chore's output is kept.
const TAIL_BYTES: usize = 64 << 10;

pub struct Chore {
    pub argv: Vec<String>,
    pub scope: Scope,
    pub cwd: PathBuf,
    pub env: Env,
    pub limits: Limits,
    pub network: bool,
    /// Whether it runs the project's programs, or only errand and git.
    pub builds: bool,
    /// Without it, standard output is kept with standard error.
    pub stdout: Option<OwnedFd>,
}

pub struct Finished {
    pub exit: Result<i32>,
    pub output: String,
}

impl Entry {
    /// Ends one that a killed server has left.
    pub(super) async fn end_chore(&self) -> Result<()> {
        let (dir, mark) = (self.server.folder(self.id).join("chore"), self.record().private.mark.for_chores());
        if self.server.link.pid(&key(self.id, "chore")).is_some() || dir.exists() {
            by_force(mark, None).await?;
            discard(dir).await?;
        }
        Ok(())
    }

    /// A chore has a fresh home, no model route and no endpoint. It ends early if `stop` returns.
    pub(super) async fn run_chore(&self, chore: Chore, stop: impl Future<Output = Error>) -> Result<Finished> {
        let (server, owner, mark) = (self.server, self.owner(), self.record().private.mark.for_chores());
        let (key, dir) = (key(self.id, "chore"), server.folder(self.id).join("chore"));
        let Chore { argv, scope, cwd, env, limits, network, builds, stdout } = chore;
        self.end_chore().await?;
        scope.warmth.furnish(dir.clone()).await?;
        let open = || {
            let (reader, writer) = io::pipe()?;
            let stdout = stdout.map_or_else(|| writer.try_clone().map(OwnedFd::from), Ok)?;
            io::Result::Ok((reader, shared(vec![File::open("/dev/null")?.into(), stdout, writer.into()])))
        };
        let (reader, stdio) = open().context("cannot make a pipe")?;
        let place = match scope.tier {
            Tier::None => {
                Place::Host { cwd: scope.on_host(&cwd), env: server.inherited(&owner, env, false), terminal: false }
            }
            _ => {
                // To find and mount the toolchains is much of a sandbox's start, and the system's git needs none.
                let host = server.host(&owner.env)?;
                let is_systems = |git: PathBuf| {
                    git.starts_with("/usr") && git.canonicalize().is_ok_and(|real| real.starts_with("/usr"))
                };
                let toolchains = builds || !host.find("git").is_some_and(is_systems);
                let policy = Policy { env, network, toolchains, ..scope.policy(dir.clone(), cwd, limits) };
                Place::Sandbox((host, policy).into())
            }
        };
        let (_, sandbox) = server.start(&key, Job { argv, stdio, place }, mark, owner.umask).await?;

        let (flooded, flood) = tokio::sync::oneshot::channel();
        let output = tokio::task::spawn_local(blocking(move || Ok(tail(reader, limits.output, flooded))));
        let hit = |limit, value: Option<u64>| LimitHit { limit, value: value.unwrap_or_default() };
        let limited = async {
            let watch = async {
                let Some(sandbox) = &sandbox else { return std::future::pending().await };
                let serve = async {
                    if let Some(egress) = self.make_egress(Vec::new()).ok().filter(|_| network) {
                        sandbox.serve(egress).await;
                    }
                    std::future::pending().await
                };
                tokio::select! { hit = sandbox.watch() => hit, hit = serve => hit }
            };
            tokio::select! {
                hit = watch => hit,
                Ok(()) = flood => hit(Limit::Output, limits.output),
                () = sleep_until(limits.time.map(|seconds| Time::now().after(Duration::from_secs(seconds)))) => hit(Limit::Time, limits.time),
            }
        };
        let named = |hit: LimitHit| Error::limit(format!("it hit {hit}"));
        let exit = tokio::select! {
            biased;
            hit = limited => Err(named(hit)),
            exit = server.link.exit(&key) => exit.ok_or_else(|| Error::failed("its exit status is not known")),
            stopped = stop => Err(stopped),
        };
        by_force(mark, server.link.live_pid(&key)).await?;
        server.link.release(&key);
        let exit = sandbox.and_then(|sandbox| sandbox.finish(exit.clone().ok())).map(named).map_or(exit, Err);
        discard(dir).await?;
        Ok(Finished { exit, output: output.await.context("internal error")?? })
    }
}

/// Reads to the end or to `limit`, and keeps the last part.
fn tail(mut reader: impl Read, limit: Option<u64>, flooded: tokio::sync::oneshot::Sender<()>) -> String {
    let (mut kept, mut cut, mut buffer) = (VecDeque::<u8>::new(), 0, vec![0; TAIL_BYTES]);
    while let Ok(count @ 1..) = reader.read(&mut buffer) {
        kept.extend(&buffer[..count]);
        cut += kept.drain(..kept.len().saturating_sub(TAIL_BYTES)).len();
        if limit.is_some_and(|limit| (cut + kept.len()) as u64 > limit) {
            let _ = flooded.send(());
            break;
        }
    }
    let text = String::from_utf8_lossy(kept.make_contiguous());
    if cut == 0 { text.into() } else { format!("[errand: {cut} bytes left out]\n{text}") }
}
