//! Where an agent finds its model. It never has the key, with or without a sandbox.

use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::Arc;

use errand_api::{Context, Result, Secret, Tier};
use errand_sandbox::{Egress, ROUTE_URL, Route};
use rustix::rand::{GetRandomFlags, getrandom};

use crate::entry::Entry;
use crate::link::key;

impl Entry {
    /// The route's base URL, and the token that the agent sends in place of the key.
    pub(super) fn open_gateway(&self, route: &Route, tier: Tier) -> Result<(String, String)> {
        if tier != Tier::None {
            return Ok((format!("{ROUTE_URL}/{}", route.name), "errand-adds-the-key".into()));
        }
        // Every account can reach this port, so its token is a real secret.
        let (mut random, doing) = ([0; 16], "cannot open a port for the model's route");
        getrandom(&mut random, GetRandomFlags::empty()).context(doing)?;
        let token = format!("errand-{:032x}", u128::from_le_bytes(random));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context(doing)?;
        let url = format!("http://{}/route/{}", listener.local_addr().context(doing)?, route.name);
        self.server.link.hold(&key(self.id, "gateway"), token.clone(), vec![Rc::new(OwnedFd::from(listener))]);
        Ok((url, token))
    }

    /// Serves the route of an agent that has no sandbox, until this is dropped.
    pub async fn serve_gateway(&self, egress: Arc<Egress>) -> Result<()> {
        let (link, key) = (&self.server.link, key(self.id, "gateway"));
        let Some((token, listener)) = link.note(&key).zip(link.fds(&key).pop()) else { return Ok(()) };
        let listener = listener.try_clone().context("cannot take the route's port")?;
        egress.serve_routes(listener.into(), Secret::new(token)).await
    }
}
