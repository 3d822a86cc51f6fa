//! One request's connection to the server, under the client's grant. It lasts through a restart of the server.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use errand_api::rpc::{self, Call, Reply};
use errand_api::{Assume, Claim, Context, Error, ErrorKind, Granted, Method, Result, Secret, Tier};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use crate::tools::Powers;
use crate::{Bridge, Folder};

/// A server that dies under the same call this often is being killed by it.
const ATTEMPTS: usize = 20;

pub struct Link {
    bridge: Arc<Bridge>,
    claim: Claim,
    grant: Granted,
    wire: Wire,
}

impl Link {
    pub async fn for_folder(bridge: &Arc<Bridge>, Folder { path, write, apply }: &Folder) -> Result<Self> {
        let claim = Claim::Folder { path: path.clone(), write: *write, apply: *apply };
        Self::open(bridge, claim, true).await.map_err(|error| match error.kind {
            ErrorKind::Denied => error.hint("start the client in a project, or give `errand mcp` a --folder"),
            _ => error,
        })
    }

    pub async fn for_token(bridge: &Arc<Bridge>, token: &str) -> Result<Self> {
        Self::open(bridge, Claim::Token(Secret::new(token)), true).await
    }

    async fn open(bridge: &Arc<Bridge>, claim: Claim, may_start: bool) -> Result<Self> {
        let assume = Assume { claim, env: bridge.env.clone() };
        for _ in 0..ATTEMPTS {
            let mut wire = Wire::connect(Arc::clone(bridge), may_start).await?;
            if let Ok(grant) = wire.exchange(&assume).await {
                return Ok(Self { bridge: Arc::clone(bridge), claim: assume.claim, grant: grant?, wire });
            }
        }
        Err(Error::failed("the server keeps going away"))
    }

    pub fn name(&self) -> &str {
        &self.grant.name
    }

    pub fn folder(&self) -> Option<PathBuf> {
        self.grant.terms.folders.first().cloned()
    }

    pub fn tier(&self) -> Tier {
        self.grant.terms.tier
    }

    pub fn powers(&self) -> Powers {
        let terms = &self.grant.terms;
        Powers { work: !terms.folders.is_empty(), write: terms.write, apply: terms.apply, approve: terms.approver }
    }

    pub async fn call<M: Method + Sync>(&mut self, params: &M) -> Result<M::Output> {
        self.persist::<M, _>(M::REPEATABLE, |_| params).await
    }

    /// Calls again after a lost connection, where that can do no harm. `params` is told whether it is a repeat.
    pub async fn persist<M: Method + Sync, P: std::borrow::Borrow<M>>(
        &mut self,
        repeatable: bool,
        params: impl Fn(bool) -> P,
    ) -> Result<M::Output> {
        for attempt in 0..ATTEMPTS {
            let cause = match self.wire.exchange(params(attempt > 0).borrow()).await {
                Ok(outcome) => return outcome,
                Err(cause) => cause.kind(),
            };
            // A revoked token ends here. A server that was stopped on purpose stays so.
            *self = Self::open(&self.bridge, self.claim.clone(), false).await?;
            // The kernel resets a connection only when it is closed with bytes unread.
            if !(repeatable || matches!(cause, io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset)) {
                break;
            }
        }
        Err(Error::new(ErrorKind::Disconnected, "the server went away before it replied")
            .hint("`list` shows whether the request took effect"))
    }
}

struct Wire(BufReader<UnixStream>);

impl Wire {
    async fn connect(bridge: Arc<Bridge>, may_start: bool) -> Result<Self> {
        let socket = tokio::task::spawn_blocking(move || (bridge.connect)(may_start));
        let socket = socket.await.context("cannot reach the server")??;
        let socket = socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket));
        Ok(Self(BufReader::new(socket.context("cannot reach the server")?)))
    }

    /// The outer error is a lost connection.
    async fn exchange<M: Method>(&mut self, params: &M) -> io::Result<Result<M::Output>> {
        let request = rpc::line(&Call::new(1, M::NAME, params))?;
        self.0.write_all(&request).await?;
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line).await?;
        if !line.ends_with(b"\n") {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let reply = serde_json::from_slice::<Reply<M::Output>>(&line).context("cannot read the server's reply");
        let outdated = |error: Error| error.hint("if errand was updated, restart its server and this client");
        Ok(reply.map_err(outdated).and_then(Reply::into_result))
    }
}
