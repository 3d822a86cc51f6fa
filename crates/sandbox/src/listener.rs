//! Accepts a bounded number of connections, which end when their server is dropped.

use std::os::fd::BorrowedFd;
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
    let mut connections = JoinSet::new();
    loop {
        if let Ok(listener) = listener.try_clone_to_owned().and_then(|copy| TcpListener::from_std(copy.into())) {
            loop {
                tokio::select! {
                    Some(_) = connections.join_next() => {}
                    accepted = listener.accept(), if connections.len() < CONNECTIONS => match accepted {
                        Ok((client, _)) => drop(connections.spawn(handle(client))),
                        Err(_) => break,
                    },
                }
            }
        }
        // Descriptors have run out, or a client gave up: both pass.
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
