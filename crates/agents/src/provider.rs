//! The makers of models, and the owner's usual variables for each.

use errand_api::{Env, Error, Inert, Result, Secret};
use errand_sandbox::{Credential, Protocol, Route};
use serde::{Deserialize, Serialize};

/// Holds the token that stands in for the key, for an agent whose settings can name any variable.
pub(crate) const TOKEN: &str = "ERRAND_ROUTE_TOKEN";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Anthropic,
    OpenAi,
    Google,
}

pub(crate) struct Facts {
    pub name: &'static str,
    protocol: Protocol,
    /// Each variable that can hold the key, with the header that carries it.
    pub keys: &'static [(&'static str, &'static str)],
    pub url_variable: &'static str,
    url: &'static str,
    /// How its models' names start.
    families: &'static [&'static str],
}

impl Provider {
    const ALL: [Self; 3] = [Self::Anthropic, Self::OpenAi, Self::Google];

    pub(crate) fn facts(self) -> Facts {
        match self {
            Self::Anthropic => Facts {
                name: "anthropic",
                protocol: Protocol::Anthropic,
                keys: &[("ANTHROPIC_AUTH_TOKEN", "authorization"), ("ANTHROPIC_API_KEY", "x-api-key")],
                url_variable: "ANTHROPIC_BASE_URL",
                url: "https://api.anthropic.com",
                families: &["claude", "opus", "sonnet", "haiku"],
            },
            Self::OpenAi => Facts {
                name: "openai",
                protocol: Protocol::OpenAi,
                keys: &[("OPENAI_API_KEY", "authorization"), ("CODEX_API_KEY", "authorization")],
                url_variable: "OPENAI_BASE_URL",
                url: "https://api.openai.com/v1",
                families: &["gpt"],
            },
            Self::Google => Facts {
                name: "google",
                protocol: Protocol::Gemini,
                keys: &[("GEMINI_API_KEY", "x-goog-api-key"), ("GOOGLE_API_KEY", "x-goog-api-key")],
                url_variable: "GOOGLE_GEMINI_BASE_URL",
                url: "https://generativelanguage.googleapis.com",
                families: &["gemini"],
            },
        }
    }

    /// The variables that can hold any provider's key.
    pub fn key_variables() -> impl Iterator<Item = &'static str> {
        Self::ALL.into_iter().flat_map(|provider| provider.facts().keys).map(|(variable, _)| *variable)
    }

    /// Replaces this provider's variables, so that they lead to `url` or its usual server, with `key` in its own header.
    pub fn redirect(self, owner: &mut Env, url: Option<&str>, key: &str) {
        let Facts { keys, url_variable, url: usual, .. } = self.facts();
        keys.iter().for_each(|(variable, _)| drop(owner.remove(*variable)));
        let own = keys.iter().min_by_key(|(_, header)| *header == "authorization");
        owner.extend(own.map(|(variable, _)| (variable.to_string(), key.into())));
        owner.insert(url_variable.into(), url.unwrap_or(usual).into());
    }

    pub(crate) fn of(route: &Route) -> Self {
        Self::ALL.into_iter().find(|provider| provider.facts().protocol == route.protocol).unwrap_or(Self::OpenAi)
    }

    pub(crate) fn route(self, agent: &str, owner: &Env) -> Result<Option<Route>> {
        first_route(&[self], agent, owner)
    }

    /// A model's name without this provider's in front.
    pub(crate) fn bare(self, model: &str) -> &str {
        model.strip_prefix(self.facts().name).and_then(|rest| rest.strip_prefix('/')).unwrap_or(model)
    }
}

/// The owner's variables that give a model's key or address.
pub fn model_variables() -> impl Iterator<Item = &'static str> {
    let of = |facts: Facts| facts.keys.iter().map(|(variable, _)| *variable).chain([facts.url_variable]);
    Provider::ALL.map(Provider::facts).into_iter().flat_map(of).chain(["CLAUDE_CODE_OAUTH_TOKEN"])
}

fn first_route(providers: &[Provider], agent: &str, owner: &Env) -> Result<Option<Route>> {
    let var = |name: &str| owner.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
    let route = |Facts { name, protocol, keys, url_variable, url, .. }| {
        let credential =
            match keys.iter().find_map(|(variable, header)| Some((Secret::new(var(variable)?), *header)))? {
                (key, "authorization") => Credential::Bearer(key),
                (value, header) => Credential::Header { name: header.into(), value },
            };
        Some(Route { name: name.into(), protocol, upstream: var(url_variable).unwrap_or(url).into(), credential })
    };
    let facts = || providers.iter().map(|provider| provider.facts());
    facts().find_map(route).map(Some).ok_or_else(|| {
        let names: Vec<_> = facts().flat_map(|facts| facts.keys).map(|(variable, _)| *variable).collect();
        Error::denied(format!("{} has no key for its model", Inert::line(agent)))
            .hint(format!("set {}; it stays outside the sandbox", names.join(" or ")))
    })
}

/// For an agent that works with all of them. The model's name chooses, or else the first key that is set.
pub(crate) fn route_to(agent: &str, model: Option<&str>, owner: &Env) -> Result<Option<Route>> {
    let Some(model) = model else { return first_route(&Provider::ALL, agent, owner) };
    let serves = |provider: &Provider| {
        provider.bare(model) != model || provider.facts().families.iter().any(|family| model.starts_with(family))
    };
    match Provider::ALL.into_iter().find(serves) {
        Some(provider) => provider.route(agent, owner),
        // Other makers' servers speak OpenAI's protocol.
        None => first_route(&[Provider::OpenAi, Provider::Anthropic, Provider::Google], agent, owner),
    }
}

/// Whether a route leads to another maker's server, which most likely has chat completions alone.
pub(crate) fn is_lookalike(route: &Route) -> bool {
    route.protocol == Protocol::OpenAi && !route.upstream.starts_with(Provider::OpenAi.facts().url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_chooses_among_the_keys() {
        let owner = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"].map(|name| (name.into(), "key".into())).into();
        let name = |model| route_to("pi", model, &owner).map(|route| route.unwrap().name);
        assert_eq!(name(None).unwrap(), "anthropic");
        assert_eq!(name(Some("anthropic/gpt-like")).unwrap(), "anthropic");
        for model in ["gpt-6", "openai/o3", "qwen/qwen3"] {
            assert_eq!(name(Some(model)).unwrap(), "openai");
        }
        assert!(name(Some("gemini-3")).unwrap_err().hint.unwrap().contains("GEMINI_API_KEY"));
    }
}
