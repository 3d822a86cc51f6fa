//! The agents, models and roles on offer.

use std::collections::BTreeSet;

use errand_api::{ListAgents, Offer, OfferedAgent, Result, Serve};

use super::conversation::find_program;
use crate::rpc::Peer;

impl Serve<ListAgents> for Peer {
    async fn serve(&self, ListAgents { env }: ListAgents) -> Result<Offer> {
        let server = self.server;
        let holder = self.grant.holder().map(|id| server.entry(id)).transpose()?;
        let env = self.client.as_ref().map_or(env, |client| client.env.clone());
        let host = server.host(&holder.map_or(env, |holder| holder.owner().env))?;
        server.settings.refresh()?;
        let (settings, roles) = (server.settings.get(), server.roles());
        let built_in = errand_agents::all().into_iter().map(|agent| agent.name().to_owned());
        let names: BTreeSet<String> = built_in.chain(settings.agents.keys().cloned()).collect();
        let offer = |name: String| {
            let agent = server.agent(&name).ok()?;
            let listed = settings.agents.get(&name).into_iter().flat_map(|agent| &agent.models);
            let of_roles = roles.iter().filter(|role| role.agent.as_ref() == Some(&name)).flat_map(|role| &role.model);
            let models = BTreeSet::from_iter(listed.chain(of_roles).cloned()).into_iter().collect();
            let installed = find_program(&*agent, &host).is_ok();
            Some(OfferedAgent { name, installed, takes_model: agent.takes_model(), models })
        };
        Ok(Offer { agents: names.into_iter().filter_map(offer).collect(), roles })
    }
}
