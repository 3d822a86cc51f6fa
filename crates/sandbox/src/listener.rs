//! Accepts a bounded number of connections, which end when their server is dropped.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// For each listener. Further connections wait their turn.
const CONNECTIONS: usize = 256;

/// Takes a listener that does not block, and never resolves.
pub(crate) async fn accept<F>(listener: BorrowedFd<'_>, handle: impl Fn(TcpStream) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let next =
        |listener: &TcpListener, context: &mut Context<'_>| listener.poll_accept(context).map_ok(|(client, _)| client);
    accept_with(listener, |copy| TcpListener::from_std(copy.into()), next, handle).await;
}

/// The same, for any kind of socket.
pub(crate) async fn accept_with<L, S, F>(
    listener: BorrowedFd<'_>,
    open: fn(OwnedFd) -> io::Result<L>,
    next: fn(&L, &mut Context<'_>) -> Poll<io::Result<S>>,
    handle: impl Fn(S) -> F,
) where
    F: Future<Output = ()> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        if let Ok(listener) = listener.try_clone_to_owned().and_then(open) {
            loop {
                tokio::select! {
                    Some(_) = connections.join_next() => {}
                    accepted = std::future::poll_fn(|context| next(&listener, context)), if connections.len() < CONNECTIONS => match accepted {
                        Ok(client) => drop(connections.spawn(handle(client))),
                        Err(_) => break,
                    },
                }
            }
        }
        // Descriptors have run out, or a client gave up: both pass.
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
