//! An agent's way to its model: by the settings, the owner's variables or the agent's login, in that order.

use std::collections::BTreeMap;

use errand_agents::{Agent, LOGINS, Provider};
use errand_api::{Env, Error, ErrorKind, Result, Secret};
use errand_sandbox::{Credential, Route};
use serde::Deserialize;

use super::login;
use super::source::{Fetcher, Source};

/// A shorter key is a placeholder, such as `ollama`.
const SHORTEST_KEY: usize = 12;

#[derive(Debug, Default, Deserialize)]
pub struct Routes(BTreeMap<Provider, Setting>);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Setting {
    url: Option<String>,
    pub key: Option<Source>,
    /// Send the key as a bearer token, whatever the provider's own header is.
    bearer: bool,
}

/// What decided on a route.
pub(super) enum Origin<'a> {
    /// The route does not have its key yet.
    Settings(&'a Setting),
    Variables,
    Login,
}

impl Routes {
    pub(super) fn choose(
        &self,
        agent: &dyn Agent,
        model: Option<&str>,
        owner: &Env,
    ) -> Result<Option<(Route, Origin<'_>)>> {
        // A setting replaces both halves of the pair, so no key goes to a server that it was not set for. The agent
        // chooses with a mark in the key's place, so that only the source which it needs is asked.
        let (mut env, mark) = (owner.clone(), |provider: &Provider| format!("errand-route-{provider:?}"));
        for (provider, setting) in &self.0 {
            provider.redirect(&mut env, setting.url.as_deref(), &mark(provider));
        }
        let (route, origin) = match agent.route_to(model, &env) {
            Ok(None) => return Ok(None),
            Ok(Some(route)) => {
                let chosen = self.0.iter().find(|(provider, _)| route.credential.key() == mark(provider));
                (route, chosen.map_or(Origin::Variables, |(_, setting)| Origin::Settings(setting)))
            }
            Err(error) if error.kind == ErrorKind::Denied => (login::route(agent, &env, error)?, Origin::Login),
            Err(error) => return Err(error),
        };
        route.check().map(|()| Some((route, origin)))
    }

    pub(super) async fn find(
        &self,
        agent: &dyn Agent,
        model: Option<&str>,
        fetcher: &Fetcher<'_>,
    ) -> Result<Option<Route>> {
        let Some((mut route, origin)) = self.choose(agent, model, fetcher.env)? else { return Ok(None) };
        if let Origin::Settings(setting) = origin {
            let fetch =
                async |source| fetcher.text(source).await.map(Secret::new).map_err(|error| keyless(&route.name, error));
            route.credential = match (&setting.key, route.credential) {
                (None, _) => Credential::None,
                (Some(source), Credential::Header { name, .. }) if !setting.bearer => {
                    Credential::Header { name, value: fetch(source).await? }
                }
                (Some(source), _) => Credential::Bearer(fetch(source).await?),
            };
        }
        route.check().map(|()| Some(route))
    }
}

/// Whatever is wrong with the source, a person must put it right.
pub(super) fn keyless(route: &str, cause: Error) -> Error {
    Error::denied(format!("cannot get the key of the route `{route}`: {cause}"))
        .hint(cause.hint.unwrap_or_else(|| format!("check `key` under [routes.{route}] in the settings")))
}

/// The owner's model keys, and their logins' tokens as they are now.
pub(super) fn model_secrets(owner: &Env, route: Option<&Route>) -> Vec<Secret> {
    let set = Provider::key_variables().filter_map(|name| Some(owner.get(name)?.trim()));
    let keys = set.chain(route.map(|route| route.credential.key())).map(Secret::new);
    let tokens = LOGINS.iter().flat_map(|login| login::secrets(*login, owner));
    keys.chain(tokens).filter(|secret| secret.expose().len() >= SHORTEST_KEY).collect()
}
