use errand_api::{ListAgents, Offer, Result};

use crate::output;
use crate::session::Session;

/// List the agents, models and roles that `errand do` can use
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, session: &mut Session) -> Result<u8> {
    let offer = session.call(&ListAgents { env: session.env.clone() })?;
    session.show(&offer, |Offer { agents, roles }| {
        let agents = agents.iter().map(|agent| {
            [agent.name.clone(), if agent.installed { "yes" } else { "no" }.into(), agent.models.join(", ")]
        });
        let cell = |text: Option<String>| text.unwrap_or("-".into());
        let roles = roles.iter().cloned().map(|role| {
            let about = role.error.map(|error| format!("broken: {error}")).or(role.description).unwrap_or_default();
            [role.name, cell(role.agent), cell(role.model), cell(role.tier.map(|tier| tier.to_string())), about]
        });
        let agents = output::table([["AGENT", "INSTALLED", "MODELS"].map(String::from)].into_iter().chain(agents));
        let head = ["ROLE", "AGENT", "MODEL", "TIER", "DESCRIPTION"].map(String::from);
        format!("{agents}\n{}", output::table([head].into_iter().chain(roles)))
    })
}
