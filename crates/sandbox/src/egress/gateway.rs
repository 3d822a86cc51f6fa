//! Routes on a port of the host's loopback, for an agent that has no sandbox. Every account can reach such a port.

use std::net::TcpListener;
use std::os::fd::AsFd;
use std::sync::Arc;

use errand_api::{Context, Result, Secret};
use hyper::{Request, StatusCode, header};

use super::Egress;
use super::proxy::{Door, Refusal};

/// What a request must show (P12).
pub(super) struct Pass {
    host: String,
    token: Secret,
}

impl Pass {
    pub fn check<B>(&self, request: &Request<B>) -> Result<(), Refusal> {
        let (headers, token) = (request.headers(), self.token.expose().as_bytes());
        let is_token = |shown: &[u8]| {
            shown.len() == token.len() && shown.iter().zip(token).fold(0, |sum, (a, b)| sum | a ^ b) == 0
        };
        let mut shown =
            ["authorization", "x-api-key", "x-goog-api-key"].into_iter().filter_map(|name| headers.get(name));
        let is_local =
            headers.get(header::HOST).is_some_and(|host| *host == self.host) && !headers.contains_key(header::ORIGIN);
        if is_local && shown.any(|value| is_token(value.as_bytes().trim_prefix(b"Bearer "))) {
            return Ok(());
        }
        Err(Refusal::new(StatusCode::UNAUTHORIZED, "this port serves one task, and needs its token"))
    }
}

impl Egress {
    /// Serves the routes, under `/route/NAME`, to whoever sends `token` as their key. It goes on until it is dropped.
    pub async fn serve_routes(self: Arc<Self>, listener: TcpListener, token: Secret) -> Result<()> {
        let doing = "cannot serve the model's route";
        let pass = Arc::new(Pass { host: listener.local_addr().context(doing)?.to_string(), token });
        listener.set_nonblocking(true).context(doing)?;
        crate::listener::accept(listener.as_fd(), |client| self.clone().converse(client, Door::Gateway(pass.clone())))
            .await;
        Ok(())
    }
}
