//! One connection from inside a sandbox: tunnels, plain HTTP, and requests for a route.

use std::convert::Infallible;
use std::error::Error;
use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use errand_api::{Destination, Inert};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::SendRequest;
use hyper::ext::ReasonPhrase;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, Request, Response, StatusCode, Uri, Version};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use super::dial::{self, Io, Stream};
use super::gateway::Pass;
use super::{Egress, PORT};

/// For the head of a request, and so also for a connection that is idle between requests.
const PATIENCE: Duration = Duration::from_secs(120);
const LARGEST_HEAD: usize = 128 << 10;

pub(super) type Reply = Response<UnsyncBoxBody<Bytes, hyper::Error>>;

/// Errand's own answer to a request.
pub(super) struct Refusal(StatusCode, String);

impl Refusal {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self(status, format!("errand: {}", Inert::line(&message.to_string())))
    }

    /// Clients show different parts of a refused tunnel's answer, so the message is in all of them.
    fn reply(self) -> Reply {
        let mut reply =
            Response::new(Full::from(format!("{}\n", self.1)).map_err(|never| match never {}).boxed_unsync());
        *reply.status_mut() = self.0;
        reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        if let (Ok(value), Ok(reason)) = (HeaderValue::from_str(&self.1), ReasonPhrase::try_from(self.1)) {
            reply.headers_mut().insert("x-errand", value);
            reply.extensions_mut().insert(reason);
        }
        reply
    }
}

/// What a client's connection keeps from one request to the next.
#[derive(Default)]
pub(super) struct Client {
    /// The connection that served its last request, and what for.
    kept: Option<(String, SendRequest<Incoming>)>,
    tunnel: Option<Tunnel>,
}

/// Where a connection came in.
#[derive(Clone)]
pub(super) enum Door {
    Proxy,
    /// A port of the host, which serves only routes.
    Gateway(Arc<Pass>),
    /// A Unix socket, on which plain requests stand for HTTPS.
    Socket,
}

pub(super) enum Tunnel {
    Direct(TcpStream),
    Proxied(Stream),
}

impl Client {
    /// Sends a request on the kept connection if that was for the same `purpose` and is still open, or on a new one.
    pub async fn send(
        &mut self,
        purpose: String,
        mut request: Request<Incoming>,
        open: impl Future<Output = io::Result<Stream>>,
    ) -> io::Result<Response<Incoming>> {
        *request.version_mut() = Version::HTTP_11;
        if let Some((_, sender)) = self.kept.as_mut().filter(|(kept, _)| *kept == purpose)
            && sender.ready().await.is_ok()
        {
            match sender.try_send_request(request).await {
                Ok(response) => return Ok(response),
                Err(mut failure) => request = failure.take_message().ok_or_else(|| explain(&failure.into_error()))?,
            }
        }
        let (_, sender) = self.kept.insert((purpose, dial::handshake(open.await?).await?));
        sender.send_request(request).await.map_err(|cause| explain(&cause))
    }
}

fn explain(cause: &hyper::Error) -> io::Error {
    io::Error::other(cause.source().map_or_else(|| cause.to_string(), |source| format!("{cause}: {source}")))
}

impl Egress {
    pub(crate) async fn serve(self: Arc<Self>, stream: TcpStream) {
        self.converse(stream, Door::Proxy).await;
    }

