//! Connections to the outside: direct, or through the owner's own proxy.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use errand_api::{Destination, Secret};
use http_body_util::Empty;
use hyper::body::{Body, Bytes};
use hyper::client::conn::http1::SendRequest;
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Request, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use super::Egress;

const PATIENCE: Duration = Duration::from_secs(30);
/// How long one address has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}
pub(super) type Stream = Box<dyn Io>;

/// The owner's `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. The URLs can hold a password.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpstreamProxy {
    http: Option<Secret>,
    https: Option<Secret>,
    except: String,
}

/// The owner's proxy, for one destination.
pub(super) struct Via {
    to: Destination,
    secure: bool,
    pub login: Option<HeaderValue>,
}

impl UpstreamProxy {
    pub fn new(env: &BTreeMap<String, String>) -> Self {
        let read = |name: &str| [name, &name.to_uppercase()].iter().find_map(|n| env.get(*n).filter(|v| !v.is_empty()));
        let url = |name| read(name).or_else(|| read("all_proxy")).map(Secret::new);
        Self {
            http: url("http_proxy"),
            https: url("https_proxy"),
            except: read("no_proxy").cloned().unwrap_or_default(),
        }
    }

    /// A proxy that cannot be used is an error: going round it could be against the owner's rules.
    pub(super) fn via(&self, to: &Destination, secure: bool) -> io::Result<Option<Via>> {
        let url = if secure { &self.https } else { &self.http };
        let Some(url) = url.as_ref().filter(|_| !is_loopback(to)) else { return Ok(None) };
        let unusable = || io::Error::other("your HTTP_PROXY or HTTPS_PROXY is not an http:// or https:// URL");
        let matcher = Matcher::builder().all(url.expose()).no(&self.except).build_strict().map_err(|_| unusable())?;
        let Some(proxy) = matcher.intercept(&format!("http://{to}").parse().map_err(io::Error::other)?) else {
            return Ok(None);
        };
        let (to, secure) = origin(proxy.uri()).ok_or_else(unusable)?;
        Ok(Some(Via { to, secure, login: proxy.basic_auth().cloned() }))
    }
}

/// Where an HTTP URL leads, and whether it has TLS.
pub(super) fn origin(url: &Uri) -> Option<(Destination, bool)> {
    let (secure, usual) = match url.scheme_str()? {
        "http" => (false, 80),
        "https" => (true, 443),
        _ => return None,
    };
    Some((Destination::new(url.host()?, url.port_u16().unwrap_or(usual))?, secure))
}

/// The origin and path of a URL that has no user, query or fragment.
pub(super) fn base(url: &str) -> Option<(Destination, bool, String)> {
    let uri = url.trim().parse::<Uri>().ok().filter(|_| !url.contains(['?', '#']))?;
    let authority = uri.authority()?.as_str();
    let (to, secure) = origin(&uri).filter(|_| authority == uri.host().unwrap_or_default() || uri.port().is_some())?;
    (!authority.contains('@')).then(|| (to, secure, uri.path().trim_end_matches('/').to_owned()))
}

pub(super) fn is_loopback(to: &Destination) -> bool {
    match to {
        Destination::Name(name, _) => name == "localhost",
        Destination::Address(address) => address.ip().is_loopback(),
    }
}

/// Behind a proxy there may be no DNS at all, so the wait is short.
pub(super) async fn resolve(to: &Destination, proxied: bool) -> io::Result<Vec<SocketAddr>> {
    match to {
        Destination::Address(address) => Ok(vec![*address]),
        Destination::Name(name, port) => {
            let patience = if proxied { Duration::from_secs(2) } else { PATIENCE };
            let found = timeout(patience, tokio::net::lookup_host((name.as_str(), *port))).await??;
            Ok(found.map(|address| SocketAddr::new(address.ip().to_canonical(), *port)).collect())
        }
    }
}

