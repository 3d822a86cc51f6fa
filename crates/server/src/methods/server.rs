//! The server's status, restart and stop.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use errand_api::{Error, Restart, Result, Serve, ServerInfo, ServerStatus, Stop, VERSION};
use errand_keeper::Order;
use tokio::process::Command;
use tokio::task::spawn_local;
use tokio::time::timeout;

use crate::Server;
use crate::rpc::Peer;

/// How long a server that is leaving waits for model requests, and then for calls, that are under way.
const DRAIN: Duration = Duration::from_secs(25);

impl Server {
    fn info(&self) -> ServerInfo {
        let (server_pid, keeper_pid) = (std::process::id().cast_signed(), self.link.keeper.get());
        let running = self.unfinished().iter().filter(|entry| !entry.record().terminal.has_ended()).count();
        let (version, socket) = (VERSION.into(), self.daemon.home.socket());
        ServerInfo { version, server_pid, keeper_pid, pids: vec![server_pid, keeper_pid], socket, running }
    }

    /// Exits between two calls. The one that asked for it counts until its reply is written.
    async fn leave(&self, stop: bool) {
        let routes: Vec<_> = self.unfinished().iter().filter_map(|entry| entry.egress.borrow().clone()).collect();
        let drained = async {
            for egress in routes {
                egress.drain().await;
            }
        };
        let _ = timeout(DRAIN, drained).await;
        let _ = timeout(DRAIN, self.until(|| (self.busy.get() == 0).then_some(()))).await;
        if stop {
            let _ = std::fs::remove_file(self.daemon.home.socket());
            self.link.order(&Order::Stop, &[]);
        }
        std::process::exit(0)
    }
}

impl Serve<ServerStatus> for Peer {
    async fn serve(&self, ServerStatus {}: ServerStatus) -> Result<ServerInfo> {
        Ok(self.server.info())
    }
}

/// The keeper would try a wrong program for ever, with every terminal out of reach.
async fn check_binary(binary: &Path) -> Result<()> {
    let mut command = Command::new(binary);
    command.arg("--version").stdin(Stdio::null()).kill_on_drop(true);
    if binary.is_absolute()
        && let Ok(Ok(output)) = timeout(DRAIN, command.output()).await
        && output.stdout.starts_with(b"errand ")
    {
        return Ok(());
    }
    Err(Error::invalid(format!("{} is not an errand that runs here", binary.display())).hint("nothing was restarted"))
}

impl Serve<Restart> for Peer {
    async fn serve(&self, Restart { binary }: Restart) -> Result<ServerInfo> {
        if let Some(binary) = binary {
            check_binary(&binary).await?;
            self.server.link.use_binary(binary);
        }
        spawn_local(self.server.leave(false));
        Ok(self.server.info())
    }
}

impl Serve<Stop> for Peer {
    async fn serve(&self, Stop { kill }: Stop) -> Result<ServerInfo> {
        while let open @ [_, ..] = &self.server.unfinished()[..] {
            // An agent that is at rest loses nothing: its conversation can be resumed.
            let working: Vec<String> =
                open.iter().filter(|entry| !entry.is_resting()).map(|entry| entry.id.to_string()).collect();
            if !kill && !working.is_empty() {
                return Err(Error::conflict(format!("these are still running: {:.200}", working.join(", ")))
                    .hint("`errand server stop --kill` ends them, and `errand server restart` keeps them"));
            }
            crate::ending::kill_all(open).await?;
            if open.iter().any(|entry| entry.trouble().is_some()) {
                break;
            }
        }
        self.server.link.stopping.set(true);
        spawn_local(self.server.leave(true));
        Ok(self.server.info())
    }
}
