//! Streamable HTTP. It keeps no sessions: each request shows a token, and stands by itself.

mod gate;
mod seats;
mod site;

use std::convert::Infallible;
use std::net::{self, IpAddr};
use std::sync::Arc;
use std::time::Duration;

use errand_api::{Context, Error, ErrorKind, Result};
pub(crate) use gate::Admitted;
use gate::Gate;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use seats::{Seat, Seats};
pub use site::Site;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use crate::Bridge;
use crate::link::Link;

const PATH: &str = "/mcp";
const HEADER_BYTES: usize = 64 << 10;
/// Longer than clients keep an idle connection, so that none is closed under a request.
const IDLE: Duration = Duration::from_mins(2);

pub struct Listener {
    pub url: String,
    runtime: Runtime,
    socket: net::TcpListener,
    tls: Option<TlsAcceptor>,
    gate: Arc<Gate>,
}

impl Listener {
    pub fn open(bridge: Bridge, site: &Site) -> Result<Self> {
        let ((address, names), tls) = (site.resolve()?, site.acceptor()?);
        let (runtime, bridge) = (crate::runtime()?, Arc::new(bridge));
        // A sandbox's endpoint has one grant for all, so it would let any token in.
        match runtime.block_on(Link::for_token(&bridge, "")) {
            Err(error) if error.kind == ErrorKind::Denied => {}
            Err(error) => return Err(error),
            Ok(_) => return Err(Error::denied("a sandbox cannot check tokens").hint("leave --http out")),
        }
        let socket = net::TcpListener::bind(address).and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
        let (address, socket) = socket
            .and_then(|socket| Ok((socket.local_addr()?, socket)))
            .with_context(|| format!("cannot listen at {address}"))?;
        let url = format!("{}://{address}{PATH}", if tls.is_some() { "https" } else { "http" });
        Ok(Self { url, runtime, socket, tls, gate: Arc::new(Gate::new(bridge, names)) })
    }

    pub fn serve(self) -> Result<Infallible> {
        self.runtime.block_on(async {
            let (socket, seats) =
                (TcpListener::from_std(self.socket).context("cannot listen")?, Arc::<Seats>::default());
            loop {
                let Ok((stream, _)) = socket.accept().await else {
                    // Descriptors have run out, and a closing connection will free some.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let (seat, tls, gate) = (seats.take().await, self.tls.clone(), Arc::clone(&self.gate));
                tokio::spawn(async move {
                    tokio::select! {
                        _ = greet(stream, tls, &gate, &seat) => {}
                        () = seat.lost() => {}
                    }
                });
            }
        })
    }
}

async fn greet(stream: TcpStream, tls: Option<TlsAcceptor>, gate: &Gate, seat: &Seat) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let local = stream.local_addr()?.ip();
    match tls {
        Some(tls) => converse(tls.accept(stream).await?, local, gate, seat).await,
        None => converse(stream, local, gate, seat).await,
    }
    Ok(())
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, local: IpAddr, gate: &Gate, seat: &Seat) {
    let service = service_fn(|request| async move { Ok::<_, Infallible>(gate.answer(request, local, seat).await) });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(HEADER_BYTES);
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}
