//! The only way out of a sandbox: a proxy with an allowlist (P4), and routes and sites that add a credential (P5).

mod complaint;
mod dial;
mod gate;
mod gateway;
mod mask;
mod post;
mod presets;
mod proxy;
mod relay;
mod route;
mod site;
mod usage;

use std::pin::Pin;
use std::sync::Arc;

pub use dial::UpstreamProxy;
use errand_api::{Error, HostRule, Result, Secret, Usage};
pub use mask::Mask;
pub use post::Address;
pub use presets::expand;
pub use route::{Access, Credential, Protocol, Route};
use serde::{Deserialize, Serialize};
pub use site::Site;
use tokio::sync::{OnceCell, watch};

use crate::Host;
use crate::environment::CERTIFICATES;

/// The proxy's port inside every sandbox. It is above those that the kernel hands out.
pub(crate) const PORT: u16 = 61080;
/// Inside a sandbox, the base URL of the route `NAME` is `{ROUTE_URL}/{NAME}`.
pub const ROUTE_URL: &str = "http://127.0.0.1:61080/route";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    pub allow: Vec<HostRule>,
    pub routes: Vec<Route>,
    pub sites: Vec<Site>,
    pub upstream_proxy: UpstreamProxy,
    /// Files and folders of certificates that routes trust, besides the system's.
    pub certificates: Vec<std::path::PathBuf>,
}

impl Rules {
    /// Allows nothing yet, and goes out the way that the owner's own programs do.
    pub fn new(host: &Host) -> Self {
        let certificates = CERTIFICATES.iter().filter_map(|name| host.env.get(*name)).flat_map(std::env::split_paths);
        let certificates = certificates.filter(|path| path.is_absolute()).collect::<std::collections::BTreeSet<_>>();
        Self { upstream_proxy: host.proxy.clone(), certificates: certificates.into_iter().collect(), ..Self::default() }
    }
}

/// What went through. Each host is `host:port`, which is also a pattern for `--allow`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Traffic {
    /// Seen at each connection or request, a route's included.
    Allowed(String),
    /// For an allowed name that leads to a private address, this is the address.
    Denied(String),
    /// The status of a request for a reply. Side requests, such as for a count of tokens, are not reported.
    Answered {
        route: String,
        status: u16,
        /// What the server said of a failure, with the key masked.
        complaint: Option<String>,
    },
    Unreachable {
        route: String,
        cause: String,
    },
    /// Tokens to add to the sum so far. They are reported before the program can read of them.
    Used(Usage),
}

pub trait Observer: Send + Sync {
    fn saw(&self, event: Traffic);
    /// Whether to let one connection to a refused host through after all. An IPv6 host is in brackets.
    fn ask(&self, host: &str, port: u16) -> Pin<Box<dyn Future<Output = bool> + Send>>;
    /// The token for a [`Credential::Login`], other than one that the model's server has refused.
    fn access(&self, _refused: Option<Secret>) -> Pin<Box<dyn Future<Output = Result<Access>> + Send>> {
        Box::pin(async { Err(Error::failed("this sandbox has no login")) })
    }
}

/// One sandbox's way out.
pub struct Egress {
    rules: Rules,
    observer: Arc<dyn Observer>,
    tls: OnceCell<tokio_rustls::TlsConnector>,
    /// Each model request holds a receiver.
    in_flight: watch::Sender<()>,
}

impl Egress {
    pub fn new(rules: Rules, observer: Arc<dyn Observer>) -> Arc<Self> {
        Arc::new(Self { rules, observer, tls: OnceCell::new(), in_flight: watch::Sender::new(()) })
    }

    /// Resolves when no model request is in flight.
    pub async fn drain(&self) {
        self.in_flight.closed().await;
    }
}