/// Connects to the first of these that answers.
pub(super) async fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let (mut untried, mut attempts) = (addresses.iter().copied(), JoinSet::new());
    let mut failure = io::Error::other("it has no address");
    loop {
        untried.next().map(|address| attempts.spawn(timeout(PATIENCE, TcpStream::connect(address))));
        match timeout(if untried.len() > 0 { HEAD_START } else { PATIENCE }, attempts.join_next()).await {
            Ok(None) => return Err(failure),
            Ok(Some(attempt)) => match attempt?.unwrap_or_else(|late| Err(late.into())) {
                Ok(stream) => {
                    stream.set_nodelay(true)?;
                    // A peer that vanished, as when a laptop sleeps, must not hold a connection for ever.
                    rustix::net::sockopt::set_socket_keepalive(&stream, true)?;
                    rustix::net::sockopt::set_tcp_keepidle(&stream, PATIENCE)?;
                    return Ok(stream);
                }
                Err(cause) => failure = cause,
            },
            Err(_) => {}
        }
    }
}

/// Speaks HTTP on a connection, which closes once the sender and its responses are dropped.
pub(super) async fn handshake<B>(stream: Stream) -> io::Result<SendRequest<B>>
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
{
    let mut builder = hyper::client::conn::http1::Builder::new();
    let handshake = builder.preserve_header_case(true).handshake(TokioIo::new(stream));
    let (sender, connection) = handshake.await.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

impl Egress {
    /// Connects to a host that the owner named, so its addresses need no check.
    pub(super) async fn open(&self, to: &Destination, secure: bool) -> io::Result<Stream> {
        let stream = match self.rules.upstream_proxy.via(to, secure)? {
            Some(via) => self.tunnel(&via, to).await?,
            None => Box::new(connect(&resolve(to, false).await?).await?),
        };
        if secure { self.encrypt(stream, to).await } else { Ok(stream) }
    }

    pub(super) async fn open_proxy(&self, via: &Via) -> io::Result<Stream> {
        let open = async {
            let stream: Stream = Box::new(connect(&resolve(&via.to, false).await?).await?);
            if via.secure { self.encrypt(stream, &via.to).await } else { Ok(stream) }
        };
        open.await.map_err(|cause| io::Error::other(format!("your proxy {}: {cause}", via.to)))
    }

    pub(super) async fn tunnel(&self, via: &Via, to: &Destination) -> io::Result<Stream> {
        let mut request = Request::connect(to.to_string()).header(HOST, to.to_string());
        if let Some(login) = &via.login {
            request = request.header(PROXY_AUTHORIZATION, login);
        }
        let request = request.body(Empty::<Bytes>::new()).map_err(io::Error::other)?;
        let mut proxy = handshake(self.open_proxy(via).await?).await?;
        let response = timeout(PATIENCE, proxy.send_request(request)).await?.map_err(io::Error::other)?;
        if !response.status().is_success() {
            return Err(io::Error::other(format!("your proxy {} answered {}", via.to, response.status())));
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(io::Error::other)?)))
    }

    pub(super) async fn encrypt(&self, stream: Stream, to: &Destination) -> io::Result<Stream> {
        let name = match to {
            Destination::Name(name, _) => ServerName::try_from(name.clone()).map_err(io::Error::other)?,
            Destination::Address(address) => address.ip().into(),
        };
        let load = async || {
            let paths = self.rules.certificates.clone();
            tokio::task::spawn_blocking(move || connector(&paths)).await?
        };
        Ok(Box::new(timeout(PATIENCE, self.tls.get_or_try_init(load).await?.connect(name, stream)).await??))
    }
}

fn connector(paths: &[std::path::PathBuf]) -> io::Result<TlsConnector> {
    let mut certificates = rustls_native_certs::load_native_certs().certs;
    for path in paths {
        let (file, folder) = if path.is_dir() { (None, Some(&**path)) } else { (Some(&**path), None) };
        certificates.extend(rustls_native_certs::load_certs_from_paths(file, folder).certs);
    }
    certificates.sort_by(|one, other| one.cmp(other));
    certificates.dedup();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but the other provider is slow to build")]
    let config = ClientConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()));
    let config = config.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    Ok(Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into())
}
