//! A task's secrets: where its agent finds its model without the key, and whether any secret came out (P5).

use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::Arc;

use errand_api::{Context, ErrorKind, Inert, Outcome, Result, Secret, Tier};
use errand_sandbox::{Access, Egress, ROUTE_URL, Route};
use errand_workspace::Harvest;
use rustix::rand::{GetRandomFlags, getrandom};

use super::turn::Ending;
use crate::entry::Entry;
use crate::link::key;

/// The most files that a notice names.
const MOST_NAMED: usize = 10;

impl Entry {
    pub fn model(&self) -> Result<Option<String>> {
        Ok(self.task()?.model.clone())
    }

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

    /// The token of the owner's login. Without one the turn ends, as the agent would retry for minutes.
    pub async fn sign_in(&self, refused: Option<Secret>) -> Result<Access> {
        self.access(self.agent()?.name(), refused).await.inspect_err(|error| {
            if error.kind == ErrorKind::Denied && !self.is_resting() {
                let ending =
                    Ending::halting(Outcome::Failed, format!("{error}; {}", error.hint.as_deref().unwrap_or_default()));
                let _ = self.change_task(|task, _| _ = task.turn.ending.get_or_insert(ending));
            }
        })
    }

    /// A notice for the receipt, if the task wrote a secret that it could read into its work.
    pub(super) async fn find_leak(&self, harvest: Option<&Harvest>) -> Option<String> {
        let owner = self.owner();
        let (harvest, mask) = (harvest.filter(|harvest| !harvest.is_empty())?.clone(), owner.keys.exposed()?);
        let search = self
            .in_workspace(&owner.env, move |workspace| workspace.search(&harvest, |content| mask.finds_in(content)));
        let paths = match search.await {
            Ok(paths) => Some(paths).filter(|paths| !paths.is_empty())?,
            Err(error) => return Some(format!("the changes could not be searched for secrets: {error}")),
        };
        let show = |path: &String| if path.is_empty() { "a commit".into() } else { Inert::line(path).to_string() };
        let named: Vec<_> = paths.iter().take(MOST_NAMED).map(show).collect();
        let more = if paths.len() > MOST_NAMED { ", …" } else { "" };
        Some(format!(
            "a secret is in the task's changes: {}{more}; take it out before you share them",
            named.join(", ")
        ))
    }

    /// Serves the route of an agent that has no sandbox, until this is dropped.
    pub async fn serve_gateway(&self, egress: Arc<Egress>) -> Result<()> {
        let (link, key) = (&self.server.link, key(self.id, "gateway"));
        let Some((token, listener)) = link.note(&key).zip(link.fds(&key).pop()) else { return Ok(()) };
        let listener = listener.try_clone().context("cannot take the route's port")?;
        egress.serve_routes(listener.into(), Secret::new(token)).await
    }
}
