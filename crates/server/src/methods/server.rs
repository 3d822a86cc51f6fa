//! The server's status, restart and stop.

use std::time::Duration;

use errand_api::{Error, Restart, Result, Serve, ServerInfo, ServerStatus, Stop, VERSION};
use errand_keeper::Order;
use tokio::task::{JoinSet, spawn_local};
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

impl Serve<Restart> for Peer {
    async fn serve(&self, Restart { binary }: Restart) -> Result<ServerInfo> {
        if let Some(binary) = binary {
            if !binary.is_absolute() || !binary.is_file() {
                return Err(Error::not_found(format!("{} is not a program", binary.display())));
            }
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
            let mut ending = JoinSet::new();
            for entry in open {
                let entry = std::rc::Rc::clone(entry);
                ending.spawn_local(async move { entry.kill().await });
            }
            ending.join_all().await.into_iter().collect::<Result<()>>()?;
            if open.iter().any(|entry| entry.trouble().is_some()) {
                break;
            }
        }
        spawn_local(self.server.leave(true));
        Ok(self.server.info())
    }
}