    /// Answers requests. If the last one opened a tunnel, it returns that, with what the client has sent for it.
    pub(super) async fn talk<S: Io + 'static>(self: Arc<Self>, stream: S, door: Door) -> Option<(S, Bytes, Tunnel)> {
        let client = Arc::new(Mutex::new(Client::default()));
        let service = hyper::service::service_fn(|request| {
            let (egress, client, door) = (self.clone(), client.clone(), door.clone());
            Box::pin(async move {
                let reply = egress.enter(door, request, &mut *client.lock().await).await;
                Ok::<_, Infallible>(reply.unwrap_or_else(Refusal::reply))
            })
        });
        let mut builder = hyper::server::conn::http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(LARGEST_HEAD);
        builder.preserve_header_case(true);
        let rest = builder.serve_connection(TokioIo::new(stream), service).without_shutdown().await.ok()?;
        let tunnel = client.lock().await.tunnel.take()?;
        Some((rest.io.into_inner(), rest.read_buf, tunnel))
    }

    pub(super) async fn converse(self: Arc<Self>, stream: TcpStream, door: Door) {
        let _ = stream.set_nodelay(true);
        let Some((mut stream, early, tunnel)) = self.talk(stream, door).await else { return };
        let _ = async {
            match tunnel {
                Tunnel::Direct(mut server) => {
                    server.write_all(&early).await?;
                    crate::linux::join(&stream, &server).await
                }
                Tunnel::Proxied(mut server) => {
                    server.write_all(&early).await?;
                    tokio::io::copy_bidirectional_with_sizes(&mut stream, &mut server, 16 << 10, 64 << 10)
                        .await
                        .map(drop)
                }
            }
        }
        .await;
    }

    async fn enter(
        self: &Arc<Self>,
        door: Door,
        mut request: Request<Incoming>,
        client: &mut Client,
    ) -> Result<Reply, Refusal> {
        match door {
            Door::Proxy => self.answer(request, client).await,
            Door::Gateway(pass) => {
                pass.check(&request)?;
                self.route(request, client).await
            }
            Door::Socket => {
                let host = request.headers().get(header::HOST).zip(request.uri().path_and_query());
                let uri = host.and_then(|(host, path)| {
                    Uri::builder().scheme("https").authority(host.as_bytes()).path_and_query(path.clone()).build().ok()
                });
                *request.uri_mut() =
                    uri.ok_or_else(|| Refusal::new(StatusCode::BAD_REQUEST, "this needs a Host and a path"))?;
                self.answer(request, client).await
            }
        }
    }

    async fn answer(self: &Arc<Self>, request: Request<Incoming>, client: &mut Client) -> Result<Reply, Refusal> {
        let uri = request.uri();
        let bad = |what| Refusal::new(StatusCode::BAD_REQUEST, what);
        if request.method() == Method::CONNECT {
            let to = uri.host().zip(uri.port_u16()).and_then(|(host, port)| Destination::new(host, port));
            client.tunnel = Some(self.connect(&to.ok_or_else(|| bad("CONNECT takes a host and a port"))?).await?);
            return Ok(Reply::default());
        }
        if uri.host().is_none() || (uri.host() == Some("127.0.0.1") && uri.port_u16() == Some(PORT)) {
            return self.route(request, client).await;
        }
        if let Some(site) = self.site(uri) {
            return self.visit(site, request, client).await;
        }
        let (to, secure) = dial::origin(uri).ok_or_else(|| bad("this is not an HTTP URL with a valid host"))?;
        self.forward(request, &to, secure, client).await
    }

    async fn connect(&self, to: &Destination) -> Result<Tunnel, Refusal> {
        let via = self.rules.upstream_proxy.via(to, true);
        let addresses = self.admit(to, !matches!(via, Ok(None))).await?;
        let open = async {
            match via? {
                Some(via) => self.tunnel(&via, to).await.map(Tunnel::Proxied),
                None => dial::connect(&addresses).await.map(Tunnel::Direct),
            }
        };
        open.await.map_err(|cause| unreachable(to, &cause))
    }

    /// A few clients send even an `https` URL this way, and leave TLS to the proxy.
    async fn forward(
        &self,
        mut request: Request<Incoming>,
        to: &Destination,
        secure: bool,
        client: &mut Client,
    ) -> Result<Reply, Refusal> {
        let via = self.rules.upstream_proxy.via(to, secure);
        let addresses = self.admit(to, !matches!(via, Ok(None))).await?;
        let via = via.map_err(|cause| unreachable(to, &cause))?;

        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let relayed = via.as_ref().filter(|_| !secure);
        let target = if relayed.is_some() { format!("http://{to}{path}") } else { path.to_owned() };
        address(&mut request, &target, to, secure)?;
        if let Some(login) = relayed.and_then(|via| via.login.clone()) {
            request.headers_mut().insert(header::PROXY_AUTHORIZATION, login);
        }
        let open = async {
            let stream: Stream = match &via {
                Some(via) if secure => self.tunnel(via, to).await?,
                Some(via) => self.open_proxy(via).await?,
                None => Box::new(dial::connect(&addresses).await?),
            };
            if secure { self.encrypt(stream, to).await } else { Ok(stream) }
        };
        let sent = client.send(format!("{secure} {to}"), request, open).await;
        let mut response = sent.map_err(|cause| unreachable(to, &cause))?;
        strip_hop(response.headers_mut());
        Ok(response.map(BodyExt::boxed_unsync))
    }
}

pub(super) fn unreachable(to: &Destination, cause: &io::Error) -> Refusal {
    Refusal::new(StatusCode::BAD_GATEWAY, format_args!("cannot reach {to}: {cause}"))
}

/// Readies a request for its next hop. Its `Host` is the one that was checked, whatever the client said.
pub(super) fn address<B>(
    request: &mut Request<B>,
    target: &str,
    to: &Destination,
    secure: bool,
) -> Result<(), Refusal> {
    let bad = || Refusal::new(StatusCode::BAD_REQUEST, "this is not a valid URL");
    *request.uri_mut() = target.parse::<Uri>().map_err(|_| bad())?;
    strip_hop(request.headers_mut());
    request.headers_mut().insert(header::HOST, authority(to, secure).try_into().map_err(|_| bad())?);
    Ok(())
}

pub(super) fn authority(to: &Destination, secure: bool) -> String {
    if to.port() == if secure { 443 } else { 80 } { to.host() } else { to.to_string() }
}

/// Removes the headers that concern only one connection.
pub(super) fn strip_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<_> = listed.flat_map(|value| value.split(',')).map(|name| name.trim().to_owned()).collect();
    let always = ["connection", "keep-alive", "proxy-connection", "proxy-authorization", "te", "trailer", "upgrade"];
    for name in always.into_iter().chain(["expect"]).chain(listed.iter().map(String::as_str)) {
        headers.remove(name);
    }
}
