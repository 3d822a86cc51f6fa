//! Where the server is reached, and by which names.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use errand_api::{Context, Error, Inert, Result};
use hyper::header::{HOST, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, Uri};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub struct Site {
    /// `HOST:PORT`, or a port on loopback.
    pub address: String,
    /// The files of a certificate chain and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// The `https` address of a reverse proxy that ends TLS.
    pub proxy: Option<String>,
    /// Other names that clients call it by.
    pub names: Vec<String>,
}

/// The names that a request may carry. A web page that has pointed its own name at this machine carries another.
pub struct Names {
    hosts: Vec<String>,
    proxy: Option<Authority>,
}

impl Site {
    pub fn resolve(&self) -> Result<(SocketAddr, Names)> {
        let address = match self.address.trim_prefix(':').parse::<u16>() {
            Ok(port) => format!("127.0.0.1:{port}"),
            Err(_) => self.address.clone(),
        };
        let unusable = || {
            Error::invalid(format!("`{}` is not an address of this machine", Inert::line(&address)))
                .hint("write HOST:PORT, as in 127.0.0.1:7420")
        };
        let resolved = address.to_socket_addrs().ok().and_then(|mut all| all.next()).ok_or_else(unusable)?;
        if !resolved.ip().is_loopback() && self.tls.is_none() && self.proxy.is_none() {
            return Err(Error::invalid(format!("{resolved} is not loopback, so tokens would travel without TLS"))
                .hint("pass --tls-cert and --tls-key, or --proxy https://NAME if a reverse proxy adds TLS"));
        }
        let proxy = self.proxy.as_deref().map(|url| {
            let secure = url.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("https"));
            secure.and_then(|url| url.into_parts().authority).ok_or_else(|| {
                Error::invalid(format!("--proxy: `{}` is not an https address", Inert::line(url)))
                    .hint("give the address that clients use, as in https://errand.example.com")
            })
        });
        let proxy = proxy.transpose()?;
        let host = |name: &str| match name.parse::<Authority>() {
            Ok(name) if !name.host().contains('*') => Ok(name.host().to_owned()),
            _ => Err(Error::invalid(format!("`{}` is not a host's name", Inert::line(name)))),
        };
        let names = ["localhost", &address].into_iter().chain(self.names.iter().map(String::as_str));
        let hosts = names.chain(proxy.as_ref().map(Authority::as_str)).map(host).collect::<Result<_>>()?;
        Ok((resolved, Names { hosts, proxy }))
    }

    pub fn acceptor(&self) -> Result<Option<TlsAcceptor>> {
        let Some((chain, key)) = &self.tls else { return Ok(None) };
        let reading = |what: &str, path: &Path| format!("cannot read {what} from {}", path.display());
        let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect);
        let certificates = certificates.with_context(|| reading("certificates", chain))?;
        let key = PrivateKeyDer::from_pem_file(key).with_context(|| reading("a private key", key))?;
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but the other provider is slow to build")]
        let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(certificates, key));
        Ok(Some(Arc::new(config.context("cannot use the certificate and its key")?).into()))
    }
}

impl Names {
    /// `local` is the address that the connection came to.
    pub fn check(&self, headers: &HeaderMap, local: IpAddr) -> Result<()> {
        let only = |name| match Vec::from_iter(headers.get_all(name))[..] {
            [value] => value.to_str().ok(),
            _ => None,
        };
        let is_ours = |host: &Authority| match host.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            _ if self.hosts.iter().any(|name| name.eq_ignore_ascii_case(host.host())) => true,
            address => address.is_ok_and(|address| address.is_loopback() || address == local.to_canonical()),
        };
        let host = only(HOST).filter(|host| !host.contains('@')).and_then(|host| host.parse().ok()).filter(is_ours);
        let host = host.ok_or_else(|| {
            Error::denied("the Host header does not name this server").hint("its owner can add a name with --host")
        })?;
        let origin = only(ORIGIN).and_then(|origin| origin.parse::<Uri>().ok()?.into_parts().authority);
        if headers.contains_key(ORIGIN) && origin.is_none_or(|origin| origin != host && Some(origin) != self.proxy) {
            return Err(Error::denied("a page of another origin cannot call this server"));
        }
        Ok(())
    }
}
