//! Errand's own requests, to servers that the owner named. No redirect is followed.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use errand_api::{Destination, Secret};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HOST, USER_AGENT};
use hyper::{Request, Uri};
use serde::Deserialize;
use serde_json::Value;

use super::dial::{handshake, origin};
use super::{Egress, Observer, Rules, Traffic};

const PATIENCE: Duration = Duration::from_secs(60);
const REPLY_BYTES: usize = 1 << 20;

/// An HTTP or HTTPS URL. Its path or query may be a secret.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(pub Secret, Destination, bool, Uri);

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        let uri = url.trim().parse::<Uri>().ok();
        let uri = uri.filter(|uri| uri.authority().is_some_and(|authority| !authority.as_str().contains('@')));
        let ((to, secure), uri) =
            uri.as_ref().and_then(origin).zip(uri).ok_or("it is not an HTTP URL with no login")?;
        Ok(Self(Secret::new(url), to, secure, uri))
    }
}

struct Nobody;

impl Observer for Nobody {
    fn saw(&self, _: Traffic) {}

    fn ask(&self, _: &str, _: u16) -> Pin<Box<dyn Future<Output = bool> + Send>> {
        Box::pin(async { false })
    }
}

impl Egress {
    /// A way out that serves no sandbox.
    pub fn own(rules: Rules) -> Arc<Self> {
        Self::new(rules, Arc::new(Nobody))
    }

    pub async fn post(&self, url: &str, body: &Value) -> io::Result<(u16, Value)> {
        self.send(&url.to_owned().try_into().map_err(io::Error::other)?, &[], body.to_string()).await
    }

    /// Posts JSON. A reply that is not JSON comes as `null`.
    pub async fn send(&self, url: &Address, headers: &[(&str, &str)], body: String) -> io::Result<(u16, Value)> {
        let Address(_, to, secure, uri) = url;
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let request = Request::post(format!("{}{query}", uri.path()))
            .header(HOST, super::proxy::authority(to, *secure))
            .header(CONTENT_TYPE, "application/json")
            .header(USER_AGENT, concat!("errand/", env!("CARGO_PKG_VERSION")));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = request.body(Full::<Bytes>::from(body)).map_err(io::Error::other)?;
        let exchange = async {
            let mut server = handshake(self.open(to, *secure).await?).await?;
            let (head, body) = server.send_request(request).await.map_err(io::Error::other)?.into_parts();
            let body = Limited::new(body, REPLY_BYTES).collect().await.map_err(io::Error::other)?.to_bytes();
            Ok((head.status.as_u16(), serde_json::from_slice(&body).unwrap_or_default()))
        };
        let answered = tokio::time::timeout(PATIENCE, exchange).await.unwrap_or_else(|late| Err(late.into()));
        answered.map_err(|cause: io::Error| io::Error::other(format!("cannot reach {to}: {cause}")))
    }
}
