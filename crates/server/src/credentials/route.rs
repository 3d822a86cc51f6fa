//! An agent's way to its model: by the settings, the owner's variables or the agent's login, in that order.

use errand_agents::{Agent, LOGINS};
use errand_api::{Env, Error, ErrorKind, Result, Secret};
use errand_sandbox::{Credential, Route};
use serde::Deserialize;

use super::login;
use super::source::{Fetcher, Source};

/// A shorter key is a placeholder, such as `ollama`.
const SHORTEST_KEY: usize = 12;

/// Each provider's name, the variable for its URL, and those for its key.
const PROVIDERS: [(&str, &str, &[&str]); 3] = [
    ("anthropic", "ANTHROPIC_BASE_URL", &["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"]),
    ("openai", "OPENAI_BASE_URL", &["OPENAI_API_KEY", "CODEX_API_KEY"]),
    ("gemini", "GOOGLE_GEMINI_BASE_URL", &["GEMINI_API_KEY", "GOOGLE_API_KEY"]),
];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Routes {
    anthropic: Option<Setting>,
    openai: Option<Setting>,
    gemini: Option<Setting>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Setting {
    url: Option<String>,
    key: Option<Source>,
    /// Send the key as a bearer token, whatever the provider's own header is.
    bearer: bool,
}

impl Routes {
    pub(super) async fn find(
        &self,
        agent: &dyn Agent,
        model: Option<&str>,
        fetcher: &Fetcher<'_>,
    ) -> Result<Option<Route>> {
        let settings = PROVIDERS.iter().zip([&self.anthropic, &self.openai, &self.gemini]);
        let settings: Vec<_> = settings.filter_map(|(provider, setting)| Some((provider, setting.as_ref()?))).collect();
        // A setting replaces both halves of the pair, so no key goes to a server that it was not set for. The agent
        // chooses with a mark in the key's place, so that only the source which it needs is asked.
        let (mut env, mark) = (fetcher.env.clone(), |name| format!("errand-route-{name}"));
        for ((name, url, keys), setting) in &settings {
            env.retain(|variable, _| variable != url && !keys.contains(&variable.as_str()));
            env.insert(keys[0].into(), mark(name));
            env.extend(setting.url.clone().map(|value| (url.to_string(), value)));
        }
        let mut route = match agent.route_to(model, &env) {
            Ok(Some(route)) => route,
            Err(error) if error.kind == ErrorKind::Denied => return login::route(agent, &env, error).map(Some),
            other => return other,
        };
        let chosen = settings.iter().find(|((name, ..), _)| route.credential.key() == mark(name));
        if let Some(((name, ..), setting)) = chosen {
            let fetch = async |source| {
                fetcher.text(source).await.map(Secret::new).map_err(|error| Error {
                    message: format!("cannot get the key of the route `{name}`: {error}"),
                    ..error
                })
            };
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

/// The owner's model keys, and their logins' tokens as they are now.
pub(super) fn model_secrets(owner: &Env, route: Option<&Route>) -> Vec<Secret> {
    let set = PROVIDERS.iter().flat_map(|(.., keys)| *keys).filter_map(|name| Some(owner.get(*name)?.trim()));
    let keys = set.chain(route.map(|route| route.credential.key())).map(Secret::new);
    let tokens = LOGINS.iter().flat_map(|login| login::secrets(*login, owner));
    keys.chain(tokens).filter(|secret| secret.expose().len() >= SHORTEST_KEY).collect()
}
