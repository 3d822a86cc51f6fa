//! One message to a line, on standard input and output.

use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use errand_api::{Context, Result, rpc};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use tokio::sync::mpsc::{self, Receiver, Sender, WeakSender};

use crate::Bridge;
use crate::handler::Handler;
use crate::message::{self, MESSAGE_BYTES, Refusal};

/// With this many replies unread, no more requests are taken.
const UNREAD_REPLIES: usize = 1024;

/// The grant of a client on standard input.
#[derive(Clone)]
pub struct Folder {
    pub path: PathBuf,
    pub write: bool,
    pub apply: bool,
}

/// Returns when standard input ends.
pub fn serve_stdio(bridge: Bridge, folder: Folder) -> Result<()> {
    let runtime = crate::runtime()?;
    let ((requests, incoming), (outgoing, replies)) = (mpsc::channel(1), mpsc::channel(UNREAD_REPLIES));
    let (refusals, writer) = (outgoing.downgrade(), thread::spawn(move || write(replies)));
    thread::spawn(move || read(&requests, &refusals));
    let served = runtime.block_on(async {
        match Handler::new(Arc::new(bridge), Some(folder)).serve(Lines { incoming, outgoing }).await {
            Ok(service) => service.waiting().await.map(drop).context("the MCP server stopped"),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(cause) => Err(cause).context("the client did not initialize"),
        }
    });
    drop(runtime);
    let _ = writer.join();
    served
}

fn read(requests: &Sender<ClientJsonRpcMessage>, replies: &WeakSender<Vec<u8>>) -> Option<()> {
    let mut input = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        (&mut input).take(MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line).ok().filter(|count| *count > 0)?;
        let decoded = if line.len() > MESSAGE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n').ok()?;
            Err(Refusal::too_large(&line))
        } else if line.trim_ascii().is_empty() {
            continue;
        } else {
            message::decode(&line).and_then(|message| message::refuse_probe(&message).map(|()| message))
        };
        // An empty reply waits for room like any other.
        let reply = decoded.as_ref().err().map_or(Ok(Vec::new()), |refusal| rpc::line(&refusal.to_json()));
        replies.upgrade()?.blocking_send(reply.ok()?).ok()?;
        // This server asks nothing, so a response answers nothing.
        if let Ok(message @ (ClientJsonRpcMessage::Request(_) | ClientJsonRpcMessage::Notification(_))) = decoded {
            requests.blocking_send(message).ok()?;
        }
    }
}

fn write(mut replies: Receiver<Vec<u8>>) -> io::Result<()> {
    let mut output = io::stdout().lock();
    while let Some(line) = replies.blocking_recv() {
        output.write_all(&line)?;
    }
    output.flush()
}

/// The library's own transport drops a line that it cannot read, which would leave its sender waiting.
struct Lines {
    incoming: Receiver<ClientJsonRpcMessage>,
    outgoing: Sender<Vec<u8>>,
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move { outgoing.send(rpc::line(&message)?).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
